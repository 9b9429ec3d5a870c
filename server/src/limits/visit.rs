//! One request on its way through bans and rules.

use std::{fmt::NumBuffer, sync::Arc};

use doorbuster_api::{accounts::Role, ids::AccountId};
use hyper::{HeaderMap, header::HeaderName};

use super::{
    Origin, Target, address,
    bucket::{Reading, whole_seconds},
    policy::ActiveRule,
};

static POLICY: HeaderName = HeaderName::from_static("ratelimit-policy");
static RATE_LIMIT: HeaderName = HeaderName::from_static("ratelimit");

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Identity {
    Nobody,
    /// With a genuine token that has expired, which their app is about to refresh.
    Lapsed,
    Buyer(AccountId),
    Staff(AccountId),
}

impl Identity {
    pub fn of(account: AccountId, role: Role) -> Self {
        if role == Role::Buyer { Self::Buyer(account) } else { Self::Staff(account) }
    }
}

pub struct Visit {
    pub origin: Origin,
    pub identity: Identity,
    pub has_solved_challenge: bool,
    /// It is for a route under `/v1/auth/staff`, which has buckets of its own.
    pub is_staff_sign_in: bool,
    pub(super) standing: Standing,
    /// The enforced rule with the fewest tokens left.
    tightest: Option<(Arc<ActiveRule>, Reading)>,
}

/// What the lists say of a visit.
#[derive(Clone, Copy, Default)]
pub(super) struct Standing {
    pub account_is_allowed: bool,
    pub address_is_allowed: bool,
    /// Its account, or without one its address, is serving an automatic ban.
    pub is_serving_ban: bool,
}

impl Visit {
    pub fn new(origin: Origin, identity: Identity) -> Self {
        Self {
            origin,
            identity,
            has_solved_challenge: false,
            is_staff_sign_in: false,
            standing: Standing::default(),
            tightest: None,
        }
    }

    pub(super) fn account(&self) -> Option<AccountId> {
        match self.identity {
            Identity::Buyer(account) | Identity::Staff(account) => Some(account),
            Identity::Nobody | Identity::Lapsed => None,
        }
    }

    pub(super) fn host(&self) -> Target {
        Target::Network(address::host_range(self.origin.address))
    }

    /// Who answers for this visit: its account if it has one, so that others at its address do not.
    pub(super) fn culprit(&self) -> Target {
        self.account().map_or_else(|| self.host(), Target::Account)
    }

    pub(super) fn note(&mut self, rule: &Arc<ActiveRule>, reading: Reading) {
        let is_tighter = |(known, its): &(Arc<ActiveRule>, Reading)| {
            !reading.passed() || rule.rate.tokens_left(reading) <= known.rate.tokens_left(*its)
        };
        if self.tightest.as_ref().is_none_or(is_tighter) {
            self.tightest = Some((rule.clone(), reading));
        }
    }

    /// Adds `RateLimit-Policy` and `RateLimit`, as in draft 10 of the IETF's specification.
    pub fn describe(&self, headers: &mut HeaderMap) {
        let Some((active, reading)) = &self.tightest else { return };
        let seconds = whole_seconds(if reading.passed() { reading.debt_ns } else { reading.wait_ns });
        let mut digits = (NumBuffer::new(), NumBuffer::new());
        let left = active.rate.tokens_left(*reading).format_into(&mut digits.0);
        let state = ["\"", &active.rule.name, "\";r=", left, ";t=", seconds.format_into(&mut digits.1)].concat();
        headers.insert(&POLICY, active.header.clone());
        headers.insert(&RATE_LIMIT, state.try_into().expect("a rule's name is plain ASCII"));
    }
}
