//! No journal entry makes the engine fail, and where it fails all the same, only that cluster notices.

use std::sync::Arc;

use fastrand::Rng;
use sigtag_evidence::coverage;
use sigtag_evidence::tables::{self, Filter, Table, spans};
use sigtag_proto::*;
use sigtag_tagger::{Engine, Manifest, Mode, Settings, report};
use sigtag_tests::{MANIFEST, Point, Rig, START, at, generic, live, manifest, scrapes, source_state, tag, tidb};

/// Makes entries that are mostly plausible, so that they get deep into the engine, with any field now and then absurd.
struct Arbitrary {
    random: Rng,
    manifest: Arc<Manifest>,
    series: Vec<Series>,
    clock: Millis,
    /// One in so many values is absurd.
    odds: u32,
}

const NODES: [&str; 9] = ["tikv-0", "tikv-1", "tikv-2", "tidb-0", "pd-0", "h:1", "h:65535", "", "é.svc:"];

impl Arbitrary {
    fn new(seed: u64, manifest: Arc<Manifest>, metrics: &[Labels]) -> Self {
        let mut random = Rng::with_seed(seed);
        let odds = [4, 30, 500][random.usize(..3)];
        let mut this = Self { random, manifest, series: Vec::new(), clock: START, odds };
        for _ in 0..40 {
            let (like, node) = (this.pick(metrics), this.pick(&NODES));
            let labels = Labels::new(like.iter().chain([("instance", node)]));
            let series = Series { id: labels.id(), component: this.component(), labels };
            this.series.push(series);
        }
        this
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn is_odd(&mut self) -> bool {
        self.random.u32(..self.odds) == 0
    }

    fn some<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.random.usize(..=most)).map(|_| make(self)).collect()
    }

    fn time(&mut self) -> Millis {
        if !self.is_odd() {
            return self.clock - self.random.i64(0..20 * SECOND);
        }
        let reach = self.pick(&[5 * MINUTE, HOUR, 40 * DAY, 4000 * DAY]);
        let near = self.clock.saturating_add(self.random.i64(-reach..reach));
        let Window { start, end } = Window::PLAUSIBLE_FOR_DATA;
        self.pick(&[near, near, near, near, 0, -1, start.millis(), end.millis(), Millis::MIN, Millis::MAX])
    }

    fn number(&mut self) -> f64 {
        let stale = f64::from_bits(0x7ff0_0000_0000_0002);
        let odd =
            self.pick(&[f64::NAN, stale, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, f64::MIN, 1e35, -1.0, 5e-324]);
        if self.is_odd() { odd } else { self.pick(&[0.0, 1.0, 1e3, 1e9]) * self.random.f64() }
    }

    fn component(&mut self) -> Component {
        let known =
            Vec::from_iter(self.manifest.components.servers().chain([Component::Unknown, Component::declared("odd")]));
        self.pick(&known)
    }

    fn source(&mut self) -> Source {
        let others = [Source::Logs, Source::Metrics, Source::ToolStatus, Source::declared("odd")];
        self.pick(&Vec::from_iter(self.manifest.records.keys().copied().chain(others)))
    }

    fn word(&mut self) -> String {
        self.pick(&["", "a", "start", "stop", "backup", "*", "集群/é", "tikv-1", "h:11"]).into()
    }

    fn record(&mut self) -> Record {
        let mut record = Record::new(self.source());
        let mut names = Vec::from_iter(self.manifest.patterns.keys().map(ToString::to_string));
        names.extend(self.some(names.len() + 1, Self::word).into_iter().chain([String::new()]));
        record.name = self.pick(&names).into();
        [record.subject, record.variant, record.peer] = [(); 3].map(|()| self.word().into());
        (record.level, record.excerpt) = (self.pick(&[None, Some(Level::Info), Some(Level::Error)]), self.word());
        let measures = self.manifest.signals.iter().filter_map(|signal| signal.spec.records.as_ref()?.field.clone());
        for name in Vec::from_iter(measures).iter().map(|name| name.as_str()).chain([VALUE]) {
            if self.random.bool() {
                record.numbers.insert(name, self.number());
            }
        }
        record.labels = Labels::new([(UNDATED, self.pick(&["", "", "", "first", AS_BEFORE]))]);
        let operator = |this: &mut Self| PlanOperator {
            depth: this.pick(&[0, 1, u32::MAX]),
            actual_rows: Some(this.number()),
            ..PlanOperator::default()
        };
        record.plan = self.some(2, operator);
        record
    }

    fn located(&mut self) -> Located {
        let node = |this: &mut Self| Node {
            component: this.component(),
            instance: this.pick(&NODES).into(),
            aliases: this.some(2, Self::word),
        };
        let payload = match self.random.u8(..40) {
            0 => Payload::Alert(Alert {
                name: self.word(),
                ended_at: self.some(1, Self::time).pop(),
                detail: self.word(),
            }),
            1 => Payload::Topology(Topology { cluster_type: None, nodes: self.some(3, node) }),
            2 => Payload::ToolStatus(ToolStatus {
                tool: self.word(),
                source: self.source(),
                outcome: self.pick(Outcome::ALL),
                code: None,
                detail: self.word(),
            }),
            3..8 => Payload::LogActivity,
            _ => self.record().into(),
        };
        let instance = self.some(3, |this| this.pick(&NODES).into()).pop();
        Located {
            at: self.time(),
            component: self.component(),
            instance,
            payload,
            id: self.some(2, |this| this.random.u64(..200)).pop(),
        }
    }

    fn values(&mut self, backfill: bool) -> SignalValues {
        let signal = self.manifest.signals[self.random.usize(..self.manifest.signals.len())].name.clone();
        let labels = Labels::new([("instance", self.pick(&NODES))]);
        SignalValues { signal, labels, points: self.some(4, |this| (this.time(), this.number())), backfill }
    }

    fn entry(&mut self) -> Entry {
        let longest = if self.is_odd() { self.pick(&[10 * MINUTE, 10 * MINUTE, DAY]) } else { 40 * SECOND };
        self.clock += self.random.i64(..longest).rem_euclid(longest);
        let partition = Feed::Partition { topic: "in".into(), partition: self.random.i32(0..2) };
        let feed = if self.is_odd() { partition } else { Feed::Direct };
        // One absurd arrival time decides all that follows it, so there are fewer of those.
        let arrival = if self.random.u8(..10) == 0 { self.time() } else { self.clock };
        match self.random.u8(..60) {
            0 => return Entry::Gap(Gap { found_at: arrival, detail: self.word() }),
            1 => return Entry::Partitions(vec![feed]),
            2..16 => return Entry::Progress { feed, arrival },
            _ => {}
        }
        let refused = |this: &mut Self| Refused {
            source: this.source(),
            cause: RefusedFor::Size,
            instance: None,
            count: this.random.u64(..1 << 40),
            example: None,
        };
        let silence = |this: &mut Self| Silence {
            id: this.word(),
            start: this.time(),
            end: this.time(),
            tags: this.some(1, Self::word),
            instances: this.some(1, Self::word),
            comment: String::new(),
        };
        let sample = |this: &mut Self| {
            let series = this.series[this.random.usize(..this.series.len())].id;
            Sample { series, at: this.time(), value: this.number() }
        };
        let (offset, is_backfill) = (self.pick(&[0, 5, 6, i64::MIN, i64::MAX]), self.random.bool());
        Entry::Batch(Batch {
            cluster: "prod".into(),
            offsets: (feed != Feed::Direct).then_some((offset, offset)),
            replica: self.is_odd().then(|| self.word()),
            series: if self.random.bool() { self.series.clone() } else { Vec::new() },
            samples: self.some(100, sample),
            records: self.some(6, Self::located),
            signal_values: if self.is_odd() { self.some(4, |this| this.values(is_backfill)) } else { Vec::new() },
            silences: if self.is_odd() { self.some(1, silence) } else { Vec::new() },
            feed,
            arrival,
            refused: if self.is_odd() { self.some(1, refused) } else { Vec::new() },
            is_continued: self.is_odd(),
        })
    }
}

