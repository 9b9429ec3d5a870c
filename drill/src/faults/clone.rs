//! A node that runs on a copy of the database, beside the deployment and on the same broker.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use doorbuster::{infra::settings::Addresses, stack::Folder};
use doorbuster_api::client::Client;
use tokio::time::{Instant, sleep};

use crate::{
    crowd::{Caller, Desk},
    history::{Ask, CloneHistory, Wish},
    inbox::Inbox,
    nodes::Node,
    sale::Deployment,
    servers::{DATABASE, Servers},
};

const CLONE_DATABASE: &str = "drill_clone";
const REQUEST_INTERVAL: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CloneVariant {
    /// A base backup on a server of its own. Otherwise it is `CREATE DATABASE ... TEMPLATE` on the primary.
    is_physical: bool,
    /// Whether the clone also uses the deployment's Redis and lock nodes.
    shares_redis: bool,
}

impl CloneVariant {
    /// Four consecutive seeds have the four variants.
    pub fn from_seed(seed: u64) -> Self {
        Self { is_physical: seed & 1 != 0, shares_redis: seed & 2 != 0 }
    }
}

pub struct CloneFault<'a> {
    pub servers: &'a Servers,
    pub desk: &'a Desk,
    pub binary: &'a Path,
    /// Receives the logs of the clone's processes.
    pub directory: &'a Folder,
    /// The deployment's servers.
    pub addresses: &'a Addresses,
    pub variant: CloneVariant,
}

impl CloneFault<'_> {
    /// Copies the database, runs a node on the copy for at least `duration`, and records what that node did.
    pub async fn run_node(&self, duration: Duration) -> Result<()> {
        let primary = self.servers.get_primary();
        if self.variant.is_physical {
            let copy = primary.start_copy().await?;
            self.run_node_on_copy(copy.get_url(DATABASE), duration).await?;
            copy.process.shut_down().await;
            Ok(())
        } else {
            self.run_node_on_copy(primary.clone_database(DATABASE, CLONE_DATABASE).await?, duration).await?;
            primary.execute_statement(&format!("drop database {CLONE_DATABASE} with (force)")).await
        }
    }

    async fn run_node_on_copy(&self, database_url: String, duration: Duration) -> Result<()> {
        let mut addresses = Addresses { database_url, ..self.addresses.clone() };
        let mut separate_redis = None;
        if !self.variant.shares_redis {
            let redis = self.servers.start_separate_redis(self.directory, "clone-redis").await?;
            addresses.redis_url = separate_redis.insert(redis).url.clone();
            addresses.lock_urls.clear();
        }
        let deployment = Arc::new(Deployment::connect(&addresses, &self.servers.secret).await?);
        let original_name = deployment.get_name();
        // A receiver of its own tells the clone's webhooks from the deployment's.
        let receiver = Inbox::open().await?;
        sqlx::query("update webhooks set url = $1").bind(&receiver.url).execute(&deployment.ledger).await?;
        let copied_events = self.desk.read_snapshot(&deployment.ledger).await?.order_events;

        let settings = addresses.settings(&self.servers.secret);
        let node = Node::start(self.binary, self.directory, "clone-node", settings, Vec::new(), None).await?;
        let client = Client::direct(&node.url)?;
        let clone_client = Desk::new(deployment.clone(), vec![client], self.desk.offers.clone(), self.desk.patience);
        let is_restore_reported = self.send_requests(&clone_client, duration).await?;
        node.process.kill().await;

        let mut order_events = self.desk.read_snapshot(&deployment.ledger).await?.order_events;
        order_events.retain(|event| !copied_events.contains(event));
        let exchanges = clone_client.history.lock().exchanges.clone();
        let webhook_requests = receiver.get_requests();
        self.desk.history.lock().clones.push(CloneHistory {
            is_restore_reported,
            exchanges,
            webhook_requests,
            order_events,
        });
        deployment.ledger.close().await;
        if deployment.get_name() != original_name {
            for queue in deployment.list_queues(&deployment.get_name()) {
                self.servers.broker.delete_queue(&queue).await?;
            }
        }
        Ok(())
    }

    /// Purchases and signs up on the clone, and presents the deployment's tokens there. It goes on for `duration`, and
    /// until the node reports an unconfirmed restore or the drill's timeout passes. Returns whether it reported one.
    async fn send_requests(&self, clone_client: &Desk, duration: Duration) -> Result<bool> {
        let started_at = Instant::now();
        let mut is_reported = false;
        let offer = self.desk.offers[self.desk.offers.len() - 1];
        while started_at.elapsed() < if is_reported { duration } else { self.desk.patience } {
            clone_client.deployment.refresh_identity().await?;
            is_reported = is_reported || clone_client.is_restore_unconfirmed(0).await;
            let buyer = self.desk.deployment.new_buyer()?;
            let key = format!("clone-{buyer}");
            let purchase = Wish { buyer, listing: offer.listing, sku: offer.sku, quantity: 1, key, is_new: true };
            clone_client.ask(0, Some(Caller { buyer, prefers_async: false }), Ask::Buy(purchase)).await;
            if let Some(new_session) = clone_client.sign_up(0, format!("clone-buyer-{buyer}")).await {
                for session in self.desk.select_sessions_to_test(&new_session) {
                    clone_client.use_token(0, &session, false).await;
                }
            }
            sleep(REQUEST_INTERVAL).await;
        }
        Ok(is_reported)
    }
}
