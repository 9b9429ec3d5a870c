//! Changes reach a gate through the ledger: numbered under the listing's row lock, then relayed in order.

use std::time::Duration;

use bytes::BufMut;
use doorbuster_api::ids::{AccountId, ListingId, SkuId};
use sqlx::{PgConnection, PgPool};

use super::{
    Gates,
    layout::{self, SkuTerms, Terms},
    script,
};
use crate::{
    infra::database,
    model::{Result, claim::RequestKey},
};

const RELAY_BATCH: i64 = 1_000;

#[derive(Clone, Copy, Debug, Default, sqlx::FromRow)]
pub struct Change {
    sku_id: Option<SkuId>,
    units: i64,
    buyer_id: Option<AccountId>,
    request_key: Option<RequestKey>,
    expired: bool,
}

impl Change {
    /// The window, the pause, a price, a limit or the set of SKUs changed.
    pub fn terms() -> Self {
        Self::default()
    }

    pub fn restock(sku: SkuId, units: i64) -> Self {
        Self { sku_id: Some(sku), units, ..Self::default() }
    }

    /// An order's units, and as much of its buyer's allowance, came back.
    pub fn returned(sku: SkuId, units: i64, buyer: AccountId, key: RequestKey, expired: bool) -> Self {
        Self { sku_id: Some(sku), units, buyer_id: Some(buyer), request_key: Some(key), expired }
    }
}

/// Records the same changes for each listing that has a gate. The caller holds their row locks.
pub async fn record(transaction: &mut PgConnection, listings: &[ListingId], changes: &[Change]) -> Result<()> {
    sqlx::query(
        "with numbered as (
             update listings set last_change = last_change + cardinality($3)
             where id = any($1) and epoch > 0 and not retired returning id, last_change - cardinality($3) as before)
         insert into gate_changes
         select id, before + place, sku_id, units, buyer_id, request_key, expired
         from numbered, unnest($2::bigint[], $3::bigint[], $4::bigint[], $5::bytea[], $6::boolean[])
              with ordinality as change (sku_id, units, buyer_id, request_key, expired, place)",
    )
    .bind(listings)
    .bind(Vec::from_iter(changes.iter().map(|change| change.sku_id)))
    .bind(Vec::from_iter(changes.iter().map(|change| change.units)))
    .bind(Vec::from_iter(changes.iter().map(|change| change.buyer_id)))
    .bind(Vec::from_iter(changes.iter().map(|change| change.request_key)))
    .bind(Vec::from_iter(changes.iter().map(|change| change.expired)))
    .execute(transaction)
    .await?;
    Ok(())
}

/// Deletes the changes that no gate will ask for again.
pub async fn forget(ledger: &PgPool, listing: ListingId, up_to: i64) -> Result<()> {
    let query = "delete from gate_changes where listing_id = $1 and number <= $2";
    sqlx::query(query).bind(listing).bind(up_to).execute(ledger).await?;
    Ok(())
}

/// For when a node died between retiring a listing and [`forget`].
pub async fn forget_retired(ledger: &PgPool) -> Result<()> {
    let query = "delete from gate_changes using listings l where l.id = listing_id and l.retired";
    sqlx::query(query).execute(ledger).await?;
    Ok(())
}

impl Gates {
    /// Brings a gate up to date with the ledger, and gives how long it takes until that is in effect
    /// on every node. It needs no lock: the script takes only the changes that are next.
    pub async fn relay(&self, ledger: &PgPool, listing: ListingId) -> Result<Duration> {
        // With no usable gate there is nothing to do: its rebuild reads the ledger.
        while let Some(gate) = self.inspect(listing, &[]).await? {
            let mut snapshot = database::snapshot(ledger).await?;
            let changes: Vec<Change> = sqlx::query_as(
                "select * from gate_changes where listing_id = $1 and number > $2 order by number limit $3",
            )
            .bind(listing)
            .bind(gate.changes)
            .bind(RELAY_BATCH)
            .fetch_all(&mut *snapshot)
            .await?;
            if changes.is_empty() {
                snapshot.commit().await?;
                break;
            }
            let terms = Terms::read(&mut snapshot, listing).await?;
            let (mut listing_terms, mut sku_terms) = (Vec::new(), Vec::new());
            if changes.iter().any(|change| change.sku_id.is_none()) {
                listing_terms = terms.pack();
                for sku in SkuTerms::read(&mut snapshot, listing).await? {
                    sku_terms.put_f64_le(sku.id.0 as f64);
                    sku_terms.put_slice(&sku.pack());
                }
            }
            snapshot.commit().await?;
            if terms.epoch != gate.epoch {
                break;
            }

            let last = gate.changes + changes.len() as i64;
            let mut call = script!("change.lua").key(self.key(listing));
            call.arg((gate.epoch, gate.changes, last, listing_terms, sku_terms, pack_units(&changes)));
            if self.redis.run(&call).await? && last == terms.last_change {
                break;
            }
        }
        // The gate is asked, because another node or job may have relayed the caller's change first.
        Ok(self.inspect(listing, &[]).await?.map_or_default(|gate| gate.in_effect_after))
    }
}

fn pack_units(changes: &[Change]) -> Vec<u8> {
    let mut packed = Vec::new();
    for change in changes {
        let Some(sku) = change.sku_id else { continue };
        packed.put_f64_le(sku.0 as f64);
        packed.put_f64_le(change.units as f64);
        packed.put_u8(u8::from(change.buyer_id.is_some()) + u8::from(change.expired));
        packed.put_slice(&change.buyer_id.map(layout::buyer_field).unwrap_or_default());
        packed.put_slice(&change.request_key.map(|key| key.0).unwrap_or_default());
    }
    packed
}