/// What the daemon reads of every cluster without being asked, and what a person asks first.
fn read_everything(engine: &Engine) {
    for cluster in engine.clusters() {
        report::present(cluster).map(|report| report.to_json());
        report::on_window(cluster, Window::at(cluster.now()).with_lead(HOUR), &Default::default());
        coverage::summary(cluster);
        for table in Table::all(engine.manifest()) {
            tables::page(cluster, &table, &Filter::within(Window::at(cluster.now()).with_lead(5 * MINUTE)));
            spans::due(cluster, &table, None).map(|span| spans::rows(cluster, &span));
        }
    }
}

fn restored(engine: &Engine, bytes: &[u8]) -> Engine {
    Engine::restore(engine.manifest().clone(), engine.settings().clone(), bytes, &Default::default()).unwrap()
}

/// `SIGTAG_SEEDS=500` makes a long run.
#[test]
fn no_entries_make_the_engine_fail_or_differ_after_a_restart() {
    let named = |name: &str, job: &str, bound: &str| Labels::new([(NAME_LABEL, name), ("job", job), ("le", bound)]);
    let small = [named("cpu_seconds_total", "tikv", ""), named("queue_length", "tikv", "")];
    let mut real = Vec::from(
        ["up", "process_cpu_seconds_total", "process_start_time_seconds"].map(|name| named(name, "tikv", "")),
    );
    real.extend(
        ["0.1", "1", "+Inf", "NaN"]
            .map(|bound| named("tidb_server_handle_query_duration_seconds_bucket", "tidb", bound)),
    );
    let catalogues = [(manifest(MANIFEST), &small[..]), (generic(), &small[..]), (tidb(), &real[..])];
    for seed in 0..std::env::var("SIGTAG_SEEDS").map_or(12, |seeds| seeds.parse().unwrap()) {
        let (manifest, metrics) = &catalogues[seed as usize % 3];
        let mut arbitrary = Arbitrary::new(seed, manifest.clone(), metrics);
        let (mode, step_seconds) = (arbitrary.pick(&[Mode::Live, Mode::Replay]), arbitrary.pick(&[60, 60, 15, 900]));
        let mut engine = Engine::new(manifest.clone(), Settings { mode, step_seconds, ..Settings::default() });
        (0..50).for_each(|_| engine.apply(arbitrary.entry(), &mut Vec::new()));
        read_everything(&engine);

        let rest = Vec::from_iter((0..30).map(|_| arbitrary.entry()));
        let [restarted, unbroken] = [restored(&engine, &engine.checkpoint()), engine].map(|mut engine| {
            let mut reports = Vec::new();
            rest.iter().for_each(|entry| engine.apply(entry.clone(), &mut reports));
            engine.finish(&mut reports);
            assert_eq!(engine.stats().failures, 0, "seed {seed}");
            Vec::from_iter(reports.iter().map(Report::to_json))
        });
        assert!(restarted == unbroken, "seed {seed}");
    }
}

