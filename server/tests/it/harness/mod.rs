//! A shop for one test: its own database, and nodes on free ports, on servers that all tests share.

pub mod browser;
pub mod contract;
pub mod endpoint;
pub mod failover;
pub mod integration;
pub mod limits;
pub mod lock_nodes;
pub mod program;
pub mod rabbitmq;
mod sale;
mod servers;

use std::time::{Duration, Instant};

use doorbuster::{
    accounts::Caller,
    app::Node,
    infra::settings::{Addresses, Settings, Sources},
    workflows::{Services, audit},
};
use doorbuster_api::{
    accounts::Role,
    calls::{self, Call, CallError},
    client::Client,
    ids::{AccountId, OrderId, SkuId},
    orders::{Order, OrderStatus, Purchase},
    problem::{Code, Problem},
};
pub use doorbuster_drill::wire::Wire;
use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;
use sqlx::PgPool;

pub use self::{
    sale::{Plan, Sale},
    servers::{PrivateRedis, new_database, scratch_dir, stack},
};

pub const SECRET: &str = "a secret that is long enough for the tests";
/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub type Answer<T> = Result<T, Box<Problem>>;

/// Waits for a condition.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub async fn status_of(url: &str, path: &str) -> u16 {
    reqwest::get(format!("{url}{path}")).await.unwrap().status().as_u16()
}

#[track_caller]
pub fn code<T: std::fmt::Debug>(answer: Answer<T>) -> Code {
    answer.unwrap_err().code
}

#[derive(Clone)]
pub struct Buyer {
    pub id: AccountId,
    pub token: String,
}

impl Buyer {
    /// A purchase that waits for its verdict however slow the machine is.
    pub fn wants(&self, sku: SkuId, quantity: i64, key: &str) -> Call<Order> {
        self.asks(sku, quantity, key).header("Prefer", "wait=30")
    }

    pub fn asks(&self, sku: SkuId, quantity: i64, key: &str) -> Call<Order> {
        calls::purchase(sku, &Purchase { quantity, expected_price: None })
            .bearer(&self.token)
            .header("Idempotency-Key", key)
    }
}

/// A client of one node. Every answer is checked against `openapi.json`.
#[derive(Clone)]
pub struct Api(Client);

impl Api {
    pub fn at(url: &str) -> Self {
        Self(Client::new(url).unwrap())
    }

    /// From another address on the loopback network.
    pub fn from_address(address: &str, url: &str) -> Self {
        let address: std::net::IpAddr = address.parse().unwrap();
        Self::through(reqwest::Client::builder().no_proxy().local_address(address), url)
    }

    pub fn through(client: reqwest::ClientBuilder, url: &str) -> Self {
        Self(Client::with(client, url).unwrap())
    }

    /// The answer as it begins, unchecked.
    pub async fn stream<T>(&self, call: Call<T>) -> reqwest::Response {
        self.0.request(call).send().await.unwrap()
    }

    /// Sends a call once, and gives the status and headers as well.
    pub async fn exchange<T: DeserializeOwned>(&self, call: Call<T>) -> (u16, HeaderMap, Answer<T>) {
        let (method, path) = (call.method, call.path.clone());
        let response = self.0.request(call).send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = response.bytes().await.unwrap();
        contract::check(method, &path, status, &headers, &body);
        let answer = Call::read(status, &body).map_err(|error| match error {
            CallError::Refused(problem) => problem,
            CallError::NoAnswer(why) => panic!("{method} {path}: {why}"),
        });
        (status, headers, answer)
    }

    pub async fn once<T: DeserializeOwned>(&self, call: Call<T>) -> Answer<T> {
        self.exchange(call).await.2
    }

    /// Repeats a call after 429 and 503, as a client should.
    pub async fn send<T: DeserializeOwned + Clone>(&self, call: Call<T>) -> Answer<T> {
        eventually(&format!("{} has a final answer", call.path), async || {
            let (status, _, answer) = self.exchange(call.clone()).await;
            if status == 429 {
                // Any faster is a bot's pace.
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            (status != 429 && status != 503).then_some(answer)
        })
        .await
    }

    /// Buys with a new key.
    pub async fn buy(&self, buyer: &Buyer, sku: SkuId, quantity: i64) -> Answer<Order> {
        self.send(buyer.wants(sku, quantity, &rand::random::<u64>().to_string())).await
    }

    pub async fn status(&self, buyer: &Buyer, order: OrderId) -> OrderStatus {
        self.send(calls::my_order(order).bearer(&buyer.token)).await.unwrap().status
    }
}

pub struct Shop {
    pub nodes: Vec<Node>,
    /// The test's own connections, which go around any [`Wire`].
    pub ledger: PgPool,
    pub addresses: Addresses,
    pub settings: Settings,
    pub admin_token: String,
    apis: Vec<Api>,
}

impl Shop {
    pub async fn open(nodes: usize) -> Self {
        Self::with(nodes, &[]).await
    }

