//! Prometheus metrics. They are read off what the node counts anyway, when they are asked for.

mod deployment;
mod sheet;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;
use doorbuster_api::problem::Code;
use strum::VariantArray;
use tokio::sync::Mutex;

use self::sheet::Sheet;
use super::{Services, live::Live, readiness::Readiness};
use crate::infra::permit_pool::PermitPool;

/// However many ask, the servers are read at most once in this time.
const SCRAPE_KEPT: Duration = Duration::from_secs(1);
/// A connection whose client has made no progress for this long is evicted first from a full listener.
const CONNECTION_STALL_TIMEOUT: Duration = Duration::from_secs(2);

/// A listener's places for connections.
#[derive(Clone)]
pub struct Places {
    pub pool: Arc<PermitPool>,
}

impl Places {
    pub fn new(all: usize) -> Self {
        Self { pool: PermitPool::new(all, CONNECTION_STALL_TIMEOUT) }
    }

    pub fn taken(&self) -> usize {
        self.pool.used()
    }
}

pub struct Metrics {
    services: Arc<Services>,
    live: Arc<Live>,
    readiness: Arc<Readiness>,
    places: Places,
    failures: [AtomicU64; Code::VARIANTS.len()],
    last_scrape: Mutex<Option<(Instant, Bytes)>>,
}

impl Metrics {
    pub fn new(services: &Arc<Services>, live: &Arc<Live>, readiness: &Arc<Readiness>, places: Places) -> Arc<Self> {
        Arc::new(Self {
            services: services.clone(),
            live: live.clone(),
            readiness: readiness.clone(),
            places,
            failures: [const { AtomicU64::new(0) }; _],
            last_scrape: Mutex::default(),
        })
    }

    pub fn count_failure(&self, code: Code) {
        self.failures[code as usize].fetch_add(1, Relaxed);
    }

    /// In the OpenMetrics text format. What a server that is down would have told is left out.
    pub async fn scrape(&self) -> Bytes {
        let mut last = self.last_scrape.lock().await;
        if let Some((_, scrape)) = last.as_ref().filter(|(at, _)| at.elapsed() < SCRAPE_KEPT) {
            return scrape.clone();
        }
        let mut sheet = Sheet::default();
        deployment::describe(&mut sheet, &self.services, &self.live).await;
        self.describe_node(&mut sheet);
        self.describe_traffic(&mut sheet);
        last.insert((Instant::now(), sheet.encode())).1.clone()
    }

    fn describe_node(&self, sheet: &mut Sheet) {
        let Services { settings, ledger, .. } = &*self.services;
        let about = [env!("CARGO_PKG_VERSION"), settings.role.into()];
        sheet.gauges(("node", ["version", "role"]), "Always 1", [(about, 1)]);
        sheet.gauge("ready", "Whether /readyz answers 200", self.readiness.why_not().is_none().into());
        sheet.gauge("connections", "Open connections on `listen`", self.places.taken() as i64);
        sheet.gauge("connections_limit", "How many there may be", self.places.pool.capacity() as i64);
        let eviction_count = self.places.pool.eviction_count();
        sheet.counter("connections_evicted", "Silent, stalled or idle connections closed for new ones", eviction_count);
        let busy = i64::from(ledger.size()) - ledger.num_idle() as i64;
        sheet.gauge("ledger_connections_busy", "Connections to PostgreSQL that requests and jobs hold", busy);
        sheet.gauge("ledger_connections_limit", "How many they may hold", settings.database_connections.into());
        if let Some(bytes) = resident_bytes() {
            sheet.gauge("resident_memory_bytes", "The node's memory", bytes);
        }
    }

    fn describe_traffic(&self, sheet: &mut Sheet) {
        let totals = self.services.meter.totals();
        let answers = totals.every_outcome().map(|(outcome, count)| ([outcome], count));
        sheet.counters(("purchase_answers", ["outcome"]), "Purchases that this node answered", answers);
        sheet.histogram("purchase_duration_seconds", "From reading a purchase to answering it", totals.histogram());
        sheet.counter("orders_stored", "Orders that this node's consumers stored", totals.orders);

        let failures = Code::VARIANTS.iter().filter(|code| code.meaning().0 >= 500);
        let failures = failures.map(|&code| ([code], self.failures[code as usize].load(Relaxed)));
        sheet.counters(("failed_requests", ["code"]), "Requests of any kind that got a 5xx", failures);
        let rules = self.services.limits.totals().into_iter().flat_map(|(rule, [passed, refused])| {
            [([rule.clone(), "passed".into()], passed), ([rule, "refused".into()], refused)]
        });
        sheet.counters(("rule_requests", ["rule", "result"]), "Requests that each rate limit judged", rules);
    }
}

fn resident_bytes() -> Option<i64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes: i64 = status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes * 1_024)
}
