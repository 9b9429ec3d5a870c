//! The faults that involve a PostgreSQL standby: two kinds of failover, and a read-only endpoint.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use doorbuster::stack::Folder;
use parking_lot::Mutex;
use sqlx::{Connection, PgConnection, PgPool};
use tokio::time::sleep;

use crate::{
    check::LossyFailover,
    crowd::{Crowd, Desk},
    history,
    nodes::Node,
    patience::within,
    replication::PostgresServer,
    servers::{DATABASE, Servers},
};

/// From a burst of buyers to the kill of the primary, so that their purchases are in flight.
const BURST_DELAY: Duration = Duration::from_millis(30);
/// Another fault of the pair may prevent sign-ups for longer.
const LOST_SIGN_UP_TIMEOUT: Duration = Duration::from_secs(5);

pub struct ReplicationFaults<'a> {
    pub servers: &'a Servers,
    pub nodes: &'a [Node],
    pub desk: &'a Desk,
    pub crowd: &'a Crowd,
    /// Receives the log of a primary that is replaced.
    pub log_directory: &'a Folder,
    /// An asynchronous standby of the current primary, if one is running.
    pub standby: Mutex<Option<PostgresServer>>,
}

impl ReplicationFaults<'_> {
    /// Commits synchronously for half of `duration`, kills the primary, and promotes the standby after the other half.
    pub async fn promote_synchronous_standby(&self, duration: Duration) -> Result<()> {
        let standby = self.take_standby().await?;
        self.servers.get_primary().make_synchronous(&standby).await?;
        sleep(duration / 2).await;
        self.kill_primary().await?;
        sleep(duration / 2).await;
        self.promote_standby(standby).await?;
        self.redirect_nodes(&self.servers.get_primary());
        Ok(())
    }

    /// Loses the commits of `duration`, and returns when the operator has confirmed the restore.
    pub async fn promote_lagging_standby(&self, duration: Duration) -> Result<()> {
        let standby = self.take_standby().await?;
        self.servers.get_primary().wait_for_standby(&standby).await?;
        standby.stop_replication().await?;
        self.skip_logged_account_ids(&standby).await?;
        let stopped_at = history::now();
        sleep(duration).await;
        let has_lost_sign_up =
            async || self.desk.sessions.lock().iter().any(|session| session.signed_up_at > stopped_at);
        within(LOST_SIGN_UP_TIMEOUT, has_lost_sign_up).await;

        let guard = self.desk.failover_lock.lock().await;
        let old_server = self.kill_primary().await?;
        self.promote_standby(standby).await?;
        let new_primary = self.desk.read_snapshot(&self.desk.deployment.ledger).await?;
        let promoted_at = history::now();
        self.redirect_nodes(&self.servers.get_primary());

        // No node can reach the old primary now. Its data shows exactly which commits were lost.
        old_server.process.revive();
        let old_primary = self.desk.read_snapshot(&PgPool::connect_lazy(&old_server.get_url(DATABASE))?).await?;
        old_server.process.shut_down().await;
        self.desk.failovers.lock().push(LossyFailover { promoted_at, old_primary, new_primary });
        drop(guard);

        let get_restore = || self.desk.history.lock().find_restore_after(promoted_at).cloned();
        if within(self.desk.patience, async || get_restore().is_some()).await {
            within(self.desk.patience, async || get_restore().is_some_and(|restore| restore.is_confirmed)).await;
        }
        Ok(())
    }

    /// The endpoint leads to the standby for `duration`. Afterwards the connections to the standby stay open.
    pub async fn redirect_to_standby(&self, duration: Duration) -> Result<()> {
        let standby = self.take_standby().await?;
        self.redirect_nodes(&standby);
        sleep(duration).await;
        let primary_url = self.servers.get_primary().get_url(DATABASE);
        self.nodes.iter().for_each(|node| node.get_postgres_proxy().redirect_new_connections_to(&primary_url));
        *self.standby.lock() = Some(standby);
        Ok(())
    }

    async fn take_standby(&self) -> Result<PostgresServer> {
        let running = self.standby.lock().take();
        match running {
            Some(standby) => Ok(standby),
            None => self.servers.get_primary().start_standby().await,
        }
    }

    /// PostgreSQL logs a sequence 32 values ahead, so a standby reissues ids only if it lacks more sign-ups than
    /// that. This advances the primary to the standby's value, which has the same effect without 32 password hashes.
    async fn skip_logged_account_ids(&self, standby: &PostgresServer) -> Result<()> {
        let mut connection = PgConnection::connect(&standby.get_url(DATABASE)).await?;
        let query = sqlx::query_scalar("select last_value from accounts_id_seq");
        let logged_id: i64 = query.fetch_one(&mut connection).await?;
        let query = sqlx::query("select setval('accounts_id_seq', $1) from accounts_id_seq where last_value < $1");
        query.bind(logged_id).execute(&self.desk.deployment.ledger).await?;
        Ok(())
    }

    /// Kills the primary during a burst of purchases, and returns it.
    async fn kill_primary(&self) -> Result<Arc<PostgresServer>> {
        let primary = self.servers.get_primary();
        self.crowd.surge.notify_one();
        sleep(BURST_DELAY).await;
        primary.process.kill().await;
        primary.save_log(&self.log_directory.log(&format!("postgres-killed-at-{}", history::now())))?;
        Ok(primary)
    }

    /// Makes `standby` the primary, and points the drill's own pool at it.
    async fn promote_standby(&self, standby: PostgresServer) -> Result<()> {
        standby.promote().await?;
        self.desk.deployment.ledger.set_connect_options(standby.get_url(DATABASE).parse()?);
        self.servers.set_primary(standby);
        Ok(())
    }

    fn redirect_nodes(&self, server: &PostgresServer) {
        self.nodes.iter().for_each(|node| node.get_postgres_proxy().redirect_to(&server.get_url(DATABASE)));
    }
}
