//! Deliveries in the ledger: the work that senders take, and its log.

use std::time::Duration;

use doorbuster_api::{
    Page, Time,
    events::{Delivery, DeliveryAttempt, DeliveryFilter, DeliveryState, Event, Replay},
    ids::{DeliveryId, OrderId, WebhookId},
};
use sqlx::{PgConnection, PgPool, types::Json};

use super::{Exchange, webhooks};
use crate::model::{Error, Result, paging::Paging};

/// The waits before the second try and each after it, in seconds: about two days in all.
const BACK_OFF: [u32; 10] = [5, 30, 120, 600, 1_800, 3_600, 7_200, 18_000, 43_200, 86_400];
const ATTEMPTS_KEPT: i32 = 20;
const KEPT_DAYS: i32 = 30;

/// Makes a delivery for each webhook that wants each event, unless it has one.
pub async fn record(ledger: &PgPool, events: &[Event]) -> Result<()> {
    let query = "insert into deliveries (webhook_id, id, order_id, event)
                 select w.id, e.id, event #>> '{data,order,id}', event
                 from (select * from webhooks for key share) w, unnest($1::bigint[], $2::jsonb[]) as e (id, event)
                 where e.id is not null and event ->> 'type' = any(w.events) order by 1, 2 on conflict do nothing";
    let (numbers, events): (Vec<_>, Vec<_>) =
        events.iter().map(|event| (Exchange::number_of(event), Json(event))).unzip();
    sqlx::query(query).bind(numbers).bind(events).execute(ledger).await?;
    Ok(())
}

pub(super) async fn webhooks_with_work(ledger: &PgPool) -> Result<Vec<WebhookId>> {
    let query = "select id from webhooks w where not is_paused and coalesce(next_request_at <= now(), true)
                   and (select min(next_try_at) from deliveries where webhook_id = w.id and state = 'pending') <= now()";
    Ok(sqlx::query_scalar(query).fetch_all(ledger).await?)
}

#[derive(sqlx::FromRow)]
pub(super) struct Taken {
    pub id: DeliveryId,
    pub tries: i32,
    pub event_id: String,
    pub body: String,
    pub url: String,
    pub secrets: Vec<Vec<u8>>,
}

/// Takes deliveries that are due. They are due again after `lease`, unless they are settled by then.
pub(super) async fn take(ledger: &PgPool, webhook: WebhookId, count: i64, lease: Duration) -> Result<Vec<Taken>> {
    let query = "update deliveries d set next_try_at = now() + make_interval(secs => $3), tries = tries + 1
                 from webhooks w
                 where w.id = $1 and not w.is_paused and coalesce(w.next_request_at <= now(), true)
                   and d.webhook_id = $1 and d.id = any(array(
                     select id from deliveries where webhook_id = $1 and state = 'pending' and next_try_at <= now()
                     order by next_try_at limit $2 for update skip locked))
                 returning d.id, tries, event ->> 'id' as event_id, event::text as body, url, array_remove(array[
                     secret, case when secret_replaced_at > now() - interval '1 day' then former_secret end], null) as secrets";
    Ok(sqlx::query_as(query).bind(webhook).bind(count).bind(lease.as_secs_f64()).fetch_all(ledger).await?)
}

/// The result of one request to an endpoint.
pub(super) struct Outcome {
    pub delivery: Taken,
    pub attempt: DeliveryAttempt,
    pub retry_after: Option<Duration>,
}

impl Outcome {
    pub fn is_success(&self) -> bool {
        matches!(self.attempt.status, Some(200..300))
    }

    pub fn is_endpoint_gone(&self) -> bool {
        self.attempt.status == Some(410)
    }

