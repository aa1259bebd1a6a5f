//! Servers with Prometheus's query API. They evaluate the signals' expressions, and we consume the results.

mod discover;
pub mod history;
mod intervals;
pub mod poll;
mod shards;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use anyhow::{Result, bail, ensure};
use sigtag_formats::decode::Limits;
use sigtag_formats::metrics::answer::{self, Answer};
use sigtag_proto::{DAY, Labels, Millis, Origin, Outcome, SECOND, SignalValues, Timestamp, Window};
use sigtag_tagger::promql::Query;
use sigtag_tagger::{Manifest, identify};

pub use self::discover::Target;
use self::intervals::ScrapeIntervals;
use self::shards::Shard;
use super::client::{Client, RequestError, RetryClass};
use super::progress::TimeRange;
use super::retry::PollError;
use super::status::PollOutcome;
use crate::config::Config;
use crate::config::pull::{Server, span_or};
use crate::ingest::Unavailable;

/// Prometheus refuses a range of more than 11,000 points.
const MAX_POINTS: i64 = 10_000;
/// A range that fails at this length does not fail for its size.
const MIN_POINTS: i64 = 60;
/// After this many failures from load among one cluster's signals, the server gets a rest.
const MAX_OVERLOADS: usize = 3;
pub const MAX_HISTORY: Millis = 28 * DAY;

#[derive(Clone)]
pub struct Prometheus {
    pub tool: &'static str,
    pub client: Client,
    /// The path of range queries.
    pub path: String,
    /// The labels that name a cluster, and the cluster of series without any.
    pub cluster_labels: Vec<String>,
    pub unlabelled: String,
    pub history: Millis,
    pub polls: bool,
    pub delay: Millis,
    pub step: Millis,
    /// What to say of a server on which discovery finds no cluster, after its name.
    pub nothing_found: String,
    /// The other configured servers, any of which may have another part of a cluster.
    pub others: Arc<[Self]>,
    concurrency: usize,
    max_clusters: usize,
    manifest: Arc<Manifest>,
    limits: Limits,
}

type Points = BTreeMap<Labels, Vec<(Millis, f64)>>;

/// Every signal's values over a span, as far as the server gave them.
pub struct Evaluation {
    pub values: Vec<SignalValues>,
    pub outcome: PollOutcome,
    intervals: ScrapeIntervals,
}

impl Prometheus {
    pub fn new(server: &Server, config: &Config) -> Result<Self> {
        if config.manifest.is_generic() {
            bail!("the generic manifest has no expressions to send to a server: have the server remote-write");
        } else if config.manifest.queries().next().is_none() {
            bail!("the catalogue has no signal with an `expr` to send to a server");
        }
        let client = Client::new(server, config.decoding.limits.body_bytes)?;
        let history = span_or("history", server.history.as_deref(), MAX_HISTORY)?;
        ensure!(history <= MAX_HISTORY, "history: baselines reach back 28d at most");
        Ok(Self {
            tool: "prometheus",
            path: "api/v1/query_range".into(),
            cluster_labels: config.cluster_labels().to_vec(),
            unlabelled: server.cluster.clone().or(config.cluster.clone()).unwrap_or_else(|| client.address()),
            history,
            polls: server.poll.unwrap_or(true),
            // VictoriaMetrics hides its last 30 seconds.
            delay: server.delay_or(35 * SECOND)?,
            step: config.settings.step(),
            nothing_found: discover::nothing_found(config),
            others: Arc::new([]),
            concurrency: server.concurrency.map_or(4, usize::from),
            max_clusters: config.settings.max_clusters,
            manifest: config.manifest.clone(),
            limits: config.decoding.limits,
            client,
        })
    }

    /// The newest step that the server should have whole.
    pub fn due(&self, now: Timestamp) -> Timestamp {
        (now - self.delay).floor(self.step)
    }

    /// What identifies this server in the progress file.
    fn key(&self) -> String {
        format!("{} {} {} {}", self.tool, self.client.key(), self.path, self.unlabelled)
    }

    /// Changes when history that was pulled no longer is what the engine needs.
    fn signals_hash(&self) -> u64 {
        let texts = self.manifest.queries().map(|(_, query)| query.text());
        texts.fold(self.step as u64, |hash, text| xxhash_rust::xxh3::xxh3_64_with_seed(text.as_bytes(), hash))
    }

    /// One request, for the start of `times` and every `step` after it.
    fn ask(&self, expression: &str, times: Window, step: Millis) -> Result<(Answer, PollOutcome), RequestError> {
        let [start, end, step] =
            [times.start.seconds(), times.end.seconds(), step / SECOND].map(|number| number.to_string());
        // VictoriaMetrics would otherwise move the times to suit its cache. Other servers ignore the parameter.
        let parameters = [("query", expression), ("start", &start), ("end", &end), ("step", &step), ("nocache", "1")];
        let body = self.client.get(&self.path, &parameters)?;
        let mut answer = answer::parse(&body, &self.limits).map_err(|rejection| {
            let detail = format!("{} gave no Prometheus answer: {rejection}", self.client.address());
            RequestError::new(RetryClass::Server, detail)
        })?;
        // Prometheus 2 puts its style hints among the warnings.
        answer.status.warnings.retain(|warning| !warning.starts_with("PromQL info"));
        let outcome = match (answer.status.trouble(self.tool), answer.rejections.first()) {
            (Some(trouble), _) if trouble.outcome == Outcome::Failed => {
                return Err(RequestError::new(RetryClass::Request, self.client.quote(&trouble.detail)));
            }
            (Some(trouble), _) => PollOutcome::partial(self.client.quote(&trouble.detail)),
            (None, Some(rejection)) => PollOutcome::partial(rejection.to_string()),
            (None, None) => PollOutcome::OK,
        };
        Ok((answer, outcome))
    }

