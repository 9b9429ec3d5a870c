//! Buyers cannot use up the rate limits of staff sign-in.

use doorbuster_api::{
    accounts::{CONSOLE_HEADER, Login, RefreshToken},
    calls,
    limits::{BucketKey, RouteGroup},
    problem::Code,
};

use crate::harness::{
    Shop,
    browser::{PASSWORD, STAFF_NAME},
    code,
    limits::{BEHIND_PROXY, from, rule},
};

const OFFICE: &str = "198.51.100.1";
const STRANGER: &str = "203.0.113.7";

#[tokio::test(flavor = "multi_thread")]
async fn staff_sign_in_and_refresh_after_others_have_emptied_the_rules_for_everyone() {
    let shop = Shop::with(1, &[BEHIND_PROXY]).await;
    let node = shop.node(0);
    shop.add_staff().await;
    shop.set_rule(rule("all-sign-ins", RouteGroup::SignIns, BucketKey::Everyone, 1)).await;
    shop.set_rule(rule("sign-ins-by-address", RouteGroup::SignIns, BucketKey::Address, 1)).await;
    shop.set_rule(rule("all-refreshes", RouteGroup::Refreshes, BucketKey::Everyone, 1)).await;

    let guess = Login::new("mei", "a wrong password");
    for expected in [Code::BadCredentials, Code::RateLimited] {
        assert_eq!(code(node.once(from(OFFICE, calls::login(&guess))).await), expected);
        let on_staff_route = calls::staff_login(&guess).header(CONSOLE_HEADER, "1");
        assert_eq!(code(node.once(from(STRANGER, on_staff_route)).await), expected);
    }
    for expected in [Code::Unauthorized, Code::RateLimited] {
        let refresh = calls::refresh(&RefreshToken { refresh_token: "unknown".into() });
        assert_eq!(code(node.once(from(OFFICE, refresh)).await), expected);
    }

    let login = calls::staff_login(&Login::new(STAFF_NAME, PASSWORD)).header(CONSOLE_HEADER, "1");
    let (_, headers, access) = node.exchange(from(OFFICE, login)).await;
    access.unwrap();
    let cookie = headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let refresh = calls::staff_refresh().header(CONSOLE_HEADER, "1").header("Cookie", cookie);
    assert!(node.once(from(OFFICE, refresh)).await.unwrap().is_some());
}
