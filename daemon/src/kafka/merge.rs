//! Puts the messages of many partitions back into their order of arrival.
//!
//! Partitions catch up at different speeds. Releasing nothing beyond the slowest, a second at a time, makes a
//! backlog look to the engine as the live feed did.

use std::collections::VecDeque;

use sigtag_proto::{Millis, SECOND};

/// A partition that delivers neither messages nor its end for this long no longer holds the others back.
pub const STALL: Millis = 30 * SECOND;
/// A partition with this much waiting is far ahead of the slowest, and should be paused.
const FULL_BYTES: usize = 4 << 20;
/// What librdkafka allocates for a message besides its payload, roughly.
const MESSAGE_OVERHEAD: usize = 400;

/// One partition's messages that wait for their turn.
pub struct PartitionQueue<M> {
    waiting: VecDeque<(Millis, usize, M)>,
    bytes: usize,
    /// No message that is still to come will be given an earlier arrival.
    watermark: Millis,
    heard_at: Millis,
}

impl<M> PartitionQueue<M> {
    pub fn new(now: Millis) -> Self {
        Self { waiting: VecDeque::new(), bytes: 0, watermark: 0, heard_at: now }
    }

    /// A message arrived at its timestamp, but never before an earlier one, nor in the future.
    pub fn push(&mut self, message: M, bytes: usize, timestamp: Option<Millis>, now: Millis) {
        self.watermark = self.watermark.max(timestamp.unwrap_or(now).min(now));
        self.waiting.push_back((self.watermark, bytes + MESSAGE_OVERHEAD, message));
        self.bytes += bytes + MESSAGE_OVERHEAD;
        self.heard_at = now;
    }

    /// Everything that the partition held `at` that time has been pushed.
    pub fn catch_up(&mut self, at: Millis) {
        (self.watermark, self.heard_at) = (self.watermark.max(at), at);
    }

    /// A partition whose messages wait here may have been paused by us, so its silence does not count as a stall.
    pub fn keep_alive(&mut self, now: Millis) {
        if !self.waiting.is_empty() {
            self.heard_at = now;
        }
    }

    /// Nothing that is still to be released has an earlier arrival.
    pub fn next_arrival(&self) -> Millis {
        self.waiting.front().map_or(self.watermark, |(arrival, ..)| *arrival)
    }

    /// The next message, with its arrival, if that is at or before `horizon`.
    pub fn pop(&mut self, horizon: Millis) -> Option<(Millis, M)> {
        let (arrival, bytes, message) = self.waiting.pop_front_if(|(arrival, ..)| *arrival <= horizon)?;
        self.bytes -= bytes;
        Some((arrival, message))
    }

    /// The time through which all has been released, once [`Self::pop`] has no more for `horizon`.
    pub fn progress(&self, horizon: Millis) -> Millis {
        // More messages may share the watermark's millisecond.
        horizon.min(self.watermark - 1)
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn has_started(&self) -> bool {
        self.watermark > 0
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= FULL_BYTES
    }

    pub fn has_room(&self) -> bool {
        self.bytes < FULL_BYTES / 2
    }
}

/// The arrival time through which the queues may be emptied next.
pub fn horizon<'a, M: 'a>(queues: impl Iterator<Item = &'a PartitionQueue<M>> + Clone, now: Millis) -> Millis {
    let is_stalled = |queue: &PartitionQueue<M>| queue.waiting.is_empty() && now - queue.heard_at > STALL;
    let slowest = queues.clone().filter(|queue| !is_stalled(queue)).map(|queue| queue.watermark);
    let slice_ends = queues.filter_map(|queue| queue.waiting.front()).map(|(arrival, ..)| arrival + SECOND);
    slowest.chain(slice_ends).min().unwrap_or(now)
}

#[cfg(test)]
mod tests {
    use super::{PartitionQueue, SECOND, STALL, horizon};

    const NOW: i64 = 10_000 * SECOND;

    /// The arrivals that can be released, in the order of their release.
    fn release(queues: &mut [PartitionQueue<()>], now: i64) -> Vec<i64> {
        let mut released = Vec::new();
        loop {
            let (horizon, before) = (horizon(queues.iter(), now), released.len());
            for queue in queues.iter_mut() {
                released.extend(std::iter::from_fn(|| queue.pop(horizon)).map(|(arrival, ())| arrival));
            }
            if released.len() == before {
                return released;
            }
        }
    }

    #[test]
    fn a_backlog_comes_out_whole_and_in_order_however_its_partitions_are_fetched() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut backlogs: Vec<Vec<i64>> =
                (0..4).map(|_| (0..random.usize(..200)).map(|_| random.i64(1..NOW)).collect()).collect();
            backlogs.iter_mut().for_each(|backlog| backlog.sort_by(|left, right| right.cmp(left)));
            let total = backlogs.iter().map(Vec::len).sum::<usize>();
            let mut queues: Vec<_> = (0..4).map(|_| PartitionQueue::new(NOW)).collect();
            let mut released = Vec::new();
            for _ in 0..300 {
                let index = random.usize(..4);
                for _ in 0..random.usize(..60) {
                    match backlogs[index].pop() {
                        Some(timestamp) => queues[index].push((), 10, Some(timestamp), NOW),
                        None => queues[index].catch_up(NOW),
                    }
                }
                released.extend(release(&mut queues, NOW));
            }
            assert_eq!(released.len(), total);
            let mut newest = 0;
            for arrival in released {
                assert!(arrival >= newest - SECOND, "seed {seed}");
                newest = newest.max(arrival);
            }
        }
    }

    #[test]
    fn a_partition_that_never_answers_holds_the_others_only_for_a_while_and_claims_no_progress() {
        let mut queues = [PartitionQueue::new(NOW), PartitionQueue::new(NOW)];
        queues[0].push((), 10, Some(NOW + 3600 * SECOND), NOW);
        assert_eq!(release(&mut queues, NOW + STALL), [0; 0]);
        assert_eq!(release(&mut queues, NOW + STALL + 1), [NOW]);
        assert!(queues[1].progress(NOW) < 0);
    }
}
