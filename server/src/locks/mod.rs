//! Redlock picks which node does a job, and is lent to the shop's other services. It is never on the purchase path.
//!
//! A lease can run out under a paused holder, so a write that must not come from a former holder
//! carries a fencing token and refuses an older one.

pub mod fences;
mod job_runs;
mod lease;
mod lending;
mod nodes;
mod redlock;
mod votes;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use doorbuster_api::locks::{HeldLock, LockOverview};
use sqlx::PgPool;

pub use self::{job_runs::JobRuns, lease::Lease, lending::Lending, redlock::probe_scripts};
use self::{
    nodes::Nodes,
    redlock::{LEASE, Note, Redlock, Tries},
};
use crate::{infra::redis::Redis, model::Result};

const MAX_LISTED: usize = 200;

pub struct Locks {
    redlock: Arc<Redlock>,
    node_name: OnceLock<String>,
    pub lending: Lending,
    pub job_runs: JobRuns,
}

impl Locks {
    /// With no lock nodes, the main Redis is the only one.
    pub fn new(lock_nodes: &[redis::Client], main: Arc<Redis>, ledger: PgPool, deployment: &str) -> Self {
        let redlock = Redlock::new(Nodes::new(lock_nodes, main.clone()), deployment);
        Self {
            lending: Lending::new(redlock.clone(), ledger),
            job_runs: JobRuns::new(main, deployment),
            node_name: OnceLock::new(),
            redlock,
        }
    }

    pub fn name_this_node(&self, name: String) {
        self.node_name.get_or_init(|| name);
    }

    /// Who staff see as the holder of this process's locks.
    pub fn holder(&self) -> String {
        self.node_name.get().map_or("command line", String::as_str).to_owned()
    }

    /// Whether each of the servers in `lock_urls` answers.
    pub async fn nodes_up(&self) -> Vec<bool> {
        let nodes = self.redlock.nodes.health().await.into_iter();
        nodes.filter(|node| node.address.is_some()).map(|node| node.answer_ms.is_some()).collect()
    }

    /// Fails unless a lock can be granted.
    pub async fn check(&self) -> Result<()> {
        self.acquire(&format!("probe:{}", rand::random::<u64>()), Duration::ZERO).await.map(drop)
    }

    /// One of Doorbuster's own locks. `None` if someone else held it for as long as `patience`.
    pub async fn acquire(&self, name: &str, patience: Duration) -> Result<Option<Lease>> {
        let note = Note { name: name.to_owned(), api_key: None, holder: Some(self.holder()), token: None };
        let mut tries = Tries::new(patience, u64::MAX);
        while let Some(taken) = self.redlock.take(name, &mut tries).await? {
            if self.redlock.hold(name, &taken.secret, LEASE, Some(&note)).await?.is_some() {
                return Ok(Some(Lease::keep(&self.redlock, taken, note)));
            }
        }
        Ok(None)
    }

    pub async fn overview(&self) -> Result<LockOverview> {
        let (listed, nodes, jobs) =
            tokio::join!(self.redlock.list(MAX_LISTED), self.redlock.nodes.health(), self.job_runs.jobs());
        let (mut locks, more_locks): (Option<Vec<HeldLock>>, _) = listed.ok().unzip();
        if let Some(locks) = &mut locks {
            // Doorbuster's own come and go, so they stand last, where they move no other row.
            locks.sort_by_cached_key(|lock| (lock.api_key.is_none(), lock.name.clone()));
            locks.truncate(MAX_LISTED);
        }
        Ok(LockOverview { locks, more_locks: more_locks == Some(true), nodes, jobs: jobs? })
    }
}
