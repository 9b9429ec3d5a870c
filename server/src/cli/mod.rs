//! The `doorbuster` command.

mod admin;
mod deployment;
mod logs;
mod running;
mod rush;
mod verify_draw;

use std::{io::Write, net::SocketAddr, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde::Serialize;

use self::deployment::Deployment;
use crate::{
    infra::{self, settings::LogFormat},
    workflows::{audit, database_setup, doctor, restoring},
};

/// The rest wait in the kernel, which keeps their order. Tokio's 1,024 overflow a worker's queue, and those that spill
/// over are served several times later than the others.
const SOCKETS_PER_TURN: usize = 64;

/// A flash-sale server: nobody oversold, no winner lost.
#[derive(Parser)]
#[command(name = "doorbuster", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a private PostgreSQL, Redis and RabbitMQ, and one node
    Up {
        /// Add a sale that is open, a buyer account and the sandbox payer
        #[arg(long)]
        demo: bool,
        /// Address of the node [default: 127.0.0.1:8080, or a free port if that is taken]
        #[arg(long, value_name = "ADDR")]
        listen: Option<SocketAddr>,
        #[command(flatten)]
        deployment: Deployment,
    },
    /// Run one node against your own servers, set by DOORBUSTER_* variables or a file
    Serve {
        /// A TOML file of settings
        #[arg(long, env = "DOORBUSTER_CONFIG", value_name = "FILE")]
        config: Option<PathBuf>,
        /// Address of the node [default: the setting `listen`]
        #[arg(long, value_name = "ADDR")]
        listen: Option<SocketAddr>,
    },
    /// Apply the database migrations, which a node also does when it starts
    Migrate(Deployment),
    /// Run this after restoring or copying the database: it signs everyone out, and pauses sales until an admin confirms
    Restored {
        /// Instead, delete the stock caches, queues and exchange from before the restore; never use it in a copy
        #[arg(long)]
        cleanup_only: bool,
        #[command(flatten)]
        deployment: Deployment,
    },
    /// Run this after moving the database without loss, by logical replication or a dump: nobody is signed out
    Moved(Deployment),
    /// Check that the configured servers can run a sale; exit 1 if they cannot
    Doctor {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        deployment: Deployment,
    },
    /// Manage staff accounts, lift bans, and confirm a restore
    Admin {
        #[command(subcommand)]
        command: admin::Command,
        #[command(flatten)]
        deployment: Deployment,
    },
    /// Show the addresses of the node and its servers
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        deployment: Deployment,
    },
    /// Rehearse a sale with made-up buyers
    Rush {
        #[command(subcommand)]
        command: rush::Command,
        #[command(flatten)]
        deployment: Deployment,
    },
    /// Recompute your place in a waiting room from its published seed and tickets; exit 1 on any difference
    VerifyDraw(verify_draw::Claim),
    /// Account for every unit across gate, queue and ledger; exit 1 on any difference
    Audit {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        deployment: Deployment,
    },
    /// Print the script with which a shell completes this command
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    infra::install_tls_provider();
    // The usual soft limit of 1,024 open files is fewer than one rush has connections.
    let _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));

    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let run = || runtime.enable_all().max_io_events_per_tick(SOCKETS_PER_TURN).build()?.block_on(command.run());
    match run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("doorbuster: {error:#}");
            ExitCode::from(2)
        }
    }
}

impl Command {
    /// Gives `false` if the command ran and found a fault.
    async fn run(self) -> Result<bool> {
        logs::start(match &self {
            Self::Up { deployment, .. } => LogFormat::load(deployment.sources())?,
            Self::Serve { config, .. } => LogFormat::load(deployment::sources(config.as_deref()))?,
            _ => LogFormat::Text,
        });
        match self {
            Self::Up { demo, listen, deployment } => running::up(&deployment, demo, listen).await?,
            Self::Serve { config, listen } => running::serve(config.as_deref(), listen).await?,
            Self::Migrate(deployment) => {
                infra::database::migrate(&deployment.find()?.settings.database).await?;
                say("The database is up to date.")?;
            }
            Self::Moved(deployment) => {
                database_setup::adopt_moved(&deployment.find()?.settings).await?;
                say("The database has every commit, and is ready for its nodes.")?;
            }
            Self::Restored { cleanup_only: false, deployment } => {
                database_setup::reset_restored(&deployment.find()?.settings).await?;
                say("Everyone is signed out. Sales and webhooks are paused until `doorbuster admin confirm-restore`.")?;
            }
            Self::Restored { cleanup_only: true, deployment } => {
                let keys = restoring::remove_leftovers(&*deployment.connect().await?).await?;
                say(format!("Removed the old queues, and {keys} keys from Redis."))?;
            }
            Self::Doctor { json, deployment } => {
                let diagnosis = doctor::diagnose(&deployment.find()?.settings).await;
                return show(&diagnosis, json).map(|()| diagnosis.ok);
            }
            Self::Admin { command, deployment } => command.run(&*deployment.connect().await?).await?,
            Self::Status { json, deployment } => show(&deployment.find()?.status, json)?,
            Self::Rush { command, deployment } => return command.run(deployment.find()?).await,
            Self::Completions { shell } => {
                // Not straight to the output, because the library panics if the reader of a pipe has gone.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "doorbuster", &mut script);
                std::io::stdout().write_all(&script)?;
            }
            Self::VerifyDraw(claim) => return claim.run(),
            Self::Audit { json, deployment } => {
                let audit = audit::run(&*deployment.connect().await?, None).await?;
                return show(&audit, json).map(|()| audit.ok);
            }
        }
        Ok(true)
    }
}

/// Unlike `println!`, it does not panic when the reader of a pipe has gone.
fn say(text: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

fn show(report: &(impl Serialize + std::fmt::Display), json: bool) -> Result<()> {
    if json { say(serde_json::to_string_pretty(report)?) } else { say(report) }
}
