//! Holds a history against the ledger. It uses none of the server's code, and reads the ledger with its own SQL.

mod clones;
mod events;
mod failover;
mod ledger;
mod line;
mod money;
mod orders;
pub mod pace;
mod restores;
mod stock;
#[cfg(test)]
mod tests;
mod tokens;

use serde::Serialize;

pub use self::{failover::LossyFailover, ledger::Ledger};
use crate::history::{Answer, History};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Breach {
    Oversold,
    OverLimit,
    WinLost,
    FailedButStored,
    QueuedForEver,
    Stranded,
    UnsafeRetry,
    PaymentDropped,
    EventLost,
    PlaceLost,
    /// More were let in than there were units for, or someone bought without a turn.
    OutOfTurn,
    /// The ledger does not add up, or has what nobody asked for.
    WrongBooks,
    /// The ledger had to refuse a claim, though Redis lost nothing.
    ClaimRefused,
    /// A 500, or an honest caller turned away.
    WrongAnswer,
    TokenOpenedAnotherAccount,
    EventIdReused,
    /// An order was stored or expired, or a webhook was sent, before an admin confirmed a restore or a copy.
    ActiveWhileUnconfirmed,
    /// The deployment took the restore path, though its database had lost nothing.
    NeedlessRestore,
    LostCommitUndetected,
    CloneUndetected,
    OrderOnlyInClone,
    RebuildStorm,
    SlowAnswer,
    SlowToResume,
    SlowToSignIn,
    SlowToSettle,
}

impl Breach {
    /// Whether it shows in a snapshot that was taken while requests were in flight.
    fn is_about_stored_data(self) -> bool {
        use Breach::*;
        !matches!(self, QueuedForEver | Stranded | EventLost | ClaimRefused | WrongAnswer)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub breach: Breach,
    pub detail: String,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, breach: Breach, detail: String) {
        self.0.push(Finding { breach, detail });
    }
}

/// What is wrong however slow the machine is.
pub fn promises(history: &History, failovers: &[LossyFailover], ledger: &Ledger) -> Vec<Finding> {
    let mut found = Findings::default();
    tokens::check_accounts(history, &mut found);
    events::check_event_ids(history, &mut found);
    restores::check_detection(history, failovers, &mut found);
    restores::check_pause(history, failovers, ledger, &mut found);
    clones::check_isolation(history, ledger, &mut found);

    let mut history = history.clone();
    for failover in failovers {
        // The old primary was killed in the middle of the sale, so only its safety properties are checked.
        let findings = check_timeline(&failover.truncate_history(&history), &failover.old_primary);
        found.0.extend(findings.into_iter().filter(|finding| finding.breach.is_about_stored_data()));
        failover.exempt_lost_commits(&mut history);
    }
    found.0.extend(check_timeline(&history, ledger));
    found.0
}

/// Checks `history` against a database that must have all of its commits.
fn check_timeline(history: &History, ledger: &Ledger) -> Vec<Finding> {
    let mut found = Findings::default();
    stock::check(history, ledger, &mut found);
    orders::check(history, ledger, &mut found);
    money::check(history, ledger, &mut found);
    events::check(history, ledger, &mut found);
    line::check(&history.line, &ledger.line, &mut found);
    if !history.strikes.iter().any(|strike| strike.may_lose_redis_data) {
        history.refused_claims.iter().for_each(|line| found.add(Breach::ClaimRefused, line.clone()));
    }
    for exchange in &history.exchanges {
        if matches!(exchange.answer, Answer::Refused { status, .. } if !matches!(status, 409 | 429 | 503)) {
            found.add(Breach::WrongAnswer, format!("{exchange:?}"));
        }
    }
    found.0
}
