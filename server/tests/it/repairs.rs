//! Rebuilds: what triggers one, what it keeps, and that a wrong gate never makes a wrong ledger.

use std::time::Duration;

use doorbuster::{
    gate::{Admission, Batch, Gates, Outcome, Request, Ticket, epochs},
    infra::amqp,
    model::claim::{Claim, RequestKey, Verdict},
    orders::{known_winners::KnownWinners, storing},
    queue::Queues,
    workflows::{audit, rebuild::Holder},
};
use doorbuster_api::{
    calls,
    catalog::{Action, StockChange},
    ids::{AccountId, ListingId, OrderId, SkuId},
    orders::{OrderStatus, PaymentNotice, PaymentState},
    problem::Code,
};
use nix::sys::signal::Signal;

use crate::harness::{Buyer, Plan, PrivateRedis, Sale, Shop, Wire, code, eventually, new_database, program, stack};

const ADMISSION: Admission = Admission {
    epoch: 1,
    stored: 0,
    max_backlog: 100,
    purchases_per_second: 5.0,
    burst: 10,
    max_expiries: 2,
    is_one_order_each: false,
};

fn request(buyer: AccountId, sku: SkuId) -> Request {
    Request { buyer, key: RequestKey::of(b"key"), sku, quantity: 1, expected_price: None, is_barred: false }
}

