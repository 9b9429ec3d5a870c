//! Accounts: registering, logging in, and the tokens that follow.

mod addresses;
mod api_keys;
mod buyers;
mod customers;
mod devices;
mod named;
pub mod names;
mod passwords;
mod profiles;
pub mod restrictions;
mod staff;
mod tokens;

use std::{net::IpAddr, sync::Arc, time::Duration};

use doorbuster_api::{
    accounts::{Account, Registration, Role, Tokens},
    ids::{AccountId, ThemeId},
    problem::Code,
};
use sqlx::PgPool;

pub use self::{
    api_keys::{ApiKeys, KnownKey},
    passwords::Line,
    profiles::erase,
    tokens::{AccessTokens, Caller},
};
use self::{
    devices::Devices,
    passwords::{Passwords, Turn},
};
use crate::{
    infra::{continuity::ServerRuns, settings::Settings},
    model::{Error, Result, points, text},
};

pub struct Accounts {
    ledger: PgPool,
    passwords: Passwords,
    devices: Devices,
    pub access_tokens: AccessTokens,
    pub api_keys: Arc<ApiKeys>,
}

#[derive(sqlx::FromRow)]
struct WithPassword {
    #[sqlx(flatten)]
    account: Account,
    password_hash: Option<String>,
}

/// An account, with the password hash that a request was checked against. Whatever the request goes on to do is
/// conditional on that hash, so it fails if the password has changed meanwhile.
pub struct Authenticated {
    pub account: Account,
    password_hash: String,
}

/// A password change by the account's owner, whose `device` stays signed in.
pub struct ChangeByOwner {
    pub owner: Authenticated,
    pub device: Option<i64>,
}

fn gone() -> Error {
    Error::new(Code::Unauthorized, "this account is disabled or no longer exists")
}

impl Accounts {
    pub fn new(ledger: PgPool, settings: &Settings, deployment: &str, runs: &Arc<ServerRuns>) -> Self {
        let key = |purpose| settings.secret.derive(deployment, purpose);
        Self {
            passwords: Passwords::new(),
            devices: Devices::new(
                ledger.clone(),
                &key("refresh tokens"),
                settings.refresh_token_lifetime,
                runs.clone(),
            ),
            access_tokens: AccessTokens::new(&key("access tokens"), settings.access_token_lifetime, runs.clone()),
            api_keys: Arc::new(ApiKeys::new(ledger.clone())),
            ledger,
        }
    }

    pub async fn create(&self, registration: &Registration, role: Role) -> Result<Account> {
        Ok(self.create_in(Line::NewPasswords, registration, role).await?.account)
    }

    pub async fn create_in(&self, line: Line, registration: &Registration, role: Role) -> Result<Authenticated> {
        let username = names::username(&registration.username)?;
        let (email, phone) = names::contacts(&registration.email, &registration.phone)?;
        let source = text::optional_line("source", registration.source.as_deref(), profiles::MAX_LINE_CHARS)?;
        let password_hash = self.passwords.hash(&registration.password, line).await?;
        let account = sqlx::query_as(
            "insert into accounts (username, email, phone, password_hash, role, source)
             values ($1, $2, $3, $4, $5, $6) returning *",
        )
        .bind(username)
        .bind(email)
        .bind(phone)
        .bind(&password_hash)
        .bind(role)
        .bind(source)
        .fetch_one(&self.ledger)
        .await?;
        Ok(Authenticated { account, password_hash })
    }

    /// Makes buyers who cannot log in, for a rehearsal.
    pub async fn create_extras(&self, rehearsal: ThemeId, count: u32) -> Result<Vec<AccountId>> {
        // A space keeps these names out of what people can register.
        Ok(sqlx::query_scalar(
            "insert into accounts (username, role, rehearsal_id)
             select format('rehearsal %s buyer %s', $1, n), 'buyer', $1 from generate_series(1, $2) n returning id",
        )
        .bind(rehearsal)
        .bind(i64::from(count))
        .fetch_all(&self.ledger)
        .await?)
    }

    pub async fn get(&self, id: AccountId) -> Result<Account> {
        let query = sqlx::query_as("select * from accounts where id = $1 and disabled_at is null").bind(id);
        query.fetch_optional(&self.ledger).await?.ok_or_else(gone)
    }

    pub async fn find(&self, any_name: &str) -> Result<Option<Account>> {
        Ok(self.find_with_password(any_name).await?.map(|found| found.account))
    }

    async fn find_with_password(&self, any_name: &str) -> Result<Option<WithPassword>> {
        Ok(sqlx::query_as("select * from accounts where username = $1 or email = $1 or phone = $1")
            .bind(names::any(any_name)?)
            .fetch_optional(&self.ledger)
            .await?)
    }

    /// The right to check one password. It comes first, so that a storm is refused before it reaches the database.
    pub async fn turn(&self, line: Line, name: &str) -> Result<Turn> {
        self.passwords.turn(line, Some(name)).await
    }

