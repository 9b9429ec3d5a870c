//! Charges a visit to the rules of its route group.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use doorbuster_api::{
    ids::ListingId,
    limits::{BucketKey, RouteGroup, RuleMode},
    problem::Code,
};

use super::{
    Limits, Visit,
    bucket::{Bucket, Rate, Reading, whole_seconds},
    encoding::Encode,
    policy::ActiveRule,
};
use crate::model::{Error, Result, text};

/// What a request has for rules to be keyed by, besides its visit. A rule whose key is missing does not apply.
#[derive(Clone, Copy, Default)]
pub struct Keys<'a> {
    pub listing: Option<ListingId>,
    /// The name that is typed at sign-in, or the key that a service gives.
    pub text: Option<&'a str>,
}

impl Limits {
    /// For answers from memory: takes from the node's own buckets.
    pub fn charge_here(&self, visit: &mut Visit, group: RouteGroup, keys: Keys) -> Result<()> {
        for rule in self.policy.load().rules(group) {
            if let Some(mut bucket) = self.bucket(rule, visit, keys) {
                // Those who are turned away must not use up what the rule allows for those who may buy.
                if matches!(rule.rule.key, BucketKey::Listing | BucketKey::Everyone) {
                    bucket.id = !bucket.id;
                }
                judge(visit, rule, self.own.take(bucket, 1))?;
            }
        }
        Ok(())
    }

    /// Takes from the buckets that all nodes share.
    pub async fn charge(&self, visit: &mut Visit, group: RouteGroup, keys: Keys<'_>) -> Result<()> {
        for rule in self.policy.load_full().rules(group) {
            self.charge_rule(visit, rule, keys, 1).await?;
        }
        Ok(())
    }

    /// Takes from one rule of a group, and gives how many tokens are left.
    pub async fn charge_named(
        &self,
        visit: &mut Visit,
        (group, name): (RouteGroup, &str),
        keys: Keys<'_>,
        tokens: u32,
    ) -> Result<u32> {
        let rule = {
            let by_name = &self.policy.load().by_name;
            by_name.get(name).or_else(|| by_name.get(&text::fold(name))).cloned()
        };
        let missing = || Error::not_found(&format!("rule in the group {group}"));
        let rule = rule.filter(|active| active.rule.group == group).ok_or_else(missing)?;
        self.charge_rule(visit, &rule, keys, text::within("tokens", tokens, 1..=rule.rate.burst)?).await
    }

    async fn charge_rule(&self, visit: &mut Visit, rule: &Arc<ActiveRule>, keys: Keys<'_>, tokens: u32) -> Result<u32> {
        let Some(bucket) = self.bucket(rule, visit, keys) else { return Ok(rule.rate.burst) };
        let reading = match rule.rule.key {
            // The gate has the shared bucket, which saves a winner a round trip.
            BucketKey::AccountAndListing => self.own.take(bucket, tokens),
            _ => self.shared.take(bucket, tokens).await,
        };
        judge(visit, rule, reading).map(|()| rule.rate.tokens_left(reading))
    }

    /// Refuses a sign-in whose name or address has failed too often. It takes nothing, so any number of
    /// right passwords get through. Without `ask_redis`, it goes by what the node knows.
    pub async fn check_failed_sign_ins(&self, visit: &mut Visit, keys: Keys<'_>, ask_redis: bool) -> Result<()> {
        for rule in self.policy.load_full().rules(RouteGroup::FailedSignIns) {
            let Some(bucket) = self.bucket(rule, visit, keys).filter(|_| rule.rule.mode == RuleMode::Enforce) else {
                continue;
            };
            let reading = if ask_redis { self.shared.take(bucket, 0).await } else { self.own.foresee(bucket, 1) };
            if !reading.passed() {
                let refusal = judge(visit, rule, reading);
                // Honest buyers share this address, and a challenge lets them in.
                return if rule.rule.key == BucketKey::Address { Err(Code::ChallengeRequired.into()) } else { refusal };
            }
        }
        Ok(())
    }

    pub async fn count_failed_sign_in(&self, visit: &mut Visit, keys: Keys<'_>) {
        for rule in self.policy.load_full().rules(RouteGroup::FailedSignIns) {
            // The password has been checked, so an empty bucket is for the next try to find.
            let _ = self.charge_rule(visit, rule, keys, 1).await;
        }
    }

