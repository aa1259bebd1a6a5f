//! Takes samples into a cluster's steps, and counts those that cannot be taken.

use sigtag_proto::{Millis, Sample, Series, SeriesId, Source, Timestamp, Window};
use xxhash_rust::xxh3::xxh3_64;

use super::clocks::Released;
use super::{Cluster, Input};
use crate::promql::{Pushed, SeriesState};
use crate::snapshot::Snapshot;
use crate::sources::Cause;
use crate::stats::Stats;

impl Cluster {
    pub(super) fn declare(&mut self, series: Series, stats: &mut Stats) {
        let (Snapshot { config, state }, store) = (&mut self.judged, &mut self.input.store);
        if store.contains(series.id) {
            return;
        }
        let instance = series.labels.get("instance");
        if store.len() >= config.settings.max_series_per_cluster {
            return state.note_unjudged(Source::Metrics, Cause::SeriesLimit, instance, 1, stats);
        }
        if let Some(instance) = instance {
            let now = state.now();
            state.nodes.declare(&config.manifest.components, instance, series.component, now);
            // Shippers name a pod's logs after the pod, whatever its metrics call it.
            if let Some(pod) = series.labels.get("pod") {
                state.nodes.alias(pod, instance);
            }
        }
        store.declare(&config.manifest.program, series.id, series.labels);
    }

    pub(super) fn accept_samples(
        &mut self,
        samples: &[Sample],
        replica: Option<&str>,
        arrival: Timestamp,
        stats: &mut Stats,
    ) {
        let step = self.judged.step();
        self.input.store.follow(&self.judged.manifest().program);
        let on_time = self.input.early_clocks.surely_on_time(arrival, step);
        let early = self.store_samples(samples, replica, on_time, arrival, stats);

        let mut released = Released::default();
        for sample in early {
            match self.input.store.series(sample.series) {
                Some(series) if Window::PLAUSIBLE_FOR_DATA.holds(Timestamp::from_millis(sample.at)) => {
                    let at = Timestamp::from_millis(sample.at);
                    self.judged.state.sources.compare_clocks(Source::Metrics, at, arrival, step);
                    // Replicas' clocks are their own.
                    let sender = series.target ^ replica.map_or(0, |name| xxh3_64(name.as_bytes()) as u32);
                    self.input.early_clocks.take(sender, sample, arrival, step, &mut released);
                }
                _ => self.drop_sample(sample.series, Cause::ImpossibleTime, stats),
            }
        }
        self.store_samples(&released.corrected, replica, Timestamp::MAX.millis(), arrival, stats);
        released.dropped.iter().for_each(|sample| self.drop_sample(sample.series, Cause::ClockAhead, stats));
    }

    /// Gives back the samples that are dated after `on_time`.
    fn store_samples(
        &mut self,
        samples: &[Sample],
        replica: Option<&str>,
        on_time: Millis,
        arrival: Timestamp,
        stats: &mut Stats,
    ) -> Vec<Sample> {
        let (step, mut early) = (self.judged.step(), Vec::new());
        let (mut newest, mut stored) = (Timestamp::MIN, 0);
        // Nearly all samples of a batch are of one step, which is noted once.
        let mut noted_step = Window::at(Timestamp::MIN);
        for sample in samples {
            let at = Timestamp::from_millis(sample.at);
            if sample.at > on_time {
                early.push(*sample);
                continue;
            }
            if at < Window::PLAUSIBLE_FOR_DATA.start {
                self.drop_sample(sample.series, Cause::ImpossibleTime, stats);
                continue;
            }
            let Input { store, replicas, .. } = &mut self.input;
            let is_wanted = |series: &SeriesState| replica.is_none_or(|name| replicas.keeps(name, series, sample));
            match store.push_if(sample.series, sample.at, sample.value, is_wanted) {
                Pushed::Stored => {
                    (newest, stored) = (newest.max(at), stored + 1);
                    if !noted_step.holds(at) {
                        noted_step = Window::at(at.step_end(step)).with_lead(step - 1);
                        self.judged.state.metric_steps.note(noted_step.end, arrival);
                    }
                }
                Pushed::Revises { completes_step } => {
                    (newest, stored) = (newest.max(at), stored + 1);
                    self.note_revised(completes_step);
                }
                Pushed::Duplicate => stats.duplicates += 1,
                Pushed::Late => self.drop_sample(sample.series, Cause::TooLate, stats),
                Pushed::ClockSetBack => self.drop_sample(sample.series, Cause::ClockSetBack, stats),
                Pushed::UnknownSeries => self.drop_sample(sample.series, Cause::UnknownSeries, stats),
            }
        }
        if stored > 0 {
            let state = &mut self.judged.state;
            stats.samples += stored;
            let oldest = state.metric_steps.first_filled().map_or(newest, |first| first.min(newest));
            state.sources.saw(Source::Metrics, oldest, 0);
            state.sources.saw(Source::Metrics, newest, stored);
        }
        early
    }

    #[cold]
    pub(super) fn drop_sample(&mut self, series: SeriesId, cause: Cause, stats: &mut Stats) {
        let instance = self.input.store.series(series).and_then(|series| series.labels.get("instance"));
        self.judged.state.note_unjudged(Source::Metrics, cause, instance, 1, stats);
    }
}
