//! What each message format means.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sigtag_formats::decode::{Counts, Format, Limits};
use sigtag_formats::log_fields::LogFields;
use sigtag_formats::metrics::answer;
use sigtag_proto::{
    Collected, Labels, Level, LogLine, Millis, Origin, Outcome, Payload, Reason, Rejection, STALE_BITS, SeriesSlot,
    Sink,
};
use sigtag_tidb::PD;

use crate::encode::{self, Series, attribute, label, proto, snappy};
use crate::{LOG_LINE, TEN, causes, decoder, file, lines, message, samples};

fn any_series() -> impl Strategy<Value = Series> {
    let kind = prop_oneof![Just(String::new()), "a\n?[ -~é漢]{0,150}z"];
    let value = prop_oneof![(0..100_000_i32).prop_map(f64::from), -1e4..1e4, prop::num::f64::NORMAL];
    let points = prop::collection::vec((TEN..TEN + 86_400_000, value), 1..4);
    ("[a-z]{1,8}_[a-z_]{1,8}", "[a-z]{1,6}", "[a-z0-9.:-]{1,12}", kind, points).prop_map(
        |(name, job, instance, kind, points)| {
            (Labels::new([("__name__", name), ("job", job), ("instance", instance), ("type", kind)]), points)
        },
    )
}

fn exact<'a>(samples: impl Iterator<Item = (&'a Labels, Millis, f64)>) -> Vec<(Labels, Millis, u64)> {
    samples.map(|(labels, at, value)| (labels.clone(), at, value.to_bits())).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_same_samples_decode_alike_from_every_format(all in prop::collection::vec(any_series(), 1..5)) {
        let expected = exact(all.iter().flat_map(|(labels, points)| points.iter().map(move |&(at, value)| (labels, at, value))));
        let mut readings = vec![("CSV", "file", file(encode::long_csv(&all)))];
        for (name, format, body) in encode::messages(&all) {
            readings.push((name, "named", message(format, &body)));
            readings.push((name, "detected", message(Format::Detect, &body)));
            if format == Format::Lines {
                readings.push((name, "file", file(encode::zstd(&body))));
            }
        }
        for (name, way, read) in readings {
            prop_assert!(read.is_ok(), "{} {}: {:?}", name, way, read.err());
            let read = read.unwrap();
            prop_assert_eq!(&read.rejections, &[], "{} {}", name, way);
            prop_assert_eq!(&exact(samples(&read)), &expected, "{} {}", name, way);
        }
    }
}

/// Wants only the metrics that begin with `some`.
#[derive(Default)]
struct Choosy(Collected);

impl Sink for Choosy {
    fn wants(&mut self, metric: &[u8]) -> bool {
        metric.starts_with(b"some")
    }

    fn known(&mut self, key: &[u8]) -> Option<SeriesSlot> {
        self.0.known(key)
    }

    fn declare(&mut self, key: &[u8], labels: Labels) -> SeriesSlot {
        self.0.declare(key, labels)
    }

    fn sample(&mut self, series: SeriesSlot, at: Millis, value: f64) {
        self.0.sample(series, at, value);
    }

    fn log(&mut self, origin: &Origin, line: &LogLine<'_>) {
        self.0.log(origin, line);
    }

    fn record(&mut self, origin: &Origin, at: Millis, payload: Payload) {
        self.0.record(origin, at, payload);
    }

    fn reject(&mut self, rejection: Rejection) {
        self.0.reject(rejection);
    }
}

#[test]
fn labels_are_built_once_and_never_for_an_unwanted_metric_which_is_still_counted() {
    for (name, format, body) in encode::messages(&encode::example()) {
        let (mut decoder, mut sink) = (decoder(), Choosy::default());
        for _ in 0..2 {
            decoder.message(format, &body, &mut sink).unwrap();
            assert_eq!(decoder.counts(), Counts { samples: 3, ..Counts::default() }, "{name}");
        }
        assert_eq!((sink.0.series.len(), sink.0.samples.len()), (1, 4), "{name}");
    }
}

#[test]
fn a_stale_marker_keeps_its_bits_and_a_nameless_series_costs_no_other() {
    let stale = proto().double(1, f64::from_bits(STALE_BITS)).varint(2, TEN);
    let series = [("job", "tikv"), ("__name__", "up")].map(|pair| proto().bytes(1, label(pair)).bytes(2, &stale));
    let read = message(Format::RemoteWrite1, snappy(proto().each(1, series))).unwrap();
    assert_eq!(exact(samples(&read)), [(Labels::new([("__name__", "up")]), TEN, STALE_BITS)]);
    assert_eq!(causes(&read), ["a series has no metric name"]);
}

#[test]
fn one_version_of_remote_write_is_not_taken_for_an_empty_request_of_the_other() {
    for (name, format, body) in encode::messages(&encode::example()) {
        for other in [Format::RemoteWrite1, Format::RemoteWrite2].into_iter().filter(|other| *other != format) {
            let outcome = message(other, &body);
            assert!(
                outcome.is_err() || outcome.is_ok_and(|read| read.samples.is_empty() && !read.rejections.is_empty()),
                "{name}"
            );
        }
    }
}

