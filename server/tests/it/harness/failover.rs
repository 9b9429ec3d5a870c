//! A deployment behind one PostgreSQL endpoint, which a test can point at another server.

use doorbuster::infra::settings::Addresses;
use doorbuster_api::{accounts::Role, calls, restore::RestoreCause};
pub use doorbuster_drill::replication::PostgresServer;

use super::{Api, PATIENCE, Shop, Wire, endpoint::LOOPBACK, eventually, stack};

pub const DATABASE: &str = "shop";

pub struct FailoverFixture {
    pub shop: Shop,
    pub endpoint: Wire,
    pub primary: PostgresServer,
}

impl FailoverFixture {
    /// Each of `server_settings` is `name=value`.
    pub async fn start(node_count: usize, server_settings: &[&str]) -> Self {
        let primary = PostgresServer::start(server_settings).await.unwrap();
        let endpoint = Wire::to(&primary.create_database(DATABASE).await.unwrap()).await;
        let addresses = Addresses { database_url: endpoint.url.clone(), ..stack().addresses.clone() };
        let shop = Shop::on(addresses.clone(), addresses, node_count, &[LOOPBACK]).await;
        Self { shop, endpoint, primary }
    }

    /// Returns a standby that lacks every commit after this call.
    pub async fn start_lagging_standby(&self) -> PostgresServer {
        let standby = self.primary.start_standby().await.unwrap();
        standby.stop_replication().await.unwrap();
        standby
    }

    pub async fn fail_over_to(&mut self, standby: PostgresServer) {
        self.primary.process.kill().await;
        standby.promote().await.unwrap();
        self.endpoint.redirect_to(&standby.get_url(DATABASE));
        self.primary = standby;
    }
}

impl Shop {
    /// Does what `doorbuster serve` does after a reset, and signs a new admin in.
    pub async fn restart_renamed_nodes(&mut self) {
        for node in std::mem::take(&mut self.nodes) {
            let renamed = tokio::time::timeout(PATIENCE, node.services.pulse.wait_for_rename()).await;
            renamed.expect("the node detects the restore");
            self.nodes.push(node.restart().await.unwrap());
        }
        self.apis = self.nodes.iter().map(|node| Api::at(&node.url())).collect();
        self.renew_admin_token().await;
    }

    pub async fn renew_admin_token(&mut self) {
        self.admin_token = self.account(&format!("admin{}", rand::random::<u64>()), Role::Admin).await.token;
    }

    pub async fn get_restore_cause(&self) -> Option<RestoreCause> {
        self.admin(calls::get_restore_status()).await.unwrap().unconfirmed.map(|restore| restore.cause)
    }

    pub async fn confirm_restore(&self) {
        assert_eq!(self.admin(calls::confirm_restore()).await.unwrap().unconfirmed, None);
    }

    /// Waits until every node has verified the server that its endpoint leads to now.
    pub async fn wait_for_database(&self) {
        for node in &self.nodes {
            eventually("the node has verified its database", async || {
                let mut connection = node.services.ledger.acquire().await.ok()?;
                node.services.pulse.continuity.verify(&mut connection).await.ok()?.ok()
            })
            .await;
        }
    }
}
