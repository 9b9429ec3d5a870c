//! Cron jobs. Every node schedules them, and Redlock picks the one that runs each tick.

use std::{
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use doorbuster_api::locks::JobRun;
use futures::{FutureExt, future::BoxFuture};
use tokio::sync::Mutex;
use tokio_cron_scheduler::JobScheduler;

use crate::{
    infra::tasks::Tasks,
    model::Result,
    queue::Publisher,
    workflows::{
        Services, announcing, queueing, readiness::Readiness, rebuild, reconcile, restoring, settling, tidying,
    },
};

pub const EVERY_SECOND: &str = "* * * * * *";

pub struct Job {
    name: &'static str,
    /// With seconds, in UTC.
    schedule: &'static str,
    run: Box<dyn Fn(Arc<Services>) -> BoxFuture<'static, Result<()>> + Send + Sync>,
    /// Held during a run, because the scheduler lets runs overlap. It keeps the last failure, to log each once.
    last_failure: Mutex<Option<String>>,
}

impl Job {
    pub fn new<Run>(
        name: &'static str,
        schedule: &'static str,
        run: impl Fn(Arc<Services>) -> Run + Send + Sync + 'static,
    ) -> Self
    where
        Run: Future<Output = Result<()>> + Send + 'static,
    {
        Self { name, schedule, run: Box::new(move |services| run(services).boxed()), last_failure: Mutex::default() }
    }

    async fn tick(self: Arc<Self>, services: Arc<Services>) {
        let Ok(mut last_failure) = self.last_failure.try_lock() else { return };
        let (started_at, started) = (Utc::now(), Instant::now());
        let Some(lease) = services.locks.acquire(&format!("job:{}", self.name), Duration::ZERO).await.transpose()
        else {
            return;
        };
        let failure = match &lease {
            Ok(_) => match AssertUnwindSafe(async { services.pulse.attend((self.run)(services.clone())).await })
                .catch_unwind()
                .await
            {
                Ok(result) => result.err().map(|error| error.to_string()),
                Err(_) => Some("it panicked".to_owned()),
            },
            Err(no_lock) => Some(no_lock.to_string()),
        };
        drop(lease);
        if let Some(failure) = failure.as_ref().filter(|_| failure != *last_failure) {
            tracing::warn!("the {} job failed and will run again: {failure}", self.name);
        }
        last_failure.clone_from(&failure);
        let run = JobRun {
            node: services.locks.holder(),
            started_at,
            took_ms: started.elapsed().as_millis() as u32,
            failure,
        };
        if let Err(error) = services.locks.job_runs.record(self.name, &run).await {
            tracing::debug!("a run of the {} job was not recorded: {error}", self.name);
        }
    }
}

pub fn all(publisher: Arc<Publisher>, readiness: Arc<Readiness>) -> Vec<Job> {
    vec![
        Job::new("warm-up", EVERY_SECOND, |services| async move {
            rebuild::tend_gates(&services, None, Duration::ZERO).await
        }),
        Job::new("expiry", EVERY_SECOND, |services| async move {
            skip_if_unconfirmed(&services, settling::expire_overdue(&services)).await
        }),
        Job::new("reconciliation", EVERY_SECOND, move |services| {
            let publisher = publisher.clone();
            async move { reconcile::send_markers(&services, &publisher).await }
        }),
        Job::new("admission", EVERY_SECOND, move |services| {
            let is_node_ready = readiness.why_not().is_none();
            async move { queueing::admit(&services, is_node_ready).await }
        }),
        Job::new("events", EVERY_SECOND, |services| async move {
            skip_if_unconfirmed(&services, announcing::run(&services)).await
        }),
        Job::new("tidying", "0 17 * * * *", |services| async move { tidying::run(&services).await }),
    ]
}

/// Runs `job` unless a restore is unconfirmed. The expiry job later counts the skipped time as downtime.
async fn skip_if_unconfirmed(services: &Services, job: impl Future<Output = Result<()>>) -> Result<()> {
    if restoring::is_unconfirmed(&services.ledger).await? { Ok(()) } else { job.await }
}

/// Lets this node list the jobs for staff, whoever runs them.
pub fn announce(jobs: &[Job], services: &Services) {
    jobs.iter().for_each(|job| services.locks.job_runs.add_job(job.name, job.schedule));
}

/// Runs the jobs until `tasks` stop. A tick that the scheduler fires after that does nothing.
pub async fn start(jobs: Vec<Job>, services: &Arc<Services>, tasks: &Tasks) -> anyhow::Result<JobScheduler> {
    announce(&jobs, services);
    let scheduler = JobScheduler::new().await?;
    for job in jobs.into_iter().map(Arc::new) {
        let (services, tasks) = (services.clone(), tasks.clone());
        let cron =
            tokio_cron_scheduler::Job::new(job.schedule, move |_, _| tasks.spawn(job.clone().tick(services.clone())));
        scheduler.add(cron?).await?;
    }
    scheduler.start().await?;
    Ok(scheduler)
}
