//! What the gate says to a purchase. It mirrors the outcomes in `lua/common.lua`.

use bytes::Buf;
use doorbuster_api::{ids::SkuId, problem::Code};

pub(super) const OPEN: u8 = 0;
pub(super) const PAUSED: u8 = 5;
pub(super) const ENDED: u8 = 6;
const RESULT_BYTES: usize = 27;

/// A claim as the gate remembers it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ticket {
    pub epoch: i32,
    pub seq: i32,
    pub sku: SkuId,
    pub quantity: i32,
    pub unit_price: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Claimed(Ticket),
    /// The request key has a claim already, which may or may not be stored.
    Replay(Ticket),
    /// The same for every buyer, so a node can lease the right to say it.
    Shut(Code),
    RateLimited {
        wait_ms: i64,
    },
    NotEnough {
        available: i64,
    },
    /// `held` is the epoch and seq of one of the buyer's orders.
    LimitReached {
        allowance: i64,
        held: Option<(i32, i32)>,
    },
    TooManyExpiries,
    PriceChanged {
        price: i64,
    },
    Backlog,
    Barred,
    /// A change has not reached the gate, or waits for leases to run out.
    NotReady,
}

impl Outcome {
    pub(super) fn unpack(result: &[u8; RESULT_BYTES]) -> Self {
        let mut result = result.as_slice();
        let (outcome, epoch, seq) = (result.get_u8(), result.get_i32_le(), result.get_i32_le());
        let number = result.get_f64_le() as i64;
        let (sku, quantity) = (SkuId(result.get_f64_le() as i64), result.get_u16_le().into());
        let ticket = Ticket { epoch, seq, sku, quantity, unit_price: number };
        match outcome {
            1 => Self::Claimed(ticket),
            2 => Self::Replay(ticket),
            3 => Self::RateLimited { wait_ms: number },
            8 => Self::NotEnough { available: number },
            9 => Self::LimitReached { allowance: number.max(0), held: (epoch > 0).then_some((epoch, seq)) },
            10 => Self::TooManyExpiries,
            11 => Self::PriceChanged { price: number },
            12 => Self::Backlog,
            14 => Self::Barred,
            other => shut(other).map_or(Self::NotReady, Self::Shut),
        }
    }
}

pub(super) fn shut(outcome: u8) -> Option<Code> {
    match outcome {
        4 => Some(Code::NotStarted),
        PAUSED => Some(Code::Paused),
        ENDED => Some(Code::Ended),
        7 => Some(Code::SoldOut),
        _ => None,
    }
}
