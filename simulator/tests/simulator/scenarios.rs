//! Each scenario moves what it claims to, on clusters of several shapes.

use std::ops::Range;

use sigtag_proto::{DAY, HOUR, MINUTE, Millis};
use sigtag_simulator::Scenario::*;
use sigtag_simulator::{Cluster, ClusterSpec, Injected, Scenario, Sources, Version};

use crate::recording::{Recording, START};

/// In a selector, `@` stands for the first affected instance.
#[derive(Debug, Clone, Copy)]
enum Quantity {
    Rate(&'static str),
    Mean(&'static str),
    Highest(&'static str),
    Lines(&'static str),
}
use Quantity::*;

const LATENCY: Quantity = Mean("tidb_server_handle_query_duration_seconds");
const STATEMENTS: Quantity = Rate("tidb_executor_statement_total");
const READ_POOL: Quantity = Rate("tikv_thread_cpu_seconds_total name=unified_read_po @");
const CPU: Quantity = Rate("process_cpu_seconds_total @");
const CHECKPOINT_LAG: Quantity = Highest("ticdc_owner_checkpoint_ts_lag");
const RESOLVED_LAG: Quantity = Highest("ticdc_owner_resolved_ts_lag");
const THROTTLING: Quantity = Rate("tikv_scheduler_throttle_duration_seconds_sum @");
const STALLING: Quantity = Rate("tikv_engine_stall_micro_seconds @");
const SCANNED: Quantity = Rate("tikv_coprocessor_scan_keys_sum");
const LOCK_WAIT: Quantity = Rate("tidb_tikvclient_pessimistic_lock_keys_duration_sum");

/// Quantities, and the range of each one's ratio to the same run without the scenario.
fn claims(scenario: Scenario) -> Vec<(Quantity, Range<f64>)> {
    let up = |quantity, ratio| (quantity, ratio..f64::INFINITY);
    let down = |quantity, ratio| (quantity, 0.0..ratio);
    let steady = |quantity| (quantity, 0.7..1.45);
    match scenario {
        HotRangeScan => vec![up(READ_POOL, 2.5), up(LATENCY, 2.0), up(Lines("load base split region"), 2.0)],
        HotPointReads => vec![
            up(READ_POOL, 2.5),
            up(LATENCY, 1.3),
            up(Rate("tikv_grpc_msg_duration_seconds_count type=kv_batch_get @"), 100.0),
        ],
        IndexLookupImbalance => {
            vec![up(READ_POOL, 2.5), up(LATENCY, 2.0), up(Rate("tikv_coprocessor_scan_details tag=seek @"), 4.0)]
        }
        FlowControl => vec![up(THROTTLING, 100.0), steady(STALLING), up(LATENCY, 2.0)],
        WriteStall => {
            vec![up(STALLING, 100.0), steady(THROTTLING), up(LATENCY, 2.0), up(Lines("Stalling writes"), 5.0)]
        }
        HotWrites => vec![up(Rate("tikv_thread_cpu_seconds_total name=apply_ @"), 3.0), up(LATENCY, 2.0)],
        SstIngest => vec![up(Rate("tikv_import_ingest_bytes_sum"), 100.0), up(LATENCY, 2.0)],
        PlanRegression | NewHeavyQuery => vec![up(SCANNED, 5.0), up(LATENCY, 2.0), up(Lines("# Query_time"), 3.0)],
        PseudoStatistics => vec![
            up(Rate("tidb_statistics_pseudo_estimation_total"), 10.0),
            up(Lines(":pseudo"), 10.0),
            up(LATENCY, 2.0),
        ],
        ResourceThrottling => vec![up(Mean("resource_manager_client_request_success"), 100.0), up(LATENCY, 3.0)],
        StalledGc => vec![
            down(Rate("tikv_gcworker_autogc_safe_point"), 0.01),
            up(Rate("tikv_coprocessor_scan_details tag=next"), 1.2),
        ],
        MemoryGrowth => {
            vec![up(Highest("go_memstats_heap_inuse_bytes @"), 3.0), up(CPU, 1.1), up(LATENCY, 1.1), steady(STATEMENTS)]
        }
        TidbCpuSaturation => {
            vec![up(CPU, 2.0), up(LATENCY, 2.0), up(Mean("tidb_session_compile_duration_seconds @"), 10.0)]
        }
        OomCrashLoop => vec![
            up(Lines("Welcome to TiDB"), 1.0),
            steady(Lines("got signal to exit")),
            up(Highest("process_resident_memory_bytes @"), 3.0),
        ],
        ConnectionStorm => vec![
            up(Highest("tidb_server_connections @"), 3.0),
            up(Mean("tidb_server_get_token_duration_seconds"), 100.0),
        ],
        PdDiskStall => {
            vec![up(Mean("etcd_disk_wal_fsync_duration_seconds @"), 100.0), up(Lines("slow fdatasync"), 3.0)]
        }
        SlowTikvDisk => vec![up(Mean("tikv_raftstore_append_log_duration_seconds @"), 20.0), up(LATENCY, 1.3)],
        StorageReadWait => vec![
            up(Rate("tikv_engine_cache_efficiency type=block_cache_data_miss @"), 4.0),
            up(LATENCY, 2.0),
            steady(Lines("[kill]")),
        ],
        StoreDown => vec![down(Highest("up @"), 0.01), up(Highest("pd_cluster_status type=store_disconnected"), 100.0)],
        DiskFull => vec![
            down(Highest("tikv_store_size_bytes type=available @"), 0.05),
            up(Lines("tikvDiskFull"), 5.0),
            down(STATEMENTS, 0.7),
        ],
        ScrapeOutage => vec![down(Highest("up @"), 0.01), steady(Lines("operator finish"))],
        CollectionFailure => vec![down(Lines("[INFO]"), 0.01), up(Lines(r#""status":"partial","code":404"#), 5.0)],
        SkewedClock => vec![steady(LATENCY)],
        ConcurrentUpserts => vec![up(LOCK_WAIT, 10.0), up(Rate("tidb_server_execute_error_total type=kv:9007"), 100.0)],
        Deadlocks => vec![up(LOCK_WAIT, 10.0), up(Rate("tikv_lock_manager_error_counter"), 100.0)],
        SlowSinkCatchUp => vec![up(CHECKPOINT_LAG, 100.0), steady(RESOLVED_LAG), steady(LATENCY)],
        ResolvedTsStuck => vec![up(CHECKPOINT_LAG, 50.0), up(RESOLVED_LAG, 100.0), steady(LATENCY)],
        Backup => vec![up(CPU, 1.8), steady(READ_POOL), steady(LATENCY)],
        Analyze => vec![up(Rate("tikv_coprocessor_request_duration_seconds_count req=analyze"), 5.0), steady(LATENCY)],
        RollingUpgrade => vec![up(Lines("Welcome to"), 2.0), up(Lines("signal"), 2.0), steady(STATEMENTS)],
        ScaleOut => vec![up(Highest("tikv_raftstore_region_count type=leader @"), 100.0), steady(LATENCY)],
        TrafficRise => vec![up(STATEMENTS, 1.3), (LATENCY, 1.0..2.0)],
        TrafficFall => vec![down(STATEMENTS, 0.6), steady(LATENCY)],
    }
}

fn measure(recording: &Recording, quantity: Quantity, injected: &Injected, window: &Range<Millis>) -> f64 {
    let instance = format!("instance={}", injected.instances.first().map_or("", String::as_str));
    match quantity {
        Rate(selector) => recording.rate(&selector.replace('@', &instance), window),
        Mean(selector) => recording.mean(&selector.replace('@', &instance), window),
        Highest(selector) => recording.highest(&selector.replace('@', &instance), window),
        Lines(words) => recording.mentions(words, window) as f64,
    }
}

fn record(mut cluster: Cluster, window: &Range<Millis>) -> Recording {
    let sources = cluster.spec().sources;
    cluster.set_sources(Sources { metrics: false, ..Sources::METRICS });
    cluster.advance(window.start - 3 * MINUTE, &mut ());
    cluster.set_sources(sources);
    let mut recording = Recording::default();
    cluster.advance(window.end + MINUTE, &mut recording);
    recording
}

#[test]
fn each_scenario_moves_the_quantities_that_it_claims_to() {
    let mut broken = Vec::new();
    for (&scenario, seed) in Scenario::ALL.iter().flat_map(|scenario| (0..4).map(move |seed| (scenario, seed))) {
        let mut spec =
            ClusterSpec { ticdc: 1, scrape_seconds: [60, 30][seed as usize % 2], ..ClusterSpec::varied("c", seed) };
        if scenario == ResourceThrottling {
            spec.version = Version::V8;
        }
        let healthy = Cluster::new(spec, START);
        let mut cluster = healthy.clone();
        let injected = cluster.inject(scenario, START + 10 * MINUTE, seed);
        let from = if injected.end - injected.onset > 3 * HOUR { injected.end - HOUR } else { injected.peak + MINUTE };
        let window = from..injected.end.min(from + 12 * MINUTE);
        let (with, without) = (record(cluster, &window), record(healthy, &window));
        for (quantity, range) in claims(scenario) {
            // Keeps the ratio finite where the healthy run has none of something.
            let floor = if matches!(quantity, Lines(_)) { 0.1 } else { 1e-9 };
            let [faulty, usual] = [&with, &without].map(|run| measure(run, quantity, &injected, &window) + floor);
            if !range.contains(&(faulty / usual)) {
                broken.push(format!("{scenario}, seed {seed}: {quantity:?} is {faulty:.5}, and {usual:.5} without"));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn a_skewed_clock_stamps_one_node_ahead() {
    let mut cluster = Cluster::new(ClusterSpec::new("c", 1), START);
    let injected = cluster.inject(SkewedClock, START, 1);
    let mut recording = Recording::default();
    cluster.advance(START + 5 * MINUTE, &mut recording);
    for (series, samples) in recording.series.values() {
        let skewed = series.labels.get("instance") == Some(&injected.instances[0]);
        assert_eq!(samples.last().unwrap().0 > cluster.now(), skewed, "{:?}", series.labels);
    }
}

#[test]
fn a_query_is_killed_well_before_reads_wait_and_two_scenarios_add_up() {
    let mut cluster = Cluster::new(ClusterSpec::new("c", 2), START);
    let onset = cluster.inject(StorageReadWait, START, 1).onset;
    cluster.inject(ResolvedTsStuck, onset, 1);
    let mut recording = Recording::default();
    cluster.advance(onset + 10 * MINUTE, &mut recording);
    assert_eq!(recording.mentions("[kill]", &(START..onset - 30 * MINUTE)), 1);
    let after = onset..cluster.now();
    assert!(recording.highest("tikv_engine_sst_read_micros type=sst_read_micros_average", &after) > 2000.0);
    assert!(recording.highest("ticdc_owner_resolved_ts_lag", &after) > 500.0);
}

#[test]
fn load_and_the_nightly_batch_follow_the_local_clock() {
    let zone = jiff::tz::TimeZone::fixed(jiff::tz::offset(8));
    let spec = ClusterSpec { zone, nightly_batch: Some(2), scrape_seconds: 60, ..ClusterSpec::new("c", 3) };
    let local = |day: Millis, hour: Millis| {
        let from = START + 4 * HOUR + day * DAY + hour * HOUR;
        let window = from + 5 * MINUTE..from + 35 * MINUTE;
        let recording = record(Cluster::new(spec.clone(), START), &window);
        ["tikv_thread_cpu_seconds_total name=unified", "tidb_executor_statement_total"]
            .map(|name| recording.rate(name, &window))
    };
    for day in 0..2 {
        assert!(local(day, 2)[0] > 2.0 * local(day, 4)[0]);
    }
    assert!(local(0, 15)[1] > 1.5 * local(0, 4)[1]);
}

#[test]
fn names_parse_back_in_either_spelling() {
    assert!(Scenario::ALL.iter().all(|&scenario| Scenario::parse(scenario.name()) == Some(scenario)));
    assert_eq!((Scenario::parse("Hot-Range-Scan"), Scenario::parse("hot")), (Some(HotRangeScan), None));
}
