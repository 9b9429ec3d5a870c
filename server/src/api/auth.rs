//! Registering, logging in and out, and refreshing tokens.

use std::sync::Arc;

use doorbuster_api::accounts::{Account, Login, RefreshToken, Registration, Tokens};
use poem::Request;
use poem_openapi::OpenApi;

use super::{
    Tag, front,
    wire::{
        Answer, Created, Json, NoContent, SignedIn, codes,
        problem::{BODY, LEDGER, TOKEN},
    },
};
use crate::{
    accounts::Line,
    workflows::{Services, signing_in},
};

pub struct Auth {
    pub services: Arc<Services>,
    pub admits_staff: bool,
}

const REGISTER: u64 =
    codes![RegistrationClosed, AlreadyExists, SwitchedOff, ChallengeRequired, ChallengeFailed; BODY, LEDGER];
pub const LOG_IN: u64 = codes![BadCredentials, AccountDisabled, ChallengeRequired, ChallengeFailed; BODY, LEDGER];
const REFRESH: u64 = codes![Unauthorized, AccountDisabled; BODY, LEDGER];

#[OpenApi(prefix_path = "/v1", tag = "Tag::SignIn")]
impl Auth {
    /// Create a buyer account and sign it in
    #[oai(path = "/auth/register", method = "post", operation_id = "register")]
    async fn register(&self, request: &Request, registration: Json<Registration>) -> Answer<Created<Tokens>, REGISTER> {
        Ok(Created(signing_in::register(&self.services, &mut *front::visit(request).await, &registration.0).await?))
    }

    /// Log in by user name, email address or phone number
    #[oai(path = "/auth/login", method = "post", operation_id = "login")]
    async fn login(&self, request: &Request, login: Json<Login>) -> Answer<Json<Tokens>, LOG_IN> {
        Ok(Json(
            signing_in::log_in(
                &self.services,
                &mut *front::visit(request).await,
                Line::LogIns,
                &login.0,
                self.admits_staff,
            )
            .await?,
        ))
    }

    /// Trade a refresh token for new tokens
    ///
    /// The call can be repeated until the new refresh token has been used. Within two minutes it returns the same
    /// token; later it returns another, which replaces it. Any older or replaced token signs the device out,
    /// because someone else may have it.
    #[oai(path = "/auth/refresh", method = "post", operation_id = "refresh")]
    async fn refresh(&self, request: &Request, token: Json<RefreshToken>) -> Answer<Json<Tokens>, REFRESH> {
        signing_in::admit_refresh_token(&self.services, &mut *front::visit(request).await, &token.0.refresh_token)
            .await?;
        Ok(Json(self.services.accounts.refresh(&token.0.refresh_token).await?))
    }

    /// Sign a device out
    ///
    /// Its refresh token stops working at once, and its access tokens within two seconds on every node.
    #[oai(path = "/auth/logout", method = "post", operation_id = "logout")]
    async fn logout(&self, request: &Request, token: Json<RefreshToken>) -> Answer<NoContent, { BODY | LEDGER }> {
        signing_in::admit_refresh_token(&self.services, &mut *front::visit(request).await, &token.0.refresh_token)
            .await?;
        self.services.accounts.sign_out(&token.0.refresh_token).await?;
        Ok(NoContent)
    }

    /// The signed-in account
    #[oai(path = "/me", method = "get", operation_id = "me")]
    async fn me(&self, caller: SignedIn) -> Answer<Json<Account>, { TOKEN | LEDGER }> {
        Ok(Json(self.services.accounts.get(caller.0.account).await?))
    }
}
