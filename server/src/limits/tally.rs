//! Counts refusals by culprit in bounded memory, however many culprits there are.
//!
//! It is the method of Misra and Gries. Counts are exact for up to a thousand culprits or so. Past that, each loses at
//! most one for every two thousand refusals of others, so those who are refused most still stand out.

use std::hash::BuildHasher;

use foldhash::{HashMap, fast::RandomState};
use parking_lot::Mutex;

use super::Target;

const SHARDS: usize = 16;
const MAX_PER_SHARD: usize = 128;

#[derive(Default)]
pub struct Tally {
    shards: [Mutex<HashMap<Target, u64>>; SHARDS],
    sharding: RandomState,
}

impl Tally {
    pub fn count(&self, culprit: Target) {
        let mut shard = self.shards[self.sharding.hash_one(culprit) as usize % SHARDS].lock();
        *shard.entry(culprit).or_default() += 1;
        if shard.len() > MAX_PER_SHARD {
            shard.retain(|_, count| {
                *count -= 1;
                *count > 0
            });
        }
    }

    /// It then starts again from zero.
    pub fn take(&self) -> Vec<(Target, u64)> {
        self.shards.iter().flat_map(|shard| Vec::from_iter(shard.lock().drain())).collect()
    }
}

#[cfg(test)]
mod tests {
    use doorbuster_api::ids::AccountId;

    use super::*;

    #[test]
    fn a_bot_stands_out_of_a_flood_of_single_refusals() {
        let (tally, bot) = (Tally::default(), Target::Account(AccountId(0)));
        for number in 1..=100_000 {
            tally.count(if number % 100 == 0 { bot } else { Target::Account(AccountId(number)) });
        }
        let counts = tally.take();
        let (worst, count) = counts.iter().max_by_key(|(_, count)| count).unwrap();
        assert!(*worst == bot && (900..=1_000).contains(count), "{worst:?} has {count}");
        assert!(counts.len() <= SHARDS * MAX_PER_SHARD && tally.take().is_empty());
    }
}
