//! One real TiKV scrape in every format of metrics.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::Result;
use serde_json::{Value, json};
use sigtag_formats::decode::Format;
use sigtag_formats::metrics::remote_write;
use sigtag_proto::Timestamp;
use sigtag_tidb::TIKV;

use super::{AT, Input, Message, NANOSECONDS, RESOURCE, json_attributes};
use crate::data::{Data, Series};

const PER_REQUEST: usize = 2000;

pub(super) fn inputs(data: &Data) -> Result<Vec<Input>> {
    let mut bare = data.scrape(TIKV)?;
    bare.retain(|series| series.value.is_finite());
    let target = [("cluster", "prod-1"), ("job", "tikv"), ("instance", "10.0.1.1:20180")];
    let scrape: Vec<Series> = bare.iter().map(|series| series.with(&target)).collect();
    let exposition: String = scrape.iter().map(|one| format!("{} {} {AT}\n", one.selector(), one.value)).collect();
    Ok(vec![
        Input::new("remote write 1.0", Format::RemoteWrite1, scrape.chunks(PER_REQUEST).map(write_1)),
        Input::new("remote write 2.0", Format::RemoteWrite2, scrape.chunks(PER_REQUEST).map(write_2)),
        Input::new("OTLP metrics, protobuf", Format::OtlpMetrics, bare.chunks(PER_REQUEST).map(otlp)),
        Input::json("OTLP metrics, JSON", Format::OtlpMetrics, bare.chunks(PER_REQUEST).map(otlp_json)),
        Input::json("prometheus-kafka-adapter", Format::Detect, scrape.iter().map(adapter)),
        Input::json("Vector metrics", Format::Detect, scrape.iter().map(vector)),
        Input::json("Prometheus matrix", Format::Lines, scrape.chunks(PER_REQUEST).map(matrix)),
        Input::new("exposition text", Format::Lines, [exposition]),
        Input::new("CSV, long", None, [long_csv(&scrape)]),
        Input::new("CSV, wide", None, [wide_csv(&scrape)]),
    ])
}

fn write_1(series: &[Series]) -> Vec<u8> {
    let points: Vec<_> = series.iter().map(|series| [(AT, series.value)]).collect();
    remote_write::encode(series.iter().zip(&points).map(|(series, point)| (&series.labels, &point[..])))
}

fn write_2(series: &[Series]) -> Vec<u8> {
    let (mut symbols, mut numbers, mut encoded) = (vec![""], HashMap::new(), Vec::new());
    for series in series {
        let mut references = Vec::new();
        for text in series.labels.iter().flat_map(|(name, value)| [name, value]) {
            let number = *numbers.entry(text).or_insert_with(|| {
                symbols.push(text);
                symbols.len() as u64 - 1
            });
            prost::encoding::encode_varint(number, &mut references);
        }
        let sample = Message::default().fixed(1, series.value.to_bits()).varint(2, AT as u64);
        encoded.push(Message::default().bytes(1, references).bytes(2, sample));
    }
    let request = Message::default().each(4, symbols).each(5, encoded);
    snap::raw::Encoder::new().compress_vec(&request.0).expect("a request is far below Snappy's limit")
}

fn by_metric(series: &[Series]) -> impl Iterator<Item = (&str, &[Series])> {
    let runs = series.chunk_by(|left, right| left.labels.metric() == right.labels.metric());
    runs.map(|run| (run[0].labels.metric(), run))
}

/// Every series is a gauge's point, buckets too, which is the longest way to write them.
fn otlp(series: &[Series]) -> Message {
    let point = |series: &Series| {
        Message::default()
            .fixed(3, NANOSECONDS)
            .fixed(4, series.value.to_bits())
            .attributes(7, series.labels_without_name())
    };
    let gauge = |run: &[Series]| Message::default().each(1, run.iter().map(point));
    Message::otlp(RESOURCE, by_metric(series).map(|(name, run)| Message::default().bytes(1, name).bytes(5, gauge(run))))
}

fn otlp_json(series: &[Series]) -> Value {
    let point = |series: &Series| {
        let attributes = json_attributes(series.labels_without_name());
        json!({"attributes": attributes, "timeUnixNano": NANOSECONDS.to_string(), "asDouble": series.value})
    };
    let gauge = |run: &[Series]| json!({"dataPoints": run.iter().map(point).collect::<Value>()});
    let metrics: Value = by_metric(series).map(|(name, run)| json!({"name": name, "gauge": gauge(run)})).collect();
    let resource = json!({"attributes": json_attributes(RESOURCE)});
    json!({"resourceMetrics": [{"resource": resource, "scopeMetrics": [{"metrics": metrics}]}]})
}

fn adapter(series: &Series) -> Value {
    let (labels, name) = (Value::from_iter(series.labels.iter()), series.labels.metric());
    json!({"labels": labels, "name": name, "timestamp": Timestamp::from_millis(AT), "value": series.value.to_string()})
}

fn vector(series: &Series) -> Value {
    let (tags, name) = (Value::from_iter(series.labels_without_name()), series.labels.metric());
    json!({"name": name, "tags": tags, "timestamp": Timestamp::from_millis(AT), "kind": "absolute", "gauge": {"value": series.value}})
}

/// Five minutes of each series.
fn matrix(series: &[Series]) -> Value {
    let one = |series: &Series| {
        let point = |seconds: i32| {
            json!([AT as f64 / 1e3 + f64::from(seconds) + 0.125, series.after(seconds.into()).to_string()])
        };
        json!({"metric": Value::from_iter(series.labels.iter()), "values": (0..300).step_by(15).map(point).collect::<Value>()})
    };
    json!({"status": "success", "data": {"resultType": "matrix", "result": series.iter().map(one).collect::<Value>()}})
}

fn long_csv(series: &[Series]) -> String {
    let mut text = String::from("timestamp,instance,metric,value\n");
    for (series, row) in series.iter().zip(0..) {
        writeln!(
            text,
            "{},tikv-{},{},{}",
            Timestamp::from_millis(AT + row * 1000),
            row % 8,
            series.labels.metric(),
            series.value
        )
        .ok();
    }
    text
}

fn wide_csv(series: &[Series]) -> String {
    let mut text = (0..8).fold(String::from("Time"), |header, node| format!("{header},tikv-{node}"));
    for (cells, row) in series.chunks_exact(8).zip(0..) {
        write!(text, "\n{}", Timestamp::from_millis(AT + row * 1000)).ok();
        text.extend(cells.iter().map(|series| format!(",{}", series.value)));
    }
    text
}
