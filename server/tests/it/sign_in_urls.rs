//! The shop's sign-in page gets the URL to go to from Doorbuster, and never from the browser.

use doorbuster_api::{
    accounts::RefreshToken,
    calls,
    integration::{ShopSettings, SignInUrlRequest},
    keys::Scope,
    problem::Code,
};

use crate::harness::{Shop, code, integration::customer};

const STOREFRONT: &str = "https://sale.shop.example";

async fn configure_sign_in(shop: &Shop, storefront_url: Option<String>) {
    let settings = ShopSettings {
        sign_in_url: Some("https://shop.example/sign-in".into()),
        storefront_url,
        origins: vec!["https://shop.example".into()],
        ..Default::default()
    };
    shop.admin(calls::set_shop_settings(&settings)).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sign_in_url_leads_only_to_a_storefront_page() {
    let shop = Shop::open(1).await;
    let key = shop.service(Scope::Customers).await.0;
    let create_url = |return_path: &str| {
        let request = SignInUrlRequest { customer: customer("mei"), return_path: Some(return_path.into()) };
        shop.node(0).send(calls::create_sign_in_url(&request).api_key(&key))
    };
    assert_eq!(code(create_url("/").await), Code::WrongState);
    configure_sign_in(&shop, Some(format!("{STOREFRONT}/orders"))).await;
    for (return_path, expected) in [
        ("/listings/7?from=a%26b", "/listings/7?from=a%26b"),
        ("/orders?a#refresh_token=b", "/orders?a%23refresh_token=b"),
        ("", "/"),
        ("https://other.example/", "/"),
        ("//other.example/orders", "/"),
        ("/\\other.example", "/"),
        ("@other.example", "/"),
        ("javascript:1", "/"),
        ("/redirect?to=https://other.example", "/"),
        ("/orders/../redirect", "/"),
        ("/orders/%2e%2e/redirect", "/"),
    ] {
        let url = create_url(return_path).await.unwrap().url;
        let (page, token) = url.split_once("#refresh_token=").unwrap();
        assert_eq!(page, format!("{STOREFRONT}{expected}"), "{return_path}");
        shop.node(0).send(calls::refresh(&RefreshToken { refresh_token: token.into() })).await.unwrap();
    }
    let entries = shop.admin(calls::audit_log().query("operation", "create_sign_in_url")).await.unwrap();
    assert_eq!(entries.items, []);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sign_in_url_expires_after_two_minutes() {
    let shop = Shop::open(1).await;
    let key = shop.service(Scope::Customers).await.0;
    configure_sign_in(&shop, Some(STOREFRONT.into())).await;
    let request = SignInUrlRequest { customer: customer("mei"), return_path: None };
    let url = shop.node(0).send(calls::create_sign_in_url(&request).api_key(&key)).await.unwrap().url;
    let refresh = calls::refresh(&RefreshToken { refresh_token: url.split_once("#refresh_token=").unwrap().1.into() });
    shop.node(0).send(refresh.clone()).await.unwrap();
    sqlx::query("update devices set rotated_at = now() - interval '121 seconds'").execute(&shop.ledger).await.unwrap();
    assert_eq!(code(shop.node(0).send(refresh).await), Code::Unauthorized);
}
