//! A small manifest, and a router and engine driven on simulated time.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sigtag_formats::decode::{Decoder, Format};
use sigtag_proto::{
    Batch, Collected, Entry, FaultClass, Feed, InstanceId, Labels, Origin, Report, SignalTag, Sink, Source, TagId,
};
pub use sigtag_proto::{MINUTE, SECOND};
use sigtag_proto::{Millis, SourceState, Timestamp, Window};
use sigtag_tagger::records::StoredRecord;
use sigtag_tagger::{Engine, Manifest, Mode, Router, Settings, Snapshot, TopicMessage, report};

/// 2026-05-21T10:00:00Z
pub const START: Millis = 1_779_357_600_000;

pub const MANIFEST: &str = r#"
patterns:
  start: {contains: [Welcome to], event: start}
  stop: {contains: [stopping server], event: stop}
  slow_sync: {contains: [slow fdatasync], value: took}
signals:
  cpu: {component: tikv, unit: ratio, expr: 'sum by (instance) (rate(cpu_seconds_total[1m]))'}
  queue: {component: tikv, expr: 'max by (instance) (queue_length)'}
  sync: {unit: seconds, records: {from: logs, named: [slow_sync], take: max}}
  scans: {by: digest, records: {from: slow_query, field: total_keys, take: max}}
  restarts: {records: {from: events, named: [planned_restart, stop], take: count}}
  backups: {by: cluster, records: {from: events, named: ['backup*'], take: count}}
tags:
  hot: {symptom: saturation, opens_incident: true, when: [{signal: cpu, above: 0.8, hold: 2}]}
  queued: {symptom: saturation, normal: queue_is_short, when: [{signal: queue, above: 100, hold: 1}]}
  stalled: {symptom: stall, opens_incident: true, severity: major, when: [{signal: sync, above: 1, hold: 1}]}
  heavy_scan: {symptom: regression, when: [{signal: scans, above: 100000, hold: 1}]}
  backup: {symptom: regression, when: [{signal: backups, above: 0, hold: 1}]}
  restarting:
    symptom: regression
    when: [{signal: restarts, above: 0, hold: 1}]
    excuses: {tags: [hot], for: 10m, same_node: true}
  no_metrics: {symptom: missing, fact: metrics_silent, opens_incident: true}
  no_node: {symptom: missing, fact: node_silent}
  clock_ahead: {symptom: skew, fact: clock_ahead}
  tool: {symptom: missing, fact: tool_trouble, opens_incident: true}
classes:
  hotspot:
    about: A hot node.
    requires:
      - {name: hot, same_node: true}
      - {name: queued, same_node: true, key: true}
      - {name: heavy_scan}
    supports: [{name: backup}]
  stall: {about: A stall., requires: [{name: stalled}]}
  unreliable: {about: No data., about_evidence: true, requires: [{name: lost, any: [no_metrics, tool]}]}
drill_downs:
  statements: {when: [hot], statements: true}
"#;

/// `text` with TiDB's components and kinds of record, and nothing else of its catalogue.
pub fn manifest(text: &str) -> Arc<Manifest> {
    Arc::new(try_manifest(text).expect("a valid manifest"))
}

pub fn try_manifest(text: &str) -> Result<Manifest, Vec<sigtag_tagger::Problem>> {
    let mut files = Vec::from_iter(sigtag_tidb::generic_catalogue().filter(|(name, _)| *name != "generic.yaml"));
    files.push(("test.yaml", text));
    Manifest::from_files(files)
}

pub fn tidb() -> Arc<Manifest> {
    Arc::new(Manifest::from_files(sigtag_tidb::catalogue()).expect("a valid catalogue"))
}

pub fn generic() -> Arc<Manifest> {
    Arc::new(Manifest::from_files(sigtag_tidb::generic_catalogue()).expect("a valid catalogue"))
}

/// A decoder for the components and kinds of record of this manifest.
pub fn decoder(manifest: &Manifest) -> Decoder {
    sigtag_tidb::decoder(sigtag_formats::decode::Options::new(manifest.components.clone(), manifest.sources()))
}

