//! Turns log lines and records into what may be stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_proto::record::Record;
use sigtag_proto::redact;
use sigtag_proto::sink::LogLine;
use sigtag_proto::vocabulary::Component;

use super::patterns::Patterns;
use crate::manifest::Manifest;

/// A record without users' data.
#[derive(Serialize, Deserialize)]
pub struct Redacted {
    pub(super) record: Record,
    /// The component that a log line's pattern implies.
    pub(super) implied: Option<Component>,
}

/// Every router has one. A caller that must store input before it can route it needs its own.
pub struct Redactor {
    manifest: Arc<Manifest>,
    /// Built for the first log line.
    patterns: Option<Patterns>,
}

impl Redactor {
    pub fn new(manifest: Arc<Manifest>) -> Self {
        Self { manifest, patterns: None }
    }

    /// Of a line that is not worth keeping, there remains only that it was written.
    pub fn log(&mut self, line: &LogLine<'_>, component: Component) -> Redacted {
        match self.patterns.get_or_insert_with(|| Patterns::new(&self.manifest)).read(line, component) {
            Some((event, implied)) => Redacted { record: Record::Log(event), implied },
            None => Redacted { record: Record::LogActivity, implied: None },
        }
    }

    pub fn record(record: Record) -> Redacted {
        Redacted { record: redact::record(record), implied: None }
    }
}
