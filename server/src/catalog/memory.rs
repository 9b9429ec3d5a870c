//! Keeps the published catalogue and its stock in a node's memory, so that buyers never reach the database.
//!
//! A change is pushed through `NOTIFY`, and a timer heals a missed one.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use arc_swap::{ArcSwap, Guard};
use doorbuster_api::ids::{ListingId, SaleSessionId, SkuId};
use foldhash::{HashMap, HashMapExt};
use roaring::RoaringTreemap;
use sqlx::{FromRow, PgConnection, PgPool, Row, postgres::PgListener};
use tokio::sync::{Mutex, Notify};

use super::views::{ListingView, Progress, SaleSessionView, SkuView, Snapshot};
use crate::{
    infra::{database, pulse::Pulse, tasks::Tasks},
    model::Result,
};

const CHANNEL: &str = "doorbuster_catalog";
const REFRESH_EVERY: Duration = Duration::from_millis(500);
const REST_PER_REFRESH: u32 = 3;
/// For this long after a sale session ends, buyers can read it and a retry finds its order.
const KEPT_DAYS: i32 = 30;

/// Tells every node to refresh, once the surrounding transaction commits.
pub async fn notify(ledger: &mut PgConnection) -> Result<()> {
    sqlx::query("select pg_notify($1, '')").bind(CHANNEL).execute(ledger).await?;
    Ok(())
}

pub struct Memory {
    ledger: PgPool,
    pulse: Pulse,
    snapshot: ArcSwap<Snapshot>,
    generation: AtomicU64,
    refreshing: Mutex<()>,
    refreshed_at: parking_lot::Mutex<Instant>,
}

impl Memory {
    pub fn new(ledger: PgPool, pulse: Pulse) -> Self {
        let refreshed_at = Instant::now().into();
        Self {
            ledger,
            pulse,
            snapshot: ArcSwap::default(),
            generation: 0.into(),
            refreshing: Mutex::new(()),
            refreshed_at,
        }
    }

    pub fn snapshot(&self) -> Guard<Arc<Snapshot>> {
        self.snapshot.load()
    }

    /// Grows whenever anything in the snapshot has changed, stock included.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    /// The time since the last refresh that went through.
    pub fn age(&self) -> Duration {
        self.refreshed_at.lock().elapsed()
    }

    pub fn follow(self: &Arc<Self>, tasks: &Tasks) {
        let pushed = Arc::new(Notify::new());
        let (ledger, pulse, push) = (self.ledger.clone(), self.pulse.clone(), pushed.clone());
        tasks.keep_running("catalogue listener", move || {
            // A pool of its own, because it never gives its connection back.
            let (ledger, pulse, push) =
                (database::pool(&ledger.connect_options(), 1, &pulse), pulse.clone(), push.clone());
            async move {
                let mut listener = PgListener::connect_with(&ledger).await?;
                pulse.unless_silent(listener.listen(CHANNEL)).await??;
                loop {
                    pulse.unless_silent(listener.recv()).await??;
                    push.notify_one();
                }
            }
        });
        let memory = self.clone();
        tasks.keep_running("catalogue refresh", move || {
            let (memory, pushed) = (memory.clone(), pushed.clone());
            async move {
                loop {
                    let _ = tokio::time::timeout(REFRESH_EVERY, pushed.notified()).await;
                    let began = Instant::now();
                    memory.pulse.attend(memory.refresh()).await?;
                    // Warming up thousands of listings pushes without a pause, and needs the CPU itself.
                    tokio::time::sleep((REST_PER_REFRESH * began.elapsed()).min(REFRESH_EVERY / 5)).await;
                }
            }
        });
    }

    /// Loads what has changed since the last time.
    pub async fn refresh(&self) -> Result<()> {
        let _turn = self.refreshing.lock().await;
        let mut ledger = database::snapshot(&self.ledger).await?;
        let old = self.snapshot.load_full();
        let revisions: Vec<(SaleSessionId, i64)> = sqlx::query_as(
            "select id, revision from sale_sessions where state <> 'draft' and ends_at > now() - make_interval(days => $1)",
        )
        .bind(KEPT_DAYS)
        .fetch_all(&mut *ledger)
        .await?;
        let (mut sessions, mut stale) = (HashMap::new(), Vec::new());
        for (id, revision) in revisions {
            match old.sale_sessions.get(&id).filter(|session| session.revision == revision) {
                Some(session) => drop(sessions.insert(id, session.clone())),
                None => stale.push(id),
            }
        }

        let mut changed = follow_progress(&mut ledger, &old).await?;
        if !stale.is_empty() || sessions.len() != old.sale_sessions.len() {
            sessions.extend(
                load(&mut ledger, &stale, &old).await?.into_iter().map(|session| (session.id, Arc::new(session))),
            );
            self.snapshot.store(Arc::new(Snapshot::new(sessions)));
            changed = true;
        }
        self.generation.fetch_add(changed.into(), Ordering::Release);
        *self.refreshed_at.lock() = Instant::now();
        Ok(ledger.commit().await?)
    }
}

