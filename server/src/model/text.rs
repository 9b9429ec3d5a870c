//! Checks on values that people type. Each error names its field.

use std::{fmt::Display, ops::RangeInclusive};

use doorbuster_api::orders::Address;
use unicode_normalization::UnicodeNormalization;

use super::{Error, Result};

pub const MAX_TITLE_CHARS: usize = 200;
pub const MAX_PROSE_CHARS: usize = 10_000;
pub const MAX_URL_CHARS: usize = 2_000;

/// Trimmed text on one line, not empty.
pub fn line<'a>(field: &str, text: &'a str, max_chars: usize) -> Result<&'a str> {
    optional_line(field, Some(text), max_chars)?.ok_or_else(|| Error::invalid(field, "must not be empty"))
}

/// Like [`line`], but an empty form field counts as absent.
pub fn optional_line<'a>(field: &str, text: Option<&'a str>, max_chars: usize) -> Result<Option<&'a str>> {
    let text = prose(field, text, max_chars)?;
    if text.contains(['\n', '\r']) {
        return Err(Error::invalid(field, "must be one line"));
    }
    Ok(Some(text).filter(|text| !text.is_empty()))
}

/// Trimmed text of any number of lines, possibly empty.
pub fn prose<'a>(field: &str, text: Option<&'a str>, max_chars: usize) -> Result<&'a str> {
    let text = text.unwrap_or_default().trim();
    if text.chars().count() > max_chars {
        return Err(Error::invalid(field, format!("must be at most {max_chars} characters")));
    }
    if text.chars().any(|c| c.is_control() && !matches!(c, '\n' | '\r' | '\t')) {
        return Err(Error::invalid(field, "must not contain control characters"));
    }
    Ok(text)
}

pub fn within<T: PartialOrd + Display>(field: &str, value: T, range: RangeInclusive<T>) -> Result<T> {
    if range.contains(&value) {
        return Ok(value);
    }
    Err(Error::invalid(field, format!("must be from {} to {}, not {value}", range.start(), range.end())))
}

/// Makes spellings that look alike equal, such as the full-width letters and digits of a Chinese keyboard.
pub fn fold(text: &str) -> String {
    text.trim().nfkc().flat_map(char::to_lowercase).collect()
}

/// The words of the parameter `search`.
pub fn search_words(search: Option<&str>) -> Result<Vec<String>> {
    let search = optional_line("search", search, MAX_TITLE_CHARS)?.unwrap_or_default();
    Ok(fold(search).split_whitespace().map(str::to_owned).collect())
}

/// All or part of a phone number, without the marks that people group it with.
pub fn ungrouped(text: &str) -> String {
    let mut number = fold(text);
    number.retain(|c| !c.is_whitespace() && !"-.()‐‑–".contains(c));
    number
}

/// A whole phone number, as it is stored.
pub fn phone(field: &str, text: &str) -> Result<String> {
    let number = ungrouped(text);
    let digits = number.trim_prefix('+');
    if !(5..=15).contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Error::invalid(field, "must be 5 to 15 digits, optionally after +"));
    }
    Ok(number)
}

/// A shipping address, as it is stored.
pub fn address(typed: &Address, needs_phone: bool) -> Result<Address> {
    let has_phone = needs_phone || !typed.phone.trim().is_empty();
    let address = Address {
        recipient: line("recipient", &typed.recipient, MAX_TITLE_CHARS)?.to_owned(),
        phone: if has_phone { phone("phone", &typed.phone)? } else { String::new() },
        address: prose("address", Some(&typed.address), 1_000)?.to_owned(),
    };
    if address.address.is_empty() {
        return Err(Error::invalid("address", "must not be empty"));
    }
    Ok(address)
}

/// Any other kind, such as `javascript:`, would not stay text in a link.
pub fn web_url(field: &str, typed: &str) -> Result<url::Url> {
    let url = url::Url::parse(line(field, typed, MAX_URL_CHARS)?).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| Error::invalid(field, "must look like https://shop.example/page"))
}
