//! Clients that are slow, silent or stalled take nothing from the others, and get their stated time.

use std::time::Duration;

use doorbuster_api::{accounts::Login, calls, keys::Scope, problem::Code};
use futures::future::join_all;
use tokio::time::{sleep, timeout};

use crate::{
    harness::{
        Api, Plan, Shop, code, eventually,
        integration::{customer, home, payment},
    },
    raw_http::{RawConnection, format_head},
};

/// Above the 2.5 s deadline of a request about an order, and the 2 s after which an idle connection frees its buffers.
const CLIENT_PAUSE: Duration = Duration::from_secs(3);
/// Below the 30 s after which a stalled body would time out by itself.
const EVICTION_TIMEOUT: Duration = Duration::from_secs(28);

async fn open_connections(shop: &Shop, count: usize, request: &str) -> Vec<RawConnection> {
    let mut connections = Vec::new();
    for _ in 0..count {
        let mut connection = RawConnection::connect(shop.nodes[0].address).await;
        connection.send(request).await;
        connections.push(connection);
    }
    connections
}

#[tokio::test(flavor = "multi_thread")]
async fn silent_and_stalled_connections_are_evicted_for_buyers_at_the_same_address() {
    let shop = Shop::with(1, &[("max_connections", "8"), ("admin_listen", "127.0.0.1:0")]).await;
    let sale = shop.sale(Plan::of(&[100])).await;
    for (client, request) in [
        ("sends nothing", String::new()),
        ("sends half a head", "GET /healthz HTTP/1.1\r\nHo".to_owned()),
        ("sends half a body", format_head("POST /v1/auth/login", &["Content-Length: 100"]) + "{"),
        ("reads no response", format_head("GET /docs", &[]).repeat(20)),
        ("stays idle", format_head("GET /healthz", &[])),
    ] {
        let buyers = shop.buyers(4).await;
        eventually("earlier connections are closed", async || (shop.nodes[0].places.taken() == 0).then_some(())).await;
        let _stalled = open_connections(&shop, 8, &request).await;
        let api = Api::through(reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0), &shop.nodes[0].url());
        let orders = timeout(EVICTION_TIMEOUT, join_all(buyers.iter().map(|buyer| api.buy(buyer, sale.sku, 1)))).await;
        assert!(orders.is_ok_and(|orders| orders.iter().all(Result::is_ok)), "a client that {client} blocks buyers");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_api_key_gets_past_busy_connections_and_silent_surplus_ones() {
    let shop = Shop::with(1, &[("max_connections", "2")]).await;
    let live_stream = format_head("GET /v1/admin/live", &[&format!("Authorization: Bearer {}", shop.admin_token)]);
    let mut busy = Vec::new();
    for _ in 0..2 {
        busy.extend(open_connections(&shop, 1, &live_stream).await);
        assert_eq!(busy.last_mut().unwrap().read_head().await.status, 200);
    }
    let secret = shop.service(Scope::Customers).await.0;
    let sign_in = |secret| calls::customer_tokens(&customer("mei")).api_key(secret);
    let _silent = open_connections(&shop, 300, "").await;

    timeout(EVICTION_TIMEOUT, shop.node(0).send(sign_in(&secret))).await.unwrap().unwrap();
    assert_eq!(code(shop.node(0).once(sign_in("dbk_unknown")).await), Code::Overloaded);
}

#[tokio::test(flavor = "multi_thread")]
async fn stalled_bodies_take_no_in_flight_permits() {
    let shop = Shop::with(1, &[("max_requests_in_flight", "1")]).await;
    let sale = shop.sale(Plan::of(&[1])).await;
    let buyer = shop.buyer().await;
    let purchase = format!("POST /v1/skus/{}/orders", sale.sku);
    let mut stalled = Vec::new();
    for target in ["POST /v1/auth/login", "PUT /v1/me/profile", &purchase] {
        let (connection, response) = RawConnection::start_upload(shop.nodes[0].address, target, &buyer.token, 50).await;
        assert_eq!(response.status, 100);
        stalled.push(connection);
    }
    assert_eq!(code(shop.node(0).once(calls::login(&Login::new("mei", "a guess"))).await), Code::BadCredentials);
    shop.node(0).once(calls::my_addresses().bearer(&buyer.token)).await.unwrap();
    shop.node(0).buy(&buyer, sale.sku, 1).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn no_deadline_includes_the_time_that_a_request_takes_to_arrive() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[1])).await;
    let (buyer, order) = shop.order(sale.sku).await;
    let as_buyer = format!("Authorization: Bearer {}", buyer.token);
    let as_staff = format!("Authorization: Bearer {}", shop.admin_token);
    let as_service = format!("X-API-Key: {}", shop.service(Scope::Payments).await.0);
    let address = serde_json::to_string(&home()).unwrap();
    let notice = serde_json::to_string(&payment(&order, "t1", None)).unwrap();
    let requests = [
        ("POST /v1/me/addresses".to_owned(), as_buyer, &address),
        (format!("POST /v1/admin/orders/{}/payments", order.id), as_staff, &notice),
        (format!("POST /v1/integration/orders/{}/payments", order.id), as_service, &notice),
    ];
    join_all(requests.iter().map(async |(target, credential, body)| {
        let head = format_head(target, &[credential, &format!("Content-Length: {}", body.len())]);
        let status = eventually(target, async || {
            let mut connection = RawConnection::connect(shop.nodes[0].address).await;
            for part in [&head[..20], &head[20..]] {
                connection.send(part).await;
                sleep(CLIENT_PAUSE).await;
            }
            Some(connection.fetch_status(body).await).filter(|&status| status != 503)
        });
        assert_eq!(status.await, 200, "{target}");
    }))
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_chunked_body_is_read_up_to_the_limit() {
    let shop = Shop::open(1).await;
    let buyer = shop.buyer().await;
    let authorization = format!("Authorization: Bearer {}", buyer.token);
    let head = format_head("POST /v1/me/addresses", &[&authorization, "Transfer-Encoding: chunked"]);
    for (padding_bytes, expected_status) in [(0, 200), (40_000, 200), (70_000, 413)] {
        let body = " ".repeat(padding_bytes) + &serde_json::to_string(&home()).unwrap();
        let request = format!("{head}{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
        let status = eventually("the node is available", async || {
            let status = RawConnection::connect(shop.nodes[0].address).await.fetch_status(&request).await;
            (status != 503).then_some(status)
        });
        assert_eq!(status.await, expected_status);
    }
}
