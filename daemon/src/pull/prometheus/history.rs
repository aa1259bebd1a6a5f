//! Loads the past of a server's clusters, the days that baselines need most first, one query at a time.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use sigtag_proto::{Batch, ClusterId, DAY, HOUR, Millis, Outcome, SignalValues, Source, Timestamp};

use super::shards::OtherClusters;
use super::{MAX_HISTORY, Prometheus, Target};
use crate::clock;
use crate::ingest::{Ingest, Unavailable};
use crate::pull::progress::{ClusterProgress, CoveredRanges, PullProgress, TimeRange};
use crate::pull::retry::{PollError, repeat};
use crate::pull::status::{PollOutcome, StatusReporter};

/// How many days back, in the order of need: today, yesterday, last week, then what steadies those baselines.
const FIRST_DAYS: [i64; 12] = [0, 1, 7, 2, 3, 4, 5, 6, 8, 14, 21, 28];

/// A cluster whose history should reach `until`.
pub struct BackfillRequest {
    pub target: Target,
    pub until: Timestamp,
}

struct Chunk {
    rank: usize,
    target: Target,
    span: TimeRange,
}

pub struct Backfill {
    server: Prometheus,
    ingest: Ingest,
    progress: PullProgress,
    /// The most needed last.
    chunks: Vec<Chunk>,
    planned: usize,
    others: OtherClusters,
    pub values: usize,
}

/// The spans that are still to load, each with its rank. They are days centred on the present time of day, cut at
/// whole hours so that no summary of the engine's gets only half of its steps.
fn plan(until: Timestamp, history: Millis, covered: &CoveredRanges) -> impl Iterator<Item = (usize, TimeRange)> {
    let (hour, oldest) = (until.floor(HOUR), if history == 0 { until } else { (until - history).floor(HOUR) });
    let days = FIRST_DAYS.into_iter().chain((0..MAX_HISTORY / DAY).filter(|day| !FIRST_DAYS.contains(day)));
    days.enumerate().flat_map(move |(rank, day)| {
        let centre = hour - day * DAY;
        let gaps = covered.gaps(TimeRange { from: (centre - DAY / 2).max(oldest), to: (centre + DAY / 2).min(until) });
        gaps.into_iter().map(move |span| (rank, span))
    })
}

impl Prometheus {
    /// Reads or changes what has been pulled for a cluster. History of other expressions counts as not pulled.
    pub(super) fn with_progress<T>(
        &self,
        progress: &PullProgress,
        cluster: &str,
        change: impl FnOnce(&mut ClusterProgress) -> T,
    ) -> T {
        let mut stored = progress.lock();
        let pulled = stored.metrics.entry(self.key()).or_default().entry(cluster.into()).or_default();
        let signals = self.signals_hash();
        if pulled.signals != signals {
            (pulled.signals, pulled.covered) = (signals, CoveredRanges::default());
        }
        change(pulled)
    }
}

impl Backfill {
    pub fn new(server: Prometheus, ingest: Ingest, progress: PullProgress) -> Self {
        Self { server, ingest, progress, chunks: Vec::new(), planned: 0, others: OtherClusters::default(), values: 0 }
    }

    pub fn want(&mut self, BackfillRequest { target, until }: BackfillRequest) {
        let covered = self.server.with_progress(&self.progress, &target.cluster, |pulled| {
            pulled.covered.forget_before(until - MAX_HISTORY);
            pulled.covered.clone()
        });
        let done = if self.chunks.is_empty() { 0 } else { self.planned - self.chunks.len() };
        self.chunks.retain(|chunk| chunk.target.cluster != target.cluster);
        let spans = plan(until, self.server.history, &covered);
        self.chunks.extend(spans.map(|(rank, span)| Chunk { rank, target: target.clone(), span }));
        self.chunks.sort_by_key(|chunk| std::cmp::Reverse(chunk.rank));
        self.planned = done + self.chunks.len();
    }

    /// The cluster whose turn it is, or `None` when all is loaded.
    pub fn next_cluster(&self) -> Option<&ClusterId> {
        self.chunks.last().map(|chunk| &chunk.target.cluster)
    }

