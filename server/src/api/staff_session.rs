//! Staff sign-in for a browser. The refresh token travels in a cookie, out of reach of the page's scripts.

use std::{marker::PhantomData, sync::Arc, time::Duration};

use doorbuster_api::{
    accounts::{CONSOLE_HEADER, Login, Role, StaffAccess, Tokens},
    problem::Code,
};
use poem::{
    IntoResponse, Request, Response,
    http::{HeaderValue, header, uri::Scheme},
};
use poem_openapi::{
    ApiResponse, OpenApi,
    registry::{MetaResponses, Registry},
};
use tokio::sync::OwnedMutexGuard;

use super::{
    Tag, auth, front,
    wire::{Answer, Json, NoContent, codes, problem::LEDGER},
};
use crate::{
    accounts::Line,
    limits::Visit,
    model::{Error, Result},
    workflows::{Services, signing_in},
};

const COOKIE: &str = "doorbuster_staff";
const COOKIE_PATH: &str = "/v1/auth/staff";

const WITH_COOKIE: u64 = codes![Forbidden; LEDGER];
const LOG_IN: u64 = auth::LOG_IN | WITH_COOKIE;

pub struct StaffSession(pub Arc<Services>);

#[OpenApi(
    prefix_path = "/v1/auth/staff",
    tag = "Tag::SignIn",
    request_header(
        name = "Doorbuster-Console",
        ty = "String",
        description = "Any value. Without it, or from a page of another origin, the answer is 403."
    )
)]
impl StaffSession {
    /// Log staff in, in a browser
    ///
    /// The refresh token is set as the cookie `doorbuster_staff`: `HttpOnly`, `SameSite=Strict`, sent only to
    /// `/v1/auth/staff`, and `Secure` if the page came over HTTPS. No other operation accepts a cookie.
    #[oai(path = "/login", method = "post", operation_id = "staff_login")]
    async fn login(&self, request: &Request, login: Json<Login>) -> Answer<WithCookie<Json<StaffAccess>>, LOG_IN> {
        require_own_page(request)?;
        let tokens =
            signing_in::log_in(&self.0, &mut *lock_staff_visit(request).await, Line::Staff, &login.0, true).await?;
        Ok(self.admit(request, tokens).await?)
    }

    /// Trade the staff cookie for an access token
    ///
    /// It replaces the cookie. `204` means that nobody is signed in.
    #[oai(path = "/refresh", method = "post", operation_id = "staff_refresh")]
    async fn refresh(&self, request: &Request) -> Answer<Refreshed, WITH_COOKIE> {
        require_own_page(request)?;
        let Some(token) = refresh_token(request) else { return Ok(Refreshed(NoContent.into_response())) };
        signing_in::admit_refresh_token(&self.0, &mut *lock_staff_visit(request).await, token).await?;
        Ok(Refreshed(match self.0.accounts.refresh(token).await {
            Ok(tokens) => self.admit(request, tokens).await?.0,
            Err(error) if error.code == Code::Internal || error.code == Code::Unavailable => return Err(error.into()),
            Err(_) => signed_out(request)?.0,
        }))
    }

    /// Sign the browser out, and remove its cookie
    #[oai(path = "/logout", method = "post", operation_id = "staff_logout")]
    async fn logout(&self, request: &Request) -> Answer<WithCookie<NoContent>, WITH_COOKIE> {
        require_own_page(request)?;
        if let Some(token) = refresh_token(request) {
            signing_in::admit_refresh_token(&self.0, &mut *lock_staff_visit(request).await, token).await?;
            self.0.accounts.sign_out(token).await?;
        }
        Ok(signed_out(request)?)
    }
}

