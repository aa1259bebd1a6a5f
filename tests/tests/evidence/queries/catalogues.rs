//! Queries under a catalogue that is not TiDB's.

use std::sync::Arc;

use serde_json::json;
use sigtag_proto::{Component, Entry, Feed, Origin, Record, Sink, Source};
use sigtag_tagger::Manifest;
use sigtag_tests::{MINUTE, Rig, START, live, origin};

use super::{minutes, outcome, try_between, workspace_of};

const CATALOGUE: &str = "
components:
  db: {}
records:
  lock_wait: {about: A wait for a lock, text: prose, subject: table, numbers: [seconds]}
signals:
  waits: {by: table, records: {from: lock_wait, field: seconds, take: max}}
tags:
  blocked: {symptom: stall, opens_incident: true, when: [{signal: waits, above: 1, hold: 1}]}
";

/// A cluster in which a statement waits for a lock once a minute.
fn with_lock_waits(catalogue: &str) -> Rig {
    let mut rig = Rig::with(Arc::new(Manifest::from_files([("db.yaml", catalogue)]).unwrap()), live());
    let sender = Origin { component: Some(Component::declared("db")), ..origin("db-0") };
    for minute in 0..10 {
        rig.wait_until(START + minute * MINUTE);
        let wait = Record {
            subject: "orders".into(),
            numbers: [("seconds", 2.5)].into_iter().collect(),
            excerpt: "lock table orders".into(),
            ..Record::new(Source::declared("lock_wait"))
        };
        rig.router.intake(&sender).record(&Origin::default(), rig.clock, wait.into());
        for batch in rig.router.drain(&Feed::Direct, None, rig.clock) {
            rig.apply(Entry::Batch(batch));
        }
    }
    rig
}

#[test]
fn a_signal_of_any_declared_kind_resolves_to_its_records() {
    let rig = with_lock_waits(CATALOGUE);
    let answer = try_between(&rig.engine, (2, 5), "{evidence_ref: lock_wait/waits, limit: 1}").unwrap();
    let newest = json!({
        "at": "2026-05-21T10:05:00Z", "instance_id": "db-0", "component": "db", "name": null, "subject": "orders",
        "numbers": {"seconds": 2.5}, "excerpt": "lock table orders",
    });
    assert_eq!((&answer["status"], &answer["rows"], &answer["omitted"]), (&json!("ok"), &json!([newest]), &json!(3)));
    assert_eq!(workspace_of(&rig.engine, minutes(2, 5)).items["lock_wait/waits"].rows.len(), 4);

    for lacking in ["channel: workload_query", "channel: task_state"] {
        assert_eq!(outcome(&rig.engine, (2, 5), lacking), "partial_with_error channel_unavailable 0");
    }
}

#[test]
fn a_kind_with_a_weight_is_ranked_as_statements() {
    let rig = with_lock_waits(&CATALOGUE.replace("numbers: [seconds]", "numbers: [seconds], weight: seconds"));
    for query in ["evidence_ref: lock_wait/waits", "channel: workload_query"] {
        let row = &try_between(&rig.engine, (2, 5), query).unwrap()["rows"][0];
        assert!(row["sql_digest"] == "orders" && row["metric_name"] == "lock_wait_share" && row["value"] == 1, "{row}");
    }
}
