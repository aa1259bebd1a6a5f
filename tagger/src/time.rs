//! Steps, windows, and the lengths of time that the parts of the engine agree on.

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;

/// Older history has one value for each of these.
pub(crate) const QUARTER_HOUR: Millis = 15 * 60_000;
pub(crate) const HOUR: Millis = 4 * QUARTER_HOUR;

/// The longest window that a signal may have, and the latest that a record may come.
pub(crate) const LONGEST_WINDOW: Millis = HOUR;

/// How long tags, incidents, events and stored history are kept.
pub const RETENTION: Millis = 35 * 24 * HOUR;

/// What ended this long before an incident is shown as its background.
pub(crate) const BACKGROUND: Millis = 60 * 60_000;

/// The end of the step that holds `at`.
pub fn step_end(at: Millis, step: Millis) -> Millis {
    (at - 1).div_euclid(step) * step + step
}

/// Both ends are inside it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub start: Millis,
    pub end: Millis,
}

impl Window {
    pub(crate) fn at(at: Millis) -> Self {
        Self { start: at, end: at }
    }

    pub(crate) fn holds(self, at: Millis) -> bool {
        (self.start..=self.end).contains(&at)
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }

    /// The shortest window that holds both.
    pub(crate) fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}
