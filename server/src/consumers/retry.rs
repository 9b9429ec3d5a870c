//! Retries a consumer's transient errors, and isolates the items that cause a permanent one.

use std::time::Duration;

use doorbuster_api::problem::Code;

use crate::{
    infra::{pulse::Pulse, tasks::catch_panic},
    model::Result,
};

const RETRY_DELAY: Duration = Duration::from_millis(200);

/// Repeats `attempt` while a server is unavailable, and returns any other error or a panic. It holds the messages
/// meanwhile, because each requeue would count against their delivery limit.
pub async fn retry_transient_errors<T, Attempt>(pulse: &Pulse, attempt: impl Fn() -> Attempt) -> Result<T>
where
    Attempt: Future<Output = Result<T>>,
{
    let mut is_logged = false;
    loop {
        match catch_panic(pulse.attend(attempt())).await.flatten() {
            Err(error) if error.code == Code::Unavailable => {
                if !std::mem::replace(&mut is_logged, true) {
                    tracing::warn!("messages wait for the database: {error}");
                }
            }
            result => return result,
        }
        tokio::time::sleep(RETRY_DELAY).await;
    }
}

/// Runs `process` on all `items`, and after a permanent error on each item alone. Returns each slice with its result,
/// in order. `process` must be idempotent.
pub async fn process_batch<'a, Item, T, Attempt>(
    pulse: &Pulse,
    items: &'a [Item],
    process: impl Fn(&'a [Item]) -> Attempt,
) -> Vec<(&'a [Item], Result<T>)>
where
    Attempt: Future<Output = Result<T>>,
{
    let result = retry_transient_errors(pulse, || process(items)).await;
    if result.is_ok() || items.len() <= 1 {
        return vec![(items, result)];
    }
    let mut results = Vec::new();
    for item in items.chunks(1) {
        results.push((item, retry_transient_errors(pulse, || process(item)).await));
    }
    results
}
