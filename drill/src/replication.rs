//! Private PostgreSQL servers with streaming standbys and physical copies, for failover tests.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use doorbuster::stack::{
    Child, Folder, free_port,
    postgres::{as_database_user, initialise},
    programs::Programs,
};
use nix::sys::signal::Signal;
use rand::distr::{Alphanumeric, SampleString};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;
use tokio::task::spawn_blocking;

use crate::patience::until;

/// The caller's settings follow these on the command line, and so override them.
const DEFAULT_SETTINGS: [&str; 6] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "max_connections=400",
    // In the data directory, so that a killed server leaves no files in /dev/shm.
    "dynamic_shared_memory_type=mmap",
    // Standbys use no replication slot, so a checkpoint could remove WAL that they have not received.
    "wal_keep_size=256MB",
    "wal_retrieve_retry_interval=200ms",
];
/// Avoids SCRAM, which is slow in an unoptimised client.
const AUTHENTICATION_RULES: &str = "host all all 127.0.0.1/32 password\nhost replication all 127.0.0.1/32 password\n";

/// One PostgreSQL server on a loopback port. Dropping it stops the server and removes its data.
pub struct PostgresServer {
    /// Kills, freezes or restarts the server, which keeps its port.
    pub process: Child,
    port: u16,
    config: ServerConfig,
    /// The last field, so that it is removed after the process has stopped.
    directory: TempDir,
}

/// What a standby or a copy inherits from its source.
#[derive(Clone)]
struct ServerConfig {
    bin_directory: PathBuf,
    parent_directory: PathBuf,
    password: String,
    settings: Vec<String>,
}

impl PostgresServer {
    /// Starts a new cluster in the system's temporary directory. Each of `settings` is `name=value`.
    pub async fn start(settings: &[&str]) -> Result<Self> {
        Self::start_in(&std::env::temp_dir(), settings).await
    }

    /// Starts a new cluster. Its data, and that of its standbys and copies, is under `parent_directory`.
    pub async fn start_in(parent_directory: &Path, settings: &[&str]) -> Result<Self> {
        let config = ServerConfig {
            bin_directory: Programs::find_or_install().await?.postgres,
            parent_directory: parent_directory.to_owned(),
            password: Alphanumeric.sample_string(&mut rand::rng(), 32),
            settings: DEFAULT_SETTINGS.iter().chain(settings).map(ToString::to_string).collect(),
        };
        let (directory, home) = config.create_directory()?;
        let initdb = config.bin_directory.join("initdb");
        let password = config.password.clone();
        spawn_blocking(move || {
            initialise(&initdb, &home, &password)?;
            anyhow::Ok(fs::write(home.join("data/pg_hba.conf"), AUTHENTICATION_RULES)?)
        })
        .await??;
        Self::start_process(config, directory).await
    }

    /// Starts an asynchronous streaming standby of this server, and waits until it has caught up.
    pub async fn start_standby(&self) -> Result<Self> {
        let (directory, data_directory) = self.take_base_backup().await?;
        fs::write(data_directory.join("standby.signal"), "")?;
        let standby = Self::start_process(self.config.clone(), directory).await?;
        let connection_info = format!("{}&application_name={}", self.get_url("postgres"), standby.get_standby_name());
        standby.set_parameter("primary_conninfo", &connection_info).await?;
        self.wait_for_standby(&standby).await?;
        Ok(standby)
    }

    /// Starts a writable physical copy, like a restored disk snapshot: it keeps the system identifier and timeline.
    pub async fn start_copy(&self) -> Result<Self> {
        let (directory, _) = self.take_base_backup().await?;
        Self::start_process(self.config.clone(), directory).await
    }

    /// Returns the superuser's URL for `database`.
    pub fn get_url(&self, database: &str) -> String {
        format!("postgres://doorbuster:{}@127.0.0.1:{}/{database}?sslmode=disable", self.config.password, self.port)
    }

    /// Copies the server's log to `path`, since the log is removed with the server.
    pub fn save_log(&self, path: &Path) -> Result<()> {
        fs::copy(Folder::at(self.directory.path())?.log("postgres"), path)?;
        Ok(())
    }

    /// Creates the empty `database` and returns its URL.
    pub async fn create_database(&self, database: &str) -> Result<String> {
        self.execute_statement(&format!("create database {database}")).await?;
        Ok(self.get_url(database))
    }

    /// Copies `template` to the new `database` and returns its URL. It disconnects the clients of `template`.
    pub async fn clone_database(&self, template: &str, database: &str) -> Result<String> {
        self.execute_statement(&format!("alter database {template} allow_connections false")).await?;
        let disconnect = format!("select pg_terminate_backend(pid) from pg_stat_activity where datname = '{template}'");
        let create = format!("create database {database} template {template}");
        let result = until("the template database has no connections", || async {
            self.execute_statement(&disconnect).await?;
            self.execute_statement(&create).await
        })
        .await;
        self.execute_statement(&format!("alter database {template} allow_connections true")).await?;
        result.map(|()| self.get_url(database))
    }

