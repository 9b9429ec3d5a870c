//! The endpoints that events are sent to.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use doorbuster_api::{
    events::{EventType, Webhook, WebhookInput, WebhookWithSecret},
    ids::WebhookId,
};
use sqlx::PgPool;
use strum::VariantArray;

use super::{Reach, reach::PRIVATE};
use crate::{
    infra::database::Query,
    model::{Error, Result, text},
};

const MAX_WEBHOOKS: i64 = 20;
/// Bounds the cost of a scrape.
const MAX_COUNTED_FAILURES: i64 = 10_000;

fn missing() -> Error {
    Error::not_found("webhook")
}

/// All of them, oldest first, or just one.
pub async fn list(ledger: &PgPool, only: Option<WebhookId>) -> Result<Vec<Webhook>> {
    let query = "select *, (select count(*) from deliveries where webhook_id = w.id and state = 'pending') as pending,
                           (select count(*) from deliveries where webhook_id = w.id and state = 'failed') as failed,
                           case when next_request_at > now() then next_request_at end as throttled_until
                 from webhooks w where id = coalesce($1, id) order by id";
    Ok(sqlx::query_as(query).bind(only).fetch_all(ledger).await?)
}

pub async fn get(ledger: &PgPool, id: WebhookId) -> Result<Webhook> {
    list(ledger, Some(id)).await?.pop().ok_or_else(missing)
}

/// Unlike [`get`], it counts no deliveries.
pub async fn refuse_if_missing(ledger: &PgPool, id: WebhookId) -> Result<()> {
    let query = sqlx::query("select from webhooks where id = $1").bind(id);
    query.fetch_optional(ledger).await?.map(drop).ok_or_else(missing)
}

/// Checks the input and binds it to `$1` to `$4`.
fn checked<'a>(query: &'static str, input: &'a WebhookInput, reach: &Reach) -> Result<Query<'a, (WebhookId,)>> {
    let url = text::web_url("url", &input.url)?;
    if !reach.may_include(&url) {
        return Err(Error::invalid("url", PRIVATE));
    }
    let is_wanted = |kind: &&EventType| input.events.as_ref().is_none_or(|wanted| wanted.contains(kind));
    let events = Vec::from_iter(EventType::VARIANTS.iter().filter(is_wanted).map(<&str>::from));
    if events.is_empty() {
        return Err(Error::invalid("events", "must not be empty"));
    }
    let description = text::optional_line("description", input.description.as_deref(), text::MAX_TITLE_CHARS)?;
    let query = sqlx::query_as(query).bind(String::from(url)).bind(description.unwrap_or_default());
    Ok(query.bind(events).bind(input.is_paused.unwrap_or(false)))
}

async fn with_secret(ledger: &PgPool, id: WebhookId, secret: [u8; 32]) -> Result<WebhookWithSecret> {
    Ok(WebhookWithSecret {
        webhook: get(ledger, id).await?,
        secret: format!("whsec_{}", BASE64_STANDARD.encode(secret)),
    })
}

pub async fn create(ledger: &PgPool, reach: &Reach, input: &WebhookInput, by: &str) -> Result<WebhookWithSecret> {
    let query = "insert into webhooks (url, description, events, is_paused, secret, created_by)
                 select $1, $2, $3, $4, $5, $6 where (select count(*) from webhooks) < $7 returning id";
    let secret: [u8; 32] = rand::random();
    let made = checked(query, input, reach)?.bind(secret).bind(by).bind(MAX_WEBHOOKS).fetch_optional(ledger).await?;
    let (id,) =
        made.ok_or_else(|| Error::wrong_state(format!("there are {MAX_WEBHOOKS} webhooks; delete one first")))?;
    with_secret(ledger, id, secret).await
}

pub async fn edit(ledger: &PgPool, reach: &Reach, id: WebhookId, input: &WebhookInput) -> Result<Webhook> {
    let query = "update webhooks set (url, description, events, is_paused) = ($1, $2, $3, $4),
                     disabled_at = case when $4 and url = $1 then disabled_at end,
                     next_request_at = case when url = $1 and is_paused = $4 then next_request_at end
                 where id = $5 returning id";
    checked(query, input, reach)?.bind(id).fetch_optional(ledger).await?;
    get(ledger, id).await
}

/// Pauses the webhook because `url` returned 410, unless it has been given another URL since.
pub(super) async fn disable_endpoint(pool: &PgPool, id: WebhookId, url: &str) -> Result<()> {
    let query =
        "update webhooks set is_paused = true, disabled_at = now() where id = $1 and url = $2 and not is_paused";
    if sqlx::query(query).bind(id).bind(url).execute(pool).await?.rows_affected() > 0 {
        tracing::warn!("webhook {id} is disabled, because its endpoint returned 410");
    }
    Ok(())
}

/// Stops all workers from starting a request to `url` for `delay`.
pub(super) async fn throttle_endpoint(pool: &PgPool, id: WebhookId, url: &str, delay: Duration) -> Result<()> {
    let query = "update webhooks set next_request_at = greatest(next_request_at, now() + make_interval(secs => $3))
                 where id = $1 and url = $2";
    sqlx::query(query).bind(id).bind(url).bind(delay.as_secs_f64()).execute(pool).await?;
    Ok(())
}

#[derive(sqlx::FromRow)]
pub struct FailureCounts {
    pub disabled_webhooks: i64,
    /// Of the webhooks that are not paused.
    pub failed_deliveries: i64,
}

pub async fn count_failures(pool: &PgPool) -> Result<FailureCounts> {
    let query = "select (select count(*) from webhooks where disabled_at is not null) as disabled_webhooks,
                        count(*) as failed_deliveries
                 from (select from deliveries where state = 'failed'
                         and webhook_id = any(array(select id from webhooks where not is_paused)) limit $1) failed";
    Ok(sqlx::query_as(query).bind(MAX_COUNTED_FAILURES).fetch_one(pool).await?)
}

pub async fn replace_secret(ledger: &PgPool, id: WebhookId) -> Result<WebhookWithSecret> {
    let query = "update webhooks set (secret, former_secret, secret_replaced_at) = ($2, secret, now()) where id = $1";
    let secret: [u8; 32] = rand::random();
    sqlx::query(query).bind(id).bind(secret).execute(ledger).await?;
    with_secret(ledger, id, secret).await
}

/// With its deliveries.
pub async fn delete(ledger: &PgPool, id: WebhookId) -> Result<()> {
    let query = sqlx::query("delete from webhooks where id = $1 returning id").bind(id);
    query.fetch_optional(ledger).await?.map(drop).ok_or_else(missing)
}
