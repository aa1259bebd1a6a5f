//! The embedded daemon through crashes and damaged files.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use sigtag_proto::{MINUTE, Millis, Timestamp};

use crate::state::newest_checkpoint;
use crate::support::feed::{ago, latencies, log_line, open_tags};
use crate::support::{Daemon, eventually};

const GENERIC: &[&str] = &["--manifest", "generic", "--cluster", "c"];

/// `node-2` is slow from minute 20.
fn feed(daemon: &Daemon, start: Millis, minutes: std::ops::Range<i64>) {
    minutes.for_each(|minute| daemon.send("/api/v1/write", latencies(start + minute * MINUTE, minute >= 20)));
}

/// The values that were judged, once the daemon has judged all but the last of `minutes`.
fn judged(daemon: &Daemon, start: Millis, minutes: i64) -> Vec<Value> {
    let through = Timestamp::from_millis(start + (minutes - 2) * MINUTE);
    eventually("the steps to close", || daemon.sql(&format!("SELECT 1 FROM signals WHERE time >= '{through}'")).pop());
    daemon.sql(&format!(
        "SELECT instance, time, value FROM signals WHERE signal = 'latency' AND time <= '{through}' ORDER BY 1, 2"
    ))
}

fn segments(daemon: &Daemon) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(daemon.state().join("journal")).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn flip_middle_byte(path: &PathBuf) {
    let mut bytes = fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0xff;
    fs::write(path, bytes).unwrap();
}

#[test]
fn acknowledged_samples_survive_kills_and_give_the_tags_of_an_undisturbed_run() {
    let start = ago(30);
    let calm = Daemon::start(GENERIC);
    feed(&calm, start, 0..30);

    let mut shaken = Daemon::configured("checkpoint_interval: 20ms", GENERIC);
    for minutes in [0..1, 1..9, 9..21, 21..22, 22..30] {
        feed(&shaken, start, minutes);
        shaken.restart();
    }
    let expected = judged(&calm, start, 30);
    assert_eq!(expected.len(), 4 * 29);
    assert_eq!(judged(&shaken, start, 30), expected);
    let episodes = "SELECT tag, instance, started_at FROM tags WHERE signal = 'latency' ORDER BY 1, 2, 3";
    assert_eq!(shaken.sql(episodes), calm.sql(episodes));
    assert!(!open_tags(&shaken.report("c"), "node-2").is_empty());
    assert_eq!(shaken.metric("sigtag_gaps_total"), 0.0);
}

#[test]
fn a_restart_makes_the_same_reports_from_the_journal_and_from_a_checkpoint() {
    let (mut daemon, start) = (Daemon::start(GENERIC), ago(30));
    feed(&daemon, start, 0..30);
    judged(&daemon, start, 30);
    let reports = |daemon: &Daemon| daemon.sql("SELECT * FROM reports ORDER BY sequence");
    let before = reports(&daemon);
    assert!(before.len() >= 2);

    daemon.restart();
    assert_eq!(reports(&daemon)[..before.len()], before);
    assert!(daemon.process.terminate().success());
    daemon.restart();
    assert_eq!(reports(&daemon)[..before.len()], before);
}

#[test]
fn checkpoints_let_old_segments_go() {
    let daemon = Daemon::configured("checkpoint_interval: 1ms", GENERIC);
    let mut minute = 0..;
    let start = ago(5000);
    eventually("ten checkpoints", || {
        daemon.send("/api/v1/write", latencies(start + minute.next().unwrap() * MINUTE, false));
        segments(&daemon).pop().filter(|newest| newest.file_name().unwrap() > "000000000010.segment")
    });
    assert!(segments(&daemon).len() <= 3, "{:?}", segments(&daemon));
}

#[test]
fn a_torn_tail_is_cut_and_a_damaged_checkpoint_falls_back_without_loss() {
    let (mut daemon, start) = (Daemon::start(GENERIC), ago(30));
    for minutes in [0..10, 10..20] {
        feed(&daemon, start, minutes);
        assert!(daemon.process.terminate().success());
        daemon.restart();
    }
    feed(&daemon, start, 20..30);
    daemon.process.kill();
    flip_middle_byte(&newest_checkpoint(&daemon.state()).join("00001.part"));
    let newest = segments(&daemon).pop().unwrap();
    fs::write(&newest, [fs::read(&newest).unwrap(), b"half a frame".into()].concat()).unwrap();

    daemon.restart();
    let log = daemon.process.log();
    assert!(
        log.contains("00001.part is damaged; falling back") && log.contains("torn write") && log.contains("bytes=12"),
        "{log}"
    );
    assert_eq!(judged(&daemon, start, 30).len(), 4 * 29);
    assert_eq!(daemon.metric("sigtag_gaps_total"), 0.0);
}

#[test]
fn damage_inside_the_journal_is_a_gap_that_the_report_tells_of() {
    let (mut daemon, start) = (Daemon::start(GENERIC), ago(15));
    feed(&daemon, start, 0..12);
    daemon.process.kill();
    flip_middle_byte(&segments(&daemon)[0]);
    daemon.restart();
    feed(&daemon, start, 12..19);
    assert_eq!(daemon.metric("sigtag_gaps_total"), 1.0);
    eventually("the gap in a report", || {
        (daemon.report("c")["evidence_inventory"]["collection_errors"][0]["tool"] == "journal").then_some(())
    });
}

