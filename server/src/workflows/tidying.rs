//! Removes what has served its purpose, so that only business records grow.

use std::time::Duration;

use super::{Services, rehearsal};
use crate::{
    accounts::restrictions, events::deliveries, gate::changes, infra::continuity, lines, locks::fences, model::Result,
    orders::restricted_buyers, queue::dead_letters,
};

const REHEARSALS_KEPT: Duration = Duration::from_secs(7 * 86_400);

pub async fn run(services: &Services) -> Result<()> {
    let ledger = &services.ledger;
    fences::forget_old(ledger).await?;
    services.accounts.forget_old_devices().await?;
    services.limits.forget_old_entries().await?;
    restricted_buyers::delete_old_rejections(ledger).await?;
    restrictions::delete_expired(ledger).await?;
    changes::forget_retired(ledger).await?;
    dead_letters::forget_old(ledger).await?;
    deliveries::forget_old(ledger).await?;
    continuity::delete_expired_marks(ledger).await?;
    lines::forget_old(ledger).await?;
    // A rehearsal can be millions of rows.
    if rehearsal::open_real_sale(services).await?.is_none() {
        rehearsal::remove_older_than(services, REHEARSALS_KEPT).await?;
    }
    Ok(())
}