    pub async fn with(nodes: usize, settings: &[(&'static str, &str)]) -> Self {
        let addresses = new_database().await;
        Self::on(addresses.clone(), addresses, nodes, settings).await
    }

    /// The nodes use `as_nodes_see_them`.
    pub async fn on(
        addresses: Addresses,
        as_nodes_see_them: Addresses,
        nodes: usize,
        settings: &[(&'static str, &str)],
    ) -> Self {
        let mut overrides = as_nodes_see_them.settings(SECRET);
        let usual = [("listen", "127.0.0.1:0"), ("registration", "true")];
        overrides.extend(usual.iter().chain(settings).map(|&(name, value)| (name, value.to_owned())));
        let settings = Settings::load(Sources { overrides, ..Sources::default() }).unwrap();
        let ledger = PgPool::connect(&addresses.database_url).await.unwrap();
        let mut shop =
            Self { nodes: Vec::new(), ledger, addresses, settings, admin_token: String::new(), apis: Vec::new() };
        for _ in 0..nodes {
            shop.add_node().await;
        }
        shop.admin_token = shop.account("boss", Role::Admin).await.token;
        shop
    }

    pub async fn add_node(&mut self) {
        self.add_node_with(self.settings.clone()).await;
    }

    pub async fn add_node_with(&mut self, settings: Settings) {
        let node = Node::start(settings).await.unwrap();
        self.apis.push(Api::at(&node.admin_url().unwrap_or_else(|| node.url())));
        self.nodes.push(node);
    }

    pub async fn stop_node(&mut self, index: usize) {
        self.apis.remove(index);
        self.nodes.remove(index).stop().await;
    }

    pub fn node(&self, index: usize) -> &Api {
        &self.apis[index % self.apis.len()]
    }

    pub fn services(&self) -> &Services {
        &self.nodes[0].services
    }

    pub async fn admin<T: DeserializeOwned + Clone>(&self, call: Call<T>) -> Answer<T> {
        self.node(0).send(call.bearer(&self.admin_token)).await
    }

    /// Skips registration, whose password hashing would take most of the tests' time.
    pub async fn account(&self, username: &str, role: Role) -> Buyer {
        let query = sqlx::query_as("insert into accounts (username, role) values ($1, $2) returning id, created_at");
        let (id, created_at): (_, doorbuster_api::Time) =
            query.bind(username).bind(role).fetch_one(&self.ledger).await.unwrap();
        Buyer {
            id,
            token: self.services().accounts.access_tokens.issue(Caller {
                account: id,
                role,
                created_ms: created_at.timestamp_millis(),
                level: 1,
                device: None,
                rehearsal: None,
            }),
        }
    }

    pub async fn buyer(&self) -> Buyer {
        self.account(&format!("buyer{}", rand::random::<u64>()), Role::Buyer).await
    }

    pub async fn buyers(&self, count: usize) -> Vec<Buyer> {
        futures::future::join_all((0..count).map(|_| self.buyer())).await
    }

    /// A new buyer with an unpaid order for one unit.
    pub async fn order(&self, sku: SkuId) -> (Buyer, Order) {
        let buyer = self.buyer().await;
        let order = self.node(0).buy(&buyer, sku, 1).await.unwrap();
        (buyer, order)
    }

    pub async fn available(&self, sku: SkuId) -> i64 {
        self.admin(calls::sku(sku)).await.unwrap().available.unwrap()
    }

    pub async fn count(&self, query: &'static str) -> i64 {
        sqlx::query_scalar(query).fetch_one(&self.ledger).await.unwrap()
    }

    /// Moves an order's deadline into the past.
    pub async fn run_out_of_time(&self, order: OrderId) {
        let query =
            "update orders set pay_by = now() - interval '1 hour' where (listing_id, epoch, seq) = ($1, $2, $3)";
        sqlx::query(query)
            .bind(order.listing_id)
            .bind(order.epoch)
            .bind(order.seq)
            .execute(&self.ledger)
            .await
            .unwrap();
    }

    /// Returns once the expiry job has expired the order and its units are on sale.
    pub async fn expire(&self, buyer: &Buyer, order: OrderId) {
        self.run_out_of_time(order).await;
        eventually("the order expires", async || {
            (self.node(0).status(buyer, order).await == OrderStatus::Expired).then_some(())
        })
        .await;
        self.settle().await;
    }

    /// Waits until gates and nodes have caught up with the ledger, and no lease from before is out.
    pub async fn settle(&self) {
        doorbuster::workflows::rebuild::tend_gates(self.services(), None, PATIENCE).await.unwrap();
        let gates: Vec<String> =
            self.services().catalog.snapshot().listings.keys().map(|&id| self.services().gates.key(id)).collect();
        servers::wait_out_leases(&self.services().redis, &gates).await;
        self.refresh_nodes().await;
    }

    pub async fn refresh_nodes(&self) {
        for node in &self.nodes {
            node.services.catalog.refresh().await.unwrap();
            node.services.limits.refresh().await.unwrap();
        }
    }

    /// Waits until the system has made gate, queue and ledger agree, with nobody's help.
    pub async fn assert_heals(&self) {
        eventually("the audit is clean", async || {
            audit::run(self.services(), None).await.ok().filter(|audit| audit.ok)
        })
        .await;
    }

    pub async fn assert_audit_is_clean(&self) {
        assert_eq!(audit::run(self.services(), None).await.unwrap().differences, [""; 0]);
    }
}
