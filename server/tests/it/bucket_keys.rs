//! The Redis key of a shared bucket does not depend on the compiler or the platform.

use std::{sync::Arc, time::Duration};

use doorbuster::{
    infra::{
        redis::Redis,
        settings::{Settings, Sources},
    },
    limits::{Limits, Target},
};
use doorbuster_api::{
    bans::Effect,
    ids::{AccountId, ListingId, RuleId},
    limits::RouteGroup,
};
use sqlx::PgPool;

use crate::harness::{PrivateRedis, SECRET, stack};

/// Computed by a separate implementation of SipHash-1-3, from the encoding in `limits/encoding.rs`.
const EXPECTED_SUFFIXES: [&str; 5] = [
    "{b1}77907ad6509dfe45",
    "{b2}f0edb2fa87c473ea",
    "{b0}abc26c9da91281e8",
    "{b3}cdd35386bf1c805b",
    "{b2}ee3e6327038116d2",
];
const INTERVAL: Duration = Duration::from_secs(3_600);

#[tokio::test(flavor = "multi_thread")]
async fn bucket_keys_match_fixed_vectors() {
    let server = PrivateRedis::start().await;
    let addresses = &stack().addresses;
    let settings = Settings::load(Sources { overrides: addresses.settings(SECRET), ..Sources::default() }).unwrap();
    let redis = Arc::new(Redis::connect(server.url.parse().unwrap()).await.unwrap());
    let limits = Limits::new(PgPool::connect_lazy(&addresses.database_url).unwrap(), redis, &settings, "vectors");
    let parse_network = |text: &str| Target::Network(text.parse().unwrap());

    limits.ration("挑战", 2, INTERVAL).await.unwrap();
    limits.ration([1_i64, -2, 3], 2, INTERVAL).await.unwrap();
    limits.ration((Effect::Ban, Target::Account(AccountId(7))), 2, INTERVAL).await.unwrap();
    limits.ration((Effect::Throttle, parse_network("192.0.2.1/32")), 2, INTERVAL).await.unwrap();
    let network = Some(parse_network("2001:db8::/64"));
    let rule_key = (RuleId(5), RouteGroup::SignIns, None::<AccountId>, network, Some(ListingId(9)), Some("mei"));
    limits.ration(rule_key, 2, INTERVAL).await.unwrap();

    let mut keys: Vec<String> = server.command("KEYS *").await.unwrap();
    let mut expected_keys = EXPECTED_SUFFIXES.map(|suffix| format!("doorbuster:vectors:bucket:{suffix}"));
    keys.sort();
    expected_keys.sort();
    assert_eq!(keys, expected_keys);
}
