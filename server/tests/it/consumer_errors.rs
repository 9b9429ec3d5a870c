//! Panics and permanent errors fail only their own work, and transient errors fail none.

use doorbuster::{
    infra::{
        batcher::Batcher,
        settings::{NodeRole, Settings},
    },
    queue::Queues,
};
use doorbuster_api::dead_letters::DeadLetterReason;
use tokio::sync::oneshot;

use crate::{
    harness::{
        Plan, Shop,
        endpoint::{Endpoint, LOOPBACK},
        eventually,
    },
    housekeeping::{dead_letters, publish},
};

async fn execute_sql(shop: &Shop, statements: &'static str) {
    sqlx::raw_sql(statements).execute(&shop.ledger).await.unwrap();
}

#[tokio::test]
async fn a_batcher_continues_after_a_panic() {
    let batcher = Batcher::spawn(1, |batch: Vec<(u32, oneshot::Sender<u32>)>| {
        assert_ne!(batch[0].0, 1, "a panic before the future exists");
        async move {
            for (number, reply) in batch {
                assert_ne!(number, 2, "a panic inside the future");
                reply.send(number).unwrap();
            }
        }
    });
    for (number, expected) in [(1, None), (2, None), (3, Some(3))] {
        let (reply, response) = oneshot::channel();
        batcher.submit((number, reply));
        assert_eq!(response.await.ok(), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reservation_with_a_permanent_error_is_dead_lettered_alone() {
    let mut shop = Shop::with(1, &[("role", "api")]).await;
    let sale = shop.sale(Plan::of(&[9])).await;
    shop.settle().await;
    let order_ids = shop.queue_reservations(sale.sku, 5).await;
    // Neither the third order can be stored, nor the rebuild that its failure requests.
    execute_sql(&shop, "alter table orders add check (seq <> 3); alter table listings add check (not distrusted)")
        .await;

    shop.add_node_with(Settings { role: NodeRole::Worker, ..shop.settings.clone() }).await;
    let letter = dead_letters(&shop, 1).await.remove(0);
    assert_eq!((letter.reason, letter.order_ids), (DeadLetterReason::ProcessingFailed, vec![order_ids[2].to_string()]));
    assert_eq!(shop.count("select count(*) from orders").await, 4);
    shop.order(sale.sku).await;
    shop.wait_for_count("select count(*) from orders", 5).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reservation_waits_for_a_missing_privilege() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[1])).await;
    // The tests' role is a superuser, so a trigger raises the error. A sequence counts across rollbacks.
    let deny_inserts = "
        create sequence denial_count;
        create function deny_insert() returns trigger language plpgsql as $$
        begin
            if nextval('denial_count') <= 5 then raise insufficient_privilege; end if;
            return new;
        end $$;
        create trigger deny_insert before insert on orders for each row execute function deny_insert()";
    execute_sql(&shop, deny_inserts).await;
    shop.queue_reservations(sale.sku, 1).await;
    shop.wait_for_count("select count(*) from orders", 1).await;
    assert_eq!(shop.epoch(&sale).await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dead_letter_that_cannot_be_recorded_does_not_block_later_ones() {
    let shop = Shop::open(1).await;
    execute_sql(&shop, "alter table dead_letters add check (bytes <> 3)").await;
    let queue = shop.services().queues.name(Queues::index_of(doorbuster_api::ids::ListingId(1)));
    publish(&shop, &queue, &[0xff; 3]).await;
    publish(&shop, &queue, &[0xff; 4]).await;
    assert_eq!(dead_letters(&shop, 1).await[0].bytes, 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_event_with_a_permanent_error_is_postponed_while_others_are_delivered() {
    let shop = Shop::with(1, &[LOOPBACK]).await;
    let endpoint = Endpoint::answering(200).await;
    shop.admin(doorbuster_api::calls::create_webhook(&endpoint.webhook())).await.unwrap();
    execute_sql(&shop, "alter table deliveries add constraint not_first check (id <> 1)").await;
    let sale = shop.sale(Plan::of(&[9])).await;
    for _ in 0..3 {
        shop.order(sale.sku).await;
    }
    let delivered_count = "select count(*) from deliveries where state = 'delivered'";
    shop.wait_for_count(delivered_count, 2).await;

    execute_sql(&shop, "alter table deliveries drop constraint not_first").await;
    eventually("the postponed event is delivered", async || {
        execute_sql(&shop, "update outbox_retries set retry_at = now()").await;
        (shop.count(delivered_count).await == 3).then_some(())
    })
    .await;
}
