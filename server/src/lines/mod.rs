//! Waiting rooms. Tickets and admissions are in the ledger, so they outlive any node and Redis. Each node keeps a copy
//! and works the draw out for itself, so asking for a place never leaves the node.

pub mod admitting;
pub mod draw;
mod line;
mod roll;
pub mod settings;
mod standing;

use std::{sync::Arc, time::Duration};

use dashmap::DashMap;
use doorbuster_api::ids::{AccountId, ListingId};
use sqlx::PgPool;
use tokio::{
    sync::{Semaphore, oneshot},
    time::timeout,
};

pub use self::{line::Line, standing::Terms};
use crate::{
    infra::{batcher::Batcher, commit_barrier::CommitBarrier, pulse::Pulse},
    model::{Error, Result},
};

const MAX_BATCH: usize = 4_096;
/// A node that starts with a thousand lines must leave connections for everything else.
const LINES_AT_ONCE: usize = 4;
/// Like a purchase, a join has an answer within 3 s.
const PATIENCE: Duration = Duration::from_millis(2_500);

/// A join, or without an account a request to catch up with the ledger. It hears whether that worked.
type Ask = (Option<AccountId>, oneshot::Sender<bool>);

pub struct Lines {
    ledger: PgPool,
    pulse: Pulse,
    commit_barrier: CommitBarrier,
    turns: Arc<Semaphore>,
    open: DashMap<ListingId, (Arc<Line>, Batcher<Ask>), foldhash::fast::RandomState>,
}

impl Lines {
    pub fn new(ledger: PgPool, pulse: Pulse, commit_barrier: CommitBarrier) -> Self {
        Self { ledger, pulse, commit_barrier, turns: Semaphore::new(LINES_AT_ONCE).into(), open: DashMap::default() }
    }

    /// As far as this node knows it, which at first is not at all.
    pub fn known(&self, listing: ListingId) -> Arc<Line> {
        self.with(listing, |line, _| line.clone())
    }

    fn with<T>(&self, listing: ListingId, work: impl FnOnce(&Arc<Line>, &Batcher<Ask>) -> T) -> T {
        let open = self
            .open
            .get(&listing)
            .unwrap_or_else(|| self.open.entry(listing).or_insert_with(|| self.start(listing)).downgrade());
        work(&open.0, &open.1)
    }

    fn start(&self, listing: ListingId) -> (Arc<Line>, Batcher<Ask>) {
        let (line, pulse) = (Arc::new(Line::new(self.ledger.clone(), listing)), self.pulse.clone());
        let (its_line, turns) = (line.clone(), self.turns.clone());
        let commit_barrier = self.commit_barrier.clone();
        let batcher = Batcher::spawn(MAX_BATCH, move |batch: Vec<Ask>| {
            let commit_barrier = commit_barrier.clone();
            let (line, pulse, turns) = (its_line.clone(), pulse.clone(), turns.clone());
            async move {
                let _turn = turns.acquire().await;
                let done = pulse.attend(line.serve(batch.iter().filter_map(|ask| ask.0).collect())).await;
                let is_done = done
                    .inspect_err(|error| tracing::warn!("the line of listing {listing} stands still: {error}"))
                    .is_ok();
                if is_done && batch.iter().any(|(joiner, _)| joiner.is_some()) {
                    commit_barrier.request_mark();
                }
                batch.into_iter().for_each(|(_, reply)| _ = reply.send(is_done));
            }
        });
        (line, batcher)
    }

    /// The line with all that the ledger had when this was called, and with `joiner` in it unless it is full.
    pub async fn current(&self, listing: ListingId, joiner: Option<AccountId>) -> Result<Arc<Line>> {
        let (reply, replied) = oneshot::channel();
        let line = self.with(listing, |line, batcher| {
            batcher.submit((joiner, reply));
            line.clone()
        });
        match timeout(PATIENCE, replied).await {
            Ok(Ok(true)) => Ok(line),
            _ => Err(Error::unavailable(anyhow::anyhow!("the line of listing {listing} did not answer"))),
        }
    }

    /// Has each of these lines catch up if it is behind.
    pub async fn follow(&self, listings: &[ListingId]) -> Result<()> {
        let query = sqlx::query_as("select listing_id, version from lines where listing_id = any($1)").bind(listings);
        let versions: Vec<(ListingId, i64)> = query.fetch_all(&self.ledger).await?;
        for (listing, version) in versions {
            self.with(listing, |line, batcher| {
                if line.version() < Some(version) {
                    batcher.submit((None, oneshot::channel().0));
                }
            });
        }
        Ok(())
    }

    /// Frees the memory of all other lines. One that is asked for again is loaded again.
    pub fn keep_only(&self, listings: &[ListingId]) {
        self.open.retain(|listing, _| listings.contains(listing));
    }
}

/// Buyers can read a sale, and so check its draw, for 30 days.
pub async fn forget_old(ledger: &PgPool) -> Result<()> {
    // `exists` spares it a scan of all tickets in the usual hour, in which no line is old.
    let query = "with old as (delete from lines where listing_id in (select id from listing_terms where ends_at < now() - interval '31 days')
                              returning listing_id)
                 delete from tickets where exists (select from old) and listing_id = any(array(select listing_id from old))";
    sqlx::query(query).execute(ledger).await?;
    Ok(())
}
