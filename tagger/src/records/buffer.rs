//! The records of one kind that a cluster has in memory.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use sigtag_proto::{Component, HOUR, InstanceId, Millis, Record, SLOT, Timestamp, Window, non_empty};

use crate::intervals::IntervalSet;

/// By this age a record is in a file, where there is a state to write to.
pub const ARCHIVED_WITHIN: Millis = 3 * HOUR;

/// A record, placed on a node.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredRecord {
    /// The record's own time.
    pub at: Timestamp,
    /// The step that first counted it. Signals go by this, so a record that comes minutes late is still judged.
    pub counted_at: Timestamp,
    pub component: Component,
    /// `None` for the whole cluster.
    pub instance: Option<InstanceId>,
    pub record: Record,
}

impl StoredRecord {
    /// Empty for the whole cluster.
    pub fn instance_name(&self) -> &str {
        self.instance.as_deref().unwrap_or_default()
    }

    /// The node that did the work: its peer where it names one.
    pub fn worker(&self) -> &str {
        non_empty(&self.record.peer).unwrap_or_else(|| self.instance_name())
    }
}

/// Records in the order counted, with a bound on their number.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RecordBuffer {
    pub(super) records: VecDeque<StoredRecord>,
    /// From the oldest to the newest own time of the records that have left.
    pub gone: Option<Window>,
    /// The times of those that had to make room before a file could take them over.
    pub crowded_out: IntervalSet,
}

impl RecordBuffer {
    fn note_gone(&mut self, at: Timestamp) {
        self.gone = Some(self.gone.map_or(Window::at(at), |gone| gone.hull(Window::at(at))));
    }

    pub(super) fn push(&mut self, mut stored: StoredRecord, capacity: usize) {
        stored.counted_at =
            self.records.back().map_or(stored.counted_at, |last| last.counted_at.max(stored.counted_at));
        while self.records.len() >= capacity
            && let Some(oldest) = self.records.pop_front()
        {
            self.note_gone(oldest.at);
            if stored.counted_at - oldest.at < ARCHIVED_WITHIN {
                self.crowded_out.note(oldest.at, SLOT);
            }
        }
        self.records.push_back(stored);
    }

    pub(super) fn has_counted_by(&self, through: Timestamp) -> bool {
        self.records.front().is_some_and(|oldest| oldest.counted_at <= through)
    }

    pub(super) fn expire(&mut self, through: Timestamp) {
        while let Some(old) = self.records.pop_front_if(|stored| stored.counted_at <= through) {
            self.note_gone(old.at);
        }
    }

    pub(super) fn counted_after(&self, after: Timestamp) -> impl DoubleEndedIterator<Item = &StoredRecord> {
        self.records.range(self.records.partition_point(|stored| stored.counted_at <= after)..)
    }

    /// Of the records dated after `after`, the own time of the one that was counted first.
    pub fn first_after(&self, after: Timestamp) -> Option<Timestamp> {
        self.counted_after(after).map(|stored| stored.at).find(|at| *at > after)
    }

    pub fn oldest(&self) -> Option<Timestamp> {
        self.records.iter().map(|stored| stored.at).min()
    }

    /// The records whose own time is in the window, in the order counted.
    pub fn within(&self, window: Window) -> impl DoubleEndedIterator<Item = &StoredRecord> {
        self.counted_after(window.start - 1).filter(move |stored| window.holds(stored.at))
    }
}