/// Sends the points to `prod` and to a cluster beside it.
fn stream_to_both(rig: &mut Rig, points: &[Point]) {
    for point in points {
        rig.wait_until(point.at);
        for batch in rig.route(std::slice::from_ref(point), &[], &Feed::Direct, None) {
            rig.apply(Entry::Batch(Batch { cluster: "quiet".into(), ..batch.clone() }));
            rig.apply(Entry::Batch(batch));
        }
    }
}

/// Runs with a fault planted in `prod` after five minutes, by replacing bytes of its checkpoint. The node `tikv-1` is
/// hot for the last ten of 45 minutes.
fn with_fault(whole: &[u8], broken: &[u8]) -> Rig {
    let points = scrapes(45, |node, at| node == 1 && at > START + 35 * MINUTE);
    let (before, after) = points.split_at(points.len() / 9);
    let [mut rig, mut sound] = [(); 2].map(|()| Rig::new());
    stream_to_both(&mut sound, &points);
    stream_to_both(&mut rig, before);
    // The engine holds this sample back, because it is far ahead.
    rig.send(&[Point { at: rig.clock + HOUR, ..before[0].clone() }]);
    let mut bytes = rig.engine.checkpoint();
    let position = bytes.windows(whole.len()).position(|part| part == whole).expect("the field");
    bytes[position..position + broken.len()].copy_from_slice(broken);
    (rig.engine, rig.journal) = (restored(&rig.engine, &bytes), Vec::new());
    let (mut recovering, earlier, mut again) = (rig.engine.clone(), rig.reports.len(), Vec::new());
    stream_to_both(&mut rig, after);

    let of =
        |rig: &Rig, cluster| Vec::from_iter(rig.reports.iter().filter(|report| report.cluster() == cluster).cloned());
    assert_eq!(of(&rig, "quiet"), of(&sound, "quiet"));
    rig.journal.iter().for_each(|entry| recovering.apply(entry.clone(), &mut again));
    assert_eq!(again, rig.reports[earlier..], "the journal gives the same reports again");

    let reports = of(&rig, "prod");
    assert!(reports.windows(2).all(|pair| pair[0].sequence + 1 == pair[1].sequence));
    let told = reports.iter().find(|report| tag(report, "tool_engine_failed").is_some()).expect("a report of it");
    assert!(told.incident.is_some() && source_state(told, Source::Metrics) == SourceState::Failed);
    assert!(told.to_json().contains("set aside"));
    assert!(rig.engine.stats().set_aside > 0);
    assert!(tag(&rig.present(), "hot").is_some(), "the cluster is judged again");
    assert!(rig.cluster().tags.open().all(|tag| tag.id != "tool_engine_failed"));
    rig
}