impl StaffSession {
    async fn admit(&self, request: &Request, tokens: Tokens) -> Result<WithCookie<Json<StaffAccess>>> {
        let Tokens { access_token, expires_in, refresh_token, account, .. } = tokens;
        if account.role == Role::Buyer {
            self.0.accounts.sign_out(&refresh_token).await?;
            return Err(Error::new(Code::Forbidden, "the console is for staff"));
        }
        let access = Json(StaffAccess { access_token, expires_in, account });
        WithCookie::new(access, request, &refresh_token, self.0.settings.refresh_token_lifetime)
    }
}

/// Returns the request's visit, marked so that it is charged to the staff buckets.
async fn lock_staff_visit(request: &Request) -> OwnedMutexGuard<Visit> {
    let mut visit = front::visit(request).await;
    visit.is_staff_sign_in = true;
    visit
}

fn signed_out(request: &Request) -> Result<WithCookie<NoContent>> {
    WithCookie::new(NoContent, request, "", Duration::ZERO)
}

/// Guards against cross-site request forgery, also from a sibling subdomain, which `SameSite` lets through.
fn require_own_page(request: &Request) -> Result<()> {
    if request.header(CONSOLE_HEADER).is_none() {
        return Err(Error::new(Code::Forbidden, format!("send the header `{CONSOLE_HEADER}`")));
    }
    let is_own = match (request.header("sec-fetch-site"), request.header(header::ORIGIN)) {
        (Some(site), _) => site == "same-origin",
        // Over plain HTTP a browser sends only `Origin`.
        (None, Some(origin)) => origin.split_once("://").is_some_and(|(_, host)| {
            ["host", "x-forwarded-host"].into_iter().any(|name| request.header(name) == Some(host))
        }),
        (None, None) => true,
    };
    is_own.ok_or_else(|| Error::new(Code::Forbidden, "this request comes from a page of another origin"))
}

fn refresh_token(request: &Request) -> Option<&str> {
    // As bytes: another program on this host may have set a cookie that is not ASCII.
    let lines = request.headers().get_all(header::COOKIE).iter();
    let mut cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    cookies.find_map(|cookie| str::from_utf8(cookie).ok()?.trim().strip_prefix(COOKIE)?.strip_prefix('='))
}

/// An answer `T` that sets the cookie.
struct WithCookie<T>(Response, PhantomData<fn() -> T>);

impl<T: IntoResponse> WithCookie<T> {
    fn new(answer: T, request: &Request, value: &str, lifetime: Duration) -> Result<Self> {
        // TLS may end at a proxy. Believing these headers is safe, since they can only make the cookie stricter.
        let over_https = *request.scheme() == Scheme::HTTPS
            || ["origin", "x-forwarded-proto"]
                .into_iter()
                .any(|name| request.header(name).is_some_and(|value| value.starts_with("https")));
        let (secure, seconds) = (if over_https { "; Secure" } else { "" }, lifetime.as_secs());
        let cookie =
            format!("{COOKIE}={value}; Path={COOKIE_PATH}; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
        let mut response = answer.into_response();
        response.headers_mut().insert(header::SET_COOKIE, HeaderValue::try_from(cookie).map_err(Error::internal)?);
        Ok(Self(response, PhantomData))
    }
}

impl<T> IntoResponse for WithCookie<T> {
    fn into_response(self) -> Response {
        self.0
    }
}

impl<T: ApiResponse> ApiResponse for WithCookie<T> {
    fn meta() -> MetaResponses {
        T::meta()
    }

    fn register(registry: &mut Registry) {
        T::register(registry);
    }
}

/// Being signed out is an ordinary answer, because browsers log every 401 as an error.
struct Refreshed(Response);

impl IntoResponse for Refreshed {
    fn into_response(self) -> Response {
        self.0
    }
}

impl ApiResponse for Refreshed {
    fn meta() -> MetaResponses {
        let answers = [Json::<StaffAccess>::meta(), NoContent::meta()];
        MetaResponses { responses: answers.into_iter().flat_map(|meta| meta.responses).collect() }
    }

    fn register(registry: &mut Registry) {
        Json::<StaffAccess>::register(registry);
    }
}
