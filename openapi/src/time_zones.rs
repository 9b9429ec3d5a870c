//! The server's time zone rules, for clients whose own may be older or newer.

use macro_rules_attribute::apply;

use crate::{Time, answer};

/// The UTC offsets of every time zone, from 5 years ago to 10 years ahead.
#[apply(answer!)]
pub struct TimeZoneRules {
    /// The release of the IANA time zone database, such as `2026f`.
    pub version: String,
    /// The Unix time, in seconds, at which the listed offsets end.
    pub end: i64,
    pub zones: Vec<TimeZoneOffsets>,
}

/// The offsets that some time zones have in common.
#[apply(answer!)]
pub struct TimeZoneOffsets {
    pub names: Vec<String>,
    /// The Unix time, in seconds, from which each of `offsets` applies, in ascending order.
    pub starts: Vec<i64>,
    /// In seconds east of UTC.
    pub offsets: Vec<i32>,
}

impl TimeZoneRules {
    /// Returns the offset in seconds, or `None` if `zone_name` or `time` is not listed.
    pub fn find_offset(&self, zone_name: &str, time: Time) -> Option<i32> {
        let zone = self.zones.iter().find(|zone| zone.names.iter().any(|name| name == zone_name))?;
        let index = zone.starts.partition_point(|&start| start <= time.timestamp()).checked_sub(1)?;
        zone.offsets.get(index).copied().filter(|_| time.timestamp() < self.end)
    }
}
