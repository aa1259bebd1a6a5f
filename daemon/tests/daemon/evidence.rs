//! Evidence and queries through the binary: from memory, from Parquet, from a stopped daemon's state and from files.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use sigtag_proto::{HOUR, Millis};
use sigtag_simulator::{Cluster, ClusterSpec, Scenario, WireOutput};

use crate::support::feed::{MINUTE, ago, latencies, rfc3339};
use crate::support::kafka::Topics;
use crate::support::{Daemon, answer, eventually, finish, python, repository, sigtag, stdout};

const INDEX: &str = "evidences/agent-runs/evidence-agent.json";

fn parsed(text: impl AsRef<str>) -> Value {
    serde_json::from_str(text.as_ref()).unwrap_or_else(|_| panic!("{}", text.as_ref()))
}

/// Sends what the cluster emits between two times, and waits until it is judged.
fn feed(daemon: &Daemon, cluster: &mut Cluster, from: Millis, to: Millis) {
    cluster.advance(from, &mut ());
    while cluster.now() < to {
        let (mut output, mut texts) = (WireOutput::default(), BTreeMap::<_, String>::new());
        cluster.advance(cluster.now() + 5 * MINUTE, &mut output);
        for line in output.texts {
            texts.entry(line.origin.instance.unwrap_or_default()).or_default().extend([&line.text, "\n"]);
        }
        texts.into_iter().for_each(|(name, text)| daemon.send(&format!("/api/v1/ingest?instance={name}"), text));
        output.bodies.into_iter().for_each(|body| daemon.send("/api/v1/write", body));
    }
    daemon.report_through("prod", to - 2 * MINUTE);
}

fn example(name: &str) -> String {
    repository().join(format!("evidence/queries/examples/{name}.yaml")).display().to_string()
}

