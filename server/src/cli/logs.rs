//! The log, which goes to standard error.

use std::io::{IsTerminal, stderr};

use tracing_subscriber::EnvFilter;

use crate::infra::settings::LogFormat;

const FILTER: &str = "warn,doorbuster=info,lapin=off,sqlx=error,sqlx_core::pool=off,tokio_cron_scheduler=off";

pub fn start(format: LogFormat) {
    let filter = EnvFilter::try_from_env("DOORBUSTER_LOG").unwrap_or_else(|_| EnvFilter::new(FILTER));
    // The subscriber would report a failed write with `eprintln!`, which panics if standard error is on a full disk.
    let log = tracing_subscriber::fmt().log_internal_errors(false).with_env_filter(filter).with_writer(stderr);
    match format {
        LogFormat::Text => log.with_ansi(stderr().is_terminal()).init(),
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).init(),
    }
}
