//! Time inside this crate, which is counted and stored in whole seconds.

use std::ops::RangeInclusive;

use sigtag_proto::{SECOND, Window};

/// Seconds since the Unix epoch, or a length of time.
pub(crate) type Seconds = i64;

pub(crate) const MINUTE: Seconds = sigtag_proto::MINUTE / SECOND;
pub(crate) const HOUR: Seconds = sigtag_proto::HOUR / SECOND;
pub(crate) const DAY: Seconds = sigtag_proto::DAY / SECOND;
pub(crate) const SHORTEST_SLOT: Seconds = sigtag_proto::SLOT / SECOND;

/// The whole seconds that a window holds.
pub(crate) fn seconds_in(window: Window) -> RangeInclusive<Seconds> {
    window.start.step_end(SECOND).seconds()..=window.end.seconds()
}