    /// Adds the values at the steps of `span`, in as many requests as the server's limits call for.
    fn range(&self, expression: &str, span: TimeRange, points: &mut Points) -> Result<PollOutcome, RequestError> {
        let (from, to) = (span.from.floor(self.step), span.to.floor(self.step));
        let count = (to - from) / self.step;
        if count <= 0 {
            return Ok(PollOutcome::OK);
        }
        if count <= MAX_POINTS {
            match self.ask(expression, Window::new(from + self.step, to), self.step) {
                Ok((answer, outcome)) => {
                    for (labels, mut values) in answer.series {
                        values.retain(|(at, _)| from.millis() < *at && *at <= to.millis());
                        points.entry(labels).or_default().append(&mut values);
                    }
                    return Ok(outcome);
                }
                Err(failure) if failure.retry == RetryClass::Server || count <= MIN_POINTS => return Err(failure),
                Err(_) => {}
            }
        }
        let middle = from + count / 2 * self.step;
        let first_half = self.range(expression, TimeRange { from, to: middle }, points)?;
        Ok(first_half.and(self.range(expression, TimeRange { from: middle, to }, points)?))
    }

    /// The series of a signal that have any points.
    fn signal_values(&self, signal: &str, points: Points) -> Vec<SignalValues> {
        let named = |(mut labels, points): (Labels, _)| {
            // In a stream, `job` is rewritten to the component's name before any expression sees it.
            if labels.get("job").is_some() {
                labels = identify(&labels, &Origin::default(), &[], &self.manifest.components).labels;
            }
            SignalValues { signal: signal.into(), labels, points, backfill: false }
        };
        points.into_iter().filter(|(_, points)| !points.is_empty()).map(named).collect()
    }

    /// Evaluates every signal, `workers` at a time, and hands over each one's values. A few failures make it partial.
    fn each_signal(
        &self,
        target: &Target,
        span: TimeRange,
        intervals: &ScrapeIntervals,
        shards: &[Shard<'_>],
        workers: usize,
        consume: impl Fn(Vec<SignalValues>) -> Result<(), Unavailable> + Sync,
    ) -> Result<PollOutcome, PollError> {
        let queries: Vec<_> = self.manifest.queries().collect();
        let pull = |name: &str, query: &Query| {
            let mut points = Points::new();
            let mut outcome = self.range(&target.scoped(query, intervals.longest_rare()), span, &mut points)?;
            if !points.is_empty() && !query.keeps_label("instance") {
                for shard in shards {
                    outcome = outcome.and(shard.raise(query, span, intervals, &mut points)?);
                }
            }
            let values = self.signal_values(name, points);
            if !values.is_empty() {
                consume(values)?;
            }
            Ok(outcome)
        };
        let (next, overloads) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let work = || {
            let mut results = Vec::new();
            while overloads.load(Ordering::Relaxed) < MAX_OVERLOADS
                && let Some(&(name, query)) = queries.get(next.fetch_add(1, Ordering::Relaxed))
            {
                let result = pull(name, query);
                let weight = match &result {
                    Ok(_) | Err(PollError::Pull(RequestError { retry: RetryClass::Request, .. })) => 0,
                    Err(PollError::Pull(RequestError { retry: RetryClass::Load, .. })) => 1,
                    Err(_) => MAX_OVERLOADS,
                };
                overloads.fetch_add(weight, Ordering::Relaxed);
                results.push((name, result));
            }
            results
        };
        let mut results = std::thread::scope(|scope| {
            let others: Vec<_> = (1..workers.min(queries.len())).map(|_| scope.spawn(work)).collect();
            let mut results = work();
            results.extend(others.into_iter().flat_map(|other| other.join().expect("a query does not panic")));
            results
        });
        results.sort_by_key(|(name, _)| *name);

        let (mut outcome, mut failures) = (PollOutcome::OK, Vec::new());
        for (name, result) in results {
            match result {
                Ok(of_signal) => outcome = outcome.and(of_signal),
                Err(PollError::Pull(failure)) => failures.push((name, failure)),
                Err(error) => return Err(error),
            }
        }
        let count = failures.len();
        let Some((name, worst)) = failures.into_iter().min_by_key(|(_, failure)| failure.retry) else {
            return Ok(outcome);
        };
        if count == queries.len() || overloads.into_inner() >= MAX_OVERLOADS {
            return Err(worst.into());
        }
        let detail = format!("{count} of {} signals could not be pulled, such as {name}: {worst}", queries.len());
        Ok(PollOutcome { detail, ..PollOutcome::of(Outcome::Partial, &worst) })
    }

    /// Every signal's values over a short span.
    fn evaluate(&self, target: &Target, span: TimeRange) -> Result<Evaluation, PollError> {
        let (sender, signals) = mpsc::channel();
        let keep = |values| sender.send(values).map_err(|_| Unavailable::Stopping);
        let intervals = self.scrape_intervals(target, span)?;
        let outcome = self.each_signal(target, span, &intervals, &[], self.concurrency, keep)?;
        let mut values: Vec<_> = signals.try_iter().flatten().collect();
        values.sort_by(|left, right| left.signal.cmp(&right.signal));
        let empty = || PollOutcome::empty(format!("no signal has a value on {}", self.client.address()));
        Ok(Evaluation { outcome: if values.is_empty() { outcome.and(empty()) } else { outcome }, values, intervals })
    }

    /// Every signal's values at the newest steps that the server has.
    pub fn recent(&self, target: &Target, now: Timestamp, steps: i64) -> Result<Evaluation, PollError> {
        let to = self.due(now).min(target.newest.floor(self.step));
        self.evaluate(target, TimeRange { from: to - steps * self.step, to })
    }
}
