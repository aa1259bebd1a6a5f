//! Keeps a server's clusters up to date, step by step.

use std::collections::BTreeMap;
use std::sync::mpsc::Sender;
use std::time::Duration;

use itertools::Itertools;
use sigtag_proto::{Batch, ClusterId, DAY, HOUR, MINUTE, Millis, Outcome, SECOND, SignalValues, Source, Timestamp};

use super::history::BackfillRequest;
use super::{Evaluation, Prometheus, Target};
use crate::clock;
use crate::ingest::Ingest;
use crate::pull::client::RetryClass;
use crate::pull::progress::{PullProgress, TimeRange};
use crate::pull::retry::{PollError, repeat};
use crate::pull::status::{PollOutcome, StatusReporter};

/// How far back a new cluster's polling starts, so that its first verdicts need no wait.
const HEAD_START: Millis = 10 * MINUTE;
/// What was missed before this is history: it gives no reports.
const CATCH_UP: Millis = HOUR;
/// Either span is at least this many steps.
const MIN_STEPS: i64 = 10;
/// A server whose newest scrape is older has stopped scraping, unless its scrapes are rare.
const STALE_AFTER: Millis = 3 * MINUTE;
/// How long a cluster that has left the server is reported as missing from it.
const MISSED_FOR: Millis = DAY;

pub struct MetricsPoller {
    server: Prometheus,
    ingest: Ingest,
    progress: PullProgress,
    history: Sender<BackfillRequest>,
    reporter: StatusReporter,
    targets: Vec<Target>,
    /// The due step of the last round that left nothing to do.
    done: Option<Timestamp>,
}

impl MetricsPoller {
    pub fn new(server: Prometheus, ingest: Ingest, progress: PullProgress, history: Sender<BackfillRequest>) -> Self {
        let reporter = StatusReporter::new(server.tool, Source::Metrics, ingest.clone());
        Self { server, ingest, progress, history, reporter, targets: Vec::new(), done: None }
    }

    pub fn run(mut self) {
        let interval = Duration::from_millis(self.server.step.min(5 * SECOND) as u64);
        repeat(interval, || {
            let now = clock::now();
            let result = self.round(now);
            if let Err(PollError::Pull(failure)) = &result {
                let due = self.server.due(now);
                // Where samples are pushed, this server's troubles cost only history.
                let loss = if self.server.polls { Outcome::Failed } else { Outcome::Partial };
                for cluster in self.expected(now) {
                    let is_current = self.polled(&cluster).is_some_and(|polled| polled >= due);
                    if !is_current {
                        self.reporter.report(&cluster, due, PollOutcome::of(loss, failure))?;
                    }
                }
            }
            result
        });
    }

    fn polled(&self, cluster: &str) -> Option<Timestamp> {
        self.progress.lock().metrics.get(&self.server.key())?.get(cluster)?.polled.map(Timestamp::from_millis)
    }

    /// The clusters that the server should have. Before it has shown any, its troubles go to the unlabelled one.
    fn expected(&self, now: Timestamp) -> Vec<ClusterId> {
        let mut stored = self.progress.lock();
        let known = stored.metrics.entry(self.server.key()).or_default().iter();
        let recent = known.filter(|(_, pulled)| pulled.polled.is_some_and(|polled| now.millis() - polled < MISSED_FOR));
        let found = self.targets.iter().map(|target| &target.cluster);
        let clusters: Vec<_> = recent.map(|(name, _)| name).chain(found).sorted().dedup().cloned().collect();
        if clusters.is_empty() { vec![self.server.unlabelled.as_str().into()] } else { clusters }
    }

