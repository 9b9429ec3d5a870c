//! The one error type: a stable code, a message for the caller, and a separate cause for the log.

use std::fmt;

use doorbuster_api::problem::{Code, Problem};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A bare code allocates nothing, because most answers in a rush are bare refusals.
#[derive(Debug)]
pub struct Error {
    pub code: Code,
    details: Option<Box<Details>>,
}

#[derive(Debug)]
struct Details {
    problem: Problem,
    cause: Option<anyhow::Error>,
    is_database_failure: bool,
}

impl Error {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        Self::from(code).with(|problem| problem.detail = Some(detail.into()))
    }

    pub fn invalid(field: &str, detail: impl fmt::Display) -> Self {
        Self::new(Code::Invalid, detail.to_string()).at(field)
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(Code::NotFound, format!("there is no such {what}"))
    }

    pub fn wrong_state(detail: impl Into<String>) -> Self {
        Self::new(Code::WrongState, detail)
    }

    /// A server that we depend on did not answer.
    pub fn unavailable(cause: impl Into<anyhow::Error>) -> Self {
        Self::from(Code::Unavailable).caused_by(cause)
    }

    pub fn internal(cause: impl Into<anyhow::Error>) -> Self {
        Self::from(Code::Internal).caused_by(cause)
    }

    /// Names the field at fault. Called again, it names the field that holds that one.
    pub fn at(self, field: &str) -> Self {
        self.with(|problem| {
            problem.field = Some(problem.field.take().map_or(field.to_owned(), |inner| format!("{field}.{inner}")));
        })
    }

    pub fn with(mut self, add: impl FnOnce(&mut Problem)) -> Self {
        add(&mut self.details().problem);
        self
    }

    /// Marks the error as a failure of the PostgreSQL server, as opposed to one statement's or another server's.
    pub fn into_database_failure(mut self) -> Self {
        self.details().is_database_failure = true;
        self
    }

    pub fn is_database_failure(&self) -> bool {
        self.details.as_ref().is_some_and(|details| details.is_database_failure)
    }

    fn caused_by(mut self, cause: impl Into<anyhow::Error>) -> Self {
        self.details().cause = Some(cause.into());
        self
    }

    fn details(&mut self) -> &mut Details {
        self.details.get_or_insert_with(|| {
            Box::new(Details { problem: self.code.into(), cause: None, is_database_failure: false })
        })
    }

    /// What to tell the caller, if it is more than the code.
    pub fn problem(&self) -> Option<&Problem> {
        self.details.as_ref().map(|details| &details.problem)
    }

    pub fn cause(&self) -> Option<&anyhow::Error> {
        self.details.as_ref()?.cause.as_ref()
    }
}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        Self { code, details: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.cause(), self.problem()) {
            (Some(cause), _) => write!(out, "{cause}"),
            (_, Some(Problem { detail: Some(detail), field: Some(field), .. })) => write!(out, "{field}: {detail}"),
            (_, Some(Problem { detail: Some(detail), .. })) => out.write_str(detail),
            _ => out.write_str(self.code.meaning().1),
        }
    }
}

impl std::error::Error for Error {}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::*;
        let taken = |field, detail| Self::new(Code::AlreadyExists, detail).at(field);
        match &error {
            Database(refusal) => match refusal.constraint() {
                Some("username_taken") => taken("username", "this user name is taken"),
                Some("rule_name_taken") => taken("name", "another rule has this name"),
                Some("email_taken") => taken("email", "another account has this email address"),
                Some("phone_taken") => taken("phone", "another account has this phone number"),
                Some("sku_code_once_per_listing") => taken("code", "the listing has a SKU with this code"),
                Some("product_once_per_sale_session") => taken("product_id", "the sale session lists this product"),
                Some("listed_product") => Self::wrong_state("a listing uses this product"),
                Some("transaction_once") => Code::TransactionReused.into(),
                _ if refusal.code().is_some_and(|code| is_server_failure(&code)) => {
                    Self::unavailable(told(&**refusal)).into_database_failure()
                }
                _ if refusal.code().is_some_and(|code| passes(&code)) => Self::unavailable(told(&**refusal)),
                _ => Self::internal(told(&**refusal)),
            },
            ColumnDecode { index, .. } => Self::internal(anyhow::anyhow!("the column {index} cannot be decoded")),
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed => {
                Self::unavailable(error).into_database_failure()
            }
            _ => Self::internal(error),
        }
    }
}

/// What may be logged of a refusal. Its detail can quote a row, and so can the message, except in the classes that
/// pass and those of constraints and syntax.
fn told(refusal: &dyn sqlx::error::DatabaseError) -> anyhow::Error {
    let sqlstate = refusal.code().unwrap_or_default();
    let is_safe = passes(&sqlstate) || ["23", "42"].iter().any(|class| sqlstate.starts_with(class));
    let message = if is_safe { refusal.message() } else { "its own log has the message" };
    anyhow::anyhow!("PostgreSQL {sqlstate}: {message}")
}

/// Whether a SQLSTATE is of a class that a later try can get past: connection, transaction state
/// (a read-only standby), rollback, resources, locks, operator action and I/O; or one that an operator can correct:
/// authentication, a missing database and a missing privilege.
fn passes(sqlstate: &str) -> bool {
    ["08", "25", "28", "3D", "40", "42501", "53", "55", "57", "58"].iter().any(|class| sqlstate.starts_with(class))
}

/// Whether `sqlstate` reports a failure of the whole server: connection, read-only standby, resources, shutdown or I/O.
/// Lock timeouts, deadlocks and cancelled statements concern one transaction.
fn is_server_failure(sqlstate: &str) -> bool {
    ["08", "25006", "53", "57P", "58"].iter().any(|prefix| sqlstate.starts_with(prefix))
}

impl From<redis::RedisError> for Error {
    fn from(error: redis::RedisError) -> Self {
        Self::unavailable(anyhow::anyhow!("Redis: {error}"))
    }
}

impl From<lapin::Error> for Error {
    fn from(error: lapin::Error) -> Self {
        Self::unavailable(anyhow::anyhow!("RabbitMQ: {error}"))
    }
}
