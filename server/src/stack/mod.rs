//! The private PostgreSQL, Redis and RabbitMQ that `doorbuster up` and the tests run on.
//!
//! They listen on free loopback ports behind generated passwords, keep their data in one folder,
//! and end with the process that started them.

mod child;
mod disk;
mod family;
mod folder;
mod log;
pub mod postgres;
pub mod programs;
pub mod rabbitmq;
pub mod redis;

use std::{collections::HashSet, net::TcpListener, path::Path, sync::LazyLock};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

pub use self::{
    child::Child,
    folder::{Folder, Running, Secrets},
};
use self::{programs::Programs, redis::Durability};
use crate::infra::settings::Addresses;

const LOCK_NODES: usize = 3;

/// Dropping it stops the servers.
pub struct Stack {
    pub addresses: Addresses,
    pub secrets: Secrets,
    _disk_monitor: AbortOnDropHandle<()>,
    // In the order of stopping.
    pub rabbitmq: rabbitmq::Broker,
    _children: Vec<Child>,
    pub folder: Folder,
    _claim: std::fs::File,
}

impl Stack {
    /// Installs what is missing, and returns once every server answers.
    pub async fn start(data_dir: &Path) -> Result<Self> {
        crate::infra::install_tls_provider();
        let folder = Folder::at(data_dir)?;
        let claim = folder.claim()?;
        disk::ensure_free_space(folder.path())?;
        let (secrets, programs) = (folder.secrets()?, Programs::find_or_install().await?);

        let password = &secrets.server_password;
        let names: Vec<String> = (1..=LOCK_NODES).map(|number| format!("lock-{number}")).collect();
        let lock_nodes = names.iter().map(|name| redis::start(&programs, &folder, name, password, Durability::None));
        let (rabbitmq, postgres, main, lock_nodes) = tokio::try_join!(
            rabbitmq::start(&programs, &folder, password, 1),
            postgres::start(&programs, &folder, password),
            redis::start(&programs, &folder, "redis", password, Durability::AppendOnly),
            futures::future::try_join_all(lock_nodes),
        )?;
        let (lock_children, lock_urls): (Vec<_>, _) = lock_nodes.into_iter().unzip();
        let amqp_url = rabbitmq.members[0].url.clone();
        Ok(Self {
            addresses: Addresses { database_url: postgres.1, redis_url: main.1, lock_urls, amqp_url },
            _disk_monitor: disk::spawn_monitor(folder.path()),
            rabbitmq,
            _children: [postgres.0, main.0].into_iter().chain(lock_children).collect(),
            secrets,
            folder,
            _claim: claim,
        })
    }
}

/// A free loopback port below the range of outgoing connections, so that none takes it while its server restarts.
pub fn free_port() -> Result<u16> {
    static GIVEN: LazyLock<Mutex<HashSet<u16>>> = LazyLock::new(Mutex::default);
    let mut given = GIVEN.lock();
    let mut candidates = std::iter::repeat_with(|| rand::random_range(12_000..32_000)).take(1_000);
    candidates
        .find(|&port| given.insert(port) && TcpListener::bind(("127.0.0.1", port)).is_ok())
        .context("no loopback port is free")
}
