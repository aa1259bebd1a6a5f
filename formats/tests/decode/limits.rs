//! Input past a limit is refused under the limit's name.

use std::io::{self, Read};

use sigtag_formats::decode::{Decoder, FileError, Format, Limits, Options};
use sigtag_proto::{Collected, Reason};

use crate::encode::{self, gzip, snappy, zstd};
use crate::{LOG_LINE, histograms};

/// Checks that every fault is `name`, and gives what was read besides.
fn refused<E: Into<FileError>>(
    name: &str,
    limits: Limits,
    decode: impl FnOnce(&mut Decoder, &mut Collected) -> Result<(), E>,
) -> Collected {
    let mut sink = Collected::default();
    let whole = decode(&mut sigtag_tidb::decoder(Options { limits, ..sigtag_tidb::options() }), &mut sink).err();
    sink.rejections.extend(whole.map(|error| error.into().rejection));
    let is_named = sink.rejections.iter().all(|fault| fault.reason == Reason::OverLimit && fault.cause.contains(name));
    assert!(is_named && !sink.rejections.is_empty(), "{name}: {:?}", sink.rejections);
    sink
}

#[test]
fn bodies() {
    let limits = Limits { body_bytes: 8000, decompressed_bytes: 50_000, ..Limits::default() };
    refused("body_bytes", limits, |decoder, sink| decoder.message(Format::Lines, &[b' '; 8001], sink));
    let blank = [b' '; 50_001];
    for packed in [gzip(blank), zstd(blank), snappy(blank)] {
        for format in [Format::RemoteWrite1, Format::Detect] {
            refused("decompressed_bytes", limits, |decoder, sink| decoder.message(format, &packed, sink));
        }
    }
}

#[test]
fn labels_and_buckets() {
    let limits = Limits::default();
    for (_, format, body) in encode::messages(&encode::example()) {
        refused("labels_per_series", Limits { labels_per_series: 3, ..limits }, |decoder, sink| {
            decoder.message(format, &body, sink)
        });
        refused("label_bytes", Limits { label_bytes: 30, ..limits }, |decoder, sink| {
            decoder.message(format, &body, sink)
        });
    }
    for (format, body) in histograms::with_bounds() {
        refused("histogram_buckets", Limits { histogram_buckets: 1, ..limits }, |decoder, sink| {
            decoder.message(format, &body, sink)
        });
    }
}

#[test]
fn nesting() {
    let deep = format!("{{\"a\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    for format in [Format::Lines, Format::OtlpMetrics, Format::OtlpLogs] {
        refused("nesting", Limits::default(), |decoder, sink| decoder.message(format, deep.as_bytes(), sink));
    }
}

#[test]
fn a_long_line_is_dropped_without_being_held() {
    let (limits, line) = (Limits { line_bytes: 1000, ..Limits::default() }, format!("\n{LOG_LINE}\n"));
    for length in [1001, 3_000_000] {
        let text = line.as_bytes().chain(io::repeat(b'x').take(length)).chain(line.as_bytes());
        let read = refused("line 3: over the limit line_bytes", limits, |decoder, sink| decoder.file(text, sink));
        assert_eq!((read.logs.len(), read.rejections.len()), (2, 1));
    }
}

#[test]
fn endless_documents_and_rows() {
    let limits = Limits { document_bytes: 1 << 20, line_bytes: 1 << 20, ..Limits::default() };
    refused("document_bytes", limits, |decoder, sink| decoder.file(b"{\"a\":\"".chain(io::repeat(b'x')), sink));
    let rows = b"time,a\n1779357600,1\n".chain(io::repeat(b'1').take(3 << 20)).chain(&b"\n1779357660,2"[..]);
    assert_eq!(
        refused("line 3: over the limit line_bytes", limits, |decoder, sink| decoder.file(rows, sink)).samples.len(),
        2
    );
}
