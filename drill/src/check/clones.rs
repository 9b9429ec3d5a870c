//! A node on a copy of the database reports that, does nothing unconfirmed, and takes none of the deployment's orders.

use super::{Breach, Findings, Ledger};
use crate::history::{Answer, History};

pub fn check_isolation(history: &History, ledger: &Ledger, found: &mut Findings) {
    for clone in &history.clones {
        if !clone.is_restore_reported {
            found.add(Breach::CloneUndetected, "the clone's node never reported an unconfirmed restore".into());
        }
        for event in &clone.order_events {
            found.add(Breach::ActiveWhileUnconfirmed, format!("the clone stored {event:?}"));
            if ledger.order_events.iter().all(|other| other.order != event.order) && event.kind == "created" {
                found.add(Breach::OrderOnlyInClone, format!("order {} is stored only in the clone", event.order));
            }
        }
        for request in &clone.webhook_requests {
            found.add(Breach::ActiveWhileUnconfirmed, format!("the clone sent {request:?}"));
        }
        for exchange in &clone.exchanges {
            match exchange.answer {
                Answer::Order { .. } => {
                    found.add(Breach::ActiveWhileUnconfirmed, format!("the clone accepted {exchange:?}"))
                }
                Answer::Refused { status, .. } if !matches!(status, 401 | 409 | 429 | 503) => {
                    found.add(Breach::WrongAnswer, format!("the clone responded with {exchange:?}"));
                }
                _ => {}
            }
        }
    }
}
