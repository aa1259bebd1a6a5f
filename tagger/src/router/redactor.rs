//! Turns log lines and records into what may be stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_formats::redact::{self, TextKind};
use sigtag_proto::{Component, Level, LogLine, Millis, Payload, Reason, Rejection};

use super::envelopes::Envelopes;
use super::ids::{RecordIds, content_of};
use super::patterns::Patterns;
use crate::manifest::Manifest;

/// A record without users' data.
#[derive(Serialize, Deserialize)]
pub struct Redacted {
    pub(super) payload: Payload,
    /// The component that a log line's pattern implies.
    pub(super) implied: Option<Component>,
    pub(super) id: Option<u64>,
}

impl Redacted {
    /// Whether all that remains of a log line is that it was written.
    pub fn is_activity(&self) -> bool {
        matches!(self.payload, Payload::LogActivity)
    }

    /// A log line's redacted text, if it is worth keeping.
    pub fn excerpt(&self) -> &str {
        if let Payload::Record(record) = &self.payload { &record.excerpt } else { "" }
    }

    /// The kind of event that a log line's pattern marks, if any.
    pub fn event<'a>(&self, manifest: &'a Manifest) -> Option<&'a str> {
        let Payload::Record(record) = &self.payload else { return None };
        manifest.patterns.get(record.name.as_str())?.event.as_deref()
    }
}

/// Every router has one. A caller that must store input before it can route it needs its own.
pub struct Redactor {
    manifest: Arc<Manifest>,
    /// Built for the first log line.
    patterns: Option<Patterns>,
    pub(super) ids: RecordIds,
    pub(super) envelopes: Envelopes,
}

impl Redactor {
    pub fn new(manifest: Arc<Manifest>) -> Self {
        Self { manifest, patterns: None, ids: RecordIds::default(), envelopes: Envelopes::default() }
    }

    /// Call before each file. Equal records within one are real repeats, and not resends.
    pub fn begin_file(&mut self) {
        self.ids.begin_file();
    }

    /// Of a line that is not worth keeping, there remains only that it was written. `place` is any number that
    /// tells its sender from the others.
    pub fn log(&mut self, line: &LogLine<'_>, component: Component, place: u64) -> Redacted {
        let numbered_since = self.ids.note_line(line.at, place);
        match self.patterns.get_or_insert_with(|| Patterns::new(&self.manifest)).read(line, component) {
            Some((record, implied)) => {
                // No process starts, stops or dies twice in a millisecond.
                let is_event =
                    || !record.name.is_empty() && self.manifest.patterns[record.name.as_str()].event.is_some();
                let id = match line.level == Level::Fatal || is_event() {
                    true => content_of(line),
                    false => self.envelopes.id(line, place, || self.ids.of_line(line, place, numbered_since)),
                };
                Redacted { payload: record.into(), implied, id: Some(id) }
            }
            None => Redacted { payload: Payload::LogActivity, implied: None, id: None },
        }
    }

    /// A record of a kind that the catalogue does not declare is refused: nothing says how to redact it.
    pub fn record(&mut self, at: Millis, payload: Payload, place: u64) -> Result<Redacted, Rejection> {
        let (text, id) = match &payload {
            Payload::Record(record) => {
                let cause = || format!("the catalogue declares no kind of record `{}`", record.source);
                let kind = self.manifest.records.get(&record.source);
                let kind = kind.ok_or_else(|| Rejection::new(Reason::Unsupported, cause()))?;
                (kind.text, Some(self.ids.of_record(at, record, place)))
            }
            _ => (TextKind::Prose, None),
        };
        Ok(Redacted { payload: redact::payload(payload, text, &self.manifest.vocabulary), implied: None, id })
    }
}