/// Updates the epochs and stock of the listings in memory, and gives whether any moved.
async fn follow_progress(ledger: &mut PgConnection, snapshot: &Snapshot) -> Result<bool> {
    let selling: Vec<ListingId> =
        snapshot.listings.values().filter(|listing| !listing.progress().retired).map(|listing| listing.id).collect();
    let query = sqlx::query("select id, epoch, stored, retired, last_change from listings where id = any($1)");
    let mut moved = HashMap::new();
    for row in query.bind(selling).fetch_all(&mut *ledger).await? {
        let (id, progress): (ListingId, _) = (row.try_get("id")?, Progress::from_row(&row)?);
        if snapshot.listings[&id].progress() != progress {
            moved.insert(id, progress);
        }
    }
    if moved.is_empty() {
        return Ok(false);
    }
    let query = sqlx::query_as("select id, available from skus where listing_id = any($1)");
    let stock: Vec<(SkuId, Option<i64>)> = query.bind(Vec::from_iter(moved.keys().copied())).fetch_all(ledger).await?;
    for (id, available) in stock {
        if let Some((listing, place)) = snapshot.skus.get(&id) {
            *listing.skus[*place].available.write() = available;
        }
    }
    moved.into_iter().for_each(|(id, progress)| *snapshot.listings[&id].progress.write() = progress);
    Ok(true)
}

async fn load(ledger: &mut PgConnection, ids: &[SaleSessionId], old: &Snapshot) -> Result<Vec<SaleSessionView>> {
    let query =
        "select k.* from skus k join listings l on l.id = k.listing_id where l.sale_session_id = any($1) order by k.id";
    let mut skus = HashMap::<ListingId, Vec<SkuView>>::new();
    for row in sqlx::query(query).bind(ids).fetch_all(&mut *ledger).await? {
        let mut sku = SkuView::from_row(&row)?;
        *sku.available.get_mut() = row.try_get("available")?;
        skus.entry(sku.listing_id).or_default().push(sku);
    }

    let query =
        "select t.*, p.description, p.images, p.merchant, case when t.rehearsal then t.theme_id end as rehearsal_id
                 from listing_terms t join products p on p.id = t.product_id
                 where t.sale_session_id = any($1) and t.state <> 'draft' order by t.id";
    let mut listings = HashMap::<SaleSessionId, Vec<ListingView>>::new();
    for row in sqlx::query(query).bind(ids).fetch_all(&mut *ledger).await? {
        let mut listing = ListingView::from_row(&row)?;
        *listing.progress.get_mut() = Progress::from_row(&row)?;
        listing.skus = skus.remove(&listing.id).unwrap_or_default();
        listings.entry(listing.sale_session_id).or_default().push(listing);
    }

    let query = "select s.id, s.revision, s.theme_id, s.title, s.starts_at, s.ends_at, s.pay_within_seconds,
                        s.entry_mode, s.accounts_before, s.invited_only, s.min_level, s.invitations_revision,
                        greatest(s.state, t.state, (select get_deployment_state())) as state,
                        t.title as theme_title, t.starts_on, t.ends_on, t.time_zone, t.currency, t.rehearsal
                 from sale_sessions s join themes t on t.id = s.theme_id where s.id = any($1)";
    let mut sessions: Vec<SaleSessionView> = sqlx::query_as(query).bind(ids).fetch_all(&mut *ledger).await?;
    for session in &mut sessions {
        if session.entry.invited_only {
            session.invited = Some(invited_to(ledger, session, old).await?);
        }
        for mut listing in listings.remove(&session.id).unwrap_or_default() {
            listing.invited = session.invited.clone();
            session.listings.push(Arc::new(listing));
        }
    }
    Ok(sessions)
}

async fn invited_to(
    ledger: &mut PgConnection,
    session: &SaleSessionView,
    old: &Snapshot,
) -> Result<Arc<RoaringTreemap>> {
    let known =
        old.sale_sessions.get(&session.id).filter(|old| old.invitations_revision == session.invitations_revision);
    if let Some(invited) = known.and_then(|known| known.invited.clone()) {
        return Ok(invited);
    }
    let query = "select array(select account_id from invitations where sale_session_id = $1 order by 1)";
    let accounts: Vec<i64> = sqlx::query_scalar(query).bind(session.id).fetch_one(ledger).await?;
    Ok(Arc::new(accounts.into_iter().map(|account| account as u64).collect()))
}
