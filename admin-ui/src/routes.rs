//! Which page each path shows.

use doorbuster_ui_kit::routing::{by_id, not_found, page};
use leptos::prelude::*;
use leptos_router::{
    components::{FlatRoutes, Route},
    path,
};

use crate::{
    activities::{ListingPage, ProductPage, ProductsPage, SaleSessionPage, ThemePage, ThemesPage, UploadedImagesPage},
    buyers::{BuyerPage, BuyersPage},
    live::LivePage,
    orders::{OrderPage, OrdersPage},
    protection::{DeadLettersPage, LimitsPage, List, ListPage, LocksPage},
    report::ReportPage,
    settings::{self, for_admin},
};

#[component]
pub fn Pages() -> impl IntoView {
    view! {
        <FlatRoutes fallback=not_found>
            <Route path=path!("/admin") view=page(|| LivePage().into_any()) />
            <Route path=path!("/admin/themes") view=page(|| ThemesPage().into_any()) />
            <Route path=path!("/admin/themes/:id") view=page(|| by_id(|id| view! { <ThemePage id /> }.into_any())) />
            <Route path=path!("/admin/sale-sessions/:id") view=page(|| by_id(|id| view! { <SaleSessionPage id /> }.into_any())) />
            <Route path=path!("/admin/sale-sessions/:id/report") view=page(|| by_id(|id| view! { <ReportPage id /> }.into_any())) />
            <Route path=path!("/admin/listings/:id") view=page(|| by_id(|id| view! { <ListingPage id /> }.into_any())) />
            <Route path=path!("/admin/products") view=page(|| ProductsPage().into_any()) />
            <Route path=path!("/admin/products/images") view=page(|| UploadedImagesPage().into_any()) />
            <Route path=path!("/admin/products/:id") view=page(|| by_id(|id| view! { <ProductPage id /> }.into_any())) />
            <Route path=path!("/admin/orders") view=page(|| OrdersPage().into_any()) />
            <Route path=path!("/admin/orders/:id") view=page(|| by_id(|id| view! { <OrderPage id /> }.into_any())) />
            <Route path=path!("/admin/shop") view=page(|| for_admin(settings::shop::page)) />
            <Route path=path!("/admin/webhooks") view=page(|| for_admin(settings::webhooks::page)) />
            <Route path=path!("/admin/webhooks/:id") view=page(|| for_admin(|| by_id(settings::deliveries::page))) />
            <Route path=path!("/admin/api-keys") view=page(|| for_admin(settings::api_keys::page)) />
            <Route path=path!("/admin/staff") view=page(|| for_admin(settings::staff::page)) />
            <Route path=path!("/admin/audit-log") view=page(|| for_admin(settings::audit_log::page)) />
            <Route path=path!("/admin/locks") view=page(|| LocksPage().into_any()) />
            <Route path=path!("/admin/dead-letters") view=page(|| DeadLettersPage().into_any()) />
            <Route path=path!("/admin/buyers") view=page(|| BuyersPage().into_any()) />
            <Route path=path!("/admin/buyers/:id") view=page(|| by_id(|id| view! { <BuyerPage id /> }.into_any())) />
            <Route path=path!("/admin/limits") view=page(|| LimitsPage().into_any()) />
            <Route path=path!("/admin/bans") view=page(|| view! { <ListPage list=List::Bans /> }.into_any()) />
            <Route path=path!("/admin/allowlist") view=page(|| view! { <ListPage list=List::Allowlist /> }.into_any()) />
        </FlatRoutes>
    }
}
