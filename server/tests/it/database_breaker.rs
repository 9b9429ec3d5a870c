//! What the circuit breaker on PostgreSQL counts as a failure.

use doorbuster_api::{accounts::Login, calls, problem::Code};
use futures::future::join_all;
use sqlx::{Postgres, Transaction};

use crate::harness::{Plan, Shop, code, eventually};

/// An open breaker admits one trial call, and rejects the next.
fn is_breaker_open(shop: &Shop) -> bool {
    let breaker = &shop.services().ledger_breaker;
    breaker.admit().and(breaker.admit()).is_err()
}

/// Blocks the poll of the rate limit rules, each success of which resets the breaker.
async fn block_background_poll(shop: &Shop) -> Transaction<'static, Postgres> {
    let mut transaction = shop.ledger.begin().await.unwrap();
    sqlx::query("lock table protection").execute(&mut *transaction).await.unwrap();
    let waiting = "select count(*) from pg_stat_activity where datname = current_database()
                   and wait_event_type = 'Lock' and query = 'select revision from protection'";
    eventually("the poll is blocked", async || (shop.count(waiting).await > 0).then_some(())).await;
    transaction
}

#[tokio::test(flavor = "multi_thread")]
async fn row_lock_timeouts_do_not_reject_sign_ins() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[1])).await;
    let (buyer, order) = shop.order(sale.sku).await;
    let _row_lock = shop.stall_consumer(&sale).await;
    let _blocked_poll = block_background_poll(&shop).await;
    for _ in 0..3 {
        let cancel = calls::cancel_my_order(order.id).bearer(&buyer.token);
        assert_eq!(code(shop.node(0).once(cancel).await), Code::Unavailable);
    }
    assert!(!is_breaker_open(&shop));
    assert_eq!(code(shop.node(0).once(calls::login(&Login::new("mei", "a guess"))).await), Code::BadCredentials);
}

#[tokio::test(flavor = "multi_thread")]
async fn request_timeouts_open_the_breaker_only_if_no_query_completes() {
    let shop = Shop::open(1).await;
    let buyer = shop.buyer().await;
    let mut table_lock = shop.ledger.begin().await.unwrap();
    sqlx::query("lock table saved_addresses").execute(&mut *table_lock).await.unwrap();
    let time_out_three_requests = async || {
        for response in join_all((0..3).map(|_| shop.node(0).once(calls::my_addresses().bearer(&buyer.token)))).await {
            assert_eq!(code(response), Code::Unavailable);
        }
    };
    eventually("timeouts leave the breaker closed while the poll succeeds", async || {
        time_out_three_requests().await;
        (!is_breaker_open(&shop)).then_some(())
    })
    .await;

    let _blocked_poll = block_background_poll(&shop).await;
    time_out_three_requests().await;
    assert!(is_breaker_open(&shop));
}
