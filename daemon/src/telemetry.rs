//! sigtag's own logs and metrics. Each operational event has its log line and its counter here, side by side.

mod clusters;

use std::fmt::{Display, Write};
use std::io::IsTerminal;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::StatusCode;
use hdrhistogram::Histogram;
use metrics::{Counter, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusHandle};
use sigtag_formats::decode::Counts;
use sigtag_proto::{MINUTE, Millis, Reason, Rejection, SECOND, Timestamp};
use sigtag_tagger::Stats;
use tracing_subscriber::EnvFilter;

use self::clusters::{ONSET, ONSET_BUCKETS};
pub use self::clusters::{render as render_clusters, time_onsets};
use crate::clock;

/// Logs to stderr at `level`, unless `SIGTAG_LOG` says otherwise.
pub fn start_logging(level: &str) {
    // rmcp would log three lines for every call.
    let filter = EnvFilter::try_from_env("SIGTAG_LOG").unwrap_or_else(|_| EnvFilter::new(format!("{level},rmcp=warn")));
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    logger.with_ansi(std::io::stderr().is_terminal()).init();
}

const COUNTERS: &[(&str, &str)] = &[
    ("sigtag_denied_total", "Requests answered 401 or 403 for their credentials, role, cluster, Host or Origin."),
    ("sigtag_connections_displaced_total", "HTTP connections that were closed to make room for a new one."),
    ("sigtag_tls_failures_total", "TLS handshakes that failed."),
    ("sigtag_samples_received_total", "Samples in accepted input, whether or not a signal reads them."),
    ("sigtag_journalled_total", "Samples and records written to the journal."),
    ("sigtag_journal_failures_total", "Journal writes that failed. Their senders were told to try again."),
    ("sigtag_gaps_total", "Times that input was found to be lost."),
    ("sigtag_checkpoint_failures_total", "Checkpoints that could not be written."),
    ("sigtag_checkpoint_fallbacks_total", "Checkpoints that were passed over because they were damaged."),
    ("sigtag_overloaded_total", "Requests answered 503 because too much input was waiting."),
    ("sigtag_reports_total", "Reports published."),
    ("sigtag_engine_samples_total", "Samples that the engine has taken in."),
    ("sigtag_engine_records_total", "Log events, slow queries and other records that the engine has taken in."),
    ("sigtag_engine_failures_total", "Times that sigtag failed on a cluster. Its report says what was not judged."),
    ("sigtag_steps_total", "Steps judged, over all clusters."),
];
const DROPPED: &str = "sigtag_dropped_total";

pub struct Metrics {
    exporter: PrometheusHandle,
    pub ingest: Latency,
    pub sql: Arc<Latency>,
}

impl Metrics {
    /// Every counter is there from the start, so that its first rise shows in a rate.
    pub fn install() -> anyhow::Result<Self> {
        let builder = PrometheusBuilder::new().set_buckets_for_metric(Matcher::Full(ONSET.into()), ONSET_BUCKETS)?;
        let exporter = builder.install_recorder()?;
        describe_histogram!(ONSET, "From an incident's start in the data to its first report, by the wall clock.");
        drop(histogram!(ONSET));
        for &(name, help) in COUNTERS {
            describe_counter!(name, help);
            counter!(name).increment(0);
        }
        describe_counter!(DROPPED, "Messages and items that were refused before the journal, by reason.");
        describe_counter!("sigtag_engine_dropped_total", "Journalled items that the engine could not use, by reason.");
        for reason in Reason::ALL {
            counter!(DROPPED, "reason" => reason.as_str()).increment(0);
        }
        describe_gauge!("sigtag_clusters", "Clusters known.");
        describe_gauge!("sigtag_signal_series", "Series of signal values held.");
        describe_gauge!("sigtag_series", "Raw series held.");
        describe_gauge!("sigtag_checkpoint_timestamp_seconds", "The oldest of the owned partitions' last checkpoints.");
        describe_gauge!("sigtag_journal_lag_seconds", "How far the slowest engine is behind the journal.");
        describe_gauge!("sigtag_partitions_owned", "Journal partitions whose engines run here.");
        describe_gauge!("sigtag_partitions_waiting", "Journal partitions that are this replica's, but not loaded.");
        describe_gauge!("sigtag_kafka_input_lag_seconds", "How far the slowest input partition is behind.");
        Ok(Self { exporter, ingest: Latency::new(), sql: Arc::new(Latency::new()) })
    }

