//! Shapes that people write more than one way.

use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Unit};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use sigtag_proto::{Millis, time};
use sigtag_tagger::manifest::suggestion;

/// A mapping that may be written as its main field alone.
pub trait Short: DeserializeOwned {
    const MAIN: &str;

    fn from_value(value: Value) -> serde_json::Result<Self> {
        serde_json::from_value(if value.is_string() { serde_json::json!({ Self::MAIN: value }) } else { value })
    }
}

pub fn short<'de, D: Deserializer<'de>, T: Short + Default>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input)?.map_or(Ok(T::default()), |value| T::from_value(value).map_err(D::Error::custom))
}

pub fn each_short<'de, D: Deserializer<'de>, T: Short>(input: D) -> Result<Vec<T>, D::Error> {
    let values: Option<Vec<Value>> = Option::deserialize(input)?;
    values.into_iter().flatten().map(|value| T::from_value(value).map_err(D::Error::custom)).collect()
}

/// Writes an item that has only its main field as that field.
pub fn write_each_short<S: Serializer, T: Short + Serialize>(items: &[T], output: S) -> Result<S::Ok, S::Error> {
    output.collect_seq(items.iter().map(|item| match serde_json::to_value(item).unwrap_or_default() {
        Value::Object(mut fields) if fields.len() == 1 && fields.contains_key(T::MAIN) => fields[T::MAIN].take(),
        other => other,
    }))
}

pub fn one_or_many<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(input)? {
        Value::Null => Ok(Vec::new()),
        Value::String(one) => Ok(vec![one]),
        many => serde_json::from_value(many).map_err(D::Error::custom),
    }
}

/// One of a few words, in any letter case.
pub fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<Option<T>, D::Error> {
    let read = |word: String| serde_json::from_value(Value::String(word));
    let word: Option<String> = Option::deserialize(input)?;
    word.map(|word| read(word.to_uppercase()).or_else(|_| read(word.to_lowercase())).map_err(D::Error::custom))
        .transpose()
}

/// Reads YAML or JSON. A mistake names its line and, for a misspelt word, the nearest right one.
pub fn read<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let options = serde_saphyr::options! { with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let error = error.to_string();
        let Some((wrong, known)) = error.split_once("expected").filter(|_| error.contains("unknown")) else {
            return error;
        };
        let words = known.split(|letter: char| !letter.is_alphanumeric() && !"_.".contains(letter));
        let advice = suggestion(wrong.split('`').nth(1).unwrap_or_default(), words);
        format!("{error}{advice}")
    })
}

/// A length of time, written like `90m` or `2d`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Length(pub Millis);

impl TryFrom<String> for Length {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let total = |span: Span| span.total((Unit::Millisecond, SpanRelativeTo::days_are_24_hours()));
        let millis = text.parse().and_then(total).ok().filter(|millis| *millis >= 0.0);
        millis
            .map(|millis| Self(millis as Millis))
            .ok_or(format!("{text:?} is no length of time: write it like 15m or 2d"))
    }
}

impl From<Length> for String {
    fn from(length: Length) -> Self {
        format!("{:#}", jiff::SignedDuration::from_millis(length.0))
    }
}

/// A time. Without a zone it is in UTC.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Time(pub Millis);

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        time::parse(&text, &TimeZone::UTC)
            .map(Self)
            .map_err(|error| format!("{error}; write it like 2026-05-21T10:04:00Z"))
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        time::rfc3339(time.0)
    }
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
