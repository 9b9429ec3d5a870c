//! Commit marks: numbers that are written inside transactions and remembered outside the database.
//!
//! PostgreSQL loses commits only from the end of its log, so a database that has a mark has every earlier commit too.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sqlx::{PgPool, Postgres, Transaction};
use tokio::sync::Notify;

/// An older mark is not checked, so its row can be deleted.
pub const RETENTION_DAYS: i32 = 30;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Mark {
    pub writer: i64,
    pub number: i64,
}

/// The latest mark of each writer in this process.
#[derive(Default)]
pub struct CommitMarks {
    numbers_by_writer: Mutex<HashMap<i64, i64>>,
    pub(super) changed: Notify,
}

impl CommitMarks {
    pub(super) fn to_vec(&self) -> Vec<Mark> {
        self.numbers_by_writer.lock().iter().map(|(&writer, &number)| Mark { writer, number }).collect()
    }

    pub fn create_writer(self: &Arc<Self>) -> MarkWriter {
        MarkWriter { id: rand::random(), marks: self.clone() }
    }
}

/// Owns one row of `commit_marks`, so transactions of different writers never wait for each other.
#[derive(Clone)]
pub struct MarkWriter {
    id: i64,
    marks: Arc<CommitMarks>,
}

impl MarkWriter {
    /// Commits `transaction` with a new mark, and remembers the mark.
    pub async fn commit(&self, mut transaction: Transaction<'_, Postgres>) -> sqlx::Result<()> {
        let query = sqlx::query_scalar(
            "insert into commit_marks as marks values ($1, extract(epoch from clock_timestamp()) * 1000000)
             on conflict (writer) do update set number = greatest(excluded.number, marks.number + 1) returning number",
        );
        let number = query.bind(self.id).fetch_one(&mut *transaction).await?;
        transaction.commit().await?;
        self.marks.numbers_by_writer.lock().insert(self.id, number);
        self.marks.changed.notify_one();
        Ok(())
    }
}

/// Deletes the marks that no node checks any longer.
pub async fn delete_expired_marks(pool: &PgPool) -> sqlx::Result<()> {
    let query =
        "delete from commit_marks where number < extract(epoch from now() - make_interval(days => $1)) * 1000000";
    sqlx::query(query).bind(RETENTION_DAYS + 1).execute(pool).await.map(drop)
}