    /// Tokens a second and burst, for the bucket that the gate keeps for each buyer.
    pub fn gate_bucket(&self) -> (f64, u32) {
        match self.gate_rule().filter(|active| active.rule.mode == RuleMode::Enforce) {
            Some(active) => (1e9 / active.rate.token_ns as f64, active.rate.burst),
            None => (1e6, u32::MAX),
        }
    }

    /// The gate refused a purchase that this node's bucket had passed, because the buyer also uses other nodes.
    pub fn refused_by_gate(&self, visit: &mut Visit, keys: Keys, wait: Duration) -> Error {
        let wait_ns = (wait.as_nanos() as u64).max(1);
        let Some(rule) = self.gate_rule() else { return rate_limited(Reading { wait_ns, debt_ns: 0 }) };
        let reading = Reading { wait_ns, debt_ns: rule.rate.full_after_ns() - rule.rate.token_ns + wait_ns };
        if let Some(bucket) = self.bucket(&rule, visit, keys) {
            self.own.follow(bucket, reading.debt_ns);
        }
        rule.counts.passed.fetch_sub(1, Relaxed);
        judge(visit, &rule, reading).err().unwrap_or_else(|| rate_limited(reading))
    }

    fn gate_rule(&self) -> Option<Arc<ActiveRule>> {
        let policy = self.policy.load();
        policy
            .rules(RouteGroup::Purchases)
            .iter()
            .find(|active| active.rule.key == BucketKey::AccountAndListing)
            .cloned()
    }

    /// A limit that is no rule: allows `what` for `burst` times on all nodes together, and then once `every` so long.
    pub async fn ration(&self, what: impl Encode, burst: u32, every: Duration) -> Result<()> {
        let reading = self.shared.take(self.naming.bucket(Rate::new(1, every, burst), what), 1).await;
        if reading.passed() { Ok(()) } else { Err(rate_limited(reading)) }
    }

    fn bucket(&self, ActiveRule { rule, rate, .. }: &ActiveRule, visit: &Visit, keys: Keys) -> Option<Bucket> {
        let past_failures = rule.group == RouteGroup::FailedSignIns && visit.has_solved_challenge;
        // Anyone can call the staff routes, so their buckets are also per address. Failures by name and by address
        // stay shared with buyers' sign-in, which keeps one budget for guesses; a challenge gets past those.
        let is_staff_bucket = visit.is_staff_sign_in && rule.group != RouteGroup::FailedSignIns;
        let (account, host, listing, text) = match rule.key {
            BucketKey::AccountAndListing => (Some(visit.account()?), None, keys.listing, None),
            _ if visit.standing.account_is_allowed => return None,
            BucketKey::Account => (Some(visit.account()?), None, None, None),
            // With a challenge, strangers' guesses at a name cannot lock its owner out.
            BucketKey::Username => {
                (None, (past_failures || is_staff_bucket).then(|| visit.host()), None, Some(keys.text?))
            }
            BucketKey::GivenKey => (None, None, None, Some(keys.text?)),
            BucketKey::Address if visit.standing.address_is_allowed || past_failures => return None,
            BucketKey::Address => (None, Some(visit.host()), None, is_staff_bucket.then_some("staff")),
            BucketKey::Listing => (None, None, Some(keys.listing?), None),
            BucketKey::Everyone => (None, is_staff_bucket.then(|| visit.host()), None, None),
        };
        Some(self.naming.bucket(*rate, (rule.id, rule.group, account, host, listing, text)))
    }
}

fn judge(visit: &mut Visit, active: &Arc<ActiveRule>, reading: Reading) -> Result<()> {
    let count = if reading.passed() { &active.counts.passed } else { &active.counts.refused };
    count.fetch_add(1, Relaxed);
    if active.rule.mode == RuleMode::Shadow {
        return Ok(());
    }
    visit.note(active, reading);
    if reading.passed() { Ok(()) } else { Err(rate_limited(reading)) }
}

pub(super) fn rate_limited(reading: Reading) -> Error {
    match whole_seconds(reading.wait_ns) {
        // The bare code says 1, and allocates nothing.
        0 | 1 => Code::RateLimited.into(),
        seconds => Error::from(Code::RateLimited).with(|problem| problem.retry_after = Some(seconds)),
    }
}
