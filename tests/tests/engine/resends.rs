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
    rig.router.expect_messages();
    rig.wait_until(START + 6 * MINUTE);
    log.repeat(2).lines().for_each(|line| rig.write("tikv-0", line));
    settle(&mut rig);
    assert_eq!(events(&rig), ["stop", "planned_restart"]);
    assert_eq!(rig.count(Source::Logs) as usize, log.lines().count() - 1);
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
