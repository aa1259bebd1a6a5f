//! Lines that lost a part, and values that look like lines.

use sigtag_proto::{Level, Source};

use super::*;

const INFO: &str = r#"[2026/05/21 10:00:00.000 +00:00] [INFO] [a.go:1] ["tick tock"] [store=4] [sql="select \"a\""]"#;
const FATAL: &str = r#"[2026/05/21 10:00:01.000 +00:00] [FATAL] [lib.rs:1] ["out of bounds"] [thread=apply-1]"#;
const BARE_FATAL: &str = "[2026/05/21 10:00:01.000 +00:00] [FATAL] [lib.rs:1] [boom]";

fn crashes(sink: &Collected) -> Vec<&str> {
    sink.logs.iter().filter(|(_, line)| line.level == Level::Fatal).map(|(_, line)| &*line.message).collect()
}

fn has_lost_a_line(sink: &Collected) -> bool {
    matches!(&sink.rejections[..], [loss] if loss.item.as_ref().is_some_and(|item| item.source == Some(Source::Logs)))
}

#[test]
fn a_line_that_runs_into_the_next_is_a_loss_wherever_it_broke_off() {
    for (length, next) in (1..=INFO.len()).flat_map(|length| [(length, FATAL), (length, BARE_FATAL)]) {
        let text = [&INFO[..length], next].concat();
        assert!(has_lost_a_line(&decode(&text)), "{text}");
    }
    let rocksdb = "2026/05/21-10:00:00.000000 7f00 flush sta2026/05/21-10:00:01.000000 7f00 [FATAL] Corruption";
    assert!(has_lost_a_line(&decode(rocksdb)));
}

#[test]
fn the_next_line_is_read_where_it_cannot_be_a_value() {
    for end in ["10:00", "[IN", "a.go", "tick to", "tock\"]", "[store=4] ", "sel", "select \\"] {
        let text = [&INFO[..INFO.find(end).unwrap() + end.len()], FATAL].concat();
        assert_eq!(crashes(&decode(&text)), ["out of bounds"], "{text}");
    }
}

#[test]
fn a_value_that_looks_like_a_line_is_no_crash_wherever_its_line_is_cut() {
    let opening = BARE_FATAL.strip_suffix("boom]").unwrap();
    for fake in [FATAL, BARE_FATAL, opening, &format!("\"] {BARE_FATAL}"), &format!("\\\"] {FATAL}")] {
        let quoted = serde_json::Value::from(fake).to_string();
        for rest in
            [format!("[{quoted}] [a=\"]\"]"), format!("[m] [sql={quoted}] [a=\"]\"]"), format!("[m] [{quoted}=1]")]
        {
            let line = format!("[2026/05/21 10:00:00.000 +00:00] [INFO] [a.go:1] {rest}");
            assert_eq!(clean(&line).logs.len(), 1);
            for length in 1..=line.len() {
                assert_eq!(crashes(&decode(&line[..length])), [""; 0], "{}", &line[..length]);
            }
        }
    }
    for unquoted in [format!("{INFO} [a={BARE_FATAL}]"), format!("{INFO} [a=b {BARE_FATAL}")] {
        assert_eq!(crashes(&decode(&unquoted)), [""; 0], "{unquoted}");
    }
}

#[test]
fn a_line_without_its_beginning_is_a_loss_even_where_a_table_may_follow() {
    for lost in 1..=FATAL.find("[FATAL").unwrap() {
        let text = format!("[2026/05/21 10:00:00.000 +00:00][7][INFO] DUMPING STATS\n{}", &FATAL[lost..]);
        assert!(has_lost_a_line(&decode(&text)), "{text}");
    }
}
