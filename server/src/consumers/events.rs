//! The consumer that turns events into deliveries, and the sender that works those off.

use std::sync::Arc;

use doorbuster_api::events::Event;
use futures::StreamExt;
use lapin::options::BasicAckOptions;
use sqlx::PgPool;

use super::retry::{process_batch, retry_transient_errors};
use crate::{
    events::{Exchange, Sender, deliveries, outbox},
    infra::{database, tasks::Tasks},
    model::Result,
    workflows::{Services, restoring},
};

const MAX_EVENTS: usize = 1_000;
/// Their own, so that neither requests nor webhooks ever wait for the other.
const CONNECTIONS: u32 = 2;

pub fn start(services: &Arc<Services>, tasks: &Tasks) -> anyhow::Result<()> {
    let ledger = database::pool(&services.settings.database, CONNECTIONS, &services.pulse);
    let sender = Arc::new(Sender::new(ledger.clone(), services.pulse.clone(), services.reach.clone())?);
    let sender_services = services.clone();
    let (services, its_sender) = (services.clone(), sender.clone());
    tasks.keep_running("consumer of events", move || consume(services.clone(), ledger.clone(), its_sender.clone()));
    tasks.keep_running("sender of webhooks", move || send_webhooks(sender_services.clone(), sender.clone()));
    Ok(())
}

async fn send_webhooks(services: Arc<Services>, sender: Arc<Sender>) -> Result<()> {
    restoring::wait_for_confirmation(&services).await?;
    sender.run().await
}

async fn consume(services: Arc<Services>, ledger: PgPool, sender: Arc<Sender>) -> Result<()> {
    let (_link, messages) = services.exchange.subscribe().await?;
    let mut batches = messages.ready_chunks(MAX_EVENTS);
    while let Some(batch) = batches.next().await {
        let batch = batch.into_iter().collect::<Result<Vec<_>, _>>()?;
        // What someone else has put on the exchange is no event.
        let events: Vec<Event> =
            batch.iter().filter_map(|message| serde_json::from_slice(&message.data).ok()).collect();
        let outcomes = process_batch(&services.pulse, &events, |events| deliveries::record(&ledger, events)).await;
        for (events, outcome) in outcomes {
            if let Err(error) = outcome {
                let ids = Vec::from_iter(events.iter().filter_map(Exchange::number_of));
                tracing::error!("cannot create the deliveries of events {ids:?}, which are retried later: {error}");
                if let Err(error) =
                    retry_transient_errors(&services.pulse, || outbox::postpone_events(&ledger, &ids)).await
                {
                    tracing::error!("cannot postpone events {ids:?}: {error}");
                }
            }
        }
        sender.new_work.notify_one();
        if let Some(last) = batch.last() {
            last.ack(BasicAckOptions { multiple: true }).await?;
        }
    }
    Ok(())
}
