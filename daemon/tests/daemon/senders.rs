//! Real senders, each with its configuration from `deploy/senders/`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use serde_json::json;

use crate::support::feed::{MINUTE, ago, latencies, log_line, open_tags, rfc3339};
use crate::support::kafka::Topics;
use crate::support::{Daemon, Process, answer, eventually, free_address, http, repository, stdout};

const QUICK: &[&str] = &["--manifest", "generic", "--step", "1s"];

/// A sender's configuration, aimed at `daemon` and quick enough for a test.
fn configuration(name: &str, daemon: &Daemon) -> String {
    let text = std::fs::read_to_string(repository().join("deploy/senders").join(name)).unwrap();
    assert!(text.contains("http://127.0.0.1:7411"));
    let quick =
        text.replace("scrape_interval: 15s", "scrape_interval: 500ms").replace("deadline: 5s", "deadline: 200ms");
    quick.replace("http://127.0.0.1:7411", &daemon.url)
}

fn settings(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.starts_with('#'))
}

fn write(daemon: &Daemon, name: &str, text: String) {
    std::fs::write(daemon.folder.path().join(name), text).unwrap();
}

/// Serves four targets, of which the third is slow, lists them in `targets.json`, and returns the slow one.
fn targets(daemon: &Daemon) -> String {
    let addresses = [10.0, 10.2, 90.0, 10.1].map(|latency| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                let body = format!("latency {latency}\n");
                write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
                    .ok();
            }
        });
        address
    });
    write(daemon, "targets.json", json!([{ "targets": addresses }]).to_string());
    addresses[2].clone()
}

fn has_tag(report: &serde_json::Value, instance: &str) -> bool {
    open_tags(report, instance).iter().any(|tag| tag.contains("latency"))
}

#[test]
fn prometheus_writes_to_the_daemon_and_kcat_reads_the_tag() {
    let topics = Topics("prometheus");
    let daemon = topics.daemon("", QUICK);
    let slow = targets(&daemon);
    write(&daemon, "prometheus.yml", configuration("prometheus.yml", &daemon));
    let mut prometheus = Command::new("prometheus");
    prometheus.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]);
    let _prometheus = Process::start(prometheus.current_dir(&daemon.folder));
    eventually("the tag", || has_tag(&daemon.report("prod-1"), &slow).then_some(()));
    eventually("the tag on its topic", || {
        topics.reports("tags", "prod-1").into_iter().find(|report| has_tag(report, &slow))
    });
}

#[test]
fn vmagent_writes_to_the_daemon() {
    let daemon = Daemon::start(QUICK);
    let slow = targets(&daemon);
    let scrape =
        "scrape_configs: [{job_name: tikv, scrape_interval: 500ms, file_sd_configs: [{files: [targets.json]}]}]";
    write(&daemon, "scrape.yml", scrape.into());
    let mut vmagent = Command::new("vmagent");
    vmagent
        .args(settings(&configuration("vmagent.args", &daemon)))
        .args(["-promscrape.config=scrape.yml", "-httpListenAddr=127.0.0.1:0"]);
    let _vmagent = Process::start(vmagent.current_dir(&daemon.folder));
    eventually("the tag", || has_tag(&daemon.report("prod-1"), &slow).then_some(()));
    assert_eq!(daemon.metric("sigtag_dropped_total{reason=\"malformed\"}"), 0.0);
}

#[test]
fn an_alert_from_alertmanager_brings_a_report_on_the_evidence_topic() {
    let (topics, start) = (Topics("alertmanager"), ago(30));
    let daemon = topics.daemon("", &["--manifest", "generic"]);
    (0..=30).for_each(|minute| {
        daemon.send("/api/v1/write?cluster=prod-1", latencies(start + minute * MINUTE, minute > 20))
    });
    eventually("the tag", || has_tag(&daemon.report("prod-1"), "node-2").then_some(()));

    write(&daemon, "alertmanager.yml", configuration("alertmanager.yml", &daemon));
    let address = free_address();
    let mut alertmanager = Command::new("prometheus-alertmanager");
    alertmanager.args(["--config.file=alertmanager.yml", "--storage.path=data", "--cluster.listen-address="]);
    let mut alertmanager =
        Process::start(alertmanager.arg(format!("--web.listen-address={address}")).current_dir(&daemon.folder));
    alertmanager.after("Listening on");
    let alert = json!([{ "labels": { "alertname": "SlowNode", "cluster": "prod-1" }, "startsAt": rfc3339(ago(5)) }]);
    assert_eq!(answer(http().post(format!("http://{address}/api/v2/alerts")).json(&alert)).0, 200);

    let report = eventually("the report", || topics.reports("evidence", "prod-1").pop());
    assert!(report["sequence"] == 0 && has_tag(&report, "node-2"), "{report}");
    assert!(report["timeline"].to_string().contains("slow_node"), "{report}");
    assert!(topics.reports("tags", "prod-1").iter().all(|report| report["sequence"] != 0));
}

#[test]
fn the_opentelemetry_sdk_exports_metrics_and_logs() {
    let daemon = Daemon::start(QUICK);
    let mut python = crate::support::python("daemon/tests/daemon/support/otel_sender.py");
    python.arg(log_line(ago(0), "ERROR", r#"["something new went wrong"]"#));
    stdout(python.envs(settings(&configuration("otel-sdk.env", &daemon)).map(|line| line.split_once('=').unwrap())));

    let gauge = "SELECT DISTINCT cluster, instance, value FROM signals WHERE signal = 'queue_depth'";
    let rows = eventually("the gauge", || Some(daemon.sql(gauge)).filter(|rows| !rows.is_empty()));
    assert_eq!(rows, [json!({ "cluster": "prod-1", "instance": "tikv-0", "value": 42.0 })]);
    let line = eventually("the log line", || daemon.sql("SELECT * FROM log_events").pop());
    assert!(line["instance"] == "tikv-0" && line["excerpt"].as_str().unwrap().contains("something new"), "{line}");
}
