//! Background tasks that end together.

use std::{
    collections::HashSet,
    future::pending,
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::anyhow;
use futures::FutureExt;
use tokio::{
    runtime::{Builder, Handle},
    sync::{RwLock, RwLockReadGuard},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::model::{Error, Result};

const RESTART_DELAY: Duration = Duration::from_millis(250);
/// A task that fails after running this long has a new trouble, even if the cause is an old one.
const NEW_TROUBLE_AFTER: Duration = Duration::from_secs(30);
const MAX_CAUSES: usize = 100;
/// How long stopping waits for work that is held to finish.
const FINISH_LIMIT: Duration = Duration::from_secs(5);

/// For heavy work that must not starve purchases.
pub fn half_the_cores() -> usize {
    (std::thread::available_parallelism().map_or(1, std::num::NonZero::get) / 2).max(1)
}

/// Runs `work`, and turns a panic in it into an internal error with the panic's message.
pub async fn catch_panic<T>(work: impl Future<Output = T>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Error::internal(anyhow!("panicked: {message}"))
    })
}

#[derive(Clone, Default)]
pub struct Tasks {
    stop: CancellationToken,
    running: TaskTracker,
    held: Arc<RwLock<()>>,
    /// Where the tasks run, if not on the caller's runtime.
    runtime: Option<Handle>,
}

impl Tasks {
    /// Runs `task` until it ends or [`Self::stop`] is called.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let runtime = self.runtime.clone().unwrap_or_else(Handle::current);
        self.running.spawn_on(self.stop.clone().run_until_cancelled_owned(task), &runtime);
    }

    /// For tasks that end with these, but have a thread of their own, so that they never queue behind requests.
    pub fn apart(&self, name: &str) -> std::io::Result<Self> {
        let (runtime, ended) = (Builder::new_current_thread().enable_all().build()?, CancellationToken::new());
        let (apart, until_dropped) =
            (Self { runtime: Some(runtime.handle().clone()), ..self.clone() }, ended.clone().drop_guard());
        self.spawn(pending().map(|()| drop(until_dropped)));
        std::thread::Builder::new().name(name.to_owned()).spawn(move || runtime.block_on(ended.cancelled()))?;
        Ok(apart)
    }

    /// Starts `task` again whenever it ends, fails or panics. A cause that repeats is logged once.
    pub fn keep_running<Task>(&self, name: &'static str, mut task: impl FnMut() -> Task + Send + 'static)
    where
        Task: Future<Output = Result<()>> + Send,
    {
        self.spawn(async move {
            let mut causes = HashSet::new();
            loop {
                let began = Instant::now();
                let cause = match catch_panic(async { task().await }).await.flatten() {
                    Ok(()) => "it ended".to_owned(),
                    Err(error) => error.to_string(),
                };
                if began.elapsed() > NEW_TROUBLE_AFTER || causes.len() == MAX_CAUSES {
                    causes.clear();
                }
                if causes.insert(cause.clone()) {
                    tracing::warn!("restarting the {name}: {cause}");
                }
                tokio::time::sleep(RESTART_DELAY).await;
            }
        });
    }

    /// Makes stopping wait, for a bounded time, until the guard is dropped. Once stopping has begun, it never returns.
    pub async fn hold(&self) -> RwLockReadGuard<'_, ()> {
        self.held.read().await
    }

    pub async fn stop(&self) {
        self.stop_after(async {}).await;
    }

    /// `last_words` come when the work that is held has finished, while the other tasks still run.
    pub async fn stop_after(&self, last_words: impl Future<Output = ()>) {
        let _finished = tokio::time::timeout(FINISH_LIMIT, self.held.write()).await;
        last_words.await;
        self.stop.cancel();
        self.running.close();
        self.running.wait().await;
    }
}
