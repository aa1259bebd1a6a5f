//! Telling a file's format, and reading past its faults.

use sigtag_formats::decode::FileFault;
use sigtag_proto::Collected;

use crate::encode::{self, gzip};
use crate::{LOG_LINE, causes, decoder, file, lines};

fn adapter_line(number: usize) -> String {
    format!(r#"{{"timestamp":"2026-05-21T10:00:00Z","value":"{number}","name":"up","labels":{{"job":"tikv"}}}}"#)
}

#[test]
fn a_damaged_line_is_named_and_costs_no_other() {
    let whole = adapter_line(0);
    for cut in 1..whole.len() {
        let text =
            format!("{}\n{}\n{}\n\n{LOG_LINE}\n{}", adapter_line(1), &whole[..cut], adapter_line(2), adapter_line(3));
        let read = file(&text).unwrap();
        assert_eq!((read.samples.len(), read.logs.len()), (3, 1), "{text}");
        assert!(matches!(causes(&read)[..], [cause] if cause.starts_with("line 2: ")), "{text}: {:?}", causes(&read));
    }
}

#[test]
fn every_kind_of_line_ending_ends_a_line() {
    for ending in ["\n", "\r\n", "\r"] {
        assert_eq!(file([LOG_LINE; 3].join(ending)).unwrap().logs.len(), 3);
        assert_eq!(file(["up 1 1779357600000"; 3].join(ending)).unwrap().samples.len(), 3);
    }
}

#[test]
fn metrics_are_read_among_json_logs() {
    let log = r#"{"level":"INFO","time":"2026/05/21 10:00:00.000 +00:00","message":"ready","name":"a"}"#;
    for (name, _, body) in encode::messages(&encode::example()).into_iter().filter(|(.., body)| body.starts_with(b"{"))
    {
        let read = file([log.as_bytes(), log.as_bytes(), &body, log.as_bytes()].join(&b'\n')).unwrap();
        assert_eq!((read.samples.len(), read.logs.len(), read.rejections), (3, 3, vec![]), "{name}");
    }
}

#[test]
fn lines_and_documents_span_the_blocks_that_a_file_is_read_in() {
    let text: String = (1..=20_000)
        .map(|number| if number == 19_999 { "oops\n".into() } else { adapter_line(number) + "\r\n" })
        .collect();
    let read = file(gzip(text)).unwrap();
    assert_eq!(read.samples.len(), 19_999);
    assert!(matches!(causes(&read)[..], [cause] if cause.starts_with("line 19999: ")));

    let mut long = encode::example();
    long[0].1 = (0..30_000).map(|index| (crate::TEN + index, 1.0)).collect();
    for (name, _, body) in encode::messages(&long).into_iter().filter(|(name, ..)| name.ends_with("matrix")) {
        assert_eq!(file([&body[..], &body[..]].join(&b'\n')).unwrap().samples.len(), 60_002, "{name}");
    }
}

#[test]
fn a_saved_request_is_a_file_too() {
    let bodies = encode::messages(&encode::example());
    let expected = lines(&crate::message(bodies[0].1, &bodies[0].2).unwrap());
    for (name, _, body) in bodies {
        assert_eq!(file(body).map(|read| lines(&read)), Ok(expected.clone()), "{name}");
    }
}

#[test]
fn what_precedes_damaged_compression_is_kept() {
    let packed = gzip((0..5000).map(|number| adapter_line(number) + "\n").collect::<String>());
    let mut sink = Collected::default();
    let fault = decoder().file(&packed[..packed.len() / 4], &mut sink).unwrap_err();
    assert!(
        fault.rejection.cause.starts_with("the rest cannot be read") && sink.samples.len() > 500,
        "{fault}: {}",
        sink.samples.len()
    );
}

#[test]
fn a_file_without_records_says_what_was_expected_and_reports_no_lines() {
    let others: [&[u8]; 6] = [
        b"",
        b"user: tidb\nport: 22\n",
        b"{\n  \"log-level\": \"info\"\n}\n",
        b"name,size\na,1\n",
        b"\0\x01\x02",
        b"[]",
    ];
    for other in others {
        let mut sink = Collected::default();
        let fault = decoder().file(other, &mut sink).unwrap_err();
        assert!(
            ![FileFault::Damaged, FileFault::SavedError].contains(&fault.fault) && sink.rejections.is_empty(),
            "{fault}"
        );
    }
    let fault = decoder().file(&b"D1ag\x01\0\0\x02{}secret"[..], &mut Collected::default()).unwrap_err();
    assert!(fault.rejection.cause.contains("encrypted") && fault.fault == FileFault::Damaged);
}
