//! Seeded mutation of valid input: no parser panics, and what it yields can be redacted.

use fastrand::Rng;
use serde_json::Value;
use sigtag_formats::json::{Json, Tape};
use sigtag_formats::spelling::{number, snake_case};
use sigtag_tidb::plan;

use super::*;

const PIECES: [&str; 22] = [
    "\"",
    "\\",
    "[",
    "]",
    "{",
    "}",
    ",",
    ":",
    "=",
    " ",
    "\n",
    "\t",
    "'",
    "`",
    "é",
    "😀",
    "\\u",
    "\\ud83d",
    "null",
    "-",
    "1e999",
    "99999999999999999999",
];

fn mutated(seed: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..8));
        let piece = match random.u8(..8) {
            0 => vec![random.u8(..)],
            1 => bytes[start..end].repeat(3),
            2 => Vec::new(),
            3 if random.u8(..4) == 0 => return bytes[..start].to_vec(),
            _ => PIECES[random.usize(..PIECES.len())].into(),
        };
        bytes.splice(start..end, piece);
    }
    bytes
}

fn assert_safe(text: &str, limit: usize) {
    assert!(text.len() <= limit && !text.contains(char::is_control), "{text:?}");
}

#[test]
fn mutated_input_never_panics_and_redacts_to_bounded_text() {
    let lines = [
        r#"[2024/07/29 22:09:42.443 +00:00] [WARN] [a.go:1] ["can't \"x\" key={tableID=1, handle=2}"] [sql="select 'a', `b` /* c */ from t"] [err="Table 't' a@b.c"]"#,
        "[2026/05/21 10:00:00.000 +00:00][14][WARN] Stalling writes\n2026/05/21-10:00:01.500000 7f8a [WARN] x",
        "2026-05-21T10:05:00.123Z stderr F panic: x\n[Thu May 21 10:00:00 2026] Out of memory: Killed process 4 (pd-server)",
    ];
    let objects = json::samples().into_iter().map(|sample| sample.to_string());
    let mut random = Rng::with_seed(1);
    for seed in objects.chain(lines.map(String::from)).chain([slow_entry()]) {
        let mut yielded = 0;
        for _ in 0..3000 {
            let input = mutated(seed.as_bytes(), &mut random);
            let sink = decode(&input);
            yielded += sink.logs.len() + sink.records.len();
            sink.logs.iter().for_each(|(_, line)| assert_safe(&excerpt(line), redact::MAX_EXCERPT));
            for (_, _, payload) in sink.records {
                if let Payload::Record(record) = redact::payload(payload, TextKind::Sql, vocabulary()) {
                    assert_safe(&record.excerpt, redact::MAX_STATEMENT);
                }
            }
            let text = String::from_utf8_lossy(&input[..input.len().min(40)]);
            assert!(number(&text).is_none_or(f64::is_finite) && snake_case(&text).is_ascii());
        }
        assert!(yielded > 100, "the mutations leave too little of {seed}");
    }
}

#[test]
fn mutated_plans_never_panic() {
    let text = b"0\t31_7\t0\t10\tdata:Selection_6\t3\n1\t43_5\t1_0\t1e4\ttable:t, range:[\"a\",+inf]\t9\n";
    let binary = b"\x0a\x1a\x0a\x06Sort_5\x12\x10\x0a\x01T\x38\x02\x40\x02\x4a\x07\x0a\x05\x12\x03abc\x18\x01";
    let mut random = Rng::with_seed(2);
    for (function, seed) in [("tidb_decode_plan", &text[..]), ("tidb_decode_binary_plan", binary)] {
        let decoded = |plan: &[u8]| plan::decode(&format!("{function}('{}')", packed(plan))).unwrap_or_default();
        assert_eq!(decoded(seed).len(), 2);
        for _ in 0..5000 {
            let query = redacted(Record { plan: decoded(&mutated(seed, &mut random)), ..Record::new(SLOW_QUERY) });
            query.plan.iter().for_each(|step| assert_safe(&step.info, redact::MAX_EXCERPT));
        }
    }
}

fn assert_same(ours: Json<'_>, theirs: &Value) {
    assert_eq!(&serde_json::from_str::<Value>(ours.raw()).unwrap(), theirs);
    match theirs {
        Value::String(text) => assert_eq!(&ours.text(), text),
        Value::Array(items) => {
            assert_eq!(ours.items().count(), items.len());
            ours.items().zip(items).for_each(|(ours, theirs)| assert_same(ours, theirs));
        }
        _ => ours.members().for_each(|(_, value)| assert_same(value, &serde_json::from_str(value.raw()).unwrap())),
    }
}

#[test]
fn whatever_serde_reads_as_json_we_read_alike() {
    let (mut random, mut tape, mut compared) = (Rng::with_seed(3), Tape::default(), 0);
    for seed in json::samples().iter().map(|sample| format!(r#"[{sample:#}, "\ud83d\ude00\u00e9\/\b\f"]"#)) {
        for _ in 0..500 {
            let text = String::from_utf8_lossy(&mutated(seed.as_bytes(), &mut random)).into_owned();
            if let Ok(theirs) = serde_json::from_str::<Value>(&text) {
                assert_same(tape.parse(&text).unwrap().root(), &theirs);
                compared += 1;
            }
        }
    }
    assert!(compared > 300);
}
