//! Buyers who sign up through the API, and whose tokens are presented again after later sign-ups.

use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::desk::Desk;
use crate::nodes::SERVING;

const SIGN_UP_INTERVAL: Duration = Duration::from_millis(400);

/// Signs up one buyer at a time, on each node in turn, until `stop` is cancelled.
pub async fn sign_up_buyers(desk: &Desk, stop: &CancellationToken) {
    for index in (0..).take_while(|_| !stop.is_cancelled()) {
        if let Some(new_session) = desk.sign_up(index % SERVING, format!("buyer-{index}")).await {
            for session in desk.select_sessions_to_test(&new_session) {
                desk.use_token((index + 1) % SERVING, &session, false).await;
            }
        }
        sleep(SIGN_UP_INTERVAL).await;
    }
}

/// Presents the access token and the refresh token of every sign-up once.
pub async fn use_all_tokens(desk: &Desk) {
    let sessions = desk.sessions.lock().clone();
    for (index, session) in sessions.iter().enumerate() {
        for is_refresh_token in [false, true] {
            desk.use_token(index % SERVING, session, is_refresh_token).await;
        }
    }
}
