//! The load: buyers who come in waves, and a shop that restocks.

mod buyer;
pub mod closing;
mod desk;
pub mod line;
pub mod operator;
pub mod sign_ups;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use rand::{prelude::*, rngs::StdRng};
use tokio::{
    sync::{Mutex, Notify},
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use self::buyer::Buyer;
pub use self::desk::{Caller, Desk};
use crate::{history::Ask, nodes::SERVING};

const BEAT: Duration = Duration::from_millis(100);
const BUYERS_A_BEAT: usize = 2;
const WAVE: usize = 24;
/// With this many in the shop, newcomers ask once and leave, and with twice as many none come. Otherwise the retries
/// of one outage would swamp a small machine, and the drill would measure that.
const FULL: usize = 80;
const RESTOCK_EVERY_BEATS: usize = 5;

#[derive(Default)]
pub struct Crowd {
    /// Sends a wave at once, so that a fault finds purchases under way.
    pub surge: Notify,
    pub go_home: CancellationToken,
}

impl Crowd {
    /// Returns when the last buyer has gone.
    pub async fn rush(&self, desk: &Arc<Desk>, seed: u64) -> Result<()> {
        let (mut dice, mut busy, mut arrivals) = (StdRng::seed_from_u64(seed), JoinSet::new(), 0..);
        let (scarce, ample) = desk.offers.split_at(desk.offers.len() - 1);
        // One restock at a time, as from one member of staff.
        let (clerk, mut is_wave) = (Arc::new(Mutex::new(())), true);
        for beat in (0..).take_while(|_| !self.go_home.is_cancelled()) {
            while busy.try_join_next().transpose()?.is_some() {}
            let room = (2 * FULL).saturating_sub(busy.len());
            for arrival in arrivals.by_ref().take(room.min(if is_wave { WAVE } else { BUYERS_A_BEAT })) {
                // In turn, so that every node is soon asked for every listing.
                let offers = if arrival % 2 == 0 { scarce } else { ample };
                let buyer = Buyer::new(desk, dice.random())?;
                let (offers, node) = (offers.to_vec(), arrival % SERVING);
                if busy.len() < FULL {
                    busy.spawn(buyer.shop(offers, node));
                } else {
                    busy.spawn(buyer.ask_once(offers, node));
                }
            }
            if beat % RESTOCK_EVERY_BEATS == 0
                && let Ok(at_work) = clerk.clone().try_lock_owned()
            {
                let (desk, node) = (desk.clone(), dice.random_range(0..SERVING));
                let restock = Ask::Restock { sku: scarce[dice.random_range(0..scarce.len())].sku, units: 4 };
                // Never repeated: it is the one call that is not safe to.
                busy.spawn(async move { drop((desk.ask(node, None, restock).await, at_work)) });
            }
            is_wave = timeout(BEAT, self.surge.notified()).await.is_ok();
        }
        busy.join_all().await;
        Ok(())
    }
}
