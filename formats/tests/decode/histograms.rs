//! Every kind of histogram becomes classic series.

use prost::encoding as wire;
use sigtag_formats::decode::Format;
use sigtag_proto::{Collected, STALE_BITS};

use crate::encode::{Proto, label, proto, snappy};
use crate::{TEN, decoder, lines, message};

const CLASSIC: [&str; 5] =
    ["h_bucket{le=+Inf} 6 +0", "h_bucket{le=0.5} 1 +0", "h_bucket{le=2} 3 +0", "h_count{} 6 +0", "h_sum{} 20 +0"];

fn span(offset: i64, length: i64) -> Proto {
    proto().sint(1, offset).varint(2, length)
}

fn in_remote_write(histogram: &Proto) -> [(Format, Vec<u8>); 2] {
    let first = proto().bytes(1, proto().bytes(1, label(("__name__", "h"))).bytes(4, histogram));
    let second = proto().each(4, ["", "__name__", "h"]).bytes(5, proto().bytes(1, [1, 2]).bytes(3, histogram));
    [(Format::RemoteWrite1, snappy(first)), (Format::RemoteWrite2, snappy(second))]
}

fn in_otlp(kind: u32, point: Proto) -> (Format, Vec<u8>) {
    let data = proto().bytes(1, point.fixed(3, TEN * 1_000_000).fixed(4, 6).double(5, 20.0)).varint(2, 2);
    let metric = proto().bytes(1, "h").bytes(kind, data);
    (Format::OtlpMetrics, proto().bytes(1, proto().bytes(2, proto().bytes(2, metric))).0)
}

fn in_json(data: &str) -> (Format, Vec<u8>) {
    let data = data.replace('@', r#""timeUnixNano":"1779357600000000000","count":"6","sum":20"#);
    (
        Format::OtlpMetrics,
        format!(r#"{{"resourceMetrics":[{{"scopeMetrics":[{{"metrics":[{{"name":"h",{data}}}]}}]}}]}}"#).into(),
    )
}

fn native() -> Proto {
    proto().varint(1, 6).double(3, 20.0).varint(15, TEN)
}

pub fn with_bounds() -> Vec<(Format, Vec<u8>)> {
    let custom = native().sint(4, -53).bytes(11, span(0, 3)).with(wire::sint64::encode_packed, 12, &[1, 1, 1][..]);
    let explicit = proto().with(wire::fixed64::encode_packed, 6, &[1, 2, 3][..]).double(7, 0.5).double(7, 2.0);
    let vector = r#"{"name":"h","timestamp":"2026-05-21T10:00:00Z","kind":"absolute","aggregated_histogram":{"buckets":[
        {"upper_limit":0.5,"count":1},{"upper_limit":2.0,"count":2},{"upper_limit":"inf","count":3}],"count":6,"sum":20.0}}"#;
    let mut all = in_remote_write(&custom.with(wire::double::encode_packed, 16, &[0.5, 2.0][..])).to_vec();
    all.push(in_otlp(9, explicit));
    all.push(in_json(r#""histogram":{"dataPoints":[{@,"bucketCounts":["1","2","3"],"explicitBounds":[0.5,2]}]}"#));
    all.push((Format::Lines, vector.into()));
    all
}

/// The observations -1, 0, 0.9, 2.5, 2.5 and 16, at several widths.
pub fn exponential() -> Vec<(Format, Vec<u8>)> {
    let around_zero = native().double(5, 2.9e-39).varint(6, 1).bytes(8, span(0, 1)).sint(9, 1);
    let doubling = around_zero.clone().each(11, [span(0, 1), span(1, 1), span(1, 1)]);
    let finer = around_zero.sint(4, 1).each(11, [span(0, 1), span(2, 1), span(4, 1)]);
    let mut all = in_remote_write(&doubling.with(wire::sint64::encode_packed, 12, &[1, 1, -1][..])).to_vec();
    all.extend(in_remote_write(&finer.with(wire::double::encode_packed, 13, &[1.0, 2.0, 1.0][..])));
    let side = |counts: &[u8]| proto().sint(1, -1).bytes(2, counts);
    all.push(in_otlp(10, proto().fixed(7, 1).bytes(8, side(&[1, 0, 2, 0, 1])).bytes(9, side(&[1]))));
    all.push(in_json(
        r#""exponentialHistogram":{"dataPoints":[{@,"scale":1,"zeroCount":"1","negative":{"offset":-1,"bucketCounts":[1]},
        "positive":{"bucketCounts":[1,0,0,2,0,0,0,0,1],"offset":-1}}]}"#,
    ));
    all
}

#[test]
fn listed_bounds_become_cumulative_buckets() {
    for (format, body) in with_bounds() {
        assert_eq!(lines(&message(format, body).unwrap()), CLASSIC, "{format:?}");
    }
}

#[test]
fn exponential_buckets_of_any_width_fall_on_the_same_bounds() {
    let readings: Vec<_> =
        exponential().into_iter().map(|(format, body)| lines(&message(format, body).unwrap())).collect();
    for (bound, count) in [("0", 2), ("0.5", 2), ("1", 3), ("2", 3), ("4", 5), ("8", 5), ("16", 6), ("+Inf", 6)] {
        assert!(readings[0].contains(&format!("h_bucket{{le={bound}}} {count} +0")), "{bound}: {:?}", readings[0]);
    }
    assert!(readings.iter().all(|reading| *reading == readings[0]), "{readings:?}");

    let [(format, empty), _] = in_remote_write(&proto().varint(15, TEN));
    assert_eq!(message(format, empty).unwrap().series.len(), readings[0].len());
}

#[test]
fn a_stale_histogram_ends_its_series_and_starts_none() {
    let [(format, stale), _] = in_remote_write(&proto().double(3, f64::from_bits(STALE_BITS)).varint(15, TEN + 1));
    let (mut decoder, mut sink) = (decoder(), Collected::default());
    decoder.message(format, &stale, &mut sink).unwrap();
    assert!(sink.series.is_empty());
    decoder.message(format, &exponential()[0].1, &mut sink).unwrap();
    decoder.message(format, &stale, &mut sink).unwrap();
    assert_eq!(sink.samples.iter().filter(|sample| sample.2.to_bits() == STALE_BITS).count(), sink.series.len());
}

#[test]
fn summaries_keep_their_quantiles() {
    let vector = r#"{"name":"h","timestamp":"2026-05-21T10:00:00Z","aggregated_summary":{"quantiles":[{"quantile":0.99,"value":4}],"count":6,"sum":20}}"#;
    let otlp = in_otlp(11, proto().bytes(6, proto().double(1, 0.99).double(2, 4.0)));
    for (format, body) in [otlp, (Format::Lines, vector.into())] {
        assert_eq!(
            lines(&message(format, body).unwrap()),
            ["h_count{} 6 +0", "h_sum{} 20 +0", "h{quantile=0.99} 4 +0"]
        );
    }
}
