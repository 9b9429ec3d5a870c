//! Stock and limits, in the cases that broke other systems.

use chrono::{TimeDelta, Utc};
use doorbuster::{
    gate::{Admission, Batch, Outcome, Request},
    model::claim::RequestKey,
    workflows::{rebuild, reconcile},
};
use doorbuster_api::{
    calls,
    catalog::{Action, ListingEdit, NewSku, ProductInput, SaleSessionInput, SkuEdit, StockChange},
    ids::{AccountId, OrderId},
    orders::{OrderStatus, Purchase},
    problem::Code,
};
use futures::future::join_all;

use crate::harness::{Plan, Shop, Wire, code, eventually, new_database};

#[tokio::test(flavor = "multi_thread")]
async fn s1_one_buyer_with_a_hundred_requests_at_once_gets_one_order() {
    let shop = Shop::open(2).await;
    let (sale, buyer) = (shop.sale(Plan::of(&[100])).await, shop.buyer().await);
    let answers = join_all((0..100).map(|n| shop.node(n).once(buyer.wants(sale.sku, 1, &n.to_string())))).await;

    let won: Vec<_> = answers.iter().flatten().collect();
    assert_eq!(won.len(), 1);
    for refusal in answers.iter().filter_map(|answer| answer.as_ref().err()) {
        let names_the_order = refusal.code == Code::LimitReached && refusal.order_id == Some(won[0].id);
        assert!(names_the_order || refusal.code == Code::RateLimited, "{refusal:?}");
    }
    assert_eq!(shop.available(sale.sku).await, 99);
    shop.assert_audit_is_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn s2_a_quantity_that_is_not_a_small_positive_integer_takes_nothing() {
    let shop = Shop::open(1).await;
    let (sale, buyer) = (shop.sale(Plan { limit: 5, ..Plan::of(&[100]) }).await, shop.buyer().await);
    for quantity in ["0", "-1", "1.5", "9223372036854775808", "65537", "\"1\"", "null"] {
        let mut call = buyer.wants(sale.sku, 1, "key");
        call.body = Some(format!(r#"{{"quantity":{quantity}}}"#));
        let problem = shop.node(0).once(call).await.unwrap_err();
        assert_eq!((problem.status, problem.field.as_deref()), (422, Some("quantity")), "{quantity}");
    }
    assert_eq!(shop.available(sale.sku).await, 100);
    shop.assert_audit_is_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn s3_asking_for_more_than_is_left_does_not_mark_the_sku_sold_out() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan { limit: 5, ..Plan::of(&[3]) }).await;
    let refusal = shop.node(0).buy(&shop.buyer().await, sale.sku, 5).await.unwrap_err();
    assert_eq!((refusal.code, refusal.available), (Code::NotEnoughStock, Some(3)));
    assert_eq!(shop.node(0).buy(&shop.buyer().await, sale.sku, 3).await.unwrap().quantity, Some(3));
}

#[tokio::test(flavor = "multi_thread")]
async fn s4_a_cancelled_unit_sells_on_both_nodes_as_soon_as_the_cancel_returns() {
    let shop = Shop::open(2).await;
    let sale = shop.sale(Plan::of(&[1])).await;
    let (mut holder, mut order) = shop.order(sale.sku).await;
    for node in [1, 0] {
        let next = shop.buyer().await;
        for ask in 0..8 {
            assert_eq!(code(shop.node(ask).buy(&next, sale.sku, 1).await), Code::SoldOut);
        }
        shop.node(1 - node).send(calls::cancel_my_order(order.id).bearer(&holder.token)).await.unwrap();
        (order, holder) = (shop.node(node).buy(&next, sale.sku, 1).await.unwrap(), next);
    }
    shop.assert_audit_is_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn s5_restarts_new_nodes_and_another_warm_up_reset_nothing() {
    let mut shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[100])).await;
    join_all((0..40).map(|_| shop.order(sale.sku))).await;
    shop.stop_node(0).await;
    shop.add_node().await;
    shop.add_node().await;
    rebuild::tend_gates(shop.services(), None, Default::default()).await.unwrap();

    assert_eq!(shop.node(1).send(calls::shop_sku(sale.sku)).await.unwrap().available, Some(60));
    let buyers = shop.buyers(70).await;
    let answers = join_all(buyers.iter().enumerate().map(|(n, buyer)| shop.node(n).buy(buyer, sale.sku, 1))).await;
    assert_eq!((answers.iter().flatten().count(), shop.epoch(&sale).await), (60, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn s6_saving_a_form_that_was_opened_earlier_leaves_the_stock_alone() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[100])).await;
    let (product, sku) =
        (shop.admin(calls::product(sale.product)).await.unwrap(), shop.admin(calls::sku(sale.sku)).await.unwrap());
    join_all((0..30).map(|_| shop.order(sale.sku))).await;

    let title =
        ProductInput { title: "Better sneaker".into(), version: Some(product.record.version), ..Default::default() };
    shop.admin(calls::edit_product(sale.product, &title)).await.unwrap();
    let form = SkuEdit {
        code: "renamed".into(),
        sale_price: sku.sale_price,
        version: Some(sku.record.version),
        ..Default::default()
    };
    assert_eq!(shop.admin(calls::edit_sku(sale.sku, &form)).await.unwrap().available, Some(70));

    let mut with_stock = calls::edit_sku(sale.sku, &form);
    with_stock.body = Some(r#"{"code":"renamed","sale_price":5000,"stock":100}"#.into());
    assert_eq!(shop.admin(with_stock).await.unwrap_err().field.as_deref(), Some("stock"));
    assert_eq!(shop.admin(calls::change_stock(sale.sku, &StockChange { by: 5 })).await.unwrap().available, Some(75));
    shop.assert_audit_is_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn s7_a_limit_is_for_one_sale_session() {
    let shop = Shop::open(1).await;
    let morning = shop.sale(Plan::of(&[5])).await;
    let afternoon = shop.sale(Plan { product: Some(morning.product), ..Plan::of(&[5]) }).await;
    let buyer = shop.buyer().await;
    let first = shop.node(0).send(buyer.wants(morning.sku, 1, "the same key")).await.unwrap();
    let second = shop.node(0).send(buyer.wants(afternoon.sku, 1, "the same key")).await.unwrap();
    assert_eq!((first.listing_id, second.listing_id), (morning.listing, afternoon.listing));
}

#[tokio::test(flavor = "multi_thread")]
async fn s8_the_listing_limit_holds_across_skus_asked_for_at_once() {
    let shop = Shop::open(2).await;
    let sale = shop.sale(Plan::of(&[50, 50])).await;
    for buyer in shop.buyers(20).await {
        let answers = join_all([0, 1].map(|n| shop.node(n).buy(&buyer, sale.skus[n], 1))).await;
        let refusals: Vec<Code> = answers.into_iter().filter_map(|answer| Some(answer.err()?.code)).collect();
        assert_eq!(refusals, [Code::LimitReached]);
    }
    assert_eq!(shop.count("select count(*) from orders").await, 20);
}

#[tokio::test(flavor = "multi_thread")]
async fn s9_unit_and_allowance_come_back_once_even_if_a_cancel_races_the_expiry() {
    let shop = Shop::open(2).await;
    let sale = shop.sale(Plan::of(&[10])).await;
    let orders = join_all((0..10).map(|_| shop.order(sale.sku))).await;
    for (buyer, order) in &orders {
        shop.run_out_of_time(order.id).await;
        let cancel = shop.node(1).send(calls::cancel_my_order(order.id).bearer(&buyer.token));
        let (cancelled, expiry) =
            tokio::join!(cancel, doorbuster::workflows::settling::expire_overdue(shop.services()));
        expiry.unwrap();
        let expected = if cancelled.is_ok() { OrderStatus::Cancelled } else { OrderStatus::Expired };
        assert_eq!(shop.node(0).status(buyer, order.id).await, expected);
    }
    shop.settle().await;
    assert_eq!(shop.available(sale.sku).await, 10);
    assert_eq!(shop.count("select count(*) from order_events where kind in ('cancelled', 'expired')").await, 10);
    for (buyer, _) in &orders {
        shop.node(0).buy(buyer, sale.sku, 1).await.unwrap();
        assert_eq!(code(shop.node(0).buy(buyer, sale.sku, 1).await), Code::LimitReached);
    }
    assert_eq!(code(shop.node(0).buy(&shop.buyer().await, sale.sku, 1).await), Code::SoldOut);
}

#[tokio::test(flavor = "multi_thread")]
async fn s10_a_sku_added_after_warm_up_sells() {
    let shop = Shop::open(2).await;
    let (plan, buyers) = (Plan::of(&[0]), shop.buyers(2).await);
    let sale = shop.sale(plan.clone()).await;
    assert_eq!(code(shop.node(1).buy(&buyers[0], sale.sku, 1).await), Code::SoldOut);
    let added = shop.admin(calls::create_sku(sale.listing, &plan.sku("late", 1))).await.unwrap().id;

    eventually("the other node hears of it", async || shop.node(1).once(calls::shop_sku(added)).await.ok()).await;
    assert_eq!(shop.node(1).buy(&buyers[0], added, 1).await.unwrap().sku_code.as_deref(), Some("late"));
    assert_eq!(code(shop.node(0).buy(&buyers[1], added, 1).await), Code::SoldOut);
    assert_eq!(shop.epoch(&sale).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn s11_only_the_servers_price_is_ever_charged() {
    let shop = Shop::open(2).await;
    let (sale, buyer) = (shop.sale(Plan::of(&[5])).await, shop.buyer().await);
    shop.admin(calls::edit_sku(sale.sku, &SkuEdit { code: "size-42".into(), sale_price: 5_500, ..Default::default() }))
        .await
        .unwrap();
    let at = |price| {
        calls::purchase(sale.sku, &Purchase { quantity: 1, expected_price: price })
            .bearer(&buyer.token)
            .header("Prefer", "wait=30")
    };

    let refusal = shop.node(1).send(at(Some(5_000))).await.unwrap_err();
    assert_eq!((refusal.status, refusal.code, refusal.price), (409, Code::PriceChanged, Some(5_500)));
    assert_eq!(shop.node(1).send(at(Some(5_500))).await.unwrap().total, Some(5_500));
    assert_eq!(shop.order(sale.sku).await.1.total, Some(5_500));
    assert_eq!(shop.count("select sum(unit_price)::bigint from orders").await, 11_000);
}

#[tokio::test(flavor = "multi_thread")]
async fn s12_the_window_is_exact_to_the_millisecond_with_no_cron_job_running() {
    let mut shop = Shop::open(1).await;
    let plan = Plan { opens_in: TimeDelta::minutes(5), ..Plan::of(&[1_000_000]) };
    let sale = shop.sale(plan.clone()).await;
    assert_eq!(code(shop.node(0).buy(&shop.buyer().await, sale.sku, 1).await), Code::NotStarted);
    let services = shop.nodes[0].services.clone();
    shop.stop_node(0).await;

    // The window is moved until the gate has been asked in the very milliseconds on both sides of each edge.
    let admission = Admission {
        epoch: 1,
        stored: 0,
        max_backlog: u32::MAX,
        purchases_per_second: 5.0,
        burst: 10,
        max_expiries: 2,
        is_one_order_each: false,
    };
    let (mut edges_seen, mut buyer) = ([false; 4], 1_000);
    eventually("all four milliseconds were hit", async || {
        let query = "update sale_sessions set starts_at = date_trunc('milliseconds', now()) + interval '60 ms',
                     ends_at = date_trunc('milliseconds', now()) + interval '90 ms'
                     returning (extract(epoch from starts_at) * 1000)::bigint";
        let opens: i64 = sqlx::query_scalar(query).fetch_one(&shop.ledger).await.unwrap();
        let (closes, terms) = (opens + 30, [doorbuster::gate::changes::Change::terms()]);
        doorbuster::gate::changes::record(&mut shop.ledger.acquire().await.unwrap(), &[sale.listing], &terms)
            .await
            .unwrap();
        tokio::time::sleep(services.gates.relay(&services.ledger, sale.listing).await.unwrap()).await;
        while Utc::now().timestamp_millis() < closes + 3 {
            buyer += 1;
            let request = Request {
                buyer: AccountId(buyer),
                key: RequestKey::random(),
                sku: sale.sku,
                quantity: 1,
                expected_price: None,
                is_barred: false,
            };
            let batch = Batch { listing: sale.listing, admission, requests: vec![request] };
            let (now, outcomes) = services.gates.claim(&[batch]).await.unwrap();
            match outcomes[0].as_ref().unwrap()[0] {
                Outcome::Shut(Code::NotStarted) => assert!(now < opens),
                Outcome::Claimed(_) => assert!((opens..closes).contains(&now)),
                Outcome::Shut(Code::Ended) => assert!(now >= closes),
                other => panic!("{other:?}"),
            }
            edges_seen
                .iter_mut()
                .zip([opens - 1, opens, closes - 1, closes])
                .for_each(|(seen, edge)| *seen |= now == edge);
        }
        (edges_seen == [true; 4]).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn s13_the_last_winner_finds_their_order_on_another_node_after_closing() {
    let shop = Shop::open(2).await;
    let (sale, [winner, loser]) = (shop.sale(Plan::of(&[1])).await, [shop.buyer().await, shop.buyer().await]);
    let order = shop.node(0).send(winner.wants(sale.sku, 1, "lost answer")).await.unwrap();
    let retry_finds_it_while_others_hear = async |refusal| {
        for _ in 0..5 {
            assert_eq!(code(shop.node(1).buy(&loser, sale.sku, 1).await), refusal);
        }
        let (status, _, retried) = shop.node(1).exchange(winner.wants(sale.sku, 1, "lost answer")).await;
        assert_eq!((status, retried.as_ref()), (201, Ok(&order)));
    };

    retry_finds_it_while_others_hear(Code::SoldOut).await;
    for (action, refusal) in [(Action::Pause, Code::Paused), (Action::End, Code::Ended)] {
        shop.admin(calls::act_on_sale_session(sale.session, action)).await.unwrap();
        shop.settle().await;
        retry_finds_it_while_others_hear(refusal).await;
    }
    eventually("the gate is gone", async || {
        shop.services().gates.inspect(sale.listing, &[]).await.unwrap().is_none().then_some(())
    })
    .await;
    retry_finds_it_while_others_hear(Code::Ended).await;
    assert_eq!(code(shop.node(1).buy(&winner, sale.sku, 1).await), Code::Ended);
}

#[tokio::test(flavor = "multi_thread")]
async fn s14_a_confirm_that_times_out_is_not_a_failure() {
    let direct = new_database().await;
    let broker = Wire::to(&direct.amqp_url).await;
    let mut through_wire = direct.clone();
    // With long heartbeats, it is the confirm that times out and not the connection.
    through_wire.amqp_url = format!("{}?heartbeat=120", broker.url);
    let shop = Shop::on(direct, through_wire, 1, &[]).await;
    let (sale, buyer) = (shop.sale(Plan::of(&[2])).await, shop.buyer().await);

    broker.hold_answers();
    assert_eq!(code(shop.node(0).once(buyer.wants(sale.sku, 1, "key")).await), Code::OutcomeUnknown);
    eventually("the node gives the broker up", async || (!shop.nodes[0].publisher.is_up()).then_some(())).await;
    assert_eq!(code(shop.node(0).once(shop.buyer().await.wants(sale.sku, 1, "key")).await), Code::Unavailable);
    assert_eq!(
        shop.services().gates.inspect(sale.listing, &[]).await.unwrap().unwrap().claims,
        1,
        "a refusal takes no stock"
    );

    broker.mend();
    let order = shop.node(0).send(buyer.wants(sale.sku, 1, "key")).await.unwrap();
    assert_eq!((order.status, order.id.epoch, shop.available(sale.sku).await), (OrderStatus::Unpaid, 1, 1));
    shop.assert_audit_is_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn s15_another_buyers_order_is_not_found_whether_stored_or_queued() {
    let shop = Shop::open(2).await;
    let (sale, stranger) = (shop.sale(Plan { limit: 2, ..Plan::of(&[5]) }).await, shop.buyer().await);
    let (owner, stored) = shop.order(sale.sku).await;
    let _stalled = shop.stall_consumer(&sale).await;
    let queued = shop.node(0).send(owner.asks(sale.sku, 1, "key").header("Prefer", "respond-async")).await.unwrap();

    assert_eq!(shop.node(1).status(&owner, queued.id).await, OrderStatus::Queued);
    for id in [stored.id, queued.id] {
        assert_eq!(code(shop.node(1).send(calls::my_order(id).bearer(&stranger.token)).await), Code::NotFound);
        assert_eq!(code(shop.node(1).send(calls::cancel_my_order(id).bearer(&stranger.token)).await), Code::NotFound);
        let guessed = OrderId { seq: id.seq + 5, ..id };
        assert_eq!(code(shop.node(1).send(calls::my_order(guessed).bearer(&owner.token)).await), Code::NotFound);
    }
    assert_eq!(shop.node(1).send(calls::my_orders().bearer(&stranger.token)).await.unwrap().items, []);
}

#[tokio::test(flavor = "multi_thread")]
async fn s16_cancels_and_withdrawals_that_race_rebuilds_leave_gate_and_ledger_agreeing() {
    let shop = Shop::open(2).await;
    let sale = shop.sale(Plan::of(&[60])).await;
    let orders = join_all((0..40).map(|_| shop.order(sale.sku))).await;
    for orders in orders.chunks(10) {
        // Spread over the time that a rebuild takes.
        let cancels = join_all(orders.iter().zip(0..).map(async |((buyer, order), place)| {
            tokio::time::sleep(std::time::Duration::from_millis(place * 25)).await;
            shop.node(1).send(calls::cancel_my_order(order.id).bearer(&buyer.token)).await.unwrap()
        }));
        let rebuild = async {
            shop.lose_gate(&sale).await;
            rebuild::tend_gates(&shop.nodes[1].services, None, Default::default()).await.unwrap();
        };
        tokio::join!(cancels, rebuild, shop.admin(calls::change_stock(sale.sku, &StockChange { by: -5 }))).2.unwrap();
        shop.settle().await;
        shop.assert_audit_is_clean().await;
    }
    let buyers = shop.buyers(50).await;
    let answers = join_all(buyers.iter().enumerate().map(|(n, buyer)| shop.node(n).buy(buyer, sale.sku, 1))).await;
    assert_eq!(answers.iter().flatten().count(), 40);
}

#[tokio::test(flavor = "multi_thread")]
async fn s17_reconciliation_does_not_offer_a_unit_whose_claim_is_still_queued() {
    let shop = Shop::open(2).await;
    let (sale, [winner, other]) = (shop.sale(Plan::of(&[1])).await, [shop.buyer().await, shop.buyer().await]);
    let stalled = shop.stall_consumer(&sale).await;
    let queued = shop.node(0).send(winner.asks(sale.sku, 1, "key").header("Prefer", "respond-async")).await.unwrap();

    reconcile::send_markers(shop.services(), &shop.nodes[0].publisher).await.unwrap();
    rebuild::tend_gates(shop.services(), None, Default::default()).await.unwrap();
    assert_eq!(code(shop.node(1).buy(&other, sale.sku, 1).await), Code::SoldOut);
    assert_eq!(shop.node(1).status(&winner, queued.id).await, OrderStatus::Queued);

    drop(stalled);
    eventually("the marker is handled", async || {
        (shop.count("select reconciled::bigint from listings").await == 1).then_some(())
    })
    .await;
    shop.settle().await;
    assert_eq!((shop.node(1).status(&winner, queued.id).await, shop.epoch(&sale).await), (OrderStatus::Unpaid, 1));
    assert_eq!(code(shop.node(1).buy(&other, sale.sku, 1).await), Code::SoldOut);
}

#[tokio::test(flavor = "multi_thread")]
async fn limits_per_sku_and_per_listing_both_hold_and_can_change_while_live() {
    let shop = Shop::open(1).await;
    let (sale, buyer) =
        (shop.sale(Plan { limit: 3, sku_limit: Some(2), ..Plan::of(&[20, 20]) }).await, shop.buyer().await);
    let buy = |sku: usize, quantity| shop.node(0).buy(&buyer, sale.skus[sku], quantity);
    let set_limit = |per_buyer_limit| {
        shop.admin(calls::edit_listing(sale.listing, &ListingEdit { per_buyer_limit, version: None }))
    };

    assert_eq!(code(buy(0, 3).await), Code::LimitReached);
    buy(0, 2).await.unwrap();
    assert_eq!((code(buy(0, 1).await), code(buy(1, 2).await)), (Code::LimitReached, Code::LimitReached));
    let stale = calls::edit_listing(sale.listing, &ListingEdit { per_buyer_limit: 2, version: Some(9) });
    assert_eq!(code(shop.admin(stale).await), Code::EditConflict);
    let gate = shop.services().gates.inspect(sale.listing, &[]).await.unwrap();
    assert_eq!(gate.map(|gate| gate.epoch), Some(1), "a refused edit leaves the gate open");
    set_limit(2).await.unwrap();
    assert_eq!(code(buy(1, 1).await), Code::LimitReached);
    set_limit(4).await.unwrap();
    buy(1, 2).await.unwrap();
    set_limit(1).await.unwrap();
    shop.assert_audit_is_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn unlimited_stock_sells_until_it_is_switched_off() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan { limit: 1_000, ..Plan::of(&[0]) }).await;
    let voucher = NewSku { code: "voucher".into(), sale_price: 100, unlimited: Some(true), ..Default::default() };
    let sku = shop.admin(calls::create_sku(sale.listing, &voucher)).await.unwrap().id;
    for buyer in shop.buyers(3).await {
        assert_eq!(shop.node(0).buy(&buyer, sku, 1_000).await.unwrap().total, Some(100_000));
    }
    assert_eq!(shop.node(0).send(calls::shop_sku(sku)).await.unwrap().available, None);
    assert_eq!(code(shop.admin(calls::change_stock(sku, &StockChange { by: 1 })).await), Code::WrongState);

    let new_price = SkuEdit { code: "voucher".into(), sale_price: 90, ..Default::default() };
    assert!(shop.admin(calls::edit_sku(sku, &new_price)).await.unwrap().unlimited);
    let counted = shop.admin(calls::edit_sku(sku, &SkuEdit { unlimited: Some(false), ..new_price })).await.unwrap();
    assert_eq!((counted.stock, counted.available), (3_000, Some(0)));
    assert_eq!(code(shop.node(0).buy(&shop.buyer().await, sku, 1).await), Code::SoldOut);
    shop.assert_audit_is_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn only_available_units_can_be_withdrawn() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[3])).await;
    shop.order(sale.sku).await;
    let refusal = shop.admin(calls::change_stock(sale.sku, &StockChange { by: -3 })).await.unwrap_err();
    assert_eq!((refusal.code, refusal.available, shop.epoch(&sale).await), (Code::NotEnoughStock, Some(2), 1));
    shop.admin(calls::change_stock(sale.sku, &StockChange { by: -2 })).await.unwrap();
    assert_eq!(code(shop.node(0).buy(&shop.buyer().await, sale.sku, 1).await), Code::SoldOut);
}

#[tokio::test(flavor = "multi_thread")]
async fn moving_the_opening_forward_opens_the_sale() {
    let shop = Shop::open(2).await;
    let (sale, buyer) =
        (shop.sale(Plan { opens_in: TimeDelta::minutes(5), ..Plan::of(&[3]) }).await, shop.buyer().await);
    for _ in 0..5 {
        assert_eq!(code(shop.node(1).buy(&buyer, sale.sku, 1).await), Code::NotStarted);
    }
    let now: SaleSessionInput = Plan::of(&[]).session();
    shop.admin(calls::edit_sale_session(sale.session, &now)).await.unwrap();
    shop.node(1).buy(&buyer, sale.sku, 1).await.unwrap();
}
