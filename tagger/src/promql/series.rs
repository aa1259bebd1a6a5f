//! One raw series, and what a selector reads from it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_proto::{DELTA_LABEL, Labels, Millis, SeriesId};

use super::buffer::Buffer;
use super::plan::Read;
use super::{ABSENT, LOOKBACK, REMEMBERED, present};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Series {
    pub id: SeriesId,
    /// Where the series whose sample last followed this one's was. Only a guess.
    #[serde(skip)]
    pub successor: u32,
    #[serde(skip)]
    pub live: bool,
    pub buffer: Buffer,
    /// The longest reach of the selectors that match it.
    #[serde(skip)]
    pub reach: u32,
    /// The first step closed after it was declared. It retires from then if it never gets a sample.
    since: Millis,
    /// For a series of increments, the total of those trimmed away. The buffer holds increments, and totals are taken
    /// on reading, in order of time, so that they do not depend on the order of arrival.
    trimmed_total: Option<f64>,
    pub labels: Arc<Labels>,
}

/// How many steps a silent series outlasts, however long a step is.
const REMEMBERED_STEPS: Millis = 5;

impl Series {
    pub fn new(id: SeriesId, labels: Labels) -> Self {
        let (labels, trimmed_total) = match labels.get(DELTA_LABEL) {
            Some(_) => (Labels::new(labels.iter().filter(|(name, _)| *name != DELTA_LABEL)), Some(0.0)),
            None => (labels, None),
        };
        let (labels, buffer) = (Arc::new(labels), Buffer::default());
        Self { id, successor: 0, live: false, buffer, reach: 0, since: Millis::MAX, trimmed_total, labels }
    }

    /// A sort key that does not depend on when the series was declared.
    pub fn order(&self) -> (&Labels, SeriesId) {
        (&self.labels, self.id)
    }

    /// Replaces `samples` with those in `start..=end`, without staleness markers.
    #[inline]
    pub fn samples(&self, start: Millis, end: Millis, samples: &mut Vec<(Millis, f64)>) {
        samples.clear();
        let Some(mut total) = self.trimmed_total else { return self.buffer.copy(start, end, samples) };
        self.buffer.copy(Millis::MIN, end, samples);
        samples.retain_mut(|(at, value)| {
            if value.is_finite() {
                total += *value;
                *value = total;
            }
            *at >= start
        });
    }

    #[inline]
    pub fn read(&self, read: &Read, at: Millis, scratch: &mut Vec<(Millis, f64)>) -> f64 {
        let end = at.saturating_sub(read.offset);
        let Some((function, range)) = read.range else { return self.instant(end, scratch) };
        let start = end.saturating_sub(range);
        if function.measures_change() && self.trimmed_total.is_none() && self.buffer.is_flat(start, end) {
            return 0.0;
        }
        self.samples(start, end, scratch);
        function.apply(scratch, start, end)
    }

    fn instant(&self, at: Millis, scratch: &mut Vec<(Millis, f64)>) -> f64 {
        match self.recent(at, LOOKBACK) {
            Some((time, _)) if self.trimmed_total.is_some() => {
                self.samples(time, time, scratch);
                scratch[0].1
            }
            found => found.map_or(ABSENT, |(_, value)| value),
        }
    }

    fn recent(&self, at: Millis, within: Millis) -> Option<(Millis, f64)> {
        self.buffer.latest(at).filter(|&(time, value)| present(value) && time >= at.saturating_sub(within))
    }

    /// Whether it should have a value at `at`: it had one lately and was not ended. Later samples do not count, so
    /// that a backlog gives what the live feed gave.
    pub fn is_expected(&self, at: Millis) -> bool {
        self.recent(at, REMEMBERED).is_some()
    }

    #[inline]
    pub fn is_awaited(&self, next: Millis) -> bool {
        self.live && self.buffer.newest() < next
    }

    /// Drops what `next` and later steps do not need, and says how many samples that was.
    #[inline]
    pub fn close(&mut self, closed: Millis, next: Millis) -> usize {
        self.live = self.buffer.has_value_since(closed);
        self.since = self.since.min(closed);
        let mut dropped = 0;
        self.buffer.trim(closed.min(next.saturating_sub(self.reach.into())), |value, count| {
            dropped += count as usize;
            if let Some(total) = self.trimmed_total.as_mut().filter(|_| value.is_finite()) {
                (0..count).for_each(|_| *total += value);
            }
        });
        dropped
    }

    #[inline]
    pub fn is_retired(&self, closed: Millis, step: Millis) -> bool {
        let remembered = REMEMBERED.max(step.saturating_mul(REMEMBERED_STEPS)).saturating_add(self.reach.into());
        self.buffer.newest().max(self.since) < closed.saturating_sub(remembered)
    }
}
