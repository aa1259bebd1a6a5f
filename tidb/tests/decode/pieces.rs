//! The lines of a statement never pass for a log's, however the slow log is cut up.

use serde_json::{Value, json};
use sigtag_formats::decode::{FileHints, Format};
use sigtag_proto::{Outcome, Source};

use super::*;

const HEAD: &str = "# Time: 2026-05-21T10:00:00Z\n# Query_time: 2\n";
const FATAL: &str = "[2026/05/21 10:00:01.000 +00:00] [FATAL] [lib.rs:1] [panic]";
const PANIC: &str = "panic: runtime error: index out of range\n\ngoroutine 1 [running]:\nmain.main()";
const KILL: &str = "[Thu May 21 10:00:00 2026] Out of memory: Killed process 41 (tidb-server)";
const QUOTES: [(&str, &str); 4] = [("'", "'"), ("\"", "\""), ("/* ", "*/"), ("?) [arguments: (", ")]")];

fn send(body: &str) -> Collected {
    let mut sink = Collected::default();
    let outcome = sigtag_tidb::decoder(options()).message(Format::Lines, body.as_bytes(), &mut sink);
    sink.rejections.extend(outcome.err());
    // A start of the node would make a crash of an undated one.
    sink.logs.extend(sink.undated.drain(..).map(|(origin, line, _)| (origin, line)));
    sink
}

fn envelope(text: &str, source: &Value) -> String {
    let mut envelope = source.clone();
    (envelope["message"], envelope["timestamp"]) = (text.into(), 1779357601.into());
    envelope.to_string()
}

fn line_by_line(text: &str, source: &Value) -> String {
    text.lines().map(|line| envelope(line, source) + "\n").collect()
}

fn is_partial(sink: &Collected, source: Source) -> bool {
    sink.records.iter().any(|(.., payload)| {
        matches!(payload, Payload::ToolStatus(status) if status.source == source && status.outcome == Outcome::Partial)
    })
}

/// Each way to cut `text` in two between its lines.
fn halves(text: &str) -> impl Iterator<Item = [&str; 2]> {
    text.trim_end().match_indices('\n').map(|(feed, _)| text.split_at(feed + 1).into())
}

#[test]
fn an_entry_that_is_split_in_two_yields_no_log_line_and_is_reported() {
    for (opening, closing) in QUOTES {
        let statement = format!("insert into t values ({opening}retry;\n{FATAL}\n{PANIC}\n{KILL}\n{closing};\n");
        let text = format!("{HEAD}use shop;\n{statement}{HEAD}select 1;\n");
        for pieces in halves(&text) {
            for sinks in [pieces.map(send), pieces.map(|piece| send(&envelope(piece, &json!({}))))] {
                assert!(sinks.iter().all(|sink| sink.logs.is_empty()), "{pieces:#?}");
                let is_told = sinks.iter().any(|sink| is_partial(sink, SLOW_QUERY) || !sink.rejections.is_empty());
                assert!(is_told || pieces[1].starts_with("# Time"), "{pieces:#?}");
            }
        }
    }
}

#[test]
fn a_crash_in_a_literal_is_none_when_it_is_shipped_line_by_line() {
    let text = format!("{HEAD}insert into t values ('retry;\n{PANIC}\n{KILL}\n', 5);\n");
    for source in [json!({}), json!({"file": "/var/log/queries.log"})] {
        for piece in halves(&text).flatten() {
            assert_eq!(send(&line_by_line(piece, &source)).logs, [], "{piece}");
        }
    }
}

#[test]
fn no_piece_of_a_named_slow_log_yields_a_log_line() {
    let text = format!("{HEAD}insert into t values ('\n{FATAL}\n{PANIC}\n{KILL}\n');");
    let sources = [
        json!({"host": "db1", "file": "/tidb-deploy/tidb-4000/log/tidb_slow_query.log"}),
        json!({"log": {"file": {"path": "/logs/tidb-slow-2026-05-21T10-00-00.000.log"}}}),
        json!({"path": "/var/log/pods/prod_main-tidb-0_9f/slowlog/0.log"}),
        json!({"kubernetes": {"pod_name": "main-tidb-0", "container_name": "slowlog"}}),
    ];
    for line in text.lines() {
        let loki =
            json!({"streams": [{"stream": {"container": "slowlog"}, "values": [["1779357601000000000", line]]}]});
        let file = json!([{"key": "log.file.name", "value": {"stringValue": "tidb-slow.log"}}]);
        let record = json!({"timeUnixNano": "1779357601000000000", "body": {"stringValue": line}, "attributes": file});
        let otlp = json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]});
        for body in sources.iter().map(|source| envelope(line, source)).chain([loki.to_string(), otlp.to_string()]) {
            let sink = send(&body);
            assert!(sink.logs.is_empty() && !is_partial(&sink, Source::Logs), "{body}");
        }
    }
}

