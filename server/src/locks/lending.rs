//! Locks for the shop's other services. A node keeps nothing about them and renews none, so any node can serve any call.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use anyhow::anyhow;
use doorbuster_api::{
    locks::{Acquire, Extend, Grant, Release},
    problem::Code,
};
use sqlx::PgPool;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};

use super::{
    fences,
    redlock::{LEASE, Note, Redlock, Secret, Tries},
};
use crate::model::{Error, Fence, Result, text};

const MAX_NAME_CHARS: usize = 200;
const MAX_HOLDER_CHARS: usize = 100;
const TTL_MS: RangeInclusive<u32> = 100..=3_600_000;
const MAX_WAIT_MS: u32 = 30_000;
const MAX_WAITERS: usize = 256;
const MAX_HELD: u64 = 100_000;
/// The rest of the ledger's connections stay free for orders.
const DRAWS_AT_ONCE: usize = 4;

pub struct Lending {
    redlock: Arc<Redlock>,
    ledger: PgPool,
    waiters: Semaphore,
    draws: Semaphore,
}

impl Lending {
    pub(super) fn new(redlock: Arc<Redlock>, ledger: PgPool) -> Self {
        Self { redlock, ledger, waiters: Semaphore::new(MAX_WAITERS), draws: Semaphore::new(DRAWS_AT_ONCE) }
    }

    /// If this is cancelled, as it is when the client hangs up, whatever it has taken is released.
    pub async fn acquire(&self, name: &str, request: &Acquire, api_key: &str) -> Result<Grant> {
        let (lock, ttl) = (lock_named(name)?, ttl(request.ttl_ms)?);
        let wait =
            Duration::from_millis(text::within("wait_ms", request.wait_ms.unwrap_or(0), 0..=MAX_WAIT_MS)?.into());
        let holder = text::optional_line("holder", request.holder.as_deref(), MAX_HOLDER_CHARS)?.map(str::to_owned);
        let note = Note { name: name.to_owned(), api_key: Some(api_key.to_owned()), holder, token: None };

        let mut grant = self.try_for(Duration::ZERO, &lock, ttl, &note).await?;
        if grant.is_none() && !wait.is_zero() {
            let crowded = |_| Error::new(Code::Overloaded, format!("{MAX_WAITERS} callers are waiting on this node"));
            let _place = self.waiters.try_acquire().map_err(crowded)?;
            grant = self.try_for(wait, &lock, ttl, &note).await?;
        }
        Ok(grant.ok_or(Code::LockHeld)?)
    }

    async fn try_for(&self, patience: Duration, lock: &str, ttl: Duration, note: &Note) -> Result<Option<Grant>> {
        let mut tries = Tries::new(patience, MAX_HELD);
        while let Some(taken) = self.redlock.take(lock, &mut tries).await? {
            // Drawn before the lease is confirmed, so that no later holder can have a lower token.
            let note = Note { token: Some(self.draw(lock).await?.0), ..note.clone() };
            if let Some(grant) = self.hold(lock, &taken.secret, ttl, Some(&note)).await? {
                taken.hand_over();
                return Ok(Some(grant));
            }
        }
        Ok(None)
    }

    async fn draw(&self, lock: &str) -> Result<Fence> {
        let in_turn = async {
            let _turn = self.draws.acquire().await;
            fences::draw(&self.ledger, lock).await
        };
        timeout(LEASE, in_turn).await.map_err(|_| Error::unavailable(anyhow!("no fencing token came in time")))?
    }

    pub async fn extend(&self, name: &str, request: &Extend) -> Result<Grant> {
        let grant = self.hold(&lock_named(name)?, &secret(&request.lease)?, ttl(request.ttl_ms)?, None).await?;
        Ok(grant.ok_or(Code::LockLost)?)
    }

    pub async fn release(&self, name: &str, request: &Release) -> Result<()> {
        let was_held = self.redlock.release(&lock_named(name)?, &secret(&request.lease)?).await?;
        Ok(was_held.ok_or(Code::LockLost)?)
    }

    async fn hold(&self, lock: &str, secret: &Secret, ttl: Duration, note: Option<&Note>) -> Result<Option<Grant>> {
        let asked_at = Instant::now();
        let Some(token) = self.redlock.hold(lock, secret, ttl, note).await?.and_then(|note| note.token) else {
            return Ok(None);
        };
        // Redlock's allowance for clocks that run at different rates.
        let drift = ttl / 100 + Duration::from_millis(2);
        match ttl.saturating_sub(asked_at.elapsed() + drift).as_millis() as u32 {
            0 => Err(Error::new(Code::Unavailable, "the lock nodes took longer than `ttl_ms` to answer")),
            valid_ms => Ok(Some(Grant { lease: hex::encode(secret), token, valid_ms })),
        }
    }
}

/// None of Doorbuster's own locks begins with `api:`.
fn lock_named(name: &str) -> Result<String> {
    if text::line("name", name, MAX_NAME_CHARS)? != name {
        return Err(Error::invalid("name", "must not begin or end with white space"));
    }
    Ok(format!("api:{name}"))
}

fn ttl(ttl_ms: u32) -> Result<Duration> {
    Ok(Duration::from_millis(text::within("ttl_ms", ttl_ms, TTL_MS)?.into()))
}

fn secret(lease: &str) -> Result<Secret> {
    hex::FromHex::from_hex(lease.trim()).map_err(|_| Error::invalid("lease", "must be the `lease` that acquiring gave"))
}
