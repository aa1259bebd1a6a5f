//! A recording's records. They keep what only memory could say of them, such as that a plan was new.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_formats::redact::TextKind;
use sigtag_proto::{Millis, SmolStr, Source, Timestamp};

use super::{Records, StoredRecord, retention};
use crate::manifest::Manifest;

/// The records of one kind.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct RecordedKind {
    /// Every record that was counted after this is here. `None` once only a sample of them is.
    whole_after: Option<Timestamp>,
    records: Vec<StoredRecord>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RecordedRecords {
    kinds: BTreeMap<Source, RecordedKind>,
    /// Redacted text by digest.
    pub statements: BTreeMap<SmolStr, String>,
}

impl RecordedRecords {
    /// Every record of the source that was counted after this is here.
    pub fn whole_after(&self, source: Source) -> Timestamp {
        self.kinds.get(&source).and_then(|kind| kind.whole_after).unwrap_or(Timestamp::MAX)
    }

    pub fn has_pattern(&self, name: &str) -> bool {
        self.kinds.get(&Source::Logs).is_some_and(|logs| logs.records.iter().any(|line| line.record.name == name))
    }

    /// Adds records from files, which know only a record's own time, so each counts in the step of that.
    pub fn add_older(&mut self, source: Source, mut older: Vec<StoredRecord>, step: Millis) {
        let whole_from = self.whole_after(source) + 1;
        let Some(kind) = self.kinds.get_mut(&source) else { return };
        let held_from = kind.records.first().map_or(whole_from, |first| first.counted_at.min(whole_from));
        older.iter_mut().for_each(|stored| stored.counted_at = stored.at.step_end(step));
        older.retain(|stored| stored.counted_at < held_from);
        older.sort_by_key(|stored| stored.counted_at);
        kind.records.splice(..0, older);
    }

    /// Forgets the records counted through `through`, and keeps an even sample of at most `most` of each kind, or four
    /// times as many of a summed one. Signals then go by their recorded values. Events are few, and all stay.
    pub fn thin(&mut self, through: Timestamp, most: usize, manifest: &Manifest) {
        for (source, kind) in self.kinds.iter_mut().filter(|(source, _)| **source != Source::Events) {
            kind.records.retain(|stored| stored.counted_at > through);
            kind.whole_after = kind.whole_after.map(|after| after.max(through));
            let is_summed = manifest.records.get(source).is_some_and(|declared| declared.summed);
            let every = kind.records.len().div_ceil(if is_summed { most.saturating_mul(4) } else { most });
            if every > 1 {
                kind.records = kind.records.iter().step_by(every).cloned().collect();
                kind.whole_after = None;
            }
        }
    }
}

impl Records {
    /// The records that were counted after `after` and up to `end`.
    pub(crate) fn recorded(
        &self,
        manifest: &Manifest,
        now: Timestamp,
        after: Timestamp,
        end: Timestamp,
    ) -> RecordedRecords {
        let mut recorded = RecordedRecords { kinds: BTreeMap::new(), statements: BTreeMap::new() };
        for (&source, kind) in &manifest.records {
            let buffer = self.buffer(source);
            let records: Vec<_> =
                buffer.counted_after(after).filter(|stored| stored.counted_at <= end).cloned().collect();
            if kind.text == TextKind::Sql {
                let text = |digest: &SmolStr| Some((digest.clone(), self.statement(digest)?.into()));
                recorded.statements.extend(records.iter().filter_map(|stored| text(&stored.record.subject)));
            }
            let whole_after = Some(after.max(now - retention(source))).max(buffer.incomplete_through);
            recorded.kinds.insert(source, RecordedKind { whole_after, records });
        }
        recorded
    }

    pub(crate) fn load_statements(&mut self, recorded: &RecordedRecords, at: Timestamp) {
        for (digest, text) in &recorded.statements {
            self.novelty.remember(&mut digest.clone(), &mut SmolStr::default(), text.clone(), at);
        }
    }

    /// Takes in the records that were counted after `after` and up to `end`.
    pub(crate) fn play(&mut self, recorded: &RecordedRecords, manifest: &Manifest, after: Timestamp, end: Timestamp) {
        for (source, RecordedKind { records, .. }) in &recorded.kinds {
            if !manifest.records.contains_key(source) {
                continue;
            }
            let later = &records[records.partition_point(|stored| stored.counted_at <= after)..];
            for stored in later.iter().take_while(|stored| stored.counted_at <= end) {
                self.push(stored.clone());
                self.event_count += u64::from(*source == Source::Events);
            }
        }
    }
}
