//! What is sent twice counts once, and what was written twice counts twice.

use sigtag_proto::{Millis, Source};
use sigtag_tests::*;

/// Lets every step close.
fn settle(rig: &mut Rig) {
    rig.wait_until(rig.clock + 15 * MINUTE);
}

fn error(at: Millis) -> String {
    log_line(at, "ERROR", "[oops]")
}

/// An orderly restart, then errors of which some are equal to the millisecond.
fn restart_and_errors(random: &mut fastrand::Rng) -> Vec<String> {
    let mut lines = vec![
        log_line(START, "INFO", "[tick]"),
        log_line(START + MINUTE, "INFO", r#"["stopping server"]"#),
        log_line(START + 70 * SECOND, "INFO", r#"["Welcome to TiKV"]"#),
    ];
    lines.extend((0..30).map(|number| error(START + (80 + 7 * number) * SECOND).repeat(random.usize(1..4))));
    lines
}

fn events(rig: &Rig) -> Vec<&str> {
    rig.rows(Source::Events).iter().map(|event| event.record.name.as_str()).collect()
}

#[test]
fn a_log_counts_once_however_its_sender_goes_back_and_whenever_sigtag_restarts() {
    for seed in 0..30 {
        let (mut random, mut rig) = (fastrand::Rng::with_seed(seed), Rig::new());
        let (lines, mut next) = (restart_and_errors(&mut random), 0);
        rig.wait_until(START + 6 * MINUTE);
        while next < lines.len() {
            // It goes back to somewhere before the last line that it sent, or not at all.
            let start = if next > 1 && random.bool() { random.usize(..next - 1) } else { next };
            next = lines.len().min(next + random.usize(1..8));
            for _ in 0..random.usize(1..3) {
                rig.write("tikv-0", &lines[start..next].concat());
                rig.wait_until(rig.clock + random.i64(0..40) * SECOND);
                if random.usize(..5) == 0 {
                    rig.restart();
                }
            }
        }
        settle(&mut rig);
        assert_eq!(events(&rig), ["stop", "planned_restart"], "seed {seed}");
        assert_eq!(rig.count(Source::Logs) as usize, lines.concat().lines().count() - 1, "seed {seed}");
    }
}

#[test]
fn equal_lines_count_from_each_node_and_across_the_end_of_a_request() {
    let mut rig = Rig::new();
    let requests = [error(START - 2) + &error(START - 1).repeat(3), error(START - 1).repeat(2) + &error(START)];
    for node in ["tikv-0", "tikv-1"] {
        [0, 0, 1, 1, 0, 1].into_iter().for_each(|number| rig.write(node, &requests[number]));
    }
    // Redaction makes these two equal.
    for value in ["a", "b"] {
        rig.write("tikv-0", &log_line(START, "ERROR", &format!(r#"[oops] [sql="select '{value}'"]"#)));
    }
    settle(&mut rig);
    assert_eq!(rig.count(Source::Logs), 2 * 7 + 2);
}

#[test]
fn a_line_that_ends_one_request_and_begins_the_next_counts_once() {
    let mut rig = Rig::new();
    rig.write("tikv-0", &(error(START - 2) + &error(START - 1)));
    rig.write("tikv-0", &(error(START - 1) + &error(START)));
    settle(&mut rig);
    assert_eq!(rig.count(Source::Logs), 3);
}

#[test]
fn on_a_topic_with_one_line_in_each_message_repeats_count_and_a_resent_file_does_not() {
    let (log, mut rig) = (restart_and_errors(&mut fastrand::Rng::with_seed(1)).concat(), Rig::new());
    rig.wait_until(START + 6 * MINUTE);
    log.repeat(2).lines().for_each(|line| rig.produce("logs", &origin("tikv-0"), line));
    settle(&mut rig);
    assert_eq!(events(&rig), ["stop", "planned_restart"]);
    assert_eq!(rig.count(Source::Logs) as usize, log.lines().count() - 1);
}

#[test]
fn a_start_a_stop_or_a_panic_counts_once_in_any_order_of_resending() {
    let lines = [
        log_line(START, "INFO", "[tick]"),
        log_line(START + MINUTE, "INFO", r#"["stopping server"]"#),
        log_line(START + 70 * SECOND, "INFO", r#"["Welcome to TiKV"]"#),
        log_line(START + 3 * MINUTE, "FATAL", r#"["index out of bounds"]"#),
    ];
    let orders: [&[usize]; 3] = [&[0, 0, 1, 1, 2, 2, 3, 3], &[0, 1, 2, 1, 2, 3, 2, 3], &[0, 1, 2, 3, 3, 2, 1, 0]];
    for (order, way) in orders.into_iter().flat_map(|order| (0..5).map(move |way| (order, way))) {
        let (mut rig, node) = (Rig::new(), origin("tikv-0"));
        rig.wait_until(START + 4 * MINUTE);
        let sent = Vec::from_iter(order.iter().map(|line| lines[*line].as_str()));
        for line in sent.chunks(if way == 0 { sent.len() } else { 1 }).map(<[&str]>::concat) {
            if way <= 2 {
                rig.post(&node, line)
            } else {
                rig.produce("logs", &node, line)
            }
            rig.wait_until(rig.clock + if way % 2 == 0 { 2 * MINUTE } else { 0 });
        }
        settle(&mut rig);
        assert_eq!((events(&rig), rig.count(Source::Logs)), (vec!["stop", "planned_restart"], 3), "{order:?} {way}");
    }
}

#[test]
fn on_a_topic_a_line_that_comes_again_after_a_pause_was_resent() {
    let mut rig = Rig::new();
    for _ in 0..3 {
        rig.produce("logs", &origin("tikv-0"), log_line(START, "WARN", r#"["slow fdatasync"] [took=4s]"#));
        settle(&mut rig);
    }
    assert_eq!((rig.count(Source::Logs), rig.cluster().incidents.iter().count()), (1, 1));
}

#[test]
fn an_envelope_tells_a_resent_line_from_a_repeated_one() {
    let envelopes: [fn(usize) -> String; 4] = [
        |number| format!(r#""@timestamp": "2026-05-21T10:00:01.000Z", "log": {{"offset": {number}00}}"#),
        |number| format!(r#""timestamp": "2026-05-21T10:00:01Z", "file": "tikv.log", "offset": {number}00"#),
        |number| format!(r#""timestamp": "2026-05-21T10:00:01.00000{number}123Z""#),
        |number| format!(r#""@timestamp": 1779357601.00000{number}"#),
    ];
    for (shipper, envelope) in envelopes.into_iter().enumerate() {
        for order in [[1, 1, 2, 2, 3, 3], [1, 2, 3, 1, 2, 3], [1, 2, 1, 3, 3, 2]] {
            let mut rig = Rig::new();
            for number in order {
                let message = format!(r#"{{{}, "message": {:?}}}"#, envelope(number), error(START).trim_end());
                rig.produce("logs", &origin("tikv-0"), message);
            }
            settle(&mut rig);
            assert_eq!(rig.count(Source::Logs), 3, "shipper {shipper}, {order:?}");
        }
    }
}

#[test]
fn other_kinds_of_record_count_once_too() {
    let record = |kind| {
        let rest = r#""subject": "9f", "name": "backup", "numbers": {"cpu_ms": 5}"#;
        format!("{{\"record\": \"{kind}\", \"time\": \"{}\", {rest}}}\n", at(START))
    };
    let (request, mut rig) = (record("slow_query").repeat(2) + &record("topsql"), Rig::new());
    rig.write("tidb-0", &request);
    settle(&mut rig);
    rig.write("tidb-0", &request);
    rig.write("tidb-0", &record("topsql"));
    settle(&mut rig);
    assert_eq!(rig.count(Source::declared("slow_query")), 2);
    assert_eq!(rig.rows(Source::declared("topsql")).iter().map(|row| row.sum("cpu_ms")).sum::<f64>(), 5.0);
}
