//! A cluster's recent records of every kind, and the numbers that signals take from them.

mod buffer;
mod fold;
mod measure;
mod novelty;
mod recorded;
mod resends;
mod restarts;
mod waiting;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use sigtag_proto::{HOUR, IS_NEW, InstanceId, Millis, RETENTION, SmolStr, Source, Timestamp};

pub use self::buffer::{ARCHIVED_WITHIN, RecordBuffer, StoredRecord};
pub use self::fold::Folded;
use self::fold::Folder;
pub(crate) use self::measure::Contributors;
pub use self::measure::{Readers, RecordSignal};
use self::novelty::Novelty;
pub(crate) use self::recorded::RecordedRecords;
pub(crate) use self::resends::SeenRecords;
pub(crate) use self::restarts::EventSource;
use self::restarts::Restarts;
pub(crate) use self::waiting::WaitingRecords;
use crate::manifest::Manifest;
use crate::manifest::record_kind::RecordKind;
use crate::settings::ClusterConfig;
use crate::shared::Shared;

/// How long records stay in memory, but for events.
pub const DETAIL_RETENTION: Millis = 6 * HOUR;

/// Events are few, and no file takes them over, so they stay for as long as tags do.
fn retention(source: Source) -> Millis {
    if source == Source::Events { RETENTION } else { DETAIL_RETENTION }
}

/// The node, subject and variant under which the records of a summed kind add up.
type SumKey = (Option<InstanceId>, SmolStr, SmolStr);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Records {
    buffers: BTreeMap<Source, Shared<RecordBuffer>>,
    /// For each summed kind, where the step being filled keeps each sum, counted from the step's first row.
    #[serde(skip)]
    open_sums: Shared<BTreeMap<Source, HashMap<SumKey, usize>>>,
    event_count: u64,
    novelty: Shared<Novelty>,
    restarts: Shared<Restarts>,
}

impl Records {
    pub fn buffer(&self, source: Source) -> &RecordBuffer {
        static EMPTY: LazyLock<RecordBuffer> = LazyLock::new(RecordBuffer::default);
        self.buffers.get(&source).map_or(&EMPTY, |buffer| buffer)
    }

    /// A statement's redacted text, from whichever kind of record gave it.
    pub fn statement(&self, digest: &str) -> Option<&str> {
        self.novelty.statement(digest)
    }

    /// How many events there have ever been.
    pub(crate) fn event_count(&self) -> u64 {
        self.event_count
    }

    /// Notes that a node wrote a log line.
    pub(crate) fn saw_logs(&mut self, instance: &InstanceId, at: Timestamp) {
        self.novelty.watch(Source::Logs, at);
        self.restarts.saw_logs(instance, at);
    }

    pub(crate) fn add_event(&mut self, mut event: StoredRecord, told_by: EventSource) {
        if let Some(kind) = self.restarts.classify(&event, told_by) {
            event.record.name = kind;
            self.push(event);
            self.event_count += 1;
        }
    }

    /// Takes a log line, or a record of a declared kind.
    pub(crate) fn add(&mut self, mut stored: StoredRecord, kind: &RecordKind) {
        let (count, is_mixed) = (stored.count(), stored.is_mixed());
        let StoredRecord { at, record, .. } = &mut stored;
        match record.source {
            _ if is_mixed => {}
            Source::Logs if record.name.is_empty() && self.novelty.is_new_template(&record.variant, *at) => {
                record.numbers.insert(IS_NEW, 1.0);
            }
            Source::Logs => {}
            _ => self.novelty.annotate(record, count, kind, *at),
        }
        for flag in kind.flags.iter().filter(|flag| record.labels.get(flag).is_some()) {
            record.numbers.insert(flag, 1.0);
        }
        if kind.summed { self.add_to_sum(stored) } else { self.push(stored) }
    }

    fn push(&mut self, stored: StoredRecord) {
        self.buffers.entry(stored.record.source).or_default().push(stored);
    }

    fn add_to_sum(&mut self, stored: StoredRecord) {
        let source = stored.record.source;
        let (rows, sums) =
            (&mut self.buffers.entry(source).or_default().records, self.open_sums.entry(source).or_default());
        if rows.back().is_none_or(|last| last.counted_at != stored.counted_at) {
            sums.clear();
        }
        let key = (stored.instance.clone(), stored.record.subject.clone(), stored.record.variant.clone());
        let filled = sums.len();
        let row = *sums.entry(key).or_insert(filled);
        if row == filled {
            return self.push(stored);
        }
        if let Some(sum) = (rows.len() + row).checked_sub(filled).and_then(|position| rows.get_mut(position)) {
            (sum.at, sum.readers) = (sum.at.max(stored.at), Readers::default());
            stored.record.numbers.iter().for_each(|(name, amount)| *sum.record.numbers.entry(name) += amount);
        }
    }

    /// Call after adding the records of the step that ends at `now`.
    pub(crate) fn make_room(&mut self, config: &ClusterConfig, now: Timestamp) {
        for (source, kind) in &config.manifest.records {
            if let Some(buffer) = self.buffers.get_mut(source).filter(|buffer| buffer.records.len() > kind.capacity) {
                buffer.make_room(Folder { kind, step: config.step(), novelty: None }, now);
                self.open_sums.remove(source);
            }
        }
    }

    /// Notes which signals count each row that they will read at `now`, where that is not known yet.
    pub(crate) fn note_readers(&mut self, manifest: &Manifest, now: Timestamp) {
        for (source, buffer) in &mut self.buffers {
            let Some(kind) = manifest.records.get(source) else { continue };
            let first = buffer.first_counted_after(now - kind.reading.longest_window);
            // A buffer that has not changed stays shared with the snapshots.
            let Some(known) = buffer.records.range(first..).position(|row| row.readers.is_unknown(manifest)) else {
                continue;
            };
            let of_kind = manifest.signals.iter().filter(|signal| signal.source() == *source);
            let signals = Vec::from_iter(of_kind.filter_map(|signal| RecordSignal::new(manifest, signal)));
            for row in buffer.records.range_mut(first + known..).filter(|row| row.readers.is_unknown(manifest)) {
                row.readers = Readers::of(row, manifest, &signals);
            }
        }
    }

    /// Call this before an entry moves the clock, not after. However far the entry moves it, a file can then take the
    /// records over before the next call drops them.
    pub(crate) fn expire(&mut self, now: Timestamp) {
        for (source, buffer) in &mut self.buffers {
            let through = now - retention(*source);
            if buffer.has_counted_by(through) {
                buffer.expire(through);
            }
        }
    }
}