    fn round(&mut self, now: Timestamp) -> Result<(), PollError> {
        let due = self.server.due(now);
        if self.done == Some(due) {
            return Ok(());
        }
        let found = self.server.discover(now, &self.targets)?;
        for target in &found {
            let known = self.targets.iter().find(|known| known.cluster == target.cluster);
            if known.is_none_or(|known| known.nodes != target.nodes) {
                self.ingest.submit(vec![target.topology(due)]).wait()?;
            }
            if known.is_none() {
                let shown = self.server.client.shown();
                tracing::info!(cluster = target.cluster.as_str(), nodes = target.nodes.len(), "found on {shown}");
                let until = if self.server.polls { self.resumes_at(target, due) } else { due };
                self.history.send(BackfillRequest { target: target.clone(), until }).ok();
            }
        }
        self.targets = found;
        if !self.server.polls {
            self.done = Some(due);
            return self.reporter.clear_all_but(&[], due).map_err(Into::into);
        }

        let (expected, mut result, mut is_waiting) = (self.expected(now), Ok(()), false);
        for cluster in &expected {
            let Some(target) = self.targets.iter().find(|target| target.cluster == *cluster).cloned() else {
                let detail = format!("{} {}", self.server.client.address(), self.server.nothing_found);
                self.reporter.report(cluster, due, PollOutcome::empty(detail))?;
                continue;
            };
            match self.poll(&target, due) {
                Ok(has_all) => is_waiting |= !has_all,
                // One cluster's heavy queries must not starve the others.
                Err(PollError::Pull(failure)) if failure.retry != RetryClass::Server && expected.len() > 1 => {
                    self.reporter.report(cluster, due, PollOutcome::of(Outcome::Failed, &failure))?;
                }
                Err(error) => {
                    result = Err(error);
                    break;
                }
            }
        }
        self.progress.save();
        result?;
        self.reporter.clear_all_but(&expected, due)?;
        self.done = (!is_waiting).then_some(due);
        Ok(())
    }

    /// The step after which polling goes on.
    fn resumes_at(&self, target: &Target, due: Timestamp) -> Timestamp {
        let back = |span: Millis| (due - span.max(MIN_STEPS * self.server.step)).floor(self.server.step);
        self.polled(&target.cluster).filter(|polled| *polled >= back(CATCH_UP)).unwrap_or(back(HEAD_START))
    }

    /// Returns false while the server is still expected to get the scrapes of the due step.
    fn poll(&mut self, target: &Target, due: Timestamp) -> Result<bool, PollError> {
        let (server, cluster) = (&self.server, &target.cluster);
        // Past the newest scrape a server repeats old values, where a late sender may yet deliver the real ones.
        let (from, to) = (self.resumes_at(target, due), due.min(target.newest.floor(server.step)));
        if to <= from {
            let age = due - target.newest;
            let before = TimeRange { from: target.newest, to: target.newest };
            let is_stale = age > STALE_AFTER && age > server.scrape_intervals(target, before)?.shortest_rare() + MINUTE;
            if is_stale {
                let detail = format!("the newest scrape on {} is {} s old", server.client.address(), age / SECOND);
                self.reporter.report(cluster, due, PollOutcome::empty(detail))?;
            }
            return Ok(is_stale || from >= due);
        }
        let Evaluation { values, outcome, intervals } = server.evaluate(target, TimeRange { from, to })?;
        // The steps before a server's first scrape are empty through no fault.
        let is_too_early = values.is_empty() && intervals.are_unknown() && outcome.status == Outcome::Empty;
        let outcome = if is_too_early { PollOutcome::OK } else { outcome };
        // Reported first, so that the verdicts of these steps already know of it.
        self.reporter.report(cluster, to, outcome)?;
        self.ingest.submit(vec![intervals.notice(target, to)]).wait()?;
        self.ingest.submit(server.by_step(cluster, values)).wait()?;
        if self.polled(cluster).is_some_and(|polled| polled < from) {
            self.history.send(BackfillRequest { target: target.clone(), until: from }).ok();
        }
        server.with_progress(&self.progress, cluster, |pulled| {
            pulled.polled = Some(to.millis());
            pulled.covered.add(TimeRange { from, to });
        });
        Ok(to == due)
    }
}

impl Prometheus {
    /// A batch for each step, oldest first, because the engine takes any of a step's values for all that this server has.
    pub fn by_step(&self, cluster: &ClusterId, values: Vec<SignalValues>) -> Vec<Batch> {
        let mut steps: BTreeMap<Millis, Vec<SignalValues>> = BTreeMap::new();
        for SignalValues { signal, labels, points, backfill } in values {
            for point in points {
                let one =
                    SignalValues { signal: signal.clone(), labels: labels.clone(), points: vec![point], backfill };
                steps.entry(point.0).or_default().push(one);
            }
        }
        let replica = Some(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(self.key().as_bytes())));
        let batch = |signal_values| Batch {
            cluster: cluster.clone(),
            replica: replica.clone(),
            signal_values,
            ..Batch::default()
        };
        steps.into_values().map(batch).collect()
    }
}
