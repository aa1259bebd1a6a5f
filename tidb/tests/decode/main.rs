//! TiDB's logs and JSON objects, and the envelopes that carry them.

mod fuzz;
mod json;
mod lines;
mod pieces;
mod real;
mod torn;

use sigtag_formats::log_fields::LogFields;
use sigtag_formats::redact::{self, TextKind};
use sigtag_proto::{BACKOFF_TYPES, Collected, Component, LogLine, Millis, Origin, Payload, Record, Sink};
use sigtag_tidb::{PD, SLOW_QUERY, TIDB, TIKV, TOP_SQL, options, vocabulary};

/// Decodes lines of text, and one JSON value a line.
fn decode(text: impl AsRef<[u8]>) -> Collected {
    let (mut decoder, mut sink) = (sigtag_tidb::decoder(options()), Collected::default());
    let decoder = decoder.text();
    for line in text.as_ref().split(|byte| *byte == b'\n') {
        let outcome = if line.starts_with(b"{") {
            decoder.json(line, &mut sink)
        } else {
            decoder.line(line, &Origin::default(), &mut sink)
        };
        outcome.unwrap_or_else(|rejection| sink.reject(rejection));
    }
    decoder.finish(&mut sink);
    sink
}

#[track_caller]
fn clean(text: impl AsRef<[u8]>) -> Collected {
    let sink = decode(text);
    assert_eq!(sink.rejections, []);
    sink
}

fn at(time: &str) -> Millis {
    time.parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

fn origin(cluster: &str, component: Component, instance: &str) -> Origin {
    let named = |name: &str| (!name.is_empty()).then(|| name.to_owned());
    Origin { cluster: named(cluster), component: Some(component), instance: named(instance) }
}

fn records(sink: &Collected) -> impl Iterator<Item = &Record> {
    sink.records
        .iter()
        .filter_map(|(_, _, payload)| if let Payload::Record(record) = payload { Some(&**record) } else { None })
}

fn slow_queries(sink: &Collected) -> Vec<&Record> {
    records(sink).filter(|record| record.source == SLOW_QUERY).collect()
}

fn redacted(record: Record) -> Record {
    let Payload::Record(record) = redact::payload(record.into(), TextKind::Sql, vocabulary()) else { unreachable!() };
    *record
}

fn excerpt(line: &LogLine<'_>) -> String {
    vocabulary().log_line(vocabulary().message(&line.message), line)
}

fn has_failed(query: &Record) -> bool {
    query.labels.get("failed") == Some("1")
}

/// A plan as the slow log encodes it.
fn packed(plan: &[u8]) -> String {
    use base64::Engine;
    base64::engine::general_purpose::STANDARD.encode(snap::raw::Encoder::new().compress_vec(plan).unwrap())
}

fn slow_entry() -> String {
    let plan = "0\t31_7\t0\t10\tdata:Selection_6\t3\ttime:2s\tN/A\tN/A\n\
        1\t43_5\t1_0\t10000\ttable:orders, keep order:false, stats:pseudo\t900000\t\tN/A\tN/A\n";
    format!(
        "# Time: 2026-05-21T10:00:03.238605+08:00
# Txn_start_ts: 465909335515463688
# User@Host: app[app] @ 10.0.0.9 [10.0.0.9]
# Conn_ID: 77
# Session_alias: Phone: 5550100
# Query_time: 2.5
# Cop_time: 2.4 Backoff_types: [regionMiss txnLock regionMiss] Wait_time: 0 Total_keys: 4100000
# DB: shop
# Digest: {}
# Cop_proc_avg: 0.5 Cop_proc_addr: 10.0.0.1:20160
# Cop_backoff_tikvRPC_total_times: 2
# Succ: true
# Plan: tidb_decode_plan('{}')
use shop;
delete from orders
where created < '2020-01-01';",
        "ab".repeat(32),
        packed(plan.as_bytes())
    )
}
