//! The `[key=value]` fields of a log line, read only when something asks for them.

use std::borrow::Cow;

use sigtag_proto::LogLine;

use crate::scan;

pub trait LogFields {
    /// Each key and value, without their quotes and escapes.
    fn each_field(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)>;

    /// The value of the first field called `key`.
    fn field(&self, key: &str) -> Option<Cow<'_, str>> {
        self.each_field().find(|(name, _)| name == key).map(|(_, value)| value)
    }
}

impl LogFields for LogLine<'_> {
    fn each_field(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        let mut rest: &str = &self.fields;
        std::iter::from_fn(move || {
            loop {
                let (key, after_key) = token(scan::split_near(b'[', rest)?.1, b'=');
                rest = after_key;
                if let Some(value) = after_key.strip_prefix('=') {
                    let (value, after_value) = token(value, b']');
                    rest = after_value;
                    return Some((key, value));
                }
            }
        })
    }
}

/// Splits off a JSON string, or bare text up to `stop` or a closing bracket. A cut line ends either.
#[inline]
pub fn token(text: &str, stop: u8) -> (Cow<'_, str>, &str) {
    if !text.starts_with('"') {
        let (bare, rest) = text.split_at(memchr::memchr2(stop, b']', text.as_bytes()).unwrap_or(text.len()));
        return (bare.into(), rest);
    }
    match scan::closing_quote(text.as_bytes(), 1) {
        Some((end, escaped)) => (scan::text(&text[1..end], escaped), &text[end + 1..]),
        None => (scan::text(&text[1..], true), ""),
    }
}
