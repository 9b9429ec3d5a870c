//! Registering, logging in, refreshing and signing out.

use doorbuster::accounts::Line;
use doorbuster_api::{
    accounts::{Login, RefreshToken, Registration, Role, Tokens},
    calls::{self, Call},
    problem::Code,
};
use futures::{FutureExt, future::join_all};

use crate::harness::{Plan, Shop, code, eventually};

pub const PASSWORD: &str = "correct horse é";

pub fn register(username: &str, email: &str, phone: &str) -> Call<Tokens> {
    calls::register(&Registration {
        username: username.into(),
        password: PASSWORD.into(),
        email: Some(email.into()),
        phone: Some(phone.into()),
        ..Default::default()
    })
}

pub fn login(username: &str, password: &str) -> Call<Tokens> {
    calls::login(&Login::new(username, password))
}

pub fn refresh_token(tokens: &Tokens) -> RefreshToken {
    RefreshToken { refresh_token: tokens.refresh_token.clone() }
}

#[tokio::test(flavor = "multi_thread")]
async fn any_of_the_three_names_signs_in_however_it_is_typed() {
    let shop = Shop::open(1).await;
    let node = shop.node(0);
    let account = node.send(register("Mei_Li", "Mei@Example.com", "+86 138 0013 8000")).await.unwrap().account;
    assert_eq!(account.role, Role::Buyer);
    for name in [" MEI_LI ", "ｍｅｉ_ｌｉ", "mei@example.COM", "+86-138-0013-8000"] {
        let tokens = node.send(login(name, "correct horse e\u{301}")).await.unwrap();
        assert_eq!(node.send(calls::me().bearer(&tokens.access_token)).await.as_ref(), Ok(&account));
    }
    assert_eq!(node.send(login("mei_li", "wrong password")).await, node.send(login("nobody", PASSWORD)).await);
    assert_eq!(code(node.send(login("mei_li", "")).await), Code::BadCredentials);
    assert_eq!(shop.count("select count(*) from accounts where password_hash like '$argon2id$%'").await, 1);

    for (call, expected, field) in [
        (register("mei_LI", "", ""), Code::AlreadyExists, "username"),
        (register("other", "MEI@example.com", ""), Code::AlreadyExists, "email"),
        (register("other", "", "+8613800138000"), Code::AlreadyExists, "phone"),
        (register("13800138000", "", ""), Code::Invalid, "username"),
        (register("a@b.example", "", ""), Code::Invalid, "username"),
        (register("nul\0", "", ""), Code::Invalid, "username"),
        (register("other", "no-at-sign", ""), Code::Invalid, "email"),
        (login("nul\0", PASSWORD), Code::Invalid, "username"),
    ] {
        let problem = node.send(call).await.unwrap_err();
        assert_eq!((problem.code, problem.field.as_deref()), (expected, Some(field)));
    }
    node.send(register("张三", "", "")).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn p8_a_repeated_refresh_is_harmless_but_a_replaced_token_signs_the_device_out() {
    let shop = Shop::open(2).await;
    let phone = shop.node(0).send(register("mei", "", "")).await.unwrap();
    let tablet = shop.node(0).send(login("mei", PASSWORD)).await.unwrap();
    let refresh = |node, tokens: &Tokens| shop.node(node).send(calls::refresh(&refresh_token(tokens)));

    let (first, second) = tokio::join!(refresh(0, &phone), refresh(1, &phone));
    let (first, repeated) = (first.unwrap(), refresh(1, &phone).await.unwrap());
    assert_ne!(first.refresh_token, phone.refresh_token);
    assert_eq!([&second.unwrap().refresh_token, &repeated.refresh_token], [&first.refresh_token; 2]);
    let current = refresh(0, &first).await.unwrap();

    sqlx::query("update devices set rotated_at = now() - interval '1 hour'").execute(&shop.ledger).await.unwrap();
    // A late retry replaces the unused successor, so of two holders of a token the second is detected.
    let replacement = refresh(1, &first).await.unwrap();
    assert_eq!(code(refresh(0, &current).await), Code::Unauthorized);
    assert_eq!(code(refresh(1, &replacement).await), Code::Unauthorized);
    assert_eq!(code(shop.node(1).send(calls::me().bearer(&current.access_token)).await), Code::Unauthorized);
    let tablet = refresh(0, &tablet).await.unwrap();

    sqlx::query("update devices set rotated_at = now() - interval '31 days'").execute(&shop.ledger).await.unwrap();
    assert_eq!(code(refresh(0, &tablet).await), Code::Unauthorized);
}

#[tokio::test(flavor = "multi_thread")]
async fn signing_out_ends_both_tokens_on_every_node() {
    let shop = Shop::open(2).await;
    let tokens = shop.node(0).send(register("mei", "", "")).await.unwrap();
    let forged = RefreshToken { refresh_token: tokens.refresh_token.replacen(".1.", ".2.", 1) };
    assert_eq!(code(shop.node(0).send(calls::refresh(&forged)).await), Code::Unauthorized);
    let me = calls::me().bearer(&tokens.access_token);
    shop.node(1).send(me.clone()).await.unwrap();

    shop.node(0).send(calls::logout(&refresh_token(&tokens))).await.unwrap();
    assert_eq!(code(shop.node(0).send(me.clone()).await), Code::Unauthorized);
    eventually("the other node refuses it", async || shop.node(1).send(me.clone()).await.err()).await;
    assert_eq!(code(shop.node(1).send(calls::refresh(&refresh_token(&tokens))).await), Code::Unauthorized);
}

#[tokio::test(flavor = "multi_thread")]
async fn expired_and_foreign_tokens_are_refused() {
    let (shop, other) =
        (Shop::with(1, &[("access_token_lifetime", "1s"), ("registration", "false")]).await, Shop::open(1).await);
    let me = |token: String| shop.node(0).send(calls::me().bearer(&token));
    assert_eq!(
        code(me(other.admin_token.clone()).await),
        Code::Unauthorized,
        "the same secret, but another deployment"
    );
    let (signed, signature) = other.admin_token.rsplit_once('.').unwrap();
    let buyers_claims = other.buyer().await.token.split('.').nth(1).unwrap().to_owned();
    // The header of the last two says {"alg":"none"}.
    let claims = signed.split_once('.').unwrap().1;
    for forged in [
        format!("{signed}."),
        other.admin_token.replace(claims, &buyers_claims),
        format!("eyJhbGciOiJub25lIn0.{claims}."),
        format!("eyJhbGciOiJub25lIn0.{claims}.{signature}"),
    ] {
        assert_eq!(code(other.node(0).send(calls::me().bearer(&forged)).await), Code::Unauthorized);
    }
    assert_eq!(
        eventually("it expires", async || me(shop.admin_token.clone()).await.err()).await.code,
        Code::TokenExpired
    );
    assert_eq!(code(shop.node(0).send(register("mei", "", "")).await), Code::RegistrationClosed);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_login_storm_is_bounded_and_purchases_go_on() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[5])).await;
    let accounts = &shop.services().accounts;
    let guess = Login::new("nobody", "a guess");
    let try_once = async |n: u32| {
        accounts
            .owner_of_password(accounts.turn(Line::LogIns, &n.to_string()).await?, &guess.username, &guess.password)
            .await
    };
    let mut storm: futures::stream::FuturesUnordered<_> = (0..20_000).map(try_once).collect();
    // Polled until the first refusal, the storm holds every place in the line for a hash.
    while futures::StreamExt::next(&mut storm).await.unwrap().err().map(|error| error.code) != Some(Code::Overloaded) {}

    join_all((0..5).map(|_| shop.order(sale.sku))).await;
    assert_eq!(shop.available(sale.sku).await, 0);
    for line in [Line::NewPasswords, Line::Proven, Line::Staff] {
        // The storm is not polled, so a turn never comes; a full line would refuse at once.
        assert!(accounts.turn(line, "other").now_or_never().is_none_or(|turn| turn.is_ok()));
    }
    drop(storm);
    assert_eq!(code(shop.node(0).send(calls::login(&guess)).await), Code::BadCredentials);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_flood_under_one_name_holds_one_place_in_the_line_for_a_hash() {
    let shop = Shop::open(1).await;
    let accounts = &shop.services().accounts;
    let held = accounts.turn(Line::LogIns, "bot").await.unwrap();
    let mut flood = Vec::from_iter((0..20_000).map(|_| Box::pin(accounts.turn(Line::LogIns, "bot"))));
    assert!(flood.iter_mut().all(|turn| turn.now_or_never().is_none()));
    let mut honest = Box::pin(accounts.turn(Line::LogIns, "mei"));
    let at_once = (&mut honest).now_or_never();
    drop((flood, held));
    assert!(
        match at_once {
            Some(turn) => turn,
            None => honest.await,
        }
        .is_ok()
    );
}