    /// Returns the delivery's next state, and the seconds until its next attempt.
    fn get_next_state(&self) -> (DeliveryState, Option<f64>) {
        match BACK_OFF.get(self.delivery.tries as usize - 1) {
            _ if self.is_success() => (DeliveryState::Delivered, None),
            Some(&backoff_seconds) => {
                // The jitter keeps an endpoint that has just recovered from getting all retries at once.
                let backoff_seconds = f64::from(backoff_seconds) * rand::random_range(1.0..1.2);
                (DeliveryState::Pending, Some(backoff_seconds.max(self.retry_after.unwrap_or_default().as_secs_f64())))
            }
            None => (DeliveryState::Failed, None),
        }
    }
}

pub(super) async fn settle(ledger: &PgPool, webhook: WebhookId, outcomes: &[Outcome]) -> Result<()> {
    let to_columns = |outcome: &Outcome| {
        let (state, delay_seconds) = outcome.get_next_state();
        (outcome.delivery.id, <&str>::from(state), delay_seconds)
    };
    let (ids, states, waits): (Vec<_>, Vec<_>, Vec<_>) = outcomes.iter().map(to_columns).collect();
    let attempts = Vec::from_iter(outcomes.iter().map(|outcome| Json(&outcome.attempt)));
    let query = "update deliveries d set state = tried.state, next_try_at = now() + make_interval(secs => wait),
                     attempts = case when jsonb_array_length(attempts) < $6 then attempts else attempts - 0 end || attempt
                 from unnest($2::bigint[], $3::text[], $4::float8[], $5::jsonb[]) as tried (id, state, wait, attempt)
                 where d.webhook_id = $1 and d.id = any($2) and d.id = tried.id";
    let query = sqlx::query(query).bind(webhook).bind(ids).bind(states).bind(waits);
    query.bind(attempts).bind(ATTEMPTS_KEPT).execute(ledger).await?;
    Ok(())
}

/// Newest first.
pub async fn page(
    ledger: &PgPool,
    webhook: WebhookId,
    filter: &DeliveryFilter,
    paging: Paging<DeliveryId>,
) -> Result<Page<Delivery>> {
    webhooks::refuse_if_missing(ledger, webhook).await?;
    let query = "select * from deliveries
                 where webhook_id = $1 and ($2::bigint is null or id < $2)
                   and ($4::text is null or state = $4) and ($5::text is null or order_id = $5)
                 order by id desc limit $3";
    let query = sqlx::query_as(query).bind(webhook).bind(paging.after).bind(paging.rows());
    let found = query.bind(filter.state).bind(filter.order_id.map(|id| id.to_string())).fetch_all(ledger).await?;
    Ok(paging.page(found, |delivery: &Delivery| delivery.id))
}

/// Gives how many are due again.
pub async fn replay(ledger: &PgPool, webhook: WebhookId, Replay { delivery_id, since }: &Replay) -> Result<u64> {
    webhooks::refuse_if_missing(ledger, webhook).await?;
    let query = "update deliveries set state = 'pending', next_try_at = now(), tries = 0
                 where webhook_id = $1 and ($2::bigint is null or id = $2) and ($3::timestamptz is null or created_at >= $3)
                   and (state = 'failed' or $2 is not null or $3 is not null)";
    let since = since.map(|since| since.max(Time::UNIX_EPOCH));
    match sqlx::query(query).bind(webhook).bind(delivery_id).bind(since).execute(ledger).await?.rows_affected() {
        0 if delivery_id.is_some() => Err(Error::not_found("delivery")),
        count => Ok(count),
    }
}

pub async fn forget_customer(transaction: &mut PgConnection, orders: &[OrderId]) -> Result<()> {
    let query = "update deliveries set event = event #- '{data,customer_id}' #- '{data,order,shipment}' where order_id = any($1)";
    sqlx::query(query).bind(Vec::from_iter(orders.iter().map(OrderId::to_string))).execute(transaction).await?;
    Ok(())
}

/// Also those that still wait, as for a webhook that was paused and forgotten.
pub async fn forget_old(ledger: &PgPool) -> Result<()> {
    let query = sqlx::query("delete from deliveries where created_at < now() - make_interval(days => $1)");
    query.bind(KEPT_DAYS).execute(ledger).await?;
    Ok(())
}
