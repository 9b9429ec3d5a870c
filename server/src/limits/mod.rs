//! Rate limits, bans and switches. They are stored in the ledger and checked in each node's memory.

mod activity;
mod address;
mod bucket;
mod charging;
mod encoding;
mod listed;
mod lists;
mod own;
mod policy;
mod rules;
mod shared;
mod standing;
mod strikes;
mod tally;
mod target;
mod visit;

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use doorbuster_api::{
    limits::{SwitchChange, Switches},
    problem::Code,
};
use parking_lot::RwLock;
use sqlx::{FromRow, PgPool, Postgres, Row, Transaction};
use tokio::sync::Mutex;

use self::{
    activity::Activity,
    bucket::{Naming, Rate},
    listed::Listed,
    own::OwnBuckets,
    policy::Policy,
    shared::SharedBuckets,
};
pub use self::{
    address::{Origin, Proxies},
    charging::Keys,
    lists::{List, ListCursor},
    shared::probe_script,
    target::Target,
    visit::{Identity, Visit},
};
use crate::{
    infra::{database, redis::Redis, settings::Settings},
    model::{Error, Result},
};

const SWITCHED_OFF_RETRY_SECONDS: u32 = 30;

pub struct Limits {
    ledger: PgPool,
    pub proxies: Proxies,
    policy: ArcSwap<Policy>,
    listed: RwLock<Listed>,
    refreshing: Mutex<()>,
    naming: Naming,
    own: Arc<OwnBuckets>,
    shared: SharedBuckets,
    activity: Activity,
    failures_to_throttle: Rate,
    failures_to_ban: Rate,
}

impl Limits {
    /// It knows no rules until the first [`Self::refresh`].
    pub fn new(ledger: PgPool, redis: Arc<Redis>, settings: &Settings, deployment: &str) -> Self {
        let own = Arc::new(OwnBuckets::default());
        let a_minute = |failures| Rate::new(failures, Duration::from_secs(60), failures);
        Self {
            ledger,
            proxies: Proxies::new(settings),
            policy: ArcSwap::default(),
            listed: RwLock::default(),
            refreshing: Mutex::new(()),
            naming: Naming::new(&settings.secret.derive(deployment, "buckets")[0]),
            shared: SharedBuckets::start(&redis, deployment, &own),
            own,
            activity: Activity::new(redis, deployment),
            failures_to_throttle: a_minute(settings.throttle_after_failures),
            failures_to_ban: a_minute(settings.ban_after_failures),
        }
    }

    /// Loads what has changed since the last time. If nothing has, that is one small query.
    pub async fn refresh(&self) -> Result<()> {
        let _turn = self.refreshing.lock().await;
        let known = self.policy.load_full();
        if sqlx::query_scalar::<_, i64>("select revision from protection").fetch_one(&self.ledger).await?
            == known.revision
        {
            return Ok(());
        }
        let mut ledger = database::snapshot(&self.ledger).await?;
        let row = sqlx::query("select * from protection").fetch_one(&mut *ledger).await?;
        let (revision, switches) = (row.try_get("revision")?, Switches::from_row(&row)?);
        let rules = rules::all(&mut ledger).await?;
        // A lower revision means that the ledger was restored from a backup.
        let since = if revision > known.revision { known.revision } else { 0 };
        let changes = listed::changes(&mut ledger, since).await?;
        ledger.commit().await?;
        self.apply(changes, since == 0).await;
        self.policy.store(Arc::new(Policy::new(revision, switches, rules, &known)));
        Ok(())
    }

    pub fn switches(&self) -> Switches {
        self.policy.load().switches
    }

    /// Refuses if an operator has turned this switch off.
    pub fn require(&self, switch: impl FnOnce(Switches) -> bool) -> Result<()> {
        let off = || Error::from(Code::SwitchedOff).with(|off| off.retry_after = Some(SWITCHED_OFF_RETRY_SECONDS));
        switch(self.switches()).ok_or_else(off)
    }

    pub async fn set_switches(&self, change: &SwitchChange) -> Result<Switches> {
        let (mut transaction, _) = self.begin_change().await?;
        let switches = sqlx::query_as(
            "update protection set registration = coalesce($1, registration), search = coalesce($2, search),
                 exports = coalesce($3, exports), automatic_bans = coalesce($4, automatic_bans) returning *",
        )
        .bind(change.registration)
        .bind(change.search)
        .bind(change.exports)
        .bind(change.automatic_bans)
        .fetch_one(&mut *transaction)
        .await?;
        self.commit_change(transaction, switches).await
    }

    /// Gives the change's revision too. Changes take turns.
    async fn begin_change(&self) -> Result<(Transaction<'static, Postgres>, i64)> {
        let mut transaction = self.ledger.begin().await?;
        let query = sqlx::query_scalar("update protection set revision = revision + 1 returning revision");
        let revision = query.fetch_one(&mut *transaction).await?;
        Ok((transaction, revision))
    }

    /// Gives `outcome` back once the change is in effect on this node.
    async fn commit_change<T>(&self, transaction: Transaction<'_, Postgres>, outcome: T) -> Result<T> {
        transaction.commit().await?;
        // It is stored, so it must not look as if it had failed. The next refresh catches up.
        let _ = self.refresh().await;
        Ok(outcome)
    }
}
