//! Builds a gate from the ledger, aside, and puts it in place; closes one and lets it expire.

use std::time::Duration;

use anyhow::anyhow;
use doorbuster_api::ids::ListingId;
use redis::{ScriptInvocation, ToRedisArgs};
use sqlx::PgPool;

use super::{
    Gates, LEASE,
    layout::{self, SkuTerms, StoredOrder, Terms},
    script,
};
use crate::{
    infra::database,
    model::{Error, Fence, Result},
};

/// Fields per call while staging: few enough that other sales do not notice.
const STAGE_FIELDS: usize = 2_000;

/// All that a gate holds, as of one moment in the ledger.
pub struct Blueprint {
    listing: ListingId,
    terms: Terms,
    skus: Vec<SkuTerms>,
    orders: Vec<StoredOrder>,
}

impl Blueprint {
    /// The number of the last change that it includes.
    pub fn last_change(&self) -> i64 {
        self.terms.last_change
    }
}

impl Gates {
    /// Reads the ledger. `epoch` is the one that the caller has just opened.
    pub async fn blueprint(ledger: &PgPool, listing: ListingId, epoch: i32) -> Result<Blueprint> {
        let mut snapshot = database::snapshot(ledger).await?;
        let terms = Terms::read(&mut snapshot, listing).await?;
        if terms.epoch != epoch {
            return Err(overtaken(listing));
        }
        let skus = SkuTerms::read(&mut snapshot, listing).await?;
        let query = sqlx::query_as(
            "select buyer_id, request_key, holds_units(status), status, epoch, seq, sku_id, unit_price, quantity
             from orders where listing_id = $1",
        );
        let mut orders: Vec<StoredOrder> = database::gather(query.bind(listing).fetch(&mut *snapshot)).await?;
        snapshot.commit().await?;
        // A million take long enough to hold up the requests that share this thread.
        let sort = move || {
            orders.sort_unstable_by_key(|order| order.buyer_id);
            orders
        };
        let orders = tokio::task::spawn_blocking(sort).await.map_err(Error::internal)?;
        Ok(Blueprint { listing, terms, skus, orders })
    }

    pub async fn install(&self, blueprint: &Blueprint, fence: Fence) -> Result<()> {
        let Blueprint { listing, terms, skus, orders } = blueprint;
        let mut stage = Stage::new(self, self.staging_key(*listing, terms.epoch));
        for sku in skus {
            stage.put(layout::sku_field(sku.id), sku.pack()).await?;
        }
        let buyers: Vec<_> = orders.chunk_by(|a, b| a.buyer_id == b.buyer_id).collect();
        for orders in &buyers {
            stage.put(&layout::buyer_field(orders[0].buyer_id), layout::buyer_record(orders)).await?;
        }
        for (index, buyers) in buyers.chunks(Self::MAX_BATCH).enumerate() {
            let ids = buyers.iter().flat_map(|orders| layout::buyer_field(orders[0].buyer_id));
            stage.put(format!("w{index}"), Vec::from_iter(ids)).await?;
        }
        stage.put("logged", buyers.len().div_ceil(Self::MAX_BATCH)).await?;
        stage.put("terms", terms.pack()).await?;
        stage.put("changes", terms.last_change).await?;
        stage.put("epoch", terms.epoch).await?;
        stage.flush().await?;

        // Nodes may hold leases from the gate before, if there was one.
        let wait = if terms.epoch > 1 { LEASE } else { Duration::ZERO };
        let mut call = script!("install.lua").key(self.key(*listing));
        call.key(&stage.key).arg((fence.0, stage.fields, wait.as_millis() as u64));
        self.fenced(*listing, &call).await.map(drop)
    }

    /// Gives how many claims the gate let through.
    pub async fn close(&self, listing: ListingId, fence: Fence) -> Result<i32> {
        self.fenced(listing, script!("close.lua").key(self.key(listing)).arg((fence.0, "close"))).await
    }

    pub async fn expire(&self, listing: ListingId, fence: Fence) -> Result<()> {
        self.fenced(listing, script!("close.lua").key(self.key(listing)).arg((fence.0, "expire"))).await.map(drop)
    }

    async fn fenced(&self, listing: ListingId, call: &ScriptInvocation<'_>) -> Result<i32> {
        let done: Option<i32> = self.redis.run(call).await?;
        done.ok_or_else(|| overtaken(listing))
    }
}

pub(super) fn overtaken(listing: ListingId) -> Error {
    Error::unavailable(anyhow!("this rebuild of listing {listing} was overtaken"))
}

/// Sends a staged gate's fields a few at a time, and counts them.
struct Stage<'a> {
    gates: &'a Gates,
    key: String,
    unsent: Vec<Vec<u8>>,
    fields: usize,
}

impl<'a> Stage<'a> {
    fn new(gates: &'a Gates, key: String) -> Self {
        Self { gates, key, unsent: Vec::new(), fields: 0 }
    }

    async fn put(&mut self, field: impl ToRedisArgs, value: impl ToRedisArgs) -> Result<()> {
        if self.unsent.len() >= 2 * STAGE_FIELDS {
            self.flush().await?;
        }
        (field, value).write_redis_args(&mut self.unsent);
        self.fields += 1;
        Ok(())
    }

    async fn flush(&mut self) -> Result<()> {
        let mut call = script!("stage.lua").key(&self.key);
        call.arg(std::mem::take(&mut self.unsent));
        self.gates.redis.run(&call).await
    }
}
