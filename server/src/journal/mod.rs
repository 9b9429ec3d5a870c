//! The audit log: what staff and API keys changed, with its state before and after.
//!
//! The state is read just before and just after, not in the change's transaction. So an entry also shows what happened
//! to its subject meanwhile, such as units that were sold.

mod allowlists;
mod redaction;
mod subject;

use doorbuster_api::{
    Page,
    audit_log::{AuditEntry, AuditFilter},
    ids::AuditEntryId,
};
use serde_json::{Value, json};
use sqlx::PgPool;

use self::redaction::{redact, truncate};
pub use self::subject::Subject;
use crate::model::{Result, paging::Paging, text};

/// The entry of a change that is under way.
pub struct Draft {
    id: AuditEntryId,
    subject: Option<Subject>,
}

pub struct Outcome {
    pub status: u16,
    pub request: Option<Value>,
    pub answer: Option<Value>,
    /// What the answer made, which is then the subject in place of the one that it was made in.
    pub made: Option<Subject>,
    /// It stands in place of the subject's state.
    pub change: Option<Change>,
}

/// Before and after, for a change that its subject's own row does not show. The handler builds both for the log, so
/// no allowlist applies to them.
pub struct Change(pub Option<Value>, pub Option<Value>);

impl Change {
    /// Accounts stand in the log by their ids, never by what was typed, so an erasure has nothing to look for.
    pub fn of_list(items: impl IntoIterator<Item: ToString>, are_added: bool) -> Self {
        let list = Some(json!({ "entries": Vec::from_iter(items.into_iter().map(|item| item.to_string())) }));
        let none = Some(json!({ "entries": [] }));
        if are_added { Self(none, list) } else { Self(list, none) }
    }
}

impl Outcome {
    pub fn done(made: Option<Subject>) -> Self {
        Self { status: 200, request: None, answer: None, made, change: None }
    }
}

async fn state_of(ledger: &PgPool, subject: Option<&Subject>) -> Result<Option<Value>> {
    let Some(subject) = subject else { return Ok(None) };
    Ok(subject.state(ledger).await?.map(|state| redact(state, subject.get_allowlist())))
}

pub async fn begin(ledger: &PgPool, actor: &str, operation: &str, subject: Option<Subject>) -> Result<Draft> {
    // It does not wait for the disk: the change's own commit comes later in the log, and so covers it.
    let query = "insert into audit_log (actor, operation, subject, before)
                 select $1, $2, $3, $4 from set_config('synchronous_commit', 'off', true) returning id";
    let query = sqlx::query_scalar(query).bind(actor).bind(operation).bind(subject.as_ref().map(Subject::to_string));
    Ok(Draft { id: query.bind(state_of(ledger, subject.as_ref()).await?).fetch_one(ledger).await?, subject })
}

impl Draft {
    /// For a request that was refused, and so changed nothing.
    pub async fn discard(self, ledger: &PgPool) -> Result<()> {
        sqlx::query("delete from audit_log where id = $1").bind(self.id).execute(ledger).await?;
        Ok(())
    }

    /// With no subject, the answer stands for the state afterwards.
    pub async fn finish(
        self,
        ledger: &PgPool,
        Outcome { status, request, answer, made, change }: Outcome,
    ) -> Result<()> {
        let subject = made.as_ref().or(self.subject.as_ref());
        let allowlist = subject.map_or(allowlists::NO_SUBJECT, Subject::get_allowlist);
        let request = request.map(|request| redact(request, allowlist));
        let (before, after) = match change {
            Some(Change(before, after)) => (before.map(truncate), after.map(truncate)),
            None if subject.is_some() => (None, state_of(ledger, subject).await?),
            None => (None, answer.map(|response| redact(response, allowlist))),
        };
        let query = "update audit_log set status = $2, request = $3, after = $4, subject = $5,
                         before = coalesce($6, case when subject is not distinct from $5 then before end)
                     from set_config('synchronous_commit', 'off', true) where id = $1";
        let query = sqlx::query(query).bind(self.id).bind(i32::from(status)).bind(request).bind(after);
        query.bind(subject.map(Subject::to_string)).bind(before).execute(ledger).await?;
        Ok(())
    }
}

/// Records a change that is not a request of its own. `made` tells from its result what it made.
pub async fn around<T>(
    ledger: &PgPool,
    (actor, operation, subject): (&str, &str, Option<Subject>),
    change: impl Future<Output = Result<T>>,
    made: impl FnOnce(&T) -> Option<Subject>,
) -> Result<T> {
    let draft = begin(ledger, actor, operation, subject).await?;
    match change.await {
        Ok(done) => draft.finish(ledger, Outcome::done(made(&done))).await.map(|()| done),
        Err(refusal) if refusal.code.meaning().0 < 500 => draft.discard(ledger).await.and(Err(refusal)),
        Err(failure) => Err(failure),
    }
}

/// Newest first.
pub async fn page(ledger: &PgPool, filter: &AuditFilter, paging: Paging<AuditEntryId>) -> Result<Page<AuditEntry>> {
    let given = |field, value| text::optional_line(field, Option::as_deref(value), text::MAX_TITLE_CHARS);
    let entries = sqlx::query_as(
        "select * from audit_log
         where ($1::bigint is null or id < $1) and ($3::text is null or actor in ($3, lower($3)))
           and ($4::text is null or operation = lower($4)) and ($5::text is null or subject = lower($5))
         order by id desc limit $2",
    )
    .bind(paging.after)
    .bind(paging.rows())
    .bind(given("actor", &filter.actor)?)
    .bind(given("operation", &filter.operation)?)
    .bind(given("subject", &filter.subject)?)
    .fetch_all(ledger)
    .await?;
    Ok(paging.page(entries, |entry: &AuditEntry| entry.id))
}
