//! PostgreSQL failovers: one that loses commits is detected, and one that loses none changes nothing.

use std::{collections::HashSet, future::pending};

use doorbuster::infra::settings::Settings;
use doorbuster_api::{
    accounts::{RefreshToken, Tokens},
    calls,
    catalog::StockChange,
    orders::OrderStatus,
    problem::Code,
    restore::RestoreCause,
};
use tokio::time::timeout;

use crate::{
    accounts::register,
    harness::{
        PATIENCE, Plan, PrivateRedis, Shop, code,
        endpoint::Endpoint,
        eventually,
        failover::{DATABASE, FailoverFixture},
        integration::{home, payment},
        status_of,
    },
};

async fn register_buyers(shop: &Shop, prefix: &str, count: usize) -> Vec<Tokens> {
    let mut all_tokens = Vec::new();
    for index in 0..count {
        all_tokens.push(shop.node(index).send(register(&format!("{prefix}{index}"), "", "")).await.unwrap());
    }
    all_tokens
}

/// Returns the error codes of the access token and of the refresh token, or `None` for one that works.
async fn try_tokens(shop: &Shop, tokens: &Tokens) -> [Option<Code>; 2] {
    let read = shop.node(0).send(calls::my_addresses().bearer(&tokens.access_token)).await;
    let refresh = calls::refresh(&RefreshToken { refresh_token: tokens.refresh_token.clone() });
    [read.err(), shop.node(0).send(refresh).await.err()].map(|problem| problem.map(|problem| problem.code))
}

fn count_distinct_event_ids(receiver: &Endpoint) -> usize {
    HashSet::<String>::from_iter(receiver.received().into_iter().map(|received| received.event.id)).len()
}

