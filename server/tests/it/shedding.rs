//! Bounds, breakers and switches: quick refusals that take no stock, while staff and probes get through.

use doorbuster::stack::Stack;
use doorbuster_api::{calls, limits::SwitchChange, problem::Code};
use futures::future::join_all;

use crate::{
    accounts::register,
    harness::{Api, Plan, Shop, Wire, code, eventually, new_database, scratch_dir},
    raw_http::{RawConnection, format_head},
};

#[tokio::test(flavor = "multi_thread")]
async fn past_the_bound_on_requests_in_flight_a_purchase_takes_no_stock() {
    let shop = Shop::with(1, &[("max_requests_in_flight", "2")]).await;
    let (sale, buyers) = (shop.sale(Plan::of(&[10])).await, shop.buyers(3).await);
    let stalled = shop.stall_consumer(&sale).await;
    let claims = async || shop.services().gates.inspect(sale.listing, &[]).await.unwrap().unwrap().claims;
    let third = async {
        eventually("two are in flight", async || (claims().await == 2).then_some(())).await;
        let refusal = shop.node(0).once(buyers[2].wants(sale.sku, 1, "key")).await.unwrap_err();
        assert_eq!((refusal.code, refusal.retry_after, claims().await), (Code::Overloaded, Some(1), 2));
        shop.node(0).once(calls::sku(sale.sku).bearer(&shop.admin_token)).await.unwrap();
        shop.node(0).once(calls::shop_stock(sale.listing)).await.unwrap();
        drop(stalled);
    };
    let (won, ()) = tokio::join!(join_all(buyers[..2].iter().map(|buyer| shop.node(0).buy(buyer, sale.sku, 1))), third);
    assert!(won.iter().all(Result::is_ok));
    assert_eq!(shop.node(0).buy(&buyers[2], sale.sku, 1).await.unwrap().id.seq, 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn past_the_bound_on_connections_only_staff_and_probes_are_served() {
    let shop = Shop::with(1, &[("max_connections", "3")]).await;
    let (url, buyer) = (shop.nodes[0].url(), shop.buyer().await);
    let live_stream = format_head("GET /v1/admin/live", &[&format!("Authorization: Bearer {}", shop.admin_token)]);
    let mut busy = Vec::new();
    for _ in 0..3 {
        let mut connection = RawConnection::connect(shop.nodes[0].address).await;
        connection.send(&live_stream).await;
        assert_eq!(connection.read_head().await.status, 200);
        busy.push(connection);
    }
    let sale = shop.sale(Plan::of(&[1])).await;
    assert_eq!(code(Api::at(&url).once(buyer.wants(sale.sku, 1, "key")).await), Code::Overloaded);
    assert_eq!(code(Api::at(&url).once(calls::time()).await), Code::Overloaded);
    assert_eq!(reqwest::get(format!("{url}/healthz")).await.unwrap().status(), 200);
    assert_eq!(shop.available(sale.sku).await, 1);
    drop(busy);
    shop.node(0).buy(&buyer, sale.sku, 1).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_breaker_on_the_ledger_opens_and_closes() {
    let direct = new_database().await;
    let (database, mut wired) = (Wire::to(&direct.database_url).await, direct.clone());
    wired.database_url = database.url.clone();
    let shop = Shop::on(direct, wired, 1, &[]).await;
    let (buyer, breaker) = (shop.buyer().await, &shop.services().ledger_breaker);
    let my_orders = || calls::my_orders().bearer(&buyer.token);
    database.cut();
    eventually("the breaker opens", async || {
        assert_eq!(code(shop.node(0).once(my_orders()).await), Code::Unavailable);
        breaker.admit().and(breaker.admit()).err()
    })
    .await;
    database.mend();
    shop.node(0).send(my_orders()).await.unwrap();
    breaker.admit().and(breaker.admit()).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn switches_turn_off_what_a_sale_can_do_without() {
    let shop = Shop::open(2).await;
    let (sale, node) = (shop.sale(Plan::of(&[5])).await, shop.node(1));
    let off =
        SwitchChange { registration: Some(false), search: Some(false), exports: Some(false), automatic_bans: None };
    assert!(shop.admin(calls::set_switches(&off)).await.unwrap().automatic_bans);
    eventually("the other node has heard", async || {
        Some(()).filter(|()| !shop.nodes[1].services.limits.switches().search)
    })
    .await;

    assert!(!node.once(calls::shop_features()).await.unwrap().registration);
    assert_eq!(code(node.once(register("mei", "", "")).await), Code::SwitchedOff);
    assert_eq!(code(node.once(calls::orders().bearer(&shop.admin_token)).await), Code::SwitchedOff);
    assert_eq!(code(node.once(calls::buyers().bearer(&shop.admin_token)).await), Code::SwitchedOff);
    assert_eq!(code(node.once(calls::report(sale.session).bearer(&shop.admin_token)).await), Code::SwitchedOff);
    let (_, order) = shop.order(sale.sku).await;
    shop.admin(calls::order_history(order.id)).await.unwrap();

    let switches =
        shop.admin(calls::set_switches(&SwitchChange { search: Some(true), ..Default::default() })).await.unwrap();
    assert_eq!((switches.search, switches.exports), (true, false));
    assert_eq!(shop.admin(calls::orders()).await.unwrap().items.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn queues_that_come_back_from_a_crash_without_a_leader_are_replaced() {
    let folder = scratch_dir();
    let stack = Stack::start(&folder).await.unwrap();
    let shop = Shop::on(stack.addresses.clone(), stack.addresses.clone(), 1, &[]).await;
    let sale = shop.sale(Plan::of(&[5])).await;
    // The broker saves its register of queues a moment after a declaration. This is a crash within that moment.
    let pid = stack.folder.pid("rabbitmq").unwrap();
    std::fs::remove_file(folder.join("rabbitmq/data/doorbuster@localhost/quorum/doorbuster@localhost/names.dets"))
        .unwrap();
    crate::harness::program::signal(pid, nix::sys::signal::Signal::SIGKILL);
    eventually("the node notices", async || Some(()).filter(|()| !shop.nodes[0].publisher.is_up())).await;
    shop.order(sale.sku).await;
    shop.assert_heals().await;
}
