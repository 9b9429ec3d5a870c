//! The pause that follows a restore of the database.

use macro_rules_attribute::apply;

use crate::{Time, answer, row, word};

/// `restored`: the database was loaded from a dump, or `doorbuster restored` was run. `lost_commits`: it lacks commits
/// that nodes had acknowledged, as after a failover to a lagging standby. `copy`: it is a copy of another database.
#[apply(word!)]
#[cfg_attr(feature = "server", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "snake_case"))]
pub enum RestoreCause {
    Restored,
    LostCommits,
    Copy,
}

#[apply(row!)]
pub struct Restore {
    pub cause: RestoreCause,
    pub detected_at: Time,
}

#[apply(answer!)]
pub struct RestoreStatus {
    /// Present while sales, expiry, events and webhooks are paused until an admin confirms.
    pub unconfirmed: Option<Restore>,
}
