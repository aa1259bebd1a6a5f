//! Lines without a full time are dated by what lies beside them, or reported as undated.

use super::*;

const LOGS: &str = "db1/tidb-deploy/tidb-4000/log";
const PANIC: &str = "panic: assignment to entry in nil map\n\ngoroutine 1 [running]:\n";
const NO_MEMORY: &str = "runtime: out of memory: cannot allocate\nfatal error: out of memory\n\nruntime stack:\n";
const KILL: &str = "Out of memory: Killed process 41 (tidb-server) total-vm:1kB";
const START: &str = "Welcome to TiDB.";
const STOP: &str = "Got signal to exit";

/// Replays `files` beside a TiDB's log of 10:00 to 10:40 UTC, which is written at +08:00 and has these further lines.
fn beside_a_log(lines: &[(Millis, &str)], files: &[(&str, &str)], arguments: &[&str]) -> Vec<Value> {
    let folder = TempDir::new().unwrap();
    let mut lines = [lines, &Vec::from_iter((0..40).map(|minute| (minute, "tick")))].concat();
    lines.sort_by_key(|(minute, _)| *minute);
    let line = |(minute, text)| format!("[2026/05/21 18:{minute:02}:30.000 +08:00] [INFO] [a.go:1] [\"{text}\"]\n");
    write(folder.path(), &format!("{LOGS}/tidb.log"), lines.into_iter().map(line).collect::<String>());
    write(folder.path(), "db2/tidb-deploy/tikv-20160/log/tikv.log", log_line(TEN, "INFO", "[elsewhere]"));
    for (name, content) in files {
        write(folder.path(), name, content);
    }
    reports(&stdout(replay(arguments, folder.path()).args(["--output", "json"])))
}

/// The minutes past ten at which the tag began on the TiDB.
fn minutes(reports: &[Value], id: &str) -> Vec<String> {
    let tags =
        reports.iter().flat_map(|report| report["signal_tags"].as_array().unwrap()).filter(|tag| tag["id"] == id);
    let minute = |tag: &Value| {
        assert_eq!(tag["instances"], json!(["db1:4000"]));
        tag["started_at"].as_str().unwrap().replace("2026-05-21T10:", "")[..2].to_owned()
    };
    BTreeSet::from_iter(tags.map(minute)).into_iter().collect()
}

fn is_undated(report: &Value) -> bool {
    let inventory = &report["evidence_inventory"];
    inventory["data_sources"]["logs"] == "partial" && inventory["collection_errors"].to_string().contains("undated")
}

#[test]
fn a_crash_report_is_placed_by_a_start_that_nothing_else_explains() {
    let name = format!("{LOGS}/tidb_stderr.log");
    let crashed = beside_a_log(&[(20, START)], &[(&name, NO_MEMORY)], &[]);
    assert_eq!(minutes(&crashed, "tidb_out_of_memory"), ["20"]);
    assert!(!crashed.iter().any(is_undated));

    // What the process printed as it started dates nothing, and the older of two reports has no start left.
    let both = format!("{PANIC}2026/05/21 18:01:00 maxprocs: leaving GOMAXPROCS\n{NO_MEMORY}");
    let twice = beside_a_log(&[(20, START)], &[(&name, &both)], &[]);
    assert_eq!(minutes(&twice, "tidb_out_of_memory"), ["20"]);
    assert!(twice.iter().all(is_undated));

    let old = format!("{PANIC}2026/03/01 08:00:00 maxprocs: leaving GOMAXPROCS\n");
    let killed = format!("May 21 18:20:10 db1 kernel: {KILL}\n");
    for (lines, crash, syslog, has_incident) in [
        (&[][..], PANIC, "", false),
        (&[(19, STOP), (20, START)], PANIC, "", false),
        (&[(20, START)], &old, "", true),
        (&[(20, START)], PANIC, &killed, true),
    ] {
        let reports = beside_a_log(lines, &[(&name, crash), ("db1/var/log/messages", syslog)], &[]);
        assert_eq!(minutes(&reports, "tidb_panic"), [""; 0], "{lines:?}");
        assert_eq!(reports.iter().any(|report| !report["incident"].is_null()), has_incident, "{lines:?}");
        assert!(reports.iter().all(is_undated), "{lines:?}");
    }
}

#[test]
fn a_kill_is_dated_by_the_year_zone_and_boot_of_its_host() {
    let host = r#"{"meta": {"timestamp": "2026-05-21T19:00:00+08:00", "uptime": 90000.0}}"#;
    let syslog = |stamp: &str| format!("May 21 18:00:01 db1 systemd: Started.\n{stamp} db1 kernel: [5.1] {KILL}\n");
    let dmesg = |uptime: u32| format!("kern:info: [1.500000] booted\nkern:err: [{uptime}.000000] {KILL}\n");
    let (inside, before) = (syslog("May 21 18:15:10"), syslog("Dec  3 18:15:10"));
    let journal = "May 21 18:15:10 db1 tidb-server[41]: fatal error: runtime: out of memory\n";
    let (late, early) = (dmesg(87_310), dmesg(100));
    for (lines, files, expected) in [
        (&[][..], &[("db1/var/log/syslog.1", &*inside)][..], &["15"][..]),
        (&[], &[("db1/var/log/messages", &before)], &[]),
        (&[], &[("db1/journal.txt", journal)], &["15"]),
        (&[], &[("db1/dmesg.log", &late), ("db1/insight.json", host)], &["15"]),
        (&[(30, START)], &[("db1/dmesg.log", &early), ("db1/insight.json", host)], &[]),
        (&[(30, START)], &[("db1/dmesg.log", &early)], &["30"]),
        (&[], &[("db1/dmesg.log", &late), ("db1/var/log/syslog", &inside)], &["15"]),
    ] {
        let reports = beside_a_log(lines, files, &[]);
        assert_eq!(minutes(&reports, "tidb_out_of_memory"), expected, "{files:?}");
        assert!(!reports.iter().any(is_undated), "{files:?}");
    }
    assert!(beside_a_log(&[], &[("db1/dmesg.log", &late)], &[]).iter().all(is_undated));
}

