//! The shop hears of all that happened to each order, and of each SKU that sold out.

use std::collections::BTreeMap;

use super::{Breach, Findings, Ledger};
use crate::history::History;

pub fn check(history: &History, ledger: &Ledger, found: &mut Findings) {
    let mut unheard = BTreeMap::<_, i64>::new();
    ledger.happenings.iter().for_each(|happening| *unheard.entry(happening).or_default() += 1);
    for (_, happening) in history.get_distinct_events() {
        let count = unheard.entry(happening).or_default();
        *count -= 1;
        // The ledger does not keep how often a SKU sold out, and the line's orders may still move.
        if *count < 0 && ledger.orders.iter().any(|order| order.id == happening.about) {
            found.add(Breach::WrongBooks, format!("{happening:?} was heard, but did not happen"));
        }
    }
    for (happening, _) in unheard.into_iter().filter(|&(_, count)| count > 0) {
        found.add(Breach::EventLost, format!("{happening:?} was never heard"));
    }
}

/// Finds event ids that were delivered with two different events, by the deployment or by a clone of it.
pub fn check_event_ids(history: &History, found: &mut Findings) {
    let clone_requests = history.clones.iter().flat_map(|clone| &clone.webhook_requests);
    let mut events = BTreeMap::new();
    for request in history.webhook_requests.iter().chain(clone_requests) {
        let first = *events.entry(&request.event_id).or_insert(&request.event);
        if *first != request.event {
            found.add(Breach::EventIdReused, format!("{request:?} has the id of {first:?}"));
        }
    }
}
