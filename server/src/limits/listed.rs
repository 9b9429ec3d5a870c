//! Bans and the allowlist as a node holds them.

use std::{collections::HashMap, net::IpAddr};

use doorbuster_api::{bans::Effect, ids::AccountId};
use ipnet::IpNet;
use prefix_trie::joint::JointPrefixMap;
use sqlx::PgConnection;

use super::{Limits, Target};
use crate::{infra::database, model::Result};

pub const FOR_GOOD: u64 = u64::MAX;
/// Requests wait while the lists are written, so a long paste goes in by parts.
const CHANGES_AT_ONCE: usize = 500;

#[derive(Default)]
pub struct Listed {
    accounts: HashMap<AccountId, Marks, foldhash::fast::RandomState>,
    networks: JointPrefixMap<IpNet, Marks>,
}

/// Until when each kind of entry holds, on the node's own clock.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    pub allowed: u64,
    pub banned_by_staff: u64,
    pub banned_automatically: u64,
    pub throttled: u64,
}

impl Marks {
    fn merge(self, other: &Self) -> Self {
        Self {
            allowed: self.allowed.max(other.allowed),
            banned_by_staff: self.banned_by_staff.max(other.banned_by_staff),
            banned_automatically: self.banned_automatically.max(other.banned_automatically),
            throttled: self.throttled.max(other.throttled),
        }
    }

    fn matter_at(&self, now_ns: u64) -> bool {
        self.allowed.max(self.banned_by_staff).max(self.banned_automatically).max(self.throttled) > now_ns
    }
}

impl Listed {
    pub fn of_account(&self, account: AccountId) -> Marks {
        self.accounts.get(&account).copied().unwrap_or_default()
    }

    /// Of every range that holds the address.
    pub fn of_address(&self, address: IpAddr) -> Marks {
        self.networks.cover_values(&address.into()).fold(Marks::default(), Marks::merge)
    }

    pub fn of(&self, target: Target) -> Marks {
        match target {
            Target::Account(account) => self.of_account(account),
            Target::Network(network) => self.of_address(network.addr()),
        }
    }

    fn note_all(&mut self, changes: &[Change], now_ns: u64) {
        changes.iter().for_each(|change| self.note(change, now_ns));
    }

    fn note(&mut self, change: &Change, now_ns: u64) {
        let marks = match (change.account_id, change.network.as_ref().and_then(|network| network.parse().ok())) {
            (Some(account), _) => self.accounts.entry(account).or_default(),
            (_, Some(network)) => self.networks.entry(network).or_default(),
            _ => return,
        };
        let until =
            change.seconds_left.map_or(FOR_GOOD, |left| if left > 0.0 { now_ns + (left * 1e9) as u64 } else { 0 });
        match change.effect {
            Effect::Allow => marks.allowed = until,
            Effect::Ban if !change.automatic => marks.banned_by_staff = until,
            Effect::Ban => (marks.banned_automatically, marks.throttled) = (until, 0),
            Effect::Throttle => (marks.banned_automatically, marks.throttled) = (0, until),
        }
    }
}

#[derive(sqlx::FromRow)]
pub struct Change {
    effect: Effect,
    automatic: bool,
    network: Option<String>,
    account_id: Option<AccountId>,
    /// By the ledger's clock, so that a node's wrong one changes no ban's length.
    seconds_left: Option<f64>,
}

pub async fn changes(ledger: &mut PgConnection, since_revision: i64) -> Result<Vec<Change>> {
    let query = "select effect, author is null as automatic, network::text, account_id,
                        extract(epoch from ends_at - clock_timestamp())::float8 as seconds_left
                 from list_entries where revision > $1 and ($1 > 0 or ends_at is null or ends_at > now())";
    Ok(database::gather(sqlx::query_as(query).bind(since_revision).fetch(ledger)).await?)
}

impl Limits {
    pub(super) async fn apply(&self, changes: Vec<Change>, from_scratch: bool) {
        let now_ns = self.own.now_ns();
        if from_scratch {
            *self.listed.write() = Listed::default();
        }
        for part in changes.chunks(CHANGES_AT_ONCE) {
            self.listed.write().note_all(part, now_ns);
            tokio::task::yield_now().await;
        }
    }

    /// Frees the memory of entries that have ended.
    pub fn sweep(&self) {
        let (mut listed, now_ns) = (self.listed.write(), self.own.now_ns());
        listed.accounts.retain(|_, marks| marks.matter_at(now_ns));
        listed.networks.retain(|_, marks| marks.matter_at(now_ns));
    }
}
