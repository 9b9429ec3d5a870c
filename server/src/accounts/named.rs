//! Finds the accounts in a pasted list.

use doorbuster_api::{accounts::Role, ids::AccountId};

use super::{Accounts, names};
use crate::model::{Result, pasted::Item};

impl Accounts {
    /// One account for each item, in order. `unknown` is what to say of an item that is none.
    pub async fn all_named(&self, items: &[Item], unknown: &str) -> Result<Vec<(AccountId, Role)>> {
        let names = Vec::from_iter(items.iter().map(|item| names::any(&item.text).ok()));
        let id_in = |item: &Item| {
            // Beside anything else, a number is more likely a count or a row number, and nearly every one is somebody's id.
            let digits = item.text.strip_prefix("id:").or(item.is_alone.then_some(&item.text))?;
            digits.parse().ok().filter(|id: &AccountId| id.to_string() == digits)
        };
        let found: Vec<(Option<AccountId>, Option<Role>, bool)> = sqlx::query_as(include_str!("named.sql"))
            .bind(names)
            .bind(Vec::from_iter(items.iter().map(id_in)))
            .bind(Vec::from_iter(items.iter().map(|item| item.is_alone.then(|| names::of_customer(&item.text)))))
            .fetch_all(&self.ledger)
            .await?;
        let account = |(item, (id, role, is_ambiguous)): (&Item, (Option<AccountId>, Option<Role>, bool))| {
            if is_ambiguous {
                return Err(
                    item.refuse("could mean several accounts; give id: and the account's id, or a name that only one has, such as customer:10442")
                );
            }
            let is_stray_number = !item.is_alone && item.text.parse::<u32>().is_ok();
            id.zip(role).ok_or_else(|| {
                item.refuse(if is_stray_number { "is a number; an id must be alone on its line" } else { unknown })
            })
        };
        items.iter().zip(found).map(account).collect()
    }
}
