//! Whether this node can do its role's work. One task looks, so any number of probes costs the servers nothing.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::RwLock;
use tokio::time::sleep;

use super::Services;
use crate::{
    infra::{settings::NodeRole, tasks::Tasks},
    model::Result,
    queue::Publisher,
};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// It is refreshed twice a second.
const CATALOGUE_STALE_AFTER: Duration = Duration::from_secs(5);

pub struct Readiness {
    services: Arc<Services>,
    publisher: Arc<Publisher>,
    faults: RwLock<Vec<&'static str>>,
    is_draining: AtomicBool,
}

impl Readiness {
    pub async fn start(services: &Arc<Services>, publisher: &Arc<Publisher>, tasks: &Tasks) -> Arc<Self> {
        let readiness = Arc::new(Self {
            services: services.clone(),
            publisher: publisher.clone(),
            faults: RwLock::default(),
            is_draining: false.into(),
        });
        readiness.look().await;
        let looking = readiness.clone();
        tasks.keep_running("check of readiness", move || looking.clone().keep_looking());
        readiness
    }

    /// `None` if the node is ready.
    pub fn why_not(&self) -> Option<String> {
        if self.is_draining.load(Relaxed) {
            return Some("the node is stopping".into());
        }
        Some(self.faults.read().join("; ")).filter(|faults| !faults.is_empty())
    }

    pub fn begin_draining(&self) {
        self.is_draining.store(true, Relaxed);
    }

    async fn keep_looking(self: Arc<Self>) -> Result<()> {
        loop {
            sleep(LOOK_EVERY).await;
            self.look().await;
        }
    }

    async fn look(&self) {
        let Services { gates, catalog, settings, pulse, .. } = &*self.services;
        let (redis, locks) = tokio::join!(gates.probe_purchase(), self.lock_fault());
        let is_stale = settings.role != NodeRole::Worker && catalog.age() > CATALOGUE_STALE_AFTER;
        let faults = [
            pulse.get_rejection().map(<&str>::from),
            redis.is_err().then_some("Redis takes no writes, or cannot run the purchase script"),
            (!self.publisher.is_up()).then_some("RabbitMQ takes no messages"),
            is_stale.then_some("the catalogue in memory is stale"),
            locks,
        ];
        let faults = Vec::from_iter(faults.into_iter().flatten());
        if std::mem::replace(&mut *self.faults.write(), faults.clone()) != faults {
            if faults.is_empty() {
                tracing::info!("the node is ready again");
            } else {
                tracing::warn!("the node is not ready: {}", faults.join("; "));
            }
        }
    }

    /// Selling needs no lock, so a node that sells stays in service without them.
    async fn lock_fault(&self) -> Option<&'static str> {
        if self.services.settings.role != NodeRole::Worker {
            return None;
        }
        let nodes = self.services.locks.nodes_up().await;
        let down = nodes.iter().filter(|&up| !up).count();
        (down > 0 && 2 * down >= nodes.len()).then_some("too few lock nodes answer")
    }
}
