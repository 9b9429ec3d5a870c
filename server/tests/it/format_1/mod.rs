//! What version 0.1.0 stored, which is format 1, opens whole with the current code.

mod fixture;

use std::{
    collections::{BTreeSet, HashSet},
    fs,
};

use chrono::TimeDelta;
use doorbuster::{
    app::Node,
    infra::{
        database,
        settings::{Addresses, Settings, Sources},
    },
    stack::Stack,
    workflows::audit,
};
use doorbuster_api::{
    accounts::{Login, RefreshToken},
    calls,
    ids::{SkuId, WebhookId},
    orders::{OrderStatus, Purchase},
    problem::Code,
};
use serde_json::Value;
use sqlx::{AssertSqlSafe, PgPool};
use strum::VariantArray;

use self::fixture::{Fixture, LAST_MIGRATION, MIGRATION_TABLE, MIGRATOR, shift_timestamps};
use crate::{
    harness::{
        Api, PATIENCE, code,
        endpoint::{Endpoint, LOOPBACK},
        eventually, new_database, scratch_dir,
    },
    image_metadata::contains_private_data,
};

/// Response fields that depend on the time of the request.
const VOLATILE_FIELDS: [&str; 3] = ["pass", "wait_seconds", "ask_again_seconds"];
const OPEN_SKU: SkuId = SkuId(1);

/// Returns the JSON pointer of the first part of `expected` that `actual` lacks or changes. It may have more fields.
fn find_difference(expected: &Value, actual: &Value) -> Option<String> {
    match (expected, actual) {
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .filter(|(name, _)| !VOLATILE_FIELDS.contains(&name.as_str()))
            .find_map(|(name, field)| Some(format!("/{name}{}", find_difference(field, &actual[name])?))),
        (Value::Array(expected), Value::Array(actual)) if expected.len() == actual.len() => (0..expected.len())
            .find_map(|index| Some(format!("/{index}{}", find_difference(&expected[index], &actual[index])?))),
        _ => (expected != actual).then(|| format!(" is {actual}, expected {expected}")),
    }
}

fn normalize_timestamps(mut value: Value) -> Value {
    shift_timestamps(&mut value, TimeDelta::zero(), &HashSet::new());
    value
}

fn load_settings(fixture: &Fixture, addresses: &Addresses, role: &str) -> Settings {
    let secrets: Value = serde_json::from_str(&fixture.secrets_file).unwrap();
    let mut overrides = addresses.settings(secrets["secret"].as_str().unwrap());
    overrides.extend([("listen", "127.0.0.1:0"), ("role", role), LOOPBACK].map(|(name, value)| (name, value.into())));
    Settings::load(Sources { overrides, ..Sources::default() }).unwrap()
}

/// It is one test, because the fixture's deployment name selects its Redis keys and queues.
#[tokio::test(flavor = "multi_thread")]
async fn a_format_1_deployment_keeps_its_data_sign_ins_reservations_and_deliveries() {
    let fixture = Fixture::load();
    let addresses = new_database().await;
    let pool = PgPool::connect(&addresses.database_url).await.unwrap();
    let settings = load_settings(&fixture, &addresses, "api");
    fixture.create_database(&pool).await;
    fixture.create_queue(&settings).await;

    database::migrate(&settings.database).await.unwrap();
    assert_rows_are_kept(&fixture, &pool).await;

    // An `api` node runs no jobs and no consumers, so nothing changes during the comparison.
    let api_node = Node::start(settings).await.unwrap();
    let api = Api::at(&api_node.url());
    assert_responses_are_kept(&fixture, &api).await;
    assert_images_are_served(&fixture, &api).await;
    assert_credentials_are_kept(&fixture, &api).await;

    let endpoint = Endpoint::answering(200).await;
    sqlx::query("update webhooks set url = $1").bind(endpoint.webhook().url).execute(&pool).await.unwrap();
    sqlx::query("update deliveries set next_try_at = now() where state = 'pending'").execute(&pool).await.unwrap();
    // The fixture has no Redis keys. The lock delays their rebuild, which would fail reservations that are not stored.
    let lock_name = format!("listing:{}", fixture.queued_order_ids[0].listing_id);
    let lease = api_node.services.locks.acquire(&lock_name, PATIENCE).await.unwrap().unwrap();
    let worker = Node::start(load_settings(&fixture, &addresses, "worker")).await.unwrap();
    assert_reservations_are_stored(&fixture, &api).await;
    drop(lease);
    assert_events_are_delivered(&fixture, &api, &endpoint).await;

    let purchase = calls::purchase(OPEN_SKU, &Purchase { quantity: 2, expected_price: None });
    let purchase = purchase.bearer(&fixture.tokens["mei"].0).header("Prefer", "wait=30");
    let retried = api.send(purchase.clone().header("Idempotency-Key", "key-1")).await.unwrap();
    assert_eq!(retried.id, fixture.order_ids[1]);
    let new_order = api.send(purchase.header("Idempotency-Key", "after the upgrade")).await.unwrap();
    assert!(new_order.status == OrderStatus::Unpaid && !fixture.order_ids.contains(&new_order.id));
    eventually("the audit is clean", async || audit::run(&worker.services, None).await.ok().filter(|audit| audit.ok))
        .await;
}

