//! When to read a stretch of time again. A server files a record under its own time, however late its agent sends it.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sigtag_proto::{Collected, MINUTE, Millis, Payload};

/// A stretch is read again so many steps after its end.
const AFTER_STEPS: [Millis; 2] = [2, 10];
/// It is read a last time at this age, while the engine still takes its records.
const LAST_AFTER: Millis = 50 * MINUTE;

/// How many log lines and other records some pages had. An entry across the end of a stretch must not hide a late line.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    lines: usize,
    records: usize,
}

impl Counts {
    pub fn add(&mut self, items: &Collected) {
        self.lines += items.logs.len() + items.undated.len();
        self.records += items.records.iter().filter(|(.., payload)| matches!(payload, Payload::Record(_))).count();
    }

    pub fn exceeds(self, earlier: Self) -> bool {
        self.lines > earlier.lines || self.records > earlier.records
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stretch {
    pub times: Range<Millis>,
    pub counts: Counts,
    /// The step that was due when it was last read.
    pub read_at: Millis,
}

impl Stretch {
    /// The step at which to read it again, if any.
    pub fn next_at(&self, step: Millis) -> Option<Millis> {
        let last = self.times.start + LAST_AFTER;
        let times = AFTER_STEPS.map(|steps| last.min(self.times.end + steps * step));
        times.into_iter().chain([last]).find(|at| *at > self.read_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stretch_is_read_three_more_times() {
        let mut stretch = Stretch { times: 0..MINUTE, counts: Counts::default(), read_at: MINUTE };
        let minutes =
            std::iter::from_fn(|| stretch.next_at(MINUTE).inspect(|at| stretch.read_at = *at).map(|at| at / MINUTE));
        assert_eq!(minutes.collect::<Vec<_>>(), [3, 11, 50]);
    }
}