async fn wait_for_event_ids(receiver: &Endpoint, count: usize) {
    eventually("the events have distinct ids", async || (count_distinct_event_ids(receiver) >= count).then_some(()))
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn promoting_a_lagging_standby_revokes_tokens_and_pauses_sales_until_an_admin_confirms() {
    let mut fixture = FailoverFixture::start(2, &[]).await;
    let receiver = Endpoint::answering(200).await;
    fixture.shop.admin(calls::create_webhook(&receiver.webhook())).await.unwrap();
    let sale = fixture.shop.sale(Plan::of(&[5])).await;
    let standby = fixture.start_lagging_standby().await;
    let lost_tokens = register_buyers(&fixture.shop, "lost", 3).await;
    for tokens in &lost_tokens {
        fixture.shop.node(0).buy(&tokens.clone().into(), sale.sku, 1).await.unwrap();
    }
    wait_for_event_ids(&receiver, 3).await;

    fixture.fail_over_to(standby).await;
    let shop = &mut fixture.shop;
    shop.restart_renamed_nodes().await;
    assert_eq!(shop.get_restore_cause().await, Some(RestoreCause::LostCommits));
    let new_tokens = register_buyers(shop, "new", 3).await;
    for (lost, new) in lost_tokens.iter().zip(&new_tokens) {
        shop.node(0).send(calls::save_address(&home()).bearer(&new.access_token)).await.unwrap();
        assert!(new.account.id > lost_tokens[2].account.id);
        assert_eq!(try_tokens(shop, lost).await, [Some(Code::Unauthorized); 2]);
    }
    for node_index in 0..2 {
        assert_eq!(code(shop.node(node_index).buy(&shop.buyer().await, sale.sku, 1).await), Code::Paused);
    }

    shop.admin(calls::change_stock(sale.sku, &StockChange { by: -3 })).await.unwrap();
    shop.confirm_restore().await;
    for node_index in 0..2 {
        shop.node(node_index).buy(&shop.buyer().await, sale.sku, 1).await.unwrap();
    }
    assert_eq!(code(shop.node(0).buy(&shop.buyer().await, sale.sku, 1).await), Code::SoldOut);
    // Three orders before the failover, two after it, and the sell-out.
    wait_for_event_ids(&receiver, 6).await;
    shop.assert_heals().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_loss_of_one_order_is_detected_after_every_node_has_stopped() {
    let mut fixture = FailoverFixture::start(1, &[]).await;
    let sale = fixture.shop.draft(&Plan::of(&[1])).await;
    // A rehearsal's listing has no events, so only the consumer's own mark covers the order.
    sqlx::query("update products set rehearsal = true").execute(&fixture.shop.ledger).await.unwrap();
    fixture
        .shop
        .admin(calls::act_on_sale_session(sale.session, doorbuster_api::catalog::Action::Publish))
        .await
        .unwrap();
    let buyer = fixture.shop.buyer().await;
    let standby = fixture.start_lagging_standby().await;
    fixture.shop.node(0).buy(&buyer, sale.sku, 1).await.unwrap();
    fixture.shop.stop_node(0).await;

    fixture.fail_over_to(standby).await;
    fixture.shop.add_node().await;
    fixture.shop.renew_admin_token().await;
    assert_eq!(fixture.shop.get_restore_cause().await, Some(RestoreCause::LostCommits));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_loss_of_one_payment_is_detected_while_redis_is_down() {
    let mut fixture = FailoverFixture::start(1, &[]).await;
    let redis = PrivateRedis::start().await;
    fixture.shop.stop_node(0).await;
    fixture.shop.add_node_with(Settings { redis: redis.url.parse().unwrap(), ..fixture.shop.settings.clone() }).await;
    let sale = fixture.shop.sale(Plan::of(&[2])).await;
    let (_, order) = fixture.shop.order(sale.sku).await;
    let standby = fixture.start_lagging_standby().await;
    redis.process.kill().await;
    fixture.shop.admin(calls::report_payment(order.id, &payment(&order, "T1", None))).await.unwrap();

    fixture.fail_over_to(standby).await;
    timeout(PATIENCE, fixture.shop.services().pulse.wait_for_rename()).await.unwrap();
    assert_eq!(fixture.shop.count("select count(*) from deployment where restore_cause = 'lost_commits'").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restore_that_nothing_remembers_reuses_no_token_and_no_event_id() {
    let mut fixture = FailoverFixture::start(1, &[]).await;
    let receiver = Endpoint::answering(200).await;
    fixture.shop.admin(calls::create_webhook(&receiver.webhook())).await.unwrap();
    let sale = fixture.shop.sale(Plan::of(&[100])).await;
    let surviving = register_buyers(&fixture.shop, "surviving", 1).await.remove(0);
    let snapshot = fixture.primary.start_copy().await.unwrap();
    // A recovered sequence skips up to 32 values.
    fixture.shop.buyers(40).await;
    let lost = register_buyers(&fixture.shop, "lost", 1).await.remove(0);
    for _ in 0..40 {
        fixture.shop.order(sale.sku).await;
    }
    wait_for_event_ids(&receiver, 40).await;
    fixture.shop.stop_node(0).await;

    fixture.endpoint.redirect_to(&snapshot.get_url(DATABASE));
    let shop = &mut fixture.shop;
    let empty_redis = PrivateRedis::start().await;
    shop.add_node_with(Settings { redis: empty_redis.url.parse().unwrap(), ..shop.settings.clone() }).await;
    assert_eq!(shop.get_restore_cause().await, None);
    let successor = shop.buyers(50).await.into_iter().find(|buyer| buyer.id == lost.account.id).unwrap();
    shop.node(0).send(calls::save_address(&home()).bearer(&successor.token)).await.unwrap();
    assert_eq!(try_tokens(shop, &lost).await, [Some(Code::Unauthorized); 2]);
    assert_eq!(code(shop.node(0).buy(&lost.into(), sale.sku, 1).await), Code::Unauthorized);
    assert_eq!(try_tokens(shop, &surviving).await, [None; 2]);
    for _ in 0..10 {
        shop.order(sale.sku).await;
    }
    wait_for_event_ids(&receiver, 50).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failover_that_loses_nothing_changes_nothing() {
    let mut fixture = FailoverFixture::start(2, &[]).await;
    let sale = fixture.shop.sale(Plan::of(&[5])).await;
    let standby = fixture.primary.start_standby().await.unwrap();
    fixture.primary.make_synchronous(&standby).await.unwrap();
    let tokens = register_buyers(&fixture.shop, "buyer", 1).await.remove(0);
    let (buyer, order) = fixture.shop.order(sale.sku).await;

    fixture.fail_over_to(standby).await;
    let shop = &mut fixture.shop;
    shop.wait_for_database().await;
    shop.add_node().await;
    assert_eq!(shop.nodes[2].services.deployment, shop.services().deployment);
    assert_eq!(shop.get_restore_cause().await, None);
    assert_eq!(try_tokens(shop, &tokens).await, [None; 2]);
    assert_eq!(shop.node(2).status(&buyer, order.id).await, OrderStatus::Unpaid);
    assert_eq!(shop.order(sale.sku).await.1.id.listing_id, sale.listing);
    shop.assert_heals().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn selling_resumes_after_the_endpoint_has_led_to_a_standby() {
    let fixture = FailoverFixture::start(1, &[]).await;
    let shop = &fixture.shop;
    let sale = shop.sale(Plan::of(&[5])).await;
    let standby = fixture.start_lagging_standby().await;
    let buyers = shop.buyers(2).await;
    shop.node(0).buy(&buyers[0], sale.sku, 1).await.unwrap();

    fixture.endpoint.redirect_to(&standby.get_url(DATABASE));
    let url = shop.nodes[0].url();
    eventually("the node reports the standby", async || {
        let report = reqwest::get(format!("{url}/readyz")).await.unwrap().text().await.unwrap();
        report.contains("PostgreSQL is read-only").then_some(())
    })
    .await;
    let queued = shop.node(0).send(buyers[1].asks(sale.sku, 1, "key")).await.unwrap();
    assert_eq!(queued.status, OrderStatus::Queued);
    // The standby lacks this buyer's order, so a response from it would be wrong.
    assert_eq!(code(shop.node(0).once(calls::my_orders().bearer(&buyers[0].token)).await), Code::Unavailable);

    // As with a DNS change, connections to the standby stay open.
    fixture.endpoint.redirect_new_connections_to(&fixture.primary.get_url(DATABASE));
    eventually("the order is stored", async || {
        (shop.node(0).status(&buyers[1], queued.id).await != OrderStatus::Queued).then_some(())
    })
    .await;
    eventually("the node is ready", async || (status_of(&url, "/readyz").await == 200).then_some(())).await;
    assert_eq!(shop.get_restore_cause().await, None);
    shop.order(sale.sku).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn acknowledged_orders_survive_a_crash_of_a_server_with_synchronous_commit_off() {
    let fixture = FailoverFixture::start(1, &["synchronous_commit=off", "wal_writer_delay=10s"]).await;
    let shop = &fixture.shop;
    let sale = shop.sale(Plan::of(&[5])).await;
    for _ in 0..5 {
        shop.order(sale.sku).await;
    }
    fixture.primary.process.kill().await;
    fixture.primary.process.revive();
    fixture.primary.wait_until_ready().await.unwrap();
    assert_eq!(shop.count("select count(*) from orders").await, 5);
    shop.wait_for_database().await;
    assert_eq!(shop.get_restore_cause().await, None);
}

#[tokio::test(flavor = "multi_thread")]
async fn sessions_raise_synchronous_commit_to_on_and_keep_a_stronger_value() {
    let mut shop = Shop::open(1).await;
    let database = shop.settings.database.get_database().unwrap().to_owned();
    for (default, expected) in
        [("off", "on"), ("local", "on"), ("remote_write", "on"), ("remote_apply", "remote_apply")]
    {
        let statement = format!("alter database {database} set synchronous_commit = {default}");
        sqlx::query(sqlx::AssertSqlSafe(statement)).execute(&shop.ledger).await.unwrap();
        shop.stop_node(0).await;
        shop.add_node().await;
        let query = sqlx::query_scalar::<_, String>("show synchronous_commit");
        assert_eq!(query.fetch_one(&shop.services().ledger).await.unwrap(), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reconnection_that_hangs_aborts_waiting_work() {
    let fixture = FailoverFixture::start(1, &[]).await;
    let watchdog = &fixture.shop.services().pulse;
    let url = fixture.shop.nodes[0].url();
    fixture.endpoint.cut();
    eventually("the connection is lost", async || (status_of(&url, "/readyz").await == 503).then_some(())).await;
    fixture.endpoint.swallow();
    // The second wait begins after the first abort, when no connection is left that could time out.
    for _ in 0..2 {
        let aborted = timeout(PATIENCE, watchdog.unless_silent(pending::<()>())).await.unwrap();
        assert_eq!(aborted.unwrap_err().code, Code::Unavailable);
    }
}
