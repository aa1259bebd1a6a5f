//! How large input may be. Each default is far above real use, and each refusal names its limit.

use serde::{Deserialize, Serialize};
use sigtag_proto::{Reason, Rejection};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// One HTTP body or Kafka message, as it was sent.
    pub body_bytes: usize,
    /// The same after decompression. Each decoder may hold this much while it works.
    pub decompressed_bytes: usize,
    /// The part of a file that must be held at once: one JSON document, or CSV rows that await a later row to
    /// settle their spelling. Files of lines may have any size.
    pub document_bytes: usize,
    /// One line of text or one CSV row.
    pub line_bytes: usize,
    /// JSON arrays and objects inside each other.
    pub nesting: usize,
    pub labels_per_series: usize,
    /// All label names and values of one series together.
    pub label_bytes: usize,
    /// The buckets or quantiles of one data point, each of which becomes a series.
    pub histogram_buckets: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_bytes: 32 << 20,
            decompressed_bytes: 128 << 20,
            document_bytes: 512 << 20,
            line_bytes: 4 << 20,
            nesting: 64,
            labels_per_series: 128,
            label_bytes: 16 << 10,
            histogram_buckets: 1024,
        }
    }
}

impl Limits {
    pub(crate) fn check_labels(&self, count: usize, bytes: usize) -> Result<(), Rejection> {
        check("labels_per_series", count, self.labels_per_series)?;
        check("label_bytes", bytes, self.label_bytes)
    }

    pub(crate) fn check_buckets(&self, count: usize) -> Result<(), Rejection> {
        check("histogram_buckets", count, self.histogram_buckets)
    }
}

pub(crate) fn check(name: &str, amount: usize, limit: usize) -> Result<(), Rejection> {
    if amount > limit { Err(exceeded(name, limit)) } else { Ok(()) }
}

/// The refusal of input that is past the limit `name`.
#[cold]
pub fn exceeded(name: &str, limit: usize) -> Rejection {
    Rejection::new(Reason::OverLimit, format_args!("over the limit {name} ({limit})"))
}
