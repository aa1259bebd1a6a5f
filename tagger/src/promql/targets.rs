//! How far the samples of each scrape target have come.

use std::sync::Arc;

use hashbrown::HashMap;
use sigtag_proto::{Labels, MINUTE, Millis};

use super::series::{LONGEST_INTERVAL, Series};

/// Series come and go, so a target is awaited only when more than one in this many is overdue.
const SERIES_PER_STRAY: usize = 10;

/// The state of one target's series at the end of a step. Series that a staleness marker has ended do not count.
#[derive(Debug, Clone)]
pub struct Target {
    /// Those of one of its series.
    labels: Arc<Labels>,
    series: usize,
    /// How many lack a sample that should have come within the step.
    overdue: usize,
    /// The time through which the overdue series are complete.
    complete_through: Millis,
    /// The newest sample of any series, at or before the step's end.
    pub heard_at: Millis,
    /// Whether any series has a sample in the step, or is scraped so rarely that it need not.
    pub is_heard: bool,
    /// If its samples come after their steps have closed and have not reached this one: how far they have come.
    pub lags_at: Option<Millis>,
    /// The shortest scrape interval among its series, where any has two samples.
    pub interval: Option<Millis>,
    /// Whether a series has had only its first sample, so lately that the second may be a rare scrape.
    is_starting: bool,
}

impl Target {
    pub fn instance(&self) -> Option<&str> {
        self.labels.get("instance")
    }

    /// The time after which samples are still to come for steps up to this one, if any are.
    pub fn awaited_from(&self) -> Option<Millis> {
        let is_overdue = self.overdue * SERIES_PER_STRAY > self.series;
        self.lags_at.into_iter().chain(is_overdue.then_some(self.complete_through)).min()
    }

    pub fn is_too_rare_for_rates(&self) -> bool {
        self.interval.is_some_and(|interval| interval > LONGEST_INTERVAL)
    }

    fn add(&mut self, series: &Series, end: Millis, step: Millis) {
        let newest = series.buffer.newest();
        self.series += 1;
        if newest < end && newest + series.interval(end).unwrap_or(0).min(LONGEST_INTERVAL) <= end {
            self.overdue += 1;
            self.complete_through = self.complete_through.min(newest);
        }
        if newest < end && series.is_lagging() {
            self.lags_at = self.lags_at.max(Some(newest));
        }
        // Nearly always the first series settles the rest.
        if self.is_heard && self.interval.is_some_and(|interval| interval <= step) {
            return;
        }
        let interval = series.interval(Millis::MAX);
        self.interval = self.interval.into_iter().chain(interval).min();
        if let Some((latest, _)) = series.buffer.latest(end) {
            self.heard_at = self.heard_at.max(latest);
            self.is_heard |= end - latest < step || series.is_between_rare_scrapes(end);
            self.is_starting |= series.begins_at(latest) && end - latest < LONGEST_INTERVAL;
        }
    }
}

/// The targets in the order of their labels.
pub(super) fn survey(series: &[Series], end: Millis, step: Millis) -> Vec<Target> {
    let mut targets = HashMap::new();
    for series in series.iter().filter(|series| series.goes_on()) {
        let new = || Target {
            labels: series.labels.clone(),
            series: 0,
            overdue: 0,
            complete_through: Millis::MAX,
            heard_at: Millis::MIN,
            is_heard: false,
            lags_at: None,
            interval: None,
            is_starting: false,
        };
        targets.entry(series.target).or_insert_with(new).add(series, end, step);
    }
    let mut targets: Vec<Target> = targets.into_values().collect();
    for target in &mut targets {
        target.is_heard |= target.is_starting && target.interval.is_none_or(|interval| interval > 2 * MINUTE);
    }
    targets.sort_by(|left, right| left.labels.cmp(&right.labels));
    targets
}