    pub async fn owner_of_password(&self, turn: Turn, name: &str, password: &str) -> Result<Option<Authenticated>> {
        let found = self.find_with_password(name).await?;
        let matches = turn.verify(password, found.as_ref().and_then(|found| found.password_hash.clone())).await?;
        let found = found.filter(|_| matches);
        Ok(found.and_then(|found| Some(Authenticated { account: found.account, password_hash: found.password_hash? })))
    }

    /// Without asking the ledger.
    pub fn owner_of_refresh_token(&self, token: &str) -> Option<AccountId> {
        self.devices.owner(token)
    }

    /// Signs in a new device, unless the password has changed since `owner` was authenticated.
    pub async fn sign_in_with_password(&self, owner: &Authenticated, from: IpAddr) -> Result<Tokens> {
        let (account, device) = self.devices.add(owner.account.id, Some(from), Some(&owner.password_hash)).await?;
        Ok(self.tokens(account, device))
    }

    /// Signs in a new device for an account whose owner is authenticated elsewhere, such as by the shop.
    pub async fn sign_in(&self, account: AccountId, from: Option<IpAddr>) -> Result<Tokens> {
        let (account, device) = self.devices.add(account, from, None).await?;
        Ok(self.tokens(account, device))
    }

    /// Returns a refresh token for a URL, which browser histories and logs keep. It is valid for two minutes.
    pub fn create_handover_token(&self, tokens: &Tokens) -> Result<String> {
        self.devices.create_handover_token(&tokens.refresh_token).ok_or_else(gone)
    }

    pub async fn refresh(&self, refresh_token: &str) -> Result<Tokens> {
        let was_live = self.devices.owner(refresh_token).is_some();
        let Some(device) = self.devices.rotate(refresh_token).await? else {
            if was_live {
                self.load_sign_outs().await?;
            }
            return Err(Error::new(Code::Unauthorized, "this refresh token is no longer valid; log in again"));
        };
        let visit = "update accounts set points = points + $2, visited_on = utc_today()
                     where id = $1 and visited_on is distinct from utc_today()";
        sqlx::query(visit).bind(device.account_id).bind(points::VISIT).execute(&self.ledger).await?;
        Ok(self.tokens(self.get(device.account_id).await?, device))
    }

    pub async fn sign_out(&self, refresh_token: &str) -> Result<()> {
        // Otherwise anyone could make the node reload its list as often as they liked.
        if self.devices.owner(refresh_token).is_none() {
            return Ok(());
        }
        self.devices.sign_out(refresh_token).await?;
        self.load_sign_outs().await
    }

    /// Also signs the account out everywhere, except on the device of `by_owner`. A change by the owner fails with
    /// `bad_credentials` if the password was changed, or the account disabled, after they were authenticated.
    pub async fn set_password(&self, id: AccountId, password: &str, by_owner: Option<ChangeByOwner>) -> Result<()> {
        let hash = self.passwords.hash(password, Line::NewPasswords).await?;
        let verified_hash = by_owner.as_ref().map(|change| &change.owner.password_hash);
        let kept_device = by_owner.as_ref().and_then(|change| change.device);
        let mut transaction = self.ledger.begin().await?;
        let query = "update accounts set password_hash = $2
                     where id = $1 and erased_at is null and rehearsal_id is null
                       and ($3::text is null or password_hash = $3 and disabled_at is null)
                     returning customer_id is not null";
        match sqlx::query_scalar(query)
            .bind(id)
            .bind(hash)
            .bind(verified_hash)
            .fetch_optional(&mut *transaction)
            .await?
        {
            None if by_owner.is_some() => return Err(Code::BadCredentials.into()),
            None => return Err(Error::not_found("account")),
            Some(true) => {
                return Err(Error::wrong_state("this customer signs in at the shop, and has no password here"));
            }
            Some(false) => devices::sign_out_everywhere(&mut transaction, id, kept_device).await?,
        }
        transaction.commit().await?;
        self.load_sign_outs().await
    }

    /// Learns which devices were signed out on other nodes, so that their access tokens stop working here.
    pub async fn load_sign_outs(&self) -> Result<()> {
        // The margin covers a token that was issued by a node whose clock is ahead.
        let within = self.access_tokens.lifetime() + Duration::from_secs(600);
        self.access_tokens.refuse_devices(self.devices.signed_out(within)).await
    }

    pub async fn forget_old_devices(&self) -> Result<()> {
        self.devices.forget_old().await
    }

    fn tokens(&self, account: Account, device: devices::Device) -> Tokens {
        let caller = Caller {
            account: account.id,
            role: account.role,
            created_ms: account.created_at.timestamp_millis(),
            level: account.level,
            device: Some(device.id),
            rehearsal: None,
        };
        Tokens {
            access_token: self.access_tokens.issue(caller),
            token_type: "Bearer".to_owned(),
            expires_in: self.access_tokens.lifetime().as_secs(),
            refresh_token: self.devices.token(&device),
            account,
        }
    }
}
