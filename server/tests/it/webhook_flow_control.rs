//! Slow, overloaded and removed endpoints, and bound queues that do not accept events.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, SystemTime},
};

use doorbuster::infra::amqp::{self, Link, text};
use doorbuster_api::{calls, events::WebhookInput, ids::WebhookId};
use lapin::{
    options::{BasicGetOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};
use poem::{Response, Server, http::StatusCode, listener::TcpAcceptor};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::harness::{
    Plan, Shop,
    endpoint::{Endpoint, LOOPBACK},
    eventually,
    rabbitmq::control_queue_leader,
};

const METRICS_TOKEN: &str = "a-token-for-prometheus";
const DELIVERED_COUNT: &str = "select count(*) from deliveries where state = 'delivered'";
const ATTEMPT_COUNT: &str = "select coalesce(sum(jsonb_array_length(attempts)), 0) from deliveries";

async fn create_webhook(shop: &Shop, input: &WebhookInput) -> WebhookId {
    shop.admin(calls::create_webhook(input)).await.unwrap().webhook.id
}

/// Starts an endpoint whose `handler` gets each request's index.
async fn start_endpoint<Handling: Future<Output = Response> + Send + 'static>(
    handler: impl Fn(usize) -> Handling + Send + Sync + 'static,
) -> (WebhookInput, AbortOnDropHandle<std::io::Result<()>>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let input = WebhookInput { url: format!("http://{}/", listener.local_addr().unwrap()), ..Default::default() };
    let request_count = AtomicUsize::new(0);
    let endpoint = poem::endpoint::make(move |_| handler(request_count.fetch_add(1, SeqCst)));
    let server = Server::new_with_acceptor(TcpAcceptor::from_tokio(listener).unwrap());
    (input, AbortOnDropHandle::new(tokio::spawn(server.run(endpoint))))
}

async fn insert_deliveries(shop: &Shop, webhook: WebhookId, count: i32) {
    let query = "insert into deliveries (webhook_id, id, event)
                 select $1, n + (select count(*) from deliveries), jsonb_build_object('id', 'evt_' || n)
                 from generate_series(1, $2) n";
    sqlx::query(query).bind(webhook).bind(count).execute(&shop.ledger).await.unwrap();
}

/// Returns once the sender has served a new webhook, and has therefore had its chance to serve the others.
async fn wait_for_sender_pass(shop: &Shop) {
    let (input, _server) = start_endpoint(async |_| Response::default()).await;
    let webhook = create_webhook(shop, &input).await;
    insert_deliveries(shop, webhook, 1).await;
    shop.wait_for_count(DELIVERED_COUNT, 1).await;
    shop.admin(calls::delete_webhook(webhook)).await.unwrap();
}

