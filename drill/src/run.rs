//! Runs one seed from start to verdict.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use doorbuster::{infra::settings::Addresses, stack::Folder};
use doorbuster_api::client::Client;
use futures::{
    FutureExt,
    future::{join_all, try_join_all},
};
use tempfile::TempDir;
use tokio::time::{Instant, sleep};

use crate::{
    Fault, Outcome, Plan,
    check::{self, Ledger, LossyFailover, pace},
    crowd::{Crowd, Desk, closing, line::Queuers, operator, sign_ups},
    faults::{CloneFault, CloneVariant, ReplicationFaults, Stage},
    history::History,
    inbox::Inbox,
    nodes::{self, SERVING},
    sale::Deployment,
    servers::Servers,
};

/// Dropping it, or a run that is under way, ends every process.
pub struct Drill {
    binary: PathBuf,
    folder: PathBuf,
    patience: Duration,
    servers: Option<Servers>,
}

impl Drill {
    /// What has not healed within `patience` is taken to be broken for ever.
    pub fn new(binary: &Path, folder: &Path, patience: Duration) -> Result<Self> {
        ensure!(binary.is_file(), "there is no doorbuster program at {}", binary.display());
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        doorbuster::infra::install_tls_provider();
        Ok(Self { binary: binary.to_owned(), folder: folder.to_owned(), patience, servers: None })
    }

    /// An error means that the drill itself could not go on.
    pub async fn run(&mut self, plan: &Plan) -> Result<Outcome> {
        // They are put back only after a run that left them whole.
        let servers = match self.servers.take().filter(|servers| servers.engine == plan.engine) {
            Some(servers) => servers,
            None => Servers::start(plan.engine, &self.folder).await?,
        };
        let scene = TempDir::with_prefix_in(format!("seed-{}-", plan.seed), &self.folder)?;
        let played = self.play(plan, &servers, &Folder::at(scene.path())?).await;
        let (history, failovers, ledger) = match played {
            Ok(played) => played,
            Err(error) => return Err(error.context(format!("see {}", keep(scene, &servers)?.display()))),
        };
        let (pace, late) = pace::check(&history, &failovers, &ledger);
        let mut outcome = Outcome {
            seed: plan.seed,
            engine: plan.engine,
            faults: plan.faults().collect(),
            requests: history.exchanges.len(),
            orders: ledger.orders.len(),
            payments: ledger.payments.len(),
            events: history.get_distinct_events().len(),
            places: history.line.sightings.len(),
            refused_claims: history.refused_claims.len(),
            pace,
            broken: check::promises(&history, &failovers, &ledger),
            late,
            command: plan.command(),
            kept_in: None,
        };
        if !outcome.passed() {
            fs::write(scene.path().join("history.json"), serde_json::to_vec_pretty(&history)?)?;
            fs::write(scene.path().join("ledger.json"), serde_json::to_vec_pretty(&ledger)?)?;
            fs::write(scene.path().join("failovers.json"), serde_json::to_vec_pretty(&failovers)?)?;
            outcome.kept_in = Some(keep(scene, &servers)?);
        }
        self.servers = Some(servers);
        Ok(outcome)
    }

    async fn play(
        &self,
        plan: &Plan,
        servers: &Servers,
        folder: &Folder,
    ) -> Result<(History, Vec<LossyFailover>, Ledger)> {
        servers.redis.wait_until_whole().await?;
        let addresses = Addresses {
            database_url: servers.new_database().await?,
            redis_url: servers.redis.url.clone(),
            lock_urls: servers.lock_nodes.iter().map(|node| node.url.clone()).collect(),
            amqp_url: servers.broker.members()[0].url.clone(),
        };
        let deployment = Arc::new(Deployment::create(&addresses, &servers.secret).await?);
        let nodes = nodes::start(&self.binary, folder, servers, &addresses, plan).await?;
        let clients = nodes[..SERVING].iter().map(|node| Client::direct(&node.url)).collect::<Result<Vec<_>, _>>()?;
        let offers = deployment.open_sale(&clients, plan.winners).await?;
        let inbox = Inbox::open().await?;
        deployment.subscribe(&clients[0], &inbox.url).await?;
        // In advance, so that a base backup does not delay its fault past the other one of a pair.
        let standby = match plan.faults().any(Fault::needs_standby) {
            true => Some(servers.get_primary().start_standby().await?),
            false => None,
        };
        let first_name = deployment.get_name();
        let line = deployment.open_line(&clients).await?;
        let desk = Desk::new(deployment.clone(), clients, offers, self.patience);

        let crowd = Crowd::default();
        let replication = ReplicationFaults {
            servers,
            nodes: &nodes,
            desk: &desk,
            crowd: &crowd,
            log_directory: folder,
            standby: standby.into(),
        };
        let clone = CloneFault {
            servers,
            desk: &desk,
            binary: &self.binary,
            directory: folder,
            addresses: &addresses,
            variant: CloneVariant::from_seed(plan.seed),
        };
        let stage = Stage::new(servers, &nodes, &desk, &crowd, replication, clone);
        let workload = async {
            let queuers = Queuers::arrive(&desk, line, plan.seed)?;
            rush_under_faults(plan, &stage, &crowd, &desk).await?;
            closing::close(&desk).await?;
            queuers.leave(&desk).await;
            sign_ups::use_all_tokens(&desk).await;
            closing::wait_for_events(&desk).await;
            anyhow::Ok(())
        };
        tokio::select! {
            result = workload => result?,
            never = operator::handle_restores(&desk) => match never {},
        }

        let mut history = History { webhook_requests: inbox.get_requests(), ..desk.history.lock().clone() };
        let ledger = desk.read_snapshot(&deployment.ledger).await?;
        join_all(nodes.iter().map(|node| node.process.kill())).await;
        for node in &nodes {
            history.refused_claims.extend(node.log_lines_with("the ledger refuses claim")?);
        }
        let later_names = history.restores.iter().map(|restore| &restore.deployment_name);
        for queue in later_names.chain([&first_name]).flat_map(|name| deployment.list_queues(name)) {
            servers.broker.delete_queue(&queue).await?;
        }
        let failovers = std::mem::take(&mut *desk.failovers.lock());
        Ok((history, failovers, ledger))
    }
}

/// The crowd keeps coming until selling has resumed.
async fn rush_under_faults(plan: &Plan, stage: &Stage<'_>, crowd: &Crowd, desk: &Arc<Desk>) -> Result<()> {
    let faults = async {
        try_join_all(plan.blows.iter().map(|&blow| stage.strike(blow))).await?;
        let deadline = Instant::now() + desk.patience;
        while pace::resume_ms(&desk.history.lock()).is_none() && Instant::now() < deadline {
            sleep(Duration::from_millis(200)).await;
        }
        sleep(Duration::from_millis(500)).await;
        crowd.go_home.cancel();
        Ok(())
    };
    let sign_ups = sign_ups::sign_up_buyers(desk, &crowd.go_home).map(Ok);
    tokio::try_join!(crowd.rush(desk, plan.seed), sign_ups, faults).map(drop)
}

/// Adds the servers' logs to the nodes'.
fn keep(scene: TempDir, servers: &Servers) -> Result<PathBuf> {
    for entry in fs::read_dir(servers.home.path())?.flatten() {
        if entry.path().extension().is_some_and(|ending| ending == "log") {
            fs::copy(entry.path(), scene.path().join(entry.file_name()))?;
        }
    }
    servers.get_primary().save_log(&scene.path().join("postgres.log"))?;
    Ok(scene.keep())
}
