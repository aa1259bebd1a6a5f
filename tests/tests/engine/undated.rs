//! A crash report without a time of its own opens an incident only if a start of its node places it.

use sigtag_proto::{Millis, Source, SourceState};
use sigtag_tests::*;

const OLD: &str = "panic: assignment to entry in nil map";

/// The line as a shipper sends it that reads it from a file now.
fn read_now(rig: &Rig, line: &str) -> String {
    format!(r#"{{"timestamp": "{}", "file": "tidb_stderr.log", "message": "{line}"}}"#, at(rig.clock))
}

/// Lets the node log a line every ten seconds.
fn run(rig: &mut Rig, minutes: Millis) {
    for _ in 0..6 * minutes {
        rig.wait_until(rig.clock + 10 * SECOND);
        rig.log("tidb-0", "[tick]");
    }
}

fn running() -> Rig {
    let mut rig = Rig::with(tidb(), live());
    run(&mut rig, 3);
    rig
}

fn fatal_lines(rig: &Rig) -> Vec<(Millis, &str)> {
    let fatal = rig.rows(Source::Logs).into_iter().filter(|row| row.record.level == Some(sigtag_proto::Level::Fatal));
    fatal.map(|row| (row.at.millis(), row.record.name.as_str())).collect()
}

#[test]
fn old_standard_error_that_is_shipped_now_is_reported_as_undated() {
    let kill = "Out of memory: Killed process 41 (tidb-server)";
    let observed = format!(
        r#"{{"resourceLogs":[{{"scopeLogs":[{{"logRecords":[{{"observedTimeUnixNano":"{}000000","body":{{"stringValue":"{OLD}"}}}}]}}]}}]}}"#,
        START + 3 * MINUTE
    );
    let loki = format!(
        r#"{{"streams":[{{"stream":{{"filename":"x.log"}},"values":[["{}000000","{OLD}"]]}}]}}"#,
        START + 3 * MINUTE
    );
    let lines = [OLD, &format!("[ 1234.500000] {kill}"), &format!("May 21 07:03:00 db1 kernel: {kill}")];
    for body in lines.map(|line| read_now(&running(), line)).into_iter().chain([observed, loki, OLD.into()]) {
        let mut rig = running();
        rig.produce("logs", &origin("tidb-0"), &body);
        // An orderly restart places nothing.
        rig.log("tidb-0", r#"["Got signal to exit"]"#);
        rig.wait_until(rig.clock + 10 * SECOND);
        rig.log("tidb-0", r#"["Welcome to TiDB."]"#);
        run(&mut rig, 8);
        assert_eq!((rig.cluster().incidents.iter().count(), fatal_lines(&rig)), (0, vec![]), "{body}");
        let report = rig.present();
        assert_eq!(source_state(&report, Source::Logs), SourceState::Partial, "{body}");
        assert!(report.to_json().contains("undated crash reports from tidb-0 that no start places: 1"), "{body}");
    }
}

#[test]
fn a_start_without_a_stop_places_the_last_report_once() {
    for (read_after, olds) in [(0, 0), (0, 2), (100 * SECOND, 0)] {
        let mut rig = running();
        let start = rig.clock + 15 * SECOND;
        let report = [
            "runtime: out of memory: cannot allocate 4194304-byte block",
            "fatal error: out of memory",
            "",
            "goroutine 1:",
        ];
        let ship = |rig: &mut Rig| {
            for line in [OLD, "goroutine 1:", OLD, "goroutine 1:"][..2 * olds].iter().chain(&report) {
                rig.wait_until(rig.clock + 1);
                rig.produce("logs", &origin("tidb-0"), read_now(rig, line));
            }
        };
        if read_after == 0 {
            ship(&mut rig);
        }
        rig.wait_until(start);
        rig.log("tidb-0", r#"["Welcome to TiDB."]"#);
        if read_after > 0 {
            rig.wait_until(start + read_after);
            ship(&mut rig);
        }
        rig.restart();
        run(&mut rig, 3);
        let placed = vec![(start - 1, "out_of_memory"), (start - 1, "tidb_panic")];
        assert_eq!(fatal_lines(&rig), placed, "{read_after} {olds}");
        assert!(rig.episodes().iter().any(|episode| episode.0 == "tidb_panic"));
        let undated = rig.cluster().sources.unjudged().map(|(.., unjudged)| unjudged.count).sum::<u64>();
        assert_eq!(undated, olds as u64);

        run(&mut rig, 20);
        ship(&mut rig);
        run(&mut rig, 3);
        assert_eq!((fatal_lines(&rig), rig.cluster().incidents.iter().count()), (placed, 1));
    }
}

#[test]
fn a_container_runtimes_stamp_dates_a_crash() {
    let mut rig = running();
    let now = rig.clock;
    rig.post(&origin("tidb-0"), format!(r#"{{"time": "{}", "stream": "stderr", "log": "{OLD}"}}"#, at(now)));
    run(&mut rig, 3);
    assert_eq!((fatal_lines(&rig), rig.cluster().incidents.iter().count()), (vec![(now, "tidb_panic")], 1));
}