    /// Loads the most needed chunk. After an error it is still the next.
    pub fn load_next(&mut self) -> Result<PollOutcome, PollError> {
        let Some(Chunk { target, span, .. }) = self.chunks.last() else { return Ok(PollOutcome::OK) };
        let (cluster, count) = (&target.cluster, AtomicUsize::new(0));
        let submit = |mut signal_values: Vec<SignalValues>| {
            signal_values.iter_mut().for_each(|values| values.backfill = true);
            let batch = Batch { cluster: cluster.clone(), signal_values, ..Batch::default() };
            count.fetch_add(self.ingest.submit(vec![batch]).wait()?.kept, Ordering::Relaxed);
            Ok(())
        };
        let outcome = match self.server.may_hold(target, *span)? {
            true => {
                let intervals = self.server.scrape_intervals(target, *span)?;
                let shards = self.others.shards_of(&self.server, target, clock::now());
                self.server.each_signal(target, *span, &intervals, &shards, 1, submit)?
            }
            false => PollOutcome::OK,
        };
        let count = count.into_inner();
        // What came only in part is asked for again at the next start.
        if outcome.is_ok() {
            self.server.with_progress(&self.progress, cluster, |pulled| pulled.covered.add(*span));
            self.progress.save();
        }
        let (done, planned) = (self.planned - self.chunks.len() + 1, self.planned);
        let TimeRange { from, to } = span;
        tracing::info!(cluster = cluster.as_str(), "backfill {done}/{planned}: {count} values from {from} to {to}");
        self.values += count;
        self.chunks.pop();
        Ok(outcome)
    }

    /// Loads what the poller asks for, until sigtag stops.
    pub fn run(mut self, wanted: &Receiver<BackfillRequest>) {
        let mut reporter =
            StatusReporter::new(&format!("{}_history", self.server.tool), Source::Metrics, self.ingest.clone());
        repeat(Duration::ZERO, || {
            if self.chunks.is_empty() {
                self.want(wanted.recv().map_err(|_| Unavailable::Stopping)?);
            }
            wanted.try_iter().for_each(|wanted| self.want(wanted));
            let Some(cluster) = self.next_cluster().cloned() else { return Ok(()) };
            let result = self.load_next();
            let due = self.server.due(clock::now());
            match &result {
                Ok(outcome) if outcome.is_ok() => reporter.clear(&cluster, due)?,
                Ok(outcome) => reporter.report(&cluster, due, outcome.clone())?,
                // The present may still be seen in full, so the source as a whole has not failed.
                Err(PollError::Pull(failure)) => {
                    reporter.report(&cluster, due, PollOutcome::of(Outcome::Partial, failure))?;
                    self.chunks.rotate_right(1);
                }
                Err(PollError::Ingest(_)) => {}
            }
            result.map(drop)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::from_millis(1000 * DAY + 10 * HOUR + 420_000);

    #[test]
    fn today_yesterday_and_last_week_come_first_and_all_is_asked_for_once() {
        let spans: Vec<TimeRange> = plan(NOW, MAX_HISTORY, &CoveredRanges::default()).map(|(_, span)| span).collect();
        for (span, days) in spans.iter().zip([0, 1, 7]) {
            assert!((span.from..=span.to).contains(&(NOW - days * DAY)), "{days} days back");
        }
        let mut covered = CoveredRanges::default();
        spans.iter().for_each(|span| covered.add(*span));
        assert_eq!(covered.gaps(TimeRange { from: NOW - MAX_HISTORY, to: NOW }), []);
        assert_eq!(spans.iter().map(|span| span.to - span.from).sum::<Millis>(), MAX_HISTORY + 420_000);
    }

    #[test]
    fn after_a_pause_only_the_gap_is_asked_for() {
        let mut covered = CoveredRanges::default();
        covered.add(TimeRange { from: Timestamp::EPOCH, to: NOW - 3 * HOUR });
        assert_eq!(
            plan(NOW, MAX_HISTORY, &covered).collect::<Vec<_>>(),
            [(0, TimeRange { from: NOW - 3 * HOUR, to: NOW })]
        );
        assert_eq!(plan(NOW, 0, &covered).count(), 0);
    }
}
