//! What spans capabilities: buying, rebuilding, editing a live sale, settling orders, auditing.

pub mod announcing;
pub mod audit;
pub mod bulk_cancel;
pub mod customers;
pub mod database_setup;
pub mod demo;
pub mod doctor;
pub mod editing;
pub mod entering;
pub mod exports;
pub mod live;
pub mod metrics;
pub mod protecting;
pub mod purchase;
pub mod queue_repair;
pub mod queueing;
pub mod readiness;
pub mod rebuild;
pub mod reconcile;
pub mod rehearsal;
pub mod rehearsing;
pub mod report;
pub mod restoring;
pub mod rush;
pub mod settling;
pub mod signing_in;
pub mod tidying;

use std::sync::Arc;

use sqlx::PgPool;

use crate::{
    accounts::Accounts,
    catalog::{images::Images, memory::Memory},
    entry::{Challenges, Passes},
    events::{Exchange, Reach},
    gate::Gates,
    infra::{
        self, board::Board, breaker::Breaker, commit_barrier::CommitBarrier, database, pulse::Pulse, redis::Redis,
        settings::Settings,
    },
    limits::Limits,
    lines::Lines,
    locks::Locks,
    meter::{Beat, Meter},
    model::claim::OrderIdSigner,
    orders::turns::Turns,
    queue::Queues,
    shop::Shop,
};

/// Every capability, connected. Nodes and commands both work through it.
pub struct Services {
    pub settings: Settings,
    /// The name that its Redis keys and its queues carry.
    pub deployment: String,
    pub ledger: PgPool,
    pub pulse: Pulse,
    pub commit_barrier: CommitBarrier,
    /// Stands before the buyers' requests that need the ledger. Redis has its own, and the publisher is RabbitMQ's.
    pub ledger_breaker: Breaker,
    pub redis: Arc<Redis>,
    pub accounts: Accounts,
    pub catalog: Arc<Memory>,
    pub images: Images,
    pub passes: Passes,
    pub challenges: Challenges,
    pub gates: Gates,
    pub limits: Arc<Limits>,
    pub lines: Lines,
    pub locks: Locks,
    pub meter: Arc<Meter>,
    pub board: Board<Beat>,
    pub queues: Queues,
    pub exchange: Exchange,
    pub reach: Reach,
    pub shop: Shop,
    pub turns: Turns,
    pub order_ids: OrderIdSigner,
}

impl Services {
    /// Applies pending migrations first, and resets a database that was restored or is a copy.
    pub async fn connect(settings: Settings) -> anyhow::Result<Arc<Self>> {
        infra::install_tls_provider();
        let redis = Arc::new(Redis::connect(settings.redis.clone()).await?);
        let (deployment, continuity) = database_setup::open_deployment(&settings, &redis).await?;
        let pulse = Pulse::start(&settings.database, Arc::new(continuity));
        let ledger = database::pool(&settings.database, settings.database_connections, &pulse);
        let commit_barrier = CommitBarrier::start(&settings.database, &pulse);
        let key = |purpose| settings.secret.derive(&deployment.name, purpose);
        Ok(Arc::new(Self {
            accounts: Accounts::new(ledger.clone(), &settings, &deployment.name, &pulse.continuity.runs),
            catalog: Arc::new(Memory::new(ledger.clone(), pulse.clone())),
            images: Images::new(ledger.clone(), &deployment.order_id_key),
            passes: Passes::new(&key("passes")),
            challenges: Challenges::new(&key("challenges"), settings.work_tries),
            limits: Arc::new(Limits::new(ledger.clone(), redis.clone(), &settings, &deployment.name)),
            ledger_breaker: Breaker::new("PostgreSQL"),
            gates: Gates::new(redis.clone(), &deployment.name),
            locks: Locks::new(&settings.lock_nodes, redis.clone(), ledger.clone(), &deployment.name),
            lines: Lines::new(ledger.clone(), pulse.clone(), commit_barrier.clone()),
            meter: Arc::default(),
            board: Beat::board(redis.clone(), &deployment.name),
            queues: Queues::new(&settings.amqp, &deployment.name),
            exchange: Exchange::new(&settings.amqp, &deployment.name),
            reach: Reach::new(&settings.webhook_networks),
            shop: Shop::new(ledger.clone()),
            order_ids: OrderIdSigner::new(&deployment.order_id_key),
            turns: Turns::default(),
            deployment: deployment.name.clone(),
            settings,
            ledger,
            pulse,
            commit_barrier,
            redis,
        }))
    }
}
