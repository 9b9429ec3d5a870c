//! Sends each request once, and records it with its answer.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::Result;
use doorbuster_api::{
    accounts::{RefreshToken, Registration, Tokens},
    calls::{self, Call, CallError},
    catalog::StockChange,
    client::Client,
    ids::{OrderId, SkuId},
    orders::{Order, PaymentNotice, Purchase},
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use sqlx::PgPool;
use tokio::time::timeout;

use crate::{
    check::{Ledger, LossyFailover},
    history::{self, Answer, Ask, Exchange, History, Moment, Offer},
    patience::until,
    sale::Deployment,
};

const HANG_UP_AFTER: Duration = Duration::from_secs(20);
const PASSWORD: &str = "drill-buyer-password";

pub struct Desk {
    pub deployment: Arc<Deployment>,
    pub offers: Vec<Offer>,
    pub history: Mutex<History>,
    /// How long anyone keeps trying.
    pub patience: Duration,
    pub failovers: Mutex<Vec<LossyFailover>>,
    /// Held from the kill of a primary until its failover is in `failovers`.
    pub failover_lock: tokio::sync::Mutex<()>,
    /// Of the acknowledged sign-ups, oldest first.
    pub sessions: Mutex<Vec<Session>>,
    /// Includes those of requests in flight, which `history` lacks.
    idempotency_keys: Mutex<BTreeSet<String>>,
    nodes: Vec<Client>,
}

/// The tokens that one sign-up returned.
#[derive(Clone)]
pub struct Session {
    pub tokens: Tokens,
    /// When the sign-up was sent.
    pub signed_up_at: Moment,
}

impl Desk {
    pub fn new(deployment: Arc<Deployment>, nodes: Vec<Client>, offers: Vec<Offer>, patience: Duration) -> Arc<Self> {
        let history = History { nodes: nodes.len(), offers: offers.clone(), ..History::default() };
        Arc::new(Self {
            deployment,
            offers,
            history: history.into(),
            patience,
            failovers: Mutex::default(),
            failover_lock: Default::default(),
            sessions: Mutex::default(),
            idempotency_keys: Mutex::default(),
            nodes,
        })
    }

    /// Asks as a buyer, or else as the shop. A buyer may prefer not to wait for the verdict.
    pub async fn ask(&self, node: usize, caller: Option<Caller>, ask: Ask) -> Answer {
        self.record_exchange(node, ask.clone(), self.translate(node, caller, &ask)).await
    }

    /// Registers `username`. On success it adds the session to `sessions`, and returns it.
    pub async fn sign_up(&self, node: usize, username: String) -> Option<Session> {
        let signed_up_at = history::now();
        let registration =
            Registration { username: username.clone(), password: PASSWORD.into(), ..Registration::default() };
        let mut session = None;
        let request = async {
            let tokens = self.send_unchanged(node, calls::register(&registration)).await?;
            let username = tokens.account.username.clone();
            session = Some(Session { tokens, signed_up_at });
            Ok(Answer::Account { username })
        };
        self.record_exchange(node, Ask::SignUp { username }, request).await;
        self.sessions.lock().extend(session.clone());
        session
    }

    /// Returns the account that the access token or the refresh token of `session` opens.
    pub async fn use_token(&self, node: usize, session: &Session, is_refresh_token: bool) -> Answer {
        let Session { tokens, signed_up_at } = session.clone();
        let request = async {
            let account = if is_refresh_token {
                let call = calls::refresh(&RefreshToken { refresh_token: tokens.refresh_token });
                self.send_unchanged(node, call).await?.account
            } else {
                self.send_unchanged(node, calls::me().bearer(&tokens.access_token)).await?
            };
            Ok(Answer::Account { username: account.username })
        };
        let operation = Ask::UseToken { username: tokens.account.username, signed_up_at, is_refresh_token };
        self.record_exchange(node, operation, request).await
    }

    /// Returns the sessions to present after the sign-up of `new_session`: those with the same account id, which
    /// would open the new account if ids were reused, and the latest other one.
    pub fn select_sessions_to_test(&self, new_session: &Session) -> Vec<Session> {
        let sessions = self.sessions.lock();
        let has_same_id = |session: &&Session| session.tokens.account.id == new_session.tokens.account.id;
        let latest_other = sessions.iter().rfind(|session| !has_same_id(session));
        sessions.iter().filter(has_same_id).chain(latest_other).cloned().collect()
    }

    /// Reads a snapshot of the database behind `pool`, and retries while that fails.
    pub async fn read_snapshot(&self, pool: &PgPool) -> Result<Ledger> {
        let keys = Vec::from_iter(self.idempotency_keys.lock().iter().cloned());
        let line_listing = self.history.lock().line.listing;
        until("the database snapshot is read", || async { Ok(Ledger::read(pool, &keys, line_listing).await?) }).await
    }

    /// Returns whether `node` reports an unconfirmed restore. A failed request counts as `false`.
    pub async fn is_restore_unconfirmed(&self, node: usize) -> bool {
        self.send(node, None, calls::get_restore_status()).await.is_ok_and(|status| status.unconfirmed.is_some())
    }

    async fn record_exchange(&self, node: usize, ask: Ask, request: impl Future<Output = Result<Answer>>) -> Answer {
        let sent = history::now();
        let answer = request.await.unwrap_or_else(|error| match error.downcast() {
            Ok(CallError::Refused(problem)) => {
                Answer::Refused { status: problem.status, code: problem.code.to_string(), available: problem.available }
            }
            Ok(silence) => Answer::Silence(silence.to_string()),
            Err(error) => Answer::Silence(error.to_string()),
        });
        let exchange = Exchange { node, during: sent..history::now(), ask, answer: answer.clone() };
        self.history.lock().exchanges.push(exchange);
        answer
    }

    async fn translate(&self, node: usize, caller: Option<Caller>, ask: &Ask) -> Result<Answer> {
        let order = |order: Order| Answer::Order { id: order.id.to_string(), status: order.status.to_string() };
        Ok(match ask {
            Ask::Buy(wish) => {
                self.idempotency_keys.lock().insert(wish.key.clone());
                let mut call =
                    calls::purchase(SkuId(wish.sku), &Purchase { quantity: wish.quantity, expected_price: None });
                if caller.is_some_and(|caller| caller.prefers_async) {
                    call = call.header("Prefer", "respond-async");
                }
                order(self.send(node, caller, call.header("Idempotency-Key", &wish.key)).await?)
            }
            Ask::Read { order: id } => order(self.send(node, caller, calls::my_order(id.parse()?)).await?),
            Ask::Cancel { order: id } => order(self.send(node, caller, calls::cancel_my_order(id.parse()?)).await?),
            Ask::Pay { order, transaction, amount } => {
                let (id, currency): (OrderId, _) = (order.parse()?, "USD".parse()?);
                let notice = PaymentNotice {
                    transaction_id: transaction.clone(),
                    amount: *amount,
                    currency,
                    outcome: None,
                    address: None,
                };
                let paid = self.send(node, caller, calls::report_payment(id, &notice)).await?;
                Answer::Payment { state: paid.payment.state.to_string() }
            }
            &Ask::Restock { sku, units } => {
                self.send(node, caller, calls::change_stock(SkuId(sku), &StockChange { by: units })).await?;
                Answer::Done
            }
            Ask::SignUp { .. } | Ask::UseToken { .. } => unreachable!("`sign_up` and `use_token` send these"),
        })
    }

    pub(super) async fn send<T: DeserializeOwned>(
        &self,
        node: usize,
        caller: Option<Caller>,
        call: Call<T>,
    ) -> Result<T> {
        self.send_unchanged(node, call.bearer(&self.deployment.token(caller.map(|caller| caller.buyer)))).await
    }

    async fn send_unchanged<T: DeserializeOwned>(&self, node: usize, call: Call<T>) -> Result<T> {
        Ok(timeout(HANG_UP_AFTER, self.nodes[node].send(call)).await??)
    }
}

#[derive(Clone, Copy)]
pub struct Caller {
    pub buyer: i64,
    pub prefers_async: bool,
}
