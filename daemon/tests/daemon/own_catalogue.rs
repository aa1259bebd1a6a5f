//! The catalogue in `examples/postgres/`, which stands alone, on a real PostgreSQL, its exporter and Prometheus.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use sigtag_proto::{MINUTE, SECOND, Timestamp};
use tempfile::TempDir;

use crate::support::feed::open_tags;
use crate::support::{Daemon, Process, eventually, finish, free_address, http, repository, sigtag, stdout};

const NOBODY: u32 = 65534;
const CLUSTER: &str = "shop";
const NODE: &str = "db-1";
const HEALTHY_STEPS: usize = 8;
/// The metrics that the catalogue reads.
const METRICS: &str = "pg_up|pg_locks_count|pg_stat_activity_count|pg_stat_activity_max_tx_duration";

fn now() -> Timestamp {
    jiff::Timestamp::now().into()
}

fn get(url: &str, query: &[(&str, &str)]) -> Option<String> {
    http().get(url).query(query).send().ok()?.error_for_status().ok()?.text().ok()
}

struct Postgres {
    url: String,
    server: Process,
    _folder: TempDir,
}

impl Postgres {
    fn start() -> Self {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let programs = versions.map(|version| version.path().join("bin")).find(|bin| bin.join("initdb").exists());
        let programs = programs.expect("PostgreSQL's server is missing; run scripts/setup --tests");
        let (folder, address) = (tempfile::tempdir().unwrap(), free_address());
        // PostgreSQL refuses to run as root.
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        if is_root {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let command = |program: &str| {
            let mut command = Command::new(programs.join(program));
            command.current_dir(&folder).args(["-D", "data"]);
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        stdout(command("initdb").args(["--username=postgres", "--auth=trust", "--no-sync", "--no-locale"]));
        let (host, port) = address.split_once(':').unwrap();
        let mut server = Process::start(command("postgres").args(["-h", host, "-p", port, "-k", ""]));
        server.after("ready to accept connections");
        Self { url: format!("postgresql://postgres@{address}/postgres?sslmode=disable"), server, _folder: folder }
    }

    fn psql(&self, sql: &str) -> Command {
        let mut command = Command::new("psql");
        command.args([&self.url, "--no-psqlrc", "--tuples-only", "--no-align", "--command", sql]);
        command
    }
}

impl Drop for Postgres {
    /// SIGKILL would leave its sessions running.
    fn drop(&mut self) {
        self.server.signal("INT");
        self.server.after("database system is shut down");
    }
}

/// Gives Prometheus a past in which every scrape was like `scrape`, so that there is something to backfill.
fn import_past(folder: &Path, scrape: &str) {
    let is_read = |line: &&str| METRICS.split('|').any(|metric| line.starts_with(metric));
    let (end, mut text) = (now().seconds(), String::new());
    for line in scrape.lines().filter(is_read).chain(["up 1"]) {
        let (series, value) = line.rsplit_once(' ').unwrap();
        let opened = series.strip_suffix('}').map_or(format!("{series}{{"), |labelled| format!("{labelled},"));
        for at in (end - 1800..=end).step_by(60) {
            writeln!(text, r#"{opened}job="postgres",cluster="{CLUSTER}",instance="{NODE}"}} {value} {at}"#).unwrap();
        }
    }
    fs::write(folder.join("past.txt"), text + "# EOF\n").unwrap();
    let import = ["tsdb", "create-blocks-from", "openmetrics", "past.txt", "data"];
    stdout(Command::new("promtool").current_dir(folder).args(import));
}

/// A Prometheus that scrapes `exporter` every second, and also writes to `receiver`. Gives its URL.
fn prometheus(folder: &Path, exporter: &str, receiver: &Daemon) -> (Process, String) {
    let targets = json!([{"targets": [exporter], "labels": {"cluster": CLUSTER, "instance": NODE}}]);
    let configuration = json!({
        "scrape_configs": [{"job_name": "postgres", "scrape_interval": "1s", "static_configs": targets}],
        "remote_write": [{"url": format!("{}/api/v1/write", receiver.url), "queue_config": {"batch_send_deadline": "500ms"}}],
    });
    fs::write(folder.join("prometheus.yml"), configuration.to_string()).unwrap();
    let (address, mut command) = (free_address(), Command::new("prometheus"));
    command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address", &address]);
    let mut process = Process::start(command.current_dir(folder));
    process.after("Server is ready");
    (process, format!("http://{address}"))
}

fn example() -> PathBuf {
    repository().join("examples/postgres")
}

fn shows_the_lock(report: &Value) -> bool {
    let tags = open_tags(report, NODE);
    report["incident"]["state"] == "open"
        && report["fault_classification"]["primary"]["class"] == "table_lock"
        && ["exclusive_lock_held", "sessions_blocked"].iter().all(|tag| tags.contains(tag))
}

#[test]
fn a_table_lock_is_found_by_polling_by_push_and_in_a_replay() {
    let (postgres, folder, exporter) = (Postgres::start(), tempfile::tempdir().unwrap(), free_address());
    stdout(&mut postgres.psql("CREATE TABLE orders (id int)"));
    let mut command = Command::new("prometheus-postgres-exporter");
    let _exporter =
        Process::start(command.env("DATA_SOURCE_NAME", &postgres.url).args(["--web.listen-address", &exporter]));
    import_past(folder.path(), &eventually("the exporter", || get(&format!("http://{exporter}/metrics"), &[])));

    let example = example();
    let settings = ["--manifest", example.to_str().unwrap(), "--step", "1s"];
    let pushed = Daemon::start(&settings);
    let (_prometheus, url) = prometheus(folder.path(), &exporter, &pushed);
    let mut polling = Daemon::start(&[&settings[..], &["--prometheus", &url]].concat());

    let check = stdout(sigtag().arg("check").args(settings).args(["--prometheus", &url]));
    for expected in ["Cluster shop", "components: 1 postgres", "signals covered (4)", "can be decided: table_lock"] {
        assert!(check.contains(expected), "{check}");
    }
    polling.process.after("backfill 2/");
    let past = format!("SELECT instance FROM signals WHERE signal = 'server_up' AND time < '{}'", now() - 11 * MINUTE);
    assert_eq!(eventually("the history", || polling.sql(&past).pop()), json!({"instance": NODE}));

    // What is pushed has no past, and a comparison with history needs some steps of it.
    let live = "SELECT 1 FROM signals WHERE signal = 'active_sessions'";
    eventually("healthy scrapes", || (pushed.sql(live).len() >= HEALTHY_STEPS).then_some(()));
    let locked_at = now();
    let _holder = Process::start(&mut postgres.psql("BEGIN; LOCK TABLE orders; SELECT pg_sleep(600)"));
    let held = "SELECT 1 FROM pg_locks WHERE mode = 'AccessExclusiveLock'";
    eventually("the lock", || (!stdout(&mut postgres.psql(held)).is_empty()).then_some(()));
    let _waiting = [(); 8].map(|()| Process::start(&mut postgres.psql("SELECT count(*) FROM orders")));

    for daemon in [&pushed, &polling] {
        let report = eventually("the lock's incident", || Some(daemon.report(CLUSTER)).filter(shows_the_lock));
        println!("{report:#}");
        assert!(report["signal_tags"].as_array().unwrap().iter().all(|tag| tag["component"] == "postgres"), "{report}");
        assert_eq!(report["evidence_inventory"]["collection_errors"], json!([]));
        let while_healthy = format!("SELECT * FROM incidents WHERE started_at < '{locked_at}'");
        assert_eq!(daemon.sql(&while_healthy), [(); 0].map(|()| Value::Null));
    }

    let [start, end] = [locked_at - MINUTE, locked_at + 25 * SECOND].map(|at| at.seconds().to_string());
    let range = [("query", &*format!("{{__name__=~\"{METRICS}\"}}")), ("start", &start), ("end", &end), ("step", "1")];
    let saved = folder.path().join("saved.json");
    fs::write(&saved, get(&format!("{url}/api/v1/query_range"), &range).unwrap()).unwrap();
    let replayed = stdout(sigtag().arg("replay").args(settings).args(["--output", "json"]).arg(&saved));
    assert!(replayed.lines().any(|line| shows_the_lock(&serde_json::from_str(line).unwrap())), "{replayed}");

    // Without components, any instance that has the catalogue's metrics is a node. With others, none is.
    let check = |components: &str| {
        let rules = format!("extends: none\ncomponents: {components}\nsignals: {{server_up: {{expr: pg_up}}}}");
        fs::write(folder.path().join("rules.yaml"), rules).unwrap();
        finish(sigtag().current_dir(&folder).args(["check", "--manifest", "rules.yaml", "--prometheus", &url])).stdout
    };
    assert!(check("{}").contains("signals covered (1): server_up"));
    assert!(check("{mysql: {}}").contains("no recent samples of a job whose name ends in mysql"));
}

#[test]
fn samples_may_be_far_apart_and_tidbs_kinds_of_record_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let down = (0..6).map(|step| format!("pg_up{{instance=\"{NODE}\"}} 0 {}\n", 1_779_357_600_000 + step * 5 * MINUTE));
    fs::write(folder.path().join("up.prom"), down.collect::<String>()).unwrap();
    let command = |name: &str| {
        let mut command = sigtag();
        command.current_dir(&folder).arg(name).arg("--manifest").arg(example());
        command
    };
    assert!(stdout(command("replay").arg("up.prom")).contains("server_unreachable on db-1"));

    fs::write(folder.path().join("sigtag.yaml"), "pull: {topsql: [{url: 'http://127.0.0.1:1', cluster: a}]}").unwrap();
    let refused = finish(command("check").args(["--offline", "--config", "sigtag.yaml"]));
    assert!(refused.stderr.contains("the catalogue declares no kind of record `topsql`"), "{}", refused.stderr);
}
