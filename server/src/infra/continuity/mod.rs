//! Verifies that a connection leads to the deployment's own database, writable and with every acknowledged commit.
//!
//! No connection is used before it is verified, so no statement runs on a standby, a copy or a database that went back.

mod inspection;
mod marks;
mod peers;
mod reset;
mod runs;

use std::{sync::Arc, time::Duration};

use doorbuster_api::restore::RestoreCause;
use parking_lot::Mutex;
use sqlx::PgConnection;
use tokio::time::{Instant, sleep, timeout};

use self::{
    inspection::DatabaseIdentity,
    marks::Mark,
    peers::{HEARTBEAT_INTERVAL, Heartbeat},
};
pub use self::{
    inspection::Inspection,
    marks::{CommitMarks, MarkWriter, delete_expired_marks},
    peers::Peers,
    reset::{adopt_after_move, reset_after_restore},
    runs::ServerRuns,
};
use crate::model::Result;

/// The shortest time between two heartbeats, however often the marks change.
const MIN_HEARTBEAT_INTERVAL: Duration = Duration::from_millis(50);
/// For reading the peers' marks before a new server is used. Without them, the marks that were last read are checked.
const PEER_READ_TIMEOUT: Duration = Duration::from_millis(300);

/// Why a connection must not be used.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::IntoStaticStr)]
pub enum Rejection {
    #[strum(to_string = "PostgreSQL is not answering")]
    Unavailable,
    #[strum(to_string = "PostgreSQL is read-only")]
    ReadOnly,
    #[strum(to_string = "PostgreSQL has `fsync` off")]
    NotDurable,
    #[strum(to_string = "the database was restored, lost commits or is a copy")]
    NeedsReset(RestoreCause),
    #[strum(to_string = "the database was reset after a restore, so this node must start again")]
    Renamed,
}

pub struct Continuity {
    pub deployment: String,
    pub marks: Arc<CommitMarks>,
    pub runs: Arc<ServerRuns>,
    peers: Peers,
    peer_marks: Mutex<Vec<Mark>>,
    /// Without its marks, which are added when it is published.
    heartbeat: Mutex<Heartbeat>,
}

impl Continuity {
    pub fn new(deployment: &str, peers: Peers) -> Self {
        Self {
            deployment: deployment.to_owned(),
            marks: Arc::default(),
            runs: Arc::default(),
            peers,
            peer_marks: Mutex::default(),
            heartbeat: Mutex::new(Heartbeat { node: rand::random(), ..Heartbeat::default() }),
        }
    }

    /// The outer error is a failed statement.
    pub async fn verify(&self, connection: &mut PgConnection) -> sqlx::Result<Result<(), Rejection>> {
        let mut inspection = self.inspect(connection).await?;
        if inspection.is_read_only {
            return Ok(Err(Rejection::ReadOnly));
        }
        if !inspection.is_durable {
            return Ok(Err(Rejection::NotDurable));
        }
        if self.get_verified_database() != Some(inspection.identity) {
            let _ = timeout(PEER_READ_TIMEOUT, self.refresh_peer_marks()).await;
            inspection = self.inspect(connection).await?;
        }
        if inspection.name != self.deployment {
            return Ok(Err(Rejection::Renamed));
        }
        if let Some(cause) = inspection.get_restore_cause() {
            return Ok(Err(Rejection::NeedsReset(cause)));
        }
        self.runs.sync(connection, &inspection).await?;
        let mut heartbeat = self.heartbeat.lock();
        heartbeat.database = Some(inspection.identity);
        heartbeat.verification_count += 1;
        Ok(Ok(()))
    }

    async fn inspect(&self, connection: &mut PgConnection) -> sqlx::Result<Inspection> {
        let mut expected_marks = self.marks.to_vec();
        expected_marks.extend_from_slice(&self.peer_marks.lock());
        Inspection::read(connection, &expected_marks).await
    }

    fn get_verified_database(&self) -> Option<DatabaseIdentity> {
        self.heartbeat.lock().database
    }

    /// Tells the peers, with the next heartbeat, that this node uses no database.
    pub fn clear_verified_database(&self) {
        self.heartbeat.lock().database = None;
    }

    async fn refresh_peer_marks(&self) -> Result<()> {
        let marks = self.peers.get_marks().await?;
        *self.peer_marks.lock() = marks;
        Ok(())
    }

    pub async fn publish_heartbeat(&self) -> Result<()> {
        let heartbeat = Heartbeat { marks: self.marks.to_vec(), ..self.heartbeat.lock().clone() };
        self.peers.publish(&heartbeat).await
    }

    /// Publishes each new mark within 50 ms, and reads the peers' marks twice a second.
    pub async fn exchange_heartbeats(self: Arc<Self>) -> Result<()> {
        loop {
            self.refresh_peer_marks().await?;
            let next_read = Instant::now() + HEARTBEAT_INTERVAL;
            while Instant::now() < next_read {
                self.publish_heartbeat().await?;
                sleep(MIN_HEARTBEAT_INTERVAL).await;
                let _ = tokio::time::timeout_at(next_read, self.marks.changed.notified()).await;
            }
        }
    }
}
