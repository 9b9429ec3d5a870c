//! Times as staff type them, in a theme's zone.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDateTime, SubsecRound, TimeDelta};
use doorbuster_api::Time;
use jiff::{
    Timestamp,
    tz::{AmbiguousOffset, Offset, TimeZone},
};

use super::time_zone_rules::Rules;
use crate::model::{Error, Result, text};

pub const YEARS: std::ops::RangeInclusive<i32> = 2000..=2200;

pub struct Zone(TimeZone);

impl Zone {
    /// In IANA's spelling.
    pub fn name(&self) -> String {
        self.0.iana_name().unwrap_or("UTC").to_owned()
    }

    pub fn to_local_time(&self, time: Time) -> NaiveDateTime {
        time.naive_utc() + TimeDelta::seconds(self.0.to_offset(to_timestamp(time)).seconds().into())
    }
}

/// Saturates at jiff's maximum, the year 9999.
fn to_timestamp(time: Time) -> Timestamp {
    Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX)
}

pub fn zone(name: &str) -> Result<Zone> {
    let zone = Rules::load().find_zone(name.trim());
    zone.map(Zone).ok_or_else(|| Error::invalid("time_zone", "must be an IANA zone, such as Asia/Shanghai"))
}

/// Reads a time with an offset, or a local one. The gate's clock counts milliseconds, so finer parts are dropped.
pub fn parse(field: &str, typed: &str, zone: &Zone) -> Result<Time> {
    // Only year-first dates are taken: 01/02/2030 means different days in different countries.
    let typed = text::fold(typed).to_uppercase().replace('/', "-").replacen(' ', "T", 1);
    let formats = ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M"];
    let with_offset = formats.iter().find_map(|format| DateTime::parse_from_str(&typed, &format!("{format} %#z")).ok());
    let local = formats.iter().find_map(|format| NaiveDateTime::parse_from_str(&typed, format).ok());
    let time = match (with_offset, local) {
        (Some(time), _) if YEARS.contains(&time.year()) => time.to_utc(),
        (_, Some(local)) if YEARS.contains(&local.year()) => resolve(field, local, zone)?,
        _ => {
            let detail = "must be a time such as 2030-01-05 10:00 (in the theme's zone) or 2030-01-05T02:00:00Z, from 2000 to 2200";
            return Err(Error::invalid(field, detail));
        }
    };
    Ok(time.trunc_subsecs(3))
}

/// The one moment at which the zone's clocks show `local`.
pub fn resolve(field: &str, local: NaiveDateTime, zone: &Zone) -> Result<Time> {
    let apply_offset = |offset: Offset| {
        let offset = FixedOffset::east_opt(offset.seconds()).expect("a zone's offset is less than a day");
        DateTime::<FixedOffset>::from_naive_utc_and_offset(local - offset, offset)
    };
    let civil_time = Offset::UTC.to_datetime(to_timestamp(local.and_utc()));
    let zone_name = zone.name();
    let (detail, moments) = match zone.0.to_ambiguous_timestamp(civil_time).offset() {
        AmbiguousOffset::Unambiguous { offset } => return Ok(apply_offset(offset).to_utc()),
        AmbiguousOffset::Gap { .. } => {
            (format!("{local} does not exist in {zone_name}: the clocks skip it"), Vec::new())
        }
        AmbiguousOffset::Fold { before, after } => {
            let [first, second] = [before, after].map(|offset| apply_offset(offset).to_rfc3339());
            (format!("{local} happens twice in {zone_name}; write {first} or {second}"), vec![first, second])
        }
    };
    Err(Error::invalid(field, detail).with(|problem| problem.moments = Some(moments)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_berlin(typed: &str) -> Result<String> {
        parse("starts_at", typed, &zone(" europe/berlin")?).map(|time| time.to_rfc3339())
    }

    #[test]
    fn p9_a_local_time_takes_the_offset_of_its_own_day() {
        assert_eq!(in_berlin("2030-12-24 00:00").unwrap(), "2030-12-23T23:00:00+00:00");
        assert_eq!(in_berlin("2030-07-01 00:00").unwrap(), "2030-06-30T22:00:00+00:00");
        assert!(in_berlin("2030-03-31 02:30").unwrap_err().to_string().contains("does not exist"));
        assert!(in_berlin("2030-10-27 02:30").unwrap_err().to_string().contains("happens twice"));
    }

    #[test]
    fn usual_spellings_give_the_same_time() {
        for typed in [
            "2030-01-05T10:00",
            " 2030/1/5 10:00:00",
            "2030-01-05t09:00:00z",
            "2030-01-05 17:00 +08:00",
            "2030-01-05T09:00Z",
        ] {
            assert_eq!(in_berlin(typed).unwrap(), "2030-01-05T09:00:00+00:00", "{typed}");
        }
        for typed in ["01/05/2030 10:00", "1/5/30 10:00", "2030-01-05", "soon"] {
            assert!(in_berlin(typed).is_err(), "{typed}");
        }
    }
}
