//! The faults, and what each needs.

mod clone;
mod messages;
mod postgres;
mod redis;
mod strike;

use serde::Serialize;

pub use self::{
    clone::{CloneFault, CloneVariant},
    postgres::ReplicationFaults,
    strike::Stage,
};
use crate::Engine;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, clap::ValueEnum, strum::Display, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Fault {
    KillNode,
    FreezeNode,
    RestartNode,
    KillConsumer,
    FreezeConsumer,
    RestartConsumer,
    RollingRestart,
    WrongClock,
    KillPostgres,
    FreezePostgres,
    RestartPostgres,
    KillRedis,
    FreezeRedis,
    RestartRedis,
    WipeRedis,
    OldRedisFile,
    RedisOutOfMemory,
    EvictGate,
    KillLockNodes,
    FreezeLockNodes,
    KillRabbitmq,
    FreezeRabbitmq,
    RestartRabbitmq,
    RabbitmqAlarm,
    DeleteQueue,
    DuplicateMessages,
    UndecodableMessages,
    CutConnections,
    DelayConnections,
    DropConnections,
    SplitFailover,
    KillSentinelPrimary,
    KillClusterPrimary,
    MoveSlot,
    KillQueueLeader,
    PromoteSynchronousStandby,
    PromoteLaggingStandby,
    ReadOnlyPostgres,
    CloneDatabase,
}

/// Two faults of one part strike one after the other. Others overlap.
#[derive(Clone, Copy, strum::EnumCount)]
enum Part {
    Nodes,
    Postgres,
    Redis,
    LockNodes,
    Rabbitmq,
    Network,
}

impl Fault {
    /// The faults that involve a second copy of the database.
    pub const REPLICATION: [Self; 4] =
        [Self::PromoteSynchronousStandby, Self::PromoteLaggingStandby, Self::ReadOnlyPostgres, Self::CloneDatabase];

    pub fn needs_standby(self) -> bool {
        matches!(self, Self::PromoteSynchronousStandby | Self::PromoteLaggingStandby | Self::ReadOnlyPostgres)
    }

    /// The only engine that it can strike, if there is just one.
    pub fn engine(self) -> Option<Engine> {
        match self {
            Self::OldRedisFile => Some(Engine::Single),
            Self::SplitFailover | Self::KillSentinelPrimary => Some(Engine::Sentinel),
            Self::KillClusterPrimary | Self::MoveSlot => Some(Engine::RedisCluster),
            Self::KillQueueLeader => Some(Engine::RabbitmqCluster),
            _ => None,
        }
    }

    pub fn can_strike(self, engine: Engine) -> bool {
        self.engine().is_none_or(|only| only == engine)
    }

    pub fn strikes_a_consumer(self) -> bool {
        matches!(self, Self::KillConsumer | Self::FreezeConsumer | Self::RestartConsumer)
    }

    fn may_lose_redis_data(self, engine: Engine) -> bool {
        use Fault::*;
        match self {
            KillRedis | WipeRedis | OldRedisFile | EvictGate => true,
            SplitFailover | KillSentinelPrimary | KillClusterPrimary => true,
            // The replica takes over.
            FreezeRedis | RestartRedis => matches!(engine, Engine::Sentinel | Engine::RedisCluster),
            _ => false,
        }
    }

    fn part(self) -> Part {
        use Fault::*;
        match self {
            KillNode | FreezeNode | RestartNode | RollingRestart | WrongClock => Part::Nodes,
            KillConsumer | FreezeConsumer | RestartConsumer => Part::Nodes,
            KillPostgres | FreezePostgres | RestartPostgres => Part::Postgres,
            PromoteSynchronousStandby | PromoteLaggingStandby | ReadOnlyPostgres | CloneDatabase => Part::Postgres,
            KillRedis | FreezeRedis | RestartRedis | WipeRedis | OldRedisFile | RedisOutOfMemory => Part::Redis,
            EvictGate | SplitFailover | KillSentinelPrimary | KillClusterPrimary | MoveSlot => Part::Redis,
            KillLockNodes | FreezeLockNodes => Part::LockNodes,
            KillRabbitmq | FreezeRabbitmq | RestartRabbitmq | RabbitmqAlarm | KillQueueLeader => Part::Rabbitmq,
            DeleteQueue | DuplicateMessages | UndecodableMessages => Part::Rabbitmq,
            CutConnections | DelayConnections | DropConnections => Part::Network,
        }
    }
}
