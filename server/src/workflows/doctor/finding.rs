//! One problem that a check found in a server's configuration.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// A node cannot sell, or cannot keep a guarantee. It does not start.
    Error,
    /// A node starts, and logs the finding.
    Warning,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub severity: Severity,
    /// A stable identifier of the check, such as `postgres.fsync`.
    pub check: &'static str,
    pub cause: String,
    pub remedy: String,
}

impl Finding {
    pub fn error(check: &'static str, cause: impl fmt::Display, remedy: impl fmt::Display) -> Self {
        Self { severity: Severity::Error, check, cause: cause.to_string(), remedy: remedy.to_string() }
    }

    pub fn warning(check: &'static str, cause: impl fmt::Display, remedy: impl fmt::Display) -> Self {
        Self { severity: Severity::Warning, ..Self::error(check, cause, remedy) }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} [{}]: {}\n  remedy: {}", self.severity, self.check, self.cause, self.remedy)
    }
}
