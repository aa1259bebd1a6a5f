//! The general JSON form, under a catalogue that is not TiDB's.

use std::sync::Arc;

use serde_json::{Value, json};
use sigtag_formats::decode::{Format, Options};
use sigtag_proto::{Collected, Component, ComponentSpec, Labels, Origin, Payload, Record, Rejection, Source};

use crate::TEN;

const POSTGRES: Component = Component::declared("postgres");
const STATEMENT: Source = Source::declared("statement");

fn read_under(sources: &[Source], object: &Value) -> Result<Collected, Rejection> {
    let components = Arc::new([(POSTGRES, ComponentSpec::default())].into_iter().collect());
    let (mut decoder, mut sink) =
        (sigtag_tidb::decoder(Options::new(components, sources.to_vec())), Collected::default());
    decoder.message(Format::Detect, object.to_string().as_bytes(), &mut sink).map(|()| sink)
}

fn read(object: &Value) -> Result<Collected, Rejection> {
    read_under(&[Source::Logs, STATEMENT, Source::declared("vacuum"), Source::Events], object)
}

pub fn statement() -> Value {
    json!({"record": "statement", "time": "2026-05-21T10:00:00Z", "cluster": "shop", "instance": "db-1",
        "component": "postgres", "name": "LockWait", "subject": 4711, "variant": "v2", "peer": "db-2:5432",
        "numbers": {"wait_time": 2.5, "rows": "7"}, "labels": {"db": "shop", "failed": true, "retried": false},
        "text": "update t set a = 1"})
}

fn with(key: &str, value: Value) -> Value {
    let mut object = statement();
    object[key] = value;
    object
}

#[test]
fn every_member_is_read_and_only_the_kind_and_the_time_are_needed() {
    let origin = Origin { cluster: Some("shop".into()), component: Some(POSTGRES), instance: Some("db-1".into()) };
    let record = Record {
        name: "LockWait".into(),
        subject: "4711".into(),
        variant: "v2".into(),
        peer: "db-2:5432".into(),
        numbers: [("wait_time", 2.5), ("rows", 7.0)].into_iter().collect(),
        labels: Labels::new([("db", "shop"), ("failed", "true")]),
        excerpt: "update t set a = 1".into(),
        ..Record::new(STATEMENT)
    };
    assert_eq!(read(&statement()).unwrap().records, [(origin, TEN, record.into())]);
    let least = read(&json!({"record": "statement", "time": TEN})).unwrap();
    assert_eq!(least.records, [(Origin::default(), TEN, Record::new(STATEMENT).into())]);
}

#[test]
fn a_mistake_is_named() {
    let many: Value = (0..17).map(|number| (format!("l{number}"), "x")).collect();
    for (object, words) in [
        (with("record", json!("topsql")), "`record` must be one of statement, vacuum"),
        (with("record", json!("logs")), "`record` must be one of statement, vacuum"),
        (with("time", Value::Null), "`time` is missing"),
        (with("numbers", json!({"a": "many"})), "`numbers` must hold finite numbers"),
        (with("numbers", json!([1])), "`numbers` must be an object"),
        (with("labels", json!({"a": ["b"]})), "`labels` must be an object"),
        (with("numbers", json!({"p99": 1})), "the names in `numbers` must have only letters"),
        (with("labels", json!({"a-b": "c"})), "the names in `labels` must have only letters"),
        (with("message", json!("still waiting")), "belongs in `text`"),
        (with("labels", many), "more than the limit of 16"),
        (
            json!({"tool": "x", "time": TEN, "source": "topsql", "status": "ok"}),
            "one of logs, statement, vacuum, events",
        ),
    ] {
        let cause = read(&object).unwrap_err().cause;
        assert!(cause.contains(words), "{cause}");
    }
    assert!(read_under(&[Source::Logs], &statement()).unwrap_err().cause.contains("declares none"));
}

#[test]
fn a_member_called_record_changes_no_other_kind_of_object() {
    let metric = json!({"record": "statement", "name": "up", "timestamp": TEN, "value": 1});
    assert_eq!(read(&metric).unwrap().samples.len(), 1);
    let event = read(&with("event", json!("backup"))).unwrap().records.remove(0).2;
    assert!(matches!(event, Payload::Record(record) if record.source == Source::Events));
    let (origin, line) = read(&with("message", json!(crate::LOG_LINE))).unwrap().logs.remove(0);
    assert_eq!((origin.component, &*line.message), (Some(POSTGRES), "slow fdatasync"));
}

#[test]
fn a_component_of_another_catalogue_is_none() {
    assert_eq!(read(&with("component", json!("tikv"))).unwrap().records[0].0.component, None);
}
