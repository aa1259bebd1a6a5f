//! Time inside this crate, which is counted and stored in whole seconds.

use std::ops::RangeInclusive;

use sigtag_proto::Window;
use sigtag_proto::time::{self, SECOND};

/// Seconds since the Unix epoch, or a length of time.
pub(crate) type Seconds = i64;

pub(crate) const MINUTE: Seconds = time::MINUTE / SECOND;
pub(crate) const HOUR: Seconds = time::HOUR / SECOND;
pub(crate) const DAY: Seconds = time::DAY / SECOND;
pub(crate) const SHORTEST_SLOT: Seconds = time::SLOT / SECOND;

/// The whole seconds that a window holds.
pub(crate) fn seconds_in(window: Window) -> RangeInclusive<Seconds> {
    window.start.step_end(SECOND).seconds()..=window.end.seconds()
}
