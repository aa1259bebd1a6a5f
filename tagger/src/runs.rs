//! The stretches of event time in which something held, for questions about a past window.

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;

use crate::time::RETENTION;
use crate::time::Window;

const MAX_RUNS: usize = 128;

/// How much of a window.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Extent {
    Nothing,
    Part,
    Whole,
}

/// Sorted and apart.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Runs(Vec<Window>);

impl Runs {
    /// Notes that it held at `at`, and since any noted time within `reach` of that.
    #[inline]
    pub fn note(&mut self, at: Millis, reach: Millis) {
        match self.0.last_mut() {
            Some(last) if (last.start..=last.end + reach).contains(&at) => last.end = last.end.max(at),
            _ => self.insert(at, reach),
        }
    }

    fn insert(&mut self, at: Millis, reach: Millis) {
        let runs = &mut self.0;
        let near =
            runs.partition_point(|run| run.end + reach < at)..runs.partition_point(|run| run.start - reach <= at);
        let joined = runs[near.clone()].iter().fold(Window { start: at, end: at }, |all, run| all.hull(*run));
        runs.splice(near, [joined]);
        runs.retain(|run| at - run.end <= RETENTION);
        if runs.len() > MAX_RUNS {
            let shortest = (0..MAX_RUNS).min_by_key(|&number| runs[number].end - runs[number].start);
            runs.remove(shortest.unwrap_or_default());
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Window> {
        self.0.iter().copied()
    }

    /// A noted time stands for the `lead` before it too, as a step does.
    pub fn extent(&self, window: Window, lead: Millis) -> Extent {
        Extent::of(self.iter().map(|run| Window { start: run.start - lead, ..run }), window)
    }
}

impl Extent {
    /// `runs` are in the order of their starts.
    pub fn of(runs: impl Iterator<Item = Window>, window: Window) -> Self {
        let (mut extent, mut next) = (Self::Nothing, window.start);
        for run in runs.filter(|run| run.overlaps(window)) {
            extent = Self::Part;
            next = if run.start <= next { next.max(run.end + 1) } else { next };
        }
        if next > window.end { Self::Whole } else { extent }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_the_same_in_whatever_order_their_times_are_noted() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut times: Vec<Millis> = (0..60).map(|_| random.i64(0..100)).collect();
            let mut runs = Runs::default();
            times.iter().for_each(|at| runs.note(*at, 2));
            times.sort_unstable();
            let expected = times.chunk_by(|left, right| right - left <= 2);
            assert!(runs.iter().eq(expected.map(|run| Window { start: run[0], end: run[run.len() - 1] })));
        }
    }
}
