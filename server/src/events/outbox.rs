//! The events that the shop has yet to hear of. The ledger's triggers put them there.

use doorbuster_api::{
    Time,
    events::EventType,
    ids::{DeliveryId, ListingId, SkuId},
};
use sqlx::PgPool;

use crate::model::Result;

/// Shorter than the retention of deliveries, whose rows stop a retried event from reaching a webhook twice.
const RETRY_DAYS: i32 = 7;

#[derive(sqlx::FromRow)]
pub struct Entry {
    pub id: DeliveryId,
    pub at: Time,
    #[sqlx(rename = "type")]
    pub kind: EventType,
    pub listing_id: ListingId,
    pub epoch: Option<i32>,
    pub seq: Option<i32>,
    pub sku_id: Option<SkuId>,
    pub transaction_id: Option<String>,
}

pub async fn oldest(ledger: &PgPool, count: i64) -> Result<Vec<Entry>> {
    Ok(sqlx::query_as("select * from outbox order by id limit $1").bind(count).fetch_all(ledger).await?)
}

/// It grows with every event of every order, those of rehearsals too.
pub async fn activity(ledger: &PgPool) -> Result<i64> {
    Ok(sqlx::query_scalar("select last_value from order_events_id_seq").fetch_one(ledger).await?)
}

/// Removes those of the events that every webhook has a delivery for, and gives the rest.
pub async fn remove_delivered(ledger: &PgPool, ids: &[DeliveryId]) -> Result<Vec<DeliveryId>> {
    let query = "with removed as (
                     delete from outbox o where id = any($1) and not exists (
                         select from webhooks w where o.type = any(w.events) and not exists (
                             select from deliveries d where (d.webhook_id, d.id) = (w.id, o.id) offset 0))
                     returning id)
                 select id from outbox where id = any($1) except select id from removed";
    Ok(sqlx::query_scalar(query).bind(ids).fetch_all(ledger).await?)
}

pub async fn remove(ledger: &PgPool, ids: &[DeliveryId]) -> Result<()> {
    sqlx::query("delete from outbox where id = any($1)").bind(ids).execute(ledger).await?;
    Ok(())
}

/// Schedules the events to be published again. The delay is the event's age, between 5 s and 6 hours.
pub async fn schedule_retries(pool: &PgPool, ids: &[DeliveryId]) -> Result<()> {
    let query = "insert into outbox_retries (id, at, listing_id, epoch, seq, sku_id, type, transaction_id, retry_at)
                 select id, at, listing_id, epoch, seq, sku_id, type, transaction_id,
                        now() + least(greatest(now() - at, interval '5 seconds'), interval '6 hours')
                 from outbox where id = any($1)
                 on conflict (id) do update set retry_at = excluded.retry_at";
    sqlx::query(query).bind(ids).execute(pool).await?;
    Ok(())
}

/// Takes the events out of the outbox until their retry is due.
pub async fn postpone_events(pool: &PgPool, ids: &[DeliveryId]) -> Result<()> {
    schedule_retries(pool, ids).await?;
    remove(pool, ids).await
}

/// Moves up to `max_count` events whose retry is due back to the outbox, and discards those older than [`RETRY_DAYS`].
pub async fn requeue_due_retries(pool: &PgPool, max_count: i64) -> Result<()> {
    let query = "with due as (
                     delete from outbox_retries where id = any(array(
                         select id from outbox_retries where retry_at <= now() order by retry_at limit $1))
                     returning *, at < now() - make_interval(days => $2) as is_expired),
                 requeued as (
                     insert into outbox (id, at, listing_id, epoch, seq, sku_id, type, transaction_id)
                     overriding system value
                     select id, at, listing_id, epoch, seq, sku_id, type, transaction_id from due where not is_expired
                     on conflict do nothing)
                 select count(*) from due where is_expired";
    let expired_count: i64 = sqlx::query_scalar(query).bind(max_count).bind(RETRY_DAYS).fetch_one(pool).await?;
    if expired_count > 0 {
        tracing::error!("discarded {expired_count} events that could not be published for {RETRY_DAYS} days");
    }
    Ok(())
}

/// How many seconds the oldest event in the outbox or among its retries has waited, and the oldest delivery that is
/// still tried.
pub async fn delays(ledger: &PgPool) -> Result<(i64, i64)> {
    let query = "select coalesce(extract(epoch from now() - least(
                            (select at from outbox order by id limit 1),
                            (select at from outbox_retries order by id limit 1))), 0)::bigint,
                        coalesce(extract(epoch from now() - min(first.created_at)), 0)::bigint
                 from webhooks w, lateral (select created_at from deliveries where webhook_id = w.id and state = 'pending'
                                           order by next_try_at limit 1) first
                 where not w.is_paused";
    Ok(sqlx::query_as(query).fetch_one(ledger).await?)
}
