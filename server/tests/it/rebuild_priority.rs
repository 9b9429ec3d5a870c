//! The order of rebuilds when many gates need one. The nodes have the role `api`, so no warm-up job runs: the tests
//! see what happens while that job is busy with other listings.

use std::time::Duration;

use doorbuster::{
    gate::RebuildQueue,
    workflows::{queueing, rebuild},
};
use doorbuster_api::ids::ListingId;
use futures::FutureExt;
use nix::sys::signal::Signal;

use crate::{
    harness::{Plan, PrivateRedis, Shop, eventually, program},
    lines,
};

#[tokio::test(flavor = "multi_thread")]
async fn after_a_redis_restart_a_requested_listing_sells_before_the_others_are_rebuilt_or_retired() {
    let server = PrivateRedis::start().await;
    let shop = Shop::with(1, &[("role", "api"), ("redis_url", &server.url)]).await;
    let ended = shop.sale(Plan::of(&[1])).await;
    let older = shop.sale(Plan::of(&[1])).await;
    let newest = shop.sale(Plan::of(&[1])).await;
    let end_session = sqlx::query("update sale_sessions set state = 'ended' where id = $1");
    end_session.bind(ended.session).execute(&shop.ledger).await.unwrap();
    program::signal(server.process.pid().unwrap(), Signal::SIGKILL);

    let purchase = shop.buyer().await.asks(newest.sku, 1, "key").header("Prefer", "respond-async");
    assert_eq!(shop.node(0).send(purchase).await.unwrap().id.epoch, 2);
    assert_eq!([shop.epoch(&ended).await, shop.epoch(&older).await], [1, 1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_waiting_room_requests_the_rebuild_of_its_gate() {
    let shop = Shop::with(1, &[("role", "api")]).await;
    let sale = lines::line_for(&shop, Plan::of(&[1]), &lines::SETTINGS).await;
    lines::join(&shop, 0, &sale, &shop.buyer().await).await.unwrap();
    lines::open(&shop, &sale).await;
    let old_epoch = shop.epoch(&sale).await;
    shop.lose_gate(&sale).await;

    eventually("the gate is rebuilt", async || {
        queueing::admit(shop.services(), true).await.ok()?;
        (shop.epoch(&sale).await > old_epoch).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_warm_up_run_rebuilds_open_listings_and_leaves_retirements_beyond_200_to_the_next() {
    let shop = Shop::with(1, &[("role", "api")]).await;
    let ended = shop.sale(Plan::of(&[1])).await;
    let open = shop.sale(Plan::of(&[1])).await;
    let add_listings = "
        with ended as (update sale_sessions set state = 'ended' where id = $1),
             added as (insert into products (title, description, images, merchant, created_by, updated_by)
                       select 'Item', '', '{}', '', '', '' from generate_series(1, 200) returning id)
        insert into listings (sale_session_id, product_id, per_buyer_limit, state, created_by, updated_by)
        select $1, id, 1, 'published', '', '' from added";
    sqlx::query(add_listings).bind(ended.session).execute(&shop.ledger).await.unwrap();
    shop.lose_gate(&open).await;

    // On a busy machine a lock can time out, which fails that listing and the run's result.
    let run_warm_up = async || rebuild::tend_gates(shop.services(), None, Duration::ZERO).await.ok();
    let count_retired = async || shop.count("select count(*) from listings where retired").await;
    run_warm_up().await;
    assert!((1..=200).contains(&count_retired().await));
    eventually("a run succeeds", run_warm_up).await;
    assert!(shop.epoch(&open).await > 1);
    eventually("all are retired", async || run_warm_up().await.and((count_retired().await == 201).then_some(()))).await;
}

#[test]
fn the_most_requested_listing_is_rebuilt_first_and_not_twice_at_once() {
    let queue = RebuildQueue::default();
    for (listing, request_count) in [(1, 3), (2, 2), (3, 1), (2, 2)] {
        queue.push(ListingId(listing), request_count);
    }
    let guards = [(); 3].map(|()| queue.pop().now_or_never().unwrap());
    assert_eq!(guards.each_ref().map(|guard| guard.listing.0), [2, 1, 3]);
    queue.push(ListingId(1), 1);
    assert!(queue.pop().now_or_never().is_none());
    drop(guards);
    queue.push(ListingId(1), 1);
    assert_eq!(queue.pop().now_or_never().unwrap().listing, ListingId(1));
}
