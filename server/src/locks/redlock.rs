//! Redlock itself: a lock is held while most lock nodes have its lease's secret.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use anyhow::anyhow;
use doorbuster_api::{locks::HeldLock, problem::Code};
use redis::{Script, ScriptInvocation};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use super::{
    nodes::Nodes,
    votes::{Votes, no_quorum},
};
use crate::{
    infra::redis::Redis,
    model::{Error, Result},
};

static LOOK: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/look.lua")));
static HOLD: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/hold.lua")));
static RELEASE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/release.lua")));
static LIST: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/list.lua")));

/// Every lock is first taken for this long. Short, because a dead node's rebuild waits this long for another node.
pub const LEASE: Duration = Duration::from_secs(3);
/// rslock's own limit on a node's answer. A call that took this long has met a dead connection.
const STALLED: Duration = Duration::from_millis(500);
/// A lock that looks free can be missed in a tie, or over a connection that broke while idle.
const MAX_MISSES: u32 = 8;

/// As rslock draws it. The scripts compare it as a prefix, which its fixed length makes safe.
pub type Secret = [u8; 20];

/// What staff may know of a lease. It is stored behind the secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Note {
    pub name: String,
    pub api_key: Option<String>,
    pub holder: Option<String>,
    pub token: Option<i64>,
}

/// One caller's tries for one lock.
pub struct Tries {
    deadline: Instant,
    misses: u32,
    /// The lock is refused while this many others are held.
    most_held: u64,
}

impl Tries {
    pub fn new(patience: Duration, most_held: u64) -> Self {
        Self { deadline: Instant::now() + patience, misses: 0, most_held }
    }
}

/// A lock that rslock has taken. It is not held until [`Redlock::hold`] has confirmed it, and dropping it unlocks.
pub struct Taken {
    pub name: String,
    pub secret: Secret,
    releases_on: Option<Arc<Redlock>>,
}

impl Taken {
    /// Leaves the lock to whoever is told the secret.
    pub fn hand_over(mut self) {
        self.releases_on = None;
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        if let Some(redlock) = self.releases_on.take() {
            let (name, secret) = (std::mem::take(&mut self.name), self.secret);
            tokio::spawn(async move { redlock.release(&name, &secret).await });
        }
    }
}

pub struct Redlock {
    pub nodes: Nodes,
    /// The hash tag keeps the locks with their index. Redis reads only a key's first one, so no name can form another.
    prefix: String,
}

impl Redlock {
    pub fn new(nodes: Nodes, deployment: &str) -> Arc<Self> {
        Arc::new(Self { nodes, prefix: format!("doorbuster:{{{deployment}:locks}}:") })
    }

    fn key(&self, name: &str) -> String {
        format!("{}lock:{name}", self.prefix)
    }

    fn index(&self) -> String {
        format!("{}index", self.prefix)
    }

