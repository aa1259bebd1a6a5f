//! When a step may close. Only data closes a step; arrival time only says how long to wait for stragglers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::{Millis, Timestamp};

/// How far the steps of one kind of data are closed. Metrics and records have a watermark each, so that logs cannot
/// close the steps whose samples a Prometheus will resend after its outage.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Watermark {
    closed: Option<Timestamp>,
    /// For open steps that have data: when the first and the last of it arrived.
    arrivals: BTreeMap<Timestamp, (Timestamp, Timestamp)>,
    /// When the last data for a step that is now closed arrived.
    filled_at: Option<Timestamp>,
}

impl Watermark {
    pub fn closed(&self) -> Option<Timestamp> {
        self.closed
    }

    /// The step after the last closed one.
    pub fn next(&self, step: Millis) -> Option<Timestamp> {
        self.closed.map(|closed| closed + step)
    }

    /// Notes that data for the step ending at `end` arrived.
    pub fn note(&mut self, end: Timestamp, arrival: Timestamp) {
        let (first, last) = self.arrivals.entry(end).or_insert((arrival, arrival));
        (*first, *last) = (arrival.min(*first), arrival.max(*last));
    }

    /// The oldest open step that has data.
    pub fn first_filled(&self) -> Option<Timestamp> {
        self.arrivals.first_key_value().map(|(end, _)| *end)
    }

    /// When data for the step, or for an earlier one, last arrived.
    pub fn filled_at(&self, end: Timestamp) -> Timestamp {
        self.arrivals.range(..=end).map(|(_, (_, last))| *last).chain(self.filled_at).max().unwrap_or(Timestamp::MIN)
    }

    /// Whether newer data exists, and nothing has come for this step during `allowance`.
    pub fn is_overtaken(&self, end: Timestamp, clock: Timestamp, allowance: Millis) -> bool {
        let deadline = clock - allowance;
        self.filled_at(end) <= deadline && self.had_newer_by(end, deadline)
    }

    /// Whether data for a later step had arrived by `deadline`.
    pub fn had_newer_by(&self, end: Timestamp, deadline: Timestamp) -> bool {
        self.arrivals.range(end + 1..).any(|(_, (first, _))| *first <= deadline)
    }

    pub fn drop_open(&mut self) {
        self.arrivals.clear();
    }

    pub fn close(&mut self, end: Timestamp) {
        self.filled_at = Some(self.filled_at(end));
        while let Some(entry) = self.arrivals.first_entry().filter(|entry| *entry.key() <= end) {
            entry.remove();
        }
        self.closed = Some(end);
    }
}
