//! When a step may close. Only data closes a step; arrival time only says how long to wait for stragglers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;

/// The steps of one kind of data. Metrics and records have a lane each, so that logs cannot close the steps whose
/// samples a Prometheus will resend after its outage.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Lane {
    closed: Option<Millis>,
    /// For open steps that have data: when the first and the last of it arrived.
    arrivals: BTreeMap<Millis, (Millis, Millis)>,
    /// When the last data for a step that is now closed arrived.
    filled_at: Option<Millis>,
}

impl Lane {
    pub fn closed(&self) -> Option<Millis> {
        self.closed
    }

    /// Notes that data for the step ending at `end` arrived.
    pub fn note(&mut self, end: Millis, arrival: Millis) {
        let (first, last) = self.arrivals.entry(end).or_insert((arrival, arrival));
        (*first, *last) = (arrival.min(*first), arrival.max(*last));
    }

    /// The oldest open step that has data.
    pub fn first_filled(&self) -> Option<Millis> {
        self.arrivals.first_key_value().map(|(end, _)| *end)
    }

    /// When data for the step, or for an earlier one, last arrived.
    pub fn filled_at(&self, end: Millis) -> Millis {
        self.arrivals.range(..=end).map(|(_, (_, last))| *last).chain(self.filled_at).max().unwrap_or(Millis::MIN)
    }

    /// Whether newer data exists, and nothing has come for this step during `allowance`.
    pub fn is_overtaken(&self, end: Millis, clock: Millis, allowance: Millis) -> bool {
        let deadline = clock.saturating_sub(allowance);
        self.filled_at(end) <= deadline && self.arrivals.range(end + 1..).any(|(_, (first, _))| *first <= deadline)
    }

    pub fn close(&mut self, end: Millis) {
        self.filled_at = Some(self.filled_at(end));
        while let Some(entry) = self.arrivals.first_entry().filter(|entry| *entry.key() <= end) {
            entry.remove();
        }
        self.closed = Some(end);
    }
}
