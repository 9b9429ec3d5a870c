//! Reads whom staff mean in a pasted list, and keeps a node's rules and lists current.

use std::{sync::Arc, time::Duration};

use doorbuster_api::{accounts::Role, ids::AccountId};
use tokio::time::sleep;

use super::Services;
use crate::{
    infra::tasks::Tasks,
    limits::{Origin, Target},
    model::{
        Result,
        pasted::{self, Item},
    },
};

const REFRESH_EVERY: Duration = Duration::from_millis(250);
const SWEEP_EVERY: Duration = Duration::from_secs(600);

pub async fn targets(services: &Services, text: &str) -> Result<Vec<Target>> {
    read(services, text, |_, _| None).await
}

/// `origin` is that of the request for the ban.
pub async fn to_ban(services: &Services, text: &str, origin: Origin) -> Result<Vec<Target>> {
    read(services, text, |target, role| match target {
        Target::Network(range) if origin.is_proxy && range.contains(&origin.address) => {
            Some("holds the proxy that this request came through, and would ban every buyer behind it")
        }
        _ => role.filter(|&role| role != Role::Buyer).map(|_| "is staff, whom no ban stops"),
    })
    .await
}

async fn read(
    services: &Services,
    text: &str,
    objection: impl Fn(Target, Option<Role>) -> Option<&'static str>,
) -> Result<Vec<Target>> {
    let (mut targets, mut names) = (Vec::new(), Vec::new());
    let mut add = |item: &Item, target, role| {
        targets.push(target);
        // One `first-last` range can be many networks.
        let too_many = (targets.len() > 2 * pasted::MAX_ITEMS).then_some("makes too many networks for one list");
        objection(target, role).or(too_many).map_or(Ok(()), |fault| Err(item.refuse(fault)))
    };
    for item in pasted::items("targets", text)? {
        if Target::looks_mistyped(&item.text) {
            return Err(item.refuse("looks mistyped: the range is very wide, and does not start at that address"));
        }
        match Target::networks(&item.text) {
            Some(networks) => networks.into_iter().try_for_each(|network| add(&item, network, None))?,
            None => names.push(item),
        }
    }
    let accounts = services.accounts.all_named(&names, "is not an address, a range or an account").await?;
    for (item, (account, role)) in names.iter().zip(accounts) {
        add(item, Target::Account(account), Some(role))?;
    }
    Ok(targets)
}

pub async fn invitees(services: &Services, text: &str) -> Result<Vec<AccountId>> {
    let accounts = services.accounts.all_named(&pasted::items("buyers", text)?, "is not an account").await?;
    Ok(accounts.into_iter().map(|(account, _)| account).collect())
}

pub fn follow(services: &Arc<Services>, tasks: &Tasks) {
    let [refreshing, posting, sweeping] = [(); 3].map(|()| services.clone());
    tasks.keep_running("refresh of rules and bans", move || keep_refreshing(refreshing.clone()));
    tasks.keep_running("count of limited requests", move || posting.limits.clone().keep_posting_activity());
    tasks.keep_running("eviction of rate-limit buckets", move || run_bucket_eviction(sweeping.clone()));
}

async fn run_bucket_eviction(services: Arc<Services>) -> Result<()> {
    loop {
        sleep(SWEEP_EVERY).await;
        services.limits.sweep();
    }
}

async fn keep_refreshing(services: Arc<Services>) -> Result<()> {
    loop {
        services.pulse.attend(services.limits.refresh()).await?;
        services.ledger_breaker.record(true);
        sleep(REFRESH_EVERY).await;
    }
}
