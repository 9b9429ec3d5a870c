//! Settings, connections and task plumbing. Nothing here knows what a sale is.

pub mod amqp;
pub mod batcher;
pub mod board;
pub mod breaker;
pub mod commit_barrier;
pub mod continuity;
pub mod database;
pub mod permit_pool;
pub mod pulse;
pub mod redis;
pub mod session;
pub mod settings;
pub mod sheets;
pub mod signer;
pub mod tasks;

/// Chooses aws-lc for every TLS connection. Call it before making any.
pub fn install_tls_provider() {
    // An error only says that an earlier call did it.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
}
