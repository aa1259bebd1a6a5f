//! The HTTP interface: protocols, bad input, limits and guards.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use sigtag_proto::Labels;

use crate::support::feed::{MINUTE, ago, latencies, open_tags, rfc3339, snappy, write_request};
use crate::support::{Daemon, Process, answer, eventually, http, stdout};

const GENERIC: &[&str] = &["--manifest", "generic", "--cluster", "c"];

fn sample(name: &str) -> String {
    let timestamp = rfc3339(ago(0));
    json!({ "timestamp": timestamp, "value": "1", "name": name, "labels": { "instance": "a" } }).to_string()
}

fn dropped(daemon: &Daemon, reason: &str) -> f64 {
    daemon.metric(&format!("sigtag_dropped_total{{reason=\"{reason}\"}}"))
}

#[test]
fn a_record_needs_a_cluster_from_its_labels_a_header_or_the_url() {
    let daemon = Daemon::start(&["--manifest", "generic"]);
    let (status, cause) = daemon.post("/api/v1/write", latencies(ago(0), false));
    assert!(status == 400 && cause.contains("no_cluster") && cause.contains("--cluster"), "{status} {cause}");
    assert_eq!(dropped(&daemon, "no_cluster"), 4.0);

    daemon.send("/api/v1/write?cluster=by%20url", latencies(ago(0), false));
    let by_header = daemon.request("POST", "/api/v1/write").header("X-Sigtag-Cluster", "by-header");
    assert_eq!(answer(by_header.body(latencies(ago(0), false))).0, 204);
    let labels = Labels::new([("__name__", "latency"), ("cluster", "by-label")]);
    daemon.send("/api/v1/write?cluster=overridden", write_request(&[(labels, [(ago(0), 1.0)])]));
    let listed: Value = serde_json::from_str(&daemon.get("/api/v1/clusters").1).unwrap();
    let ids: Vec<_> = listed["clusters"].as_array().unwrap().iter().map(|cluster| &cluster["id"]).collect();
    assert_eq!(ids, ["by url", "by-header", "by-label"]);
}

#[test]
fn bad_input_gets_its_cause_is_counted_and_loses_nothing_else() {
    let daemon = Daemon::start(GENERIC);
    for path in ["/api/v1/write", "/v1/metrics", "/v1/logs", "/api/v1/ingest", "/api/v1/alertmanager"] {
        let (status, cause) = daemon.post(path, *b"\x05{\xff\xfe not what it takes");
        assert!(status == 400 && cause.contains("refused 1 and kept 0"), "{path}: {status} {cause}");
    }
    let (status, cause) =
        daemon.post("/api/v1/ingest", [sample("first"), "{\"broken".into(), sample("third")].join("\n"));
    assert!(status == 400 && cause.contains("refused 1 and kept 2") && cause.contains("line 2"), "{status} {cause}");
    assert_eq!(daemon.metric("sigtag_journalled_total"), 2.0);
    assert_eq!(dropped(&daemon, "malformed") + dropped(&daemon, "unsupported"), 6.0);
    assert!(daemon.process.log().matches("dropped input").count() <= 2, "{}", daemon.process.log());

    assert_eq!(daemon.post("/api/v1/ingest?component=mysql", sample("x")).0, 400);
    assert_eq!(answer(daemon.request("POST", "/api/v1/ingest").header("content-encoding", "br").body("x")).0, 415);
    assert_eq!(daemon.get("/api/v1/clusters/c/report?start=yesterday").0, 400);
    let (status, cause) = daemon.get("/api/v1/clusters/d/report");
    assert!(status == 404 && cause.contains("include c"), "{cause}");
}

#[test]
fn input_past_a_limit_is_refused_by_the_limits_name() {
    let daemon = Daemon::configured("limits: {body_bytes: 2000, decompressed_bytes: 5000}\nmax_clusters: 1", GENERIC);
    let (status, cause) = daemon.post("/api/v1/write", vec![0; 2001]);
    assert!(status == 413 && cause.contains("body_bytes"), "{status} {cause}");
    let chunked = reqwest::blocking::Body::new(std::io::repeat(b' ').take(2001));
    assert_eq!(answer(daemon.request("POST", "/api/v1/ingest").body(chunked)).0, 413);
    let (status, cause) = daemon.post("/api/v1/write", snappy(&[0; 5001]));
    assert!(status == 413 && cause.contains("decompressed_bytes"), "{status} {cause}");

    daemon.send("/api/v1/ingest", sample("x"));
    let (status, cause) = daemon.post("/api/v1/ingest?cluster=another", sample("x"));
    assert!(status == 413 && cause.contains("max_clusters"), "{status} {cause}");
    assert_eq!(dropped(&daemon, "over_limit"), 4.0);
}

