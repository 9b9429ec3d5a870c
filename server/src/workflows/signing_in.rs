//! Logging in, registering and refreshing, behind bans, rules and challenges.

use doorbuster_api::{
    accounts::{Login, PasswordChange, Registration, Role, Tokens},
    entry::Solution,
    limits::RouteGroup,
    problem::Code,
};

use super::{Services, entering};
use crate::{
    accounts::{Authenticated, Caller, ChangeByOwner, Line, names},
    entry::Purpose,
    limits::{Identity, Keys, Visit},
    model::{Error, Result},
};

/// Where staff are not admitted, their password counts as wrong, so that nobody can try guesses there.
pub async fn log_in(
    services: &Services,
    visit: &mut Visit,
    line: Line,
    login: &Login,
    admits_staff: bool,
) -> Result<Tokens> {
    let owner = check_password(services, visit, line, login, admits_staff).await?;
    welcome(services, visit, &owner).await
}

/// Wrong guesses count as failed sign-ins, or a stolen token would be a way around their limit.
pub async fn change_password(
    services: &Services,
    visit: &mut Visit,
    caller: Caller,
    change: PasswordChange,
) -> Result<()> {
    let username = services.accounts.get(caller.account).await?.username;
    let login = Login { username, password: change.current_password, solution: change.solution };
    let changed = async {
        let owner = check_password(services, visit, Line::LogIns, &login, true).await?;
        let by_owner = ChangeByOwner { owner, device: caller.device };
        services.accounts.set_password(caller.account, &change.password, Some(by_owner)).await
    };
    changed.await.map_err(|error| match error.code {
        Code::BadCredentials => Error::invalid("current_password", "is not your password"),
        _ => error,
    })
}

async fn check_password(
    services: &Services,
    visit: &mut Visit,
    line: Line,
    login: &Login,
    admits_staff: bool,
) -> Result<Authenticated> {
    let Services { accounts, limits, .. } = services;
    let name = names::any(&login.username)?;
    let keys = Keys { text: Some(&name), ..Keys::default() };
    admit_stranger(services, visit, RouteGroup::SignIns, keys, login.solution.as_ref()).await?;
    limits.check_failed_sign_ins(visit, keys, true).await?;
    let turn = accounts.turn(unless_proven(visit, line), &name).await?;
    // Guesses that were sent all at once have all got this far.
    limits.check_failed_sign_ins(visit, keys, false).await?;
    let owner = accounts.owner_of_password(turn, &name, &login.password).await?;
    let Some(owner) = owner.filter(|owner| admits_staff || owner.account.role == Role::Buyer) else {
        limits.count_failed_sign_in(visit, keys).await;
        return Err(Code::BadCredentials.into());
    };
    Ok(owner)
}

pub async fn register(services: &Services, visit: &mut Visit, registration: &Registration) -> Result<Tokens> {
    if !services.settings.registration {
        return Err(Code::RegistrationClosed.into());
    }
    services.limits.require(|switches| switches.registration)?;
    admit_stranger(services, visit, RouteGroup::Registrations, Keys::default(), registration.solution.as_ref()).await?;
    let owner =
        services.accounts.create_in(unless_proven(visit, Line::NewPasswords), registration, Role::Buyer).await?;
    welcome(services, visit, &owner).await.map_err(|error| match error.code {
        Code::BadCredentials => Error::new(Code::AlreadyExists, "the account was created, but its password was reset"),
        _ => error,
    })
}

fn unless_proven(visit: &Visit, line: Line) -> Line {
    if visit.has_solved_challenge { Line::Proven } else { line }
}

/// Comes before a refresh or a sign-out, which count against the account that the token is of.
pub async fn admit_refresh_token(services: &Services, visit: &mut Visit, token: &str) -> Result<()> {
    visit.identity = services.accounts.owner_of_refresh_token(token).map_or(Identity::Nobody, Identity::Buyer);
    services.limits.admit(visit, RouteGroup::Refreshes)?;
    services.limits.charge(visit, RouteGroup::Refreshes, Keys::default()).await
}

/// An access token that comes along counts for nothing, or a bot could guess behind its own account's.
async fn admit_stranger(
    services: &Services,
    visit: &mut Visit,
    group: RouteGroup,
    keys: Keys<'_>,
    solution: Option<&Solution>,
) -> Result<()> {
    (visit.identity, visit.has_solved_challenge) = (Identity::Nobody, solution.is_some());
    services.limits.admit(visit, group)?;
    if let Some(solution) = solution {
        entering::redeem(services, Purpose::SignIn, solution).await?;
    }
    services.limits.charge(visit, group, keys).await
}

async fn welcome(services: &Services, visit: &mut Visit, owner: &Authenticated) -> Result<Tokens> {
    let account = &owner.account;
    visit.identity = Identity::of(account.id, account.role);
    services.limits.admit(visit, RouteGroup::SignIns)?;
    services.limits.note_sign_in(visit, account.id);
    services.accounts.sign_in_with_password(owner, visit.origin.address).await
}