/// The series of a Prometheus text page, each with its value.
pub fn scraped_values(page: &[u8]) -> Vec<(Labels, f64)> {
    let mut scrape = Collected::default();
    let mut decoder = sigtag_tidb::decoder(sigtag_tidb::options());
    decoder.message(Format::Scrape(START), page, &mut scrape).expect("a readable page");
    scrape.samples.iter().map(|&(slot, _, value)| (scrape.series[slot.0 as usize].clone(), value)).collect()
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Fails unless the generated file at this path in the repository holds `text`. `SIGTAG_REWRITE=1` writes it.
pub fn assert_generated(path: &str, text: &str) {
    let file = repository().join(path);
    let is_current = std::fs::read_to_string(&file).is_ok_and(|written| written == text);
    if !is_current {
        let may_rewrite = std::env::var_os("SIGTAG_REWRITE").is_some();
        assert!(may_rewrite, "{path} is out of date: run this test with SIGTAG_REWRITE=1, and review the change");
        std::fs::write(file, text).expect("a writable file");
    }
}

pub fn at(millis: Millis) -> Timestamp {
    Timestamp::from_millis(millis)
}

pub fn live() -> Settings {
    Settings { mode: Mode::Live, ..Settings::default() }
}

pub fn origin(instance: &str) -> Origin {
    Origin { cluster: Some("prod".into()), component: None, instance: Some(instance.into()) }
}

pub fn push(sink: &mut dyn Sink, labels: &[(&str, &str)], at: Millis, value: f64) {
    let labels = Labels::new(labels.iter().copied());
    let key = labels.id().0.to_le_bytes();
    let slot = sink.known(&key).unwrap_or_else(|| sink.declare(&key, labels));
    sink.sample(slot, at, value);
}

pub fn log_line(at: Millis, level: &str, rest: &str) -> String {
    let time = jiff::Timestamp::from_millisecond(at).unwrap().strftime("%Y/%m/%d %H:%M:%S%.3f +00:00");
    format!("[{time}] [{level}] [a.go:1] {rest}\n")
}

/// One sample of a TiKV in the cluster `prod`.
#[derive(Debug, Clone)]
pub struct Point {
    pub metric: &'static str,
    pub instance: String,
    pub at: Millis,
    pub value: f64,
}

/// Three nodes' scrapes every 15 s. `hot` says whether a node, by number, is busy at a time.
pub fn scrapes(minutes: Millis, hot: impl Fn(usize, Millis) -> bool) -> Vec<Point> {
    let mut points = Vec::new();
    let mut seconds = [0.0; 3];
    for at in (START..START + minutes * MINUTE).step_by(15_000) {
        for (node, used) in seconds.iter_mut().enumerate() {
            *used += if hot(node, at) { 14.0 } else { 3.0 };
            let (instance, at) = (format!("tikv-{node}"), at + 1000 + 2000 * node as Millis);
            points.push(Point { metric: "cpu_seconds_total", instance: instance.clone(), at, value: *used });
            points.push(Point { metric: "queue_length", instance, at, value: if hot(node, at) { 500.0 } else { 1.0 } });
        }
    }
    points
}

pub struct Rig {
    pub router: Router,
    pub engine: Engine,
    pub reports: Vec<Report>,
    pub journal: Vec<Entry>,
    pub clock: Millis,
    decoder: Decoder,
    partitions: BTreeSet<Feed>,
}

impl Default for Rig {
    fn default() -> Self {
        Self::new()
    }
}

impl Rig {
    pub fn new() -> Self {
        Self::with(manifest(MANIFEST), live())
    }

    pub fn with(manifest: Arc<Manifest>, settings: Settings) -> Self {
        let router = Router::new(manifest.clone(), &settings);
        let (decoder, partitions) = (decoder(&manifest), BTreeSet::new());
        Self {
            router,
            engine: Engine::new(manifest, settings),
            reports: Vec::new(),
            journal: Vec::new(),
            clock: START,
            decoder,
            partitions,
        }
    }

    pub fn apply(&mut self, entry: Entry) {
        self.journal.push(entry.clone());
        self.engine.apply(entry, &mut self.reports);
    }

    /// Lets arrival time pass, with a tick every five seconds.
    pub fn wait_until(&mut self, time: Millis) {
        while self.clock < time {
            self.clock = time.min(self.clock + 5 * SECOND);
            for feed in self.partitions.clone().into_iter().chain([Feed::Direct]) {
                self.apply(Entry::Progress { feed, arrival: self.clock });
            }
        }
    }

    pub fn route(&mut self, points: &[Point], extra: &[(&str, &str)], feed: &Feed, offset: Option<i64>) -> Vec<Batch> {
        let mut intake = self.router.intake(&Origin::default());
        for point in points {
            let labels =
                [("__name__", point.metric), ("cluster", "prod"), ("job", "tikv"), ("instance", &point.instance)];
            push(&mut intake, &[&labels[..], extra].concat(), point.at, point.value);
        }
        self.router.drain(feed, offset.map(|offset| (offset, offset)), self.clock)
    }

    /// Sends the points now, in one request.
    pub fn send(&mut self, points: &[Point]) {
        self.route(points, &[], &Feed::Direct, None).into_iter().for_each(|batch| self.apply(Entry::Batch(batch)));
    }

    /// Sends each point at its own time.
    pub fn stream<'a>(&mut self, points: impl IntoIterator<Item = &'a Point>) {
        for point in points {
            self.wait_until(point.at);
            self.send(std::slice::from_ref(point));
        }
    }

    /// Sends log lines, a slow log or JSON records now.
    pub fn write(&mut self, instance: &str, text: &str) {
        let (mut decoder, mut intake) = (decoder(self.engine.manifest()), self.router.intake(&origin(instance)));
        for line in text.lines().map(str::as_bytes) {
            let read = match line.first() {
                Some(b'{') => decoder.text().json(line, &mut intake),
                _ => decoder.text().line(line, &Origin::default(), &mut intake),
            };
            read.expect("a readable line");
        }
        decoder.text().finish(&mut intake);
        self.router
            .drain(&Feed::Direct, None, self.clock)
            .into_iter()
            .for_each(|batch| self.apply(Entry::Batch(batch)));
    }

    /// Sends one request now, as the daemon takes it.
    pub fn post(&mut self, transport: &Origin, body: impl AsRef<[u8]>) {
        let mut intake = self.router.intake(transport);
        let outcome = self.decoder.message(Format::Lines, body.as_ref(), &mut intake);
        intake.end(outcome);
        self.router
            .drain(&Feed::Direct, None, self.clock)
            .into_iter()
            .for_each(|batch| self.apply(Entry::Batch(batch)));
    }

    /// Puts one message on a topic now. Its partition keeps up with the clock from then on.
    pub fn produce(&mut self, topic: &str, headers: &Origin, body: impl AsRef<[u8]>) {
        let (feed, body) = (Feed::Partition { topic: topic.into(), partition: 0 }, body.as_ref());
        let mut intake = self.router.topic_intake(headers, TopicMessage::new(topic, self.clock, body));
        let outcome = self.decoder.topic_message(headers, self.clock, body, &mut intake);
        intake.end(outcome);
        let offset = self.journal.len() as i64;
        let batches = self.router.drain(&feed, Some((offset, offset)), self.clock);
        batches.into_iter().for_each(|batch| self.apply(Entry::Batch(batch)));
        self.partitions.insert(feed);
    }

    /// Logs a line dated now.
    pub fn log(&mut self, instance: &str, rest: &str) {
        self.write(instance, &log_line(self.clock, "WARN", rest));
    }

    /// Goes on from a checkpoint, with a new router.
    pub fn restart(&mut self) {
        let (manifest, settings) = (self.engine.manifest().clone(), self.engine.settings().clone());
        self.router = Router::new(manifest.clone(), &settings);
        self.engine = Engine::restore(manifest, settings, &self.engine.checkpoint(), &Default::default()).unwrap();
    }

    /// The rows that the cluster keeps of a kind of record.
    pub fn rows(&self, source: Source) -> Vec<&StoredRecord> {
        self.cluster().records.buffer(source).within(Window::PLAUSIBLE).collect()
    }

    /// How many records those rows stand for.
    pub fn count(&self, source: Source) -> u64 {
        self.rows(source).iter().map(|row| row.count()).sum()
    }

    /// The report on the window from minute `from` to minute `to`.
    pub fn on_minutes(&self, from: Millis, to: Millis) -> Report {
        let window = Window::new(at(START + from * MINUTE), at(START + to * MINUTE));
        report::on_window(self.cluster(), window, &Default::default())
    }

    pub fn cluster(&self) -> &Snapshot {
        self.engine.cluster("prod").expect("some input")
    }

    pub fn present(&self) -> Report {
        report::present(self.cluster()).expect("a judged step")
    }

    /// Each tag's episodes as published: id, instances, start and end.
    pub fn episodes(&self) -> Vec<(TagId, Vec<InstanceId>, Timestamp, Option<Timestamp>)> {
        let mut episodes = std::collections::BTreeMap::new();
        for tag in self.reports.iter().flat_map(|report| &report.signal_tags) {
            episodes.insert((tag.id.clone(), tag.started_at), (tag.instances.clone(), tag.ended_at));
        }
        episodes.into_iter().map(|((id, start), (instances, end))| (id, instances, start, end)).collect()
    }
}

pub fn tag<'a>(report: &'a Report, id: &str) -> Option<&'a SignalTag> {
    report.tag(id)
}

pub fn source_state(report: &Report, source: Source) -> SourceState {
    report.evidence_inventory.data_sources.state(source)
}

pub fn primary(report: &Report) -> &FaultClass {
    report.primary().expect("a primary class")
}

/// The points from minute `from` up to minute `to`.
pub fn during(points: &[Point], from: Millis, to: Millis) -> Vec<Point> {
    points.iter().filter(|point| (START + from * MINUTE..START + to * MINUTE).contains(&point.at)).cloned().collect()
}
