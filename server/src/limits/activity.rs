//! What the rules passed and refused in the last minute, and who was refused most.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, VecDeque},
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use doorbuster_api::{
    ids::{AccountId, RuleId},
    limits::{LimitActivity, Offender, RuleActivity},
};
use serde::{Deserialize, Serialize};
use tokio::time::{MissedTickBehavior, interval};

use super::{Limits, Target, tally::Tally};
use crate::{
    infra::{board::Board, redis::Redis},
    model::Result,
};

const SECONDS_KEPT: usize = 60;
const SECONDS_IN_RATE: usize = 5;
/// Each second and each node keeps this many offenders, of whom fewer are shown.
const OFFENDERS_KEPT: usize = 100;
const OFFENDERS_SHOWN: usize = 20;
const POST_KEPT: Duration = Duration::from_secs(3);

pub struct Activity {
    /// Since the last sample.
    refusals: Tally,
    board: Board<Summary>,
}

struct Second {
    /// Passed and refused.
    rules: Vec<(RuleId, [i64; 2])>,
    offenders: Vec<(Target, u64)>,
}

/// One node's last minute.
#[derive(Default, Serialize, Deserialize)]
struct Summary {
    /// Passed and refused in the minute, then in its last seconds.
    rules: BTreeMap<RuleId, [i64; 4]>,
    offenders: Vec<(String, u64)>,
}

impl Activity {
    pub fn new(redis: Arc<Redis>, deployment: &str) -> Self {
        Self { refusals: Tally::default(), board: Board::new(redis, deployment, "limits", POST_KEPT) }
    }

    pub fn count_refusal(&self, culprit: Target) {
        self.refusals.count(culprit);
    }
}

fn worst<Who: Eq + std::hash::Hash>(counts: impl IntoIterator<Item = (Who, u64)>, most: usize) -> Vec<(Who, u64)> {
    let mut sums = HashMap::<Who, u64>::new();
    counts.into_iter().for_each(|(who, count)| *sums.entry(who).or_default() += count);
    let mut sums = Vec::from_iter(sums);
    sums.sort_unstable_by_key(|&(_, count)| Reverse(count));
    sums.truncate(most);
    sums.shrink_to_fit();
    sums
}

impl Limits {
    /// Samples this node's counts every second, and posts them for the others to read.
    pub async fn keep_posting_activity(self: Arc<Self>) -> Result<()> {
        let (node, mut history, mut ticks) = (rand::random(), VecDeque::new(), interval(Duration::from_secs(1)));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            history.push_front(self.sample());
            history.truncate(SECONDS_KEPT);
            let mut summary = Summary::default();
            for (age, second) in history.iter().enumerate() {
                for &(rule, [passed, refused]) in &second.rules {
                    let recent = i64::from(age < SECONDS_IN_RATE);
                    add(summary.rules.entry(rule).or_default(), [passed, refused, recent * passed, recent * refused]);
                }
            }
            let offenders = worst(history.iter().flat_map(|second| second.offenders.iter().copied()), OFFENDERS_KEPT);
            summary.offenders.extend(offenders.into_iter().map(|(target, count)| (target.to_string(), count)));
            if !summary.rules.is_empty() || !summary.offenders.is_empty() {
                // The next post has all that this one had.
                let _ = self.activity.board.post(node, &summary).await;
            }
        }
    }

    fn sample(&self) -> Second {
        let policy = self.policy.load();
        let counts = policy.by_name.values().map(|active| {
            let counts = [active.counts.passed.swap(0, Relaxed), active.counts.refused.swap(0, Relaxed)];
            for (total, count) in active.counts.totals.iter().zip(counts) {
                total.fetch_add(count.max(0) as u64, Relaxed);
            }
            (active.rule.id, counts)
        });
        Second {
            rules: counts.filter(|(_, counts)| *counts != [0, 0]).collect(),
            offenders: worst(self.activity.refusals.take(), OFFENDERS_KEPT),
        }
    }

    /// What each rule has passed and refused on this node.
    pub fn totals(&self) -> Vec<(String, [u64; 2])> {
        let policy = self.policy.load();
        let rules = policy.by_name.iter();
        rules
            .map(|(name, rule)| (name.clone(), rule.counts.totals.each_ref().map(|total| total.load(Relaxed))))
            .collect()
    }

    pub async fn activity(&self) -> Result<LimitActivity> {
        let (mut rules, mut offenders) = (BTreeMap::<RuleId, [i64; 4]>::new(), Vec::new());
        for (summary, _) in self.activity.board.read().await? {
            summary.rules.into_iter().for_each(|(rule, counts)| add(rules.entry(rule).or_default(), counts));
            offenders
                .extend(summary.offenders.iter().filter_map(|(target, count)| Some((Target::read(target)?, *count))));
        }
        let offenders = worst(offenders, OFFENDERS_SHOWN);
        let accounts = Vec::from_iter(offenders.iter().filter_map(|(target, _)| target.account()));
        let query = sqlx::query_as("select id, username from accounts where id = any($1)").bind(accounts);
        let names: HashMap<AccountId, String> = query.fetch_all(&self.ledger).await?.into_iter().collect();

        let (listed, now_ns) = (self.listed.read(), self.own.now_ns());
        let offender = |(target, refused_last_minute): (Target, u64)| {
            let marks = listed.of(target);
            Offender {
                target: target.to_string(),
                username: target.account().and_then(|account| names.get(&account).cloned()),
                refused_last_minute,
                banned: marks.banned_by_staff.max(marks.banned_automatically) > now_ns,
            }
        };
        let rule = |(rule_id, counts): (RuleId, [i64; 4])| {
            let [passed, refused, just_passed, just_refused] = counts.map(|count| count.max(0) as u64);
            RuleActivity {
                rule_id,
                passed_per_second: just_passed as f64 / SECONDS_IN_RATE as f64,
                refused_per_second: just_refused as f64 / SECONDS_IN_RATE as f64,
                passed_last_minute: passed,
                refused_last_minute: refused,
            }
        };
        Ok(LimitActivity {
            rules: rules.into_iter().map(rule).collect(),
            offenders: offenders.into_iter().map(offender).collect(),
        })
    }
}

fn add(sums: &mut [i64; 4], counts: [i64; 4]) {
    sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
}
