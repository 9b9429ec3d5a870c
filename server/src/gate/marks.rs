//! Marks: a node's short lease on saying "sold out", "not started", "paused" or "ended" by itself.
//!
//! A lease comes with the exact set of the listing's winners, who always go on to the gate, so that
//! a retry finds its order. Account ids are dense, which makes the set a few bits per winner.

use std::time::{Duration, Instant};

use doorbuster_api::{
    ids::{AccountId, ListingId, SkuId},
    problem::Code,
};
use foldhash::HashMap;
use parking_lot::RwLock;
use roaring::RoaringTreemap;

use super::{Gates, layout, outcome, script};
use crate::model::Result;

/// What comes back on sale waits at most this long for the leases that are out.
pub const LEASE: Duration = Duration::from_millis(250);

/// As `lua/lease.lua` gives it.
type Reply = (i32, i64, Vec<u8>, i64, u8, Vec<i64>);

#[derive(Default)]
pub struct Marks(RwLock<Known>);

#[derive(Default)]
struct Known {
    epoch: i32,
    /// How much of the gate's log of winners is in `winners`.
    logged: i64,
    winners: RoaringTreemap,
    lease: Option<Lease>,
}

struct Lease {
    until: Instant,
    listing: Option<Code>,
    skus: HashMap<SkuId, Code>,
}

impl Marks {
    /// The refusal that this buyer may be given without asking the gate, and how long that will still hold.
    pub fn refusal(&self, ledger_epoch: i32, sku: SkuId, buyer: AccountId) -> Option<(Code, Duration)> {
        let known = self.0.read();
        let lease = known.lease.as_ref().filter(|_| known.epoch >= ledger_epoch)?;
        let code = lease.listing.or_else(|| lease.skus.get(&sku).copied())?;
        let left = lease.until.checked_duration_since(Instant::now())?;
        (!known.winners.contains(buyer.0 as u64)).then_some((code, left))
    }

    /// Catches up with the gate's winners and takes a new lease. Run one at a time.
    pub async fn renew(&self, gates: &Gates, listing: ListingId, skus: &[SkuId]) -> Result<()> {
        loop {
            let mut call = script!("lease.lua").key(gates.key(listing));
            {
                let known = self.0.read();
                call.arg((known.epoch, known.logged, LEASE.as_millis() as u64));
            }
            call.arg(Vec::from_iter(skus.iter().map(|sku| sku.0)));
            // Timed from before the call, so the lease ends here no later than it does in Redis.
            let asked_at = Instant::now();
            let reply: Option<Reply> = gates.redis.run(&call).await?;
            let Some((epoch, logged, winners, lease_ms, listing, refusals)) = reply else { return Ok(()) };

            let mut known = self.0.write();
            if known.epoch != epoch {
                *known = Known { epoch, ..Known::default() };
            }
            known.logged = logged;
            known.winners.extend(winners.as_chunks().0.iter().map(|&field| layout::buyer_in(field).0 as u64));
            if let Ok(lease_ms) = u64::try_from(lease_ms) {
                let shut = skus.iter().zip(refusals).filter_map(|(&sku, why)| Some((sku, outcome::shut(why as u8)?)));
                let until = asked_at + Duration::from_millis(lease_ms);
                known.lease = Some(Lease { until, listing: outcome::shut(listing), skus: shut.collect() });
                return Ok(());
            }
        }
    }
}
