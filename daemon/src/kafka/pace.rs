//! Keeps this replica from running far ahead of the others through a backlog. The engines buffer whatever comes
//! before the slowest partition has got there.
//!
//! Each replica notes, on the offsets that it commits, the arrival time before which it has routed everything.

use std::collections::BTreeMap;

use sigtag_proto::Millis;

use super::group::Seat;
use super::merge::STALL;
use crate::clock::MINUTE;

const LEAD: Millis = 2 * MINUTE;

/// For each input partition of another replica: its note, and since when it has been that.
#[derive(Default)]
pub struct Pace(BTreeMap<Seat, (Millis, Millis)>);

impl Pace {
    /// Takes the notes of all the partitions that are not this replica's.
    pub fn update(&mut self, notes: impl Iterator<Item = (Seat, Millis)>, now: Millis) {
        let dated = notes.map(|(seat, mark)| {
            let unchanged = self.0.get(&seat).copied().filter(|&(known, _)| known == mark);
            (seat, unchanged.unwrap_or((mark, now)))
        });
        self.0 = dated.collect();
    }

    /// The arrival time through which this replica may route. A partition that stands still holds it only for a while.
    pub fn limit(&self, now: Millis) -> Millis {
        let moving = self.0.values().filter(|(_, since)| now - since <= STALL);
        moving.map(|(mark, _)| mark.saturating_add(LEAD)).min().unwrap_or(Millis::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::{LEAD, Pace, STALL};

    #[test]
    fn the_slowest_partition_that_still_moves_sets_the_limit() {
        let notes = |marks: [i64; 2]| (0..).zip(marks).map(|(number, mark)| (("metrics".to_owned(), number), mark));
        let mut pace = Pace::default();
        pace.update(notes([100, 500]), 0);
        assert_eq!(pace.limit(0), 100 + LEAD);
        pace.update(notes([100, 600]), STALL);
        assert_eq!((pace.limit(STALL), pace.limit(STALL + 1)), (100 + LEAD, 600 + LEAD));
    }
}
