//! The staff cookie: what is in it, who gets one, and which requests may use it.

use std::assert_matches;

use doorbuster_api::{
    accounts::{CONSOLE_HEADER, Login, Registration, StaffAccess},
    calls::{self, Call},
    problem::Code,
};
use reqwest::header::HeaderMap;

use crate::harness::{
    Shop,
    browser::{PASSWORD, STAFF_NAME},
    code,
};

fn login(username: &str) -> Call<StaffAccess> {
    calls::staff_login(&Login::new(username, PASSWORD)).header(CONSOLE_HEADER, "1")
}

fn refresh(cookie: &str) -> Call<Option<StaffAccess>> {
    calls::staff_refresh().header(CONSOLE_HEADER, "1").header("Cookie", format!("other=1; {cookie}"))
}

/// The cookie, and its attributes.
fn set_cookie(headers: &HeaderMap) -> (&str, &str) {
    headers["set-cookie"].to_str().unwrap().split_once("; ").unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_cookie_renews_on_any_node_until_it_is_signed_out() {
    let shop = Shop::open(2).await;
    shop.add_staff().await;
    let (_, headers, _) = shop.node(0).exchange(login(STAFF_NAME)).await;
    let (first, attributes) = set_cookie(&headers);
    assert_eq!(attributes, "Path=/v1/auth/staff; Max-Age=2592000; HttpOnly; SameSite=Strict");
    assert_eq!(code(shop.node(0).once(calls::themes().header("Cookie", first)).await), Code::Unauthorized);

    let (_, headers, access) = shop.node(1).exchange(refresh(first).header("X-Forwarded-Proto", "https")).await;
    let ((second, attributes), token) = (set_cookie(&headers), access.unwrap().unwrap().access_token);
    assert!(second != first && attributes.ends_with("; Secure"), "{second}; {attributes}");
    shop.node(0).send(calls::themes().bearer(&token)).await.unwrap();

    let logout = calls::staff_logout().header(CONSOLE_HEADER, "1").header("Cookie", second);
    let (_, headers, _) = shop.node(0).exchange(logout).await;
    assert_matches!(set_cookie(&headers), ("doorbuster_staff=", attributes) if attributes.contains("Max-Age=0"));
    assert_eq!(code(shop.node(0).once(calls::themes().bearer(&token)).await), Code::Unauthorized);
    for cookie in [second, "doorbuster_staff=made-up", ""] {
        assert_eq!(shop.node(1).once(refresh(cookie)).await, Ok(None), "{cookie}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_staff_on_the_consoles_own_pages_can_use_the_cookie() {
    let shop = Shop::open(1).await;
    let node = shop.node(0);
    let buyer = Registration { username: "mei".into(), password: PASSWORD.into(), ..Default::default() };
    node.send(calls::register(&buyer)).await.unwrap();
    let (status, headers, _) = node.exchange(login("mei")).await;
    assert_eq!((status, headers.get("set-cookie")), (403, None));

    shop.add_staff().await;
    let (_, headers, _) = node.exchange(login(STAFF_NAME)).await;
    let cookie = set_cookie(&headers).0;
    assert_eq!(code(node.once(calls::staff_refresh().header("Cookie", cookie)).await), Code::Forbidden);
    assert_eq!(code(node.once(calls::staff_logout().header("Cookie", cookie)).await), Code::Forbidden);
    for (name, value) in [
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
        ("Origin", "http://elsewhere.example"),
        ("Origin", "null"),
    ] {
        assert_eq!(code(node.once(refresh(cookie).header(name, value)).await), Code::Forbidden, "{value}");
        assert_eq!(code(node.once(login(STAFF_NAME).header(name, value)).await), Code::Forbidden, "{value}");
    }
    let access = node.once(refresh(cookie).header("Origin", shop.nodes[0].url())).await;
    assert_eq!(access.unwrap().unwrap().account.username, STAFF_NAME);
}
