//! What a query gives back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sigtag_proto::Millis;
use sigtag_proto::time::{self, rfc3339};

use super::Trace;
use super::contract::{Contract, facet};
use crate::records::Gap;
use crate::time::Window;
use crate::units::significant;

/// A row carries its own time, as `at` or as `start` and `end`. Users' text is only under the key `excerpt`.
pub type Row = Map<String, Value>;

facet!(
    /// `empty`: all was there to look at, and it held nothing. `partial_with_error`: the channel or a part of the
    /// window is lacking. `failed`: there was nothing to look at. `skipped`: a plan's step that did not run.
    Status { Ok, Empty, PartialWithError, Failed, Skipped }
);

/// Why an answer is not whole.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Trouble {
    pub code: String,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub cluster: String,
    pub status: Status,
    pub query_contract: Contract,
    pub start: String,
    pub end: String,
    pub rows: Vec<Row>,
    /// How many more rows there were than the limit.
    pub omitted: usize,
    pub error: Option<Trouble>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Reply {
    Answer(Answer),
    Trace(Trace),
}

impl Reply {
    pub fn status(&self) -> Status {
        match self {
            Self::Answer(answer) => answer.status,
            Self::Trace(trace) => trace.status,
        }
    }
}

/// The times of the first and the last sample or record behind a row.
pub fn row_span(row: &Row) -> Option<(Millis, Millis)> {
    let read = |key: &str| time::parse(row.get(key)?.as_str()?, &jiff::tz::TimeZone::UTC).ok();
    read("start").zip(read("end")).or_else(|| read("at").map(|at| (at, at)))
}

/// An operator's result.
#[derive(Default)]
pub(super) struct Found {
    pub rows: Vec<Row>,
    pub omitted: usize,
    pub gap: Option<Gap>,
    pub notes: Vec<String>,
}

impl Found {
    /// Makes rows of the first `limit` items only.
    pub fn of<T>(items: Vec<T>, limit: usize, gap: Option<Gap>, row: impl FnMut(T) -> Row) -> Self {
        let omitted = items.len().saturating_sub(limit);
        Self { rows: items.into_iter().take(limit).map(row).collect(), omitted, gap, notes: Vec::new() }
    }

    pub fn noting(mut self, applies: bool, note: impl Into<String>) -> Self {
        self.notes.extend(applies.then(|| note.into()));
        self
    }
}

/// Builds a row in the order of its keys. Objects may follow the last key, to add theirs.
macro_rules! row {
    ($($key:literal: $value:expr),* $(,)? $(; $($more:expr),+ $(,)?)?) => {{
        let mut row = $crate::query::Row::new();
        $(row.insert($key.into(), serde_json::json!($value));)*
        $($(row.extend($more);)+)?
        row
    }};
}
pub(super) use row;

pub(super) fn timed(span: Window) -> Row {
    row! { "start": rfc3339(span.start), "end": rfc3339(span.end) }
}

/// More digits would only be noise. What is not finite becomes null.
pub(super) fn rounded(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 1e15 { (value as i64).into() } else { significant(value, 5).into() }
}
