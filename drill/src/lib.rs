//! The fault drill: real nodes take a rush on real servers while faults strike, and a checker holds all that
//! was said against the ledger. `docs/guarantees.md` describes it.

mod check;
mod crowd;
mod faults;
mod history;
mod inbox;
mod nodes;
mod patience;
mod plan;
pub mod replication;
mod report;
mod run;
mod sale;
mod servers;
pub mod wire;

pub use self::{
    faults::Fault,
    nodes::find_libfaketime,
    plan::{Engine, Plan},
    report::{Outcome, Summary},
    run::Drill,
    servers::check_passwords_cheaply,
};
