//! A recording gives what the engine said at the time, as a fixture and under a candidate manifest.

use sigtag_cases::change::{Difference, DifferenceKind, ManifestDiff};
use sigtag_cases::draft::{Draft, DraftInput};
use sigtag_cases::parallel::in_parallel;
use sigtag_cases::simulated::{self, CLOSELY, SimulatedRun};
use sigtag_cases::without_budget;
use sigtag_evidence::recording::collect;
use sigtag_proto::{DAY, HOUR, Millis, Report, Timestamp, Window};
use sigtag_simulator::{Cluster, ClusterSpec, Scenario, Sources};
use sigtag_tagger::manifest::spec::Fact;
use sigtag_tagger::recording::{Fixture, Recording, Verdicts};
use sigtag_tagger::{Engine, Settings, Snapshot, report};

use crate::archive::MemoryArchive;
use crate::support::{MANIFEST, SHIPPED, candidate, run};

const CLUSTER: &str = "simulated";
const START: Millis = simulated::START + 9 * HOUR;

fn simulate(spec: ClusterSpec) -> SimulatedRun {
    SimulatedRun::new(Cluster::new(spec, START), Engine::new(MANIFEST.clone(), without_budget(&Settings::default())))
}

fn fixture(cluster: &Snapshot, window: Window) -> Fixture {
    let start = window.start.max(window.end - 3 * HOUR);
    let recording = Recording::of(cluster, Window::new(start - Recording::LEAD, window.end)).unwrap();
    recording.fixture(&MANIFEST, cluster.settings(), start)
}

/// How the fixture's verdict differs from the original one.
fn differences(fixture: &Fixture) -> String {
    let lost = fixture.lost.iter().map(|tag| format!(" lost {}", tag.id));
    let gained = fixture.gained.iter().map(|tag| format!(" gained {}", tag.id));
    let (original, replayed) = (fixture.original_class.as_ref(), fixture.played.class());
    lost.chain(gained).chain((original != replayed).then(|| format!(" {original:?} became {replayed:?}"))).collect()
}

