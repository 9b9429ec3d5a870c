//! Loads `fixtures/format_1/deployment.json`, which `fixtures/make_format_1.py` wrote with the released binary.

use std::collections::{BTreeMap, HashSet};

use base64::prelude::*;
use chrono::{NaiveDateTime, SecondsFormat, TimeDelta, Utc};
use doorbuster::infra::{amqp, settings::Settings};
use doorbuster_api::{Time, ids::OrderId};
use lapin::{BasicProperties, types::AMQPValue};
use serde::Deserialize;
use serde_json::Value;
use sqlx::{AssertSqlSafe, PgPool, migrate::Migrator};

pub static MIGRATOR: Migrator = sqlx::migrate!("../migrations");
pub const LAST_MIGRATION: i64 = 12;
pub const MIGRATION_TABLE: &str = "_sqlx_migrations";

#[derive(Deserialize)]
pub struct Fixture {
    /// The content of `secrets.json`.
    pub secrets_file: String,
    /// Where the servers of `up` keep their state, relative to the data directory.
    pub state_paths: Vec<String>,
    pub top_level_paths: Vec<String>,
    pub password: String,
    /// The access token and the refresh token of each user. Access tokens are valid for 100 years.
    pub tokens: BTreeMap<String, (String, String)>,
    pub api_keys: BTreeMap<String, String>,
    pub webhook_secret: String,
    /// The name of the uploaded sample for each path.
    pub images: BTreeMap<String, String>,
    /// The order at index N has the `Idempotency-Key` `key-N`.
    pub order_ids: Vec<OrderId>,
    pub queued_order_ids: Vec<OrderId>,
    messages: Vec<QueuedMessage>,
    pub responses: Vec<RecordedResponse>,
    sequences: BTreeMap<String, i64>,
    pub tables: BTreeMap<String, Vec<Value>>,
}

#[derive(Deserialize)]
struct QueuedMessage {
    queue: String,
    /// In Base64.
    body: String,
    reply_to: Option<String>,
    correlation_id: Option<String>,
}

#[derive(Deserialize)]
pub struct RecordedResponse {
    pub user: String,
    pub path: String,
    pub body: Value,
}

impl Fixture {
    /// Shifts its timestamps so that it was written just now, and its sales, deadlines and sign-ins are current.
    pub fn load() -> Self {
        let mut json: Value = serde_json::from_str(include_str!("../../fixtures/format_1/deployment.json")).unwrap();
        let parse_time = |value: &Value| value.as_str().unwrap().parse::<Time>().unwrap();
        let age = TimeDelta::seconds((Utc::now() - parse_time(&json["created_at"])).num_seconds());
        // Access tokens contain their account's creation time.
        let accounts = json["tables"]["accounts"].as_array().unwrap();
        let fixed_times: HashSet<Time> = accounts.iter().map(|account| parse_time(&account["created_at"])).collect();
        shift_timestamps(&mut json, age, &fixed_times);
        serde_json::from_value(json).unwrap()
    }

    /// Creates the schema by its migrations and inserts the rows. Unlike a dump, this does not look like a restore.
    pub async fn create_database(&self, pool: &PgPool) {
        MIGRATOR.run_to(LAST_MIGRATION, pool).await.unwrap();
        let mut transaction = pool.begin().await.unwrap();
        // Turns off triggers and foreign keys.
        sqlx::query("set local session_replication_role = replica").execute(&mut *transaction).await.unwrap();
        for (table, rows) in &self.tables {
            let query = "select string_agg(quote_ident(attname), ', ') from pg_attribute
                         where attrelid = $1::text::regclass and attnum > 0 and attgenerated = ''";
            let columns: String = sqlx::query_scalar(query).bind(table).fetch_one(&mut *transaction).await.unwrap();
            sqlx::query(AssertSqlSafe(format!("delete from {table}"))).execute(&mut *transaction).await.unwrap();
            let insert = format!(
                "insert into {table} ({columns}) overriding system value
                 select {columns} from jsonb_populate_recordset(null::{table}, $1)"
            );
            let insert = sqlx::query(AssertSqlSafe(insert)).bind(Value::from(rows.clone()));
            insert.execute(&mut *transaction).await.unwrap();
        }
        for (sequence, last_value) in &self.sequences {
            let query = sqlx::query("select setval($1::text::regclass, $2)").bind(sequence).bind(last_value);
            query.execute(&mut *transaction).await.unwrap();
        }
        transaction.commit().await.unwrap();
    }

    /// Declares the queue with the arguments of format 1, which RabbitMQ cannot change, and publishes its messages.
    pub async fn create_queue(&self, settings: &Settings) {
        let link = amqp::connect(&settings.amqp, "format 1").await.unwrap();
        let queue = &self.messages[0].queue;
        let dead_letter_queue = format!("{}.dead", queue.split_once(".claims.").unwrap().0);
        let arguments = [
            ("x-single-active-consumer", AMQPValue::Boolean(true)),
            ("x-delivery-limit", AMQPValue::LongInt(20)),
            ("x-dead-letter-exchange", amqp::text("")),
            ("x-dead-letter-routing-key", amqp::text(&dead_letter_queue)),
            ("x-dead-letter-strategy", amqp::text("at-least-once")),
            ("x-overflow", amqp::text("reject-publish")),
        ];
        link.declare(dead_letter_queue, []).await.unwrap();
        link.declare(queue.clone(), arguments).await.unwrap();
        link.channel.confirm_select(Default::default()).await.unwrap();
        for message in &self.messages {
            let mut properties = BasicProperties::default().with_delivery_mode(amqp::PERSISTENT);
            if let Some((reply_to, id)) = message.reply_to.as_deref().zip(message.correlation_id.as_deref()) {
                properties = properties.with_reply_to(reply_to.into()).with_correlation_id(id.into());
            }
            let body = BASE64_STANDARD.decode(&message.body).unwrap();
            let publish =
                link.channel.basic_publish("".into(), queue.as_str().into(), Default::default(), &body, properties);
            assert!(publish.await.unwrap().await.unwrap().is_ack());
        }
    }
}

/// Adds `delta` to every timestamp in `value` but `fixed_times`, and writes all of them in one notation.
pub fn shift_timestamps(value: &mut Value, delta: TimeDelta, fixed_times: &HashSet<Time>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| shift_timestamps(item, delta, fixed_times)),
        Value::Object(fields) => fields.values_mut().for_each(|field| shift_timestamps(field, delta, fixed_times)),
        Value::String(text) => {
            if let Ok(time) = text.parse::<Time>() {
                let shifted = if fixed_times.contains(&time) { time } else { time + delta };
                *text = shifted.to_rfc3339_opts(SecondsFormat::AutoSi, true);
            } else if let Ok(local_time) = text.parse::<NaiveDateTime>() {
                *text = format!("{:?}", local_time + delta);
            }
        }
        _ => {}
    }
}
