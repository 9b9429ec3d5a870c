//! What the nodes of a deployment tell each other through Redis: their database and their commit marks.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{
    inspection::DatabaseIdentity,
    marks::{self, Mark},
};
use crate::{
    infra::{board::Board, redis::Redis},
    model::Result,
};

pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
/// A node whose last heartbeat is older is not running.
const MAX_HEARTBEAT_AGE: Duration = Duration::from_secs(3);
/// A starting node has checked the marks of all stopped nodes, so it deletes those older than this.
const PRUNE_AFTER: Duration = Duration::from_secs(600);
const RETENTION: Duration = Duration::from_hours(24 * marks::RETENTION_DAYS as u64);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Heartbeat {
    pub node: u64,
    /// `None` while the node has no usable database.
    pub database: Option<DatabaseIdentity>,
    /// Grows with each successful verification of `database`.
    pub verification_count: u64,
    pub marks: Vec<Mark>,
}

pub struct Peers(Board<Heartbeat>);

impl Peers {
    pub fn new(redis: Arc<Redis>, deployment: &str) -> Self {
        Self(Board::new(redis, deployment, "commit-marks", PRUNE_AFTER).with_retention(RETENTION))
    }

    pub(super) async fn publish(&self, heartbeat: &Heartbeat) -> Result<()> {
        self.0.post(heartbeat.node, heartbeat).await
    }

    /// Returns the marks of all nodes, including those that have stopped.
    pub async fn get_marks(&self) -> Result<Vec<Mark>> {
        Ok(self.0.read().await?.into_iter().flat_map(|(heartbeat, _)| heartbeat.marks).collect())
    }

    /// Whether no node of this deployment has used this Redis.
    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.0.read().await?.is_empty())
    }

    pub async fn list_running(&self) -> Result<Vec<Heartbeat>> {
        let heartbeats = self.0.read().await?.into_iter();
        Ok(heartbeats.filter(|(_, age)| *age < MAX_HEARTBEAT_AGE).map(|(heartbeat, _)| heartbeat).collect())
    }

    /// Whether a node is using a database other than `identity` at this time. A heartbeat from just before a failover
    /// also names another database, so this waits until such a node has verified its database again.
    pub async fn is_other_database_in_use(&self, identity: DatabaseIdentity) -> Result<bool> {
        let list_others = async || -> Result<Vec<Heartbeat>> {
            let mut running = self.list_running().await?;
            running.retain(|heartbeat| heartbeat.database.is_some_and(|database| database != identity));
            Ok(running)
        };
        let deadline = Instant::now() + 2 * MAX_HEARTBEAT_AGE;
        let mut previous = list_others().await?;
        // One advance may only report verifications from before the call.
        let mut advance_count = 0;
        while !previous.is_empty() && advance_count < 3 && Instant::now() < deadline {
            sleep(POLL_INTERVAL).await;
            let current = list_others().await?;
            let has_advanced = |now: &Heartbeat| {
                previous.iter().any(|old| old.node == now.node && old.verification_count < now.verification_count)
            };
            advance_count += u32::from(current.iter().any(has_advanced));
            previous = current;
        }
        Ok(advance_count == 3)
    }
}
