//! A pass lets one buyer buy from one listing.

use std::time::Duration;

use chrono::Utc;
use doorbuster_api::{
    Time,
    entry::{EntryMode, Pass},
    ids::{AccountId, ListingId},
};

use super::seal::Seal;

const LIFETIME: Duration = Duration::from_secs(300);

/// The mode is part of it, so that an operator who turns on a challenge ends the passes that needed none.
#[derive(Clone, Copy)]
pub struct Holder {
    pub buyer: AccountId,
    pub listing: ListingId,
    pub mode: EntryMode,
}

impl Holder {
    pub(super) fn numbers(self) -> [i64; 3] {
        [self.buyer.0, self.listing.0, self.mode as i64]
    }
}

pub struct Passes(Seal);

impl Passes {
    pub fn new(keys: &[Vec<u8>]) -> Self {
        Self(Seal::new(keys))
    }

    pub fn issue(&self, holder: Holder) -> Pass {
        self.issue_until(holder, Utc::now() + LIFETIME)
    }

    pub fn issue_until(&self, holder: Holder, until: Time) -> Pass {
        let (pass, expires_at) = self.0.close(&holder.numbers(), "p", until);
        Pass { pass, expires_at }
    }

    pub fn is_valid(&self, holder: Holder, pass: &str) -> bool {
        self.0.open(&holder.numbers(), pass).is_some()
    }
}
