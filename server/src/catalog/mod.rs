//! The catalogue: themes, sale sessions, products, listings and SKUs, in the ledger and in a node's memory.
//!
//! Functions that change something take a transaction that [`Entry::lock`] has been called on.

pub mod blockers;
pub mod copies;
mod entry;
pub mod entry_terms;
pub mod image_format;
pub mod images;
pub mod import;
pub mod listings;
mod local_time;
pub mod memory;
pub mod products;
pub mod sale_sessions;
pub mod skus;
pub mod states;
mod strip_metadata;
pub mod themes;
pub mod time_zone_rules;
pub mod views;

pub use entry::{Entry, take_turn};
