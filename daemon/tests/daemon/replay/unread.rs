//! A file that should hold telemetry and does not is in every report of its time, and nothing is called normal for it.

use super::*;

const PAGE: &str = "<html><head><title>502 Bad Gateway</title></head><body><h1>502 Bad Gateway</h1></body></html>\n";

fn states(reports: &[Value], source: &str) -> Vec<String> {
    let state = |report: &Value| report["evidence_inventory"]["data_sources"][source].as_str().unwrap().to_owned();
    BTreeSet::from_iter(reports.iter().map(state)).into_iter().collect()
}

fn counter_evidence(reports: &[Value]) -> BTreeSet<String> {
    let of = |report: &Value| report["fault_classification"]["primary"]["counter_evidence"].as_array().cloned();
    reports.iter().filter_map(of).flatten().map(|name| name.as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_saved_query_that_is_an_error_makes_the_metrics_partial_and_an_empty_answer_does_not() {
    let folder = TempDir::new().unwrap();
    write_diag(folder.path());
    let [from, to] = [TEN, TEN + 30 * MINUTE].map(rfc3339);
    let name = format!("monitor/metrics/prom_9090/tikv_thread_cpu_seconds_total-{from}-{to}.json");
    let whole = matrix(["a", "b"].map(|node| (json!({"job": "tikv", "instance": node}), vec![(TEN, 1.0)])));
    let failed = r#"{"status":"error","errorType":"timeout","error":"query timed out"}"#;
    for content in
        [PAGE, "", "no healthy upstream", r#"{"message":"Unauthorized"}"#, failed, &whole[..whole.len() - 60]]
    {
        write(folder.path(), &name, content);
        let reports = replayed(folder.path());
        assert!(!states(&reports, "metrics").contains(&"available".into()), "{content}");
        let errors = reports[0]["evidence_inventory"]["collection_errors"].to_string();
        assert!(errors.contains("could not be read: 1; the first: tikv_thread_cpu_seconds_total"), "{errors}");
    }
    write(folder.path(), &name, matrix([]));
    assert_eq!(states(&replayed(folder.path()), "metrics"), ["available"]);
}

#[test]
fn a_skipped_file_leaves_unchecked_what_it_might_have_shown() {
    let replay_with = |name: &str, content: &[u8]| {
        let folder = TempDir::new().unwrap();
        let line = |minute| {
            log_line(TEN + minute * MINUTE, "INFO", if minute == 40 { "[Welcome to TiDB.]" } else { "[tick]" }) + "\n"
        };
        write(folder.path(), "tidb-0/tidb.log", (0..60).map(line).collect::<String>());
        write(folder.path(), "scrapes.prom", failing_statements("", 60));
        write(folder.path(), name, content);
        replayed(folder.path())
    };
    let not_seen = "tidb_out_of_memory_not_seen";
    for (name, content) in [
        ("notes.txt", "It began at ten."),
        ("incident.html", "<html><title>prod: 512 errors</title></html>"),
        ("tidb-0/tidb_stderr.log", ""),
        ("tidb-0/dmesg.log", "[1.5] booted"),
    ] {
        let reports = replay_with(name, content.as_bytes());
        assert!(counter_evidence(&reports).contains(not_seen), "{name}: {:?}", counter_evidence(&reports));
        assert_eq!([states(&reports, "logs"), states(&reports, "metrics")], [["available"]; 2], "{name}");
    }
    let cut = gzip(&log_line(TEN, "INFO", "[tick]"));
    for (name, content) in [
        ("tidb-0/tidb_stderr.log", PAGE.as_bytes()),
        ("tidb-0/dmesg.log", b"dmesg: read kernel buffer failed: Operation not permitted"),
        ("tidb-1/tidb.log", b"Error from server (NotFound): pods \"tidb-1\" not found"),
        ("tidb-1/tidb.log.gz", &cut[..cut.len() - 12]),
        ("tidb-0/tidb_stderr.log", b"cat: tidb_stderr.log: Permission denied"),
        ("tidb-1/tidb.log", (log_line(TEN, "INFO", "[tick]") + "\n" + PAGE).as_bytes()),
        ("tikv-0/rocksdb.info", format!("[2026/05/21 10:00:00.000 +00:00][7][INFO] flushed\n{PAGE}").as_bytes()),
        ("logs.zip", b"PK\x03\x04\0\0"),
    ] {
        let reports = replay_with(name, content);
        assert!(!counter_evidence(&reports).contains(not_seen), "{name}");
        assert_eq!([states(&reports, "logs"), states(&reports, "metrics")], [["partial"], ["available"]], "{name}");
    }
    for (name, content) in [
        ("query.json", PAGE),
        ("cpu.csv", "Bad Gateway"),
        ("metrics.json", ""),
        ("metrics.html", "<html><title>Sign in</title></html>"),
        ("query_range.html", PAGE),
        ("more.prom", &format!("up{{job=\"tidb\",instance=\"tidb-0\"}} 1 {TEN}\n{PAGE}")),
        ("up.csv", &format!("time,instance,job,value\n{TEN},tidb-0,tidb,1\n{PAGE}")),
    ] {
        assert_eq!(states(&replay_with(name, content.as_bytes()), "metrics"), ["partial"], "{name}");
    }
}

#[test]
fn a_link_to_a_log_that_is_gone_is_a_skipped_file() {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "tidb-0.log", log_line(TEN, "INFO", "[tick]"));
    std::os::unix::fs::symlink("gone", folder.path().join("tidb-1.log")).unwrap();
    assert_eq!(states(&replayed(folder.path()), "logs"), ["partial"]);
}

#[test]
fn a_damaged_line_makes_the_logs_partial_at_its_time_and_loses_nothing_else() {
    let replay_with = |bad: &str| {
        let folder = TempDir::new().unwrap();
        let line = |minute| {
            let text = if minute == 40 { "[Welcome to TiDB.]" } else { "[tick]" };
            log_line(TEN + minute * MINUTE, "INFO", text) + "\n" + if minute == 39 { bad } else { "" }
        };
        write(folder.path(), "tidb-0/tidb.log", (0..60).map(line).collect::<String>());
        write(folder.path(), "scrapes.prom", failing_statements("", 60));
        replayed(folder.path())
    };
    let (whole, damaged) = (replay_with(""), replay_with("[2026/05/21 10:39:30.000 +00:00] [FAT\n"));
    assert_eq!(states(&whole, "logs"), ["available"]);
    let (before, after): (Vec<_>, Vec<_>) =
        damaged.into_iter().partition(|report| report["data_through"].as_str() < Some("2026-05-21T10:38"));
    assert_eq!(states(&before, "logs"), ["available"]);
    let errors = after[0]["evidence_inventory"]["collection_errors"].to_string();
    assert!(errors.contains("tidb.log, line 41: a log line lacks its [level]"), "{errors}");
    assert!(after.iter().any(|report| report["signal_tags"].to_string().contains("node_crash_restart")), "{after:?}");
}

#[test]
fn a_line_that_lost_its_beginning_or_runs_into_the_next_makes_the_logs_partial() {
    let fatal = log_line(TEN + 30 * MINUTE, "FATAL", "[\"index out of bounds\"]");
    let torn = log_line(TEN + 30 * MINUTE, "INFO", "[\"tick to") + &fatal;
    for (bad, is_read) in [(&fatal[12..], false), (&fatal[11..], false), (&fatal[45..], false), (&torn, true)] {
        let folder = TempDir::new().unwrap();
        let line =
            |minute| if minute == 30 { bad.into() } else { log_line(TEN + minute * MINUTE, "INFO", "[tick]") } + "\n";
        write(folder.path(), "tikv-0.log", (0..60).map(line).collect::<String>());
        let reports = replayed(folder.path());
        assert_eq!(state_at(&reports, "logs", "10:31"), "partial", "{bad}");
        assert_eq!(reports.iter().any(|report| report.to_string().contains("out of bounds")), is_read, "{bad}");
    }
}

/// The source's state in the last report up to this time of day.
fn state_at(reports: &[Value], source: &str, time: &str) -> String {
    let limit = format!("2026-05-21T{time}:00Z");
    let last = reports.iter().rposition(|report| report["data_through"].as_str() <= Some(&*limit));
    last.map_or("available".into(), |last| states(&reports[last..=last], source).remove(0))
}

#[test]
fn a_damaged_sample_makes_the_metrics_partial_at_its_time_if_a_signal_may_read_it() {
    let replay_with = |bad: &str| {
        let folder = TempDir::new().unwrap();
        let whole = failing_statements(r#",tidb_cluster="prod""#, 60);
        let (before, after) = whole.split_at(whole.match_indices("up{").nth(80).unwrap().0);
        write(folder.path(), "scrapes.prom", [before, bad, "\n", after].concat());
        replayed(folder.path())
    };
    let series = r#"process_cpu_seconds_total{tidb_cluster="prod",job="tidb",instance="tidb-1"}"#;
    let at = TEN + 40 * MINUTE;
    let run_together = format!("unread_total{{a=\"b{series} 1 {at}");
    let whole = format!("{series} 1 {at}");
    let cuts = [10, 50, series.len(), whole.len() - 9, whole.len() - 2, whole.len() - 1];
    for bad in cuts.map(|length| &whole[..length]).into_iter().chain([&*run_together, "\0\0\0"]) {
        let reports = replay_with(bad);
        let found = ["10:36", "10:42"].map(|time| state_at(&reports, "metrics", time));
        assert_eq!(found, ["available", "partial"], "{bad}");
    }
    for harmless in ["unread_total{job=\"ti", "unread_total much 1", &format!("{series} NaN {at}")] {
        assert_eq!(states(&replay_with(harmless), "metrics"), ["available"], "{harmless}");
    }
}

#[test]
fn cut_samples_are_no_evidence_that_a_node_was_normal() {
    let replay_with = |is_cut: bool| {
        let folder = TempDir::new().unwrap();
        let scrape = |(minute, node)| {
            let (labels, at) = (format!(r#"{{job="tidb",instance="tidb-{node}"}}"#), TEN + minute * MINUTE);
            let cpu = format!("process_cpu_seconds_total{labels} {} {at}", minute * 60);
            let length = if is_cut && node == 1 && minute > 25 { 40 } else { cpu.len() };
            format!("{}\ntidb_server_maxprocs{labels} 8 {at}\n", &cpu[..length])
        };
        let cpu: String = (0..60).flat_map(|minute| [(minute, 0), (minute, 1)]).map(scrape).collect();
        write(folder.path(), "cpu.prom", cpu);
        let line = |minute| {
            log_line(TEN + minute * MINUTE, "INFO", if minute == 40 { "[Welcome to TiDB.]" } else { "[tick]" }) + "\n"
        };
        write(folder.path(), "tidb-0.log", (0..60).map(line).collect::<String>());
        counter_evidence(&replayed(folder.path())).contains("tidb_cpu_not_high")
    };
    assert_eq!([false, true].map(replay_with), [true, false]);
}

#[test]
fn a_damaged_row_makes_the_metrics_partial_and_an_empty_cell_does_not() {
    let replay_with = |order: fn(Millis) -> Millis, bad: &str| {
        let folder = TempDir::new().unwrap();
        let row = |index| {
            let bad = if index == 40 { bad.replace("TIME", &rfc3339(TEN + 40 * MINUTE)) + "\n" } else { String::new() };
            format!("{bad}{},up,tidb,tidb-0,1\n", rfc3339(TEN + order(index) * MINUTE))
        };
        write(
            folder.path(),
            "a.csv",
            format!("time,metric,job,instance,value\n{}", (0..60).map(row).collect::<String>()),
        );
        let reports = replayed(folder.path());
        ["10:05", "10:42"].map(|time| state_at(&reports, "metrics", time))
    };
    for bad in ["TIME,up,tidb,tidb-1,x", "TIME,u", "0:00Z,up,tidb,tidb-1,1", "TIME,up,tiTIME,up,tidb,tidb-1,1"] {
        assert_eq!(replay_with(|index| index, bad), ["available", "partial"], "{bad}");
    }
    for harmless in ["TIME,up,tidb,tidb-0,", "TIME,unread,tidb,tidb-0,x", "soon,unread,tidb,tidb-0,1"] {
        assert_eq!(replay_with(|index| index, harmless), ["available"; 2], "{harmless}");
    }
    assert_eq!(replay_with(|index| index * 37 % 60, "TIME,u"), ["partial"; 2], "rows in no order date nothing");
}
