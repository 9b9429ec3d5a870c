//! The two ways in which a database becomes the deployment's own: a reset after a restore, and adoption after a move.

use doorbuster_api::restore::RestoreCause;
use sqlx::{Connection, PgConnection};

const RECORD_ORIGIN: &str = "delete from origin; insert into origin default values";

/// Renames the deployment and pauses it until an admin confirms. It does nothing unless the deployment's name is still
/// `name`, so of several nodes that detect one restore only the first resets.
pub async fn reset_after_restore(connection: &mut PgConnection, name: &str, cause: RestoreCause) -> sqlx::Result<()> {
    let mut transaction = connection.begin().await?;
    let query = sqlx::query("update deployment set restore_cause = $2, restore_detected_at = now() where name = $1");
    if query.bind(name).bind(cause).execute(&mut *transaction).await?.rows_affected() == 0 {
        return transaction.rollback().await;
    }
    sqlx::raw_sql(include_str!("reset_after_restore.sql")).execute(&mut *transaction).await?;
    sqlx::raw_sql(RECORD_ORIGIN).execute(&mut *transaction).await?;
    transaction.commit().await?;
    tracing::warn!(
        %cause,
        "the database was restored, lost commits or is a copy: all tokens are revoked, and sales and webhooks are paused \
         until an admin confirms in the console or with `doorbuster admin confirm-restore`"
    );
    Ok(())
}

/// Makes a complete logical copy the original, under the same deployment name.
pub async fn adopt_after_move(connection: &mut PgConnection) -> sqlx::Result<()> {
    let mut transaction = connection.begin().await?;
    sqlx::raw_sql(include_str!("advance_sequences.sql")).execute(&mut *transaction).await?;
    sqlx::raw_sql(RECORD_ORIGIN).execute(&mut *transaction).await?;
    transaction.commit().await
}
