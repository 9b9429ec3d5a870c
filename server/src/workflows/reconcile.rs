//! Finds claims that passed a gate and never reached the broker, because their node died in between.

use std::time::Duration;

use super::Services;
use crate::{
    gate::epochs,
    model::{Result, claim::Marker},
    queue::{PUBLISH_DEADLINE, Publisher},
};

/// Notes how many claims each gate has let through, waits until none of them can still be
/// published, and sends a marker after them. The consumer that gets the marker does the counting.
pub async fn send_markers(services: &Services, publisher: &Publisher) -> Result<()> {
    let due = epochs::due(&services.ledger, Duration::ZERO, None).await?;
    let (due, all_answered) = services.gates.beside(&due, |epoch| epoch.listing).await;
    let mut markers = Vec::new();
    for (epoch, gate) in due {
        if let Some(gate) = gate.filter(|gate| gate.epoch == epoch.number && gate.claims > epoch.stored) {
            markers.push(Marker { listing: epoch.listing, epoch: gate.epoch, claims: gate.claims });
        }
    }
    if !markers.is_empty() {
        tokio::time::sleep(PUBLISH_DEADLINE + Duration::from_millis(500)).await;
        publisher.send_markers(markers).await?;
    }
    all_answered
}
