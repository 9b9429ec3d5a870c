//! What a promotion of a lagging standby lost, and how that changes the history that the final database must match.
//!
//! A commit counts as lost only if the old primary has its row and the new primary did not have it when promoted.

use std::{collections::HashSet, ops::Range};

use serde::Serialize;

use super::ledger::{Ledger, Order, Payment};
use crate::history::{Answer, Ask, Exchange, History, LineHistory, Moment};

#[derive(Clone, Debug, Serialize)]
pub struct LossyFailover {
    /// When the nodes' endpoint began to lead to the new primary.
    pub promoted_at: Moment,
    /// After it was killed.
    pub old_primary: Ledger,
    /// Before any node could reach it.
    pub new_primary: Ledger,
}

impl LossyFailover {
    pub fn get_lost_orders(&self) -> impl Iterator<Item = &Order> {
        self.old_primary.orders.iter().filter(|order| get_status(&self.new_primary, &order.id).is_none())
    }

    pub fn get_lost_payments(&self) -> impl Iterator<Item = &Payment> {
        self.old_primary.payments.iter().filter(|payment| !has_payment(&self.new_primary, &payment.transaction))
    }

    /// Whether `exchange` acknowledged an order, a cancellation, a payment or a sign-up that was lost.
    pub(super) fn is_lost_write(&self, exchange: &Exchange) -> bool {
        exchange.during.start < self.promoted_at
            && match (&exchange.ask, &exchange.answer) {
                (Ask::Pay { transaction, .. }, Answer::Payment { .. }) => {
                    self.is_lost(|database| has_payment(database, transaction))
                }
                (Ask::SignUp { username }, Answer::Account { .. }) => {
                    self.is_lost(|database| database.usernames.contains(username))
                }
                (Ask::Cancel { .. }, Answer::Order { id, status }) => self.is_status_lost(id, status),
                (_, answer) => answer.stored_order().is_some_and(|id| self.is_order_lost(id)),
            }
    }

    /// Returns the part of `history` that the old primary must match.
    pub(super) fn truncate_history(&self, history: &History) -> History {
        let mut history = history.clone();
        history.exchanges.retain(|exchange| exchange.during.start < self.promoted_at);
        for exchange in history.exchanges.iter_mut().filter(|exchange| exchange.during.end >= self.promoted_at) {
            exchange.answer = Answer::Silence("either primary may have handled it".into());
        }
        // The shop repeats such a notice, and the final database must have it.
        history.exchanges.retain(|exchange| !(matches!(exchange.ask, Ask::Pay { .. }) && exchange.answer.is_open()));
        history.webhook_requests.retain(|request| request.received_at < self.promoted_at);
        history.line.sightings.retain(|sighting| sighting.requested_at < self.promoted_at);
        history.line.wins.retain(|order| order.requested_at < self.promoted_at);
        history
    }

    /// Rewrites `history` as if the lost commits had never been acknowledged, and removes the 401s of a restore.
    pub(super) fn exempt_lost_commits(&self, history: &mut History) {
        let restore = history.find_restore_after(self.promoted_at).cloned();
        for exchange in history.exchanges.iter_mut().filter(|exchange| exchange.during.start < self.promoted_at) {
            self.rewrite_response(exchange);
        }
        history.exchanges.extend(self.get_lost_restocks());

        // If such an event itself survived, it is still in the outbox, and must be delivered after the confirmation.
        let resumed_at = restore.as_ref().and_then(|restore| restore.confirmation_sent_at).unwrap_or(self.promoted_at);
        history.webhook_requests.retain(|request| {
            request.received_at >= resumed_at
                || !self.is_lost(|database| database.event_ids.contains(&request.event_id))
        });

        // Nodes serve the waiting room from memory until they detect the loss.
        let detected_at = restore.as_ref().map_or(self.promoted_at, |restore| restore.renamed_at);
        self.exempt_lost_tickets(&mut history.line, detected_at);
        if let Some(restore) = restore {
            self.remove_token_rejections(history, restore.reported_at.unwrap_or(Moment::MAX));
        }
    }

