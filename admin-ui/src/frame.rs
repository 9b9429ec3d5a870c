//! What is around every page: the navigation, and the sign-in form for whoever is not signed in.

use doorbuster_api::accounts::Role;
use doorbuster_ui_kit::{ActionButton, Icon, Load, Modal, Overlays, Preferences, Shape, password_form, session, t};
use leptos::prelude::*;
use leptos_router::hooks::use_location;

use crate::{
    activities::render_with_zone_rules,
    restore_banner::RestoreBanner,
    roles::may,
    routes::Pages,
    sign_in::{SignIn, sign_out},
    tabs::{self, Tabs},
};

/// The sign-in form stands in for the page at its own URL, so a deep link survives it.
pub fn console() -> AnyView {
    let resumed = Load::new(|| async { session::access_token().await.map(drop) });
    let member = Memo::new(|_| session::account().map(|account| (account.username, account.role)));
    let draw = |member: Option<(String, Role)>| {
        member.map_or_else(|| SignIn().into_any(), |(name, _)| render_with_zone_rules(move || signed_in(name.clone())))
    };
    let page = move || view! { <For each=move || [member.get()] key=Clone::clone children=draw /> };
    view! {
        {resumed.view(move |()| page())}
        <Overlays />
    }
    .into_any()
}

fn signed_in(name: String) -> AnyView {
    view! {
        <div class="console">
            <a class="skip button" href="#page" rel="external">{t("Skip to the page", "跳到正文")}</a>
            <header class="side">
                <a class="brand" href="/admin"><span class="logo"></span> "Doorbuster"</a>
                <Sections />
                <div class="side-foot">
                    <div class="own-settings"><Preferences /> {own_password()}</div>
                    <div class="staff">
                        <span class="staff-name" title=name.clone()>{name.clone()}</span>
                        <ActionButton class="ghost" on_click=sign_out>
                            <Icon shape=Shape::Leave />
                            <span class="sign-out">{t("Sign out", "退出")}</span>
                        </ActionButton>
                    </div>
                </div>
            </header>
            <main id="page" tabindex="-1"><RestoreBanner /> <Tabs /> <Pages /></main>
        </div>
    }
    .into_any()
}

fn own_password() -> AnyView {
    let (open, label) = (RwSignal::new(false), t("Change my password", "修改我的密码"));
    view! {
        <button type="button" class="ghost icon-only" aria-label=label title=label on:click=move |_| open.set(true)><Icon shape=Shape::Key /></button>
        <Modal open title=label>{password_form(open)}</Modal>
    }
    .into_any()
}

#[component]
fn Sections() -> impl IntoView {
    let path = use_location().pathname;
    let sections = [
        ("/admin", Shape::Pulse, t("Live", "实时")),
        ("/admin/themes", Shape::Calendar, t("Activities", "活动")),
        ("/admin/products", Shape::Tag, t("Products", "商品")),
        ("/admin/orders", Shape::Receipt, t("Orders", "订单")),
        ("/admin/buyers", Shape::Person, t("Buyers", "买家")),
        ("/admin/limits", Shape::Shield, t("Protection", "防护")),
    ];
    let settings = may(Role::Admin).then(|| ("/admin/shop", Shape::Sliders, t("Settings", "设置")));
    let link = move |(to, shape, name): (&'static str, Shape, &'static str)| {
        let current = move || (section_of(&path.read()) == to).then_some("page");
        view! { <a href=to aria-current=current><Icon shape /> {name}</a> }
    };
    view! { <nav class="sections" aria-label=t("Sections", "栏目")>{sections.map(link)} {settings.map(link)}</nav> }
}

fn section_of(path: &str) -> String {
    match path.split('/').nth(2).unwrap_or_default() {
        "" => "/admin".into(),
        "sale-sessions" | "listings" => "/admin/themes".into(),
        section => tabs::around(path).map_or_else(|| format!("/admin/{section}"), |(_, pages)| pages[0].0.into()),
    }
}
