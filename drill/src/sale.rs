//! The deployment, the accounts and the sale of one seed.

use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::{Result, ensure};
use chrono::{TimeDelta, Utc};
use doorbuster::{
    accounts::{Accounts, Caller},
    events::Exchange,
    infra::{
        database,
        settings::{Addresses, Settings, Sources},
    },
    queue::{QUEUE_COUNT, Queues},
};
use doorbuster_api::{
    accounts::Role,
    calls::{self, Call},
    catalog::{Action, NewListing, NewSku, ProductInput, SaleSessionInput, ThemeInput},
    client::Client,
    events::WebhookInput,
    ids::{AccountId, ListingId, SaleSessionId},
};
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use sqlx::PgPool;

use crate::{history::Offer, patience::until};

pub const PRICE: i64 = 5_000;
/// Less than the API allows, so that orders expire within a short drill.
pub const PAY_WITHIN_SECONDS: i32 = 2;
const BUYERS: i64 = 20_000;
const ADMIN: i64 = 1;

const LINE_STOCK: i64 = 8;
const LINE_OPENS_IN: TimeDelta = TimeDelta::seconds(2);
/// Also less than the API allows.
const PASS_SECONDS: i32 = 2;

/// A listing's limit, and each SKU's stock and limit.
type Terms = (i32, &'static [(i64, i32)]);
/// The first keeps selling out. The second does not, so it shows when selling resumes, and one buyer can take what is
/// left of it.
const LISTINGS: [Terms; 2] = [(3, &[(12, 1), (20, 2)]), (1_000, &[(900, 1_000)])];

pub struct Deployment {
    /// The drill's own connections, which go around the wires.
    pub ledger: PgPool,
    settings: Settings,
    identity: RwLock<Identity>,
    last_buyer: AtomicI64,
}

/// What a restore replaces.
struct Identity {
    name: String,
    accounts: Accounts,
}

impl Identity {
    async fn read(pool: &PgPool, settings: &Settings) -> Result<Self> {
        let name = read_name(pool).await?;
        // Tokens of server run 0 stay valid for the inserted accounts, which exist before any failover.
        Ok(Self { accounts: Accounts::new(pool.clone(), settings, &name, &Default::default()), name })
    }
}

async fn read_name(pool: &PgPool) -> Result<String> {
    Ok(sqlx::query_scalar("select name from deployment").fetch_one(pool).await?)
}

fn load_settings(addresses: &Addresses, secret: &str) -> Result<Settings> {
    Settings::load(Sources { overrides: addresses.settings(secret), ..Sources::default() })
}

impl Deployment {
    pub async fn create(addresses: &Addresses, secret: &str) -> Result<Self> {
        database::migrate(&load_settings(addresses, secret)?.database).await?;
        let deployment = Self::connect(addresses, secret).await?;
        // Straight into the ledger, since hashing their passwords would take minutes.
        let query = "insert into accounts (username, role)
                     select 'account' || n, (case n when $1 then 'admin' else 'buyer' end)::account_role
                     from generate_series(1, $2) n";
        sqlx::query(query).bind(ADMIN).bind(BUYERS).execute(&deployment.ledger).await?;
        Ok(deployment)
    }

    /// Only reads the database, so that detecting a restore or a copy is left to the nodes under test.
    pub async fn connect(addresses: &Addresses, secret: &str) -> Result<Self> {
        let settings = load_settings(addresses, secret)?;
        let pool = PgPool::connect(&addresses.database_url).await?;
        let identity = Identity::read(&pool, &settings).await?;
        Ok(Self { ledger: pool, settings, identity: identity.into(), last_buyer: ADMIN.into() })
    }

    pub fn get_name(&self) -> String {
        self.identity.read().name.clone()
    }

    /// Returns whether the deployment was renamed since the last call. If so, later tokens are for the new name.
    pub async fn refresh_identity(&self) -> Result<bool> {
        if read_name(&self.ledger).await? == self.get_name() {
            return Ok(false);
        }
        let identity = Identity::read(&self.ledger, &self.settings).await?;
        *self.identity.write() = identity;
        Ok(true)
    }

    pub fn get_reservation_queue(&self, listing: ListingId) -> String {
        Queues::new(&self.settings.amqp, &self.get_name()).name(Queues::index_of(listing))
    }

    pub fn get_webhook_queue(&self) -> String {
        Exchange::new(&self.settings.amqp, &self.get_name()).queue()
    }

    /// Returns all queues that nodes declare under the deployment name `name`.
    pub fn list_queues(&self, name: &str) -> Vec<String> {
        let queues = Queues::new(&self.settings.amqp, name);
        let other_queues = [queues.dead_letters(), Exchange::new(&self.settings.amqp, name).queue()];
        (0..QUEUE_COUNT).map(|index| queues.name(index)).chain(other_queues).collect()
    }

    pub fn new_buyer(&self) -> Result<i64> {
        let buyer = self.last_buyer.fetch_add(1, Ordering::Relaxed) + 1;
        ensure!(buyer <= BUYERS, "the drill has used up its {BUYERS} buyers");
        Ok(buyer)
    }

    /// An access token of this buyer, or else of the admin.
    pub fn token(&self, buyer: Option<i64>) -> String {
        let (account, role) = buyer.map_or((ADMIN, Role::Admin), |buyer| (buyer, Role::Buyer));
        let caller =
            Caller { account: AccountId(account), role, created_ms: 0, level: 1, device: None, rehearsal: None };
        self.identity.read().accounts.access_tokens.issue(caller)
    }

    /// For the orders that are stored from now on.
    pub async fn set_time_to_pay(&self, seconds: i32) -> Result<()> {
        until("the time to pay is set", || async {
            let query =
                sqlx::query("update sale_sessions set pay_within_seconds = $1 where entry_mode = 'open'").bind(seconds);
            Ok(query.execute(&self.ledger).await.map(drop)?)
        })
        .await
    }

    /// Returns once every one of these nodes shows the sale.
    pub async fn open_sale(&self, nodes: &[Client], winners: u32) -> Result<Vec<Offer>> {
        let (session, offers) = self.draft(&nodes[0], -TimeDelta::seconds(1), &LISTINGS).await?;
        let last = offers[offers.len() - 1];
        sqlx::query(include_str!("earlier_winners.sql"))
            .bind(last.sku)
            .bind(i64::from(winners))
            .execute(&self.ledger)
            .await?;
        // The shop has heard of those long ago.
        sqlx::query("delete from outbox").execute(&self.ledger).await?;
        self.set_time_to_pay(PAY_WITHIN_SECONDS).await?;
        self.publish(nodes, session).await.map(|()| offers)
    }

    /// A sale with a waiting room, which opens in a moment.
    pub async fn open_line(&self, nodes: &[Client]) -> Result<Offer> {
        let (session, offers) = self.draft(&nodes[0], LINE_OPENS_IN, &[(1, &[(LINE_STOCK, 1)])]).await?;
        let query = sqlx::query("update sale_sessions set entry_mode = 'queue', pass_seconds = $2 where id = $1");
        query.bind(session).bind(PASS_SECONDS).execute(&self.ledger).await?;
        self.publish(nodes, session).await.map(|()| offers[0])
    }

    pub async fn subscribe(&self, node: &Client, url: &str) -> Result<()> {
        self.as_admin(node, calls::create_webhook(&WebhookInput { url: url.into(), ..Default::default() }))
            .await
            .map(drop)
    }

    async fn draft(
        &self,
        node: &Client,
        opens_in: TimeDelta,
        listings: &[Terms],
    ) -> Result<(SaleSessionId, Vec<Offer>)> {
        let (now, title) = (Utc::now(), "Drill".to_owned());
        let theme = ThemeInput {
            title: title.clone(),
            starts_on: (now - TimeDelta::days(1)).date_naive(),
            ends_on: (now + TimeDelta::days(1)).date_naive(),
            time_zone: "UTC".into(),
            currency: "USD".parse()?,
            notes: None,
            version: None,
        };
        let session = SaleSessionInput {
            title: title.clone(),
            starts_at: (now + opens_in).to_rfc3339(),
            ends_at: (now + TimeDelta::hours(1)).to_rfc3339(),
            pay_within_seconds: None,
            version: None,
        };
        let theme = self.as_admin(node, calls::create_theme(&theme)).await?.id;
        let session = self.as_admin(node, calls::create_sale_session(theme, &session)).await?.id;
        let mut offers = Vec::new();
        for &(limit, skus) in listings {
            let product = ProductInput { title: title.clone(), ..ProductInput::default() };
            let product_id = self.as_admin(node, calls::create_product(&product)).await?.id;
            let listing = NewListing { product_id, per_buyer_limit: Some(limit), skus: None };
            let listing = self.as_admin(node, calls::create_listing(session, &listing)).await?.id;
            for &(stock, sku_limit) in skus {
                let (code, per_buyer_limit) = (format!("sku-{}", offers.len()), Some(sku_limit));
                let sku = NewSku { code, sale_price: PRICE, stock: Some(stock), per_buyer_limit, ..NewSku::default() };
                let sku = self.as_admin(node, calls::create_sku(listing, &sku)).await?.id.0;
                let (listing_limit, sku_limit) = (limit.into(), sku_limit.into());
                offers.push(Offer { listing: listing.0, sku, stock, listing_limit, sku_limit });
            }
        }
        Ok((session, offers))
    }

    async fn publish(&self, nodes: &[Client], session: SaleSessionId) -> Result<()> {
        self.as_admin(&nodes[0], calls::act_on_sale_session(session, Action::Publish)).await?;
        for node in nodes {
            until("the sale is shown", || async { Ok(node.send(calls::shop_sale_session(session)).await?) }).await?;
        }
        Ok(())
    }

    async fn as_admin<T: DeserializeOwned + Clone>(&self, node: &Client, call: Call<T>) -> Result<T> {
        let call = call.bearer(&self.token(None));
        until(&format!("{} succeeds", call.path), || async { Ok(node.send(call.clone()).await?) }).await
    }
}
