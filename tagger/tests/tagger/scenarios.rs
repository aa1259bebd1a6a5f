//! A quick part of the evaluation: simulated faults and look-alikes through the built-in catalogue.

#[path = "../../examples/evaluate/trial.rs"]
pub mod trial;

use std::sync::{Arc, LazyLock};

use sigtag_proto::report::Report;
use sigtag_simulator::Scenario::*;
use sigtag_simulator::{ClusterSpec, Convention, DAY, HOUR, MINUTE, Sources, Version};
use sigtag_tagger::{Engine, Manifest, Settings};
use trial::{Bench, START, classes};

use crate::support::{primary, tag};

static CATALOGUE: LazyLock<Engine> = LazyLock::new(|| Engine::new(Arc::new(Manifest::tidb()), Settings::default()));

fn watched_for_an_hour(spec: ClusterSpec) -> Bench {
    let mut bench = Bench::new(spec, START + 9 * HOUR, &CATALOGUE);
    bench.live_until(START + 10 * HOUR + 10 * MINUTE);
    bench
}

pub fn with_every_source() -> Bench {
    watched_for_an_hour(ClusterSpec { ticdc: 1, ..ClusterSpec::new("prod", 1) })
}

fn old_with_metrics_alone() -> Bench {
    let spec = ClusterSpec { convention: Convention::Tiup, version: Version::V5, ..ClusterSpec::new("prod", 2) };
    watched_for_an_hour(ClusterSpec { sources: Sources::METRICS, ..spec })
}

fn findings(report: &Report, drill_down: &str) -> Vec<sigtag_proto::report::Finding> {
    report.drill_downs.iter().find(|own| own.name == drill_down).expect("the drill-down").findings.clone()
}

#[test]
fn each_class_is_found_within_minutes() {
    let faults = [
        IndexLookupImbalance,
        FlowControl,
        WriteStall,
        PlanRegression,
        TidbCpuSaturation,
        OomCrashLoop,
        PdDiskStall,
        StorageReadWait,
        StoreDown,
        DiskFull,
        ScrapeOutage,
        CollectionFailure,
        ConcurrentUpserts,
        SlowSinkCatchUp,
    ];
    for bench in [with_every_source(), old_with_metrics_alone()] {
        for fault in faults {
            let trial = bench.trial(&[fault], 7);
            assert_eq!(trial.rank(), Some(0), "{fault}: {:?}", classes(&trial.verdict));
            assert!(trial.delay().unwrap() <= 8 * MINUTE, "{fault}");
        }
    }
}

#[test]
fn planned_work_and_client_demand_open_no_incident() {
    for bench in [with_every_source(), old_with_metrics_alone()] {
        for look_alike in [Backup, Analyze, RollingUpgrade, ScaleOut, TrafficRise, TrafficFall] {
            assert!(!bench.trial(&[look_alike], 7).has_incident(), "{look_alike}");
        }
    }
}

#[test]
fn a_hot_store_leads_to_its_statement_and_plan() {
    let trial = with_every_source().trial(&[HotRangeScan], 3);
    let (report, fault) = (&trial.verdict, &trial.injected[0]);
    assert_eq!(tag(report, "tikv_unified_read_high").unwrap().instances, fault.instances);
    assert!(primary(report).matched_tags.contains(&"topsql_hot_node_correlation".into()));
    let heaviest = &findings(report, "statements_on_hot_tikv")[0];
    assert_eq!(Some(&heaviest.subject), fault.subject.as_ref());
    assert!(heaviest.plan.iter().any(|step| step.operator == "TableRangeScan"));
}

#[test]
fn a_lagging_changefeed_leads_to_its_sink_or_upstream() {
    let bench = with_every_source();
    for (fault, place) in [(SlowSinkCatchUp, "at the sink"), (ResolvedTsStuck, "upstream")] {
        let summary = findings(&bench.trial(&[fault], 3).verdict, "lagging_changefeed").remove(0).summary;
        assert!(summary.contains(place), "{fault}: {summary}");
    }
}

#[test]
fn a_statement_killed_before_the_window_is_background() {
    let report = with_every_source().trial(&[StorageReadWait], 3).verdict;
    assert_eq!(report.timeline.iter().find(|item| item.what == "query_killed").unwrap().time_scope, "background");
    assert!(primary(&report).matched_tags.contains(&"tikv_storage_read_wait".into()));
}

#[test]
fn two_unrelated_faults_both_appear() {
    let report = with_every_source().trial(&[HotRangeScan, Deadlocks], 3).verdict;
    let mut first_two = classes(&report)[..2].to_vec();
    first_two.sort_unstable();
    assert_eq!(first_two, ["read_path_hotspot", "transaction_contention"]);
}

#[test]
fn the_cloud_endpoint_decides_what_it_can() {
    let spec = ClusterSpec { convention: Convention::Cloud, sources: Sources::METRICS, ..ClusterSpec::new("prod", 1) };
    let bench = watched_for_an_hour(spec);
    for fault in [TidbCpuSaturation, SlowTikvDisk, DiskFull, Deadlocks, ResolvedTsStuck] {
        assert_eq!(bench.trial(&[fault], 7).rank(), Some(0), "{fault}");
    }
    let report = bench.trial(&[HotRangeScan], 7).verdict;
    assert_eq!(classes(&report), ["unknown", "read_path_hotspot"], "CPU alone is no read hotspot");
}

#[test]
fn a_nightly_batch_is_an_incident_on_its_first_night_only() {
    let mut bench =
        Bench::new(ClusterSpec { nightly_batch: Some(2), ..ClusterSpec::new("prod", 1) }, START, &CATALOGUE);
    bench.live_until(START + DAY + 4 * HOUR);
    let on_night = |night| bench.reports.iter().filter(move |(at, _)| (at - START) / DAY == night).map(|own| &own.1);
    assert!(on_night(0).any(|report| classes(report).first() == Some(&"read_path_hotspot")));
    assert!(on_night(1).all(|report| report.incident.is_none()));
    assert!(
        on_night(1).filter_map(|report| tag(report, "tikv_cpu_hot_node")).any(|hot| hot.change == "periodic_pattern")
    );
    let later = bench.trial(&[HotRangeScan], 3).verdict;
    assert!(tag(&later, "tikv_cpu_hot_node_regression_vs_yesterday").is_some());
    assert_eq!(tag(&later, "tikv_unified_read_high").unwrap().signal, "tikv_unified_read_cpu");
}
