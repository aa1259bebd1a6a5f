//! A recording gives what the engine said at the time, as a fixture and under a candidate manifest.

use arrow_array::RecordBatch;
use sigtag_cases::Run;
use sigtag_cases::bench::{Bench, CLOSELY, judged_at};
use sigtag_cases::change::{Kind, Trial};
use sigtag_cases::draft::without_budget;
use sigtag_cases::results::in_parallel;
use sigtag_proto::Millis;
use sigtag_simulator::{Cluster, ClusterSpec, DAY, HOUR, Scenario, Sources};
use sigtag_tagger::query::{Data, Window};
use sigtag_tagger::recording::{Fixture, Recording, collect};
use sigtag_tagger::{Engine, Filter, Settings, Span, Table};

use crate::support::{MANIFEST, SHIPPED, candidate, run};

const CLUSTER: &str = "simulated";
/// A Monday at nine, UTC.
const START: Millis = 1_779_094_800_000;

fn bench(spec: ClusterSpec) -> Bench {
    Bench::of(Cluster::new(spec, START), Engine::new(MANIFEST.clone(), without_budget(&Settings::default())))
}

fn fixture(run: &Run) -> Fixture {
    let start = run.start.max(run.end - 3 * HOUR);
    let recording = run.engine.recording(&run.cluster, start - Recording::LEAD, run.end).unwrap();
    recording.fixture(&MANIFEST, run.engine.settings(), start)
}

/// How the fixture's verdict differs from the original one.
fn differences(fixture: &Fixture) -> String {
    let lost = fixture.lost.iter().map(|tag| format!(" lost {}", tag.id));
    let gained = fixture.gained.iter().map(|tag| format!(" gained {}", tag.id));
    let (original, replayed) = (fixture.original_class.as_deref(), fixture.played.class());
    lost.chain(gained).chain((original != replayed).then(|| format!(" {original:?} became {replayed:?}"))).collect()
}