async fn wait_for_metric(shop: &Shop, expected_line: &str) {
    eventually(&format!("the metrics have `{expected_line}`"), async || {
        let request = reqwest::Client::new().get(shop.nodes[0].url() + "/metrics").bearer_auth(METRICS_TOKEN);
        request.send().await.unwrap().text().await.unwrap().lines().any(|line| line == expected_line).then_some(())
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slow_request_holds_only_its_own_slot() {
    let shop = Shop::with(1, &[LOOPBACK]).await;
    let last_request_arrived = Arc::new(CancellationToken::new());
    let (input, _server) = start_endpoint(move |index| {
        let last_request_arrived = last_request_arrived.clone();
        async move {
            match index {
                0 => last_request_arrived.cancelled().await,
                69 => last_request_arrived.cancel(),
                _ => {}
            }
            Response::default()
        }
    })
    .await;
    insert_deliveries(&shop, create_webhook(&shop, &input).await, 70).await;
    shop.wait_for_count(DELIVERED_COUNT, 70).await;
    assert_eq!(shop.count(ATTEMPT_COUNT).await, 70, "the first request did not time out");
}

#[tokio::test(flavor = "multi_thread")]
async fn status_410_disables_the_webhook_until_it_is_resumed() {
    let shop = Shop::with(1, &[LOOPBACK, ("metrics_token", METRICS_TOKEN)]).await;
    let (input, _server) =
        start_endpoint(async |index| if index == 0 { StatusCode::GONE } else { StatusCode::OK }.into()).await;
    let id = create_webhook(&shop, &input).await;
    insert_deliveries(&shop, id, 1).await;
    shop.wait_for_count(ATTEMPT_COUNT, 1).await;
    insert_deliveries(&shop, id, 1).await;
    wait_for_sender_pass(&shop).await;
    let disabled = shop.admin(calls::webhook(id)).await.unwrap();
    assert!(disabled.is_paused && disabled.disabled_at.is_some() && disabled.pending == 2, "{disabled:?}");
    wait_for_metric(&shop, "doorbuster_webhooks_disabled 1").await;

    assert_eq!(shop.admin(calls::edit_webhook(id, &input)).await.unwrap().disabled_at, None);
    shop.wait_for_count(DELIVERED_COUNT, 2).await;
    wait_for_metric(&shop, "doorbuster_webhooks_disabled 0").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn retry_after_delays_the_delivery_and_an_overloaded_endpoint() {
    let shop = Shop::with(1, &[LOOPBACK]).await;
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3_000));
    // The status, the header, the range of the delivery's delay in seconds, and whether the endpoint is throttled.
    for (status, header, expected_delay, is_throttled) in [
        (429, "3000", 2_800..3_001, true),
        (503, date.as_str(), 2_800..3_001, true),
        (500, "3000", 2_800..3_001, false),
        (429, "18446744073709551615", 86_200..86_401, true),
    ] {
        let header = header.to_owned();
        let (input, _server) = start_endpoint(move |_| {
            let status = StatusCode::from_u16(status).unwrap();
            std::future::ready(Response::builder().status(status).header("Retry-After", header.as_str()).finish())
        })
        .await;
        let id = create_webhook(&shop, &input).await;
        insert_deliveries(&shop, id, 1).await;
        shop.wait_for_count(ATTEMPT_COUNT, 1).await;
        let delay = shop.count("select extract(epoch from next_try_at - now())::bigint from deliveries").await;
        assert!(expected_delay.contains(&delay), "status {status}: {delay} s");
        assert_eq!(shop.admin(calls::webhook(id)).await.unwrap().throttled_until.is_some(), is_throttled);

        insert_deliveries(&shop, id, 1).await;
        wait_for_sender_pass(&shop).await;
        shop.wait_for_count(ATTEMPT_COUNT, if is_throttled { 1 } else { 2 }).await;
        shop.admin(calls::delete_webhook(id)).await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn statuses_429_502_and_504_delay_the_next_request() {
    let shop = Shop::with(1, &[LOOPBACK]).await;
    for status in [StatusCode::TOO_MANY_REQUESTS, StatusCode::BAD_GATEWAY, StatusCode::GATEWAY_TIMEOUT] {
        let (input, _server) = start_endpoint(move |_| std::future::ready(status.into())).await;
        insert_deliveries(&shop, create_webhook(&shop, &input).await, 1).await;

        let has_response = "select count(*) from deliveries where attempts -> 0 ->> 'status' is not null
                              and webhook_id = (select max(id) from webhooks)";
        shop.wait_for_count(has_response, 1).await;
    }
    let throttled_count = "select count(*) from webhooks w join deliveries on webhook_id = w.id
                           where next_request_at > (attempts -> 0 ->> 'at')::timestamptz + interval '0.9 seconds'";
    assert_eq!(shop.count(throttled_count).await, 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_delivery_that_fails_its_last_attempt_is_in_the_metrics() {
    let shop = Shop::with(1, &[LOOPBACK, ("metrics_token", METRICS_TOKEN)]).await;
    let (input, _server) = start_endpoint(async |_| StatusCode::INTERNAL_SERVER_ERROR.into()).await;
    let id = create_webhook(&shop, &input).await;
    let last_attempt = r#"insert into deliveries (webhook_id, id, tries, event) values ($1, 1, 10, '{"id": "evt_1"}')"#;
    sqlx::query(last_attempt).bind(id).execute(&shop.ledger).await.unwrap();
    wait_for_metric(&shop, "doorbuster_webhook_failed_deliveries 1").await;
    shop.admin(calls::edit_webhook(id, &WebhookInput { is_paused: Some(true), ..input })).await.unwrap();
    wait_for_metric(&shop, "doorbuster_webhook_failed_deliveries 0").await;
}

/// Binds a durable queue to the event exchange, as a shop would, and returns its name.
async fn bind_shop_queue(shop: &Shop, arguments: &[(&str, AMQPValue)]) -> (Link, String) {
    let queue = format!("shop.{}", rand::random::<u64>());
    // This declares the exchange, in case the node has not yet.
    drop(shop.services().exchange.subscribe().await.unwrap());
    let link = amqp::connect(&shop.settings.amqp, "test").await.unwrap();
    let mut table = FieldTable::default();
    for (name, value) in arguments {
        table.insert((*name).into(), value.clone());
    }
    let durable = QueueDeclareOptions { durable: true, ..Default::default() };
    link.channel.queue_declare(queue.as_str().into(), durable, table).await.unwrap();
    let exchange = shop.services().exchange.name();
    let (options, arguments) = Default::default();
    link.channel.queue_bind(queue.as_str().into(), exchange.into(), "#".into(), options, arguments).await.unwrap();
    (link, queue)
}

/// Makes three orders, each after the event of the one before has reached a webhook.
async fn deliver_three_events(shop: &Shop) {
    let endpoint = Endpoint::answering(200).await;
    create_webhook(shop, &endpoint.webhook()).await;
    let sale = shop.sale(Plan::of(&[9])).await;
    for order_count in 1..=3 {
        shop.order(sale.sku).await;
        shop.wait_for_count(DELIVERED_COUNT, order_count).await;
    }
    // Events that stayed in the outbox would fill each batch, and so block all later ones.
    shop.wait_for_count("select count(*) from outbox", 0).await;
}

async fn wait_for_three_queued_events(shop: &Shop, link: &Link, queue: &str) {
    let mut event_ids = BTreeSet::new();
    eventually("the shop's queue has received every event", async || {
        sqlx::query("update outbox_retries set retry_at = now()").execute(&shop.ledger).await.unwrap();
        let message = link.channel.basic_get(queue.into(), BasicGetOptions { no_ack: true }).await.unwrap()?;
        event_ids.insert(message.properties.message_id().clone().unwrap().to_string());
        (event_ids.len() == 3).then_some(())
    })
    .await;
    assert_eq!(shop.count(ATTEMPT_COUNT).await, 3, "a retried event does not reach the webhook again");
}

#[tokio::test(flavor = "multi_thread")]
async fn webhooks_continue_while_a_bound_queue_rejects_events() {
    let shop = Shop::with(1, &[LOOPBACK]).await;
    let arguments = [("x-max-length", AMQPValue::LongInt(1)), ("x-overflow", text("reject-publish"))];
    let (link, queue) = bind_shop_queue(&shop, &arguments).await;
    deliver_three_events(&shop).await;
    wait_for_three_queued_events(&shop, &link, &queue).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn webhooks_continue_while_a_bound_queue_has_no_leader() {
    let shop = Shop::with(1, &[LOOPBACK]).await;
    let (link, queue) = bind_shop_queue(&shop, &[("x-queue-type", text("quorum"))]).await;
    control_queue_leader(&queue, "stop_server").await;
    deliver_three_events(&shop).await;
    control_queue_leader(&queue, "restart_server").await;
    wait_for_three_queued_events(&shop, &link, &queue).await;
}
