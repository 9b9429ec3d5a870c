//! The console, where staff plan, run and settle sales.

mod activities;
mod buyers;
mod faults;
mod files;
mod frame;
mod live;
mod orders;
mod protection;
mod report;
mod restore_banner;
mod roles;
mod routes;
mod settings;
mod sign_in;
mod tabs;

use doorbuster_ui_kit::{field_errors, in_language, session};
use leptos::prelude::*;
use leptos_router::components::Router;

fn main() {
    session::renew_with(sign_in::renew);
    field_errors::know_also(faults::SHAPES);
    leptos::mount::mount_to_body(|| view! { <Router>{in_language(frame::console)}</Router> });
}