    /// `stats` has each engine's counters at the last call, and now.
    pub fn render(&self, stats: &[(Stats, Stats)]) -> String {
        type Part = fn(&Stats) -> u64;
        let risen = |part: Part| stats.iter().map(|(before, now)| part(now).saturating_sub(part(before))).sum::<u64>();
        let total = |part: Part| stats.iter().map(|(_, now)| part(now)).sum::<u64>();
        counter!("sigtag_engine_samples_total").increment(risen(|stats| stats.samples));
        counter!("sigtag_engine_records_total").increment(risen(|stats| stats.records));
        counter!("sigtag_engine_failures_total").increment(risen(|stats| stats.failures));
        counter!("sigtag_steps_total").increment(risen(|stats| stats.steps));
        for (reason, dropped) in [
            ("late", risen(|stats| stats.late)),
            ("future", risen(|stats| stats.future)),
            ("over_limit", risen(|stats| stats.over_limit)),
            ("set_aside", risen(|stats| stats.set_aside)),
            ("duplicate", risen(|stats| stats.duplicates)),
            ("unknown_series", risen(|stats| stats.unknown_series)),
        ] {
            counter!("sigtag_engine_dropped_total", "reason" => reason).increment(dropped);
        }
        gauge!("sigtag_series").set(total(|stats| stats.series) as f64);
        gauge!("sigtag_signal_series").set(total(|stats| stats.signal_series) as f64);
        gauge!("sigtag_clusters").set(total(|stats| stats.clusters) as f64);
        let mut text = self.exporter.render();
        self.ingest.render("sigtag_ingest_seconds", "From a request's first byte to its answer.", &mut text);
        self.sql.render("sigtag_sql_seconds", "The time that SQL queries took.", &mut text);
        text
    }
}

/// Counts input that the journal has. It holds its counters, which spares each request their look-up.
pub struct InputCounters {
    received: Counter,
    journalled: Counter,
}

impl InputCounters {
    pub fn new() -> Self {
        Self { received: counter!("sigtag_samples_received_total"), journalled: counter!("sigtag_journalled_total") }
    }

    pub fn add(&self, counts: Counts, journalled: usize, rejections: &[(Rejection, u64)]) {
        self.received.increment(counts.samples + counts.histograms);
        self.journalled.increment(journalled as u64);
        rejections.iter().for_each(|(rejection, count)| dropped(rejection.reason, *count));
    }
}

pub fn dropped(reason: Reason, count: u64) {
    counter!(DROPPED, "reason" => reason.as_str()).increment(count);
}

/// Lets one log line through every ten seconds.
pub struct Throttle(AtomicI64);

impl Throttle {
    pub const fn new() -> Self {
        Self(AtomicI64::new(0))
    }

    pub fn allows(&self) -> bool {
        let now = clock::now().millis();
        let is_due = |last: Millis| ((now - last).abs() >= 10 * SECOND).then_some(now);
        self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, is_due).is_ok()
    }
}

/// Logs refused input at a bounded rate for each reason. `place` says where it came from.
pub fn log_rejections(place: impl Display, rejections: &[(Rejection, u64)]) {
    static THROTTLES: [Throttle; Reason::ALL.len()] = [const { Throttle::new() }; Reason::ALL.len()];
    for (rejection, count) in rejections {
        if THROTTLES[rejection.reason as usize].allows() {
            let cause = crate::render::printable(&rejection.cause);
            tracing::warn!(reason = %rejection.reason, count, "dropped input from {place}: {cause}");
        }
    }
}

pub fn journal_failed(error: impl Display) {
    static THROTTLE: Throttle = Throttle::new();
    counter!("sigtag_journal_failures_total").increment(1);
    if THROTTLE.allows() {
        tracing::error!("{error}; senders are told to try again");
    }
}

/// `route` is the pattern that matched, since the path itself is a stranger's text.
pub fn denied(status: StatusCode, route: &str, cause: &str) {
    static THROTTLE: Throttle = Throttle::new();
    if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&status) {
        counter!("sigtag_denied_total").increment(1);
        if THROTTLE.allows() {
            tracing::warn!("refused a request for {route}: {}", crate::render::printable(cause));
        }
    }
}

