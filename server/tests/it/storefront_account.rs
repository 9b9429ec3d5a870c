//! A buyer's account in the storefront, and the ways from there to the shop and back.

use doorbuster_api::{
    calls,
    entry::{EntryInput, EntryMode},
    integration::{Customer, ShopSettings, SignInUrlRequest},
    keys::{NewApiKey, Scope},
    orders::Shipment,
    profiles::PointsChange,
};

use crate::{
    harness::{
        Plan, Shop,
        browser::{PASSWORD, Screen, Tab},
        eventually,
    },
    orders::pay,
    storefront::{buyer_at, inspect, only_order},
};

/// Returns once neither the node nor the browser's cache has the settings from before.
async fn tie(shop: &Shop, tab: &Tab, origin: &str) {
    let settings = ShopSettings {
        checkout_url: Some("https://shop.example/pay/{order_id}".into()),
        sign_in_url: Some(format!("{origin}/healthz?shop=1")),
        storefront_url: Some(shop.nodes[0].url()),
        origins: vec![origin.into()],
    };
    shop.admin(calls::set_shop_settings(&settings)).await.unwrap();
    let script = format!(
        "fetch('/v1/features', {{ cache: 'reload' }}).then(it => it.json()).then(it => it.shop_origins[0] == '{origin}' || null)"
    );
    tab.until::<bool>("the shop is known", &script).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_buyer_keeps_a_profile_and_addresses_reaches_a_level_and_follows_an_order_to_its_shipment() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[5])).await;
    let entry = EntryInput {
        mode: EntryMode::Open,
        accounts_before: None,
        invited_only: None,
        min_level: Some(2),
        version: None,
    };
    shop.admin(calls::set_entry(sale.session, &entry)).await.unwrap();
    shop.settle().await;
    let tab = buyer_at(&shop, &shop.nodes[0].url(), &sale).await;
    tie(&shop, &tab, "https://shop.example").await;
    tab.shows("You need level 2 or higher.").await;
    tab.click("Buy now").await;
    tab.shows("This sale is not open to your account.").await;
    tab.run::<bool>("navigator.share = undefined, true").await;
    tab.click("Share").await;
    tab.shows_in(".shared-link", &format!("/listings/{}", sale.listing)).await;
    eventually("the share counts", async || {
        (shop.count("select count(shared_on) from accounts").await == 1).then_some(())
    })
    .await;

    tab.click("My account").await;
    tab.shows_in(".facts", "Level\n1").await;
    tab.choose_file("me.png", "not a picture").await;
    tab.shows("That is not a picture").await;
    tab.choose_file("me.png", tab.page.screenshot(chromiumoxide::page::ScreenshotParams::default()).await.unwrap())
        .await;
    tab.shows("Remove picture").await;
    tab.fill("Nickname", "小梅").await;
    tab.fill("Birthday", "1990-02-28").await;
    tab.click("Save profile").await;
    tab.shows("Saved").await;
    let mei = shop.admin(calls::buyers().query("prefix", "mei")).await.unwrap().items[0].account.id;
    let profile = shop.admin(calls::buyer(mei)).await.unwrap().profile.unwrap();
    assert!(profile.avatar.unwrap().starts_with("data:image/jpeg;base64,"));
    assert_eq!(profile.nickname.unwrap(), "小梅");
    tab.click("Change password").await;
    tab.fill("Current password", "a wrong guess").await;
    tab.fill("New password", PASSWORD).await;
    tab.click("Change password").await;
    tab.shows_in(".field .error", "not your password").await;
    tab.click("Cancel").await;
    inspect(&tab, "account").await;
    for street in ["1 Garden Road", "2 Canal Street"] {
        tab.click("Add an address").await;
        for (label, text) in [("Recipient", "Mei"), ("Phone", "13800138000"), ("Address", street)] {
            tab.fill(label, text).await;
        }
        tab.click("Save address").await;
        tab.shows_in(".addresses", street).await;
    }
    tab.click_in("2 Canal Street", "Make default").await;
    tab.shows_in(".addresses li:first-child", "2 Canal Street").await;
    inspect(&tab, "addresses").await;

    // The tab's token still says level 1.
    shop.admin(calls::change_points(mei, &PointsChange { by: 100 })).await.unwrap();
    tab.back().await;
    tab.click("Buy now").await;
    tab.shows("Mei · 1 Garden Road").await;
    assert_eq!(tab.value("Address").await, "2 Canal Street");
    inspect(&tab, "checkout").await;
    tab.click("Mei · 1 Garden Road").await;
    tab.fill("Recipient", "Mei's mother").await;
    tab.click("Save address").await;
    tab.click("Keep for next time").await;
    tab.shows("It is among your saved addresses").await;
    assert_eq!(shop.count("select count(*) from saved_addresses").await, 3);
    let order = only_order(&shop).await;
    assert_eq!(order.address.as_ref().unwrap().address, "1 Garden Road");
    let link: String = tab.run("document.querySelector('a.primary').href").await;
    assert_eq!(link, format!("https://shop.example/pay/{}", order.id));

    shop.admin(pay(&order, "t1")).await.unwrap();
    let shipment = Shipment { carrier: Some("SF Express".into()), tracking_number: Some("SF100".into()) };
    shop.admin(calls::fulfil_order(order.id, &shipment)).await.unwrap();
    tab.reload().await;
    tab.shows_in(".facts", "SF100").await;
    tab.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_customer_is_signed_in_only_by_a_link_from_the_shops_own_page() {
    let shop = Shop::open(1).await;
    let key = NewApiKey { name: "shop".into(), scopes: vec![Scope::Customers] };
    let key = shop.admin(calls::create_api_key(&key)).await.unwrap().secret;
    let customer = Customer { customer_id: "c-17".into(), nickname: Some("Mei".into()), ..Default::default() };
    let tokens = eventually("the key works", async || {
        shop.node(0).send(calls::customer_tokens(&customer).api_key(&key)).await.ok()
    });
    let token = tokens.await.refresh_token;
    let tab = Tab::open(&shop, Screen::PHONE, "/healthz").await;

    // A plain page of the node stands in for a stranger's, and then for the shop's.
    let come_back = async |to: &str| {
        tab.run::<bool>(&format!("setTimeout(() => location.assign('{to}#refresh_token={token}')), true")).await;
    };
    tie(&shop, &tab, "https://shop.example").await;
    come_back("/orders").await;
    tab.shows("That link did not sign you in.").await;
    tab.shows("Sign in with the shop").await;
    inspect(&tab, "shop-sign-in").await;
    tie(&shop, &tab, &shop.nodes[0].url()).await;
    tab.go("/orders?from=a%26b").await;
    tab.click("Sign in with the shop").await;
    let query: String =
        tab.until("the shop's page opens", "location.pathname == '/healthz' ? location.search : null").await;
    assert_eq!(query, "?shop=1&return_path=%2Forders%3Ffrom%3Da%2526b");
    let request = SignInUrlRequest { customer, return_path: Some("/orders?from=a%26b".into()) };
    let url = shop.node(0).send(calls::create_sign_in_url(&request).api_key(&key)).await.unwrap().url;
    tab.run::<bool>(&format!("setTimeout(() => location.assign('{url}')), true")).await;
    tab.shows("Signed in as Mei").await;
    assert_eq!(tab.run::<String>("location.href").await, format!("{}/orders?from=a%26b", shop.nodes[0].url()));
    tab.click("My account").await;
    tab.shows_in(".facts", "Mei").await;
    tab.stops_showing("Change password").await;
    tab.close().await;
}
