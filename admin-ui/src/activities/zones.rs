//! Time zones by the server's rules, which the browser's may differ from, and suggestions of zones and currencies.

use std::cell::RefCell;

use chrono::{FixedOffset, NaiveDateTime, Timelike};
use doorbuster_api::{Time, calls, time_zones::TimeZoneRules};
use doorbuster_ui_kit::{Load, format, send};
use leptos::{
    prelude::*,
    wasm_bindgen::{JsCast, JsValue},
    web_sys::js_sys::{self, Array, Date, Function, Object, Reflect},
};

const RELOAD_INTERVAL_MS: u32 = 3_600_000;

thread_local! {
    static RULES: RefCell<Option<TimeZoneRules>> = const { RefCell::new(None) };
}

/// Renders `content` once the server's rules are loaded.
pub fn render_with_zone_rules(content: impl Fn() -> AnyView + Send + Sync + 'static) -> AnyView {
    format::set_zone_resolver(resolve_zone);
    let rules = Load::new(|| async { send(calls::list_time_zones()).await.map(|rules| RULES.set(Some(rules))) });
    rules.poll(RELOAD_INTERVAL_MS).view(move |()| content())
}

/// Returns the offset of `zone` at `time`, such as `-07:00`, or `zone` itself where the server lists none.
fn resolve_zone(zone: &str, time: Time) -> String {
    match RULES.with_borrow(|rules| FixedOffset::east_opt(rules.as_ref()?.find_offset(zone, time)?)) {
        Some(offset) if offset.local_minus_utc() == 0 => "UTC".to_owned(),
        Some(offset) => offset.to_string(),
        None => zone.to_owned(),
    }
}

/// Calls a method through `Reflect`, so that what this browser lacks is no exception.
fn call(target: &JsValue, method: &str, arguments: &[JsValue]) -> Option<JsValue> {
    let method: Function = Reflect::get(target, &method.into()).ok()?.dyn_into().ok()?;
    method.apply(target, &arguments.iter().collect()).ok()
}

/// A `<datalist>` of every `timeZone` or `currency`, with that word as its id.
pub fn suggestions(kind: &'static str) -> AnyView {
    let intl = Reflect::get(&js_sys::global(), &"Intl".into()).unwrap_or_default();
    let values =
        call(&intl, "supportedValuesOf", &[kind.into()]).map(|values| Array::from(&values)).unwrap_or_default();
    let options = values.iter().map(|value| view! { <option value=value.as_string()></option> });
    view! { <datalist id=kind>{options.collect_view()}</datalist> }.into_any()
}

/// What the clocks in a zone show now, to the minute.
pub fn local_now(zone: &str) -> NaiveDateTime {
    let options = Object::new();
    Reflect::set(&options, &"timeZone".into(), &resolve_zone(zone, format::now()).into()).ok();
    // Swedish writes a time as ISO 8601 does.
    let text =
        call(&Date::new_0(), "toLocaleString", &["sv-SE".into(), options.into()]).and_then(|text| text.as_string());
    let now = text.and_then(|text| text.replace(' ', "T").parse().ok()).unwrap_or_else(|| format::now().naive_utc());
    now.with_second(0).unwrap_or(now)
}