#[test]
fn a_window_gives_the_same_evidence_from_memory_from_parquet_and_from_the_state() {
    let (mut daemon, start) = (Daemon::start(&["--cluster", "prod"]), ago(10 * 60));
    let mut cluster = Cluster::new(ClusterSpec { scrape_seconds: 60, pd: 1, ..ClusterSpec::new("prod", 1) }, start);
    let hot = cluster.inject(Scenario::HotRangeScan, start + 12 * MINUTE, 1);
    feed(&daemon, &mut cluster, start, start + 30 * MINUTE);
    let (from, to) = (rfc3339(start + 14 * MINUTE), rfc3339(start + 24 * MINUTE));
    let window = ["--cluster", "prod", "--start", &from, "--end", &to];
    let asked = |daemon: &Daemon, arguments: &[&str]| parsed(stdout(daemon.cli(arguments).args(window)));
    let chain = example("hot-tikv-statement-plan");
    let answers = |daemon: &Daemon, more: &[&str]| {
        let trace = asked(daemon, &[&["query", &chain], more].concat());
        let rows = |step: &Value| step["calls"][0]["answer"]["rows"].clone();
        let logs = asked(daemon, &[&["query", "channel: logs"], more].concat());
        let report = asked(daemon, &[&["evidence"], more].concat());
        assert_eq!((&trace["status"], &logs["status"]), (&json!("ok"), &json!("ok")), "{trace} {logs}");
        (Vec::from_iter(trace["steps"].as_array().unwrap().iter().map(rows)), logs, report["drill_downs"].clone())
    };
    let fresh = answers(&daemon, &[]);
    assert_eq!(fresh.0[0][0]["instance_id"], hot.instances[0]);
    assert!(
        fresh.0[2][0]["operators"][0]["actual_rows"].is_number() && fresh.2[0]["findings"][0]["plan"][0].is_object()
    );

    // A checkpoint hands the window to Parquet, and hours later the engine lets go of it.
    feed(&daemon, &mut cluster, start + 4 * HOUR, start + 4 * HOUR + 5 * MINUTE);
    assert!(daemon.process.terminate().success());
    daemon.restart();
    feed(&daemon, &mut cluster, start + 8 * HOUR, start + 8 * HOUR + 5 * MINUTE);
    eventually("memory to hold only the table's schema", || {
        let held = daemon.request("GET", &format!("/api/v1/clusters/prod/tables/top_sql?to={}", start + HOUR)).send();
        (held.unwrap().bytes().unwrap().len() < 4096).then_some(())
    });
    assert_eq!(answers(&daemon, &[]), fresh);

    let out = tempfile::tempdir().unwrap();
    let folder = out.path().to_str().unwrap();
    let report = asked(&daemon, &["evidence", "--out", folder]);
    let file = |path: &str| parsed(fs::read_to_string(out.path().join(path)).unwrap());
    let index = file(INDEX);
    assert_eq!(
        (&index["id"], &report["fault_classification"]["primary"]["class"]),
        (&report["id"], &json!("read_path_hotspot"))
    );
    for cited in ["signal_tags", "drill_downs"].iter().flat_map(|list| report[list].as_array().unwrap()) {
        let reference = cited["evidence_ref"].as_str().unwrap();
        let item = file(index["evidence_refs"][reference]["file"].as_str().unwrap());
        assert!(item.pointer(index["evidence_refs"][reference]["pointer"].as_str().unwrap()).unwrap()[0].is_object());
        let request = daemon.request("GET", "/api/v1/clusters/prod/evidence");
        assert_eq!(parsed(answer(request.query(&[("ref", reference), ("start", &from), ("end", &to)])).1), item);
    }
    assert_eq!(asked(&daemon, &["evidence", "--ref", "metrics/tikv_cpu"]), file("evidences/raw/metrics/tikv_cpu.json"));
    let (gap_start, gap_end) = (rfc3339(start + 6 * HOUR), rfc3339(start + 7 * HOUR));
    stdout(&mut daemon.cli(&["evidence", "--start", &gap_start, "--end", &gap_end, "--out", folder]));
    assert!(!out.path().join("evidences/raw/metrics/tikv_cpu.json").exists(), "another window's item stays behind");

    let state = daemon.state().display().to_string();
    assert!(finish(&mut daemon.cli(&["evidence", "--state", &state])).stderr.contains("leave --state out"));
    assert!(daemon.process.terminate().success());
    assert_eq!(answers(&daemon, &["--state", &state]), fresh);

    let files = walkdir::WalkDir::new(&state).into_iter().map(|entry| entry.unwrap().into_path());
    let logs = files.filter(|path| path.parent().is_some_and(|folder| folder.ends_with("log_events")));
    logs.for_each(|path| fs::write(path, "PAR1").unwrap());
    let damaged = finish(daemon.cli(&["query", "channel: logs", "--state", &state]).args(window));
    assert_eq!((damaged.code, &parsed(&damaged.stdout)["error"]["code"]), (Some(1), &json!("storage_failed")));
}

#[test]
fn a_backlog_and_a_long_replay_keep_their_oldest_records() {
    // An entry every ten minutes for nine hours, and one more after a pause that is longer than memory.
    let start = ago(20 * 60);
    let entry = |minute: Millis| {
        format!("# Time: {}\n# Query_time: 2\n# Digest: ab\nselect 1;\n", rfc3339(start + minute * MINUTE))
    };
    let log: String = (0..54).map(|number| number * 10).chain([19 * 60, 19 * 60 + 10]).map(entry).collect();
    let (from, to) = (rfc3339(start), rfc3339(start + 9 * HOUR));
    let question = ["query", "channel: workload_query", "--cluster", "prod", "--start", &from, "--end", &to];
    let is_whole = |answer: &str| {
        serde_json::from_str(answer)
            .is_ok_and(|reply: Value| reply["rows"][0]["slow_runs"] == 54 && reply["error"]["code"] != "not_kept")
    };

    let folder = tempfile::tempdir().unwrap();
    let (file, state) = (folder.path().join("tidb-slow.log"), folder.path().join("state"));
    fs::write(&file, &log).unwrap();
    stdout(sigtag().args(["replay", "--cluster", "prod", "--state"]).arg(&state).arg(&file));
    let answer = finish(sigtag().args(question).arg("--state").arg(&state)).stdout;
    assert!(is_whole(&answer), "{answer}");

    let daemon = Daemon::start(&["--cluster", "prod"]);
    daemon.send("/api/v1/ingest?instance=tidb-0", log);
    eventually("all entries", || is_whole(&finish(&mut daemon.cli(&question)).stdout).then_some(()));
}