    /// Makes commits wait for `standby`. On return, `standby` has every commit that this server has acknowledged.
    pub async fn make_synchronous(&self, standby: &Self) -> Result<()> {
        let name = standby.get_standby_name();
        self.set_parameter("synchronous_standby_names", &name).await?;
        self.wait_for_condition(&format!(
            "exists (select from pg_stat_replication where application_name = '{name}' and sync_state = 'sync')"
        ))
        .await?;
        // Commits start to wait only after the checkpointer has reloaded the configuration.
        self.execute_statement("checkpoint").await?;
        self.wait_for_standby(standby).await
    }

    /// Waits until `standby` streams from this server and has replayed all WAL that was flushed before the call.
    pub async fn wait_for_standby(&self, standby: &Self) -> Result<()> {
        let query = sqlx::query_scalar("select pg_current_wal_flush_lsn()::text");
        let lsn: String = query.fetch_one(&mut self.connect().await?).await?;
        standby
            .wait_for_condition(&format!(
                "pg_last_wal_replay_lsn() >= '{lsn}' and exists (select from pg_stat_wal_receiver where status = 'streaming')"
            ))
            .await
    }

    /// Disconnects this standby from its primary, so that it lacks every later commit. It stays read-only.
    pub async fn stop_replication(&self) -> Result<()> {
        self.set_parameter("primary_conninfo", "").await?;
        self.wait_for_condition("not exists (select from pg_stat_wal_receiver)").await
    }

    /// Promotes this standby, and waits until it accepts writes.
    pub async fn promote(&self) -> Result<()> {
        self.execute_statement("select pg_promote(wait => false)").await?;
        self.wait_for_condition("not pg_is_in_recovery()").await
    }

    /// Waits until the server accepts connections, for example after [`Child::revive`].
    pub async fn wait_until_ready(&self) -> Result<()> {
        self.wait_for_condition("true").await
    }

    /// Runs one SQL statement in the database `postgres`.
    pub async fn execute_statement(&self, statement: &str) -> Result<()> {
        let mut connection = self.connect().await?;
        sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await?;
        Ok(connection.close().await?)
    }

    async fn start_process(config: ServerConfig, directory: TempDir) -> Result<Self> {
        let root = Folder::at(directory.path())?;
        let port = free_port()?;
        let (mut command, home) = as_database_user(&config.bin_directory.join("postgres"), &root.part("postgres")?)?;
        command.args(["-D", &format!("{home}/data"), "-p", &port.to_string()]);
        command.args(config.settings.iter().flat_map(|setting| ["-c", setting]));
        let process = Child::start("postgres", &root, command, Signal::SIGINT)?;
        let server = Self { process, port, config, directory };
        server.process.wait_until_ready(|| server.connect()).await?;
        Ok(server)
    }

    /// Returns a new server directory and the data directory in it, which has no `ALTER SYSTEM` settings.
    async fn take_base_backup(&self) -> Result<(TempDir, PathBuf)> {
        let (directory, home) = self.config.create_directory()?;
        let (mut command, visible_home) = as_database_user(&self.config.bin_directory.join("pg_basebackup"), &home)?;
        command.args(["--checkpoint=fast", "--no-sync", "--no-manifest", "--no-password"]);
        command.args([format!("--pgdata={visible_home}/data"), format!("--dbname={}", self.get_url("postgres"))]);
        let output = spawn_blocking(move || command.stdin(Stdio::null()).output()).await?;
        let output = output.context("cannot run pg_basebackup")?;
        ensure!(output.status.success(), "pg_basebackup failed: {}", String::from_utf8_lossy(&output.stderr));
        let data_directory = home.join("data");
        fs::write(data_directory.join("postgresql.auto.conf"), "")?;
        Ok((directory, data_directory))
    }

    async fn connect(&self) -> Result<PgConnection> {
        Ok(PgConnection::connect(&self.get_url("postgres")).await?)
    }

    async fn set_parameter(&self, name: &str, value: &str) -> Result<()> {
        self.execute_statement(&format!("alter system set {name} = '{value}'")).await?;
        self.execute_statement("select pg_reload_conf()").await
    }

    /// Waits until the SQL expression `condition` is true.
    async fn wait_for_condition(&self, condition: &str) -> Result<()> {
        until(&format!("`{condition}` is true in {}", self.directory.path().display()), || async {
            let mut connection = self.connect().await?;
            let query = sqlx::query_scalar(AssertSqlSafe(format!("select {condition}")));
            let is_true: bool = query.fetch_one(&mut connection).await?;
            connection.close().await?;
            ensure!(is_true, "the condition is false");
            Ok(())
        })
        .await
    }

    fn get_standby_name(&self) -> String {
        format!("standby_{}", self.port)
    }
}

impl ServerConfig {
    /// Returns a new server directory, and the subdirectory of it that PostgreSQL's user will own.
    fn create_directory(&self) -> Result<(TempDir, PathBuf)> {
        let directory = TempDir::with_prefix_in("postgres-", &self.parent_directory)?;
        let home = Folder::at(directory.path())?.part("postgres")?;
        Ok((directory, home))
    }
}