#[test]
fn a_scrape_takes_the_given_time_where_a_line_has_none() {
    let text = "# HELP up x\r\nup 1\r\nodd{a=\"}\\\\n\", b=\"\",} +Inf 1779357601000\n{\"a.b\", c=\"d\"} 2 1779357602.5 # {id=\"1\"} 9\nup{ 1\n# EOF\n";
    let read = message(Format::Scrape(TEN), text).unwrap();
    assert_eq!(lines(&read), ["a.b{c=d} 2 +2.5", r"odd{a=}\n} inf +1", "up{} 1 +0"]);
    assert!(matches!(causes(&read)[..], [cause] if cause.starts_with("line 5: expected `name{")));
    assert!(file("# TYPE up gauge\nup 1\n").unwrap_err().cause.starts_with("line 2: the sample has no timestamp"));
}

#[test]
fn increments_are_marked_as_deltas() {
    let otlp = r#"{"resourceMetrics":[{"resource":{"attributes":[{"key":"service.namespace","value":{"stringValue":"prod"}},
        {"key":"service.name","value":{"stringValue":"tikv"}},{"key":"k8s.pod.name","value":{"stringValue":"p"}}]},
        "scopeMetrics":[{"metrics":[{"name":"a.b","sum":{"dataPoints":[{"asInt":"-7","timeUnixNano":"1779357600000000000",
        "attributes":[{"key":"store.id","value":{"intValue":"4"}}]},{"asInt":1}],"aggregationTemporality":1}}]}]}]}"#;
    let read = message(Format::OtlpMetrics, otlp).unwrap();
    assert_eq!(lines(&read), ["a_b{__delta__=1,instance=p,job=prod/tikv,k8s_pod_name=p,store_id=4} -7 +0"]);
    assert_eq!(read.rejections.iter().map(|rejection| rejection.reason).collect::<Vec<_>>(), [Reason::BadTime]);

    let vector = r#"[{"name":"a","tags":{"b":["x","y"],"c":null},"timestamp":"2026-05-21T10:00:00Z","kind":"incremental","counter":{"value":2.0}}]"#;
    assert_eq!(lines(&message(Format::Lines, vector).unwrap()), ["a{__delta__=1,b=y} 2 +0"]);
}

pub fn otlp_logs() -> Vec<u8> {
    let resource = [("k8s.namespace.name", "prod"), ("k8s.pod.name", "main-pd-1"), ("service.instance.id", "7f3a")];
    let tailed = proto().bytes(5, proto().bytes(1, LOG_LINE)).fixed(11, (TEN + 9000) * 1_000_000);
    let parsed = proto().fixed(1, TEN * 1_000_000).varint(2, 13).bytes(5, proto().bytes(1, "slow fdatasync"));
    let records = proto().each(2, [tailed, parsed.bytes(6, attribute(("took", "4.8s")))]);
    proto().bytes(1, proto().bytes(1, proto().each(1, resource.map(attribute))).bytes(2, records)).0
}

#[test]
fn otlp_logs_land_on_their_pod_whether_or_not_the_collector_parsed_them() {
    let pod = Origin { cluster: Some("prod-main".into()), component: Some(PD), instance: Some("main-pd-1".into()) };
    for format in [Format::OtlpLogs, Format::Detect] {
        let read = message(format, otlp_logs()).unwrap();
        assert_eq!(read.logs.len(), 2);
        for (origin, line) in &read.logs {
            assert_eq!((origin, line.at, line.level, &*line.message), (&pod, TEN, Level::Warn, "slow fdatasync"));
            assert_eq!(line.field("took").as_deref(), Some("4.8s"));
        }
    }
}

#[test]
fn an_answer_says_when_it_is_partial_or_failed() {
    let partial = br#"{"status":"success","isPartial":true,"warnings":["store down"],
        "data":{"result":[{"value":[1779357600,"NaN"],"metric":{"instance":"a"}}],"resultType":"vector"}}"#;
    let read = answer::parse(partial, &Limits::default()).unwrap();
    assert!(read.status.partial && read.status.warnings == ["store down"]);
    assert!(
        matches!(&read.series[..], [(labels, points)] if *labels == Labels::new([("instance", "a")]) && points[0].1.is_nan())
    );
    let records = file(partial).unwrap().records;
    assert!(matches!(&records[..], [(_, TEN, Payload::ToolStatus(status))] if status.outcome == Outcome::Partial));

    let failed = br#"{"status":"error","errorType":"execution","error":"too many samples"}"#;
    let trouble = answer::parse(failed, &Limits::default()).unwrap().status.trouble("prometheus").unwrap();
    assert_eq!((trouble.outcome, trouble.detail.as_str()), (Outcome::Failed, "execution: too many samples"));
    assert!(answer::parse(b"{}", &Limits::default()).is_err() && answer::parse(b"<html>", &Limits::default()).is_err());
}

#[test]
fn a_message_with_nothing_but_faults_is_an_error() {
    for body in ["not telemetry", "{\"name\":", "{\"a\":1}"] {
        assert!(message(Format::Detect, body).unwrap_err().cause.starts_with("line 1: "), "{body}");
    }
    for format in [Format::OtlpMetrics, Format::OtlpLogs] {
        assert!(message(format, "not telemetry").is_err() && message(format, "{\"a\":1}").is_err());
        assert!(message(format, "").is_ok() && message(format, "{}").is_ok());
    }
}
