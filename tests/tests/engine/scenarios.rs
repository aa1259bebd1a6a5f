//! The scenarios on clusters that export little: v5.4 with metrics alone, and the cloud endpoint. The shipped cases
//! have them with every source.

#[path = "../../examples/evaluate/trial.rs"]
pub mod trial;

use std::sync::{Arc, LazyLock};

use sigtag_simulator::Scenario::*;
use sigtag_simulator::{ClusterSpec, Convention, HOUR, MINUTE, Sources, Version};
use sigtag_tagger::{Engine, Manifest, Settings};
use trial::{Bench, START, classes};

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

#[test]
fn each_class_is_found_within_minutes_on_old_metrics() {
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
    let bench = old_with_metrics_alone();
    for fault in faults {
        let trial = bench.trial(&[fault], 7);
        assert_eq!(trial.rank(), Some(0), "{fault}: {:?}", classes(&trial.verdict));
        assert!(trial.delay().unwrap() <= 8 * MINUTE, "{fault}");
    }
}

#[test]
fn planned_work_and_client_demand_open_no_incident_on_old_metrics() {
    let bench = old_with_metrics_alone();
    for look_alike in [Backup, Analyze, RollingUpgrade, ScaleOut, TrafficRise, TrafficFall] {
        assert!(!bench.trial(&[look_alike], 7).has_incident(), "{look_alike}");
    }
}

#[test]
fn the_cloud_endpoint_decides_what_it_can() {
    let spec = ClusterSpec { convention: Convention::Cloud, sources: Sources::METRICS, ..ClusterSpec::new("prod", 1) };
    let bench = watched_for_an_hour(spec);
    for fault in [TidbCpuSaturation, SlowTikvDisk, DiskFull, Deadlocks, ResolvedTsStuck] {
        assert_eq!(bench.trial(&[fault], 7).rank(), Some(0), "{fault}");
    }
}
