//! The stretches of event time in which something held, for questions about a past window.

use serde::{Deserialize, Serialize};
use sigtag_proto::{Millis, RETENTION, Timestamp, Window};

const MAX_INTERVALS: usize = 128;

/// How much of a window something covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    Nothing,
    Part,
    Whole,
}

/// Windows that are sorted and do not touch.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct IntervalSet(Vec<Window>);

impl IntervalSet {
    /// Notes that it held at `at`, and since any noted time within `reach` of that.
    #[inline]
    pub fn note(&mut self, at: Timestamp, reach: Millis) {
        match self.0.last_mut() {
            Some(last) if (last.start..=last.end + reach).contains(&at) => last.end = last.end.max(at),
            _ => self.insert(at, reach),
        }
    }

    fn insert(&mut self, at: Timestamp, reach: Millis) {
        let intervals = &mut self.0;
        let near = intervals.partition_point(|interval| interval.end + reach < at)
            ..intervals.partition_point(|interval| interval.start - reach <= at);
        let joined = intervals[near.clone()].iter().fold(Window::at(at), |all, interval| all.hull(*interval));
        intervals.splice(near, [joined]);
        intervals.retain(|interval| at - interval.end <= RETENTION);
        if intervals.len() > MAX_INTERVALS {
            let shortest = (0..MAX_INTERVALS).min_by_key(|&number| intervals[number].length());
            intervals.remove(shortest.unwrap_or_default());
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Window> {
        self.0.iter().copied()
    }

    /// A noted time stands for the `lead` before it too, as a step does.
    pub fn extent(&self, window: Window, lead: Millis) -> Extent {
        Extent::of(self.iter().map(|interval| interval.with_lead(lead)), window)
    }
}

impl Extent {
    /// `intervals` are in the order of their starts.
    pub fn of(intervals: impl Iterator<Item = Window>, window: Window) -> Self {
        let (mut extent, mut next) = (Self::Nothing, window.start);
        for interval in intervals.filter(|interval| interval.overlaps(window)) {
            extent = Self::Part;
            next = if interval.start <= next { next.max(interval.end + 1) } else { next };
        }
        if next > window.end { Self::Whole } else { extent }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_are_the_same_in_whatever_order_their_times_are_noted() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut times: Vec<Timestamp> = (0..60).map(|_| Timestamp::from_millis(random.i64(0..100))).collect();
            let mut intervals = IntervalSet::default();
            times.iter().for_each(|at| intervals.note(*at, 2));
            times.sort_unstable();
            let expected = times.chunk_by(|left, right| *right - *left <= 2);
            assert!(
                intervals
                    .iter()
                    .eq(expected.map(|interval| Window { start: interval[0], end: interval[interval.len() - 1] }))
            );
        }
    }
}
