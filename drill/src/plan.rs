//! What a seed stands for: an engine, one or two faults, and their timing.

use std::time::Duration;

use anyhow::{Result, bail};
use rand::{prelude::*, rngs::StdRng};
use serde::Serialize;
use strum::VariantArray;

use crate::Fault;

/// Seeds up to this one draw no replication fault at random, so that those in `docs/guarantees.md` keep their faults.
const LAST_REFERENCE_SEED: u64 = 200;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum, strum::Display, VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Engine {
    /// One Redis and one RabbitMQ.
    Single,
    /// A primary, a replica and three Sentinels.
    Sentinel,
    /// Three primaries with a replica each.
    RedisCluster,
    /// Three members behind a load balancer.
    RabbitmqCluster,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub seed: u64,
    pub engine: Engine,
    pub blows: Vec<Blow>,
    /// Paid orders that one of the listings has from the start, which every rebuild must read.
    pub winners: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Blow {
    pub fault: Fault,
    pub after: Duration,
    pub lasts: Duration,
    /// Picks the victims.
    pub seed: u64,
}

impl Plan {
    /// What is not given is drawn. The first seeds take each fault in turn, the next pair up the replication faults,
    /// and the rest take random pairs.
    pub fn draw(seed: u64, engine: Option<Engine>, faults: &[Fault], winners: u32) -> Result<Self> {
        let mut dice = StdRng::seed_from_u64(seed);
        // Apart, so that naming the engine and the faults that a seed drew repeats it.
        let mut timing = StdRng::seed_from_u64(dice.random());
        let on = |engine: Option<Engine>| {
            let fits = move |fault: &Fault| engine.is_none_or(|engine| fault.can_strike(engine));
            Vec::from_iter(Fault::VARIANTS.iter().copied().filter(fits))
        };
        let mut faults = faults.to_vec();
        if let (true, Some(&alone)) = (faults.is_empty(), on(engine).get((seed as usize).wrapping_sub(1))) {
            faults.push(alone);
        }
        let is_pair = faults.is_empty();
        let usual = if is_pair && dice.random_bool(0.5) { Engine::VARIANTS.choose(&mut dice) } else { None };
        let needed = faults.iter().find_map(|fault| fault.engine());
        let engine = engine.or(needed).or(usual.copied()).unwrap_or(Engine::Single);
        if is_pair {
            faults = get_scheduled_faults(seed);
            let mut candidates = on(Some(engine));
            candidates.retain(|fault| seed > LAST_REFERENCE_SEED || !Fault::REPLICATION.contains(fault));
            let missing_count = 2 - faults.len();
            faults.extend(candidates.sample(&mut dice, missing_count));
        }
        if let Some(fault) = faults.iter().find(|fault| !fault.can_strike(engine)) {
            bail!("the fault {fault} cannot strike the engine {engine}");
        }
        let blow = |fault| Blow {
            fault,
            after: Duration::from_millis(timing.random_range(800..2_500)),
            // Some outlast the leases (3 s), the heartbeats (4 s) and an idle transaction (5 s).
            lasts: Duration::from_millis(timing.random_range(1_000..6_000)),
            seed: timing.random(),
        };
        Ok(Self { seed, engine, blows: faults.into_iter().map(blow).collect(), winners })
    }

    pub fn faults(&self) -> impl Iterator<Item = Fault> {
        self.blows.iter().map(|blow| blow.fault)
    }

    /// The command that runs it again.
    pub fn command(&self) -> String {
        let faults = String::from_iter(self.faults().map(|fault| format!(" --fault {fault}")));
        let winners = if self.winners > 0 { format!(" --winners {}", self.winners) } else { String::new() };
        format!("./dev drill --seed {} --engine {}{faults}{winners}", self.seed, self.engine)
    }
}

/// Returns the faults that a pair seed must have. After the single-fault seeds come all pairs of replication faults,
/// and then four consecutive seeds for each of them, which cover the four variants of a clone.
fn get_scheduled_faults(seed: u64) -> Vec<Fault> {
    let faults = Fault::REPLICATION;
    let pairs = (0..faults.len()).flat_map(|second| (0..second).map(move |first| vec![faults[first], faults[second]]));
    let singles = faults.into_iter().flat_map(|fault| std::iter::repeat_n(vec![fault], 4));
    let index = (seed as usize).checked_sub(Fault::VARIANTS.len() + 1);
    index.and_then(|index| pairs.chain(singles).nth(index)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::faults::CloneVariant;

    fn draw_faults(seed: u64) -> Vec<Fault> {
        Plan::draw(seed, None, &[], 0).unwrap().faults().collect()
    }

    #[test]
    fn seeds_1_to_60_have_each_replication_fault_alone_and_in_pairs() {
        let drawn = Vec::from_iter((1..=60).map(draw_faults));
        for fault in Fault::REPLICATION {
            assert!(drawn.contains(&vec![fault]), "{fault}");
            let pairs = drawn.iter().filter(|faults| faults.contains(&fault));
            let partners = Vec::from_iter(pairs.flatten());
            assert!(Fault::REPLICATION.iter().all(|other| partners.contains(&other)), "{fault}");
            assert!(partners.iter().any(|other| !Fault::REPLICATION.contains(other)), "{fault}");
        }
        let clone_seeds = (1..=60).filter(|&seed| draw_faults(seed).contains(&Fault::CloneDatabase));
        assert_eq!(HashSet::<_>::from_iter(clone_seeds.map(CloneVariant::from_seed)).len(), 4);
    }

    #[test]
    fn seed_155_keeps_its_faults() {
        assert_eq!(draw_faults(155), [Fault::DropConnections, Fault::FreezeRabbitmq]);
    }

    #[test]
    fn the_first_seeds_take_each_fault_alone_and_the_rest_take_pairs() {
        let faults = |seed| Vec::from_iter(Plan::draw(seed, None, &[], 0).unwrap().faults());
        let count = Fault::VARIANTS.len() as u64;
        assert_eq!(Vec::from_iter((1..=count).flat_map(faults)), Fault::VARIANTS);
        assert!((count + 1..=200).all(|seed| faults(seed).len() == 2));
    }

    #[test]
    fn naming_what_a_seed_drew_repeats_it() {
        let drawn = Plan::draw(77, None, &[], 0).unwrap();
        let named = Plan::draw(77, Some(drawn.engine), &Vec::from_iter(drawn.faults()), 0).unwrap();
        assert_eq!(format!("{drawn:?}"), format!("{named:?}"));
    }

    #[test]
    fn a_fault_on_the_wrong_engine_is_refused() {
        let error = Plan::draw(1, Some(Engine::Single), &[Fault::MoveSlot], 0).unwrap_err();
        assert_eq!(error.to_string(), "the fault move-slot cannot strike the engine single");
    }
}
