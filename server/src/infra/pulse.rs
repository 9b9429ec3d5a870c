//! The database watchdog: one connection that verifies the database four times a second.
//!
//! A frozen server, or a firewall that drops packets, causes no error: a query just waits. A timeout short enough to
//! help would also cancel slow queries. So only this connection has a short timeout, and its expiry aborts all waits.
//! The same happens when the database becomes read-only or turns out to have lost commits.

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use sqlx::{Connection, PgConnection, postgres::PgConnectOptions};
use tokio::{
    sync::watch,
    time::{Instant, error::Elapsed, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    continuity::{self, Continuity, Rejection},
    session::configure_session,
};
use crate::model::{Error, Result};

const CHECK_INTERVAL: Duration = Duration::from_millis(250);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(2);
/// For a connection that dies alone, while the watchdog's own connection works.
const WORK_TIMEOUT: Duration = Duration::from_secs(120);
/// A reset updates every open listing, and waits for their row locks.
const RESET_TIMEOUT: Duration = Duration::from_secs(30);
const SESSION_SETTINGS: [(&str, &str); 2] = [("idle_in_transaction_session_timeout", "5s"), ("jit", "off")];

#[derive(Clone)]
pub struct Pulse {
    pub continuity: Arc<Continuity>,
    /// Distinguishes this process's sessions from those of other nodes.
    pub application_name: String,
    last_abort: watch::Sender<Option<Instant>>,
    rejection: watch::Sender<Option<Rejection>>,
    task: Arc<AbortOnDropHandle<()>>,
}

impl Pulse {
    /// The caller has just verified the database.
    pub fn start(options: &PgConnectOptions, continuity: Arc<Continuity>) -> Self {
        let application_name = format!("doorbuster {:016x}", rand::random::<u64>());
        let monitor = Monitor {
            options: options.clone().application_name(&application_name),
            continuity: continuity.clone(),
            last_abort: watch::Sender::new(None),
            rejection: watch::Sender::new(None),
        };
        Self {
            continuity,
            application_name,
            last_abort: monitor.last_abort.clone(),
            rejection: monitor.rejection.clone(),
            task: Arc::new(AbortOnDropHandle::new(tokio::spawn(monitor.run()))),
        }
    }

    pub fn stop(&self) {
        self.task.abort();
    }

    /// Returns why the database is unusable, as of the last check.
    pub fn get_rejection(&self) -> Option<Rejection> {
        *self.rejection.borrow()
    }

    pub async fn wait_until_usable(&self) {
        let _ = self.rejection.subscribe().wait_for(Option::is_none).await;
    }

    /// Returns once the database has been reset under a new deployment name. No connection is accepted after that.
    pub async fn wait_for_rename(&self) {
        let _ = self.rejection.subscribe().wait_for(|rejection| *rejection == Some(Rejection::Renamed)).await;
    }

    /// Whether a connection of this age was open at the last abort, and so may be dead or lead to the wrong server.
    pub fn outdates(&self, age: Duration) -> bool {
        self.last_abort.borrow().is_some_and(|aborted_at| age > aborted_at.elapsed())
    }

    /// Drops `work` at the next abort. What it was committing may or may not be committed.
    pub async fn unless_silent<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut aborts = self.last_abort.subscribe();
        tokio::select! {
            biased;
            done = work => Ok(done),
            _ = aborts.changed() => {
                Err(Error::unavailable(anyhow!(self.get_rejection().unwrap_or(Rejection::Unavailable))))
            }
        }
    }

    /// Runs `work` with a 120 s timeout, and aborts it if PostgreSQL is unresponsive.
    pub async fn attend<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let done = self.unless_silent(timeout(WORK_TIMEOUT, work)).await?;
        done.map_err(|_| Error::unavailable(anyhow!("it took more than {WORK_TIMEOUT:?}")))?
    }
}

struct Monitor {
    options: PgConnectOptions,
    continuity: Arc<Continuity>,
    last_abort: watch::Sender<Option<Instant>>,
    rejection: watch::Sender<Option<Rejection>>,
}

impl Monitor {
    async fn run(self) {
        let mut was_unresponsive = false;
        loop {
            let outcome = self.monitor_connection().await;
            let rejection = match outcome {
                Ok(Ok(rejection)) => rejection,
                Ok(Err(_)) | Err(_) => Rejection::Unavailable,
            };
            self.continuity.clear_verified_database();
            let previous = self.rejection.send_replace(Some(rejection));
            let is_unresponsive = outcome.is_err();
            if is_unresponsive && !(was_unresponsive && previous.is_some()) {
                tracing::warn!("PostgreSQL did not respond within {RESPONSE_TIMEOUT:?}, so its connections are closed");
            }
            was_unresponsive = is_unresponsive;
            // A broken connection aborts nothing, because every other connection reports its own error.
            if is_unresponsive || (rejection != Rejection::Unavailable && previous != Some(rejection)) {
                self.last_abort.send_replace(Some(Instant::now()));
            }
            if rejection == Rejection::Renamed {
                return;
            }
            sleep(CHECK_INTERVAL).await;
        }
    }

    /// Verifies the database over a new connection until a check rejects it, fails or times out.
    async fn monitor_connection(&self) -> Result<sqlx::Result<Rejection>, Elapsed> {
        let mut connection = match timeout(RESPONSE_TIMEOUT, self.connect()).await? {
            Ok(connection) => connection,
            Err(error) => return Ok(Err(error)),
        };
        let mut is_first_check = true;
        loop {
            match timeout(RESPONSE_TIMEOUT, self.continuity.verify(&mut connection)).await? {
                Ok(Ok(())) => drop(self.rejection.send_replace(None)),
                // An older connection may lead to a former primary that the endpoint has left, which is not to be reset.
                Ok(Err(Rejection::NeedsReset(cause))) if is_first_check => {
                    let reset = continuity::reset_after_restore(&mut connection, &self.continuity.deployment, cause);
                    return Ok(timeout(RESET_TIMEOUT, reset).await?.map(|()| Rejection::Renamed));
                }
                Ok(Err(rejection)) => return Ok(Ok(rejection)),
                Err(error) => return Ok(Err(error)),
            }
            is_first_check = false;
            sleep(CHECK_INTERVAL).await;
        }
    }

    /// After an abort it also ends this process's earlier transactions. PostgreSQL never learned that they were
    /// abandoned, and each would hold a listing's row lock in turn until it timed out.
    async fn connect(&self) -> sqlx::Result<PgConnection> {
        let mut connection = PgConnection::connect_with(&self.options).await?;
        configure_session(&mut connection, &SESSION_SETTINGS).await?;
        let last_abort = *self.last_abort.borrow();
        if let Some(aborted_at) = last_abort {
            let query = sqlx::query(
                "select pg_terminate_backend(pid) from pg_stat_activity
                 where application_name = current_setting('application_name') and pid <> pg_backend_pid()
                   and xact_start < now() - make_interval(secs => $1)",
            );
            if let Err(error) = query.bind(aborted_at.elapsed().as_secs_f64()).execute(&mut connection).await {
                tracing::warn!("abandoned transactions are left to time out: {error}");
            }
        }
        Ok(connection)
    }
}
