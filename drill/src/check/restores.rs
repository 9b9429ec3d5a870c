//! Promise 7: lost commits cause a restore, nothing else does, and the sale is paused until an admin confirms it.

use super::{Breach, Findings, Ledger, LossyFailover};
use crate::history::{History, Moment, Restore, WebhookRequest};

/// How long a node that has just lost the old primary, or was thawed, may go on sending deliveries that it had loaded.
const IN_FLIGHT_MS: i64 = 1_000;

/// Each failover that lost an acknowledged write has one restore, and no restore lacks a failover.
pub fn check_detection(history: &History, failovers: &[LossyFailover], found: &mut Findings) {
    for failover in failovers {
        let restore = history.find_restore_after(failover.promoted_at);
        if restore.is_none_or(|restore| restore.reported_at.is_none())
            && let Some(exchange) = history.exchanges.iter().find(|exchange| failover.is_lost_write(exchange))
        {
            let detail = format!("the promotion lost {exchange:?}, and not every node reported a restore: {restore:?}");
            found.add(Breach::LostCommitUndetected, detail);
        }
    }
    for restore in history.restores.iter().filter(|restore| find_cause(history, failovers, restore).is_none()) {
        found.add(Breach::NeedlessRestore, format!("{restore:?} follows no loss of commits"));
    }
}

/// From a promotion until its restore is confirmed, no order is stored or expires, and no webhook is sent.
pub fn check_pause(history: &History, failovers: &[LossyFailover], ledger: &Ledger, found: &mut Findings) {
    for restore in &history.restores {
        let Some(failover) = find_cause(history, failovers, restore) else { continue };
        let unconfirmed = failover.promoted_at..restore.confirmation_sent_at.unwrap_or(Moment::MAX);
        for event in ledger.order_events.iter().filter(|event| unconfirmed.contains(&event.at)) {
            found.add(Breach::ActiveWhileUnconfirmed, format!("{event:?} is in the interval {unconfirmed:?}"));
        }
        for request in &history.webhook_requests {
            if unconfirmed.contains(&request.received_at) && !is_in_flight(history, failover, request) {
                found.add(Breach::ActiveWhileUnconfirmed, format!("{request:?} is in the interval {unconfirmed:?}"));
            }
        }
    }
}

/// Returns the failover whose first following restore is `restore`.
fn find_cause<'a>(history: &History, failovers: &'a [LossyFailover], restore: &Restore) -> Option<&'a LossyFailover> {
    failovers.iter().find(|failover| {
        history
            .find_restore_after(failover.promoted_at)
            .is_some_and(|first| first.deployment_name == restore.deployment_name)
    })
}

/// Whether a node can have loaded this delivery from the old primary.
fn is_in_flight(history: &History, failover: &LossyFailover, request: &WebhookRequest) -> bool {
    let earlier_absences = history.absences.iter().filter(|(_, absence)| absence.start < failover.promoted_at);
    let resumed_at = earlier_absences.map(|(_, absence)| absence.end).fold(failover.promoted_at, Moment::max);
    failover.old_primary.event_ids.contains(&request.event_id) && request.received_at < resumed_at + IN_FLIGHT_MS
}
