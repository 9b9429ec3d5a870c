//! Checks that the configured servers can run a sale. `doorbuster doctor` and a starting node run the same checks.

mod clock;
mod finding;
mod postgres;
mod rabbitmq;
mod redis;

use std::fmt;

use serde::Serialize;

pub use self::finding::{Finding, Severity};
use crate::infra::{self, settings::Settings};

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// Whether no finding is an error.
    pub ok: bool,
    pub findings: Vec<Finding>,
}

/// Checks all servers concurrently. It changes nothing that a running sale uses.
pub async fn diagnose(settings: &Settings) -> Diagnosis {
    infra::install_tls_provider();
    let (postgres, redis, clock, rabbitmq) = tokio::join!(
        postgres::check(settings),
        redis::check(settings),
        clock::check_redis_skew(settings),
        rabbitmq::check(settings)
    );
    let findings = [postgres, redis, Vec::from_iter(clock), rabbitmq].concat();
    Diagnosis { ok: findings.iter().all(|finding| finding.severity != Severity::Error), findings }
}

/// Logs each warning, and fails with every error.
pub async fn check_before_start(settings: &Settings) -> anyhow::Result<()> {
    let mut errors = Vec::new();
    for finding in diagnose(settings).await.findings {
        match finding.severity {
            Severity::Error => errors.push(finding.to_string()),
            Severity::Warning => tracing::warn!(check = finding.check, "{}; remedy: {}", finding.cause, finding.remedy),
        }
    }
    anyhow::ensure!(errors.is_empty(), "the servers cannot run a sale\n{}", errors.join("\n"));
    Ok(())
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        for finding in &self.findings {
            writeln!(formatter, "{finding}")?;
        }
        formatter.write_str(if self.ok { "The servers can run a sale." } else { "The servers cannot run a sale." })
    }
}
