//! Detects and logs a full disk under the data directory.

use std::{path::Path, time::Duration};

use nix::sys::statvfs::statvfs;
use tokio_util::task::AbortOnDropHandle;

/// RabbitMQ's default `disk_free_limit`, below which it accepts no reservation.
const MIN_FREE_BYTES: u64 = 50_000_000;
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Returns an error that names the disk if the file system of `directory` has less than [`MIN_FREE_BYTES`] free.
pub fn ensure_free_space(directory: &Path) -> anyhow::Result<()> {
    // Some network file systems report no size at all.
    let Some(statistics) = statvfs(directory).ok().filter(|statistics| statistics.blocks() > 0) else { return Ok(()) };
    let free_bytes = u128::from(statistics.blocks_available()) * u128::from(statistics.fragment_size());
    anyhow::ensure!(
        free_bytes >= MIN_FREE_BYTES.into(),
        "the disk that holds {} is full: {} MB are free, and the servers need {} MB",
        directory.display(),
        free_bytes / 1_000_000,
        MIN_FREE_BYTES / 1_000_000
    );
    Ok(())
}

/// Logs when the disk of `directory` becomes full and when it has space again, until the handle is dropped.
pub fn spawn_monitor(directory: &Path) -> AbortOnDropHandle<()> {
    let directory = directory.to_owned();
    AbortOnDropHandle::new(tokio::spawn(async move {
        let mut was_full = false;
        loop {
            let result = ensure_free_space(&directory);
            match &result {
                Err(error) if !was_full => tracing::error!("{error}"),
                Ok(()) if was_full => tracing::info!("the disk that holds {} has space again", directory.display()),
                _ => {}
            }
            was_full = result.is_err();
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }))
}
