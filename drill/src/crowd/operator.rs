//! The admin who handles a restore as `docs/recovery.md` describes, and then confirms it.

use std::{convert::Infallible, time::Duration};

use doorbuster_api::calls;
use futures::future::join_all;
use tokio::time::sleep;

use super::desk::Desk;
use crate::{
    check::LossyFailover,
    history::{self, Ask, Moment, Restore},
    nodes::SERVING,
    sale::PAY_WITHIN_SECONDS,
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Long enough for unpaid orders to become overdue, which must not expire before the confirmation.
const CONFIRMATION_DELAY: Duration = Duration::from_millis(PAY_WITHIN_SECONDS as u64 * 1_000 + 500);

/// Records and handles every rename of the deployment, whatever caused it. It runs until it is dropped.
pub async fn handle_restores(desk: &Desk) -> Infallible {
    let mut handled_failover_count = 0;
    wait_for_rename(desk).await;
    loop {
        let restore = Restore {
            deployment_name: desk.deployment.get_name(),
            renamed_at: history::now(),
            reported_at: None,
            confirmation_sent_at: None,
            is_confirmed: false,
        };
        desk.history.lock().restores.push(restore);
        let handling = async {
            handle_restore(desk, &mut handled_failover_count).await;
            std::future::pending().await
        };
        tokio::select! {
            () = handling => {}
            () = wait_for_rename(desk) => {}
        }
    }
}

async fn wait_for_rename(desk: &Desk) {
    while !desk.deployment.refresh_identity().await.unwrap_or(false) {
        sleep(POLL_INTERVAL).await;
    }
}

/// Handles the last of `history.restores`. The first `handled_failover_count` failovers need no repair.
async fn handle_restore(desk: &Desk, handled_failover_count: &mut usize) {
    let update_restore = |update: fn(&mut Restore)| desk.history.lock().restores.last_mut().map(update);
    let report_times = join_all((0..SERVING).map(|node| wait_for_report(desk, node))).await;
    update_restore(|restore| restore.reported_at = Some(history::now()));

    let failovers = {
        let _guard = desk.failover_lock.lock().await;
        desk.failovers.lock()[*handled_failover_count..].to_vec()
    };
    for failover in &failovers {
        // Each node restarts in its process.
        let restarts = report_times.iter().map(|&reported_at| failover.promoted_at..reported_at);
        desk.history.lock().absences.extend(restarts.enumerate());
    }
    tokio::join!(join_all(failovers.iter().map(|failover| repair_losses(desk, failover))), sleep(CONFIRMATION_DELAY));
    *handled_failover_count += failovers.len();

    update_restore(|restore| restore.confirmation_sent_at = Some(history::now()));
    for node in (0..SERVING).cycle() {
        if desk.send(node, None, calls::confirm_restore()).await.is_ok() {
            break;
        }
        sleep(POLL_INTERVAL).await;
    }
    update_restore(|restore| restore.is_confirmed = true);
}

/// Returns the time at which `node` first reports the restore as unconfirmed.
async fn wait_for_report(desk: &Desk, node: usize) -> Moment {
    while !desk.is_restore_unconfirmed(node).await {
        sleep(POLL_INTERVAL).await;
    }
    history::now()
}

/// Reports the lost payments again, and withdraws the units of the lost orders that were paid.
async fn repair_losses(desk: &Desk, failover: &LossyFailover) {
    for (index, payment) in failover.get_lost_payments().enumerate() {
        let notice =
            Ask::Pay { order: payment.order.clone(), transaction: payment.transaction.clone(), amount: payment.amount };
        for node in (0..SERVING).cycle().skip(index) {
            if !desk.ask(node, None, notice.clone()).await.is_open() {
                break;
            }
            sleep(POLL_INTERVAL).await;
        }
    }
    for sku in &failover.new_primary.skus {
        let paid_orders = failover.get_lost_orders().filter(|order| order.sku == sku.id && order.status == "paid");
        let paid_units: i64 = paid_orders.map(|order| order.quantity).sum();
        let withdrawn_units = paid_units.min(sku.stock - sku.unpaid - sku.sold);
        if withdrawn_units > 0 {
            // Sent once, because a stock change is not idempotent.
            desk.ask(0, None, Ask::Restock { sku: sku.id, units: -withdrawn_units }).await;
        }
    }
}
