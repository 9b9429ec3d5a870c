//! Strikes, and undoes the damage as an operator would: the part comes back, and nobody mends Doorbuster.

use std::time::Duration;

use anyhow::Result;
use doorbuster::stack::Child;
use doorbuster_api::ids::ListingId;
use futures::future::try_join_all;
use rand::{prelude::*, rngs::StdRng};
use strum::EnumCount;
use tokio::{sync::Mutex, time::sleep};

use super::{CloneFault, Fault, Part, ReplicationFaults, messages, redis};
use crate::{
    crowd::{Crowd, Desk},
    history::{self, Strike},
    nodes::{Node, SERVING},
    plan::Blow,
    servers::Servers,
    wire::Wire,
};

pub struct Stage<'a> {
    servers: &'a Servers,
    nodes: &'a [Node],
    desk: &'a Desk,
    crowd: &'a Crowd,
    replication: ReplicationFaults<'a>,
    clone: CloneFault<'a>,
    turns: [Mutex<()>; Part::COUNT],
}

impl<'a> Stage<'a> {
    pub fn new(
        servers: &'a Servers,
        nodes: &'a [Node],
        desk: &'a Desk,
        crowd: &'a Crowd,
        replication: ReplicationFaults<'a>,
        clone: CloneFault<'a>,
    ) -> Self {
        Self { servers, nodes, desk, crowd, replication, clone, turns: Default::default() }
    }

    /// Returns when the failed part is back.
    pub async fn strike(&self, blow: Blow) -> Result<()> {
        let mut dice = StdRng::seed_from_u64(blow.seed);
        sleep(blow.after).await;
        let _turn = self.turns[blow.fault.part() as usize].lock().await;
        self.crowd.surge.notify_one();
        sleep(Duration::from_millis(dice.random_range(5..40))).await;

        let began = history::now();
        self.inflict(blow, &mut dice).await?;
        let may_lose_redis_data = blow.fault.may_lose_redis_data(self.servers.engine);
        let strike = Strike {
            fault: blow.fault.to_string(),
            may_lose_redis_data,
            may_lose_commits: blow.fault == Fault::PromoteLaggingStandby,
            during: began..history::now(),
        };
        self.desk.history.lock().strikes.push(strike);
        Ok(())
    }

