//! What follows a restore: the admin's confirmation, and deleting what Redis and RabbitMQ hold of the time before.

use std::time::Duration;

use doorbuster_api::{
    ids::ListingId,
    restore::{Restore, RestoreStatus},
};
use sqlx::PgPool;

use super::{Services, rebuild};
use crate::{
    catalog::{self, memory},
    events::Exchange,
    gate::changes::{self, Change},
    model::Result,
    queue::Queues,
};

const LOCK_TIMEOUT: Duration = Duration::from_secs(5);
const CONFIRMATION_POLL_INTERVAL: Duration = Duration::from_millis(500);

pub async fn get_status(pool: &PgPool) -> Result<RestoreStatus> {
    let query = sqlx::query_as::<_, Restore>(
        "select restore_cause as cause, restore_detected_at as detected_at from deployment where restore_cause is not null",
    );
    Ok(RestoreStatus { unconfirmed: query.fetch_optional(pool).await? })
}

pub async fn is_unconfirmed(pool: &PgPool) -> Result<bool> {
    Ok(get_status(pool).await?.unconfirmed.is_some())
}

/// Returns at once if no restore is unconfirmed. A restore restarts every node, so one wait at the start is enough.
pub async fn wait_for_confirmation(services: &Services) -> Result<()> {
    while services.pulse.attend(is_unconfirmed(&services.ledger)).await? {
        tokio::time::sleep(CONFIRMATION_POLL_INTERVAL).await;
    }
    Ok(())
}

/// Resumes sales, expiry, events and webhooks. It is safe to repeat.
pub async fn confirm(services: &Services) -> Result<()> {
    let mut transaction = services.ledger.begin().await?;
    catalog::take_turn(&mut transaction).await?;
    let query = "select id from listings where not retired and state <> 'draft'
                   and get_deployment_state() is not null order by id for no key update";
    let listings: Vec<ListingId> = sqlx::query_scalar(query).fetch_all(&mut *transaction).await?;
    changes::record(&mut transaction, &listings, &[Change::terms()]).await?;
    let query = sqlx::query(
        "with confirmed as (
             update deployment set restore_cause = null, restore_detected_at = null where restore_cause is not null returning 1)
         update sale_sessions set revision = revision + 1 where state <> 'draft' and exists (select from confirmed)",
    );
    query.execute(&mut *transaction).await?;
    memory::notify(&mut transaction).await?;
    transaction.commit().await?;
    let resumed = rebuild::tend_gates(services, None, LOCK_TIMEOUT).await.and(services.catalog.refresh().await);
    if let Err(error) = resumed {
        tracing::warn!("the restore is confirmed, and sales resume at the next warm-up: {error}");
    }
    Ok(())
}

/// Returns how many Redis keys it deleted.
pub async fn remove_leftovers(services: &Services) -> Result<usize> {
    let Services { ledger, redis, settings, .. } = services;
    let names: Vec<String> = sqlx::query_scalar("select former_names from deployment").fetch_one(ledger).await?;
    let mut keys = 0;
    for name in names {
        // First, because it refuses if that deployment is still running.
        Queues::new(&settings.amqp, &name).delete_all().await?;
        Exchange::new(&settings.amqp, &name).delete().await?;
        keys += redis.delete_matching(&format!("doorbuster:{name}:*")).await?;
        let forget = sqlx::query("update deployment set former_names = array_remove(former_names, $1)");
        forget.bind(name).execute(ledger).await?;
    }
    Ok(keys)
}
