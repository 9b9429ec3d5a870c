//! The catalogue: its states, copies and checks, and what buyers see of it.

use chrono::{NaiveDate, TimeDelta};
use doorbuster::{
    catalog::{Entry, states},
    gate::changes::{self, Change},
    workflows::{Services, editing, rebuild},
};
use doorbuster_api::{
    calls::{self, Call},
    catalog::*,
    problem::Code,
    shop::Phase,
};

use crate::harness::{PATIENCE, Plan, Shop, code, eventually};

#[tokio::test(flavor = "multi_thread")]
async fn a_draft_is_hidden_until_publishing_brings_all_of_it_live() {
    let shop = Shop::open(1).await;
    let (sale, buyer) = (shop.draft(&Plan::of(&[5])).await, shop.buyer().await);
    let node = shop.node(0);
    assert_eq!(node.send(calls::shop_sale_sessions()).await.unwrap().items, []);
    assert_eq!(code(node.send(calls::shop_sku(sale.sku)).await), Code::NotFound);
    assert_eq!(code(node.buy(&buyer, sale.sku, 1).await), Code::NotFound);
    assert_eq!(code(shop.admin(calls::act_on_listing(sale.listing, Action::Publish)).await), Code::WrongState);
    assert_eq!(code(shop.admin(calls::act_on_theme(sale.theme, Action::Pause)).await), Code::WrongState);

    let theme = shop.admin(calls::act_on_theme(sale.theme, Action::Publish)).await.unwrap();
    assert_eq!((theme.record.state, theme.record.created_by.as_str()), (State::Published, "boss"));
    assert_eq!(shop.admin(calls::product(sale.product)).await.unwrap().record.state, State::Published);
    assert!(shop.admin(calls::listing(sale.listing)).await.unwrap().warm);
    node.once(buyer.wants(sale.sku, 1, "key")).await.unwrap();
    assert_eq!(code(shop.admin(calls::delete_theme(sale.theme)).await), Code::WrongState);

    let cap = shop
        .admin(calls::create_product(&ProductInput { title: "Cap".into(), ..Default::default() }))
        .await
        .unwrap()
        .id;
    let late = NewListing { product_id: cap, per_buyer_limit: None, skus: Some(vec![Plan::of(&[]).sku("cap", 1)]) };
    let late = shop.admin(calls::create_listing(sale.session, &late)).await.unwrap().id;
    assert_eq!(code(node.send(calls::shop_listing(late)).await), Code::NotFound);
    shop.admin(calls::act_on_listing(late, Action::Publish)).await.unwrap();
    node.buy(&buyer, node.send(calls::shop_listing(late)).await.unwrap().skus[0].id, 1).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn every_level_can_be_paused_resumed_and_ended() {
    let shop = Shop::open(2).await;
    for level in ["themes", "sale-sessions", "products", "listings", "skus"] {
        let (sale, buyer) = (shop.sale(Plan { limit: 5, ..Plan::of(&[5, 5]) }).await, shop.buyer().await);
        let id = match level {
            "themes" => sale.theme.0,
            "sale-sessions" => sale.session.0,
            "products" => sale.product.0,
            "listings" => sale.listing.0,
            _ => sale.sku.0,
        };
        let act = async |action: Action| {
            let response =
                reqwest::Client::new().post(format!("{}/v1/admin/{level}/{id}/actions/{action}", shop.nodes[0].url()));
            response.bearer_auth(&shop.admin_token).send().await.unwrap().status().as_u16()
        };
        let phase = async || shop.node(0).send(calls::shop_sku(sale.sku)).await.unwrap().phase;

        assert_eq!((act(Action::Pause).await, phase().await), (200, Phase::Paused), "{level}");
        for _ in 0..3 {
            assert_eq!(code(shop.node(1).buy(&buyer, sale.sku, 1).await), Code::Paused, "{level}");
        }
        assert_eq!(shop.node(1).buy(&buyer, sale.skus[1], 1).await.is_ok(), level == "skus");
        assert_eq!((act(Action::Resume).await, phase().await), (200, Phase::Open), "{level}");
        shop.node(1).buy(&buyer, sale.sku, 1).await.unwrap();
        assert_eq!((act(Action::End).await, phase().await), (200, Phase::Ended), "{level}");
        assert_eq!(code(shop.node(1).buy(&buyer, sale.sku, 1).await), Code::Ended, "{level}");
        assert_eq!((act(Action::End).await, act(Action::Resume).await), (200, 409), "{level}");
    }
    shop.assert_audit_is_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_edit_waits_for_leases_even_if_someone_else_took_it_to_the_gate() {
    let shop = Shop::open(1).await;
    let Services { gates, ledger, redis, .. } = shop.services();
    let lease = redis::Script::new(
        "local time = redis.call('TIME')
         redis.call('HSET', KEYS[1], 'lease_until', time[1] * 1000 + math.floor(time[2] / 1000) + 400)",
    );
    for (whole_listing, by_relay) in [(true, true), (true, false), (false, true), (false, false)] {
        let (sale, buyer) = (shop.sale(Plan::of(&[5])).await, shop.buyer().await);
        let entry = if whole_listing { Entry::Listing(sale.listing) } else { Entry::Sku(sale.sku) };
        editing::act(shop.services(), entry, Action::Pause, "ops").await.unwrap();
        let mut resuming = ledger.begin().await.unwrap();
        states::act(&mut resuming, entry, Action::Resume, "ops").await.unwrap();
        changes::record(&mut resuming, &[sale.listing], &[Change::terms()]).await.unwrap();
        redis.run::<()>(&lease.key(gates.key(sale.listing))).await.unwrap();
        resuming.commit().await.unwrap();

        gates.relay(ledger, sale.listing).await.unwrap();
        match by_relay {
            true => tokio::time::sleep(gates.relay(ledger, sale.listing).await.unwrap()).await,
            false => rebuild::tend_gates(shop.services(), Some(&[sale.listing]), PATIENCE).await.unwrap(),
        }
        let bought = shop.node(0).buy(&buyer, sale.sku, 1).await;
        assert!(bought.is_ok(), "whole listing: {whole_listing}, by relay: {by_relay}, {bought:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resume_keeps_a_new_gate_waiting_for_the_old_ones_leases() {
    let shop = Shop::open(1).await;
    let (sale, Services { gates, redis, .. }) = (shop.sale(Plan::of(&[5])).await, shop.services());
    shop.admin(calls::act_on_listing(sale.listing, Action::Pause)).await.unwrap();
    let as_installed = redis::Script::new(
        "local at = redis.call('TIME')[1] * 1000
         redis.call('HSET', KEYS[1], 'lease_until', 0, 'on_sale_at', at)
         return at",
    );
    let installed: i64 = redis.run(&as_installed.key(gates.key(sale.listing))).await.unwrap();
    shop.admin(calls::act_on_listing(sale.listing, Action::Resume)).await.unwrap();
    let on_sale_at = redis::Script::new("return redis.call('HGET', KEYS[1], 'on_sale_at') + 0");
    assert_eq!(redis.run::<i64>(&on_sale_at.key(gates.key(sale.listing))).await.unwrap(), installed);
}

#[tokio::test(flavor = "multi_thread")]
async fn publishing_names_what_blocks_it() {
    let shop = Shop::open(1).await;
    let plan = Plan { opens_in: TimeDelta::days(-10), ..Plan::of(&[]) };
    let theme = shop.admin(calls::create_theme(&plan.theme())).await.unwrap().id;
    let kinds = async || {
        Vec::from_iter(
            shop.admin(calls::theme_blockers(theme)).await.unwrap().blockers.iter().map(|blocker| blocker.kind),
        )
    };
    assert_eq!(kinds().await, [BlockerKind::NoSaleSessions]);
    let session = shop.admin(calls::create_sale_session(theme, &plan.session())).await.unwrap().id;
    assert_eq!(kinds().await, [BlockerKind::AlreadyOver, BlockerKind::OutsideThemeDates, BlockerKind::NoListings]);

    shop.admin(calls::edit_sale_session(session, &Plan::of(&[]).session())).await.unwrap();
    let product_id = shop
        .admin(calls::create_product(&ProductInput { title: "Cap".into(), ..Default::default() }))
        .await
        .unwrap()
        .id;
    shop.admin(calls::create_listing(session, &NewListing { product_id, per_buyer_limit: None, skus: None }))
        .await
        .unwrap();
    let refusal = shop.admin(calls::act_on_sale_session(session, Action::Publish)).await.unwrap_err();
    assert_eq!(
        (refusal.code, refusal.detail.unwrap().as_str()),
        (Code::NotPublishable, "the listing \"Cap\" has no SKU")
    );

    assert_eq!(code(shop.admin(calls::delete_product(product_id)).await), Code::WrongState);
    shop.admin(calls::delete_theme(theme)).await.unwrap();
    shop.admin(calls::delete_product(product_id)).await.unwrap();
    assert_eq!(code(shop.admin(calls::sale_session(session)).await), Code::NotFound);
}

#[tokio::test(flavor = "multi_thread")]
async fn copies_are_drafts_with_full_stock_and_the_same_local_times() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan { limit: 3, ..Plan::of(&[5, 6]) }).await;
    shop.order(sale.sku).await;
    let later = SaleSessionCopy { title: "Again".into(), starts_at: "2031-07-01 10:00".into() };
    let session = shop.admin(calls::copy_sale_session(sale.session, &later)).await.unwrap();
    assert_eq!(
        (session.starts_at.to_rfc3339().as_str(), session.ends_at - session.starts_at),
        ("2031-07-01T02:00:00+00:00", TimeDelta::hours(2))
    );
    let listing = shop.admin(calls::listings(session.id)).await.unwrap().items.remove(0);
    let skus = shop.admin(calls::skus(listing.id)).await.unwrap().items;
    assert_eq!((listing.record.state, listing.per_buyer_limit, listing.product_id), (State::Draft, 3, sale.product));
    assert_eq!(
        Vec::from_iter(skus.iter().map(|sku| (sku.record.state, sku.available))),
        [(State::Draft, Some(5)), (State::Draft, Some(6))]
    );
    assert_eq!(
        code(shop.admin(calls::copy_listing(sale.listing, &ListingCopy { sale_session_id: session.id })).await),
        Code::AlreadyExists
    );
    assert_ne!(shop.admin(calls::copy_product(sale.product)).await.unwrap().id, sale.product);

    let day = |month| NaiveDate::from_ymd_opt(2031, month, 1).unwrap();
    let summer =
        ThemeInput { starts_on: day(7), ends_on: day(7), time_zone: "Europe/Berlin".into(), ..Plan::of(&[]).theme() };
    let summer = shop.admin(calls::create_theme(&summer)).await.unwrap().id;
    let midnight = SaleSessionInput {
        starts_at: "2031-07-01 00:00".into(),
        ends_at: "2031-07-01 01:00".into(),
        ..Plan::of(&[]).session()
    };
    let midnight = shop.admin(calls::create_sale_session(summer, &midnight)).await.unwrap().id;
    shop.admin(calls::copy_listing(sale.listing, &ListingCopy { sale_session_id: midnight })).await.unwrap();
    let winter =
        shop.admin(calls::copy_theme(summer, &ThemeCopy { title: "Winter".into(), starts_on: day(12) })).await.unwrap();
    let copy = shop.admin(calls::sale_sessions(winter.id)).await.unwrap().items.remove(0);
    assert_eq!(
        [copy.starts_at.to_rfc3339(), copy.starts_at_local.to_string()],
        ["2031-11-30T23:00:00+00:00", "2031-12-01 00:00:00"]
    );
    assert_eq!(shop.admin(calls::listings(copy.id)).await.unwrap().items.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_input_names_its_field_and_stores_nothing() {
    let shop = Shop::open(1).await;
    let (plan, sale) = (Plan::of(&[5]), shop.sale(Plan::of(&[5])).await);
    async fn field<T: serde::de::DeserializeOwned + Clone + std::fmt::Debug>(shop: &Shop, call: Call<T>) -> String {
        shop.admin(call).await.unwrap_err().field.unwrap()
    }
    let theme = |change: fn(&mut ThemeInput)| {
        let mut theme = plan.theme();
        change(&mut theme);
        field(&shop, calls::edit_theme(sale.theme, &theme))
    };
    assert_eq!(theme(|theme| theme.title = " ".into()).await, "title");
    assert_eq!(theme(|theme| theme.title = "长".repeat(201)).await, "title");
    assert_eq!(theme(|theme| theme.notes = Some("nul\0".into())).await, "notes");
    assert_eq!(theme(|theme| theme.time_zone = "Beijing".into()).await, "time_zone");
    assert_eq!(theme(|theme| theme.ends_on = NaiveDate::MAX).await, "ends_on");
    assert_eq!(theme(|theme| theme.currency = "EUR".parse().unwrap()).await, "currency");

    let backwards = SaleSessionInput { ends_at: "2001-01-01 00:00".into(), ..plan.session() };
    assert_eq!(field(&shop, calls::create_sale_session(sale.theme, &backwards)).await, "ends_at");
    let script = ProductInput {
        title: "Cap".into(),
        images: Some(vec!["/a.png".into(), "javascript:alert(1)".into()]),
        ..Default::default()
    };
    assert_eq!(field(&shop, calls::create_product(&script)).await, "images[1]");

    let product_id = shop.admin(calls::copy_product(sale.product)).await.unwrap().id;
    let listing = |skus| {
        field(
            &shop,
            calls::create_listing(sale.session, &NewListing { product_id, per_buyer_limit: None, skus: Some(skus) }),
        )
    };
    assert_eq!(
        listing(vec![plan.sku("a", 1), NewSku { sale_price: -1, ..plan.sku("b", 1) }]).await,
        "skus[1].sale_price"
    );
    assert_eq!(listing(vec![plan.sku("a", 1), plan.sku(" a", 1)]).await, "skus[1].code");
    assert_eq!(listing(vec![NewSku { stock: None, ..plan.sku("a", 1) }]).await, "skus[0].stock");
    assert_eq!(listing((0..2_001).map(|n| plan.sku(&n.to_string(), 1)).collect()).await, "skus");
    assert_eq!(
        (
            shop.count("select count(*) from listings").await,
            shop.count("select max(version)::bigint from themes").await
        ),
        (1, 1)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn an_edit_of_an_older_version_is_a_conflict() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[5])).await;
    let save = |title: &str| {
        shop.admin(calls::edit_theme(
            sale.theme,
            &ThemeInput { title: title.into(), version: Some(1), ..Plan::of(&[]).theme() },
        ))
    };
    assert_eq!(save("First").await.unwrap().record.version, 2);
    assert_eq!(code(save("Second").await), Code::EditConflict);
    assert_eq!(shop.node(0).send(calls::shop_theme(sale.theme)).await.unwrap().title, "First");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_largest_listing_sells_and_can_be_changed_while_live() {
    let shop = Shop::open(1).await;
    let sale = shop.sale(Plan::of(&[1; 2_000])).await;
    for action in [Action::Pause, Action::Resume] {
        shop.admin(calls::act_on_listing(sale.listing, action)).await.unwrap();
    }
    shop.order(shop.node(0).send(calls::shop_stock(sale.listing)).await.unwrap().skus[1_999].id).await;
    assert_eq!(shop.epoch(&sale).await, 1);
    shop.assert_audit_is_clean().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cdn_can_carry_the_catalogue_but_not_the_time() {
    let shop = Shop::open(2).await;
    let sale = shop.sale(Plan::of(&[5])).await;
    let headers = shop.node(0).exchange(calls::shop_stock(sale.listing)).await.1;
    assert!(headers["cache-control"].to_str().unwrap().starts_with("public, max-age=1"));
    let revalidate = async || {
        let request = reqwest::Client::new().get(format!("{}/v1/listings/{}/stock", shop.nodes[1].url(), sale.listing));
        request
            .header("If-None-Match", format!("\"other\", W/{}", headers["etag"].to_str().unwrap()))
            .send()
            .await
            .unwrap()
            .status()
    };
    assert_eq!(revalidate().await, 304);
    shop.order(sale.sku).await;
    eventually("the other node shows the new stock", async || (revalidate().await == 200).then_some(())).await;
    assert_eq!(shop.node(1).send(calls::shop_stock(sale.listing)).await.unwrap().skus[0].available, Some(4));
    assert_eq!(shop.node(0).exchange(calls::time()).await.1["cache-control"], "no-store");
}

#[tokio::test(flavor = "multi_thread")]
async fn staff_find_products_and_skus_by_words_and_see_each_listing_summed_up() {
    let shop = Shop::open(1).await;
    let sale = shop.draft(&Plan::of(&[5, 7])).await;
    let attributes = Some([("Colour".into(), "Deep Red".into())].into());
    let red = NewSku { attributes, sale_price: 900, ..Plan::of(&[]).sku("X-1", 1) };
    shop.admin(calls::create_sku(sale.listing, &red)).await.unwrap();
    for (search, expected) in [(" ＳＮＥＡＫ ", 1), ("", 1), ("%", 0), ("_", 0), ("\\s", 0), ("sneaker boot", 0)] {
        assert_eq!(shop.admin(calls::products().query("search", search)).await.unwrap().items.len(), expected);
    }
    for (search, expected) in [("red x-", vec!["X-1"]), ("SIZE", vec!["size-42", "size-43"]), ("colour", vec![])] {
        let found = shop.admin(calls::skus(sale.listing).query("search", search)).await.unwrap().items;
        assert_eq!(found.iter().map(|sku| sku.code.as_str()).collect::<Vec<_>>(), expected);
    }
    let Listing { sku_count, lowest_price, highest_price, available, .. } =
        shop.admin(calls::listing(sale.listing)).await.unwrap();
    assert_eq!((sku_count, lowest_price, highest_price, available), (3, Some(900), Some(5_000), Some(13)));
}

#[tokio::test(flavor = "multi_thread")]
async fn staff_see_when_warm_up_is_due_and_how_far_it_has_come() {
    let shop = Shop::open(1).await;
    for (minutes_ahead, warm) in [(60, 0), (5, 1)] {
        let sale = shop.sale(Plan { opens_in: TimeDelta::minutes(minutes_ahead), ..Plan::of(&[5]) }).await;
        let due_at = shop.admin(calls::sale_session(sale.session)).await.unwrap().starts_at - TimeDelta::minutes(10);
        assert_eq!(shop.admin(calls::warm_up(sale.session)).await.unwrap(), WarmUp { due_at, listings: 1, warm });
    }
}
