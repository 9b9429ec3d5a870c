//! Payment deadlines: which orders are overdue, and making up for downtime.

use std::time::Duration;

use doorbuster_api::{
    Time,
    ids::{ListingId, OrderId},
};
use sqlx::{PgConnection, PgPool};

use super::postponements::Postponement;
use crate::model::Result;

/// A longer silence of the expiry job counts as downtime.
const DOWNTIME_AFTER: Duration = Duration::from_secs(10);
const OVERDUE_BATCH: i64 = 2_000;

/// Notes that Doorbuster is up. If it was not, unpaid orders are granted the time that they lost.
pub async fn mark_alive(ledger: &PgPool) -> Result<Vec<Postponement>> {
    let mut transaction = ledger.begin().await?;
    let (last_alive, was_down): (Time, bool) =
        sqlx::query_as("select alive_at, alive_at < now() - make_interval(secs => $1) from deployment for update")
            .bind(DOWNTIME_AFTER.as_secs_f64())
            .fetch_one(&mut *transaction)
            .await?;
    let owed = if was_down { Postponement::for_downtime(&mut transaction, last_alive).await? } else { Vec::new() };
    sqlx::query("update deployment set alive_at = clock_timestamp()").execute(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(owed)
}

/// Some of the unpaid orders whose grace ran out while Doorbuster was known to be up, by listing.
pub async fn overdue(ledger: &PgPool, grace: Duration) -> Result<Vec<OrderId>> {
    let mut ids: Vec<OrderId> = sqlx::query_as(
        "select listing_id, epoch, seq, tag from orders
         where status = 'unpaid' and pay_by < (select alive_at - make_interval(secs => $1) from deployment)
           and listing_id <> all(array(select id from reprieved_listings))
         order by pay_by limit $2",
    )
    .bind(grace.as_secs_f64())
    .bind(OVERDUE_BATCH)
    .fetch_all(ledger)
    .await?;
    ids.sort_unstable();
    Ok(ids)
}

/// Those of a listing's orders whose deadline was not held or moved since [`overdue`] gave them.
/// The caller holds the listing's row lock.
pub async fn still_overdue(
    transaction: &mut PgConnection,
    listing: ListingId,
    ids: &[OrderId],
    grace: Duration,
) -> Result<Vec<OrderId>> {
    let (epochs, seqs): (Vec<_>, Vec<_>) = ids.iter().map(|id| (id.epoch, id.seq)).unzip();
    let query = sqlx::query_as(
        "select listing_id, epoch, seq, tag from unnest($2::integer[], $3::integer[]) as asked (epoch, seq)
         join orders using (epoch, seq)
         where listing_id = $1 and not exists (select from reprieved_listings where id = $1)
           and pay_by < now() - make_interval(secs => $4)",
    );
    Ok(query.bind(listing).bind(epochs).bind(seqs).bind(grace.as_secs_f64()).fetch_all(transaction).await?)
}