    fn call(
        &self,
        script: &'static Script,
        name: &str,
        arguments: impl redis::ToRedisArgs,
    ) -> ScriptInvocation<'static> {
        let mut call = script.key(self.key(name));
        call.key(self.index()).arg(arguments);
        call
    }

    /// `None` if someone else holds the lock when patience ends.
    pub async fn take(self: &Arc<Self>, name: &str, tries: &mut Tries) -> Result<Option<Taken>> {
        loop {
            let free: Votes<u64> = self.nodes.ask(self.call(&LOOK, name, None::<u8>)).await;
            let is_late = Instant::now() >= tries.deadline;
            if !free.has_quorum() {
                return Err(no_quorum());
            } else if !free.is_carried() {
                if is_late {
                    return Ok(None);
                }
                tries.misses = 0;
            } else if free.ayes().all(|&held| held >= tries.most_held) {
                return Err(Error::new(Code::Overloaded, format!("{} locks are held already", tries.most_held)));
            } else if is_late && tries.misses >= MAX_MISSES {
                return Err(Error::unavailable(anyhow!(
                    "the lock `{name}` is free, but the lock nodes do not grant it"
                )));
            } else {
                // It counts as a miss until the caller has confirmed it and stops trying.
                tries.misses += 1;
                if let Some(taken) = self.take_on(free.cast.iter().map(|(place, _)| *place).collect(), name).await? {
                    return Ok(Some(taken));
                }
            }
            sleep(Duration::from_millis(rand::random_range(10..80))).await;
        }
    }

    async fn take_on(self: &Arc<Self>, mut places: Vec<usize>, name: &str) -> Result<Option<Taken>> {
        places.sort_unstable();
        let mut manager = self.nodes.manager(&places).await?;
        manager.set_retry(1, Duration::from_millis(1));
        let (redlock, name, started_at) = (self.clone(), name.to_owned(), Instant::now());
        // A task of its own: cancelled half-way, rslock would leave a lock whose secret nobody knows.
        let taking = tokio::spawn(async move {
            let lock = manager.lock(redlock.key(&name).as_str(), LEASE).await.ok()?;
            Some(Taken { name, secret: lock.val.try_into().ok()?, releases_on: Some(redlock) })
        });
        let taken = timeout(LEASE / 2, taking).await;
        if started_at.elapsed() >= STALLED {
            self.nodes.forget_manager(&places);
        }
        Ok(taken.ok().and_then(Result::ok).flatten())
    }

    /// Confirms a lease with a `note` and makes it last `ttl`, or without one extends it. Gives its note, or `None`
    /// if it is lost. While too few nodes answer to tell, it fails and undoes nothing.
    pub async fn hold(&self, name: &str, secret: &Secret, ttl: Duration, note: Option<&Note>) -> Result<Option<Note>> {
        let note = note.map(|note| serde_json::to_string(note).expect("a note has only text and numbers"));
        let call = self.call(&HOLD, name, (&secret[..], ttl.as_millis() as u64, note));
        let votes: Votes<String> = self.nodes.decide(call).await;
        // A node that missed a confirmation has no note, or one without the token. Any majority includes a node that
        // did not miss it.
        let notes = votes.ayes().filter_map(|note| serde_json::from_str::<Note>(note).ok());
        match notes.max_by_key(|note| note.token) {
            Some(note) if votes.is_carried() => Ok(Some(note)),
            _ if !votes.is_defeated() => Err(no_quorum()),
            // What is left of it on a few nodes has just been extended, and would be in the next holder's way.
            _ => self.release(name, secret).await.map(|_| None),
        }
    }

    /// `false` if the lease had ended already.
    pub async fn release(&self, name: &str, secret: &Secret) -> Result<bool> {
        let votes: Votes<u8> = self.nodes.ask(self.call(&RELEASE, name, &secret[..])).await;
        votes.has_quorum().then(|| !votes.is_defeated()).ok_or_else(no_quorum)
    }

    /// Those of each node's first `limit` leases that may be on a majority, and whether a node has more.
    pub async fn list(&self, limit: usize) -> Result<(Vec<HeldLock>, bool)> {
        let mut call = LIST.key(self.index());
        call.arg(limit + 1);
        let lists: Votes<Vec<(String, u32)>> = self.nodes.ask(call).await;
        if !lists.has_quorum() {
            return Err(no_quorum());
        }
        let mut times_left: HashMap<&str, Vec<u32>> = HashMap::new();
        for (note, left_ms) in lists.ayes().flat_map(|list| list.iter().take(limit)) {
            times_left.entry(note).or_default().push(*left_ms);
        }
        let held = |(note, times_left): (&str, Vec<u32>)| {
            let Note { name, api_key, holder, token } = serde_json::from_str(note).ok()?;
            let left_ms = *times_left.iter().min().filter(|_| lists.could_carry(times_left.len()))?;
            Some(HeldLock { name, api_key, holder, token, left_ms })
        };
        Ok((times_left.into_iter().filter_map(held).collect(), lists.ayes().any(|list| list.len() > limit)))
    }
}

/// Runs every lock script on `redis` under `scratch_name`, which no deployment may have. It releases its lock.
pub async fn probe_scripts(redis: Arc<Redis>, scratch_name: &str) -> Result<()> {
    const NAME: &str = "probe";
    let redlock = Redlock::new(Nodes::new(&[], redis.clone()), scratch_name);
    let secret: Secret = rand::random();
    let ttl_ms = LEASE.as_millis() as u64;
    // It replaces rslock, which does not report the server's error.
    let take = Script::new("redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2])");
    redis.run::<()>(&redlock.call(&LOOK, NAME, None::<u8>)).await?;
    redis.run::<()>(take.key(redlock.key(NAME)).arg((&secret[..], ttl_ms))).await?;
    redis.run::<()>(&redlock.call(&HOLD, NAME, (&secret[..], ttl_ms, NAME))).await?;
    redis.run::<()>(LIST.key(redlock.index()).arg(1)).await?;
    redis.run(&redlock.call(&RELEASE, NAME, &secret[..])).await
}
