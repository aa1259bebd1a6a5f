//! Writes samples in each format, as its specification lays them out.

use std::io::Write;

use prost::encoding as wire;
use serde_json::{Map, Value, json};
use sigtag_formats::decode::Format;
use sigtag_formats::metrics::remote_write;
use sigtag_proto::{Labels, Millis, Timestamp};

pub type Series = (Labels, Vec<(Millis, f64)>);

/// A protobuf message under construction.
#[derive(Clone, Default)]
pub struct Proto(pub Vec<u8>);

impl AsRef<[u8]> for Proto {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Proto {
    pub fn bytes(mut self, number: u32, bytes: impl AsRef<[u8]>) -> Self {
        wire::bytes::encode(number, &bytes.as_ref().to_vec(), &mut self.0);
        self
    }

    pub fn each<T: AsRef<[u8]>>(self, number: u32, items: impl IntoIterator<Item = T>) -> Self {
        items.into_iter().fold(self, |message, item| message.bytes(number, item))
    }

    pub fn with<T: ?Sized>(mut self, encode: fn(u32, &T, &mut Vec<u8>), number: u32, value: &T) -> Self {
        encode(number, value, &mut self.0);
        self
    }

    pub fn double(self, number: u32, value: f64) -> Self {
        self.with(wire::double::encode, number, &value)
    }

    pub fn varint(self, number: u32, value: i64) -> Self {
        self.with(wire::int64::encode, number, &value)
    }

    pub fn fixed(self, number: u32, value: i64) -> Self {
        self.with(wire::sfixed64::encode, number, &value)
    }

