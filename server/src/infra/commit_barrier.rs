//! Covers commits that have no mark of their own with a later mark, which concurrent callers share.

use std::sync::Arc;

use anyhow::anyhow;
use sqlx::postgres::PgConnectOptions;
use tokio::sync::oneshot;

use super::{batcher::Batcher, continuity::ServerRuns, database, pulse::Pulse};
use crate::model::{Error, Result};

const MAX_BATCH_SIZE: usize = 65_536;

#[derive(Clone)]
pub struct CommitBarrier {
    /// Each caller's channel is answered once a mark is committed, and dropped if that fails.
    batcher: Arc<Batcher<oneshot::Sender<()>>>,
    runs: Arc<ServerRuns>,
}

impl CommitBarrier {
    pub fn start(options: &PgConnectOptions, watchdog: &Pulse) -> Self {
        // A connection of its own, so that a finished request does not queue for the pool a second time.
        let pool = database::pool(options, 1, watchdog);
        let writer = watchdog.continuity.marks.create_writer();
        let runs = watchdog.continuity.runs.clone();
        let watchdog = watchdog.clone();
        let batcher = Batcher::spawn(MAX_BATCH_SIZE, move |callers: Vec<oneshot::Sender<()>>| {
            let (pool, writer, watchdog) = (pool.clone(), writer.clone(), watchdog.clone());
            async move {
                let commit_mark = async { Ok(writer.commit(pool.begin().await?).await?) };
                if watchdog.attend(commit_mark).await.is_ok() {
                    callers.into_iter().for_each(|caller| _ = caller.send(()));
                }
            }
        });
        Self { batcher: Arc::new(batcher), runs }
    }

    /// Call it before the first commit that is to be covered.
    pub fn begin(&self) -> PendingMark<'_> {
        PendingMark { barrier: self, run_number: self.runs.get_current_number() }
    }

    /// Requests a mark without waiting for it.
    pub fn request_mark(&self) {
        self.batcher.submit(oneshot::channel().0);
    }
}

pub struct PendingMark<'a> {
    barrier: &'a CommitBarrier,
    run_number: i64,
}

impl PendingMark<'_> {
    /// After `Ok`, the loss of any commit made since [`CommitBarrier::begin`] is detected.
    pub async fn commit(self) -> Result<()> {
        let (sender, committed) = oneshot::channel();
        self.barrier.batcher.submit(sender);
        // A mark on another server proves nothing about a commit on the previous one.
        if committed.await.is_ok() && self.barrier.runs.get_current_number() == self.run_number {
            return Ok(());
        }
        Err(Error::unavailable(anyhow!("PostgreSQL failed or restarted before the commit mark was written")))
    }
}