#[test]
fn a_log_without_a_zone_takes_that_of_its_node_unless_one_is_chosen() {
    let name = format!("{LOGS}/tidb-old.log");
    let line = |time: &str| format!("[2026/05/21 {time}] [ERROR] [a.go:1] [\"connection running loop panic\"]\n");
    assert_eq!(minutes(&beside_a_log(&[], &[(&name, &line("18:12:10.000"))], &[]), "tidb_panic"), ["12"]);
    let chosen = beside_a_log(&[], &[(&name, &line("12:12:10.000"))], &["--timezone", "Europe/Berlin"]);
    assert_eq!(minutes(&chosen, "tidb_panic"), ["12"]);
}

#[test]
fn a_time_without_a_zone_is_not_guessed_between_logs_of_two_zones() {
    for (name, line) in [
        ("copied/tidb.log", "[2026/05/21 10:12:10.000] [ERROR] [a.go:1] [\"connection running loop panic\"]"),
        ("copied/rocksdb.info", "2026/05/21-10:12:10.000000 7f00 [FATAL] Corruption: block checksum mismatch"),
        ("copied/dmesg.log", &format!("[Thu May 21 10:12:10 2026] {KILL}")),
        ("copied/syslog", &format!("May 21 10:12:10 db1 kernel: {KILL}")),
    ] {
        let replayed = |arguments| beside_a_log(&[], &[(name, &format!("{line}\n"))], arguments);
        let has_its_tag = |report: &Value| report["signal_tags"].to_string().contains("2026-05-21T10:12:10");
        let logs = |report: &Value| report["evidence_inventory"]["data_sources"]["logs"].clone();
        assert!(replayed(&[]).iter().all(|report| !has_its_tag(report) && logs(report) == "partial"), "{name}");
        assert!(replayed(&["--timezone", "UTC"]).iter().any(has_its_tag), "{name}");
    }
}

#[test]
fn a_crash_report_alone_says_what_would_date_it() {
    let folder = TempDir::new().unwrap();
    let finished = finish(&mut replay(&[], &write(folder.path(), "tidb_stderr.log", PANIC)));
    assert!(finished.code == Some(1) && finished.stderr.contains("undated; add the log"), "{}", finished.stderr);
}

#[test]
fn a_kill_that_another_zone_would_put_among_the_data_is_placed_by_its_start_or_undated() {
    for (name, stamp) in [
        ("db1/var/log/messages", "May 21 10:20:10 db1 kernel:"),
        ("db1/var/log/messages", "May 21 02:20:10 db1 kernel:"),
        ("db1/dmesg.log", "[Thu May 21 10:20:10 2026]"),
    ] {
        let replayed = |lines| beside_a_log(lines, &[(name, &format!("{stamp} {KILL}\n"))], &[]);
        assert_eq!(minutes(&replayed(&[(20, START)]), "tidb_out_of_memory"), ["20"], "{stamp}");
        for reports in [replayed(&[]), replayed(&[(35, START)])] {
            assert!(minutes(&reports, "tidb_out_of_memory").is_empty() && reports.iter().all(is_undated), "{stamp}");
        }
    }
    let dmesg = format!("[Thu May 21 18:20:10 2026] {KILL}\n");
    assert_eq!(minutes(&beside_a_log(&[], &[("db1/dmesg.log", &dmesg)], &[]), "tidb_out_of_memory"), ["20"]);
    let folder = TempDir::new().unwrap();
    assert!(stdout(&mut replay(&[], &write(folder.path(), "dmesg.log", dmesg))).contains("tidb_out_of_memory"));
}

#[test]
fn a_log_with_no_zone_beside_metrics_is_read_as_utc_only_if_it_then_ends_among_them() {
    let replay_with = |hour: &str, arguments: &[&str]| {
        let folder = TempDir::new().unwrap();
        let up = |minute| format!("up{{job=\"tikv\",instance=\"tikv-0\"}} 1 {}\n", TEN + minute * MINUTE);
        write(folder.path(), "scrapes.prom", (0..60).map(up).collect::<String>());
        let stall = "[WARN] [db/column_family.cc:900] [default] Stopping writes because we have 5 immutable memtables";
        let line = |second| format!("2026/05/21-{hour}:30:{second:02}.123456 7f1 {stall}\n");
        write(folder.path(), "tikv-0/LOG", (0..30).map(line).collect::<String>());
        let finished = finish(replay(arguments, folder.path()).args(["--output", "json"]));
        (reports(&finished.stdout), finished.stderr.contains("give --timezone"))
    };
    for hour in ["18", "05"] {
        let (reports, has_advice) = replay_with(hour, &[]);
        assert!(has_advice && reports.iter().all(|report| report["incident"].is_null()), "{hour}");
        let inventory = &reports[0]["evidence_inventory"];
        assert!(inventory["data_sources"]["logs"] == "partial" && inventory.to_string().contains("give --timezone"));
    }
    for (hour, arguments) in [("10", &[][..]), ("18", &["--timezone", "Asia/Shanghai"])] {
        let (reports, has_advice) = replay_with(hour, arguments);
        assert_eq!(tags(&reports), ["tikv_rocksdb_write_stall on tikv-0".to_owned()].into());
        assert_eq!(has_advice, arguments.is_empty());
    }
}
