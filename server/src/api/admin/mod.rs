//! The API for staff.

mod api_keys;
mod bans;
mod buyers;
mod dead_letters;
mod deadlines;
mod entry;
mod files;
mod listings;
mod live;
mod locks;
mod orders;
mod products;
mod rehearsals;
mod reports;
mod restore;
mod rules;
mod sale_sessions;
mod shop;
mod skus;
mod staff;
mod themes;
mod webhooks;

use std::sync::Arc;

use poem_openapi::OpenApi;

use super::wire::{
    Json, codes,
    json::MAX_ADMIN_BODY_BYTES,
    problem::{BODY, LEDGER, TOKEN},
};
use crate::workflows::{Services, live::Live, rehearsing::Rehearser};

type Body<T> = Json<T, MAX_ADMIN_BODY_BYTES>;

// The codes of each kind of operation.
const ADMIN: u64 = codes![Forbidden; TOKEN, LEDGER];
const LIST: u64 = codes![Invalid; ADMIN];
const READ: u64 = codes![NotFound; ADMIN];
const CREATE: u64 = ADMIN | BODY;
const CHANGE: u64 = codes![WrongState; READ];
const ADD: u64 = CHANGE | BODY;
const EDIT: u64 = codes![EditConflict; ADD];
const ACT: u64 = codes![NotPublishable; CHANGE];
const SWITCHED: u64 = codes![SwitchedOff];
const UNIQUE: u64 = codes![AlreadyExists];

pub fn apis(services: &Arc<Services>, live: &Arc<Live>, rehearser: &Arc<Rehearser>) -> impl OpenApi + use<> {
    (
        live::Figures(services.clone(), live.clone()),
        rehearsals::Rehearsals(services.clone(), rehearser.clone()),
        themes::Themes(services.clone()),
        sale_sessions::SaleSessions(services.clone()),
        deadlines::PaymentDeadlines(services.clone()),
        products::Products(services.clone()),
        listings::Listings(services.clone()),
        skus::Skus(services.clone()),
        orders::Orders(services.clone()),
        buyers::Buyers(services.clone()),
        (
            api_keys::ApiKeys(services.clone()),
            locks::Locks(services.clone()),
            dead_letters::DeadLetters(services.clone()),
            restore::RestoreApi(services.clone()),
        ),
        (reports::Reports(services.clone()), files::Files(services.clone())),
        (staff::Members(services.clone()), shop::Ties(services.clone()), webhooks::Hooks(services.clone())),
        (entry::Entries(services.clone()), rules::Rules(services.clone()), bans::Bans(services.clone())),
    )
}