#[test]
fn a_failure_sets_one_cluster_aside_for_a_while_and_its_report_says_so() {
    let first_heard = |rig: &Rig| rig.cluster().sources.flow(Source::Metrics).unwrap().oldest;
    // A wrong count of held samples fails once, when they are let go.
    let resumed = with_fault(b"\xa4held\x01", b"\xa4held\x00");
    assert!(resumed.engine.stats().failures == 1 && first_heard(&resumed) < at(START + 5 * MINUTE));

    // A signal whose definition does not exist fails whenever it is judged.
    let afresh = with_fault(b"\xaadefinition\x00", b"\xaadefinition\x7f");
    assert!(afresh.engine.stats().failures == 5 && first_heard(&afresh) > at(START + 5 * MINUTE));
    assert!(afresh.reports.iter().any(|report| report.to_json().contains("baselines start anew")));
}

#[test]
fn the_batch_on_which_the_engine_fails_is_counted_and_its_silences_hold() {
    let (mut rig, points) = (Rig::new(), scrapes(5, |_, _| false));
    rig.stream(&points);
    rig.send(&[Point { at: rig.clock + HOUR, ..points[0].clone() }]);
    let mut bytes = rig.engine.checkpoint();
    let position = bytes.windows(6).position(|part| part == b"\xa4held\x01").expect("the field");
    bytes[position + 5] = 0;
    rig.engine = restored(&rig.engine, &bytes);
    rig.wait_until(rig.clock + SECOND);

    // The wrong count of held samples fails when their clock jumps again.
    let jumped = Vec::from_iter((0..1000).map(|number| Point { at: rig.clock + DAY + number, ..points[0].clone() }));
    let mut batch = rig.route(&jumped, &[], &Feed::Direct, None).remove(0);
    let payload = Payload::from(Record::new(Source::Logs));
    batch.records = vec![Located { at: rig.clock, component: sigtag_tidb::TIKV, instance: None, payload, id: None }; 3];
    let (id, tags, instances, comment) = Default::default();
    batch.silences.push(Silence { id, start: rig.clock, end: rig.clock + HOUR, tags, instances, comment });
    rig.apply(Entry::Batch(batch));

    assert_eq!((rig.engine.stats().failures, rig.cluster().silences.len()), (1, 1));
    let counts = Vec::from_iter(rig.cluster().sources.unjudged().map(|(source, _, unjudged)| (source, unjudged.count)));
    assert!(matches!(counts[..], [(Source::Metrics, 1001..1200), (Source::Logs, 3)]), "{counts:?}");
    assert!(rig.reports.last().unwrap().to_json().contains("3 records of logs"));
}

/// The sizes are such that any work which grows with the square of the names makes this test take minutes.
#[test]
fn tens_of_thousands_of_instance_names_are_judged() {
    let mut rig = Rig::with(manifest(MANIFEST), live());
    let names = || (0..20_000).map(|number| format!("10.0.{}.{}:20180", number / 250, number % 250));
    for minute in 0..4 {
        rig.wait_until(START + minute * MINUTE + SECOND);
        let now = rig.clock;
        rig.send(&Vec::from_iter(names().map(|instance| Point {
            metric: "queue_length",
            instance,
            at: now,
            value: 500.0,
        })));
        let mut line = Record { name: "slow_sync".into(), ..Record::new(Source::Logs) };
        line.numbers.insert(VALUE, 2.0);
        let logged = |name: String| Located {
            at: now,
            component: sigtag_tidb::TIKV,
            instance: Some(name.replace(":20180", ":20160").into()),
            payload: line.clone().into(),
            id: None,
        };
        rig.apply(Entry::Batch(Batch {
            cluster: "prod".into(),
            arrival: now,
            records: names().map(logged).collect(),
            ..Batch::default()
        }));
    }
    let named = |id| rig.cluster().tags.open().find(|tag| tag.id == id).map(|tag| tag.instances.len());
    assert_eq!((named("queued"), named("stalled")), (Some(20_000), Some(20_000)));
    assert!(rig.present().to_json().len() <= 16 << 10);
}