/// Takes a unit at the gate and publishes nothing, like a node that dies in between.
async fn claim_and_die(shop: &Shop, sale: &Sale, buyer: &Buyer) -> OrderId {
    // Twice in one call and once in another, as a client that resends might.
    let claim = async |times| {
        let batch =
            Batch { listing: sale.listing, admission: ADMISSION, requests: vec![request(buyer.id, sale.sku); times] };
        shop.services().gates.claim(&[batch]).await.unwrap().1.remove(0).unwrap()
    };
    let (first, again) = (claim(2).await, claim(1).await);
    let Outcome::Claimed(ticket) = first[0] else { panic!("{first:?}") };
    assert_eq!([first[1], again[0]], [Outcome::Replay(ticket); 2]);
    shop.services().order_ids.sign(sale.listing, ticket.epoch, ticket.seq, buyer.id)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_claim_that_was_never_published_fails_and_its_unit_comes_back() {
    let shop = Shop::open(2).await;
    let (sale, buyer) = (shop.sale(Plan::of(&[1])).await, shop.buyer().await);
    let lost = claim_and_die(&shop, &sale, &buyer).await;

    eventually("it has failed", async || {
        (shop.node(1).status(&buyer, lost).await == OrderStatus::Failed).then_some(())
    })
    .await;
    shop.assert_heals().await;
    let afresh = shop.node(1).send(buyer.wants(sale.sku, 1, "key")).await.unwrap();
    assert_eq!((afresh.id.epoch, afresh.status), (2, OrderStatus::Unpaid));
    assert_eq!(shop.node(0).status(&buyer, lost).await, OrderStatus::Failed);

    let notice = PaymentNotice {
        address: None,
        transaction_id: "tx".into(),
        amount: 5_000,
        currency: "USD".parse().unwrap(),
        outcome: None,
    };
    assert_eq!(shop.admin(calls::report_payment(lost, &notice)).await.unwrap().payment.state, PaymentState::RefundDue);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retry_publishes_its_unpublished_claim_again() {
    let shop = Shop::open(1).await;
    let (sale, buyer) = (shop.sale(Plan::of(&[1])).await, shop.buyer().await);
    let _no_rebuild =
        shop.services().locks.acquire("job:reconciliation", Duration::from_secs(30)).await.unwrap().unwrap();
    let id = claim_and_die(&shop, &sale, &buyer).await;
    let found = audit::run(shop.services(), None).await.unwrap();
    assert!(!found.ok && found.differences[0].ends_with("1 claims passed the gate and are not stored"), "{found}");

    assert_eq!(shop.node(0).send(buyer.wants(sale.sku, 1, "key")).await.unwrap().id, id);
    shop.assert_audit_is_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_ledger_refuses_what_a_wrong_gate_lets_through_and_stores_the_rest() {
    let shop = Shop::open(1).await;
    let (sale, buyers) = (shop.sale(Plan::of(&[2, 5])).await, shop.buyers(5).await);
    let claim = |seq, buyer: usize, sku| Claim {
        id: shop.services().order_ids.sign(sale.listing, 1, seq, buyers[buyer].id),
        buyer: buyers[buyer].id,
        sku,
        key: RequestKey::of(seq.to_string().as_bytes()),
        quantity: 1,
        unit_price: 5_000,
    };
    let old_epoch = Claim { id: OrderId { epoch: 0, ..claim(7, 4, sale.sku).id }, ..claim(7, 4, sale.sku) };
    let (claims, expected): (Vec<_>, Vec<_>) = [
        (claim(1, 0, sale.sku), "Stored"),
        (claim(1, 0, sale.sku), "AlreadyStored"),
        (claim(2, 0, sale.skus[1]), "Refused"),
        (claim(1, 1, sale.skus[1]), "Refused"),
        (claim(3, 2, SkuId(999)), "Refused"),
        (claim(4, 2, sale.sku), "Stored"),
        (claim(5, 3, sale.sku), "Refused"),
        (Claim { quantity: -1, ..claim(6, 3, sale.skus[1]) }, "Refused"),
        (old_epoch, "Failed"),
    ]
    .into_iter()
    .unzip();

    let holder = Holder::take(shop.services(), sale.listing, Duration::from_secs(30)).await.unwrap();
    let verdicts: Vec<Verdict> = storing::store(
        &shop.ledger,
        &shop.services().pulse.continuity.marks.create_writer(),
        &KnownWinners::default(),
        &claims,
    )
    .await
    .unwrap();
    let names: Vec<String> =
        verdicts.iter().map(|verdict| format!("{verdict:?}").split(' ').next().unwrap().to_owned()).collect();
    assert_eq!(names, expected);
    assert_eq!(
        shop.node(0).status(&buyers[3], claims[6].id).await,
        OrderStatus::Queued,
        "nobody is told `failed` before the rebuild"
    );

    drop(holder);
    shop.assert_heals().await;
    assert_eq!(shop.node(0).status(&buyers[3], claims[6].id).await, OrderStatus::Failed);
    assert_eq!((shop.epoch(&sale).await, shop.available(sale.sku).await), (2, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn consumers_that_take_turns_hold_each_others_buyers_to_the_limit() {
    let shop = Shop::open(1).await;
    let (sale, buyers) = (shop.sale(Plan::of(&[9])).await, shop.buyers(3).await);
    let (one, other) = (KnownWinners::default(), KnownWinners::default());
    let _holder = Holder::take(shop.services(), sale.listing, Duration::from_secs(30)).await.unwrap();
    for (seq, (consumer, buyer, is_stored)) in (1..).zip([
        (&one, 0, true),
        (&one, 0, false),
        (&one, 1, true),
        (&other, 1, false),
        (&other, 2, true),
        (&one, 2, false),
    ]) {
        let claim = Claim {
            id: shop.services().order_ids.sign(sale.listing, 1, seq, buyers[buyer].id),
            buyer: buyers[buyer].id,
            sku: sale.sku,
            key: RequestKey::random(),
            quantity: 1,
            unit_price: 5_000,
        };
        let verdicts =
            storing::store(&shop.ledger, &shop.services().pulse.continuity.marks.create_writer(), consumer, &[claim])
                .await
                .unwrap();
        assert_eq!(verdicts[0] != Verdict::Refused, is_stored, "claim {seq}");
    }
    assert_eq!(shop.count("select count(*) from orders").await, 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_call_serves_several_gates_and_a_missing_one_fails_no_other() {
    let shop = Shop::open(1).await;
    let (first, last) = (shop.sale(Plan::of(&[1, 1])).await, shop.sale(Plan::of(&[1])).await);
    let batch = |listing, skus: &[SkuId]| {
        let requests = (1..).zip(skus).map(|(buyer, &sku)| request(AccountId(buyer), sku)).collect();
        Batch { listing, admission: ADMISSION, requests }
    };
    let batches = [
        batch(first.listing, &[first.skus[1], first.skus[1], first.skus[0]]),
        batch(ListingId(999), &[first.sku]),
        batch(last.listing, &[first.sku, last.sku]),
    ];
    let claimed = |seq, sku| Outcome::Claimed(Ticket { epoch: 1, seq, sku, quantity: 1, unit_price: 5_000 });
    assert_eq!(
        shop.services().gates.claim(&batches).await.unwrap().1,
        [
            Some(vec![claimed(1, first.skus[1]), Outcome::Shut(Code::SoldOut), claimed(2, first.skus[0])]),
            None,
            Some(vec![Outcome::NotReady, claimed(1, last.sku)]),
        ]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gate_that_someone_damaged_is_rebuilt() {
    let shop = Shop::open(1).await;
    for damage in ["'SET', KEYS[1], 'junk'", "'HSET', KEYS[1], 'terms', 'x'", "'HDEL', KEYS[1], 'claims'"] {
        let (sale, services) = (shop.sale(Plan::of(&[2])).await, shop.services());
        let (winner, _) = shop.order(sale.sku).await;
        let script = redis::Script::new(&format!("redis.call({damage})"));
        services.redis.run::<()>(&script.key(services.gates.key(sale.listing))).await.unwrap();

        eventually("the gate is rebuilt", async || (shop.epoch(&sale).await > 1).then_some(())).await;
        assert_eq!(code(shop.node(0).buy(&winner, sale.sku, 1).await), Code::LimitReached, "{damage}");
        shop.order(sale.sku).await;
    }
    shop.assert_audit_is_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn during_a_rebuild_a_stored_key_is_replayed_and_any_other_gets_503() {
    let shop = Shop::open(2).await;
    let (sale, buyer) = (shop.sale(Plan { limit: 2, ..Plan::of(&[5]) }).await, shop.buyer().await);
    let order = shop.node(0).send(buyer.wants(sale.sku, 1, "stored")).await.unwrap();
    let mut holder = Holder::take(shop.services(), sale.listing, Duration::from_secs(30)).await.unwrap().unwrap();
    holder.close().await.unwrap();

    assert_eq!(shop.node(1).once(buyer.wants(sale.sku, 1, "stored")).await, Ok(order));
    assert_eq!(code(shop.node(1).once(buyer.wants(sale.sku, 1, "new")).await), Code::Unavailable);
    // Abandoned here, the rebuild is taken over by whichever node's warm-up comes next.
    drop(holder);
    assert_eq!(shop.node(1).send(buyer.wants(sale.sku, 1, "new")).await.unwrap().id.epoch, 2);
    assert_eq!(code(shop.node(1).buy(&buyer, sale.sku, 1).await), Code::LimitReached);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_former_lock_holder_is_fenced_off_from_ledger_and_gate() {
    let shop = Shop::open(1).await;
    let (sale, services) = (shop.sale(Plan::of(&[5])).await, shop.services());
    let name = format!("listing:{}", sale.listing);
    let lease = services.locks.acquire(&name, Duration::from_secs(30)).await.unwrap().unwrap();
    assert!(services.locks.acquire(&name, Duration::ZERO).await.unwrap().is_none());
    let old_fence = lease.fence(&services.ledger).await.unwrap();
    let old_blueprint = Gates::blueprint(&services.ledger, sale.listing, 1).await.unwrap();
    drop(lease);

    shop.order(sale.sku).await;
    shop.lose_gate(&sale).await;
    shop.settle().await;
    assert!(epochs::advance(&services.ledger, sale.listing, old_fence, false).await.is_err());
    assert!(services.gates.install(&old_blueprint, old_fence).await.is_err());
    assert!(services.gates.close(sale.listing, old_fence).await.is_err());
    let gate = services.gates.inspect(sale.listing, &sale.skus).await.unwrap().unwrap();
    assert_eq!((gate.epoch, gate.available), (2, vec![Some(4)]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restarted_redis_is_not_trusted_and_causes_one_rebuild() {
    let redis = PrivateRedis::start().await;
    let shop = Shop::with(2, &[("redis_url", &redis.url)]).await;
    let sale = shop.sale(Plan::of(&[2])).await;
    let (winner, _) = shop.order(sale.sku).await;
    program::signal(redis.process.pid().unwrap(), Signal::SIGKILL);
    eventually("the gate is rebuilt", async || (shop.epoch(&sale).await > 1).then_some(())).await;

    assert_eq!(code(shop.node(1).buy(&winner, sale.sku, 1).await), Code::LimitReached);
    shop.order(sale.sku).await;
    assert_eq!(code(shop.node(1).buy(&shop.buyer().await, sale.sku, 1).await), Code::SoldOut);
    assert_eq!(shop.epoch(&sale).await, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn claims_wait_while_the_database_is_away_and_an_unreadable_message_is_set_aside() {
    let direct = new_database().await;
    let database = Wire::to(&direct.database_url).await;
    let mut through_wire = direct.clone();
    through_wire.database_url = database.url.clone();
    let shop = Shop::on(direct, through_wire, 1, &[("verdict_wait", "10ms")]).await;
    let (sale, buyer) = (shop.sale(Plan::of(&[5])).await, shop.buyer().await);
    let (link, queues) = (amqp::connect(&shop.settings.amqp, "test").await.unwrap(), &shop.services().queues);
    let queue = queues.name(Queues::index_of(sale.listing));
    link.channel
        .basic_publish("".into(), queue.into(), Default::default(), b"\xff junk", Default::default())
        .await
        .unwrap();

    database.cut();
    let queued = shop.node(0).once(buyer.asks(sale.sku, 1, "key")).await.unwrap();
    let ready = async || reqwest::get(format!("{}/readyz", shop.nodes[0].url())).await.unwrap().status().as_u16();
    assert_eq!(queued.status, OrderStatus::Queued);
    eventually("the node is not ready", async || (ready().await == 503).then_some(())).await;
    database.mend();
    eventually("it is stored", async || {
        (shop.node(0).status(&buyer, queued.id).await == OrderStatus::Unpaid).then_some(())
    })
    .await;
    eventually("the node is ready", async || (ready().await == 200).then_some(())).await;

    assert_eq!(crate::housekeeping::dead_letters(&shop, 1).await[0].first_bytes, hex::encode(b"\xff junk"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_audit_finds_each_kind_of_difference() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[5])).await;
    futures::future::join_all((0..2).map(|_| shop.order(sale.sku))).await;
    for (damage, expected) in [
        ("update skus set stock = 6", "4 units available in the ledger and 3 at the gate"),
        ("update orders set status = 'paid' where seq = 1", "but its orders hold (1, 1)"),
        ("select", "1 orders do not match the payments"),
        ("delete from order_events where seq = 1", "1 orders have no event"),
        ("update orders set buyer_id = 77", "1 buyers hold more than the listing's limit"),
    ] {
        sqlx::query(damage).execute(&shop.ledger).await.unwrap();
        let found = audit::run(shop.services(), None).await.unwrap();
        assert!(!found.ok && found.to_string().contains(expected), "{found}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn staff_are_told_when_a_pause_or_a_withdrawal_cannot_reach_the_gate() {
    let direct = &stack().addresses;
    let (redis, lock_node) = (Wire::to(&direct.redis_url).await, Wire::to(&direct.lock_urls[0]).await);
    let shop = Shop::with(1, &[("redis_url", &redis.url), ("lock_urls", &lock_node.url)]).await;
    let sale = shop.sale(Plan::of(&[5])).await;

    lock_node.cut();
    let withdraw = calls::change_stock(sale.sku, &StockChange { by: -1 }).bearer(&shop.admin_token);
    assert_eq!(code(shop.node(0).once(withdraw).await), Code::Unavailable);
    shop.order(sale.sku).await;
    assert_eq!((shop.available(sale.sku).await, shop.epoch(&sale).await), (4, 1));

    redis.cut();
    let pause = calls::act_on_listing(sale.listing, Action::Pause).bearer(&shop.admin_token);
    assert_eq!(code(shop.node(0).once(pause.clone()).await), Code::Unavailable);
    redis.mend();
    shop.node(0).send(pause).await.unwrap();
    assert_eq!(code(shop.node(0).buy(&shop.buyer().await, sale.sku, 1).await), Code::Paused);
}