#[test]
fn the_fixture_of_every_simulated_case_replays_to_its_tags_and_class() {
    let simulated: Vec<_> = SHIPPED.iter().filter(|(case, _)| case.input.fixture.is_none()).collect();
    let differing = in_parallel(&simulated, |(case, run)| {
        let fixture = fixture(run);
        assert!(!fixture.original_tags.is_empty(), "{}", case.id);
        Some(differences(&fixture)).filter(|own| !own.is_empty()).map(|own| format!("{}:{own}", case.id))
    });
    assert_eq!(differing.into_iter().flatten().collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn ten_nodes_with_over_a_week_of_history_fit_in_two_megabytes_and_keep_their_baselines() {
    let (mut bench, start) =
        (bench(ClusterSpec { tikv: 5, ..ClusterSpec::new(CLUSTER, 3) }), START + 7 * DAY + 2 * HOUR);
    // TopSQL is most of the simulator's text, and is not compared with earlier days.
    bench.cluster.set_sources(Sources { top_sql: false, ..Sources::ALL });
    bench.live_until(start - 3 * HOUR);
    bench.cluster.set_sources(Sources::ALL);
    let injected = vec![bench.cluster.inject(Scenario::HotRangeScan, start, 3)];
    let end = judged_at(&injected[0]);
    bench.live_until(start);
    bench.run(end, CLOSELY, |_, _| ());
    let (report, engine) = (bench.engine.report(CLUSTER).unwrap(), bench.engine);
    let run = Run { cluster: CLUSTER.into(), start, end, engine, report, reports: vec![], injected, untested: vec![] };
    let fixture = fixture(&run);
    assert_eq!(fixture.recording.node_count(), 10);
    assert!(fixture.bytes.len() < 2_000_000, "{}", fixture.bytes.len());
    assert_eq!(differences(&fixture), "");
    println!("the fixture has {} bytes", fixture.bytes.len());

    let replayed = Recording::decode(&fixture.bytes).unwrap().judge(MANIFEST.clone(), run.engine.settings(), run.start);
    let tag = |report: &sigtag_proto::report::Report, id| report.signal_tags.iter().find(|tag| tag.id == id).cloned();
    assert!(tag(&replayed.report, "tikv_cpu_hot_node_regression_vs_previous_week").is_some());
    let [then, now] =
        [&run.report, &replayed.report].map(|report| tag(report, "tikv_cpu_hot_node").unwrap().comparisons);
    for (then, now) in then.iter().zip(&now) {
        let ratio = now.expected.zip(then.expected).map(|(now, then)| now / then);
        assert!(then.change == now.change && ratio.is_none_or(|ratio| (ratio - 1.0).abs() < 0.01), "{then:?} {now:?}");
    }
    assert_eq!(replayed.report.drill_downs, run.report.drill_downs);

    let last_days = run.engine.recording(&run.cluster, run.end - DAY, run.end).unwrap();
    let trial = Trial::over(last_days, &MANIFEST, &MANIFEST, &Settings::default());
    assert!(trial.summarised_until.is_some() && !trial.has_changes() && trial.not_reproduced.is_empty(), "{trial}");
    assert_eq!(trial.unchanged_incidents, 1, "summarised history opens no incident of its own");
}

/// An engine, with the files that it handed out some hours earlier.
struct WithFiles(Engine, Vec<(Span, Vec<RecordBatch>)>);

impl Data for WithFiles {
    fn with_engine<T>(&self, _: &str, read: impl FnOnce(&Engine) -> T) -> T {
        read(&self.0)
    }

    fn files(&self, _: &str, table: Table) -> Result<Vec<Window>, String> {
        let own = self.1.iter().filter(|(span, _)| span.table == table);
        Ok(own.map(|(span, _)| Window { start: span.from, end: span.through }).collect())
    }

    fn rows(&self, _: &str, table: Table, _: usize, _: &Filter) -> Result<Vec<RecordBatch>, String> {
        Ok(self.1.iter().filter(|(span, _)| span.table == table).flat_map(|(_, rows)| rows.clone()).collect())
    }
}

#[test]
fn an_incident_that_has_left_memory_is_recorded_from_the_files() {
    let (mut healthy, onset) = (bench(ClusterSpec::new(CLUSTER, 7)), START + 4 * HOUR);
    healthy.live_until(onset - HOUR);
    let differing =
        in_parallel(&[Scenario::PlanRegression, Scenario::PdDiskStall, Scenario::CollectionFailure], |scenario| {
            let mut later = Bench::of(healthy.cluster.clone(), healthy.engine.clone());
            later.cluster.inject(*scenario, onset, 7);
            later.live_until(onset + 5 * HOUR);
            let earlier = later.engine.clone();
            later.live_until(onset + 9 * HOUR);
            let spans = earlier.spans_to_archive(|_, _| None).into_iter().filter(|span| span.table != Table::Baselines);
            let data = WithFiles(later.engine, spans.map(|span| (span.clone(), earlier.archive(&span))).collect());
            let incident = data.0.verdicts(CLUSTER, 0, Millis::MAX).incidents.remove(0);
            let (start, end) = (incident.started_at, incident.ended_at.unwrap());
            let recording = collect(&data, CLUSTER, start - Recording::LEAD, end).unwrap().unwrap();
            assert!(recording.summarised_until() == Some(end) && incident.class.is_some());
            let fixture = recording.fixture(&MANIFEST, data.0.settings(), start);
            let has_findings = fixture.played.report.drill_downs.iter().any(|own| !own.findings.is_empty());
            assert_eq!(has_findings, *scenario != Scenario::CollectionFailure, "{scenario}");
            differences(&fixture)
        });
    assert_eq!(differing, [""; 3]);
}

fn trial(case: &str, manifest: &str) -> Trial {
    let run = run(case);
    let recording = run.engine.recording(&run.cluster, 0, run.end).unwrap();
    Trial::over(recording, &MANIFEST, &candidate(manifest), &Settings::default())
}

fn changes(differences: &[sigtag_cases::change::Difference]) -> Vec<(Kind, &str)> {
    differences.iter().map(|own| (own.change, own.id.as_str())).collect()
}

#[test]
fn a_candidate_adds_removes_and_reclassifies() {
    let eager =
        "tags: {busy: {symptom: saturation, opens_incident: true, when: [{signal: tikv_backup_cpu, above: 1}]}}";
    let added = trial("backup", eager);
    assert_eq!(changes(&added.tags), [(Kind::Added, "busy")]);
    assert_eq!(added.incidents.iter().map(|own| own.change).collect::<Vec<_>>(), [Kind::Added]);

    let removed = trial("skewed-clock", "tags: {clock_skew: {symptom: skew, when: [{signal: tikv_cpu, above: 9}]}}");
    assert!(changes(&removed.tags).contains(&(Kind::Removed, "clock_skew")), "{removed}");

    let rival = "classes: {rival: {about: A rival., requires: [{name: txn_deadlocks, key: true, weight: 99}]}}";
    let reclassified = trial("deadlocks", rival);
    let [incident] = &reclassified.incidents[..] else { panic!("{reclassified}") };
    assert!(incident.change == Kind::Reclassified && incident.after.as_ref().unwrap().starts_with("rival"));
    assert!(reclassified.tags.is_empty());
}

#[test]
fn a_signal_without_history_is_named_and_changes_nothing() {
    let manifest = "
patterns: {fresh_line: {contains: [fresh line]}}
signals:
  fresh: {expr: 'max by (instance) (fresh_metric)'}
  fresh_lines: {records: {from: logs, named: [fresh_line], take: count}}
  deadlocks: {by: cluster, expr: 'sum(rate(other_total[2m]))'}
  slowest: {by: cluster, records: {from: slow_query, field: query_time, take: max}}
tags:
  fresh_high: {symptom: error, when: [{signal: fresh, above: 0}, {signal: fresh_lines, above: 0}]}
  slowest_high: {symptom: stall, when: [{signal: slowest, above: 1}]}
";
    let trial = trial("deadlocks", manifest);
    let changed = trial.no_history.iter().filter(|own| own.is_changed).map(|own| own.signal.as_str());
    assert_eq!(changed.collect::<Vec<_>>(), ["deadlocks", "fresh", "fresh_lines"]);
    assert!(trial.no_history.iter().any(|own| own.signal == "ticdc_checkpoint_lag" && !own.is_changed));
    // The records are still there, so a new way to measure them can be judged.
    assert!(
        !trial.tags.is_empty() && changes(&trial.tags).iter().all(|own| *own == (Kind::Added, "slowest_high")),
        "{trial}"
    );
}

#[test]
fn a_damaged_recording_is_refused() {
    let bytes = fixture(run("deadlocks")).bytes;
    for damaged in [&bytes[..bytes.len() / 2], b"{}", b""] {
        assert!(Recording::decode(damaged).unwrap_err().to_string().contains("damaged"));
    }
}
