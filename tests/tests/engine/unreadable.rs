//! A bad item that was acknowledged counts in its cluster's report, and a line that is rightly passed over does not.

use sigtag_proto::{Entry, Feed, Origin, Source, SourceState};
use sigtag_tagger::report;
use sigtag_tests::*;

fn running() -> Rig {
    let mut rig = Rig::new();
    rig.stream(&scrapes(3, |_, _| false));
    rig.log("tikv-0", "[tick]");
    rig
}

/// Each collection error, as its source and text.
fn errors(rig: &mut Rig, cluster: &str) -> Vec<String> {
    rig.wait_until(rig.clock + 5 * SECOND);
    let report = report::present(rig.engine.cluster(cluster).unwrap()).unwrap();
    let errors = report.evidence_inventory.collection_errors.iter();
    let with_state = errors.inspect(|error| {
        assert!(error.source == Source::ToolStatus || source_state(&report, error.source) == SourceState::Partial)
    });
    with_state.map(|error| format!("{}: {}", error.source, error.excerpt.as_deref().unwrap_or_default())).collect()
}

fn sample(cluster: &str, value: &str) -> String {
    format!("queue_length{{cluster=\"{cluster}\",job=\"tikv\",instance=\"tikv-1\"}} {value} {}\n", START + 3 * MINUTE)
}

