//! The one repair for everything: building a listing's gate anew from the ledger.
//!
//! Warm-up is the first such build, and retiring is the last step without the build.

use std::{sync::Arc, time::Duration};

use doorbuster_api::ids::ListingId;
use futures::{StreamExt, stream};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep},
};

use super::Services;
use crate::{
    catalog::memory,
    gate::{
        GateStatus, Gates, RebuildGuard, changes,
        epochs::{self, Epoch},
    },
    locks::Lease,
    model::{Fence, Result},
};

/// How long claims that are already past a closed gate get to be stored.
const DRAIN_LIMIT: Duration = Duration::from_secs(2);
/// If it is not known how many claims are out, they are taken to be in once none arrives for this long.
const DRAIN_QUIET: Duration = Duration::from_millis(150);
/// Most of them only wait for claims, as after the loss of Redis in a sale of many listings.
const LISTINGS_AT_ONCE: usize = 64;
/// Each takes a connection to the ledger, perhaps for seconds.
const BUILDS_AT_ONCE: usize = 8;
/// Builds that buyers have requested have permits of their own, so that they never queue behind the warm-up job's.
const MAX_REQUESTED_BUILDS: usize = 4;
/// The minimum interval between two checks of one listing on behalf of one node's buyers.
const REQUESTED_CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// The warm-up job retires no more gates in one run, so that its next run's rebuilds and relays are not delayed.
const MAX_RETIREMENTS_PER_RUN: usize = 200;

/// Gives every listing that is due (or those of them `among` these) a sound, current gate, and
/// retires those that are over. It returns once that is in effect on every node.
///
/// A listing whose lock stays held for as long as `patience` is left to its holder.
pub async fn tend_gates(services: &Services, among: Option<&[ListingId]>, patience: Duration) -> Result<()> {
    let wait = reconcile_listings(services, among, patience, &Semaphore::new(BUILDS_AT_ONCE)).await?;
    if !wait.is_zero() {
        sleep(wait).await;
    }
    Ok(())
}

/// Rebuilds the gates in this node's rebuild queue, independently of the warm-up job, which may have thousands of
/// other listings to process first. Nodes of every role run it.
pub async fn process_rebuild_queue(services: Arc<Services>) -> Result<()> {
    let builds = Semaphore::new(MAX_REQUESTED_BUILDS);
    let requests = stream::repeat(()).then(|()| services.gates.rebuild_queue.pop());
    requests.for_each_concurrent(LISTINGS_AT_ONCE, |request| rebuild_on_request(&services, request, &builds)).await;
    Ok(())
}

async fn rebuild_on_request(services: &Services, request: RebuildGuard<'_>, builds: &Semaphore) {
    let listings = [request.listing];
    let rebuild = services.pulse.attend(reconcile_listings(services, Some(&listings), Duration::ZERO, builds));
    // The next purchase queues the listing again, and the warm-up job logs a failure that persists.
    if let (Err(error), ()) = tokio::join!(rebuild, sleep(REQUESTED_CHECK_INTERVAL)) {
        tracing::debug!("the requested rebuild of listing {} failed: {error}", request.listing);
    }
}

/// Does the work of [`tend_gates`], and returns the time until it is in effect on every node.
async fn reconcile_listings(
    services: &Services,
    among: Option<&[ListingId]>,
    lock_timeout: Duration,
    builds: &Semaphore,
) -> Result<Duration> {
    let due = epochs::due(&services.ledger, services.settings.warm_up_lead, among).await?;
    let (due, inspection_result) = services.gates.beside(&due, |epoch| epoch.listing).await;
    let (retiring, selling): (Vec<_>, Vec<_>) = (due.into_iter())
        .map(|(epoch, gate)| (epoch, epoch.sound(gate).filter(|gate| !epoch.is_ahead_of(gate))))
        .partition(|(epoch, gate)| epoch.over && needs_holder(epoch, gate.as_ref()));
    let max_retirements = among.map_or(MAX_RETIREMENTS_PER_RUN, <[_]>::len);
    let results = stream::iter(selling.into_iter().chain(retiring.into_iter().take(max_retirements)))
        .map(|(epoch, gate)| tend(services, epoch, gate, lock_timeout, builds))
        .buffer_unordered(LISTINGS_AT_ONCE);
    // One listing's failure must not cancel the others' rebuilds.
    let waits = results.collect::<Vec<_>>().await.into_iter().collect::<Result<Vec<_>>>()?;
    inspection_result.map(|()| waits.into_iter().max().unwrap_or_default())
}

