//! Gates: each listing's live state in Redis, which lets through as many buyers as there are units.
//!
//! `lua/common.lua` describes a gate's fields. Each script is headed by its keys, arguments and results.

mod build;
pub mod changes;
mod claim;
pub mod epochs;
mod layout;
mod marks;
mod outcome;
mod probe;
mod rebuild_queue;

use std::{sync::Arc, time::Duration};

use doorbuster_api::ids::{ListingId, SkuId};
use futures::{StreamExt, stream};

pub use self::{
    claim::{Admission, Batch, Request},
    marks::{LEASE, Marks},
    outcome::{Outcome, Ticket},
    rebuild_queue::{RebuildGuard, RebuildQueue},
};
use crate::{infra::redis::Redis, model::Result};

const GATES_PER_CALL: usize = 250;
const CALLS_AT_ONCE: usize = 16;

/// A script with `common.lua` in front.
macro_rules! script {
    ($file:literal) => {{
        static SCRIPT: std::sync::LazyLock<redis::Script> = std::sync::LazyLock::new(|| {
            redis::Script::new(concat!(include_str!("lua/common.lua"), include_str!(concat!("lua/", $file))))
        });
        &*SCRIPT
    }};
}
use script;

pub struct Gates {
    redis: Arc<Redis>,
    deployment: String,
    pub rebuild_queue: RebuildQueue,
}

/// A usable gate's counters at one moment.
#[derive(Debug, PartialEq)]
pub struct GateStatus {
    pub epoch: i32,
    pub claims: i32,
    /// The number of the last change applied.
    pub changes: i64,
    /// Until then, leases that are out hold back some of what the gate has for sale.
    pub in_effect_after: Duration,
    /// For each SKU asked about, unless the gate does not have it.
    pub available: Vec<Option<i64>>,
}

impl Gates {
    pub fn new(redis: Arc<Redis>, deployment: &str) -> Self {
        Self { redis, deployment: deployment.to_owned(), rebuild_queue: RebuildQueue::default() }
    }

    /// The braces are a Redis Cluster hash tag: a gate and the one staged to replace it share a
    /// slot, while listings spread over the cluster.
    pub fn key(&self, listing: ListingId) -> String {
        format!("doorbuster:{}:gate:{{{listing}}}", self.deployment)
    }

    fn staging_key(&self, listing: ListingId, epoch: i32) -> String {
        format!("{}:staged:{epoch}", self.key(listing))
    }

    /// Whether one call can reach several gates. In a sharded Redis they are in different slots.
    pub fn are_together(&self) -> bool {
        !self.redis.is_sharded()
    }

    /// `None` if the gate is missing, closed, or was built on another Redis process.
    pub async fn inspect(&self, listing: ListingId, skus: &[SkuId]) -> Result<Option<GateStatus>> {
        Ok(self.look_at(&[listing], skus).await?.pop().flatten())
    }

    /// Each item whose gate's server answered, with that gate, and then whether all did. So in a Cluster, one
    /// server's failure does not hold up the listings of the others.
    pub async fn beside<Item: Copy>(
        &self,
        items: &[Item],
        listing_of: fn(&Item) -> ListingId,
    ) -> (Vec<(Item, Option<GateStatus>)>, Result<()>) {
        let per_call = if self.are_together() { GATES_PER_CALL } else { 1 };
        let listings = Vec::from_iter(items.iter().map(listing_of));
        let calls = Vec::from_iter(listings.chunks(per_call).map(|listings| self.look_at(listings, &[])));
        let replies: Vec<_> = stream::iter(calls).buffered(CALLS_AT_ONCE).collect().await;
        let (mut found, mut all_answered) = (Vec::new(), Ok(()));
        for (items, reply) in items.chunks(per_call).zip(replies) {
            match reply {
                Ok(gates) => found.extend(items.iter().copied().zip(gates)),
                Err(error) => all_answered = Err(error),
            }
        }
        (found, all_answered)
    }

    async fn look_at(&self, listings: &[ListingId], skus: &[SkuId]) -> Result<Vec<Option<GateStatus>>> {
        let mut call = script!("inspect.lua").key(Vec::from_iter(listings.iter().map(|&listing| self.key(listing))));
        call.arg(Vec::from_iter(skus.iter().copied().map(layout::sku_field)));
        let replies: Vec<Option<_>> = self.redis.run(&call).await?;
        let status = |(epoch, claims, changes, wait_ms, available)| GateStatus {
            epoch,
            claims,
            changes,
            // Bounded, or a step back of Redis's clock would stall whoever waits.
            in_effect_after: Duration::from_millis(wait_ms).min(2 * LEASE),
            available,
        };
        Ok(replies.into_iter().map(|reply| reply.map(status)).collect())
    }
}
