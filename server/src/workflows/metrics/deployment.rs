//! The metrics of the whole deployment, from the reading that the console shows. Every node gives the same.

use std::time::Duration;

use doorbuster_api::{
    live::{GateState, LiveFigures, NodeState, ServerKind, StockSheet},
    locks::CronJob,
};
use strum::VariantArray;

use super::sheet::Sheet;
use crate::{
    events::{outbox, webhooks},
    lines,
    workflows::{Services, live::Live, restoring},
};

pub async fn describe(sheet: &mut Sheet, services: &Services, live: &Live) {
    let from_ledger = tokio::time::timeout(Duration::from_secs(1), async {
        tokio::try_join!(
            outbox::delays(&services.ledger),
            lines::settings::totals(&services.ledger),
            restoring::is_unconfirmed(&services.ledger),
            webhooks::count_failures(&services.ledger)
        )
    });
    let (figures, jobs, from_ledger) = tokio::join!(live.read(0), services.locks.job_runs.jobs(), from_ledger);
    describe_health(sheet, &figures);
    describe_jobs(sheet, &jobs.unwrap_or_default());
    if let Some(stock) = &figures.stock {
        describe_stock(sheet, stock);
    }
    if let Some(count) = figures.dead_letters {
        sheet.gauge("dead_letters", "Dead letters that staff have not discarded", count);
    }
    if let Ok(Ok(((outbox, webhooks), (waiting, admitted, no_shows), is_restore_unconfirmed, failures))) = from_ledger {
        let help = "Whether sales and webhooks are paused until an admin confirms a restore";
        sheet.gauge("restore_unconfirmed", help, is_restore_unconfirmed.into());
        let buyers = [(["waiting"], waiting), (["admitted"], admitted), (["no_show"], no_shows)];
        sheet.gauges(("line_buyers", ["state"]), "Buyers in the waiting rooms of sales that are not over", buyers);
        sheet.gauge("event_delay_seconds", "Age of the oldest event that is not yet published", outbox);
        sheet.gauge(
            "webhook_delay_seconds",
            "Age of the next delivery, for the webhook that is furthest behind",
            webhooks,
        );
        sheet.gauge("webhooks_disabled", "Webhooks whose endpoint returned 410", failures.disabled_webhooks);
        sheet.gauge("webhook_failed_deliveries", "Deliveries whose last attempt failed", failures.failed_deliveries);
    }
}

fn describe_health(sheet: &mut Sheet, LiveFigures { servers, nodes, .. }: &LiveFigures) {
    let (lock_nodes, servers): (Vec<_>, Vec<_>) =
        servers.iter().partition(|server| server.kind == ServerKind::LockNode);
    let servers = servers.iter().map(|server| ([server.kind], server.up.into()));
    sheet.gauges(("server_up", ["server"]), "Whether this node reaches it", servers);
    sheet.gauge("lock_nodes", "Servers in `lock_urls`", lock_nodes.len() as i64);
    sheet.gauge(
        "lock_nodes_up",
        "Those that this node reaches",
        lock_nodes.iter().filter(|node| node.up).count() as i64,
    );
    let nodes = tally(NodeState::VARIANTS, nodes.iter().map(|node| node.state));
    sheet.gauges(("nodes", ["state"]), "Nodes of the deployment", nodes);
}

fn describe_jobs(sheet: &mut Sheet, jobs: &[CronJob]) {
    let runs = || jobs.iter().filter_map(|job| Some(([&job.name], job.last_run.as_ref()?)));
    let began = runs().map(|(name, run)| (name, run.started_at.timestamp()));
    sheet.gauges(("job_last_run_timestamp_seconds", ["name"]), "When a cron job last ran, on any node", began);
    let failed = runs().map(|(name, run)| (name, run.failure.is_some().into()));
    sheet.gauges(("job_failed", ["name"]), "Whether that run failed", failed);
}

/// By sale session at the finest, since a series for each of 10,000 SKUs on each node would swamp Prometheus.
fn describe_stock(sheet: &mut Sheet, StockSheet { sale_sessions, .. }: &StockSheet) {
    let listings = || sale_sessions.iter().flat_map(|session| &session.listings);
    sheet.gauge(
        "backlog_claims",
        "Claims that passed a gate and are not yet stored",
        listings().map(|each| each.backlog).sum(),
    );
    let difference = listings().map(|each| each.difference).sum();
    sheet.gauge("gate_difference_units", "Units on which gates and ledger disagree", difference);
    sheet.gauges(("gates", ["state"]), "Listings' gates", tally(GateState::VARIANTS, listings().map(|each| each.gate)));

    let mut units = Vec::new();
    for session in sale_sessions {
        let id = if session.rehearsal { "rehearsal".into() } else { session.id.to_string() };
        for sku in session.listings.iter().flat_map(|listing| &listing.skus) {
            let available = sku.available.unwrap_or(0);
            let states = [("available", available), ("queued", sku.queued), ("unpaid", sku.unpaid), ("paid", sku.paid)];
            units.extend(states.map(|(state, count)| ([id.clone(), state.into()], count)));
        }
    }
    sheet.gauges(("units", ["sale_session", "state"]), "Units of the sale sessions on the live page", units);
}

/// With a 0 for each state that nothing is in.
fn tally<State: Copy>(all: &[State], found: impl Iterator<Item = State>) -> impl Iterator<Item = ([State; 1], i64)> {
    all.iter().map(|&state| ([state], 0)).chain(found.map(|state| ([state], 1)))
}
