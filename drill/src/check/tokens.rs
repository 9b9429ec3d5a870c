//! Promise 7: a token opens only the account that it was issued for.

use super::{Breach, Findings};
use crate::history::{Answer, Ask, History};

pub fn check_accounts(history: &History, found: &mut Findings) {
    for exchange in history.exchanges.iter().chain(history.clones.iter().flat_map(|clone| &clone.exchanges)) {
        if let Ask::SignUp { username: owner } | Ask::UseToken { username: owner, .. } = &exchange.ask
            && let Answer::Account { username } = &exchange.answer
            && username != owner
        {
            found.add(Breach::TokenOpenedAnotherAccount, format!("{exchange:?}"));
        }
    }
}
