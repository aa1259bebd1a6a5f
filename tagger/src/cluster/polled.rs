//! Takes the values that a server has worked out into a cluster's steps, and counts those that cannot be taken.

use sigtag_proto::{SignalValues, Source, Timestamp, Window};

use super::Cluster;
use crate::snapshot::Snapshot;
use crate::sources::{AHEAD_BY, Cause};
use crate::stats::Stats;

impl Cluster {
    /// A step is judged as soon as each server has given any of its values, so they wait for the last piece of their batch.
    pub(super) fn accept_polled(
        &mut self,
        mut values: Vec<SignalValues>,
        server: &str,
        is_continued: bool,
        arrival: Timestamp,
        stats: &mut Stats,
    ) {
        if values.iter().any(|values| !values.backfill) {
            self.input.unfinished.append(&mut values);
            if !is_continued {
                values = std::mem::take(&mut self.input.unfinished);
            }
        }
        let had_through = self.input.servers.through(server);
        values.into_iter().for_each(|values| self.accept_values(values, (server, had_through), arrival, stats));
    }

    fn accept_values(
        &mut self,
        values: SignalValues,
        (server, had_through): (&str, Option<Timestamp>),
        arrival: Timestamp,
        stats: &mut Stats,
    ) {
        let (closed, mut is_revised) = (self.judged.metric_steps.closed(), false);
        let settled = self.settled().or(closed);
        let Snapshot { config, state } = &mut self.judged;
        let (step, instance) = (config.step(), values.labels.get("instance"));
        // The poller chose these times by its own clock, so one that is ahead is a mistake and not a sender's lead.
        let possible = Window::new(Window::PLAUSIBLE_FOR_DATA.start, arrival + AHEAD_BY.max(step));
        let timed = values.points.iter().map(|&(at, value)| (Timestamp::from_millis(at), value));
        let points: Vec<_> =
            timed.filter(|(at, _)| possible.holds(*at)).map(|(at, value)| (at.step_end(step), value)).collect();
        let impossible = (values.points.len() - points.len()) as u64;
        state.note_unjudged(Source::Metrics, Cause::ImpossibleTime, instance, impossible, stats);
        let series = (&*values.signal, &values.labels);
        if values.backfill {
            let settled = self.input.revision.iter_mut().map(|revision| &mut revision.signals);
            for signals in settled.chain([&mut state.signals]) {
                signals.backfill(config, &mut state.nodes, series, &points);
            }
            return;
        }
        for (end, value) in points {
            self.input.servers.note(server, instance, end, closed);
            let mut is_lacked = || !value.is_nan() && state.signals.lacks(config, &mut state.nodes, series, end);
            if closed < Some(end) || (settled < Some(end) && (had_through < Some(end) || is_lacked())) {
                let step_values = self.input.ready.entry(end).or_default();
                step_values.entry(values.signal.clone()).or_default().push((values.labels.clone(), value));
                match closed < Some(end) {
                    true => state.metric_steps.note(end, arrival),
                    false => is_revised = true,
                }
                state.sources.saw(Source::Metrics, end, 1);
                stats.samples += 1;
            } else if settled >= Some(end) && is_lacked() {
                state.note_unjudged(Source::Metrics, Cause::TooLate, instance, 1, stats);
            } else {
                // Polling repeats its last steps after a restart or a lost answer.
                stats.duplicates += 1;
            }
        }
        if is_revised {
            self.note_revised(true);
        }
    }
}
