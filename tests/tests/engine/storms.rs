//! A storm of records hides no rare one, changes no count, and takes little room.

use sigtag_proto::{Millis, Source, SourceState, Window};
use sigtag_tests::*;

/// Words that redaction and templates keep, and that differ for each number.
fn words(number: Millis) -> String {
    let known = ["read ", "write ", "send ", "open ", "close ", "store ", "region ", "peer ", "lock ", "disk "];
    number.to_string().bytes().map(|digit| known[usize::from(digit - b'0')]).collect()
}

/// A TiKV panics, and then `nodes` nodes log 30,000 errors in that minute.
fn panic_and_storm(nodes: Millis, message: fn(Millis) -> String) -> Rig {
    let mut rig = Rig::with(tidb(), live());
    rig.wait_until(START + 50 * SECOND);
    rig.write("tikv-0", &log_line(START + SECOND, "FATAL", r#"["index out of bounds"]"#));
    for node in 0..nodes {
        let numbers = (node..30_000).step_by(nodes as usize);
        let lines = numbers.map(|number| log_line(START + 2 * SECOND + number, "ERROR", &message(number)));
        rig.write(&format!("tikv-{node}"), &lines.collect::<String>());
    }
    rig.wait_until(START + 3 * MINUTE);
    rig
}

#[test]
fn a_panic_is_tagged_whatever_storm_follows_it_and_every_line_is_counted() {
    let messages: [fn(Millis) -> String; 2] =
        [|number| format!(r#"["send failed"] [conn={number}]"#), |number| format!(r#"["{}failed"]"#, words(number))];
    for (nodes, is_varied) in [(1, false), (1, true), (100, true)] {
        let rig = panic_and_storm(nodes, messages[usize::from(is_varied)]);
        let report = rig.reports.iter().find(|report| tag(report, "tikv_panic").is_some()).expect("the panic");
        assert_eq!(source_state(report, Source::Logs), SourceState::Available);
        assert_eq!(rig.count(Source::Logs), 30_001);
        let rows = rig.rows(Source::Logs);
        assert!(rows.len() <= 5000, "{} rows", rows.len());
        assert_eq!(rows.iter().any(|row| row.is_mixed()), is_varied);
        assert!(rows[0].count() == 1 && rows[0].record.excerpt.contains("index out of bounds"));
    }
}

const WAITS: &str = "
records:
  wait: {about: A wait, text: prose, subject: job, numbers: [took, rows], weight: took, capacity: CAPACITY}
signals:
  all: {records: {from: wait, take: count}}
  long: {records: {from: wait, at_least: {took: 5}, take: count}}
  locks: {by: cluster, records: {from: wait, named: ['lock*'], take: count}}
  total: {records: {from: wait, field: took, take: sum}}
  worst: {records: {from: wait, field: took, per: rows, take: max}}
  usual: {records: {from: wait, field: took, take: p99}}
  share: {by: job, records: {from: wait, field: took, take: share}}
tags:
  unjudged: {symptom: missing, fact: input_unjudged}
";

fn waits(capacity: usize) -> Rig {
    Rig::with(manifest(&WAITS.replace("CAPACITY", &capacity.to_string())), live())
}

fn wait(time: Millis, node: &str, name: &str, job: &str, (took, rows): (u32, u32)) -> String {
    let what = format!(r#""instance": "{node}", "name": "{name}", "subject": "{job}""#);
    let numbers = format!(r#"{{"took": {took}, "rows": {rows}}}"#);
    format!("{{\"record\": \"wait\", \"time\": \"{}\", {what}, \"numbers\": {numbers}}}\n", at(time))
}

fn values(rig: &Rig, signal: &str, subject: &str) -> Vec<f64> {
    let (cluster, window) = (rig.cluster(), Window::new(at(START), at(rig.clock)));
    let values = cluster.signals.get(signal).unwrap().detector.values(cluster.calendar(), subject, window);
    values.into_iter().map(|(_, value)| value).collect()
}

#[test]
fn signals_are_what_they_would_be_with_room_for_every_record() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut tight, mut roomy, jobs) = (waits(200), waits(1_000_000), [3, 40, 5000][seed as usize % 3]);
        for time in (START..START + 12 * MINUTE).step_by(20_000) {
            let record = |offset| {
                let job = if random.bool() { 0 } else { random.u32(..jobs) };
                let name = format!("{}_{}", ["lock", "disk"][random.usize(..2)], random.u32(..jobs));
                let (node, numbers) = (format!("n{}", random.u32(..3)), (random.u32(1..9), random.u32(1..1000)));
                wait(time - offset, &node, &name, &format!("j{job}"), numbers)
            };
            let request: String = (0..150).map(record).collect();
            for rig in [&mut tight, &mut roomy] {
                rig.wait_until(time);
                rig.write("n0", &request);
            }
            if random.usize(..8) == 0 {
                tight.restart();
            }
        }
        assert!(tight.rows(Source::declared("wait")).len() <= 600, "seed {seed}");
        let exact = ["all", "long", "total", "worst"].map(|signal| (signal, "n1", 1e-6));
        for (signal, subject, error) in
            [("locks", "", 0.0), ("usual", "n2", 0.01), ("share", "j0", 1e-6)].into_iter().chain(exact)
        {
            let (found, expected) = (values(&tight, signal, subject), values(&roomy, signal, subject));
            let is_close = found.iter().zip(&expected).all(|(found, right)| (found - right).abs() <= error * right);
            assert!(
                expected.len() >= 10 && found.len() == expected.len() && is_close,
                "seed {seed}, {signal}: {found:?} {expected:?}"
            );
        }
    }
}

#[test]
fn an_open_step_takes_no_more_room_as_a_storm_goes_on() {
    let mut rig = waits(200);
    let mut size_after = |numbers: std::ops::Range<Millis>| {
        let record = |number| wait(START - number, "n0", "lock", &format!("{number:0>60}"), (1, 1));
        rig.write("n0", &numbers.map(record).collect::<String>());
        rig.engine.checkpoint().len()
    };
    let (before, after) = (size_after(0..1000), size_after(1000..11_000));
    // What grows is the ids by which a resend is recognised, until they reach their own bound.
    assert!(after - before < 10_000 * 16, "{before} to {after}");
}

#[test]
fn past_the_most_nodes_in_a_step_the_rare_record_stays_and_the_rest_is_reported() {
    let mut rig = waits(200);
    let storm = (0..52_000).map(|node| wait(START, &format!("n{node}"), "disk", "j", (1, 1)));
    rig.write("n0", &storm.chain([wait(START, "n0", "lock", "j", (1, 1))]).collect::<String>());
    rig.wait_until(START + 2 * MINUTE);
    assert_eq!(values(&rig, "locks", "")[0], 1.0);
    assert!(tag(&rig.present(), "unjudged").is_some());
}
