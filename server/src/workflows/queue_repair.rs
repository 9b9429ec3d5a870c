//! Keeps selling while a reservation queue has no leader, without losing the reservations in it.
//!
//! A broker that crashes just after a quorum queue was declared can bring it back without a leader for good. Over AMQP
//! that looks like a leader that is only unavailable: no confirms, and a message count of 0. So the queue is bypassed,
//! and is deleted only when the stock caches and the database show that no pending reservation can be in it.
//! After ten minutes the pending reservations are failed, so that their units return to the sale.

use std::{sync::Arc, time::Duration};

use doorbuster_api::ids::ListingId;
use futures::future::join_all;
use tokio::time::sleep;

use super::Services;
use crate::{
    gate::epochs,
    infra::tasks::Tasks,
    model::Result,
    queue::{Publisher, QUEUE_COUNT, QueueHealth, Queues},
};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// Longer than a leader election.
const BYPASS_AFTER: Duration = Duration::from_secs(10);
const REPLACE_AFTER: Duration = Duration::from_secs(30);
const FAIL_RESERVATIONS_AFTER: Duration = Duration::from_secs(600);

pub fn start(services: &Arc<Services>, publisher: &Arc<Publisher>, tasks: &Tasks) {
    let services = services.clone();
    let publisher = publisher.clone();
    tasks.keep_running("repair of queues", move || repair_queues(services.clone(), publisher.clone()));
}

async fn repair_queues(services: Arc<Services>, publisher: Arc<Publisher>) -> Result<()> {
    let health = publisher.health();
    loop {
        sleep(CHECK_INTERVAL).await;
        let has_failed_for = |index, duration| health.get_outage_duration(index) >= duration;
        // A fallback is chosen again each time, because it can fail too.
        let needs_fallback =
            |&index: &usize| has_failed_for(index, BYPASS_AFTER) || health.get_fallback(index).is_some();
        for index in (0..QUEUE_COUNT).filter(needs_fallback) {
            services.pulse.attend(bypass_queue(&services, health, index)).await?;
        }
        // Concurrently, because deleting a queue without a leader can take seconds.
        let replacements = (0..QUEUE_COUNT).filter(|&index| has_failed_for(index, REPLACE_AFTER)).map(|index| {
            let may_fail_reservations = has_failed_for(index, FAIL_RESERVATIONS_AFTER);
            services.pulse.attend(replace_queue(&services, health, index, may_fail_reservations))
        });
        join_all(replacements).await.into_iter().collect::<Result<()>>()?;
    }
}

/// Routes the traffic of queue `index` to a healthy queue, if there is one.
async fn bypass_queue(services: &Services, health: &QueueHealth, index: usize) -> Result<()> {
    let fallback_index = health.find_healthy_queue(index);
    if fallback_index == health.get_fallback(index) {
        return Ok(());
    }
    if let Some(fallback_index) = fallback_index {
        // Recorded first, so that every node knows which queues can hold these reservations.
        let query = sqlx::query("insert into queue_fallbacks values ($1, $2) on conflict do nothing");
        query.bind(index as i32).bind(fallback_index as i32).execute(&services.ledger).await?;
        tracing::warn!(
            "queue {} has confirmed nothing for {BYPASS_AFTER:?}, so new reservations go to {}",
            services.queues.name(index),
            services.queues.name(fallback_index)
        );
    }
    health.set_fallback(index, fallback_index);
    Ok(())
}

/// Deletes queue `index` unless it may hold pending reservations. With `may_fail_reservations`, it closes their epochs
/// first, which fails them and has their stock caches rebuilt.
pub async fn replace_queue(
    services: &Services,
    health: &QueueHealth,
    index: usize,
    may_fail_reservations: bool,
) -> Result<()> {
    let pending_listings = list_pending_listings(services, index).await?;
    if !pending_listings.is_empty() {
        if !may_fail_reservations {
            return Ok(());
        }
        epochs::abandon(&mut *services.ledger.acquire().await?, &pending_listings).await?;
        let name = services.queues.name(index);
        tracing::warn!(
            "queue {name} has had no leader for {FAIL_RESERVATIONS_AFTER:?}, so its reservations have failed"
        );
    }
    services.queues.delete_leaderless_queue(index).await?;
    health.reset_outage(index);
    Ok(())
}

/// Returns the listings that have ever been routed to queue `index` and have a reservation that is not stored yet.
async fn list_pending_listings(services: &Services, index: usize) -> Result<Vec<ListingId>> {
    let query = sqlx::query_scalar("select queue_index from queue_fallbacks where fallback_index = $1");
    let mut source_indexes: Vec<i32> = query.bind(index as i32).fetch_all(&services.ledger).await?;
    source_indexes.push(index as i32);

    let mut open_epochs = epochs::due(&services.ledger, Duration::ZERO, None).await?;
    open_epochs.retain(|epoch| epoch.number > 0 && source_indexes.contains(&(Queues::index_of(epoch.listing) as i32)));
    let (statuses, redis_result) = services.gates.beside(&open_epochs, |epoch| epoch.listing).await;
    redis_result?;
    // Without a stock cache of the open epoch, the number of its reservations is unknown.
    Ok(statuses
        .into_iter()
        .filter(|(epoch, cache)| {
            cache.as_ref().is_none_or(|cache| cache.epoch != epoch.number || cache.claims > epoch.stored)
        })
        .map(|(epoch, _)| epoch.listing)
        .collect())
}
