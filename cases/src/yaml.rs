//! Reads YAML, and adapts serde to the values that people write in more than one way.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;
use serde_saphyr::Error::{SerdeUnknownField, SerdeUnknownVariant};
use serde_with::formats::PreferMany;
use serde_with::{DefaultOnNull, DeserializeAs, OneOrMany, Same, SerializeAs, serde_conv};
use sigtag_formats::time;
use sigtag_proto::{Millis, Timestamp, suggestion};

/// Reads YAML or JSON. A mistake names its line and, for a misspelt word, the nearest right one.
pub fn read<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let options = serde_saphyr::options! { with_snippet: false };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| match &error {
        SerdeUnknownField { field: word, expected, .. } | SerdeUnknownVariant { variant: word, expected, .. } => {
            format!("{error}{}", suggestion(word, expected))
        }
        _ => error.to_string(),
    })
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A list, one name alone, or nothing.
pub type Names = DefaultOnNull<OneOrMany<Same, PreferMany>>;

serde_conv!(pub Length, Millis, |length: &Millis| written_length(*length), |text: String| read_length(&text));

serde_conv!(pub UtcTime, Timestamp, |time: &Timestamp| *time, |text: String| {
    let millis = time::parse(&text, &jiff::tz::TimeZone::UTC);
    millis.map(Timestamp::from_millis).map_err(|error| format!("{error}; write it like 2026-05-21T10:04:00Z"))
});

/// Such as `1h 30m`.
pub fn written_length(length: Millis) -> String {
    format!("{:#}", jiff::SignedDuration::from_millis(length))
}

/// Unlike a span on the command line it may be zero, as the history of a cold start is.
fn read_length(text: &str) -> Result<Millis, String> {
    if text.parse::<jiff::Span>().is_ok_and(|span| span.is_zero()) { Ok(0) } else { time::span_with_unit(text) }
}

/// One of a few words, in any letter case.
pub fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<Option<T>, D::Error> {
    let read = |word: String| -> Result<T, D::Error> { T::deserialize(word.into_deserializer()) };
    let word: Option<String> = Option::deserialize(input)?;
    word.map(|word| read(word.to_uppercase()).or_else(|_| read(word.to_lowercase()))).transpose()
}

/// A mapping that may be written as its main field alone.
pub trait HasMainField {
    const MAIN_FIELD: &str;
}

/// Reads and writes a [`HasMainField`]. An untagged enum would do, but its errors name neither line nor field.
pub struct TextOrMapping<T>(PhantomData<T>);

/// A list of such mappings, or nothing.
pub type Items<T> = DefaultOnNull<Vec<TextOrMapping<T>>>;

impl<'de, T: HasMainField + Deserialize<'de>> de::Visitor<'de> for TextOrMapping<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a text or a mapping")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        T::deserialize(json!({ T::MAIN_FIELD: text })).map_err(E::custom)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, fields: A) -> Result<T, A::Error> {
        T::deserialize(MapAccessDeserializer::new(fields))
    }
}

impl<'de, T: HasMainField + Deserialize<'de>> DeserializeAs<'de, T> for TextOrMapping<T> {
    fn deserialize_as<D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
        input.deserialize_any(Self(PhantomData))
    }
}

impl<T: HasMainField + Serialize> SerializeAs<T> for TextOrMapping<T> {
    fn serialize_as<S: Serializer>(mapping: &T, output: S) -> Result<S::Ok, S::Error> {
        match json!(mapping).as_object() {
            Some(fields) if fields.keys().eq([T::MAIN_FIELD]) => fields[T::MAIN_FIELD].serialize(output),
            _ => mapping.serialize(output),
        }
    }
}