#[test]
fn the_fixture_of_every_simulated_case_replays_to_its_tags_and_class() {
    let simulated: Vec<_> = SHIPPED.iter().filter(|(case, _)| case.input.fixture.is_none()).collect();
    let differing = in_parallel(&simulated, |(case, run)| {
        let fixture = fixture(&run.cluster, run.window);
        assert!(!fixture.original_tags.is_empty(), "{}", case.id);
        let found = differences(&fixture);
        (!found.is_empty()).then(|| format!("{}:{found}", case.id))
    });
    assert_eq!(differing.into_iter().flatten().collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_simulated_case_can_be_drafted_also_if_its_evidence_is_missing_input() {
    let simulated: Vec<_> = SHIPPED.iter().filter(|(case, _)| case.input.fixture.is_none()).collect();
    let cited = in_parallel(&simulated, |(case, run)| {
        let fixture = fixture(&run.cluster, run.window);
        let input = DraftInput {
            id: case.id.clone(),
            owner: None,
            source: Default::default(),
            fixture: &fixture,
            start: run.window.start,
            is_false_alarm: false,
            conclusion: None,
            corrections: Default::default(),
        };
        let draft = Draft::of(&input, &MANIFEST).unwrap_or_else(|error| panic!("{}: {error:#}", case.id));
        Vec::from_iter(draft.case.criteria().flat_map(|criterion| criterion.cites.clone()))
    });
    let cited = cited.concat();
    assert!(
        cited.iter().filter_map(|name| name.strip_prefix("metrics/")).any(|name| Fact::parse(name).is_some()),
        "{cited:?}"
    );
}

#[test]
fn ten_nodes_with_over_a_week_of_history_fit_in_two_megabytes_and_keep_their_baselines() {
    let (mut simulation, start) =
        (simulate(ClusterSpec { tikv: 5, ..ClusterSpec::new(CLUSTER, 3) }), START + 7 * DAY + 2 * HOUR);
    // TopSQL is most of the simulator's text, and is not compared with earlier days.
    simulation.cluster.set_sources(Sources { top_sql: false, ..Sources::ALL });
    simulation.live_until(start - 3 * HOUR);
    simulation.cluster.set_sources(Sources::ALL);
    let injected = simulation.cluster.inject(Scenario::HotRangeScan, start, 3);
    let end = injected.judged_at();
    simulation.live_until(start);
    simulation.run(end, CLOSELY, |_, _| ());
    let (cluster, window) =
        (simulation.snapshot(), Window::new(Timestamp::from_millis(start), Timestamp::from_millis(end)));
    let (report, fixture) = (report::present(cluster).unwrap(), fixture(cluster, window));
    assert_eq!(fixture.recording.node_count(&MANIFEST), 10);
    assert!(fixture.bytes.len() < 2_000_000, "{}", fixture.bytes.len());
    assert_eq!(differences(&fixture), "");
    println!("the fixture has {} bytes", fixture.bytes.len());

    let replayed = Recording::decode(&fixture.bytes, sigtag_upgrade::recording).unwrap().judge(
        MANIFEST.clone(),
        cluster.settings(),
        window.start,
    );
    let tag = |report: &Report, id| report.tag(id).cloned();
    assert!(tag(&replayed.report, "tikv_cpu_hot_node_regression_vs_previous_week").is_some());
    let [then, now] = [&report, &replayed.report].map(|report| tag(report, "tikv_cpu_hot_node").unwrap().comparisons);
    for (then, now) in then.iter().zip(&now) {
        let ratio = now.expected.zip(then.expected).map(|(now, then)| now / then);
        assert!(then.change == now.change && ratio.is_none_or(|ratio| (ratio - 1.0).abs() < 0.01), "{then:?} {now:?}");
    }
    assert_eq!(replayed.report.drill_downs, report.drill_downs);

    let last_days = Recording::of(cluster, Window::at(window.end).with_lead(DAY)).unwrap();
    let trial = ManifestDiff::over(last_days, &MANIFEST, &MANIFEST, &Settings::default());
    assert!(trial.summarised_until.is_some() && !trial.has_changes() && trial.not_reproduced.is_empty(), "{trial}");
    assert_eq!(trial.unchanged_incidents, 1, "summarised history opens no incident of its own");
}

#[test]
fn an_incident_that_has_left_memory_is_recorded_from_the_files() {
    let (mut healthy, onset) = (simulate(ClusterSpec::new(CLUSTER, 7)), START + 4 * HOUR);
    healthy.live_until(onset - HOUR);
    let differing =
        in_parallel(&[Scenario::PlanRegression, Scenario::PdDiskStall, Scenario::CollectionFailure], |scenario| {
            let mut later = SimulatedRun::new(healthy.cluster.clone(), healthy.engine.clone());
            later.cluster.inject(*scenario, onset, 7);
            later.live_until(onset + 5 * HOUR);
            let mut files = MemoryArchive::default();
            files.keep(later.snapshot());
            later.live_until(onset + 9 * HOUR);
            let cluster = later.snapshot();
            let incident = Verdicts::of(cluster, Window::PLAUSIBLE).incidents.remove(0);
            let [start, end] = [incident.started_at, incident.ended_at.unwrap()].map(Timestamp::from_millis);
            let recording = collect(cluster, &files, Window::new(start - Recording::LEAD, end)).unwrap().unwrap();
            assert!(recording.summarised_until() == Some(end) && incident.class.is_some());
            let fixture = recording.fixture(&MANIFEST, cluster.settings(), start);
            let has_findings =
                fixture.played.report.drill_downs.iter().any(|drill_down| !drill_down.findings.is_empty());
            assert_eq!(has_findings, *scenario != Scenario::CollectionFailure, "{scenario}");
            differences(&fixture)
        });
    assert_eq!(differing, [""; 3]);
}

fn trial(case: &str, manifest: &str) -> ManifestDiff {
    let run = run(case);
    let recording = Recording::of(&run.cluster, Window::new(Timestamp::EPOCH, run.window.end)).unwrap();
    ManifestDiff::over(recording, &MANIFEST, &candidate(manifest), &Settings::default())
}

fn changes(differences: &[Difference]) -> Vec<(DifferenceKind, &str)> {
    differences.iter().map(|difference| (difference.change, difference.id.as_str())).collect()
}

#[test]
fn a_candidate_adds_removes_and_reclassifies() {
    let eager =
        "tags: {busy: {symptom: saturation, opens_incident: true, when: [{signal: tikv_backup_cpu, above: 1}]}}";
    let added = trial("backup", eager);
    assert_eq!(changes(&added.tags), [(DifferenceKind::Added, "busy")]);
    assert_eq!(added.incidents.iter().map(|difference| difference.change).collect::<Vec<_>>(), [DifferenceKind::Added]);

    let removed = trial("skewed-clock", "tags: {clock_skew: {symptom: skew, when: [{signal: tikv_cpu, above: 9}]}}");
    assert!(changes(&removed.tags).contains(&(DifferenceKind::Removed, "clock_skew")), "{removed}");

    let rival = "classes: {rival: {about: A rival., requires: [{name: txn_deadlocks, key: true, weight: 99}]}}";
    let reclassified = trial("deadlocks", rival);
    let [incident] = &reclassified.incidents[..] else { panic!("{reclassified}") };
    assert!(incident.change == DifferenceKind::Reclassified && incident.after.as_ref().unwrap().starts_with("rival"));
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
    let changed = trial.no_history.iter().filter(|gap| gap.is_changed).map(|gap| gap.signal.as_str());
    assert_eq!(changed.collect::<Vec<_>>(), ["deadlocks", "fresh", "fresh_lines"]);
    assert!(trial.no_history.iter().any(|gap| gap.signal == "ticdc_checkpoint_lag" && !gap.is_changed));
    // The records are still there, so a new way to measure them can be judged.
    assert!(
        !trial.tags.is_empty()
            && changes(&trial.tags).iter().all(|change| *change == (DifferenceKind::Added, "slowest_high")),
        "{trial}"
    );
}

#[test]
fn a_damaged_recording_is_refused() {
    let bytes = fixture(&run("deadlocks").cluster, run("deadlocks").window).bytes;
    for damaged in [&bytes[..bytes.len() / 2], b"{}", b""] {
        assert!(Recording::decode(damaged, sigtag_upgrade::recording).unwrap_err().to_string().contains("damaged"));
    }
}
