//! `doorbuster admin`: accounts, bans and restores, for when nobody can sign in.

use std::io::IsTerminal;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use doorbuster_api::accounts::{Registration, Role};

use super::say;
use crate::{
    journal::{self, Change, Outcome, Subject},
    workflows::{Services, protecting, restoring},
};

const ACTOR: &str = "command line";

#[derive(Subcommand)]
pub enum Command {
    /// Create an admin; the password is asked for, or read from standard input
    Create {
        username: String,
        #[arg(long)]
        email: Option<String>,
        #[arg(long)]
        phone: Option<String>,
    },
    /// Set an account's password and sign it out everywhere; the password is asked for, or read from standard input
    ResetPassword {
        /// A user name, an email address or a phone number
        account: String,
    },
    /// Lift every ban on an account, or on any range that touches an address
    LiftBan {
        /// An address, a range, or an account's user name, email address, phone number or id
        target: String,
    },
    /// Resume sales, order expiry, events and webhooks after a restore
    ConfirmRestore,
}

impl Command {
    pub async fn run(self, services: &Services) -> Result<()> {
        match self {
            Self::Create { username, email, phone } => {
                let registration =
                    Registration { username, password: read_password()?, email, phone, ..Default::default() };
                let (change, creating) =
                    ((ACTOR, "add_staff", None), services.accounts.create(&registration, Role::Admin));
                let account =
                    journal::around(&services.ledger, change, creating, |made| Some(Subject::account(made.id))).await?;
                say(format!("Created the admin {}.", account.username))
            }
            Self::ConfirmRestore => {
                if !restoring::is_unconfirmed(&services.ledger).await? {
                    return say("No restore is waiting for confirmation.");
                }
                let change = (ACTOR, "confirm_restore", None);
                journal::around(&services.ledger, change, restoring::confirm(services), |()| None).await?;
                say("The restore is confirmed. Sales and webhooks have resumed.")
            }
            Self::LiftBan { target } => {
                let targets = protecting::targets(services, &target).await?;
                let draft = journal::begin(&services.ledger, ACTOR, "lift_bans", None).await?;
                let lifted = services.limits.lift_bans_touching(&targets).await?;
                let change = Some(Change::of_list(&targets, false));
                draft.finish(&services.ledger, Outcome { change, ..Outcome::done(None) }).await?;
                ensure!(!lifted.is_empty(), "there is no ban on {target}");
                say(format!("Lifted the ban on {}.", lifted.join(", ")))
            }
            Self::ResetPassword { account } => {
                let found = services
                    .accounts
                    .find(&account)
                    .await?
                    .with_context(|| format!("there is no account {account}"))?;
                let (change, password) =
                    ((ACTOR, "reset_password", Some(Subject::account(found.id))), read_password()?);
                journal::around(
                    &services.ledger,
                    change,
                    services.accounts.set_password(found.id, &password, None),
                    |()| None,
                )
                .await?;
                say(format!("{} has the new password and is signed out everywhere.", found.username))
            }
        }
    }
}

/// Never an argument, which other users of the machine could read.
fn read_password() -> Result<String> {
    let input = std::io::stdin();
    if !input.is_terminal() {
        return Ok(input.lines().next().context("standard input has no password")??);
    }
    let password = rpassword::prompt_password("Password: ")?;
    ensure!(password == rpassword::prompt_password("Again: ")?, "the two passwords differ");
    Ok(password)
}
