//! What the ledger knows about each gate: its epoch, and how much of that epoch is stored.

use std::time::Duration;

use doorbuster_api::ids::ListingId;
use sqlx::{PgConnection, PgPool};

use super::{GateStatus, build::overtaken};
use crate::model::{Fence, Result, claim::Marker};

#[derive(Clone, Copy, Debug, sqlx::FromRow)]
pub struct Epoch {
    #[sqlx(rename = "id")]
    pub listing: ListingId,
    #[sqlx(rename = "epoch")]
    pub number: i32,
    pub stored: i32,
    pub distrusted: bool,
    pub last_change: i64,
    /// There has been a gate, and the sale has opened.
    pub may_have_claims: bool,
    /// Nothing more can be sold, so the gate is to be retired, not rebuilt.
    pub over: bool,
}

impl Epoch {
    /// The gate, if it is this epoch's and nothing speaks against it.
    pub fn sound(&self, gate: Option<GateStatus>) -> Option<GateStatus> {
        gate.filter(|gate| gate.epoch == self.number && !self.distrusted && gate.changes <= self.last_change)
    }

    /// Whether `gate` has counted fewer reservations than are stored, which means that Redis has lost writes.
    /// `gate` must have been read after `self`.
    pub fn is_ahead_of(&self, gate: &GateStatus) -> bool {
        gate.epoch == self.number && gate.claims < self.stored
    }
}

/// The listings that should have a gate now: those that have one, and those that open within `lead`.
pub async fn due(ledger: &PgPool, lead: Duration, among: Option<&[ListingId]>) -> Result<Vec<Epoch>> {
    // The margin after the end covers a difference between this clock and Redis's.
    macro_rules! with_terms {
        ($join:literal) => {
            concat!(
                "select t.id, t.epoch, t.stored, t.distrusted, t.last_change,
                        t.epoch > 0 and t.starts_at <= now() as may_have_claims,
                        t.state = 'ended' or t.ends_at < now() - interval '10 seconds' as over
                 from listings l join ",
                $join,
                " where not l.retired and l.state <> 'draft'
                    and (t.epoch > 0 or t.starts_at <= now() + make_interval(secs => $1))
                  order by t.starts_at"
            )
        };
    }
    let lead = lead.as_secs_f64();
    let query = match among {
        Some(among) => sqlx::query_as(with_terms!("terms_of(l.id) t on l.id = any($2)")).bind(lead).bind(among),
        None => sqlx::query_as(with_terms!("listing_terms t using (id)")).bind(lead),
    };
    Ok(query.fetch_all(ledger).await?)
}

pub async fn stored(ledger: &PgPool, listing: ListingId) -> Result<i32> {
    Ok(sqlx::query_scalar("select stored from listings where id = $1").bind(listing).fetch_one(ledger).await?)
}

/// Closes the current epoch, which fails its unstored claims, and gives the next one's number.
pub async fn advance(ledger: &PgPool, listing: ListingId, fence: Fence, retire: bool) -> Result<i32> {
    sqlx::query_scalar(
        "update listings set epoch = epoch + 1, fence = $2, retired = $3, stored = 0, reconciled = 0, distrusted = false
         where id = $1 and fence <= $2 and not retired returning epoch",
    )
    .bind(listing)
    .bind(fence)
    .bind(retire)
    .fetch_optional(ledger)
    .await?
    .ok_or_else(|| overtaken(listing))
}

/// Closes the epoch together with an edit that its gate cannot follow. The gate is then stale, so
/// some node rebuilds it even if this one dies.
pub async fn abandon(transaction: &mut PgConnection, listings: &[ListingId]) -> Result<()> {
    sqlx::query("update listings set epoch = epoch + 1, stored = 0, reconciled = 0 where id = any($1) and epoch > 0")
        .bind(listings)
        .execute(transaction)
        .await?;
    Ok(())
}

/// Distrusts each epoch in which a claim that its marker followed is not stored, and gives their listings.
pub async fn reconcile(ledger: &PgPool, markers: &[Marker]) -> Result<Vec<ListingId>> {
    let (mut transaction, mut distrusted) = (ledger.begin().await?, Vec::new());
    for marker in markers {
        let is_short = sqlx::query_scalar(
            "update listings l set (reconciled, distrusted) = (
                 select $3, count(*) < $3 - l.reconciled from stored_reservations o
                 where o.listing_id = $1 and o.epoch = $2 and o.seq > l.reconciled and o.seq <= $3)
             where id = $1 and epoch = $2 and reconciled < $3 and not distrusted returning distrusted",
        )
        .bind(marker.listing)
        .bind(marker.epoch)
        .bind(marker.claims)
        .fetch_optional(&mut *transaction)
        .await?;
        distrusted.extend((is_short == Some(true)).then_some(marker.listing));
    }
    transaction.commit().await?;
    Ok(distrusted)
}
