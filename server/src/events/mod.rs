//! Events on their way from the ledger to the shop: outbox, topic exchange, deliveries, webhooks.
//!
//! An event leaves the outbox only when every webhook has a delivery for it, so nothing that happens to the broker
//! can lose one.

pub mod deliveries;
mod exchange;
pub mod outbox;
mod reach;
mod sender;
mod throttle;
pub mod webhooks;

pub use self::{exchange::Exchange, reach::Reach, sender::Sender};
