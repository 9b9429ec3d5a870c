//! Compares this machine's clock with a server's.

use chrono::{TimeDelta, Utc};
use doorbuster_api::Time;

use super::Finding;
use crate::infra::{redis::Redis, settings::Settings};

const MAX_SKEW: TimeDelta = TimeDelta::seconds(2);

/// Only a server time outside the duration of `read_time` counts, so a slow network is not taken for skew.
pub async fn check_skew<E>(
    server: &str,
    read_time: impl Future<Output = Result<Time, E>>,
) -> Result<Option<Finding>, E> {
    let started_at = Utc::now();
    let server_time = read_time.await?;
    let skew = (started_at - server_time).max(server_time - Utc::now());
    Ok((skew > MAX_SKEW).then(|| {
        let direction = if server_time < started_at { "ahead of" } else { "behind" };
        Finding::warning(
            "clock.skew",
            format!("this machine's clock is {} s {direction} that of {server}", skew.num_seconds()),
            "run NTP on every machine; tokens and passes use the nodes' clocks, sales Redis's, and deadlines PostgreSQL's",
        )
    }))
}

/// The Redis checks report a Redis that does not respond.
pub async fn check_redis_skew(settings: &Settings) -> Option<Finding> {
    let redis = Redis::lazy(settings.redis.clone());
    let script = redis::Script::new("return tonumber(redis.call('TIME')[1])");
    let read_time = async {
        let seconds = redis.run(&script.key("doorbuster:doctor:clock")).await.map_err(drop)?;
        Time::from_timestamp_secs(seconds).ok_or(())
    };
    check_skew("Redis", read_time).await.ok()?
}