#[test]
fn a_bad_message_on_a_topic_makes_the_source_of_its_cluster_partial() {
    let (header, none) = (origin("tikv-1"), Origin::default());
    let adapter =
        r#"{"timestamp":"x","value":"1","name":"queue_length","labels":{"cluster":"prod","instance":"tikv-1"}}"#;
    let cases: [(&str, &Origin, Vec<u8>, &str, &str); 9] = [
        ("in.metrics", &header, b"\x1f\x8b\x08 cut".into(), "metrics", "gzip"),
        ("in.metrics", &header, b"<html>502 Bad Gateway</html>".into(), "metrics", "expected a line"),
        ("in", &header, b"\xff\x00\x9c\x01".into(), "metrics", "expected a line"),
        ("in.logs", &header, br#"{"message": "[2026/05/21 10:0"#.into(), "logs", "JSON"),
        ("in.metrics", &header, b"[2026/05/21 10:02:00.000 +00:00] [ERR".into(), "logs", "lacks its"),
        ("in.logs", &header, br#"{"event": "backup"}"#.into(), "events", "`time` is missing"),
        ("in", &none, adapter.into(), "metrics", "time is missing"),
        (
            "in",
            &none,
            br#"{"cluster":"prod","instance":"tikv-1","message":"[2026/05/21 99"}"#.into(),
            "logs",
            "lacks its",
        ),
        ("in", &none, sample("prod", "much").into(), "metrics", ""),
    ];
    for (topic, headers, body, source, cause) in cases {
        let mut rig = running();
        // Only a first line that is surely a sample makes a text one of samples.
        let before = if cause.is_empty() { &b"# TYPE queue_length gauge\n"[..] } else { b"" };
        rig.produce(topic, headers, [before, &body].concat());
        let (found, counted) = (
            errors(&mut rig, "prod"),
            format!("{source}: items or messages of {source} from tikv-1 that could not be read: 1;"),
        );
        assert!(
            matches!(&found[..], [error] if error.starts_with(&counted) && error.contains(cause)),
            "{found:?} for {cause}"
        );
        assert!(rig.reports.last().unwrap().to_json().contains("could not be read"), "it is published at once");
    }
}

#[test]
fn a_bad_item_counts_for_the_cluster_that_it_names_or_else_for_those_beside_it() {
    for is_topic in [false, true] {
        let mut rig = running();
        for batch in rig.journal.clone() {
            if let Entry::Batch(batch) = batch {
                rig.apply(Entry::Batch(sigtag_proto::Batch { cluster: "other".into(), ..batch }));
            }
        }
        let send = |rig: &mut Rig, body: String| match is_topic {
            true => rig.produce("in", &Origin::default(), body),
            false => rig.post(&Origin::default(), body),
        };
        send(&mut rig, sample("other", "1") + "unread_metric much 1\n" + &sample("prod", "much"));
        assert_eq!((errors(&mut rig, "prod").len(), errors(&mut rig, "other")), (1, vec![]));

        send(&mut rig, sample("other", "1") + "queue_length{cut\n");
        assert!(
            errors(&mut rig, "prod")[0].contains("read: 1;") && errors(&mut rig, "other")[0].starts_with("metrics: ")
        );
    }
}

#[test]
fn a_request_of_which_nothing_was_taken_is_refused_and_counts_in_no_report() {
    let mut rig = running();
    rig.post(&origin("tikv-1"), "no telemetry");
    assert_eq!(errors(&mut rig, "prod"), [""; 0]);
    rig.post(&origin("tikv-1"), log_line(rig.clock, "INFO", "[tick]") + "no telemetry");
    assert!(errors(&mut rig, "prod")[0].starts_with("logs: items or messages of logs from tikv-1"));
}

#[test]
fn a_cluster_whose_messages_are_all_bad_gets_a_report() {
    let mut rig = Rig::new();
    rig.produce("in.metrics", &origin("tikv-1"), "no telemetry");
    rig.wait_until(START + 2 * MINUTE);
    assert_eq!(source_state(rig.reports.last().unwrap(), Source::Metrics), SourceState::Partial);
}

#[test]
fn samples_past_the_limit_on_replicas_are_counted() {
    let (mut rig, points) = (running(), during(&scrapes(4, |_, _| false), 3, 4));
    for replica in 0..16 {
        let batches = rig.route(&points[..1], &[("replica", &replica.to_string())], &Feed::Direct, None);
        batches.into_iter().for_each(|batch| rig.apply(Entry::Batch(batch)));
    }
    assert!(
        errors(&mut rig, "prod")[0]
            .starts_with("metrics: 1 sample went past the limit on a cluster's Prometheus replicas")
    );
}

#[test]
fn traces_tables_and_start_scripts_with_one_line_in_each_message_are_no_loss() {
    let unordered = "starting tidb-server ...\n/tidb-server --store=tikv\n\ngoroutine 1 [running]:\nmain.main()\n\t/src/main.go:5 +0x1d\n\
        net/http.(*conn).serve(0xc000130000, {0x5f3a1c2, 0x16})\npanic({0x52d0, 0xc000})\ncreated by main.run in goroutine 1\n\
        golang.org/x/sync/errgroup.(*Group).Go.func1()\n...additional frames elided...\nrax    0xca\nexit status 2\n\
        stack backtrace:\n   0: rust_begin_unwind\nnote: run with `RUST_BACKTRACE=1` environment variable to display a backtrace\n";
    let table = "[2026/05/21 10:02:00.000 +00:00][7][INFO] [db/db_impl.cc:1004] ------- DUMPING STATS -------\n** DB Stats **\n\
        Uptime(secs): 600.0 total, 600.0 interval\nLevel    Files   Size\n";
    let mut rig = running();
    [unordered, table].concat().lines().for_each(|line| rig.produce("in.logs", &origin("tikv-1"), line));
    let banner = r#"{"timestamp": "2026-05-21T10:02:00Z", "message": "any banner"}"#;
    let blank = r#"{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"observedTimeUnixNano":"1779357720000000000","body":{"stringValue":""}}]}]}]}"#;
    [banner, blank].into_iter().for_each(|body| rig.produce("in.logs", &origin("tikv-2"), body));
    assert_eq!(errors(&mut rig, "prod"), [""; 0]);

    rig.wait_until(rig.clock + 10 * SECOND);
    rig.produce("in.logs", &origin("tikv-1"), "no telemetry");
    assert_eq!(errors(&mut rig, "prod").len(), 1, "the table has ended");
}

#[test]
fn a_bad_line_of_a_mixed_request_counts_for_the_source_that_it_most_likely_had() {
    let (samples, log) = (sample("prod", "1"), log_line(START + 3 * MINUTE, "INFO", "[tick]"));
    let event = format!("{{\"time\": {}, \"event\": \"backup\"}}\n", START + 3 * MINUTE);
    for (parts, source) in [
        (["garbage\n", &samples, &log, &event], "logs"),
        ([&samples, &log, &event, "garbage\n"], "logs"),
        (["garbage\n", &samples, &event, ""], "metrics"),
        ([&log, "queue_length{job=\"ti\n", &event, ""], "metrics"),
        ([&samples, &log, &event, "{\"broken\n"], "events"),
    ] {
        let mut rig = running();
        rig.post(&origin("tikv-1"), parts.concat());
        let found = errors(&mut rig, "prod");
        assert!(matches!(&found[..], [error] if error.starts_with(source)), "{found:?} for {parts:?}");
    }
}