pub fn handshake_failed(peer: std::net::SocketAddr, error: &std::io::Error) {
    static THROTTLE: Throttle = Throttle::new();
    // A check that only opens the port is no failure.
    if error.kind() == std::io::ErrorKind::InvalidData {
        counter!("sigtag_tls_failures_total").increment(1);
        if THROTTLE.allows() {
            tracing::warn!("the TLS handshake with {peer} failed; it must use TLS and trust our certificate: {error}");
        }
    }
}

pub fn gap(detail: &str) {
    counter!("sigtag_gaps_total").increment(1);
    tracing::error!("input was lost: {detail}");
}

/// Reads one cluster for work that serves all of them. A panic, which would come again at every start, costs only
/// that cluster's share.
pub fn contained<T>(cluster: &str, what: &str, read: impl FnOnce() -> T) -> Option<T> {
    static THROTTLE: Throttle = Throttle::new();
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(read)).ok();
    if outcome.is_none() {
        counter!("sigtag_engine_failures_total").increment(1);
        if THROTTLE.allows() {
            tracing::error!(cluster, "sigtag failed on the cluster's {what}: please report this");
        }
    }
    outcome
}

pub fn checkpoint_failed(error: &anyhow::Error) {
    counter!("sigtag_checkpoint_failures_total").increment(1);
    tracing::error!("cannot write a checkpoint, so the journal must hold more; check the state's store: {error:#}");
}

pub fn checkpoint_damaged(error: anyhow::Error) {
    counter!("sigtag_checkpoint_fallbacks_total").increment(1);
    tracing::error!("{error:#}; falling back to the checkpoint before it");
}

pub fn load_failed(partition: usize, error: &anyhow::Error) {
    static THROTTLE: Throttle = Throttle::new();
    if THROTTLE.allows() {
        tracing::error!(partition, "cannot load a journal partition, so its clusters are not judged: {error:#}");
    }
}

pub fn partitions(owned: usize, waiting: usize, oldest_checkpoint: Option<Timestamp>, lag: Millis) {
    gauge!("sigtag_partitions_owned").set(owned as f64);
    gauge!("sigtag_partitions_waiting").set(waiting as f64);
    gauge!("sigtag_checkpoint_timestamp_seconds")
        .set(oldest_checkpoint.unwrap_or_else(clock::now).millis() as f64 / 1e3);
    gauge!("sigtag_journal_lag_seconds").set(lag.max(0) as f64 / 1e3);
}

/// Durations, as a Prometheus summary whose quantiles cover the last five to ten minutes.
pub struct Latency(Mutex<Histograms>);

struct Histograms {
    /// In microseconds.
    current: Histogram<u32>,
    previous: Histogram<u32>,
    number: i64,
    count: u64,
    sum: Duration,
}

impl Latency {
    const WINDOW: Millis = 5 * MINUTE;

    fn new() -> Self {
        let empty = || Histogram::new_with_max(600_000_000, 2).expect("the bounds are valid");
        Self(Mutex::new(Histograms { current: empty(), previous: empty(), number: 0, count: 0, sum: Duration::ZERO }))
    }

    fn windows(&self) -> std::sync::MutexGuard<'_, Histograms> {
        let mut guard = self.0.lock().expect("recording does not panic");
        let (windows, number) = (&mut *guard, clock::now().millis() / Self::WINDOW);
        for _ in 0..(number - windows.number).clamp(0, 2) {
            std::mem::swap(&mut windows.current, &mut windows.previous);
            windows.current.reset();
        }
        windows.number = number;
        guard
    }

    pub fn record(&self, took: Duration) {
        let mut windows = self.windows();
        windows.current.saturating_record(took.as_micros() as u64);
        windows.count += 1;
        windows.sum += took;
    }

    fn render(&self, name: &str, help: &str, text: &mut String) {
        let windows = self.windows();
        let recent = windows.current.clone() + &windows.previous;
        writeln!(text, "# HELP {name} {help}\n# TYPE {name} summary").ok();
        for quantile in [0.5, 0.9, 0.99] {
            let seconds = if recent.is_empty() { f64::NAN } else { recent.value_at_quantile(quantile) as f64 / 1e6 };
            writeln!(text, "{name}{{quantile=\"{quantile}\"}} {seconds}").ok();
        }
        writeln!(text, "{name}_sum {}\n{name}_count {}", windows.sum.as_secs_f64(), windows.count).ok();
    }
}
