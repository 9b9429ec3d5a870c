//! Takes events out of the outbox and publishes them, at a pace that leaves a rush its machine.

use std::time::{Duration, Instant};

use doorbuster_api::{
    events::{Event, EventData},
    ids::DeliveryId,
    orders::{Order, OrderStatus, Payment},
};
use sqlx::{FromRow, Row, postgres::PgRow, types::Json};
use tokio::time::sleep;

use super::Services;
use crate::{
    events::outbox::{self, Entry},
    model::Result,
    orders::OrderRow,
};

const BATCH: i64 = 1_000;
/// Sending an event costs several times as much as storing an order. So while orders come or change faster than this
/// many a second, events trickle, and the rest wait in the outbox.
const RUSH: f64 = 2_000.0;
const TRICKLE: i64 = 50;
const TRICKLE_EVERY: Duration = Duration::from_millis(250);
/// Then the job gives its lock back, and goes on at its next tick.
const SHIFT: Duration = Duration::from_secs(60);
const CHECK_EVERY: Duration = Duration::from_millis(15);

pub async fn run(services: &Services) -> Result<()> {
    let (ledger, began) = (&services.ledger, Instant::now());
    outbox::requeue_due_retries(ledger, BATCH).await?;
    // The first batch is small, because the pace is not known yet.
    let (mut size, mut last) = (TRICKLE, (outbox::activity(ledger).await?, began));
    while began.elapsed() < SHIFT {
        let pending_mark = services.commit_barrier.begin();
        let entries = outbox::oldest(ledger, size).await?;
        if entries.is_empty() {
            break;
        }
        // The loss of a change that the shop has been told of must be detected.
        pending_mark.commit().await?;
        publish(services, &entries).await?;
        if size == TRICKLE {
            sleep(TRICKLE_EVERY).await;
        }
        let now = (outbox::activity(ledger).await?, Instant::now());
        let is_rush = (now.0 - last.0) as f64 > RUSH * (now.1 - last.1).as_secs_f64();
        (size, last) = (if is_rush { TRICKLE } else { BATCH }, now);
    }
    Ok(())
}

async fn publish(services: &Services, entries: &[Entry]) -> Result<()> {
    let query = sqlx::query(include_str!("event_details.sql"))
        .bind(Vec::from_iter(entries.iter().map(|entry| entry.listing_id)))
        .bind(Vec::from_iter(entries.iter().map(|entry| entry.epoch)))
        .bind(Vec::from_iter(entries.iter().map(|entry| entry.seq)))
        .bind(Vec::from_iter(entries.iter().map(|entry| entry.sku_id)))
        .bind(Vec::from_iter(entries.iter().map(|entry| entry.transaction_id.as_deref())));
    let (mut events, mut waiting, mut moot) = (Vec::new(), Vec::new(), Vec::new());
    for (entry, details) in entries.iter().zip(query.fetch_all(&services.ledger).await?) {
        let data = match data_of(services, entry, &details) {
            Ok(data) => data,
            Err(error) => {
                tracing::error!("cannot build event {}, which is retried later: {error}", entry.id);
                outbox::postpone_events(&services.ledger, &[entry.id]).await?;
                continue;
            }
        };
        // A payment that was reported for a mistyped order, and then for the right one, leaves nothing to tell.
        if data.order.is_none() && data.sku_id.is_none() {
            moot.push(entry.id);
            continue;
        }
        events.push(Event { id: services.exchange.event_id(entry.id), kind: entry.kind, timestamp: entry.at, data });
        waiting.push(entry.id);
    }
    if !moot.is_empty() {
        outbox::remove(&services.ledger, &moot).await?;
    }
    let received = |unconfirmed_ids: Vec<DeliveryId>| async move {
        if !unconfirmed_ids.is_empty() {
            outbox::schedule_retries(&services.ledger, &unconfirmed_ids).await?;
        }
        for pause in (1..).map(|checks| CHECK_EVERY * checks) {
            waiting = outbox::remove_delivered(&services.ledger, &waiting).await?;
            if waiting.is_empty() {
                break;
            }
            sleep(pause).await;
        }
        Ok(())
    };
    services.exchange.publish(&events, received).await
}

fn data_of(services: &Services, entry: &Entry, details: &PgRow) -> Result<EventData> {
    let payment = details.try_get::<Option<Json<Payment>>, _>("payment")?.map(|payment| payment.0);
    let order = match details.try_get("is_stored")? {
        true => Some(services.shop.with_checkout(Order { address: None, ..OrderRow::from_row(details)?.into() })),
        false => payment.as_ref().map(|payment| Order::unstored(payment.order_id, OrderStatus::Failed)),
    };
    Ok(EventData {
        listing_id: entry.listing_id,
        sku_id: entry.sku_id.or(order.as_ref().and_then(|order| order.sku_id)),
        sku_code: details.try_get("code")?,
        customer_id: details.try_get("customer_id")?,
        order,
        payment,
    })
}
