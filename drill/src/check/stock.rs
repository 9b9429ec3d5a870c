//! Promises 1 and 3: at no moment too many units held, and at the end none left over.

use std::collections::HashMap;

use super::{Breach, Findings, Ledger};
use crate::history::{Answer, Ask, History, Moment, Offer};

pub fn check(history: &History, ledger: &Ledger, found: &mut Findings) {
    for offer in &history.offers {
        check_books(history, ledger, offer, found);
    }
    replay(history, ledger, found);
    for order in ledger.orders.iter().filter(|order| order.is_overdue) {
        found.add(Breach::Stranded, format!("order {} is overdue and never expired", order.id));
    }
}

/// The stock that the SKU surely had, and that it may have had, from the restocks that were sent by then.
fn supply(history: &History, offer: &Offer, by: Moment) -> (i64, i64) {
    let (mut least, mut most) = (offer.stock, offer.stock);
    for exchange in history.exchanges.iter().filter(|exchange| exchange.during.start <= by) {
        if let Ask::Restock { sku, units } = exchange.ask
            && sku == offer.sku
        {
            let is_acknowledged = exchange.answer == Answer::Done;
            least += if is_acknowledged { units } else { units.min(0) };
            most += if is_acknowledged { units } else { units.max(0) };
        }
    }
    (least, most)
}

fn check_books(history: &History, ledger: &Ledger, offer: &Offer, found: &mut Findings) {
    let Some(sku) = ledger.skus.iter().find(|sku| sku.id == offer.sku) else {
        return found.add(Breach::WrongBooks, format!("SKU {} is gone", offer.sku));
    };
    let units = |status: &str| -> i64 {
        let orders = ledger.orders.iter().filter(|order| order.sku == sku.id && order.status == status);
        orders.map(|order| order.quantity).sum()
    };
    let (unpaid, sold, (least, most)) = (units("unpaid"), units("paid"), supply(history, offer, Moment::MAX));
    if (unpaid, sold) != (sku.unpaid, sku.sold) || !(least..=most).contains(&sku.stock) {
        let detail = format!("{sku:?} has orders for {unpaid} unpaid and {sold} sold, and got {least} to {most} units");
        found.add(Breach::WrongBooks, detail);
    }
    let held = format!("orders hold {} of the {} units of SKU {}", unpaid + sold, sku.stock, sku.id);
    match (unpaid + sold).cmp(&sku.stock) {
        std::cmp::Ordering::Greater => found.add(Breach::Oversold, held),
        std::cmp::Ordering::Less => found.add(Breach::Stranded, format!("{held}, and nobody can buy the rest")),
        std::cmp::Ordering::Equal => {}
    }
}

/// Goes through the orders' events in turn, since a later cancel or restock could hide an excess.
fn replay(history: &History, ledger: &Ledger, found: &mut Findings) {
    let mut events = Vec::new();
    for order in &ledger.orders {
        events.push((order.taken, order.quantity, order));
        events.extend(order.returned.map(|number| (number, -order.quantity, order)));
    }
    events.sort_by_key(|&(number, ..)| number);
    let (mut of_sku, mut of_buyer_and_sku, mut of_buyer_and_listing) = (HashMap::new(), HashMap::new(), HashMap::new());
    for (_, units, order) in events {
        let add = |held: &mut HashMap<(i64, i64), i64>, key| {
            *held.entry(key).and_modify(|held| *held += units).or_insert(units)
        };
        let in_all = add(&mut of_sku, (0, order.sku));
        let own = add(&mut of_buyer_and_sku, (order.buyer, order.sku));
        let own_in_listing = add(&mut of_buyer_and_listing, (order.buyer, order.listing));
        let Some(offer) = history.offers.iter().find(|offer| offer.sku == order.sku && units > 0) else { continue };
        let (_, most) = supply(history, offer, order.created);
        if in_all > most {
            found.add(Breach::Oversold, format!("order {} made it {in_all} of at most {most} units", order.id));
        }
        if own > offer.sku_limit || own_in_listing > offer.listing_limit {
            let detail = format!("order {} gave its buyer {own} of the SKU and {own_in_listing} in all", order.id);
            found.add(Breach::OverLimit, detail);
        }
    }
}