#[test]
fn a_file_is_a_slow_log_by_its_name_unless_it_holds_only_log_lines() {
    let logs = |name: &str, text: &str| {
        let (hints, mut sink) =
            (FileHints { stream: sigtag_tidb::stream(None, name), ..FileHints::default() }, Collected::default());
        sigtag_tidb::decoder(options()).file_with(text.as_bytes(), &hints, &mut sink).unwrap();
        sink.logs.len()
    };
    let text = format!("{FATAL}\n{PANIC}\n{HEAD}select 1;\n");
    assert_eq!([logs("tidb_slow_query.log", &text), logs("tidb.log", &text), logs("tikv-slow.log", FATAL)], [0, 2, 1]);
}

#[test]
fn a_literal_of_any_length_belongs_to_its_statement() {
    let inside = format!("{FATAL}\n{PANIC}\n").repeat(5000);
    let ends = QUOTES.map(|(opening, closing)| (opening, format!("{closing};")));
    for (opening, end) in ends.into_iter().chain([("'", "cut by the server(len:9999999);".into())]) {
        for inside in [&inside, &inside[..=FATAL.len()]] {
            let sink = send(&format!("{HEAD}insert into t values ({opening}\n{inside}{end}\n{FATAL}\n"));
            assert_eq!((sink.logs.len(), slow_queries(&sink).len(), sink.records.len()), (1, 1, 1), "{opening}{end}");
        }
    }
    let with_entries = format!("{HEAD}select 1;\n{FATAL}\n").repeat(5000);
    assert_eq!(send(&format!("{HEAD}insert into t values ('\n{with_entries}');\n")).logs, []);
}

#[test]
fn after_a_quote_that_never_closes_entries_are_read_and_the_logs_are_partial() {
    for entries in [2, 9000] {
        let sink = send(&format!("{HEAD}select /* cut\n{FATAL}\n{}", format!("{HEAD}select 1;\n").repeat(entries)));
        assert_eq!((sink.logs.len(), slow_queries(&sink).len()), (0, entries));
        assert!(is_partial(&sink, Source::Logs) && is_partial(&sink, SLOW_QUERY));
    }
}

#[test]
fn a_panic_is_known_by_its_wording_its_stack_or_its_source() {
    let unnamed = json!({});
    for (text, source) in [
        ("panic: runtime error: slice bounds out of range", &unnamed),
        ("panic: boom\n\ngoroutine 7 [running]:", &unnamed),
        ("thread 'main' panicked at src/main.rs:2:5:", &unnamed),
        ("panic: boom", &json!({"stream": "stderr"})),
        ("panic: boom", &json!({"component": "pd"})),
        ("panic: cannot run select 1;", &json!({"file": "/log/tidb_stderr.log"})),
        ("panic: boom", &json!({"kubernetes": {"pod_name": "main-tidb-0", "container_name": "tidb"}})),
    ] {
        assert_eq!(send(&line_by_line(text, source)).logs.len(), 1, "{text} from {source}");
    }
    let lone = send(&envelope("panic: no account", &unnamed));
    assert!(lone.logs.is_empty() && is_partial(&lone, Source::Logs));
}

#[test]
fn a_nodes_log_is_read_between_the_lines_of_its_slow_log() {
    let [slow, log] = ["tidb_slow_query.log", "tidb.log"].map(|file| json!({"host": "db1", "file": file}));
    let parts = [line_by_line(&format!("{HEAD}select 'a"), &slow), line_by_line(FATAL, &log), envelope("';", &slow)];
    let sink = send(&parts.concat());
    assert_eq!((sink.logs.len(), &*slow_queries(&sink)[0].excerpt), (1, "select 'a\n';"));
}
