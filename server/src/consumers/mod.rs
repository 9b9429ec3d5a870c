//! Consumers: they take claims from the queues, store them, and send back the verdicts.

mod dead_letters;
mod events;
mod retry;

use std::sync::Arc;

use sqlx::PgPool;

use self::retry::process_batch;
use crate::{
    gate::epochs,
    infra::{continuity::MarkWriter, database, pulse::Pulse, tasks::Tasks},
    model::{
        Result,
        claim::{Claim, Marker, Verdict},
    },
    orders::{known_winners::KnownWinners, storing},
    queue::{Message, QUEUE_COUNT, Received, ReplySender, Subscription},
    workflows::Services,
};

pub fn start(services: &Arc<Services>, tasks: &Tasks) -> anyhow::Result<()> {
    // A pool of their own, so that no flood of requests can hold up the storing of orders.
    let ledger =
        database::pool_with(&services.settings.database, QUEUE_COUNT as u32, &services.pulse, storing::PLANNING);
    // A transaction takes several round trips, and every buyer in a rush waits for them.
    let apart = tasks.apart("consumers")?;
    let reply_sender = ReplySender::start(&services.queues, tasks);
    for index in 0..QUEUE_COUNT {
        let reply_sender = reply_sender.clone();
        let (services, ledger, its_tasks) = (services.clone(), ledger.clone(), tasks.clone());
        let marks = services.pulse.continuity.marks.create_writer();
        apart.keep_running("consumer", move || {
            consume(services.clone(), index, ledger.clone(), marks.clone(), reply_sender.clone(), its_tasks.clone())
        });
    }
    let (queues, ledger, pulse) = (services.queues.clone(), services.ledger.clone(), services.pulse.clone());
    tasks.keep_running("consumer of dead letters", move || {
        dead_letters::consume(queues.clone(), ledger.clone(), pulse.clone())
    });
    events::start(services, tasks)
}

async fn consume(
    services: Arc<Services>,
    index: usize,
    ledger: PgPool,
    marks: MarkWriter,
    reply_sender: ReplySender,
    tasks: Tasks,
) -> Result<()> {
    let Services { queues, pulse, meter, .. } = &*services;
    let (mut subscription, winners) = (Subscription::open(queues, index).await?, KnownWinners::default());
    loop {
        let batch = subscription.receive().await?;
        let _until_acknowledged = tasks.hold().await;
        let claims: Vec<Claim> = batch.iter().flat_map(claims_in).copied().collect();
        let outcomes = process_batch(pulse, &claims, |claims| storing::store(&ledger, &marks, &winners, claims)).await;
        let results = flatten_outcomes(outcomes);
        meter.count_orders(results.iter().filter(|result| matches!(result, Some(Verdict::Stored { .. }))).count());

        let mut remaining_results = results.as_slice();
        let mut replies = Vec::new();
        for received in &batch {
            let message_results = remaining_results.split_off(..claims_in(received).len()).unwrap_or_default();
            match message_results.iter().copied().collect() {
                Some(message_results) => replies.push((received, message_results)),
                None => subscription.reject_message(received).await?,
            }
        }
        reply_sender.send_replies(&replies).await;
        for received in &batch {
            if let Message::Markers(markers) = &received.message {
                reconcile_markers(&ledger, pulse, markers).await;
            }
        }
        // Acknowledging a rejected message would close the channel.
        if let Some((last_accepted, _)) = replies.last() {
            subscription.acknowledge_up_to(last_accepted).await?;
        }
    }
}

/// Returns one store result per reservation, or `None` for one that failed with a permanent error, which it logs.
fn flatten_outcomes(outcomes: Vec<(&[Claim], Result<Vec<Verdict>>)>) -> Vec<Option<Verdict>> {
    let mut results = Vec::new();
    for (reservations, outcome) in outcomes {
        match outcome {
            Ok(store_results) => results.extend(store_results.into_iter().map(Some)),
            Err(error) => {
                for reservation in reservations {
                    tracing::error!(
                        "cannot store reservation {}, so its message is dead-lettered: {error}",
                        reservation.id
                    );
                    results.push(None);
                }
            }
        }
    }
    results
}

/// Drops a marker that fails with a permanent error, since the reconciliation job sends another.
async fn reconcile_markers(pool: &PgPool, pulse: &Pulse, markers: &[Marker]) {
    for (markers, outcome) in process_batch(pulse, markers, |markers| epochs::reconcile(pool, markers)).await {
        match outcome {
            Ok(listings) => {
                for listing in listings {
                    tracing::warn!("a claim of listing {listing} went missing, so its gate will be rebuilt");
                }
            }
            Err(error) => tracing::error!("cannot reconcile {markers:?}: {error}"),
        }
    }
}

fn claims_in(received: &Received) -> &[Claim] {
    match &received.message {
        Message::Claims(claims) => claims,
        Message::Markers(_) => &[],
    }
}
