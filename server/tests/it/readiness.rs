//! Readiness, and a shutdown that drains.

use std::time::Duration;

use doorbuster::infra::settings::{NodeRole, Settings};
use doorbuster_api::{calls, orders::OrderStatus};
use sqlx::AssertSqlSafe;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpSocket,
};

use crate::harness::{Api, Plan, PrivateRedis, Shop, Wire, eventually, stack, status_of};

pub async fn readiness_says(url: &str, words: &str) {
    eventually(words, async || {
        let answer = reqwest::get(format!("{url}/readyz")).await.unwrap();
        let status = answer.status();
        answer.text().await.unwrap().contains(words).then(|| assert_eq!(status, if words == READY { 200 } else { 503 }))
    })
    .await;
}

pub const READY: &str = "\"ready\"";

#[tokio::test(flavor = "multi_thread")]
async fn readiness_names_what_keeps_each_role_from_its_work() {
    let (redis, lock_node) = (PrivateRedis::start().await, Wire::to(&stack().addresses.lock_urls[0]).await);
    let mut shop = Shop::with(1, &[("role", "api"), ("redis_url", &redis.url), ("lock_urls", &lock_node.url)]).await;
    shop.add_node_with(Settings { role: NodeRole::Worker, ..shop.settings.clone() }).await;
    let (api, worker) = (shop.nodes[0].url(), shop.nodes[1].url());

    lock_node.cut();
    readiness_says(&worker, "too few lock nodes").await;
    readiness_says(&api, READY).await;
    lock_node.mend();

    let mut blocking = shop.ledger.begin().await.unwrap();
    sqlx::query("lock table sale_sessions").execute(&mut *blocking).await.unwrap();
    readiness_says(&api, "catalogue in memory is stale").await;
    readiness_says(&worker, READY).await;
    drop(blocking);

    redis.command::<()>("CONFIG SET maxmemory 1").await.unwrap();
    readiness_says(&api, "Redis takes no writes").await;
    redis.command::<()>("CONFIG SET maxmemory 0").await.unwrap();

    // As after a failover that left the nodes on a standby.
    let mut own = shop.ledger.acquire().await.unwrap();
    let database = shop.settings.database.get_database().unwrap();
    for (read_only, words) in [("on", "PostgreSQL is read-only"), ("off", READY)] {
        let set = format!("alter database {database} set default_transaction_read_only = {read_only}");
        sqlx::query(AssertSqlSafe(set)).execute(&mut *own).await.unwrap();
        let end = "select pg_terminate_backend(pid) from pg_stat_activity
                   where datname = current_database() and application_name like 'doorbuster %'";
        sqlx::query(end).execute(&mut *own).await.unwrap();
        readiness_says(&api, words).await;
        readiness_says(&worker, words).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopping_node_says_so_sells_through_its_delay_and_answers_what_is_in_flight() {
    let mut shop = Shop::with(1, &[("shutdown_delay", "5m")]).await;
    let (sale, buyers) = (shop.sale(Plan::of(&[5])).await, shop.buyers(2).await);
    shop.add_node_with(Settings { shutdown_delay: Duration::ZERO, ..shop.settings.clone() }).await;
    let (prompt, delayed) = (shop.nodes.remove(1), shop.nodes.remove(0));
    let (url, services) = (delayed.url(), delayed.services.clone());
    tokio::spawn(delayed.stop());
    readiness_says(&url, "the node is stopping").await;
    assert_eq!(status_of(&url, "/healthz").await, 200);
    Api::at(&url).buy(&buyers[0], sale.sku, 1).await.unwrap();

    let (stalled, address, api) = (shop.stall_consumer(&sale).await, prompt.address, Api::at(&prompt.url()));
    let stop = async {
        let claims = async || services.gates.inspect(sale.listing, &[]).await.unwrap().filter(|gate| gate.claims == 2);
        eventually("the purchase is in flight", claims).await;
        let release = async {
            eventually("the listener is closed", async || tokio::net::TcpStream::connect(address).await.err()).await;
            drop(stalled);
        };
        tokio::join!(prompt.stop(), release);
    };
    let (order, ()) = tokio::join!(api.send(buyers[1].wants(sale.sku, 1, "key")), stop);
    assert_eq!(order.unwrap().status, OrderStatus::Unpaid);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopping_consumer_finishes_its_batch() {
    let mut shop = Shop::open(1).await;
    let (sale, buyer) = (shop.sale(Plan::of(&[5])).await, shop.buyer().await);
    let stalled = shop.stall_consumer(&sale).await;
    shop.node(0).send(buyer.asks(sale.sku, 1, "key").header("Prefer", "respond-async")).await.unwrap();
    let waiting = "select count(*) from pg_stat_activity
                   where datname = current_database() and wait_event_type = 'Lock' and query like '%pay_within_seconds%'";
    eventually("the consumer has the claim", async || (shop.count(waiting).await > 0).then_some(())).await;

    let mut stop = std::pin::pin!(shop.nodes.remove(0).stop());
    assert!(tokio::time::timeout(Duration::from_millis(500), &mut stop).await.is_err(), "it left its batch");
    drop(stalled);
    stop.await;
    assert_eq!(shop.count("select count(*) from orders").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_has_stopped_reading_is_dropped_by_a_stopping_node() {
    let mut shop = Shop::open(1).await;
    let mut stream = shop.node(0).stream(calls::live_figures().bearer(&shop.admin_token)).await;
    stream.chunk().await.unwrap();
    // A stream takes minutes to fill the buffers on the way. Many large answers at once leave the node in the same state.
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(1_024).unwrap();
    let mut stalled = socket.connect(shop.nodes[0].address).await.unwrap();
    stalled.write_all("GET /docs HTTP/1.1\r\nHost: shop\r\n\r\n".repeat(50).as_bytes()).await.unwrap();
    stalled.read_exact(&mut [0; 12]).await.unwrap();

    let places = shop.nodes[0].places.clone();
    shop.stop_node(0).await;
    assert_eq!(places.taken(), 0, "a connection outlasted the drain");
    while stream.chunk().await.unwrap().is_some() {}
}
