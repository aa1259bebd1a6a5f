//! Stores outlive the manifest and the release that wrote them.
//!
//! `tests/stores/` holds one store for each format that was released. Never rewrite one after its release.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use sigtag_simulator::{Cluster, ClusterSpec, Scenario, write_folder};

use crate::support::feed::{MINUTE, latencies, log_line};
use crate::support::{Daemon, repository, sigtag, stdout};

/// 2100-01-01. A daemon retires what is 35 days old, and these stores must stay young.
const START: i64 = 4_102_444_800_000;

/// Its signals stay as they are, whatever becomes of the built-in ones.
const MANIFEST: &str = "
signals:
  own_cpu: {what: CPU, component: tikv, unit: count, expr: 'sum by (instance) (rate(tikv_thread_cpu_seconds_total[2m]))'}
  own_threads: {what: threads, component: tikv, unit: count, expr: 'count by (instance) (tikv_thread_cpu_seconds_total)'}
tags:
  own_cpu_high: {symptom: saturation, opens_incident: true, when: [{signal: own_cpu, above: 0.01}]}
";

fn stores() -> PathBuf {
    repository().join("daemon/tests/stores")
}

fn start_on(folder: &Path) -> Daemon {
    let [state, manifest] = ["state", "manifest"].map(|name| folder.join(name).display().to_string());
    Daemon::start(&["--state", &state, "--manifest", &manifest])
}

/// Leaves a checkpoint of a cluster in trouble in `folder`, and a journal after it.
fn write_store(folder: &Path) -> Daemon {
    let telemetry = tempfile::tempdir().unwrap();
    let spec = ClusterSpec { tidb: 1, pd: 1, scrape_seconds: 60, ..ClusterSpec::new("prod-1", 1) };
    let mut cluster = Cluster::new(spec, START);
    cluster.inject(Scenario::HotRangeScan, START + 10 * MINUTE, 1);
    write_folder(&mut cluster, START + 20 * MINUTE, telemetry.path()).unwrap();
    fs::create_dir_all(folder.join("manifest")).unwrap();
    fs::write(folder.join("manifest/own.yaml"), MANIFEST).unwrap();
    let arguments = ["replay", "--step", "1m", "--manifest", "manifest", "--state", "state"];
    stdout(sigtag().current_dir(folder).args(arguments).arg(telemetry.path()));

    let daemon = start_on(folder);
    let silence = json!({ "cluster": "prod-1", "start": "2100-01-02T00:00:00Z", "duration": "1h", "comment": "kept" });
    daemon.send("/api/v1/silences", silence.to_string());
    daemon.send("/api/v1/ingest?cluster=prod-1&instance=tikv-0", log_line(START, "ERROR", "[oops]"));
    daemon.send("/api/v1/write?cluster=prod-1", latencies(START, false));
    daemon
}

fn history(daemon: &Daemon, signal: &str) -> Vec<Value> {
    daemon.sql(&format!("SELECT instance, time, value FROM signals WHERE signal = '{signal}' ORDER BY 1, 2"))
}

fn contents(daemon: &Daemon) -> Value {
    json!({
        "history": history(daemon, "own_cpu"),
        "tags": daemon.sql("SELECT tag, instances, started_at FROM tags WHERE tag = 'own_cpu_high'"),
        "incidents": daemon.sql("SELECT id, started_at FROM incidents ORDER BY 1"),
        "reports": daemon.sql("SELECT id FROM reports ORDER BY sequence LIMIT 2"),
        "slow_queries": daemon.sql("SELECT time FROM slow_queries ORDER BY 1 LIMIT 3"),
        "silences": daemon.get("/api/v1/silences").1.contains("kept").then_some(["kept"]),
    })
}

#[test]
fn editing_a_manifest_keeps_the_history_of_unchanged_signals() {
    let folder = tempfile::tempdir().unwrap();
    let mut daemon = write_store(folder.path());
    let before = ["own_cpu", "tikv_cpu", "own_threads"].map(|signal| history(&daemon, signal));
    assert!(before.iter().all(|rows| rows.len() >= 3 * 15));
    assert!(daemon.process.terminate().success());

    let edited = MANIFEST.replace("above: 0.01", "above: 3").replace("'count by", "'max by");
    fs::write(folder.path().join("manifest/own.yaml"), edited).unwrap();
    let daemon = start_on(folder.path());
    // What the baselines are made of is the engine's own history, which SQL would mix with the Parquet files.
    let held = |signal: &str| {
        let rows = crate::faults::table(&daemon.url, "prod-1", "signals");
        rows.iter().filter(|row| row.contains(&format!("| {signal} |"))).count()
    };
    assert_eq!(["own_cpu", "tikv_cpu", "own_threads"].map(held), [before[0].len(), before[1].len(), 0]);
    assert_eq!(history(&daemon, "own_cpu"), before[0]);
}

#[test]
fn the_store_of_every_release_opens() {
    let released: Vec<_> = fs::read_dir(stores()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!released.is_empty());
    for store in released {
        let copy = tempfile::tempdir().unwrap();
        stdout(Command::new("cp").arg("-R").arg(store.join(".")).arg(copy.path()));
        let mut daemon = start_on(copy.path());
        let expected: Value = serde_json::from_slice(&fs::read(store.join("expected.json")).unwrap()).unwrap();
        assert_eq!(contents(&daemon), expected, "{}", store.display());
        assert_eq!(daemon.metric("sigtag_checkpoint_fallbacks_total") + daemon.metric("sigtag_gaps_total"), 0.0);
        assert!(daemon.process.terminate().success());
    }
}

#[test]
#[ignore = "run before a release, to write the store that later releases must open"]
fn write_the_store_of_this_release() {
    let folder = stores().join(env!("CARGO_PKG_VERSION"));
    fs::remove_dir_all(&folder).ok();
    let expected = contents(&write_store(&folder));
    assert!(expected.as_object().unwrap().values().all(|rows| !rows[0].is_null()), "{expected}");
    fs::write(folder.join("expected.json"), format!("{expected}\n")).unwrap();
}
