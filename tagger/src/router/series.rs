//! The router's cache of series, found by a hash of their raw bytes.

use std::num::NonZeroU64;

use hashbrown::HashMap;
use itertools::Itertools;
use sigtag_proto::{Millis, RefusedFor, Sample, Series, SeriesId, SeriesSlot, Source, Timestamp, Window};

use super::streams::Streams;

/// In event time, and shorter than the time after which the engine retires a series without samples.
const ANNOUNCE_EVERY: u64 = 10 * 60_000;
pub(super) const NEVER: Millis = Millis::MIN;

/// What happens to a series' samples.
pub(super) enum Route {
    Journal {
        stream: usize,
        series: Series,
        announced_at: Millis,
    },
    /// No signal selects it.
    Ignore,
    /// Refused, for the reason at this position in the router's list. It has a stream if its cluster has one.
    Refuse {
        reason: usize,
        stream: Option<(usize, RefusedFor)>,
    },
}

/// Why a sample was not taken.
pub(super) enum Refusal {
    /// Its series is refused, for the reason at this position in the router's list.
    Series(usize),
    Time,
}

#[derive(Default)]
pub(super) struct SeriesCache {
    slots: HashMap<u64, u32>,
    /// Each route, and whether it was used since the last sweep.
    routes: Vec<(Route, bool)>,
    /// Each route's key, if it has one.
    keys: Vec<Option<NonZeroU64>>,
    /// The slot after the last one found.
    expected: usize,
}

impl SeriesCache {
    /// Senders repeat their order of series, so the next slot is tried first: it is in the CPU's cache.
    #[inline]
    pub fn get(&mut self, key: u64) -> Option<SeriesSlot> {
        let is_next = self.keys.get(self.expected).copied().flatten().is_some_and(|next| next.get() == key);
        let slot = if is_next { self.expected as u32 } else { *self.slots.get(&key)? };
        self.expected = slot as usize + 1;
        Some(SeriesSlot(slot))
    }

    /// A route that no key finds, for series that are not worth remembering.
    pub fn add(&mut self, route: Route) -> SeriesSlot {
        self.routes.push((route, true));
        self.keys.push(None);
        SeriesSlot(self.routes.len() as u32 - 1)
    }

    pub fn remember(&mut self, key: u64, route: Route) -> SeriesSlot {
        let slot = self.add(route);
        self.slots.insert(key, slot.0);
        self.keys[slot.0 as usize] = NonZeroU64::new(key);
        slot
    }

    pub fn len(&self) -> usize {
        self.routes.len()
    }

    /// Puts the sample into its stream's batch, or gives the reason for refusing it.
    #[inline]
    pub fn route(&mut self, slot: SeriesSlot, at: Millis, value: f64, streams: &mut Streams) -> Result<(), Refusal> {
        let (route, used) = &mut self.routes[slot.0 as usize];
        *used = true;
        match route {
            Route::Journal { stream, series, announced_at } => {
                streams.used_in[*stream] = (streams.sending, true);
                let batch = &mut streams.batches[*stream];
                if at.abs_diff(*announced_at) > ANNOUNCE_EVERY || *announced_at == NEVER {
                    // An impossible time is far from the last possible one, so a steady feed skips this check.
                    if !Window::PLAUSIBLE_FOR_DATA.holds(Timestamp::from_millis(at)) {
                        batch.note_refused(Source::Metrics, RefusedFor::ImpossibleTime, series.labels.get("instance"));
                        return Err(Refusal::Time);
                    }
                    *announced_at = at;
                    batch.series.push(series.clone());
                }
                batch.samples.push(Sample { series: series.id, at, value });
                Ok(())
            }
            Route::Ignore => Ok(()),
            Route::Refuse { reason, stream } => {
                if let Some((stream, cause)) = *stream {
                    streams.batches[stream].note_refused(Source::Metrics, cause, None);
                }
                Err(Refusal::Series(*reason))
            }
        }
    }

    pub fn announce_again(&mut self) {
        for (route, _) in &mut self.routes {
            if let Route::Journal { announced_at, .. } = route {
                *announced_at = NEVER;
            }
        }
    }

    /// Forgets refusals and the series that were not used since the last sweep. Every slot becomes invalid.
    pub fn sweep(&mut self, mut keep: impl FnMut(&mut usize, SeriesId)) {
        // Senders repeat their order, so keeping it keeps memory access sequential.
        let keys = self.slots.drain().map(|(key, slot)| (slot, key)).sorted_unstable();
        let mut old = std::mem::take(self).routes;
        for (slot, key) in keys {
            let (mut route, used) = std::mem::replace(&mut old[slot as usize], (Route::Ignore, false));
            if !used || matches!(route, Route::Refuse { .. }) {
                continue;
            }
            if let Route::Journal { stream, series, .. } = &mut route {
                keep(stream, series.id);
            }
            let slot = self.remember(key, route);
            self.routes[slot.0 as usize].1 = false;
        }
    }
}
