//! Keeps this replica from running far ahead of the others through a backlog. The engines buffer whatever comes
//! before the slowest partition has got there.
//!
//! Each replica notes, on the offsets that it commits, the arrival time before which it has routed everything.

use std::collections::BTreeMap;

use sigtag_proto::{MINUTE, Millis};

use super::group::TopicPartition;
use super::merge::STALL;

const LEAD: Millis = 2 * MINUTE;

/// For each input partition of another replica: its note, and since when it has been that.
#[derive(Default)]
pub struct ReplicaPace(BTreeMap<TopicPartition, (Millis, Millis)>);

impl ReplicaPace {
    /// Takes the notes of all the partitions that are not this replica's.
    pub fn update(&mut self, notes: impl Iterator<Item = (TopicPartition, Millis)>, now: Millis) {
        let dated = notes.map(|(partition, watermark)| {
            let unchanged = self.0.get(&partition).copied().filter(|&(known, _)| known == watermark);
            (partition, unchanged.unwrap_or((watermark, now)))
        });
        self.0 = dated.collect();
    }

    /// The arrival time through which this replica may route. A partition that stands still holds it only for a while.
    pub fn limit(&self, now: Millis) -> Millis {
        let moving = self.0.values().filter(|(_, since)| now - since <= STALL);
        moving.map(|(watermark, _)| watermark.saturating_add(LEAD)).min().unwrap_or(Millis::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::{LEAD, ReplicaPace, STALL};

    #[test]
    fn the_slowest_partition_that_still_moves_sets_the_limit() {
        let notes =
            |marks: [i64; 2]| (0..).zip(marks).map(|(number, watermark)| (("metrics".to_owned(), number), watermark));
        let mut pace = ReplicaPace::default();
        pace.update(notes([100, 500]), 0);
        assert_eq!(pace.limit(0), 100 + LEAD);
        pace.update(notes([100, 600]), STALL);
        assert_eq!((pace.limit(STALL), pace.limit(STALL + 1)), (100 + LEAD, 600 + LEAD));
    }
}
