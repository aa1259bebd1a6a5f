//! Loads the past of a server's clusters, the days that baselines need most first, one query at a time.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use sigtag_proto::Millis;
use sigtag_proto::journal::{Batch, SignalValues};
use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::{Outcome, Source};

use super::{MAX_HISTORY, Prometheus, Target};
use crate::clock;
use crate::ingest::{Ingest, Unavailable};
use crate::pull::health::{PollOutcome, PollError, Health, repeat};
use crate::pull::progress::{Covered, Progress, Pulled, Span};
use crate::pull::{DAY, HOUR, floor};

/// How many days back, in the order of need: today, yesterday, last week, then what steadies those baselines.
const FIRST_DAYS: [i64; 12] = [0, 1, 7, 2, 3, 4, 5, 6, 8, 14, 21, 28];

/// A cluster whose history should reach `until`.
pub struct Wanted {
    pub target: Target,
    pub until: Millis,
}

struct Piece {
    rank: usize,
    target: Target,
    span: Span,
}

pub struct Backfill {
    server: Prometheus,
    ingest: Ingest,
    progress: Progress,
    /// The most needed last.
    pieces: Vec<Piece>,
    planned: usize,
    pub values: usize,
}

/// The spans that are still to load, each with its rank. They are days centred on the present time of day, cut at
/// whole hours so that no summary of the engine's gets only half of its steps.
fn plan(until: Millis, history: Millis, covered: &Covered) -> impl Iterator<Item = (usize, Span)> {
    let (hour, oldest) = (floor(until, HOUR), if history == 0 { until } else { floor(until - history, HOUR) });
    let days = FIRST_DAYS.into_iter().chain((0..MAX_HISTORY / DAY).filter(|day| !FIRST_DAYS.contains(day)));
    days.enumerate().flat_map(move |(rank, day)| {
        let centre = hour - day * DAY;
        let gaps = covered.gaps(((centre - DAY / 2).max(oldest), (centre + DAY / 2).min(until)));
        gaps.into_iter().map(move |span| (rank, span))
    })
}

impl Prometheus {
    /// Reads or changes what has been pulled for a cluster.
    pub(super) fn note<T>(&self, progress: &Progress, cluster: &str, change: impl FnOnce(&mut Pulled) -> T) -> T {
        let mut stored = progress.lock();
        let pulled = stored.metrics.entry(self.key()).or_default().entry(cluster.into()).or_default();
        let signals = self.signals_hash();
        if std::mem::replace(&mut pulled.signals, signals) != signals {
            pulled.covered = Covered::default();
        }
        change(pulled)
    }
}

impl Backfill {
    pub fn new(server: Prometheus, ingest: Ingest, progress: Progress) -> Self {
        Self { server, ingest, progress, pieces: Vec::new(), planned: 0, values: 0 }
    }

    pub fn want(&mut self, Wanted { target, until }: Wanted) {
        let covered = self.server.note(&self.progress, &target.cluster, |pulled| {
            pulled.covered.forget_before(until - MAX_HISTORY);
            pulled.covered.clone()
        });
        let done = if self.pieces.is_empty() { 0 } else { self.planned - self.pieces.len() };
        self.pieces.retain(|piece| piece.target.cluster != target.cluster);
        let spans = plan(until, self.server.history, &covered);
        self.pieces.extend(spans.map(|(rank, span)| Piece { rank, target: target.clone(), span }));
        self.pieces.sort_by_key(|piece| std::cmp::Reverse(piece.rank));
        self.planned = done + self.pieces.len();
    }

    /// The cluster whose turn it is, or `None` when all is loaded.
    pub fn next_cluster(&self) -> Option<&str> {
        self.pieces.last().map(|piece| piece.target.cluster.as_str())
    }

    /// Loads the most needed piece. After an error it is still the next.
    pub fn load_next(&mut self) -> Result<PollOutcome, PollError> {
        let Some(Piece { target, span, .. }) = self.pieces.last() else { return Ok(PollOutcome::OK) };
        let (cluster, count) = (&target.cluster, AtomicUsize::new(0));
        let submit = |mut signal_values: Vec<SignalValues>| {
            signal_values.iter_mut().for_each(|values| values.backfill = true);
            let batch = Batch { cluster: cluster.clone(), signal_values, ..Batch::default() };
            count.fetch_add(self.ingest.submit(vec![batch]).wait()?.kept, Ordering::Relaxed);
            Ok(())
        };
        let ending = match self.server.may_hold(target, *span)? {
            true => self.server.each_signal(target, *span, 1, &submit)?,
            false => PollOutcome::OK,
        };
        let count = count.into_inner();
        // What came only in part is asked for again at the next start.
        if ending.outcome == Outcome::Ok {
            self.server.note(&self.progress, cluster, |pulled| pulled.covered.add(*span));
            self.progress.save();
        }
        let (done, planned) = (self.planned - self.pieces.len() + 1, self.planned);
        tracing::info!(
            cluster,
            "backfill {done}/{planned}: {count} values from {} to {}",
            rfc3339(span.0),
            rfc3339(span.1)
        );
        self.values += count;
        self.pieces.pop();
        Ok(ending)
    }

    /// Loads what the poller asks for, until sigtag stops.
    pub fn run(mut self, wanted: &Receiver<Wanted>) {
        let mut health = Health::new(&format!("{}_history", self.server.tool), Source::Metrics, self.ingest.clone());
        repeat(Duration::ZERO, || {
            if self.pieces.is_empty() {
                self.want(wanted.recv().map_err(|_| Unavailable::Stopping)?);
            }
            wanted.try_iter().for_each(|wanted| self.want(wanted));
            let Some(cluster) = self.next_cluster().map(String::from) else { return Ok(()) };
            let outcome = self.load_next();
            let due = self.server.due(clock::now());
            match &outcome {
                Ok(ending) if ending.outcome == Outcome::Ok => health.clear(&cluster, due)?,
                Ok(ending) => health.tell(&cluster, due, ending.clone())?,
                // The present may still be seen in full, so the source as a whole has not failed.
                Err(PollError::Pull(failure)) => {
                    health.tell(&cluster, due, PollOutcome::of(Outcome::Partial, failure))?;
                    self.pieces.rotate_right(1);
                }
                Err(PollError::Ingest(_)) => {}
            }
            outcome.map(drop)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Millis = 1000 * DAY + 10 * HOUR + 420_000;

    #[test]
    fn today_yesterday_and_last_week_come_first_and_all_is_asked_for_once() {
        let spans: Vec<Span> = plan(NOW, MAX_HISTORY, &Covered::default()).map(|(_, span)| span).collect();
        for (span, days) in spans.iter().zip([0, 1, 7]) {
            assert!((span.0..=span.1).contains(&(NOW - days * DAY)), "{days} days back");
        }
        let mut covered = Covered::default();
        spans.iter().for_each(|span| covered.add(*span));
        assert_eq!(covered.gaps((NOW - MAX_HISTORY, NOW)), []);
        assert_eq!(spans.iter().map(|(from, to)| to - from).sum::<Millis>(), MAX_HISTORY + 420_000);
    }

    #[test]
    fn after_a_pause_only_the_gap_is_asked_for() {
        let mut covered = Covered::default();
        covered.add((0, NOW - 3 * HOUR));
        assert_eq!(plan(NOW, MAX_HISTORY, &covered).collect::<Vec<_>>(), [(0, (NOW - 3 * HOUR, NOW))]);
        assert_eq!(plan(NOW, 0, &covered).count(), 0);
    }
}