#[test]
fn a_journal_whose_acknowledged_end_is_gone_is_a_gap_that_the_report_tells_of() {
    type Damage = fn(Vec<u8>) -> Option<Vec<u8>>;
    let damages: [Damage; 4] = [
        |bytes| Some([&bytes[..bytes.len() / 2], &vec![0; bytes.len() / 2]].concat()),
        |bytes| Some(bytes[..bytes.len() / 2].into()),
        |_| Some(Vec::new()),
        |_| None,
    ];
    for damage in damages {
        let (mut daemon, start) = (Daemon::start(GENERIC), ago(15));
        feed(&daemon, start, 0..8);
        daemon.process.kill();
        let newest = segments(&daemon).pop().unwrap();
        match damage(fs::read(&newest).unwrap()) {
            Some(bytes) => fs::write(newest, bytes).unwrap(),
            None => fs::remove_file(newest).unwrap(),
        }
        daemon.restart();
        assert_eq!(daemon.metric("sigtag_gaps_total"), 1.0);
        daemon.send("/api/v1/write", latencies(start + 8 * MINUTE, false));
        assert!(daemon.get("/api/v1/clusters").1.contains(r#""metrics":"partial""#));
    }
}

#[test]
fn the_limits_on_clusters_and_series_refuse_after_a_restart_what_they_refused_before() {
    let mut daemon = Daemon::configured("max_clusters: 1\nmax_series_per_cluster: 4", GENERIC);
    feed(&daemon, ago(5), 0..1);
    assert!(daemon.process.terminate().success());
    daemon.restart();
    let sample = format!("latency{{instance=\"new\"}} 1 {}", ago(4));
    for (path, limit) in [("/api/v1/ingest?cluster=new", "max_clusters"), ("/api/v1/ingest", "max_series_per_cluster")]
    {
        let (status, cause) = daemon.post(path, &*sample);
        assert!(status == 413 && cause.contains(limit), "{status} {cause}");
    }
    feed(&daemon, ago(5), 1..2);
}

/// Starts the daemon again with a limit on file size, which fails a write half way as a full disk does.
fn limit_file_size(daemon: &mut Daemon) {
    daemon.process.kill();
    let twin = daemon.twin();
    let mut limited = std::process::Command::new("bash");
    limited
        .args(["-c", r#"trap "" XFSZ; ulimit -f 8; exec "$@""#, "bash"])
        .arg(twin.get_program())
        .args(twin.get_args());
    limited.current_dir(&daemon.folder).env_clear();
    (daemon.process, daemon.url) = Daemon::launch(limited);
}

#[test]
fn a_journal_that_cannot_grow_answers_503_and_keeps_what_it_acknowledged() {
    let (mut daemon, start) = (Daemon::start(GENERIC), ago(200));
    limit_file_size(&mut daemon);
    let refused = (0..200)
        .find(|minute| daemon.post("/api/v1/write", latencies(start + minute * MINUTE, false)).0 != 204)
        .unwrap();
    let (status, cause) = daemon.post("/api/v1/write", latencies(start + refused * MINUTE, false));
    assert!(status == 503 && cause.contains("send it again"), "{status} {cause}");

    daemon.restart();
    feed(&daemon, start, refused..refused + 3);
    assert_eq!(judged(&daemon, start, refused + 3).len() as i64, 4 * (refused + 2));
    assert!(!daemon.process.log().contains("torn"));
}

#[test]
fn logs_that_are_sent_again_count_once_after_a_503_a_lost_answer_and_a_kill() {
    let (mut daemon, start) = (Daemon::start(&["--cluster", "c"]), ago(20));
    let line = |second: i64, level, rest| log_line(start + second * 1000, level, rest).trim_end().to_owned() + "\n";
    let restart = line(0, "INFO", "[tick]")
        + &line(60, "INFO", r#"["stopping server..."]"#)
        + &line(70, "INFO", r#"["Welcome to TiKV"]"#);
    let (errors, path) = (line(80, "ERROR", "[oops]").repeat(500), "/api/v1/ingest?component=tikv&instance=tikv-0");
    limit_file_size(&mut daemon);
    daemon.send(path, restart.clone());
    daemon.send(path, restart.clone());
    assert_eq!(daemon.post(path, errors.clone()).0, 503);

    daemon.restart();
    for body in [errors.clone(), errors.clone(), restart + &errors, line(300, "INFO", "[tick]")] {
        daemon.send(path, body);
    }
    daemon.report_through("c", start + 2 * MINUTE);
    assert_eq!(daemon.sql("SELECT sum(count) AS n FROM log_events WHERE level = 'error'")[0]["n"], 500);
    let events = daemon.sql("SELECT kind FROM events ORDER BY time");
    assert_eq!(Vec::from_iter(events.iter().map(|event| &event["kind"])), ["stop", "planned_restart"]);
}