/// Sends a request's head and leaves its body to the caller.
fn begin_post(daemon: &Daemon, length: usize) -> TcpStream {
    let address = daemon.url.trim_start_matches("http://");
    let mut stream = TcpStream::connect(address).unwrap();
    let head = format!(
        "POST /api/v1/ingest HTTP/1.1\r\nHost: {address}\r\nContent-Length: {length}\r\nExpect: 100-continue\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).unwrap();
    stream
}

fn status_line(stream: &TcpStream) -> String {
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

#[test]
fn uploads_that_stall_give_way_to_other_requests() {
    let daemon = Daemon::start(GENERIC);
    // Four of these leave less room than the smallest request needs.
    let length = (32 << 20) - 17_000;
    let mut uploads = [(); 5].map(|()| begin_post(&daemon, length));
    assert!(uploads.iter().all(|upload| status_line(upload).contains("100")), "an announced size takes no room");
    uploads[..4].iter_mut().for_each(|upload| upload.write_all(&vec![b' '; length - 1]).unwrap());
    eventually("an upload to be displaced", || {
        daemon.send("/api/v1/ingest", sample("small"));
        (daemon.metric("sigtag_overloaded_total") > 0.0).then_some(())
    });
    assert_eq!(daemon.sql("SELECT 1 AS n"), [json!({ "n": 1 })]);
}

#[test]
fn idle_connections_past_the_limit_on_files_keep_no_client_out() {
    let folder = tempfile::tempdir().unwrap();
    let mut limited = std::process::Command::new("bash");
    limited.current_dir(&folder).args(["-c", r#"ulimit -n 256 && exec "$@""#, "bash", env!("CARGO_BIN_EXE_sigtag")]);
    limited.args(["run", "--listen", "127.0.0.1:0"]).args(GENERIC);
    let (_process, url) = Daemon::launch(limited);
    let connect = |_| TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    let mut stream = connect(0);
    stream.write_all(b"GET /api/v1/reports/stream HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    assert!(status_line(&stream).contains("200"));

    let mut idle = Vec::from_iter((0..300).map(connect));
    assert_eq!(answer(http().post(format!("{url}/api/v1/ingest")).body(sample("x"))).0, 200);
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0, "the oldest was closed");
    stream.set_nonblocking(true).unwrap();
    assert!(stream.read_to_end(&mut Vec::new()).is_err(), "the stream is still open");
}

#[test]
fn sigterm_lets_the_request_under_way_finish() {
    let mut daemon = Daemon::start(GENERIC);
    let body = sample("late");
    let mut stream = begin_post(&daemon, body.len());
    assert!(status_line(&stream).contains("100"));
    daemon.process.signal("TERM");
    daemon.process.after("stopping");
    stream.write_all(body.as_bytes()).unwrap();
    assert_eq!(status_line(&stream), "HTTP/1.1 200 OK");
    assert!(daemon.process.terminate().success());
    daemon.restart();
    assert_eq!(daemon.metric("sigtag_series"), 1.0);
}

#[test]
fn remote_write_2_reports_all_its_samples_as_written() {
    let daemon = Daemon::start(&["--cluster", "c"]);
    // Symbols "", "__name__" and "unread"; one series of those labels with two samples of 0.
    let request = b"\x22\x00\x22\x08__name__\x22\x06unread\x2a\x0c\x0a\x02\x01\x02\x12\x02\x10\x01\x12\x02\x10\x02";
    let post = |proto: &str| {
        let post = daemon
            .request("POST", "/api/v1/write")
            .header("content-type", format!("application/x-protobuf; proto={proto}"));
        post.header("content-encoding", "snappy").body(snappy(request)).send().unwrap()
    };
    let written = post("io.prometheus.write.v2.Request");
    assert_eq!(written.status(), 204);
    assert_eq!(written.headers()["x-prometheus-remote-write-samples-written"], "2");
    assert_eq!(written.headers()["x-prometheus-remote-write-histograms-written"], "0");
    assert_eq!(daemon.metric("sigtag_samples_received_total"), 2.0);
    assert_eq!(post("io.prometheus.write.v3.Request").status(), 415);
}

#[test]
fn otlp_answers_success_partial_success_and_failure_in_its_own_messages() {
    let daemon = Daemon::start(&["--manifest", "generic"]);
    let resource = |attributes: Value| {
        let point = json!({ "timeUnixNano": (ago(0) * 1_000_000).to_string(), "asDouble": 1.5 });
        let metric = json!({ "name": "latency", "gauge": { "dataPoints": [point] } });
        json!({ "resource": { "attributes": attributes }, "scopeMetrics": [{ "metrics": [metric] }] })
    };
    let (named, nameless) =
        (resource(json!([{ "key": "cluster", "value": { "stringValue": "c" } }])), resource(json!([])));
    let export = |resources: Value| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        serde_json::to_writer(&mut gzip, &json!({ "resourceMetrics": resources })).unwrap();
        let post = daemon.request("POST", "/v1/metrics").header("content-type", "application/json");
        let (status, text) = answer(post.header("content-encoding", "gzip").body(gzip.finish().unwrap()));
        (status, serde_json::from_str::<Value>(&text).unwrap())
    };
    assert_eq!(export(json!([named])), (200, json!({})));
    let (status, partial) = export(json!([named, nameless]));
    assert_eq!((status, &partial["partialSuccess"]["rejectedDataPoints"]), (200, &json!("1")));
    let (status, failure) = export(json!([nameless]));
    assert_eq!((status, &failure["code"]), (400, &json!(3)));
}

#[test]
fn a_web_page_cannot_reach_the_daemon() {
    let daemon = Daemon::start(GENERIC);
    let with =
        |name, value: &str| answer(daemon.request("POST", "/api/v1/ingest").header(name, value).body(sample("x"))).0;
    for (name, value) in [
        ("host", "rebound.example:7411"),
        ("host", "127.0.0.1.example"),
        ("origin", "https://page.example"),
        ("origin", "null"),
    ] {
        assert_eq!(with(name, value), 403, "{name}: {value}");
    }
    assert_eq!(daemon.metric("sigtag_journalled_total"), 0.0);
    for (name, value) in [("host", "localhost:1"), ("host", "[::1]:7411"), ("origin", &daemon.url)] {
        assert_eq!(with(name, value), 200, "{name}: {value}");
    }
}

#[test]
fn its_own_metrics_pass_promtool() {
    let daemon = Daemon::start(GENERIC);
    daemon.send("/api/v1/ingest", sample("x"));
    assert!(daemon.metric("sigtag_ingest_seconds{quantile=\"0.99\"}") > 0.0);
    let path = daemon.folder.path().join("metrics");
    std::fs::write(&path, daemon.get("/metrics").1).unwrap();
    stdout(std::process::Command::new("promtool").args(["check", "metrics"]).stdin(std::fs::File::open(path).unwrap()));
    assert_eq!((daemon.get("/healthz").0, daemon.get("/readyz").0), (200, 200));
}

#[test]
fn the_report_stream_resumes_after_the_last_event_id() {
    let (daemon, start) = (Daemon::start(GENERIC), ago(30));
    let first_event = |last_id: &str| {
        let stream = daemon.request("GET", "/api/v1/reports/stream").header("last-event-id", last_id).send().unwrap();
        let lines: Vec<_> = BufReader::new(stream)
            .lines()
            .map(Result::unwrap)
            .skip_while(|line| line.len() <= 1)
            .take_while(|line| !line.is_empty())
            .collect();
        let field = |name| lines.iter().find_map(|line| line.strip_prefix(name)).unwrap().to_owned();
        (field("id: "), serde_json::from_str::<Value>(&field("data: ")).unwrap()["sequence"].as_u64().unwrap())
    };
    let mut tail = Process::start(&mut daemon.cli(&["tail"]));
    (0..10).for_each(|minute| daemon.send("/api/v1/write", latencies(start + minute * MINUTE, false)));
    let (id, sequence) = first_event("");
    (10..30).for_each(|minute| {
        daemon.send("/api/v1/write", latencies(start + minute * MINUTE, (15..22).contains(&minute)))
    });
    tail.after("node-2");
    tail.after("closed");
    assert_eq!(first_event(&id).1, sequence + 1);
    assert!(first_event("").1 > sequence + 1);

    let [from, to] = [16, 21].map(|minute| rfc3339(start + minute * MINUTE));
    let window =
        serde_json::from_str::<Value>(&daemon.get(&format!("/api/v1/clusters/c/report?start={from}&end={to}")).1)
            .unwrap();
    assert_eq!((&window["sequence"], &window["signal_tags"][0]["instances"]), (&json!(0), &json!(["node-2"])));
    assert!(open_tags(&daemon.report("c"), "node-2").is_empty());
}

#[test]
fn a_mixed_request_keeps_its_good_items_whatever_comes_first() {
    let daemon = Daemon::start(&["--manifest", "generic", "--cluster", "c"]);
    let sample = |name: &str| format!("latency{{instance=\"{name}\"}} 1 {}", ago(1));
    let mut lines = [
        sample("a"),
        crate::support::feed::log_line(ago(1), "ERROR", "[oops]"),
        sample("b"),
        format!(r#"{{"event": "backup", "time": {}}}"#, ago(1)),
        "latency{instance=\"c\"} 1 60".to_owned(),
        "latency{instance=".to_owned(),
    ];
    for _ in 0..lines.len() {
        let (status, answer) = daemon.post("/api/v1/ingest", lines.join("\n"));
        assert!(status == 400 && answer.contains("refused 2 and kept 4"), "{lines:?}: {status} {answer}");
        lines.rotate_left(1);
    }
    let in_seconds = daemon.post("/api/v1/write", latencies(ago(1) / 1000, false));
    assert!(in_seconds.0 == 400 && in_seconds.1.contains("refused 4 and kept 0: bad_time"), "{in_seconds:?}");
}
