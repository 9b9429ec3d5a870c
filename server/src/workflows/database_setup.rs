//! Decides, before a process uses its database, whether that is the deployment's own or a restored or copied one.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use doorbuster_api::restore::RestoreCause;
use sqlx::{Connection, PgConnection};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    infra::{
        continuity::{self, Continuity, Inspection, Peers, Rejection},
        database::{self, Deployment},
        redis::Redis,
        session,
        settings::Settings,
    },
    queue::Queues,
};

/// Longer than the broker takes to drop the consumers of a dead node, and than a live node takes to reconnect.
const ORPHAN_CONSUMER_TIMEOUT: Duration = Duration::from_secs(8);
/// Longer than a live node takes to subscribe again after a restart of the broker.
const RESUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(3);
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);
const BROKER_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Migrates the database, resets it if it was restored or is a copy, and verifies it.
pub async fn open_deployment(settings: &Settings, redis: &Arc<Redis>) -> Result<(Deployment, Continuity)> {
    let mut connection = open_migrated(settings).await?;
    loop {
        let deployment = Deployment::read(&mut connection).await?;
        let peers = Peers::new(redis.clone(), &deployment.name);
        let inspection = Inspection::read(&mut connection, &peers.get_marks().await?).await?;
        ensure!(!inspection.is_read_only, Rejection::ReadOnly);
        let cause = match inspection.get_restore_cause() {
            Some(cause @ (RestoreCause::Restored | RestoreCause::Copy)) => Some(cause),
            _ if is_used_elsewhere(settings, &mut connection, &peers, &inspection).await? => Some(RestoreCause::Copy),
            cause => cause,
        };
        if let Some(cause) = cause {
            continuity::reset_after_restore(&mut connection, &deployment.name, cause).await?;
            continue;
        }
        let continuity = Continuity::new(&deployment.name, peers);
        match continuity.verify(&mut connection).await? {
            Ok(()) => return Ok(connection.close().await.map(|()| (deployment, continuity))?),
            Err(Rejection::NeedsReset(_) | Rejection::Renamed) => {}
            Err(rejection) => bail!(rejection),
        }
    }
}

/// Resets a database that the operator knows to be restored.
pub async fn reset_restored(settings: &Settings) -> Result<()> {
    let mut connection = open_migrated(settings).await?;
    let name = Deployment::read(&mut connection).await?.name;
    Ok(continuity::reset_after_restore(&mut connection, &name, RestoreCause::Restored).await?)
}

/// Makes a logical copy the deployment's database, if no node uses the old one and the copy has every commit.
pub async fn adopt_moved(settings: &Settings) -> Result<()> {
    let redis = Arc::new(Redis::connect(settings.redis.clone()).await?);
    let mut connection = open_migrated(settings).await?;
    let peers = Peers::new(redis, &Deployment::read(&mut connection).await?.name);
    let inspection = Inspection::read(&mut connection, &peers.get_marks().await?).await?;
    ensure!(
        !is_used_elsewhere(settings, &mut connection, &peers, &inspection).await?,
        "nodes of this deployment still use another database; stop them, and run this again"
    );
    ensure!(
        !inspection.lacks_commits,
        "this database lacks commits that the nodes acknowledged; wait until replication has caught up, and run this again"
    );
    Ok(continuity::adopt_after_move(&mut connection).await?)
}

async fn open_migrated(settings: &Settings) -> Result<PgConnection> {
    let mut connection = session::open_maintenance_session(&settings.database).await?;
    database::apply_migrations(&mut connection).await?;
    Ok(connection)
}

/// Whether running nodes use this deployment name with another database. Nodes on the same Redis say so in their
/// heartbeats. Others show only as consumers on the broker that have no session in this database.
async fn is_used_elsewhere(
    settings: &Settings,
    connection: &mut PgConnection,
    peers: &Peers,
    inspection: &Inspection,
) -> Result<bool> {
    let queues = Queues::new(&settings.amqp, &inspection.name);
    // A new server with a Redis that has never heard of the deployment is what a snapshot with its own Redis looks like.
    let is_suspect = !inspection.is_run_recorded && peers.is_empty().await?;
    let deadline = Instant::now() + PROBE_TIMEOUT;
    let mut last_change = (None, Instant::now());
    while Instant::now() < deadline {
        if !peers.list_running().await?.is_empty() {
            return Ok(peers.is_other_database_in_use(inspection.identity).await?);
        }
        let query = sqlx::query_scalar(
            "select exists (select from pg_stat_activity
                            where datname = current_database() and application_name like 'doorbuster %')",
        );
        if query.fetch_one(&mut *connection).await.context("cannot list the database's sessions")? {
            return Ok(false);
        }
        let has_consumers = timeout(BROKER_TIMEOUT, queues.has_consumers()).await.ok().and_then(Result::ok);
        if has_consumers != last_change.0 {
            last_change = (has_consumers, Instant::now());
        }
        match has_consumers {
            Some(true) if last_change.1.elapsed() > ORPHAN_CONSUMER_TIMEOUT => return Ok(true),
            Some(false) if last_change.1.elapsed() > RESUBSCRIBE_TIMEOUT => return Ok(false),
            // A command works without the broker.
            Some(false) | None if !is_suspect => return Ok(false),
            _ => sleep(POLL_INTERVAL).await,
        }
    }
    bail!("RabbitMQ at `amqp_url` does not respond, so it is unknown whether this database is a copy of one in use")
}
