//! Reads what a connection leads to: which server, which deployment, and whether it has every known commit.

use doorbuster_api::restore::RestoreCause;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::marks::{self, Mark};

/// One database in one PostgreSQL process.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, sqlx::FromRow)]
pub struct DatabaseIdentity {
    server_start: i64,
    database_oid: i64,
}

#[derive(sqlx::FromRow)]
pub struct Inspection {
    /// The deployment's name.
    pub name: String,
    pub is_read_only: bool,
    pub is_durable: bool,
    #[sqlx(flatten)]
    pub identity: DatabaseIdentity,
    /// The latest run in `server_runs`, and whether that is this server process.
    pub run_number: i64,
    pub is_run_recorded: bool,
    pub lacks_commits: bool,
    is_dump: bool,
    is_template_copy: bool,
}

impl Inspection {
    /// `expected_marks` must have been collected before the call, so that a complete database has them all.
    pub async fn read(connection: &mut PgConnection, expected_marks: &[Mark]) -> sqlx::Result<Self> {
        let (writers, numbers): (Vec<_>, Vec<_>) = expected_marks.iter().map(|mark| (mark.writer, mark.number)).unzip();
        let query = sqlx::query_as(include_str!("inspect.sql"));
        query.bind(writers).bind(numbers).bind(marks::RETENTION_DAYS).fetch_one(connection).await
    }

    /// Returns why this database cannot continue under its deployment name, if it cannot.
    pub fn get_restore_cause(&self) -> Option<RestoreCause> {
        let causes = [
            (self.is_dump, RestoreCause::Restored),
            (self.is_template_copy, RestoreCause::Copy),
            (self.lacks_commits, RestoreCause::LostCommits),
        ];
        causes.into_iter().find_map(|(applies, cause)| applies.then_some(cause))
    }
}