    pub fn sint(self, number: u32, value: i64) -> Self {
        self.with(wire::sint64::encode, number, &value)
    }
}

pub fn proto() -> Proto {
    Proto::default()
}

pub fn snappy(plain: impl AsRef<[u8]>) -> Vec<u8> {
    snap::raw::Encoder::new().compress_vec(plain.as_ref()).unwrap()
}

pub fn zstd(plain: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::bulk::compress(plain.as_ref(), 1).unwrap()
}

pub fn gzip(plain: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(plain.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn label((name, value): (&str, &str)) -> Proto {
    proto().bytes(1, name).bytes(2, value)
}

pub fn attribute((key, value): (&str, &str)) -> Proto {
    proto().bytes(1, key).bytes(2, proto().bytes(1, value))
}

fn sample(&(at, value): &(Millis, f64)) -> Proto {
    proto().double(1, value).varint(2, at)
}

fn without<'a>(labels: &'a Labels, names: &'a [&str]) -> impl Iterator<Item = (&'a str, &'a str)> {
    labels.iter().filter(|(name, _)| !names.contains(name))
}

fn object<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Map<String, Value> {
    pairs.map(|(name, value)| (name.into(), value.into())).collect()
}

/// Labels in falling order and around the samples, which the wire format allows.
fn remote_write_1(all: &[Series]) -> Proto {
    let one = |(labels, points): &Series| {
        let mut labels: Vec<_> = labels.iter().map(label).collect();
        let last = labels.remove(0);
        proto().each(1, labels.iter().rev()).each(2, points.iter().map(sample)).bytes(1, last)
    };
    proto().each(1, all.iter().map(one))
}

fn remote_write_2(all: &[Series]) -> Proto {
    let mut symbols = vec![""];
    let mut series = Vec::new();
    for (labels, points) in all {
        let references = labels.iter().flat_map(|(name, value)| [name, value]).map(|text| {
            symbols.extend((!symbols.contains(&text)).then_some(text));
            symbols.iter().position(|symbol| *symbol == text).unwrap() as u32
        });
        let references: Vec<_> = references.collect();
        series.push(proto().with(wire::uint32::encode_packed, 1, &references[..]).each(2, points.iter().map(sample)));
    }
    proto().each(4, symbols).each(5, series)
}

const OF_RESOURCE: [&str; 3] = ["__name__", "job", "instance"];

fn resource(labels: &Labels) -> [(&str, &str); 2] {
    [("service.name", labels.get("job").unwrap()), ("service.instance.id", labels.get("instance").unwrap())]
}

fn otlp(all: &[Series]) -> Proto {
    let one = |(labels, points): &Series| {
        let point = |&(at, value): &(Millis, f64)| {
            proto().fixed(3, at * 1_000_000).double(4, value).each(7, without(labels, &OF_RESOURCE).map(attribute))
        };
        let metric = proto().bytes(1, labels.metric()).bytes(7, proto().each(1, points.iter().map(point)).varint(2, 2));
        proto().bytes(1, proto().each(1, resource(labels).map(attribute))).bytes(2, proto().bytes(2, metric))
    };
    proto().each(1, all.iter().map(one))
}

fn otlp_json(all: &[Series]) -> Value {
    let attribute = |(key, value): (&str, &str)| json!({"key": key, "value": {"stringValue": value}});
    let one = |(labels, points): &Series| {
        let attributes: Vec<_> = without(labels, &OF_RESOURCE).map(attribute).collect();
        let point = |&(at, value): &(Millis, f64)| json!({"attributes": attributes, "timeUnixNano": (at * 1_000_000).to_string(), "asDouble": value});
        let metric =
            json!({"gauge": {"dataPoints": points.iter().map(point).collect::<Vec<_>>()}, "name": labels.metric()});
        json!({"scopeMetrics": [{"metrics": [metric]}], "resource": {"attributes": resource(labels).map(attribute)}})
    };
    json!({"resourceMetrics": all.iter().map(one).collect::<Vec<_>>()})
}

fn matrix(all: &[Series]) -> Value {
    let one = |(labels, points): &Series| {
        let values: Vec<_> = points.iter().map(|&(at, value)| json!([at as f64 / 1e3, value.to_string()])).collect();
        json!({"metric": object(labels.iter()), "values": values})
    };
    json!({"status": "success", "data": {"resultType": "matrix", "result": all.iter().map(one).collect::<Vec<_>>()}})
}

fn by_sample(all: &[Series], line: impl Fn(&Labels, Millis, f64) -> String) -> String {
    all.iter().flat_map(|(labels, points)| points.iter().map(|&(at, value)| line(labels, at, value) + "\n")).collect()
}

fn vector(labels: &Labels, at: Millis, value: f64) -> Value {
    let (namespace, name) = labels.metric().split_once('_').unwrap();
    let tags = object(without(labels, &["__name__"]));
    json!({"name": name, "namespace": namespace, "tags": tags, "timestamp": Timestamp::from_millis(at), "kind": "absolute", "gauge": {"value": value}})
}

fn exposition(labels: &Labels, at: Millis, value: f64) -> String {
    let escaped = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let pairs = without(labels, &["__name__"]).map(|(name, value)| format!("{name}=\"{}\"", escaped(value)));
    format!("{}{{{}}} {value} {at}", labels.metric(), pairs.collect::<Vec<_>>().join(","))
}

/// Every series needs a metric name with an underscore, `job` and `instance`, and may have `type`.
pub fn messages(all: &[Series]) -> Vec<(&'static str, Format, Vec<u8>)> {
    let adapter = |labels: &Labels, at, value: f64| {
        json!({"labels": object(labels.iter()), "name": labels.metric(), "timestamp": Timestamp::from_millis(at), "value": value.to_string()}).to_string()
    };
    vec![
        (
            "remote write",
            Format::RemoteWrite1,
            remote_write::encode(all.iter().map(|(labels, points)| (labels, &points[..]))),
        ),
        ("unsorted remote write", Format::RemoteWrite1, snappy(remote_write_1(all))),
        ("vmagent", Format::RemoteWrite1, zstd(remote_write_1(all))),
        ("remote write 2.0", Format::RemoteWrite2, snappy(remote_write_2(all))),
        ("OTLP", Format::OtlpMetrics, otlp(all).0),
        ("gzipped OTLP", Format::OtlpMetrics, gzip(otlp(all))),
        ("OTLP JSON", Format::OtlpMetrics, otlp_json(all).to_string().into()),
        ("matrix", Format::Lines, matrix(all).to_string().into()),
        ("indented matrix", Format::Lines, format!("{:#}", matrix(all)).into()),
        ("adapter", Format::Lines, by_sample(all, adapter).into()),
        ("Vector", Format::Lines, by_sample(all, |labels, at, value| vector(labels, at, value).to_string()).into()),
        (
            "Vector native",
            Format::Lines,
            by_sample(all, |labels, at, value| json!({"metric": vector(labels, at, value)}).to_string()).into(),
        ),
        ("exposition", Format::Lines, by_sample(all, exposition).into()),
    ]
}

pub fn long_csv(all: &[Series]) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(["timestamp", "instance", "job", "type", "metric", "value"]).unwrap();
    for (labels, points) in all {
        for (at, value) in points {
            let [instance, job, kind] = ["instance", "job", "type"].map(|name| labels.get(name).unwrap_or_default());
            writer
                .write_record([
                    &Timestamp::from_millis(*at).to_string(),
                    instance,
                    job,
                    kind,
                    labels.metric(),
                    &value.to_string(),
                ])
                .unwrap();
        }
    }
    writer.into_inner().unwrap()
}

pub fn example() -> Vec<Series> {
    let series =
        |name, instance| Labels::new([("__name__", name), ("job", "tikv"), ("instance", instance), ("type", "a\"b")]);
    vec![
        (series("some_total", "tikv-0"), vec![(crate::TEN, 1.0), (crate::TEN + 15_000, 2.5)]),
        (series("other_bytes", "tikv-1"), vec![(crate::TEN, 3e9)]),
    ]
}