/// Later migrations may add tables, columns and rows.
async fn assert_rows_are_kept(fixture: &Fixture, pool: &PgPool) {
    for (table, expected_rows) in &fixture.tables {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("select to_jsonb(t) from {table} t")));
        let rows = Vec::from_iter(query.fetch_all(pool).await.unwrap().into_iter().map(normalize_timestamps));
        for expected in expected_rows {
            let differences: Option<Vec<_>> = rows.iter().map(|row| find_difference(expected, row)).collect();
            assert_eq!(differences, None, "{table} lacks the row {expected}");
        }
    }
}

async fn assert_responses_are_kept(fixture: &Fixture, api: &Api) {
    let mut differences = Vec::new();
    for recorded in &fixture.responses {
        let mut call = calls::me().bearer(&fixture.tokens[&recorded.user].0);
        call.path = recorded.path.clone();
        let response = eventually(&format!("{} has a final response", recorded.path), async || {
            Some(api.stream(call.clone()).await).filter(|response| !matches!(response.status().as_u16(), 429 | 503))
        })
        .await;
        let body = serde_json::from_slice(&response.bytes().await.unwrap()).unwrap();
        let difference = find_difference(&recorded.body, &normalize_timestamps(body));
        differences.extend(difference.map(|difference| format!("{}: {difference}", recorded.path)));
    }
    assert_eq!(differences, [""; 0]);

    let orders = fixture.responses.iter().filter(|recorded| recorded.path.starts_with("/v1/orders/"));
    let statuses = BTreeSet::from_iter(orders.map(|recorded| recorded.body["status"].as_str().unwrap()));
    assert_eq!(statuses, OrderStatus::VARIANTS.iter().map(<&str>::from).collect());
}

/// The released version left metadata or appended data in some of them.
async fn assert_images_are_served(fixture: &Fixture, api: &Api) {
    for (path, sample_name) in &fixture.images {
        let image_name = path.rsplit('/').next().unwrap();
        let served = api.stream(calls::image(image_name)).await.error_for_status().unwrap().bytes().await.unwrap();
        assert!(!contains_private_data(&served), "{sample_name}");
        let upload = calls::upload_image().file(crate::images::read_sample(sample_name));
        let new_path = api.send(upload.bearer(&fixture.tokens["operator"].0)).await.unwrap().url;
        let expected = api.stream(calls::image(new_path.rsplit('/').next().unwrap())).await.bytes().await.unwrap();
        // The released version moved the Exif block, so the same bytes can be in another order.
        let sort_bytes = |content: &[u8]| {
            let mut bytes = content.to_vec();
            bytes.sort_unstable();
            bytes
        };
        assert_eq!(sort_bytes(&served), sort_bytes(&expected), "{sample_name}");
    }
}

async fn assert_credentials_are_kept(fixture: &Fixture, api: &Api) {
    for (user, (access_token, refresh_token)) in &fixture.tokens {
        let refresh = calls::refresh(&RefreshToken { refresh_token: refresh_token.clone() });
        match user.as_str() {
            "banned" => assert_eq!(code(api.send(refresh).await), Code::Banned),
            "signed-out" => assert_eq!(code(api.send(refresh).await), Code::Unauthorized),
            _ => {
                let account = api.send(calls::me().bearer(access_token)).await.unwrap();
                let tokens = api.send(refresh).await.unwrap();
                assert_eq!(api.send(calls::me().bearer(&tokens.access_token)).await.unwrap().id, account.id);
            }
        }
    }
    api.send(calls::login(&Login::new("mei@example.com", &fixture.password))).await.unwrap();
    let read_order = |key_name: &str| calls::shop_order(fixture.order_ids[1]).api_key(&fixture.api_keys[key_name]);
    api.send(read_order("shop")).await.unwrap();
    assert_eq!(code(api.send(read_order("revoked")).await), Code::Unauthorized);
}