    async fn inflict(&self, Blow { fault, lasts, .. }: Blow, dice: &mut StdRng) -> Result<()> {
        use Fault::*;
        let (Servers { broker, redis: group, .. }, deployment) = (self.servers, &self.desk.deployment);
        let listing = self.desk.offers[dice.random_range(1..self.desk.offers.len())].listing;
        let gate_of = |listing| format!("doorbuster:{}:gate:{{{listing}}}", deployment.get_name());
        let (gate, gate_of_line) = (gate_of(listing), gate_of(self.desk.history.lock().line.listing));
        let queue = deployment.get_reservation_queue(ListingId(listing));
        let node = dice.random_range(0..SERVING);
        match fault {
            KillNode | FreezeNode | RestartNode => self.take_node_away(node, fault, lasts).await,
            KillConsumer | FreezeConsumer | RestartConsumer => self.take_node_away(SERVING, fault, lasts).await,
            RollingRestart => {
                for node in 0..self.nodes.len() {
                    self.take_node_away(node, fault, Duration::ZERO).await?;
                }
                Ok(())
            }
            WrongClock => {
                let minutes = dice.random_range(2..=10) * if dice.random() { 1 } else { -1 };
                self.nodes[node].set_clock(minutes).await?;
                sleep(lasts).await;
                self.nodes[node].set_clock(0).await
            }
            KillPostgres | FreezePostgres | RestartPostgres => {
                let primary = self.servers.get_primary();
                take_away(&primary.process, fault, lasts).await;
                primary.wait_until_ready().await
            }
            PromoteSynchronousStandby => self.replication.promote_synchronous_standby(lasts).await,
            PromoteLaggingStandby => self.replication.promote_lagging_standby(lasts).await,
            ReadOnlyPostgres => self.replication.redirect_to_standby(lasts).await,
            CloneDatabase => self.clone.run_node(lasts).await,
            KillRedis | FreezeRedis | RestartRedis | KillSentinelPrimary | KillClusterPrimary => {
                let server = group.holder_of(&gate).await?;
                take_away(&server.process, fault, lasts).await;
                group.wait_for(server).await
            }
            WipeRedis => group.holder_of(&gate).await?.tell("FLUSHALL").await,
            EvictGate => {
                for gate in [gate, gate_of_line] {
                    group.holder_of(&gate).await?.tell(&format!("DEL {gate}")).await?;
                }
                Ok(())
            }
            RedisOutOfMemory => redis::run_out_of_memory(group.holder_of(&gate).await?, lasts).await,
            OldRedisFile => redis::restart_from_older_file(group, lasts).await,
            SplitFailover => redis::split_failover(group, &gate).await,
            MoveSlot => redis::move_slot(group, &gate, lasts).await,
            KillLockNodes | FreezeLockNodes => {
                let lost = some_of(&self.servers.lock_nodes, dice).into_iter().map(async |server| {
                    take_away(&server.process, fault, lasts).await;
                    server.tell("PING").await
                });
                try_join_all(lost).await.map(drop)
            }
            KillRabbitmq | FreezeRabbitmq | RestartRabbitmq | KillQueueLeader => {
                let any = &broker.members()[node % broker.members().len()];
                let member = if fault == KillQueueLeader { broker.leader_of(&queue).await? } else { any };
                take_away(&member.process, fault, lasts).await;
                broker.wait_for(member).await
            }
            RabbitmqAlarm => {
                broker.limit_memory(&broker.members()[0], 0.0).await?;
                sleep(lasts).await;
                broker.limit_memory(&broker.members()[0], 0.6).await
            }
            DeleteQueue => {
                let webhook_queue = deployment.get_webhook_queue();
                tokio::try_join!(broker.delete_queue(&queue), broker.delete_queue(&webhook_queue)).map(drop)
            }
            DuplicateMessages => {
                broker.publish(&queue, &messages::duplicates(&deployment.ledger, listing).await?).await
            }
            UndecodableMessages => broker.publish(&queue, &messages::undecodable(dice)).await,
            CutConnections => self.disturb_wires(dice, lasts, Wire::cut).await,
            DropConnections => self.disturb_wires(dice, lasts, Wire::swallow).await,
            DelayConnections => {
                let by = Duration::from_millis(dice.random_range(50..700));
                self.disturb_wires(dice, lasts, |wire| wire.delay(by)).await
            }
        }
    }

    async fn take_node_away(&self, place: usize, fault: Fault, lasts: Duration) -> Result<()> {
        let (node, left) = (&self.nodes[place], history::now());
        take_away(&node.process, fault, lasts).await;
        node.wait_until_up().await?;
        self.desk.history.lock().absences.push((place, left..history::now()));
        Ok(())
    }

    /// Between some of the nodes and some of the servers.
    async fn disturb_wires(&self, dice: &mut StdRng, lasts: Duration, disturb: impl Fn(&Wire)) -> Result<()> {
        let kinds = Vec::from_iter(0..self.nodes[0].wires.len());
        let (nodes, kinds) = (some_of(self.nodes, dice), some_of(&kinds, dice));
        let wires = || nodes.iter().flat_map(|node| kinds.iter().map(|&&kind| &node.wires[kind]));
        wires().for_each(disturb);
        sleep(lasts).await;
        wires().for_each(Wire::mend);
        Ok(())
    }
}

async fn take_away(process: &Child, fault: Fault, lasts: Duration) {
    use Fault::*;
    match fault {
        FreezeNode | FreezeConsumer | FreezePostgres | FreezeRedis | FreezeLockNodes | FreezeRabbitmq => {
            process.freeze()
        }
        RestartNode | RestartConsumer | RestartPostgres | RestartRedis | RestartRabbitmq | RollingRestart => {
            process.shut_down().await
        }
        _ => process.kill().await,
    }
    sleep(lasts).await;
    process.revive();
}

/// From one to all.
fn some_of<'a, T>(all: &'a [T], dice: &mut StdRng) -> Vec<&'a T> {
    let count = dice.random_range(1..=all.len());
    all.sample(dice, count).collect()
}
