//! The `doorbuster serve` processes of one seed, each with its own wires to the servers.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use doorbuster::{
    infra::settings::Addresses,
    stack::{Child, Folder, free_port},
};
use futures::future::try_join_all;
use nix::sys::signal::Signal;

use crate::{Fault, Plan, patience::until, servers::Servers, wire::Wire};

pub const SERVING: usize = 3;

pub struct Node {
    pub process: Child,
    pub url: String,
    /// To PostgreSQL, to RabbitMQ, and to Redis unless Sentinel or the Cluster names its address.
    pub wires: Vec<Wire>,
    log: PathBuf,
    clock: PathBuf,
}

/// The first [`SERVING`] take requests. If a fault needs a consumer, they do nothing else, and two workers follow.
pub async fn start(
    binary: &Path,
    folder: &Folder,
    servers: &Servers,
    direct: &Addresses,
    plan: &Plan,
) -> Result<Vec<Node>> {
    let has_workers = plan.faults().any(Fault::strikes_a_consumer);
    let roles: &[&str] = if has_workers { &["api", "api", "api", "worker", "worker"] } else { &["all"; SERVING] };
    let clock_library = plan.faults().any(|fault| fault == Fault::WrongClock).then(find_libfaketime).transpose()?;
    let start = async |place: usize| {
        let (wires, wired) = wire_up(servers, direct, place).await;
        let mut settings = wired.settings(&servers.secret);
        settings.extend(has_workers.then(|| ("role", roles[place].to_owned())));
        Node::start(binary, folder, &format!("node-{place}"), settings, wires, clock_library.as_deref()).await
    };
    // The first to subscribe is the active consumer of every queue.
    let consumer = if has_workers { SERVING } else { 0 };
    let first = start(consumer).await?;
    let mut nodes = try_join_all((0..roles.len()).filter(|&place| place != consumer).map(start)).await?;
    nodes.insert(consumer, first);
    Ok(nodes)
}

async fn wire_up(servers: &Servers, direct: &Addresses, place: usize) -> (Vec<Wire>, Addresses) {
    let mut members = Vec::from_iter(servers.broker.members().iter().map(|member| member.url.as_str()));
    members.rotate_left(place % servers.broker.members().len());
    let mut wires = vec![Wire::to(&direct.database_url).await, Wire::to_first_of(&members).await];
    let mut wired = Addresses { database_url: wires[0].url.clone(), amqp_url: wires[1].url.clone(), ..direct.clone() };
    if servers.redis.servers.len() == 1 {
        wires.push(Wire::to(&direct.redis_url).await);
        wired.redis_url = wires[2].url.clone();
    }
    (wires, wired)
}

pub fn find_libfaketime() -> Result<PathBuf> {
    let folders = ["/usr/lib", "/usr/lib64", "/usr/local/lib"].map(PathBuf::from).into_iter();
    let folders = folders.chain(fs::read_dir("/usr/lib")?.flatten().map(|entry| entry.path()));
    let found = folders.map(|folder| folder.join("faketime/libfaketimeMT.so.1")).find(|library| library.exists());
    found.context("a wrong clock needs libfaketime; on Debian or Ubuntu, run `apt-get install libfaketime`")
}

impl Node {
    /// Starts `binary` with `settings` on a free port, and waits until it responds. Its log is in `directory`.
    pub async fn start(
        binary: &Path,
        directory: &Folder,
        name: &str,
        mut settings: Vec<(&str, String)>,
        wires: Vec<Wire>,
        clock_library: Option<&Path>,
    ) -> Result<Self> {
        let listen = format!("127.0.0.1:{}", free_port()?);
        settings.extend([
            ("listen", listen.clone()),
            ("payment_grace", "0s".into()),
            ("registration", "true".into()),
            ("webhook_networks", "127.0.0.1".into()),
        ]);
        let clock = directory.path().join(format!("{name}.clock"));
        let mut command = Command::new(binary);
        command.arg("serve").env_clear();
        command.envs(settings.iter().map(|(name, value)| (format!("DOORBUSTER_{}", name.to_uppercase()), value)));
        if let Some(library) = clock_library {
            fs::write(&clock, "+0")?;
            command.env("LD_PRELOAD", library).env("FAKETIME_TIMESTAMP_FILE", &clock);
            command.envs([("FAKETIME_CACHE_DURATION", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
        }
        let process = Child::start(name, directory, command, Signal::SIGTERM)?;
        let node = Self { process, url: format!("http://{listen}"), wires, log: directory.log(name), clock };
        node.wait_until_up().await.map(|()| node)
    }

    pub fn get_postgres_proxy(&self) -> &Wire {
        &self.wires[0]
    }

    pub async fn wait_until_up(&self) -> Result<()> {
        let http = reqwest::Client::builder().no_proxy().build()?;
        until(&format!("the node answers; see {}", self.log.display()), || async {
            Ok(http.get(format!("{}/healthz", self.url)).send().await?.error_for_status().map(drop)?)
        })
        .await
    }

    /// Returns once the node tells that time.
    pub async fn set_clock(&self, minutes_off: i64) -> Result<()> {
        let draft = self.clock.with_extension("draft");
        fs::write(&draft, format!("{minutes_off:+}m"))?;
        fs::rename(draft, &self.clock)?;
        let client = doorbuster_api::client::Client::direct(&self.url)?;
        until("the node's clock is set", || async {
            let off = client.send(doorbuster_api::calls::time()).await?.now - chrono::Utc::now();
            anyhow::ensure!((off.num_seconds() - 60 * minutes_off).abs() < 30, "it is {off} off");
            Ok(())
        })
        .await
    }

    pub fn log_lines_with(&self, words: &str) -> Result<Vec<String>> {
        let log = fs::read(&self.log)?;
        Ok(String::from_utf8_lossy(&log).lines().filter(|line| line.contains(words)).map(str::to_owned).collect())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.wires.iter().for_each(Wire::close);
    }
}
