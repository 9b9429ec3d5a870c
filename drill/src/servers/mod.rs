//! The servers of one engine. Seeds share them, each with a database of its own.

pub mod broker;
pub mod redis;
mod redis_group;

use std::{fs, path::Path, sync::Arc};

use anyhow::Result;
use doorbuster::stack::{Folder, programs::Programs};
use futures::future::try_join_all;
use parking_lot::Mutex;
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

pub use self::redis_group::RedisGroup;
use self::{broker::Broker, redis::RedisServer};
use crate::{Engine, replication::PostgresServer};

/// The database of the current seed.
pub const DATABASE: &str = "drill";
/// As under `doorbuster up`.
const POSTGRES_SETTINGS: [&str; 2] = ["shared_buffers=256MB", "max_wal_size=4GB"];

pub struct Servers {
    pub engine: Engine,
    pub broker: Broker,
    pub redis: RedisGroup,
    pub lock_nodes: Vec<RedisServer>,
    pub secret: String,
    /// A promoted standby replaces it, also for the following seeds.
    primary: Mutex<Arc<PostgresServer>>,
    programs: Programs,
    password: String,
    /// Last, so that it is removed after the servers have stopped.
    pub home: TempDir,
}

impl Servers {
    pub async fn start(engine: Engine, inside: &Path) -> Result<Self> {
        let home = TempDir::with_prefix_in("servers-", inside)?;
        let (folder, programs) = (Folder::at(home.path())?, Programs::find_or_install().await?);
        folder.claim()?;
        let secrets = folder.secrets()?;
        let site = Site { programs: &programs, folder: &folder, password: &secrets.server_password };
        let lock_nodes = ["lock-1", "lock-2", "lock-3"].map(|name| RedisServer::start(site, name, "save \"\"", &[]));
        let (broker, primary, redis, lock_nodes) = tokio::try_join!(
            Broker::start(site, if engine == Engine::RabbitmqCluster { 3 } else { 1 }),
            PostgresServer::start_in(home.path(), &POSTGRES_SETTINGS),
            RedisGroup::start(site, engine),
            try_join_all(lock_nodes),
        )?;
        Ok(Self {
            engine,
            broker,
            redis,
            lock_nodes,
            secret: secrets.secret,
            primary: Mutex::new(Arc::new(primary)),
            programs,
            password: secrets.server_password,
            home,
        })
    }

    /// Gives its URL. It replaces the one of the seed before.
    pub async fn new_database(&self) -> Result<String> {
        let primary = self.get_primary();
        primary.execute_statement(&format!("drop database if exists {DATABASE} with (force)")).await?;
        primary.create_database(DATABASE).await
    }

    pub fn get_primary(&self) -> Arc<PostgresServer> {
        self.primary.lock().clone()
    }

    pub fn set_primary(&self, primary: PostgresServer) {
        *self.primary.lock() = Arc::new(primary);
    }

    /// Starts an empty Redis without persistence, with its files in `directory`.
    pub async fn start_separate_redis(&self, directory: &Folder, name: &str) -> Result<RedisServer> {
        let site = Site { programs: &self.programs, folder: directory, password: &self.password };
        RedisServer::start(site, name, "save \"\"", &[]).await
    }
}

/// Has a throwaway PostgreSQL take its password without SCRAM, which unoptimised costs a node a great deal
/// for each connection. A profile cannot help: sqlx hashes in an `async fn`, which is compiled with the crate that awaits it.
pub async fn check_passwords_cheaply(folder: &Folder, postgres_url: &str) -> Result<()> {
    fs::write(folder.part("postgres")?.join("data/pg_hba.conf"), "host all all 127.0.0.1/32 password\n")?;
    sqlx::query("select pg_reload_conf()").execute(&mut PgConnection::connect(postgres_url).await?).await?;
    Ok(())
}

/// Where and with what servers are started.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    programs: &'a Programs,
    folder: &'a Folder,
    password: &'a str,
}
