//! Times, numbers and money as the reader writes them. The browser's `Intl` knows the zones and the habits.

use std::cell::Cell;

use chrono::{NaiveDate, NaiveTime};
use doorbuster_api::{Time, money::Currency};
use js_sys::{Array, Date, Intl, Object, Reflect, wasm_bindgen::JsValue};

use crate::{Language, t, tf};

type Options<'a> = &'a [(&'a str, &'a str)];

const DAY: Options = &[("year", "numeric"), ("month", "short"), ("day", "numeric")];
const MINUTE: Options = &[("hour", "2-digit"), ("minute", "2-digit"), ("hourCycle", "h23")];
const SECOND: Options = &[("second", "2-digit")];
const ZONE: Options = &[("timeZoneName", "short")];

/// Returns the `timeZone` option for `Intl`, such as `-07:00`, that stands for a named zone at a time.
type ZoneResolver = fn(&str, Time) -> String;

thread_local! {
    static ZONE_RESOLVER: Cell<Option<ZoneResolver>> = const { Cell::new(None) };
}

/// Replaces the browser's rules for named zones.
pub fn set_zone_resolver(resolver: ZoneResolver) {
    ZONE_RESOLVER.set(Some(resolver));
}

fn locale() -> Array {
    Array::of1(&Language::current().tag().into())
}

fn object(options: &[Options]) -> Object {
    let object = Object::new();
    for (name, value) in options.iter().copied().flatten() {
        Reflect::set(&object, &(*name).into(), &(*value).into()).ok();
    }
    object
}

fn moment(time: Time, zone: Option<&str>, options: &[Options]) -> String {
    let options = object(options);
    if let Some(zone) = zone {
        let zone = ZONE_RESOLVER.get().map_or_else(|| zone.to_owned(), |resolve_zone| resolve_zone(zone, time));
        Reflect::set(&options, &"timeZone".into(), &zone.into()).ok();
    }
    let date = Date::new(&(time.timestamp_millis() as f64).into());
    // Built through `Reflect`, so that a zone which this browser does not know is no exception.
    let constructor = Intl::DateTimeFormat::new(&Array::new(), &Object::new()).constructor();
    let format = Reflect::construct(&constructor, &Array::of2(&locale(), &options)).map(Intl::DateTimeFormat::from);
    let text = format.and_then(|format| format.format().call1(&JsValue::NULL, &date));
    text.ok().and_then(|text| text.as_string()).unwrap_or_else(|| date.to_iso_string().into())
}

/// `Jan 5, 2030, 10:00 GMT+8`. Without a zone, it is in the browser's.
pub fn time(time: Time, zone: Option<&str>) -> String {
    moment(time, zone, &[DAY, MINUTE, ZONE])
}

/// `Jan 5, 2030, 10:00:07 GMT+8`.
pub fn exact_time(time: Time, zone: Option<&str>) -> String {
    moment(time, zone, &[DAY, MINUTE, SECOND, ZONE])
}

/// `10:00`.
pub fn time_of_day(time: Time, zone: Option<&str>) -> String {
    moment(time, zone, &[MINUTE])
}

/// `Jan 5`.
pub fn day_of(time: Time, zone: Option<&str>) -> String {
    moment(time, zone, &[&DAY[1..]])
}

/// `Jan 5, 2030`.
pub fn date(date: NaiveDate) -> String {
    moment(date.and_time(NaiveTime::MIN).and_utc(), Some("UTC"), &[DAY])
}

/// The browser's IANA zone, such as `Asia/Shanghai`.
pub fn own_zone() -> String {
    let options = Intl::DateTimeFormat::new(&locale(), &Object::new()).resolved_options();
    Reflect::get(&options, &"timeZone".into()).ok().and_then(|zone| zone.as_string()).unwrap_or_else(|| "UTC".into())
}

/// The time on this device's clock, which may be wrong.
pub fn now() -> Time {
    Time::from_timestamp_millis(Date::now() as i64).unwrap_or_default()
}

/// The two largest units: `2 h 5 min`.
pub fn duration(seconds: i64) -> String {
    let seconds = seconds.max(0);
    let units = [
        (seconds / 86_400, t("d", "天")),
        (seconds / 3_600 % 24, t("h", "小时")),
        (seconds / 60 % 60, t("min", "分钟")),
        (seconds % 60, t("s", "秒")),
    ];
    let shown = units.iter().skip_while(|(count, _)| *count == 0).take(2).filter(|(count, _)| *count > 0);
    let shown: Vec<_> = shown.map(|(count, unit)| format!("{count} {unit}")).collect();
    if shown.is_empty() { tf!("0 s", "0 秒") } else { shown.join(" ") }
}

fn figure(value: JsValue, options: Options) -> String {
    let format = Intl::NumberFormat::new(&locale(), &object(&[options])).format();
    format.call1(&JsValue::NULL, &value).ok().and_then(|text| text.as_string()).unwrap_or_default()
}

/// `12,345`.
pub fn number(value: i64) -> String {
    figure((value as f64).into(), &[])
}

/// `12.3K`, or `1.2万`.
pub fn compact(value: f64) -> String {
    figure(value.into(), &[("notation", "compact"), ("maximumFractionDigits", "1")])
}

/// 0.125 is `12.5%`.
pub fn percent(share: f64) -> String {
    figure(share.into(), &[("style", "percent"), ("maximumFractionDigits", "1")])
}

/// `$1,299.00`.
pub fn money(minor_units: i64, currency: Currency) -> String {
    let decimals = currency.decimals().to_string();
    let options = [
        ("style", "currency"),
        ("currency", currency.code()),
        ("minimumFractionDigits", &decimals),
        ("maximumFractionDigits", &decimals),
    ];
    // As text, so that no digit is rounded away.
    figure(currency.amount_text(minor_units).into(), &options)
}
