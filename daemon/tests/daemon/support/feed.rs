//! Input for tests.

use serde_json::Value;
use sigtag_formats::metrics::remote_write;
use sigtag_proto::Labels;
pub use sigtag_proto::MINUTE;
use sigtag_proto::{Millis, Timestamp};
use sigtag_simulator::{Cluster, ClusterSpec, Scenario, Sources, WireOutput};

pub fn rfc3339(at: Millis) -> String {
    Timestamp::from_millis(at).to_string()
}

/// The start of the minute that was `minutes` ago.
pub fn ago(minutes: i64) -> Millis {
    (jiff::Timestamp::now().as_millisecond() / MINUTE - minutes) * MINUTE
}

/// One remote-write request for the generic manifest: `latency` on four nodes. `node-2` is `slow` or like the rest.
pub fn latencies(at: Millis, slow: bool) -> Vec<u8> {
    let series = (0..4).map(|node| {
        let value = if slow && node == 2 { 90.0 } else { 10.0 + ((at / MINUTE + node) % 3) as f64 / 10.0 };
        (Labels::new([("__name__", "latency"), ("instance", &format!("node-{node}"))]), [(at, value)])
    });
    write_request(&series.collect::<Vec<_>>())
}

pub fn write_request(series: &[(Labels, impl AsRef<[(Millis, f64)]>)]) -> Vec<u8> {
    remote_write::encode(series.iter().map(|(labels, samples)| (labels, samples.as_ref())))
}

/// A simulated cluster that sends only metrics. A fault of about half an hour begins ten minutes after `start`.
pub fn with_hot_node(id: &str, start: Millis) -> Cluster {
    let spec = ClusterSpec { sources: Sources::METRICS, scrape_seconds: 30, ..ClusterSpec::new(id, 1) };
    let mut cluster = Cluster::new(spec, start);
    cluster.inject(Scenario::HotRangeScan, start + 10 * MINUTE, 1);
    cluster
}

/// The cluster's remote-write requests from where it was to `until`.
pub fn scrapes(cluster: &mut Cluster, until: Millis) -> Vec<Vec<u8>> {
    let mut output = WireOutput::default();
    cluster.advance(until, &mut output);
    output.bodies
}

pub fn snappy(plain: &[u8]) -> Vec<u8> {
    snap::raw::Encoder::new().compress_vec(plain).unwrap()
}

/// A line in the unified log format.
pub fn log_line(at: Millis, level: &str, rest: &str) -> String {
    let time = jiff::Timestamp::from_millisecond(at).unwrap().strftime("%Y/%m/%d %H:%M:%S%.3f +00:00");
    format!("[{time}] [{level}] [server.go:1] {rest}")
}

/// The tags of `report` that are open on `instance`.
pub fn open_tags<'a>(report: &'a Value, instance: &str) -> Vec<&'a str> {
    let tags = report["signal_tags"].as_array().into_iter().flatten();
    let open =
        tags.filter(|tag| tag["ended_at"].is_null() && tag["instances"].as_array().unwrap().contains(&instance.into()));
    open.map(|tag| tag["id"].as_str().unwrap()).collect()
}
