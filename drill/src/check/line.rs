//! The waiting room: a place is for good and for one buyer, and only those with a unit waiting for them are let in.

use std::collections::HashMap;

use super::{Breach, Findings, ledger::Line};
use crate::history::LineHistory;

pub fn check(told: &LineHistory, line: &Line, found: &mut Findings) {
    let (mut receipts, mut places, mut holders) = (HashMap::new(), HashMap::new(), HashMap::new());
    for sighting in &told.sightings {
        let (buyer, receipt) = (sighting.buyer, &sighting.receipt);
        let is_steady = receipt.is_some()
            && *receipts.entry(buyer).or_insert(receipt) == receipt
            && sighting.place.is_none_or(|place| {
                *places.entry(buyer).or_insert(place) == place && *holders.entry(place).or_insert(buyer) == buyer
            });
        if !is_steady {
            found.add(Breach::PlaceLost, format!("{sighting:?} does not fit what was said before"));
        }
    }
    for (buyer, _, _) in &line.orders {
        let has_had_turn = places.get(buyer).is_some_and(|&place| i64::from(place) <= line.admitted);
        if !has_had_turn || line.orders.iter().filter(|order| order.0 == *buyer).count() > 1 {
            found.add(Breach::OutOfTurn, format!("buyer {buyer} has an order for which they had no turn"));
        }
    }
    let returned = line.orders.iter().filter(|(.., status)| status == "cancelled").count() as i64;
    if line.admitted - line.no_shows - returned > told.stock {
        found.add(Breach::OutOfTurn, format!("{line:?} let in more than its {} units allow", told.stock));
    }
    if line.orders.len() as i64 - returned > told.stock {
        found.add(Breach::Oversold, format!("{line:?} sold more than its {} units", told.stock));
    }
    for win in told.wins.iter().filter(|&win| line.orders.iter().all(|(_, id, _)| *id != win.id)) {
        found.add(Breach::WinLost, format!("order {} of the line is not stored", win.id));
    }
    told.wrong_answers.iter().for_each(|answer| found.add(Breach::WrongAnswer, format!("{answer:?}")));
    if !told.came_to_rest {
        found.add(Breach::Stranded, format!("{line:?} never came to rest"));
    }
}
