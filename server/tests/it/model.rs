//! Random buys, retries, cancels, payments, expiries, restocks and rebuilds, against a simple model.

use doorbuster_api::{
    calls,
    catalog::StockChange,
    orders::{Order, OrderStatus, PaymentNotice, PaymentState},
    problem::Code,
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::harness::{Buyer, Plan, Sale, Shop, code};

const STEPS: usize = 120;
const LIMIT: i64 = 3;
const SKU_LIMIT: i64 = 2;
const MAX_EXPIRIES: usize = 2;

#[derive(Clone)]
struct Bought {
    buyer: usize,
    sku: usize,
    quantity: i64,
    key: String,
    status: OrderStatus,
    order: Order,
}

struct Model {
    stock: [i64; 2],
    orders: Vec<Bought>,
}

impl Model {
    fn held(&self, counts: impl Fn(&Bought) -> bool) -> i64 {
        let holding =
            self.orders.iter().filter(|bought| matches!(bought.status, OrderStatus::Unpaid | OrderStatus::Paid));
        holding.filter(|bought| counts(bought)).map(|bought| bought.quantity).sum()
    }

    fn available(&self, sku: usize) -> i64 {
        self.stock[sku] - self.held(|bought| bought.sku == sku)
    }

    /// Every refusal that would be true of this purchase. With none, it must win.
    fn refusals(&self, buyer: usize, sku: usize, quantity: i64) -> Vec<Code> {
        let expiries =
            self.orders.iter().filter(|bought| bought.buyer == buyer && bought.status == OrderStatus::Expired).count();
        let reasons = [
            (Code::TooManyExpiries, expiries >= MAX_EXPIRIES),
            (Code::LimitReached, self.held(|bought| bought.buyer == buyer) + quantity > LIMIT),
            (Code::LimitReached, self.held(|bought| (bought.buyer, bought.sku) == (buyer, sku)) + quantity > SKU_LIMIT),
            (Code::SoldOut, self.available(sku) == 0),
            (Code::NotEnoughStock, (1..quantity).contains(&self.available(sku))),
        ];
        reasons.into_iter().filter(|&(_, holds)| holds).map(|(code, _)| code).collect()
    }
}

struct Game {
    shop: Shop,
    sale: Sale,
    buyers: Vec<Buyer>,
    model: Model,
    random: Xoshiro256PlusPlus,
}

impl Game {
    async fn step(&mut self, number: usize) {
        let Self { shop, sale, buyers, model, random } = self;
        let (node, sku) = (shop.node(random.random_range(0..2)), random.random_range(0..2));
        let (action, earlier) = (random.random_range(0..100), random.random_range(0..model.orders.len().max(1)));
        match (action, model.orders.get_mut(earlier)) {
            (0..15, Some(bought)) => {
                let retried = node
                    .send(buyers[bought.buyer].wants(sale.skus[bought.sku], bought.quantity, &bought.key))
                    .await
                    .unwrap();
                assert_eq!((retried.id, retried.status), (bought.order.id, bought.status));
            }
            (15..30, Some(bought)) => {
                let answer =
                    node.send(calls::cancel_my_order(bought.order.id).bearer(&buyers[bought.buyer].token)).await;
                if bought.status == OrderStatus::Unpaid {
                    bought.status = OrderStatus::Cancelled;
                }
                let expected =
                    if bought.status == OrderStatus::Cancelled { Ok(bought.status) } else { Err(Code::WrongState) };
                assert_eq!(answer.map(|order| order.status).map_err(|problem| problem.code), expected);
            }
            (30..38, Some(bought)) => {
                let (amount, currency) = (bought.quantity * 5_000, "USD".parse().unwrap());
                let notice = PaymentNotice {
                    address: None,
                    transaction_id: number.to_string(),
                    amount,
                    currency,
                    outcome: None,
                };
                let result = shop.admin(calls::report_payment(bought.order.id, &notice)).await.unwrap();
                let expected =
                    if bought.status == OrderStatus::Unpaid { PaymentState::Applied } else { PaymentState::RefundDue };
                if expected == PaymentState::Applied {
                    bought.status = OrderStatus::Paid;
                }
                assert_eq!((result.payment.state, result.order.status), (expected, bought.status));
            }
            (38..50, Some(bought)) if bought.status == OrderStatus::Unpaid => {
                shop.run_out_of_time(bought.order.id).await;
                doorbuster::workflows::settling::expire_overdue(shop.services()).await.unwrap();
                shop.settle().await;
                bought.status = OrderStatus::Expired;
            }
            (50..58, _) => {
                let by = [-2, -1, 1, 2, 3][random.random_range(0..5)];
                let answer = shop.admin(calls::change_stock(sale.skus[sku], &StockChange { by })).await;
                if model.available(sku) + by < 0 {
                    assert_eq!(code(answer), Code::NotEnoughStock);
                } else {
                    model.stock[sku] += by;
                    assert_eq!(answer.unwrap().stock, model.stock[sku]);
                }
            }
            // The steps that follow race the rebuild.
            (58..62, _) => shop.lose_gate(sale).await,
            _ => {
                let (buyer, quantity, key) =
                    (random.random_range(0..buyers.len()), random.random_range(1..=2), number.to_string());
                let refusals = model.refusals(buyer, sku, quantity);
                let mut answer = node.send(buyers[buyer].wants(sale.skus[sku], quantity, &key)).await;
                if refusals.is_empty() && answer.as_ref().is_err_and(|problem| problem.code == Code::SoldOut) {
                    // Units that came back while the gate was lost are on sale once the old gate's leases have run out.
                    shop.settle().await;
                    answer = node.send(buyers[buyer].wants(sale.skus[sku], quantity, &key)).await;
                }
                match answer {
                    Ok(order) if refusals.is_empty() => {
                        model.orders.push(Bought { buyer, sku, quantity, key, status: OrderStatus::Unpaid, order })
                    }
                    Err(problem) if refusals.contains(&problem.code) => {}
                    answer => panic!("the model allows {refusals:?}, but the answer is {answer:?}"),
                }
            }
        }
        for (sku, &id) in sale.skus[..2].iter().enumerate() {
            assert_eq!(shop.available(id).await, model.available(sku));
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn random_histories_match_the_model() {
    // In turn: a node's start keeps this task busy for long enough that another's first connections would time out.
    let mut games = Vec::new();
    for seed in 1..=4 {
        let shop = Shop::open(2).await;
        let sale =
            shop.sale(Plan { limit: LIMIT as i32, sku_limit: Some(SKU_LIMIT as i32), ..Plan::of(&[4, 6]) }).await;
        let (buyers, model) = (shop.buyers(6).await, Model { stock: [4, 6], orders: Vec::new() });
        games.push((seed, Game { shop, sale, buyers, model, random: Xoshiro256PlusPlus::seed_from_u64(seed) }));
    }
    let games = games.iter_mut().map(async |(seed, game)| {
        for number in 0..STEPS {
            println!("seed {seed}, step {number}");
            game.step(number).await;
        }
        game.shop.assert_heals().await;
        assert_eq!(game.shop.count("select count(*) from orders").await, game.model.orders.len() as i64);
        for bought in &game.model.orders {
            assert_eq!(game.shop.node(1).status(&game.buyers[bought.buyer], bought.order.id).await, bought.status);
        }
    });
    futures::future::join_all(games).await;
}
