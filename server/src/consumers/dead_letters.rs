//! The consumer that moves dead letters to the ledger.

use futures::StreamExt;
use sqlx::PgPool;

use super::retry::retry_transient_errors;
use crate::{
    infra::pulse::Pulse,
    model::Result,
    queue::{Queues, dead_letters},
};

pub async fn consume(queues: Queues, ledger: PgPool, pulse: Pulse) -> Result<()> {
    let (_link, mut letters) = dead_letters::subscribe(&queues).await?;
    while let Some(letter) = letters.next().await.transpose()? {
        let record_letter = || dead_letters::record(&ledger, &letter.properties, &letter.data);
        if let Err(error) = retry_transient_errors(&pulse, record_letter).await {
            tracing::error!("dropped a dead letter of {} bytes that cannot be recorded: {error}", letter.data.len());
        }
        letter.ack(Default::default()).await?;
    }
    Ok(())
}
