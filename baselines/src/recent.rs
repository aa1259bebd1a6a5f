//! Every step of the last hours, exactly as it was read.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::time::Seconds;

pub(crate) const CAPACITY: usize = sigtag_proto::KEPT_STEPS as usize;

/// A NaN that no reading carries, because [`encode`] gives every NaN the same bits.
const ABSENT: u64 = u64::MAX;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Recent {
    /// The newest step.
    end: Seconds,
    len: usize,
    /// The bits of each step, oldest first, or a single entry while all steps are equal.
    steps: VecDeque<u64>,
    /// How many of the newest steps are equal.
    run: usize,
}

fn encode(value: f64) -> u64 {
    if value.is_nan() { f64::NAN } else { value }.to_bits()
}

impl Recent {
    pub fn end(&self) -> Option<Seconds> {
        (self.len > 0).then_some(self.end)
    }

    /// Whether older steps may have been dropped.
    pub fn is_full(&self) -> bool {
        self.len == CAPACITY
    }

    /// Adds a step after all that are held.
    pub fn push(&mut self, step: Seconds, at: Seconds, value: f64) {
        let skipped = self.end().map_or(0, |end| (at - end) / step - 1);
        if skipped >= CAPACITY as i64 {
            *self = Self::default();
        } else {
            (0..skipped).for_each(|_| self.append(ABSENT));
        }
        self.append(encode(value));
        self.end = at;
    }

    fn append(&mut self, bits: u64) {
        self.run = if self.steps.back() == Some(&bits) { CAPACITY.min(self.run + 1) } else { 1 };
        let len = CAPACITY.min(self.len + 1);
        if self.run == len {
            if self.steps.len() != 1 {
                self.steps = VecDeque::from([bits]);
            }
        } else {
            if self.steps.capacity() < len {
                self.steps.reserve_exact((2 * len).min(CAPACITY) - self.steps.len());
            }
            self.steps.resize(self.len, self.steps[0]);
            if self.len == CAPACITY {
                self.steps.pop_front();
            }
            self.steps.push_back(bits);
        }
        self.len = len;
    }

    /// The oldest step that is held.
    pub fn start(&self, step: Seconds) -> Option<Seconds> {
        self.end().map(|end| end - (self.len as i64 - 1) * step)
    }

    fn back(&self, steps: usize) -> Option<f64> {
        let index = self.len.checked_sub(steps + 1)?;
        let bits = self.steps[index.min(self.steps.len() - 1)];
        (bits != ABSENT).then_some(f64::from_bits(bits))
    }

    pub fn get(&self, step: Seconds, at: Seconds) -> Option<f64> {
        self.back(usize::try_from((self.end - at).div_euclid(step)).ok()?)
    }

    /// The steps that had a reading, oldest first.
    pub fn points(&self, step: Seconds) -> impl Iterator<Item = (Seconds, f64)> + '_ {
        self.since(step, Seconds::MIN)
    }

    /// Those of [`Self::points`] that are not before `from`.
    pub fn since(&self, step: Seconds, from: Seconds) -> impl Iterator<Item = (Seconds, f64)> + '_ {
        let count = self.end.saturating_sub(from).div_euclid(step).clamp(-1, self.len as i64 - 1) + 1;
        (0..count as usize).rev().filter_map(move |back| Some((self.end - back as i64 * step, self.back(back)?)))
    }

    /// The defined values of the `count` steps before `at`, newest first.
    pub fn before(&self, step: Seconds, at: Seconds, count: i64) -> impl Iterator<Item = f64> + '_ {
        let count = count.min(CAPACITY as i64);
        (1..=count).filter_map(move |back| self.get(step, at - back * step)).filter(|value| !value.is_nan())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn holds_what_a_plain_list_would(runs in prop::collection::vec((0..400i64, 1..400i64, 0..3u8), 1..8)) {
            let (mut recent, mut list, mut at) = (Recent::default(), Vec::new(), 0);
            for (gap, length, kind) in runs {
                at += gap * 60 * (gap % 2);
                let value = [0.0, 1.5, f64::from_bits(ABSENT)][usize::from(kind)];
                for _ in 0..length {
                    at += 60;
                    recent.push(60, at, value);
                    list.push((at, encode(value)));
                }
                list.retain(|point| at - point.0 < 60 * CAPACITY as i64);
                let held: Vec<_> = recent.points(60).map(|(at, value)| (at, value.to_bits())).collect();
                prop_assert_eq!(&held, &list);
            }
        }
    }
}
