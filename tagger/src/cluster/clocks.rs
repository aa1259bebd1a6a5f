//! Keeps a sender whose clock is ahead from dragging the cluster's steps along.
//!
//! Its samples are first held back, because one wrong answer from a time server soon passes. If the lead lasts, they
//! are dated back by it and judged like any others.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::{Millis, Sample, Timestamp};

use crate::sources::{AHEAD_BY, STEADY_FOR};

/// The most samples that a cluster holds back: two minutes of 100,000 series.
const MAX_HELD: usize = 800_000;
/// A lead is remembered for longer than the longest scrape interval.
const FORGOTTEN_AFTER: Millis = 3 * STEADY_FOR;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct EarlyClocks {
    by_target: BTreeMap<u32, EarlyClock>,
    held: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct EarlyClock {
    lead: Millis,
    /// The first and the last arrival with this lead.
    since: Timestamp,
    last: Timestamp,
    #[serde(with = "crate::packed")]
    held: Vec<Sample>,
}

impl EarlyClock {
    fn is_steady(&self) -> bool {
        self.last - self.since >= STEADY_FOR
    }
}

/// The samples that have left the hold.
#[derive(Default)]
pub(super) struct Released {
    /// With their times corrected.
    pub corrected: Vec<Sample>,
    /// Their lead did not last, so their true times are unknown.
    pub dropped: Vec<Sample>,
}

impl EarlyClocks {
    /// No sample dated up to this time is early. A lead that is being corrected may shrink to half before it is let
    /// be, so that one near the limit is not corrected on and off.
    pub fn surely_on_time(&self, arrival: Timestamp, step: Millis) -> Millis {
        arrival.millis() + AHEAD_BY.max(step) / if self.by_target.is_empty() { 1 } else { 2 }
    }

    pub fn is_holding(&self) -> bool {
        self.held > 0
    }

    pub fn held(&self) -> usize {
        self.by_target.values().map(|clock| clock.held.len()).sum()
    }

    /// Takes a sample dated after [`Self::surely_on_time`].
    pub fn take(&mut self, target: u32, sample: Sample, arrival: Timestamp, step: Millis, released: &mut Released) {
        let lead = sample.at - arrival.millis();
        if lead <= AHEAD_BY.max(step) && !self.by_target.get(&target).is_some_and(EarlyClock::is_steady) {
            return released.corrected.push(sample);
        }
        let new = || EarlyClock { lead, since: arrival, last: arrival, held: Vec::new() };
        let clock = self.by_target.entry(target).or_insert_with(new);
        if (lead - clock.lead).abs() > AHEAD_BY.max(step) && arrival > clock.last {
            // The clock has jumped again. Within one request, different leads are only samples of different ages.
            self.held -= clock.held.len();
            released.dropped.append(&mut std::mem::replace(clock, new()).held);
        }
        if !clock.is_steady() {
            // The sample that was quickest to arrive shows the lead best.
            clock.lead = clock.lead.max(lead);
        }
        clock.last = clock.last.max(arrival);
        if clock.is_steady() {
            self.held -= clock.held.len();
            let samples = std::mem::take(&mut clock.held).into_iter().chain([sample]);
            released.corrected.extend(samples.map(|sample| Sample { at: sample.at - clock.lead, ..sample }));
        } else if self.held < MAX_HELD {
            self.held += 1;
            clock.held.push(sample);
        } else {
            released.dropped.push(sample);
        }
    }

    /// Forgets the clocks that are right again, and gives the samples that were held for them.
    pub fn expire(&mut self, clock: Timestamp) -> Vec<Sample> {
        let over = self.by_target.extract_if(.., |_, early| clock - early.last > FORGOTTEN_AFTER);
        let dropped: Vec<Sample> = over.flat_map(|(_, early)| early.held).collect();
        self.held -= dropped.len();
        dropped
    }
}