    fn rewrite_response(&self, exchange: &mut Exchange) {
        let is_lost_write = self.is_lost_write(exchange);
        match &mut exchange.answer {
            // Like any queued order that is never stored, it must then read `failed` on every node.
            Answer::Order { id, status } if is_lost_write && self.is_order_lost(id) => *status = "queued".into(),
            Answer::Order { id, status } if self.is_status_lost(id, status) => *status = "unpaid".into(),
            // Like any notice without a response, it must then be repeated and recorded.
            Answer::Payment { .. } if is_lost_write => exchange.answer = Answer::Silence("the commit was lost".into()),
            _ => {}
        }
    }

    /// Returns one stock change for each SKU, which takes back exactly the units that were restocked and lost.
    fn get_lost_restocks(&self) -> impl Iterator<Item = Exchange> {
        self.new_primary.skus.iter().filter_map(|sku| {
            let old_stock = self.old_primary.skus.iter().find(|old_sku| old_sku.id == sku.id)?.stock;
            let ask = Ask::Restock { sku: sku.id, units: sku.stock - old_stock };
            Some(Exchange { node: 0, during: self.promoted_at..self.promoted_at, ask, answer: Answer::Done })
        })
    }

    /// A buyer whose ticket was lost joins again. If the draw was lost, it is repeated and gives other positions.
    fn exempt_lost_tickets(&self, line: &mut LineHistory, detected_at: Moment) {
        line.wins.retain(|order| {
            order.requested_at >= self.promoted_at
                || !self.is_lost(|database| database.line.orders.iter().any(|(_, id, _)| *id == order.id))
        });
        let is_draw_lost = self.is_lost(|database| database.line.is_drawn);
        let mut rejoined_buyers = HashSet::new();
        line.sightings.retain_mut(|sighting| {
            let is_stale = sighting.requested_at < detected_at;
            if is_stale && is_draw_lost {
                sighting.place = None;
            }
            if !is_stale && sighting.receipt.is_some() {
                rejoined_buyers.insert(sighting.buyer);
            }
            rejoined_buyers.contains(&sighting.buyer)
                || !self.is_lost(|database| database.line.ticket_holders.contains(&sighting.buyer))
        });
    }

    /// Removes the 401s after the promotion for tokens from before `reported_at`, when all nodes had the new name.
    fn remove_token_rejections(&self, history: &mut History, reported_at: Moment) {
        let is_expected = |status: u16, issued_at: Moment, during: &Range<Moment>| {
            status == 401 && issued_at < reported_at && during.end >= self.promoted_at
        };
        history.exchanges.retain(|exchange| {
            let Answer::Refused { status, .. } = exchange.answer else { return true };
            let issued_at = match exchange.ask {
                Ask::UseToken { signed_up_at, .. } => signed_up_at,
                _ => exchange.during.start,
            };
            !is_expected(status, issued_at, &exchange.during)
        });
        history
            .line
            .wrong_answers
            .retain(|rejection| !is_expected(rejection.status, rejection.during.start, &rejection.during));
    }

    fn is_order_lost(&self, id: &str) -> bool {
        self.is_lost(|database| get_status(database, id).is_some())
    }

    fn is_status_lost(&self, id: &str, status: &str) -> bool {
        self.is_lost(|database| get_status(database, id) == Some(status))
    }

    /// Whether `has_row` is true of the old primary and false of the new one.
    fn is_lost(&self, has_row: impl Fn(&Ledger) -> bool) -> bool {
        has_row(&self.old_primary) && !has_row(&self.new_primary)
    }
}

fn get_status<'a>(database: &'a Ledger, order_id: &str) -> Option<&'a str> {
    database.orders.iter().find(|order| order.id == order_id).map(|order| order.status.as_str())
}

fn has_payment(database: &Ledger, transaction: &str) -> bool {
    database.payments.iter().any(|payment| payment.transaction == transaction)
}
