//! The arithmetic of a token bucket. Its whole state is its debt: the time until it is full again.

use std::{hash::Hasher, time::Duration};

use siphasher::sip::SipHasher13;

use super::encoding::Encode;

const SECOND_NS: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    /// How long one token takes to come back.
    pub token_ns: u64,
    pub burst: u32,
}

impl Rate {
    pub const fn new(tokens: u32, every: Duration, burst: u32) -> Self {
        // Rounded up, so that no more than the rate ever passes.
        Self { token_ns: (every.as_nanos() as u64).div_ceil(tokens as u64), burst }
    }

    /// The debt of an empty bucket.
    pub const fn full_after_ns(self) -> u64 {
        self.token_ns.saturating_mul(self.burst as u64)
    }

    /// Takes `tokens`, all or none. Taking 0 only looks whether there is one. `take.lua` does the same in Redis.
    pub fn take(self, debt_ns: u64, tokens: u32) -> Reading {
        let wait_ns = (debt_ns + u64::from(tokens.max(1)) * self.token_ns).saturating_sub(self.full_after_ns());
        Reading { wait_ns, debt_ns: if wait_ns == 0 { debt_ns + u64::from(tokens) * self.token_ns } else { debt_ns } }
    }

    pub fn tokens_left(self, reading: Reading) -> u32 {
        (self.full_after_ns().saturating_sub(reading.debt_ns) / self.token_ns) as u32
    }
}

/// A bucket after a take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    /// Until the take would pass. 0 if it did.
    pub wait_ns: u64,
    pub debt_ns: u64,
}

impl Reading {
    pub fn passed(self) -> bool {
        self.wait_ns == 0
    }
}

/// Rounded up, so that a client who waits this long has waited long enough.
pub fn whole_seconds(ns: u64) -> u32 {
    ns.div_ceil(SECOND_NS) as u32
}

#[derive(Clone, Copy, Debug)]
pub struct Bucket {
    pub id: u64,
    pub rate: Rate,
}

/// Turns what a bucket is for into its id, the same on every node. The hash is keyed, so nobody can aim at
/// another's bucket, and no user's text reaches a Redis key.
pub struct Naming(SipHasher13);

impl Naming {
    pub fn new(secret: &[u8]) -> Self {
        Self(SipHasher13::new_with_key(secret.first_chunk().expect("a derived key has 32 bytes")))
    }

    /// With another rate it is another bucket, which starts full.
    pub fn bucket(&self, rate: Rate, purpose: impl Encode) -> Bucket {
        let mut hasher = self.0;
        (rate.token_ns, rate.burst, purpose).encode(&mut hasher);
        Bucket { id: hasher.finish(), rate }
    }
}
