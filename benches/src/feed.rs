//! A fleet's metrics as request bodies, in the shapes that senders give them.

use std::io::Write;

use anyhow::Result;
use sigtag_formats::metrics::remote_write;
use sigtag_proto::{Component, Labels, MINUTE, Millis, STALE_BITS};
use sigtag_simulator::{Cluster, ClusterSpec, Convention, Output, Scrape, Sources, Text};
use sigtag_tidb::{PD, TIDB, TIKV};

use crate::data::{self, Data, Series};
use crate::protobuf::Message;

const INTERVAL: Millis = 15_000;
pub const ROUNDS_PER_MINUTE: usize = 4;
/// The minutes from which sigtag's store is made.
const PRELUDE_MINUTES: usize = 3;
/// Servers pay more for a series' first samples, so these minutes are not timed.
const WARM_UP_MINUTES: usize = 2;
const NODES: [(Component, usize, u16); 3] = [(TIKV, 3, 20180), (TIDB, 2, 10080), (PD, 3, 2379)];

#[derive(Clone, Copy)]
pub struct Shape {
    pub name: &'static str,
    pub clusters: usize,
    /// From the simulator, which has every signal's metrics and few others, rather than from the real scrapes.
    pub is_simulated: bool,
    /// Eleven labels, as under Kubernetes, rather than TiUP's three.
    pub long_labels: bool,
    /// A new order in each round, uneven times, and every counter moving.
    pub is_shuffled: bool,
    /// Each minute one node of each cluster is replaced by one of a new name.
    pub churns: bool,
    pub per_request: usize,
    pub connections: usize,
    pub history_days: f64,
    pub encoding: Encoding,
    /// Minutes to time, as a share of those asked for. It evens out how long the shapes take.
    pub length: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    RemoteWrite,
    Otlp,
    GzippedOtlp,
}

impl Shape {
    pub const SCRAPED: Self = Self {
        name: "scraped",
        clusters: 2,
        is_simulated: false,
        long_labels: false,
        is_shuffled: false,
        churns: false,
        per_request: 2000,
        connections: 1,
        history_days: 0.0,
        encoding: Encoding::RemoteWrite,
        length: 1.0,
    };
    pub const WITH_HISTORY: Self = Self { name: "history", history_days: 28.0, ..Self::SCRAPED };
    pub const SIMULATED: Self =
        Self { name: "simulated", is_simulated: true, clusters: 5, length: 8.0, ..Self::WITH_HISTORY };
}

pub fn cluster_id(number: usize) -> String {
    format!("prod-{number}")
}

/// One scrape of the whole fleet.
#[derive(Default)]
pub struct Round {
    pub bodies: Vec<Vec<u8>>,
    pub samples: usize,
    /// No sample is later.
    pub end: Millis,
}

pub struct Feed {
    pub shape: Shape,
    pub prelude: Vec<Round>,
    pub warm_up: Vec<Round>,
    pub timed: Vec<Round>,
}

pub fn samples(rounds: &[Round]) -> usize {
    rounds.iter().map(|round| round.samples).sum()
}

/// One sample, with the number of its node.
type Point<'a> = (usize, &'a Labels, [(Millis, f64); 1]);

impl Feed {
    /// It ends `lead` minutes after the start of the present one.
    pub fn new(shape: Shape, data: &Data, minutes: u16, lead: Millis) -> Result<Self> {
        let minutes = PRELUDE_MINUTES + WARM_UP_MINUTES + (f64::from(minutes) * shape.length).ceil() as usize;
        let start = (data::now() / MINUTE + lead - minutes as Millis) * MINUTE;
        let count = minutes * ROUNDS_PER_MINUTE;
        let mut prelude =
            if shape.is_simulated { simulated(shape, start, count) } else { scraped(shape, data, start, count)? };
        let mut warm_up = prelude.split_off(PRELUDE_MINUTES * ROUNDS_PER_MINUTE);
        let timed = warm_up.split_off(WARM_UP_MINUTES * ROUNDS_PER_MINUTE);
        Ok(Self { shape, prelude, warm_up, timed })
    }
}

/// A node's series. `generation` counts the nodes that have had its position.
fn node(shape: Shape, scrape: &[Series], position: NodePosition, generation: usize) -> Vec<Series> {
    let NodePosition { node, cluster, component, number, port } = position;
    let (cluster, component, namespace) = (cluster_id(cluster), component.as_str(), "databases-eu-west-1-production");
    let mut random = fastrand::Rng::with_seed((node + 1000 * generation) as u64);
    let labels: &[(&str, &str)] = match shape.long_labels {
        false => {
            &[("cluster", &cluster), ("job", component), ("instance", &format!("10.{generation}.1.{node}:{port}"))]
        }
        true => &[
            ("cluster", &cluster),
            ("tidb_cluster", &format!("{namespace}-{cluster}")),
            ("component", component),
            ("job", &format!("{namespace}-{cluster}-{component}")),
            ("instance", &format!("{cluster}-{component}-{}", number + 3 * generation)),
            ("kubernetes_namespace", namespace),
            ("kubernetes_node", &format!("ip-10-0-1-{node}.eu-west-1.compute.internal")),
            ("controller_revision_hash", &format!("{cluster}-{component}-{:010x}", random.u64(..1 << 40))),
            ("app_kubernetes_io_managed_by", "tidb-operator"),
            ("prometheus", &format!("{namespace}/{cluster}-monitor")),
            ("uid", &format!("{:032x}", random.u128(..))),
        ],
    };
    scrape.iter().map(|series| series.with(labels)).collect()
}