async fn tend(
    services: &Services,
    epoch: Epoch,
    gate: Option<GateStatus>,
    patience: Duration,
    builds: &Semaphore,
) -> Result<Duration> {
    let relay = || async {
        let _turn = builds.acquire().await;
        services.gates.relay(&services.ledger, epoch.listing).await
    };
    if let Some(gate) = &gate
        && gate.changes < epoch.last_change
    {
        return relay().await;
    }
    let take_lock = async {
        // Taking the lock runs two queries, so without a permit the listings in progress could exhaust the pool that
        // requested rebuilds need. A caller that waits for the lock must not hold a permit meanwhile.
        let _permit = if patience.is_zero() { Some(builds.acquire().await) } else { None };
        Holder::take(services, epoch.listing, patience).await
    };
    if needs_holder(&epoch, gate.as_ref())
        && let Some(mut holder) = take_lock.await?
    {
        // Looked at again under the lock, so that one fault makes one rebuild.
        holder.gate.take_if(|gate| epoch.is_ahead_of(gate));
        if holder.gate.is_none() {
            holder.close().await?;
        } else if !needs_holder(&holder.epoch, holder.gate.as_ref()) {
            drop(holder);
            // Its builder may have died before relaying what changed meanwhile.
            return relay().await;
        }
        let _turn = builds.acquire().await;
        return holder.finish().await;
    }
    // Someone else may have just done the work.
    Ok(gate.map_or_default(|gate| gate.in_effect_after))
}

fn needs_holder(epoch: &Epoch, sound_gate: Option<&GateStatus>) -> bool {
    sound_gate.is_none_or(|gate| epoch.over && gate.changes == epoch.last_change && gate.claims <= epoch.stored)
}

/// Holds a listing's Redlock. If it is dropped half-way, any node's next warm-up finishes the job.
pub struct Holder<'a> {
    services: &'a Services,
    fence: Fence,
    epoch: Epoch,
    /// The gate as found under the lock, if it was sound.
    gate: Option<GateStatus>,
    _lease: Lease,
}

impl<'a> Holder<'a> {
    /// `None` if someone else keeps the lock, or the listing is not due for a gate.
    pub async fn take(services: &'a Services, listing: ListingId, patience: Duration) -> Result<Option<Self>> {
        let Some(lease) = services.locks.acquire(&format!("listing:{listing}"), patience).await? else {
            return Ok(None);
        };
        let fence = lease.fence(&services.ledger).await?;
        services.redis.find_primary_again();
        // The gate is read first: the ledger may be ahead of a sound gate, but never behind it.
        let gate = services.gates.inspect(listing, &[]).await?;
        let due = epochs::due(&services.ledger, services.settings.warm_up_lead, Some(&[listing])).await?;
        Ok(due.first().map(|&epoch| Self { services, fence, gate: epoch.sound(gate), epoch, _lease: lease }))
    }

    /// Closes the gate, and gives the claims that passed it a bounded time to be stored.
    pub async fn close(&mut self) -> Result<()> {
        let (Services { gates, ledger, .. }, listing) = (self.services, self.epoch.listing);
        let claims = gates.close(listing, self.fence).await?;
        if !self.epoch.may_have_claims {
            return Ok(());
        }
        let expected = self.gate.take().map(|_| claims);
        let (deadline, mut stored, mut moved_at) = (Instant::now() + DRAIN_LIMIT, self.epoch.stored, Instant::now());
        while Instant::now() < deadline && expected.map_or(moved_at.elapsed() < DRAIN_QUIET, |claims| stored < claims) {
            sleep(Duration::from_millis(20)).await;
            let now_stored = epochs::stored(ledger, listing).await?;
            if now_stored != stored {
                (stored, moved_at) = (now_stored, Instant::now());
            }
        }
        Ok(())
    }

    /// Closes the epoch, and puts a new gate in place unless the sale is over. Gives the time until it sells.
    pub async fn finish(self) -> Result<Duration> {
        let (Services { gates, ledger, .. }, Epoch { listing, over, .. }) = (self.services, self.epoch);
        if over {
            // First, so that no crash can leave a gate behind for ever.
            gates.expire(listing, self.fence).await?;
        }
        let epoch = epochs::advance(ledger, listing, self.fence, over).await?;
        let covered = if over {
            i64::MAX
        } else {
            let blueprint = Gates::blueprint(ledger, listing, epoch).await?;
            gates.install(&blueprint, self.fence).await?;
            blueprint.last_change()
        };
        if epoch > 1 && !over {
            tracing::info!("rebuilt the gate of listing {listing} for epoch {epoch}");
        }
        memory::notify(&mut *ledger.acquire().await?).await?;
        changes::forget(ledger, listing, covered).await?;
        // Changes that were made while the gate was being built.
        if over { Ok(Duration::ZERO) } else { gates.relay(ledger, listing).await }
    }
}
