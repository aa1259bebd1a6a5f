//! Bounds on what queries may use.

use std::num::NonZeroUsize;

use serde::Deserialize;

pub(crate) const ANSWER_BYTES: usize = 64 << 20;
pub(crate) const SERIES_ROWS: usize = 1_000_000;

/// The `sql:` section of the configuration file.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub timeout_seconds: u32,
    pub max_rows: usize,
    /// For the sorts, joins, groups, windows and answers of all queries together.
    pub memory_bytes: usize,
    /// Each running query keeps at most one core busy. Others wait for a turn, up to the timeout.
    pub max_concurrent: NonZeroUsize,
    /// Of the PostgreSQL protocol.
    pub max_connections: u16,
}

impl Default for Limits {
    fn default() -> Self {
        let max_concurrent = NonZeroUsize::new(2).expect("it is not zero");
        Self { timeout_seconds: 10, max_rows: 100_000, memory_bytes: 256 << 20, max_concurrent, max_connections: 100 }
    }
}
