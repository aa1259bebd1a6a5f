//! The records of one kind that a cluster has in memory.

use std::collections::VecDeque;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sigtag_proto::{Component, HOUR, InstanceId, MINUTE, Millis, Record, SLOT, Source, Timestamp, Window, non_empty};

use super::fold::{Folded, Folder};
use super::measure::Readers;
use crate::intervals::IntervalSet;

/// By this age a record is in a file, where there is a state to write to.
pub const ARCHIVED_WITHIN: Millis = 3 * HOUR;
/// Steps keep more of their rows for this long, while most signals still read them.
const RECENT: Millis = 10 * MINUTE;
/// Rows that signals still read may fill so many times a kind's capacity.
const OVERFLOW: usize = 5;

/// A record placed on a node, or a row that stands for several.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredRecord {
    /// The record's own time.
    pub at: Timestamp,
    /// The step that first counted it. Signals go by this, so a record that comes minutes late is still judged.
    pub counted_at: Timestamp,
    pub component: Component,
    /// `None` for the whole cluster.
    pub instance: Option<InstanceId>,
    /// Boxed, because rows are sorted, moved and scanned far more often than their records are read.
    pub record: Box<Record>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folded: Option<Box<Folded>>,
    #[serde(skip)]
    pub readers: Readers,
}

impl StoredRecord {
    /// One record, counted at its own time.
    pub fn new(at: Timestamp, component: Component, instance: Option<InstanceId>, record: Box<Record>) -> Self {
        Self { at, counted_at: at, component, instance, record, folded: None, readers: Readers::default() }
    }

    /// How many records it stands for.
    pub fn count(&self) -> u64 {
        self.folded.as_ref().map_or(1, |folded| folded.count)
    }

    /// The sum of a number over those records.
    pub fn sum(&self, number: &str) -> f64 {
        self.record.amount(number) * self.count() as f64
    }

    /// From the oldest to the newest of their times.
    pub fn span(&self) -> Window {
        self.folded.as_ref().map_or(Window::at(self.at), |folded| folded.span)
    }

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
    /// The step in which the last row that had to make room was counted.
    #[serde(default)]
    pub(super) incomplete_through: Option<Timestamp>,
}

impl RecordBuffer {
    fn note_gone(&mut self, at: Timestamp) {
        self.gone = Some(self.gone.map_or(Window::at(at), |gone| gone.hull(Window::at(at))));
    }

    pub(super) fn push(&mut self, mut stored: StoredRecord) {
        stored.counted_at =
            self.records.back().map_or(stored.counted_at, |last| last.counted_at.max(stored.counted_at));
        self.records.push_back(stored);
    }

    /// Brings the rows back within their kind's capacity. Those that a file has by now leave first. Then steps are
    /// folded, which keeps their counts. Only if that is not enough do other rows leave.
    pub(super) fn make_room(&mut self, folder: Folder, now: Timestamp) {
        let capacity = folder.kind.capacity;
        let is_read = |row: &StoredRecord| now - row.counted_at < folder.kind.reading.longest_window;
        self.evict(capacity, now, |row| row.record.source != Source::Events && now - row.counted_at >= ARCHIVED_WITHIN);
        if self.records.len() <= capacity {
            return;
        }
        // More room is made than is needed, so that the next step need not do this again.
        let target = capacity - capacity / 4;
        for (through, budget) in [(now - RECENT, capacity / 200), (now, capacity / 20), (now, capacity / 200)] {
            let Some(mut excess @ 1..) = self.records.len().checked_sub(target) else { break };
            let room = VecDeque::with_capacity(self.records.len());
            let rows = std::mem::replace(&mut self.records, room);
            for (counted_at, step) in &rows.into_iter().chunk_by(|row| row.counted_at) {
                let mut step = Vec::from_iter(step);
                let before = step.len();
                if excess > 0 && counted_at <= through && before > budget {
                    step = folder.fold(step, budget);
                    excess = excess.saturating_sub(before - step.len());
                }
                self.records.extend(step);
            }
        }
        if self.records.len() > capacity {
            self.evict(target, now, |row| !is_read(row));
        }
        self.evict(capacity.saturating_mul(OVERFLOW), now, |_| true);
    }

    fn evict(&mut self, most: usize, now: Timestamp, may_leave: impl Fn(&StoredRecord) -> bool) {
        while self.records.len() > most
            && let Some(oldest) = self.records.pop_front_if(|oldest| may_leave(oldest))
        {
            self.note_gone(oldest.at);
            self.incomplete_through = Some(oldest.counted_at);
            if now - oldest.at < ARCHIVED_WITHIN {
                self.crowded_out.note(oldest.at, SLOT);
            }
        }
    }

    pub(super) fn has_counted_by(&self, through: Timestamp) -> bool {
        self.records.front().is_some_and(|oldest| oldest.counted_at <= through)
    }

    pub(super) fn expire(&mut self, through: Timestamp) {
        while let Some(old) = self.records.pop_front_if(|stored| stored.counted_at <= through) {
            self.note_gone(old.at);
        }
    }

    pub(super) fn first_counted_after(&self, after: Timestamp) -> usize {
        self.records.partition_point(|stored| stored.counted_at <= after)
    }

    pub(super) fn counted_after(&self, after: Timestamp) -> impl DoubleEndedIterator<Item = &StoredRecord> {
        self.records.range(self.first_counted_after(after)..)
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
