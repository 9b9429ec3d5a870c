//! A node in its own process, whose memory and log a test can read.

use std::{fs, net::SocketAddr, path::PathBuf};

use tokio::process::Child;

use crate::harness::{
    SECRET, Shop,
    program::{self, doorbuster, with_settings},
    scratch_dir,
};

pub struct NodeProcess {
    pub url: String,
    pub address: SocketAddr,
    log_path: PathBuf,
    process: Child,
}

impl NodeProcess {
    pub async fn start(shop: &Shop, extra_settings: &[(&'static str, &str)]) -> Self {
        let mut settings = shop.addresses.settings(SECRET);
        settings.extend(extra_settings.iter().map(|&(name, value)| (name, value.to_owned())));
        let log_path = scratch_dir().join("log");
        let mut command = with_settings(doorbuster("serve --listen 127.0.0.1:0"), &settings);
        // Freed memory then leaves the resident set at once.
        command.env("MIMALLOC_PURGE_DELAY", "0").stderr(fs::File::create(&log_path).unwrap());
        let (process, output) = program::start(command, "serving at").await;
        let url = output.split("serving at").nth(1).unwrap().trim().to_owned();
        let address = url.split("//").nth(1).unwrap().trim_end_matches('/').parse().unwrap();
        Self { url, address, log_path, process }
    }

    pub fn read_log(&self) -> String {
        fs::read_to_string(&self.log_path).unwrap()
    }

    /// Excludes the pages of the executable.
    pub fn measure_heap_bytes(&self) -> i64 {
        self.read_status_bytes("RssAnon:")
    }

    pub fn measure_peak_bytes(&self) -> i64 {
        self.read_status_bytes("VmHWM:")
    }

    fn read_status_bytes(&self, field: &str) -> i64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id().unwrap())).unwrap();
        let kibibytes = status.split_once(field).unwrap().1.split_whitespace().next().unwrap();
        kibibytes.parse::<i64>().unwrap() * 1_024
    }
}
