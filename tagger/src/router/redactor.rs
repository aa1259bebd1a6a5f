//! Turns log lines and records into what may be stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_formats::redact::{self, TextKind};
use sigtag_proto::{Component, LogLine, Payload, Reason, Rejection};

use super::patterns::Patterns;
use crate::manifest::Manifest;

/// A record without users' data.
#[derive(Serialize, Deserialize)]
pub struct Redacted {
    pub(super) payload: Payload,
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
            Some((record, implied)) => Redacted { payload: record.into(), implied },
            None => Redacted { payload: Payload::LogActivity, implied: None },
        }
    }

    /// A record of a kind that the catalogue does not declare is refused: nothing says how to redact it.
    pub fn record(&self, payload: Payload) -> Result<Redacted, Rejection> {
        let text = match &payload {
            Payload::Record(record) => {
                let cause = || format!("the catalogue declares no kind of record `{}`", record.source);
                let kind = self.manifest.records.get(&record.source);
                kind.ok_or_else(|| Rejection::new(Reason::Unsupported, cause()))?.text
            }
            _ => TextKind::Prose,
        };
        Ok(Redacted { payload: redact::payload(payload, text), implied: None })
    }
}
