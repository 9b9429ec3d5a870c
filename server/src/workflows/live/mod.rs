//! Live figures: what this node counts and reports, and what it shows of all nodes to those who watch.

mod feed;
mod reading;
mod stock;
mod traffic;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use chrono::Utc;
use doorbuster_api::Time;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use self::feed::Feed;
use super::Services;
use crate::{
    infra::tasks::Tasks,
    meter::{Beat, Step},
    model::Result,
    queue::Publisher,
};

const SAVE_EVERY: Duration = Duration::from_secs(1);
/// How long a stopping node tries to hand in its last counts.
const LAST_WORDS_LIMIT: Duration = Duration::from_secs(3);

pub struct Live {
    services: Arc<Services>,
    publisher: Arc<Publisher>,
    node: u64,
    name: String,
    started_at: Time,
    /// The last step that is in the meter's history.
    sampled: watch::Sender<Step>,
    feed: Feed,
    stopping: CancellationToken,
}

impl Live {
    pub fn start(
        services: &Arc<Services>,
        publisher: &Arc<Publisher>,
        address: SocketAddr,
        tasks: &Tasks,
    ) -> Arc<Self> {
        let live = Arc::new(Self {
            services: services.clone(),
            publisher: publisher.clone(),
            node: rand::random(),
            name: name_of(address),
            started_at: Utc::now(),
            sampled: watch::Sender::new(Step::latest()),
            feed: Feed::default(),
            stopping: CancellationToken::new(),
        });
        // Each has a task of its own, so that a server that hangs holds up only what needs it.
        let [sampling, beating, saving, feeding] = [(); 4].map(|()| live.clone());
        tasks.keep_running("sampling of answers", move || sampling.clone().keep_sampling());
        tasks.keep_running("heartbeat", move || beating.clone().keep_beating());
        tasks.keep_running("saving of outcomes", move || saving.clone().keep_saving());
        tasks.keep_running("live feed", move || feeding.clone().keep_feeding());
        live
    }

    /// Ends the streams, which would keep their connections open for ever.
    pub fn end_streams(&self) {
        self.stopping.cancel();
    }

    /// Hands in the last counts, once the last purchase is answered.
    pub async fn finish(&self) {
        self.sample();
        let (Services { meter, ledger, board, .. }, beat) = (&*self.services, self.beat());
        let handed_in =
            timeout(LAST_WORDS_LIMIT, async { tokio::join!(meter.save(ledger), board.post(self.node, &beat)) }).await;
        if !matches!(handed_in, Ok((Ok(()), _))) {
            tracing::warn!("the last counts of purchase answers could not be saved");
        }
    }

    fn sample(&self) {
        let step = Step::latest();
        self.services.meter.sample(step);
        self.sampled.send_replace(step);
    }

    fn beat(&self) -> Beat {
        let step = *self.sampled.borrow();
        Beat {
            node: self.node,
            name: self.name.clone(),
            started_at: self.started_at,
            has_broker: self.publisher.is_up(),
            stopping: self.stopping.is_cancelled(),
            step,
            history: self.services.meter.history(),
        }
    }

    async fn keep_sampling(self: Arc<Self>) -> Result<()> {
        loop {
            Step::wait_for_next(Duration::ZERO).await;
            self.sample();
            let catalog = self.services.catalog.snapshot();
            self.services.meter.keep_listings(|listing| catalog.listings.contains_key(&listing));
        }
    }

    async fn keep_beating(self: Arc<Self>) -> Result<()> {
        let mut sampled = self.sampled.subscribe();
        loop {
            self.services.board.post(self.node, &self.beat()).await?;
            let _ = sampled.changed().await;
        }
    }

    async fn keep_saving(self: Arc<Self>) -> Result<()> {
        loop {
            sleep(SAVE_EVERY).await;
            self.services.pulse.attend(self.services.meter.save(&self.services.ledger)).await?;
        }
    }
}

/// A node that listens on every address is told from the others by its machine's name.
pub fn name_of(address: SocketAddr) -> String {
    match std::fs::read_to_string("/etc/hostname") {
        Ok(host) if address.ip().is_unspecified() => format!("{}:{}", host.trim(), address.port()),
        _ => address.to_string(),
    }
}