#[test]
fn a_query_comes_as_an_argument_a_file_or_stdin_and_its_exit_status_says_how_it_went() {
    let daemon = Daemon::start(&["--manifest", "generic", "--cluster", "c"]);
    (0..10).rev().for_each(|minutes| daemon.send("/api/v1/write", latencies(ago(20 + minutes), true)));
    daemon.report_through("c", ago(23));
    let path = daemon.folder.path().join("query.yaml");
    fs::write(&path, "operator: topk_rank\r\nsignal: latency\r\n").unwrap();
    let mut from_stdin = daemon.cli(&["query", "-"]);
    from_stdin.stdin(fs::File::open(&path).unwrap());
    let inline = daemon.cli(&["query", r#"{"operator": "topk_rank"}"#, "--set", "signal=latency"]);
    for mut command in [from_stdin, inline, daemon.cli(&["query", path.to_str().unwrap()])] {
        assert_eq!(parsed(stdout(&mut command))["rows"][0]["instance_id"], "node-2");
    }
    assert!(stdout(&mut daemon.cli(&["query", "signal: latency", "-o", "text"])).contains("ok: 4 rows"));
    for (arguments, code, says) in [
        (&["query", "channel: profile"][..], 0, ""),
        (&["query", "signal: latency", "--start", "2020-01-01", "--end", "2020-01-02"], 1, "before the data"),
        (&["query", "signal: latncy"], 2, "did you mean `latency`"),
        (&["query", "missing.yaml"], 2, "is no file"),
        (&["query", "signal: latency", "--cluster", "d"], 1, "known clusters include c"),
        (&["evidence", "--start", "2020-01-02", "--end", "2020-01-01"], 2, "before the --end"),
        (&["evidence", "--start", "soon"], 2, "write it like"),
        (&["evidence", "--state", "/nonexistent/state"], 1, "holds no state"),
    ] {
        let finished = finish(&mut daemon.cli(arguments));
        assert!(finished.code == Some(code) && finished.stderr.contains(says), "{arguments:?}: {}", finished.stderr);
    }
}

#[test]
fn a_token_asks_only_about_its_clusters_and_a_reader_cannot_publish() {
    let secrets = tempfile::tempdir().unwrap();
    let token = |name: &str, rest: &str| {
        fs::write(secrets.path().join(name), name.repeat(8)).unwrap();
        format!("{{name: {name}, secret: {{file: {}}}, {rest}}}", secrets.path().join(name).display())
    };
    let tokens = [token("sender", "roles: [ingest]"), token("reader", "roles: [read], clusters: [team-a, team-c]")];
    let daemon = Daemon::configured(&format!("tokens: [{}]", tokens.join(", ")), &["--manifest", "generic"]);
    let post = |name: &str, path: &str, body: &[u8]| {
        answer(daemon.request("POST", path).bearer_auth(name.repeat(8)).body(body.to_vec()))
    };
    for cluster in ["team-a", "team-b"] {
        assert_eq!(post("sender", &format!("/api/v1/write?cluster={cluster}"), &latencies(ago(5), false)).0, 204);
    }
    let ask = |name, cluster| post(name, &format!("/api/v1/clusters/{cluster}/query"), b"channel: topology_state");
    eventually("the cluster", || (ask("reader", "team-a").0 == 200).then_some(()));
    assert_eq!((ask("reader", "team-b").0, ask("sender", "team-a").0), (403, 403));
    let (status, text) = ask("reader", "team-c");
    assert!(status == 404 && !text.contains("team-b"), "{text}");
    assert_eq!(["reader", "sender"].map(|name| post(name, "/api/v1/clusters/team-a/evidence", b"").0), [403, 403]);
}

#[test]
fn a_published_window_goes_to_the_evidence_topic_and_a_read_one_nowhere() {
    let topics = Topics("window");
    let daemon = topics.daemon("", &["--manifest", "generic", "--cluster", "c"]);
    (0..10).rev().for_each(|minutes| daemon.send("/api/v1/write", latencies(ago(20 + minutes), true)));
    daemon.report_through("c", ago(23));
    stdout(&mut daemon.cli(&["evidence", "--start", &rfc3339(ago(28))]));
    let published = parsed(stdout(&mut daemon.cli(&["evidence", "--start", &rfc3339(ago(27)), "--publish"])));
    assert_eq!(topics.reports("evidence", "c"), [published]);
    assert!(topics.reports("tags", "c").iter().all(|report| report["sequence"] != 0));
}

fn violations(folder: &Path, reports: &str) -> String {
    fs::write(folder.join("schema.json"), stdout(sigtag().arg("schema"))).unwrap();
    fs::write(folder.join("reports.jsonl"), reports).unwrap();
    stdout(
        python("daemon/tests/daemon/support/validate_reports.py")
            .args(["schema.json", "reports.jsonl"])
            .current_dir(folder),
    )
}

#[test]
fn real_reports_are_valid_under_the_published_schema() {
    let (folder, start) = (tempfile::tempdir().unwrap(), 1_779_357_600_000);
    let mut cluster = Cluster::new(ClusterSpec { scrape_seconds: 60, ticdc: 1, ..ClusterSpec::new("prod", 1) }, start);
    for scenario in [Scenario::HotRangeScan, Scenario::SlowSinkCatchUp, Scenario::Backup] {
        cluster.inject(scenario, start + 8 * MINUTE, 1);
    }
    cluster.inject(Scenario::CollectionFailure, start + 20 * MINUTE, 1);
    let feed = folder.path().join("feed");
    sigtag_simulator::write_folder(&mut cluster, start + 30 * MINUTE, &feed).unwrap();
    let mut reports = stdout(sigtag().args(["replay", "--output", "json"]).arg(&feed));
    reports +=
        &stdout(sigtag().args(["evidence", "--start", "2026-05-21 10:10", "--end", "2026-05-21 10:18"]).arg(&feed));
    for part in ["\"incident\":null", "\"actual_rows\"", "\"tool\"", "\"specialists\":[{", "\"sequence\":0"] {
        assert!(reports.contains(part), "no report has {part}");
    }
    assert_eq!(violations(folder.path(), &reports), "");

    let last = reports.lines().last().unwrap();
    let wrong =
        [("\"symptom\":\"", "\"symptom\":\"x"), ("\"sequence\":0", "\"sequence\":\"0\""), ("\"at\":\"", "\"at\":\"x")];
    let spoilt = wrong.map(|(from, to)| last.replacen(from, to, 1)).join("\n");
    assert_eq!(violations(folder.path(), &spoilt).lines().count(), wrong.len());
}

#[test]
fn the_documented_queries_can_be_asked() {
    let (daemon, start) = (Daemon::start(&["--cluster", "prod"]), ago(30));
    let spec = ClusterSpec { scrape_seconds: 60, ticdc: 1, pd: 1, ..ClusterSpec::new("prod", 1) };
    feed(&daemon, &mut Cluster::new(spec, start), start, start + 10 * MINUTE);
    let page = fs::read_to_string(repository().join("docs/reference/queries.md")).unwrap();
    let inline = page.split("```yaml").skip(1).map(|rest| rest.split_once("```").unwrap().0.to_owned());
    let linked = page
        .split("](../../evidence/queries/examples/")
        .skip(1)
        .map(|rest| example(rest.split_once(".yaml").unwrap().0));
    let queries: Vec<_> = inline.chain(linked).collect();
    assert!(queries.len() >= 8);
    for query in queries {
        let reply = parsed(stdout(&mut daemon.cli(&["query", &query])));
        assert_ne!(reply["status"], "failed", "{query}");
    }
}
