//! Keeps a panic within the cluster whose input or state caused it.
//!
//! The journal would repeat the panic at every start, so it must not end the process. The cluster is set aside for
//! some minutes instead: its sources are `failed`, and its input is counted and not judged. All of this follows from
//! the journal, so a restart or another replica arrives at the same reports.

use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sigtag_proto::{Batch, Located, MINUTE, Millis, Outcome, Source, Timestamp, ToolStatus};

use super::{Cluster, Output};
use crate::settings::ClusterConfig;
use crate::sources::Cause;
use crate::stats::Stats;

/// The pause after each of several failures in a row. One more, and what the cluster has learnt is taken to be at fault.
const PAUSES: [Millis; 4] = [MINUTE, 2 * MINUTE, 4 * MINUTE, 8 * MINUTE];
/// A failure that comes later than this after a pause is a first one again.
const RECOVERED_AFTER: Millis = 5 * MINUTE;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Failures {
    in_a_row: usize,
    /// The arrival time at which the latest pause ends.
    resumes_at: Timestamp,
    is_set_aside: bool,
}

/// How many items the batch has that is being taken. A panic would drop them along with the batch.
#[derive(Clone, Default)]
pub(super) struct InHand {
    pub metrics: u64,
    pub records: Vec<(Source, u64)>,
}

impl InHand {
    pub fn take(&mut self, batch: &Batch) {
        self.metrics = (batch.items() - batch.records.len()) as u64;
        let runs = batch.records.iter().filter_map(|located| located.payload.source()).dedup_with_count();
        self.records.extend(runs.map(|(count, source)| (source, count as u64)));
    }
}

/// What the engine was doing. A failure while taking input says nothing against the history.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Work {
    Accepting,
    Judging,
}

/// How much of a failed cluster goes on, most first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kept {
    AllThatWasJudged,
    IncidentsAndSilences,
    Nothing,
}

impl Cluster {
    /// Does `task` for an entry that arrived at `arrival`, and sets the cluster aside if it panics.
    pub fn contained(
        &mut self,
        work: Work,
        arrival: Timestamp,
        output: &mut Output,
        task: impl FnOnce(&mut Self, &mut Output),
    ) {
        if catch_unwind(AssertUnwindSafe(|| task(self, output))).is_err() {
            self.set_aside(work, arrival, output);
        }
    }

    #[cold]
    fn set_aside(&mut self, work: Work, arrival: Timestamp, output: &mut Output) {
        output.stats.failures += 1;
        let (clock, before) = (self.judged.clock.unwrap_or(arrival), self.input.failures);
        let earlier = if clock - before.resumes_at < RECOVERED_AFTER { before.in_a_row } else { 0 };
        let pause = PAUSES[earlier.min(PAUSES.len() - 1)];
        let failures = Failures { in_a_row: earlier + 1, resumes_at: clock + pause, is_set_aside: true };
        let distrusts_history = work == Work::Judging && earlier >= PAUSES.len();

        let lost = catch_unwind(AssertUnwindSafe(|| self.open_input())).unwrap_or_default();

        // The panic may have left any part half changed, so a choice is taken only if a report can be made from it.
        for kept in
            &[Kept::AllThatWasJudged, Kept::IncidentsAndSilences, Kept::Nothing][usize::from(distrusts_history)..]
        {
            let attempt = || {
                let (mut stats, mut reports) = (output.stats.clone(), Vec::new());
                let mut next = self.remainder(*kept);
                for &(source, count) in &lost {
                    next.judged.state.note_unjudged(source, Cause::SetAside, None, count, &mut stats);
                }
                next.input.failures = failures;
                if earlier == 0 {
                    // Resends must still count once, unless the ids themselves may be what fails.
                    next.input.seen = self.input.seen.clone();
                }
                next.set_clock(clock);
                let history = if *kept == Kept::AllThatWasJudged { "" } else { ", and its baselines start anew" };
                let detail = format!(
                    "sigtag failed on this cluster: please report this with its log. The input of the open steps was not \
                     judged{history}. The cluster is set aside until {}",
                    failures.resumes_at
                );
                next.tell(Outcome::Failed, &detail, &mut Output { stats: &mut stats, reports: &mut reports });
                (next, stats, reports)
            };
            if let Ok((next, stats, reports)) = catch_unwind(AssertUnwindSafe(attempt)) {
                (*self, *output.stats) = (next, stats);
                return output.reports.extend(reports);
            }
        }
        // Without a judgement there is no report, which is better than an old one that says all is well.
        *self = self.remainder(Kept::Nothing);
        self.input.failures = failures;
    }