async fn assert_reservations_are_stored(fixture: &Fixture, api: &Api) {
    for &id in &fixture.queued_order_ids {
        let path = calls::my_order(id).path;
        let owner = &fixture.responses.iter().find(|recorded| recorded.path == path).unwrap().user;
        let order = eventually("the reservation leaves the queue", async || {
            let order = api.send(calls::my_order(id).bearer(&fixture.tokens[owner].0)).await.unwrap();
            (order.status != OrderStatus::Queued).then_some(order)
        })
        .await;
        assert_eq!(
            (order.status, order.sku_id, order.quantity, order.total),
            (OrderStatus::Unpaid, Some(OPEN_SKU), Some(2), Some(3_980))
        );
    }
}

/// Pending deliveries and the events in the outbox arrive, signed with the old secret.
async fn assert_events_are_delivered(fixture: &Fixture, api: &Api, endpoint: &Endpoint) {
    let pending = Vec::from_iter(fixture.tables["deliveries"].iter().filter(|row| row["state"] == "pending"));
    let outbox = &fixture.tables["outbox"];
    assert!(!pending.is_empty() && !outbox.is_empty());
    let wait_for_event = async |expected: &Value| {
        let request = eventually(&format!("the endpoint receives {expected}"), async || {
            endpoint.received().into_iter().find(|request| {
                find_difference(expected, &normalize_timestamps(serde_json::from_str(&request.body).unwrap())).is_none()
            })
        })
        .await;
        assert!(request.is_signed_with(&fixture.webhook_secret));
    };
    for row in pending {
        wait_for_event(&row["event"]).await;
    }
    for row in outbox {
        wait_for_event(&serde_json::json!({ "type": row["type"], "timestamp": row["at"] })).await;
    }
    let read_pending = calls::deliveries(WebhookId(1)).query("state", "pending").bearer(&fixture.tokens["admin"].0);
    eventually("no delivery is pending", async || {
        api.send(read_pending.clone()).await.unwrap().items.is_empty().then_some(())
    })
    .await;
}

/// A node refuses a database whose applied migrations have other checksums than its own.
#[test]
fn the_migrations_of_format_1_keep_their_checksums() {
    let fixture = Fixture::load();
    let released = fixture.tables[MIGRATION_TABLE]
        .iter()
        .map(|row| (row["version"].as_i64().unwrap(), row["checksum"].as_str().unwrap().to_owned()));
    let released = BTreeSet::from_iter(released);
    let current = MIGRATOR
        .iter()
        .filter(|migration| migration.version <= LAST_MIGRATION)
        .map(|migration| (migration.version, format!("\\x{}", hex::encode(&migration.checksum))));
    assert_eq!(released.len() as i64, LAST_MIGRATION);
    assert_eq!(BTreeSet::from_iter(current), released, "add a new migration instead of editing a released one");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_format_1_data_directory_keeps_its_secrets_and_layout() {
    let fixture = Fixture::load();
    let directory = scratch_dir();
    fs::write(directory.join("doorbuster.lock"), "").unwrap();
    fs::write(directory.join("secrets.json"), &fixture.secrets_file).unwrap();

    let stack = Stack::start(&directory).await.unwrap();

    let expected_secrets = serde_json::from_str(&fixture.secrets_file).unwrap();
    assert_eq!(find_difference(&expected_secrets, &serde_json::to_value(&stack.secrets).unwrap()), None);
    let credentials = format!("doorbuster:{}@", stack.secrets.server_password);
    assert!(stack.addresses.database_url.contains(&credentials) && stack.addresses.amqp_url.contains(&credentials));
    assert!(stack.addresses.database_url.contains("/doorbuster?"));
    // The node writes `running.json`, and the name of Redis's file depends on its version.
    let paths = fixture.state_paths.iter().chain(&fixture.top_level_paths);
    for path in paths.filter(|path| *path != "running.json" && !path.starts_with("redis/appendonly")) {
        assert!(directory.join(path).exists(), "{path}");
    }
    assert!(["appendonlydir", "appendonly.aof"].iter().any(|name| directory.join("redis").join(name).exists()));
}