#[derive(Clone, Copy)]
struct NodePosition {
    /// In the fleet.
    node: usize,
    cluster: usize,
    component: Component,
    /// Among the component's nodes.
    number: usize,
    port: u16,
}

fn scraped(shape: Shape, data: &Data, start: Millis, rounds: usize) -> Result<Vec<Round>> {
    let scrapes = NODES.iter().map(|(component, ..)| data.scrape(*component)).collect::<Result<Vec<_>>>()?;
    let mut nodes = Vec::new();
    for cluster in 0..shape.clusters {
        for ((component, count, port), scrape) in NODES.into_iter().zip(&scrapes) {
            for number in 0..count {
                let position = NodePosition { node: nodes.len(), cluster, component, number, port };
                nodes.push((position, scrape, node(shape, scrape, position, 0)));
            }
        }
    }
    let (mut random, per_cluster) = (fastrand::Rng::with_seed(2), nodes.len() / shape.clusters);
    let round = |round: usize| {
        let (elapsed, minute, mut ended) = (round as Millis * INTERVAL, round / ROUNDS_PER_MINUTE, Vec::new());
        if shape.churns && minute >= PRELUDE_MINUTES && round.is_multiple_of(ROUNDS_PER_MINUTE) {
            // A stride of three visits every component early.
            for (position, scrape, series) in nodes.iter_mut().skip(minute * 3 % per_cluster).step_by(per_cluster) {
                ended.push((position.node, std::mem::replace(series, node(shape, scrape, *position, minute))));
            }
        }
        let lateness: Vec<_> = nodes.iter().map(|_| if shape.is_shuffled { random.i64(0..40) } else { 0 }).collect();
        let at = |node: usize| start + elapsed + (node + 1) as Millis * 800 + lateness[node];
        let value = |series: &Series| {
            let is_pushed = shape.is_shuffled && series.cumulative;
            series.after(elapsed as f64 / 1000.0) + if is_pushed { 7.0 * round as f64 } else { 0.0 }
        };
        let mut points: Vec<Point> = Vec::new();
        for (node, series) in &ended {
            points
                .extend(series.iter().map(|series| (*node, &series.labels, [(at(*node), f64::from_bits(STALE_BITS))])));
        }
        for (NodePosition { node, .. }, _, series) in &nodes {
            points.extend(series.iter().map(|series| (*node, &series.labels, [(at(*node), value(series))])));
        }
        if shape.is_shuffled {
            random.shuffle(&mut points);
        }
        encode(shape, &points, start + elapsed + INTERVAL)
    };
    Ok((0..rounds).map(round).collect())
}

/// Keeps the samples of some scrapes.
#[derive(Default)]
pub struct Scrapes(pub Vec<(Labels, [(Millis, f64); 1])>);

impl Output for Scrapes {
    fn scrape(&mut self, scrape: &Scrape<'_>) {
        self.0.extend(scrape.samples().map(|(series, value)| (series.labels.clone(), [(scrape.at, value)])));
    }

    fn text(&mut self, _: &Text<'_>) {}
}

fn simulated(shape: Shape, start: Millis, rounds: usize) -> Vec<Round> {
    let cluster = |number| {
        let spec = ClusterSpec::new(cluster_id(number), number as u64);
        let spec =
            ClusterSpec { convention: Convention::Tiup, tiflash: 2, ticdc: 2, sources: Sources::METRICS, ..spec };
        Cluster::new(spec, start)
    };
    let mut clusters: Vec<_> = (0..shape.clusters).map(cluster).collect();
    let round = |round| {
        let (end, mut scrapes) = (start + round as Millis * INTERVAL, Scrapes::default());
        clusters.iter_mut().for_each(|cluster| cluster.advance(end, &mut scrapes));
        encode(shape, &scrapes.0.iter().map(|(labels, point)| (0, labels, *point)).collect::<Vec<_>>(), end)
    };
    (1..=rounds).map(round).collect()
}

fn encode(shape: Shape, points: &[Point], end: Millis) -> Round {
    let request = |points: &[Point]| match shape.encoding {
        Encoding::RemoteWrite => remote_write::encode(points.iter().map(|(_, labels, point)| (*labels, &point[..]))),
        Encoding::Otlp => otlp(points),
        Encoding::GzippedOtlp => {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(2));
            encoder.write_all(&otlp(points)).and_then(|()| encoder.finish()).expect("it writes to memory")
        }
    };
    Round { bodies: points.chunks(shape.per_request).map(request).collect(), samples: points.len(), end }
}

/// A resource for each node. Every series is a gauge's point, buckets too, which is the longest way to write them.
fn otlp(points: &[Point]) -> Vec<u8> {
    const OF_NODE: [&str; 3] = ["cluster", "job", "instance"];
    let point = |(_, labels, [(at, value)]): &Point| {
        let attributes = labels.iter().filter(|(name, _)| *name != sigtag_proto::NAME_LABEL && !OF_NODE.contains(name));
        Message::default().fixed(3, *at as u64 * 1_000_000).fixed(4, value.to_bits()).attributes(7, attributes)
    };
    let metric = |run: &[Point]| {
        Message::default().bytes(1, run[0].1.metric()).bytes(5, Message::default().each(1, run.iter().map(point)))
    };
    let node = |points: &[Point]| {
        let resource = points[0].1.iter().filter(|(name, _)| OF_NODE.contains(name));
        Message::otlp(resource, points.chunk_by(|left, right| left.1.metric() == right.1.metric()).map(metric)).0
    };
    points.chunk_by(|left, right| left.0 == right.0).flat_map(node).collect()
}
