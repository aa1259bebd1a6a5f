//! The published schema, and the one place that converts between it and the model.

use prost::Message;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Report, Source};

mod v1 {
    include!(concat!(env!("OUT_DIR"), "/sigtag.v1.rs"));
}

/// The JSON Schema of a report.
pub const JSON_SCHEMA: &str = include_str!("../schema/report.schema.json");

/// The sources for which the schema has a field, in its order. Every report lists them, whatever its catalogue.
pub const LISTED_SOURCES: [Source; 5] =
    [Source::Metrics, Source::Logs, Source::declared("slow_query"), Source::declared("topsql"), Source::Events];

#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error("it is no protobuf report: {0}")]
    Protobuf(#[from] prost::DecodeError),
    #[error("it is no sigtag.v1 report: {0}")]
    Fields(#[from] serde_json::Error),
}

/// The model and the schema have the same fields under the same names, so serde maps one onto the other.
fn convert<T: DeserializeOwned>(from: &impl Serialize) -> Result<T, serde_json::Error> {
    serde_json::from_value(serde_json::to_value(from)?)
}

impl Report {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a report has only text keys")
    }

    pub fn to_protobuf(&self) -> Vec<u8> {
        convert::<v1::Report>(self).expect("the schema has a field for all of the model").encode_to_vec()
    }

    /// Reads either encoding. No protobuf report begins with a brace.
    pub fn decode(bytes: &[u8]) -> Result<Self, WireError> {
        match bytes {
            [b'{', ..] => Ok(serde_json::from_slice(bytes)?),
            _ => Ok(convert(&v1::Report::decode(bytes)?)?),
        }
    }
}
