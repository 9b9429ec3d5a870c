//! What depends on the machine's speed: how soon nodes answer, selling resumes and the books settle.

use serde::Serialize;

use super::{Breach, Finding, Findings, Ledger, LossyFailover};
use crate::history::{Answer, Ask, Exchange, History, Moment};

const ANSWER_MS: i64 = 3_000;
/// Staff's edits wait for the listing's row lock (10 s), and then for its gate (5 s).
const EDIT_MS: i64 = 15_000;
const RESUME_MS: i64 = 5_000;
const SIGN_UP_MS: i64 = 10_000;
const SETTLE_MS: i64 = 10_000;
/// For a listing: one as the fault strikes, one as the part returns, and one for claims that went missing.
const REBUILDS_A_FAULT: i32 = 3;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Pace {
    /// The slowest answer of a running node to a buyer or to a payment notice.
    pub answer_ms: i64,
    /// The slowest to a restock.
    pub edit_ms: i64,
    /// `None` if it never did.
    pub resume_ms: Option<i64>,
    pub settle_ms: i64,
    pub rebuilds: i32,
}

/// From the return of the last failed part until every node has sold, or said "sold out", for every listing.
/// Only a new key that was sent after the return counts.
pub fn resume_ms(history: &History) -> Option<i64> {
    let back: Moment = history.strikes.iter().map(|strike| strike.during.end).max()?;
    let sells =
        |exchange: &Exchange| exchange.answer.stored_order().is_some() || exchange.answer.is_refusal("sold_out");
    let sales = Vec::from_iter(
        history.purchases().filter(|(wish, exchange)| wish.is_new && exchange.during.start >= back && sells(exchange)),
    );
    let mut slowest = 0;
    for (node, offer) in (0..history.nodes).flat_map(|node| history.offers.iter().map(move |offer| (node, offer))) {
        let there = sales.iter().filter(|(wish, exchange)| (exchange.node, wish.listing) == (node, offer.listing));
        slowest = slowest.max(there.map(|(_, exchange)| exchange.during.end - back).min()?);
    }
    Some(slowest)
}

/// Returns the time until the first successful sign-up after `promoted_at`. It counts from the promotion, or from the
/// end of another fault that began before that sign-up.
fn get_sign_up_delay_ms(history: &History, promoted_at: Moment) -> Option<i64> {
    let sign_ups = history.exchanges.iter().filter(|exchange| {
        exchange.during.start >= promoted_at
            && matches!((&exchange.ask, &exchange.answer), (Ask::SignUp { .. }, Answer::Account { .. }))
    });
    let succeeded_at = sign_ups.map(|exchange| exchange.during.end).min()?;
    let other_faults =
        history.strikes.iter().filter(|strike| !strike.may_lose_commits && strike.during.start < succeeded_at);
    Some(succeeded_at - other_faults.map(|strike| strike.during.end).fold(promoted_at, Moment::max))
}

pub fn check(history: &History, failovers: &[LossyFailover], ledger: &Ledger) -> (Pace, Vec<Finding>) {
    let mut found = Findings::default();
    let settle_ms = history.closing.end - history.closing.start;
    let mut pace = Pace { resume_ms: resume_ms(history), settle_ms, rebuilds: ledger.rebuilds, ..Pace::default() };
    for exchange @ Exchange { node, during, ask, answer } in &history.exchanges {
        let mut absences = history.absences.iter().filter(|(absent, _)| absent == node);
        if absences.any(|(_, away)| during.start <= away.end && away.start <= during.end) {
            continue;
        }
        // No time limit is stated for signing in, which waits for a password hash.
        if matches!(ask, Ask::SignUp { .. } | Ask::UseToken { is_refresh_token: true, .. }) {
            continue;
        }
        let is_edit = matches!(ask, Ask::Restock { .. });
        let (slowest, limit) = if is_edit { (&mut pace.edit_ms, EDIT_MS) } else { (&mut pace.answer_ms, ANSWER_MS) };
        let took = during.end - during.start;
        *slowest = took.max(*slowest);
        if took > limit || matches!(answer, Answer::Silence(_)) {
            found.add(Breach::SlowAnswer, format!("{took} ms for {exchange:?}"));
        }
    }
    match pace.resume_ms {
        Some(..=RESUME_MS) => {}
        Some(took) => found.add(Breach::SlowToResume, format!("selling resumed after {took} ms")),
        None => found.add(Breach::SlowToResume, "selling never resumed on every node".into()),
    }
    for failover in failovers {
        match get_sign_up_delay_ms(history, failover.promoted_at) {
            Some(..=SIGN_UP_MS) => {}
            Some(delay) => {
                found.add(Breach::SlowToSignIn, format!("the first sign-up after the promotion took {delay} ms"))
            }
            None => found.add(Breach::SlowToSignIn, "no sign-up succeeded after the promotion".into()),
        }
    }
    if settle_ms > SETTLE_MS {
        found.add(Breach::SlowToSettle, format!("selling the last unit took {settle_ms} ms"));
    }
    // A withdrawal of stock closes the epoch by design.
    let withdrawals =
        history.exchanges.iter().filter(|exchange| matches!(exchange.ask, Ask::Restock { units: ..0, .. }));
    if ledger.rebuilds > REBUILDS_A_FAULT * history.strikes.len() as i32 + withdrawals.count() as i32 {
        found.add(Breach::RebuildStorm, format!("one gate was rebuilt {} times", ledger.rebuilds));
    }
    (pace, found.0)
}
