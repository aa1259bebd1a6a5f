//! Rows that were read back from files for one question, and what could not be read.

use std::collections::BTreeMap;
use std::sync::Arc;

use sigtag_proto::Millis;
use sigtag_proto::record::{SlowQuery, TopSql};

use super::{Kept, Log};
use crate::time::Window;

pub(crate) type Points = Vec<(Millis, f64)>;

#[derive(Default)]
pub(crate) struct Stored {
    /// By table, the files that were read, oldest first. A file alone answers for its time.
    pub spans: BTreeMap<&'static str, Vec<Window>>,
    pub unread: BTreeMap<&'static str, Gap>,
    pub logs: Vec<Kept<Log>>,
    pub slow_queries: Vec<Kept<SlowQuery>>,
    pub top_sql: Vec<Kept<TopSql>>,
    pub statements: BTreeMap<String, String>,
    /// By signal and subject.
    pub points: BTreeMap<String, BTreeMap<Arc<str>, Points>>,
}

impl Stored {
    pub(crate) fn none() -> &'static Self {
        static NONE: std::sync::LazyLock<Stored> = std::sync::LazyLock::new(Stored::default);
        &NONE
    }
}

/// Something that kept a look-up from seeing everything.
#[derive(Debug, Clone)]
pub(crate) struct Gap {
    /// It left nothing to look at.
    pub is_total: bool,
    pub code: &'static str,
    pub message: String,
}

impl Gap {
    pub fn new(is_total: bool, code: &'static str, message: impl Into<String>) -> Self {
        Self { is_total, code, message: message.into() }
    }
}
