//! A node: the API, the consumers and the cron jobs, wired together.

mod client_stream;
mod conversation;
mod eager;
mod http;
mod tls;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use futures::{
    FutureExt,
    future::{BoxFuture, OptionFuture},
};
use tokio::time::Instant;
use tokio_cron_scheduler::JobScheduler;

use crate::{
    api::{Audience, Parts, Site},
    consumers,
    infra::{
        settings::{NodeRole, Settings},
        tasks::Tasks,
    },
    jobs, model,
    queue::Publisher,
    workflows::{
        Services, doctor,
        live::Live,
        metrics::{Metrics, Places},
        protecting, queue_repair, queueing,
        readiness::Readiness,
        rebuild,
        rehearsing::Rehearser,
    },
};

const LOAD_EVERY: Duration = Duration::from_secs(1);
const RESTART_TIMEOUT: Duration = Duration::from_secs(60);
const RESTART_RETRY_INTERVAL: Duration = Duration::from_millis(200);

pub struct Node {
    pub address: SocketAddr,
    pub admin_address: Option<SocketAddr>,
    pub services: Arc<Services>,
    pub publisher: Arc<Publisher>,
    pub readiness: Arc<Readiness>,
    pub places: Places,
    live: Arc<Live>,
    rehearser: Arc<Rehearser>,
    server: http::Server,
    scheduler: Option<JobScheduler>,
    tasks: Tasks,
}

impl Node {
    /// Returns once the node answers. Starting one changes nothing about a running sale.
    pub async fn start(settings: Settings) -> Result<Self> {
        let (listener, address) = http::listen(settings.listen, "listen")?;
        let for_staff = settings.staff_address().map(|address| http::listen(address, "admin_listen"));
        let (staff_listener, admin_address) = for_staff.transpose()?.unzip();
        let certificate = OptionFuture::from(settings.tls.clone().map(tls::Certificate::load)).await.transpose()?;

        doctor::check_before_start(&settings).await?;
        let (services, tasks) = (Services::connect(settings).await?, Tasks::default());
        let settings = &services.settings;
        services.locks.name_this_node(crate::workflows::live::name_of(address));
        services.locks.check().await.context("cannot take a lock")?;
        let publisher = Arc::new(Publisher::start(services.queues.clone(), &tasks).await?);
        queue_repair::start(&services, &publisher, &tasks);
        follow_the_ledger(&services, &tasks).await?;
        let continuity = services.pulse.continuity.clone();
        continuity.publish_heartbeat().await?;
        tasks.keep_running("exchange of commit marks", move || continuity.clone().exchange_heartbeats());
        let rebuild_services = services.clone();
        tasks.keep_running("rebuild queue", move || rebuild::process_rebuild_queue(rebuild_services.clone()));

        let readiness = Readiness::start(&services, &publisher, &tasks).await;
        let jobs = jobs::all(publisher.clone(), readiness.clone());
        let scheduler = if settings.role == NodeRole::Api {
            jobs::announce(&jobs, &services);
            None
        } else {
            consumers::start(&services, &tasks)?;
            Some(jobs::start(jobs, &services, &tasks).await?)
        };
        let live = Live::start(&services, &publisher, address, &tasks);
        let rehearser = Rehearser::new(&services, settings.url_of(address));

        let places = Places::new(http::affordable(settings.max_connections, staff_listener.is_some()));
        let metrics = Metrics::new(&services, &live, &readiness, places.clone());
        let parts = Parts::new(&services, &publisher, &live, &rehearser, &readiness, metrics);
        let server = http::Server::new(certificate.map(|certificate| certificate.acceptor(&tasks)).transpose()?);
        let audience = match (settings.role, admin_address) {
            (NodeRole::Worker, _) => Audience::Monitors,
            (_, Some(_)) => Audience::Buyers,
            (_, None) => Audience::Everyone,
        };
        server.serve(listener, Site::new(&parts, audience), &places);
        if let Some(listener) = staff_listener {
            server.serve(listener, Site::new(&parts, Audience::Staff), &Places::new(http::MAX_STAFF_CONNECTIONS));
        }
        Ok(Self {
            address,
            admin_address,
            services,
            publisher,
            readiness,
            places,
            live,
            rehearser,
            server,
            scheduler,
            tasks,
        })
    }

    pub fn url(&self) -> String {
        self.services.settings.url_of(self.address)
    }

    pub fn admin_url(&self) -> Option<String> {
        self.admin_address.map(|address| self.services.settings.url_of(address))
    }

    /// Tells the load balancers first. Then it answers the requests in flight, whose verdicts need the rest of the node.
    pub async fn stop(self) {
        self.readiness.begin_draining();
        self.rehearser.abandon().await;
        tokio::time::sleep(self.services.settings.shutdown_delay).await;
        self.shut_down().await;
    }

    /// Replaces this node with a new one on the same addresses, after the database was reset under a new deployment
    /// name. Everything in the old node's memory belongs to the old name.
    pub async fn restart(self) -> Result<Self> {
        let settings =
            Settings { listen: self.address, admin_listen: self.admin_address, ..self.services.settings.clone() };
        self.readiness.begin_draining();
        // Its listeners close at once, and its requests in flight end beside the new node.
        tokio::spawn(self.shut_down());
        let deadline = Instant::now() + RESTART_TIMEOUT;
        loop {
            tokio::time::sleep(RESTART_RETRY_INTERVAL).await;
            match Self::start(settings.clone()).await {
                Err(error) if Instant::now() < deadline => tracing::debug!("the node cannot restart yet: {error:#}"),
                started => return started.context("cannot restart after the database was reset"),
            }
        }
    }

    async fn shut_down(mut self) {
        self.live.end_streams();
        self.server.stop().await;
        if let Some(scheduler) = &mut self.scheduler
            && let Err(error) = scheduler.shutdown().await
        {
            tracing::warn!("the scheduler did not stop cleanly: {error}");
        }
        let continuity = &self.services.pulse.continuity;
        self.tasks.stop_after(async { _ = tokio::join!(self.live.finish(), continuity.publish_heartbeat()) }).await;
        self.services.pulse.stop();
    }
}

/// Loads what a node keeps in memory, and keeps it current.
async fn follow_the_ledger(services: &Arc<Services>, tasks: &Tasks) -> Result<()> {
    services.catalog.refresh().await?;
    services.catalog.follow(tasks);
    services.limits.refresh().await?;
    protecting::follow(services, tasks);
    services.accounts.load_sign_outs().await?;
    let following = services.clone();
    tasks.keep_running("list of sign-outs", move || {
        follow(following.clone(), |services| services.accounts.load_sign_outs().boxed())
    });
    services.images.evict_deleted().await?;
    let following = services.clone();
    tasks.keep_running("image cache eviction", move || {
        follow(following.clone(), |services| services.images.evict_deleted().boxed())
    });
    services.shop.load().await?;
    let following = services.clone();
    tasks.keep_running("shop's settings", move || follow(following.clone(), |services| services.shop.load().boxed()));
    let following = services.clone();
    tasks.keep_running("copies of the lines", move || queueing::follow(following.clone()));
    let api_keys = services.accounts.api_keys.clone();
    api_keys.load().await?;
    let pulse = services.pulse.clone();
    tasks.keep_running("list of API keys", move || api_keys.clone().follow(pulse.clone()));
    Ok(())
}

async fn follow(services: Arc<Services>, load: fn(&Services) -> BoxFuture<model::Result<()>>) -> model::Result<()> {
    loop {
        tokio::time::sleep(LOAD_EVERY).await;
        services.pulse.attend(load(&services)).await?;
    }
}