    /// How many items of each source a failure costs at most: those of the open steps, and of the batch in hand.
    fn open_input(&self) -> Vec<(Source, u64)> {
        let input = &self.input;
        let ready = input.ready.values().flat_map(|signals| signals.values()).map(Vec::len);
        let polled: usize = ready.chain(input.unfinished.iter().map(|values| values.points.len())).sum();
        let metrics = (input.store.buffered() + input.early_clocks.held() + polled) as u64 + input.in_hand.metrics;
        let rows = input.records.rows().map(|row| (row.record.source, row.count()));
        let notices = input.pending.values().flatten().filter_map(|located| Some((located.payload.source()?, 1)));
        rows.chain(notices).chain(input.in_hand.records.iter().copied()).chain([(Source::Metrics, metrics)]).collect()
    }

    /// The cluster without its open steps.
    fn remainder(&self, kept: Kept) -> Self {
        let (old, config) = (&self.judged, &self.judged.config);
        let mut next = Self::new(old.id.clone(), ClusterConfig::new(&old.id, &config.manifest, &config.settings));
        next.input.feeds = self.input.feeds.clone();
        let state = &mut next.judged.state;
        if kept != Kept::AllThatWasJudged {
            (state.publisher.sequence, state.judged_at) = (old.publisher.sequence, old.judged_at);
            if kept == Kept::IncidentsAndSilences {
                (state.incidents, state.silences) = (old.incidents.clone(), old.silences.clone());
                state.sources.keep_unjudged_of(&old.sources);
            }
            return next;
        }
        *state = old.state.clone();
        state.metric_steps.drop_open();
        state.record_steps.drop_open();
        state.lagging_tags.clear();
        next.input.dormant_signals = self.input.dormant_signals.clone();
        next.input.store = self.input.store.without_samples(&config.manifest.program);
        if let Some(end) = next.judged.metric_steps.next(config.step()) {
            next.await_step(end);
        }
        next
    }

    /// Publishes the engine's own status for every source that the cluster has.
    fn tell(&mut self, outcome: Outcome, detail: &str, output: &mut Output) {
        let cluster = &self.judged;
        let mut sources = cluster.manifest().data_sources.clone();
        sources.retain(|source| cluster.sources.is_configured(*source));
        let newest = sources.iter().filter_map(|source| Some(cluster.sources.flow(*source)?.newest)).max();
        let at = cluster.judged_at.max(newest).unwrap_or(cluster.clock());
        if sources.is_empty() {
            sources.push(Source::Metrics);
        }
        let state = &mut self.judged.state;
        for source in sources {
            let status = ToolStatus { tool: "engine".into(), source, outcome, code: None, detail: detail.into() };
            state.sources.report_status(at, status);
        }
        state.publisher.fingerprint = 0;
        self.judge(at, output.reports);
    }

    pub(super) fn resume_if_due(&mut self, output: &mut Output) {
        let failures = &mut self.input.failures;
        if failures.is_set_aside && failures.resumes_at <= self.judged.clock() {
            failures.is_set_aside = false;
            self.tell(Outcome::Ok, "", output);
        }
    }

    /// While the cluster is set aside, takes out of the batch what would have to be judged, and counts it.
    pub(super) fn drop_if_set_aside(&mut self, batch: &mut Batch, output: &mut Output) {
        self.resume_if_due(output);
        if !self.input.failures.is_set_aside {
            return;
        }
        let values: usize = take(&mut batch.signal_values).iter().map(|values| values.points.len()).sum();
        let samples = (take(&mut batch.samples).len() + values) as u64;
        self.judged.state.note_unjudged(Source::Metrics, Cause::SetAside, None, samples, output.stats);
        take(&mut batch.records).iter().for_each(|located| self.drop_record(located, output.stats));
    }

    fn drop_record(&mut self, located: &Located, stats: &mut Stats) {
        let source = located.payload.source().unwrap_or(Source::Events);
        self.judged.state.note_unjudged(source, Cause::SetAside, None, 1, stats);
    }
}
