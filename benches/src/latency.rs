//! How long after the sample that completes a step its report can be read from Kafka, while SQL runs.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use sigtag_formats::metrics::remote_write;
use sigtag_proto::{MINUTE, Millis, Report};
use sigtag_simulator::{Cluster, ClusterSpec, Scenario, Sources};

use crate::data;
use crate::feed::{ROUNDS_PER_MINUTE, Scrapes, Shape, cluster_id};
use crate::kafka::Broker;
use crate::process::Server;
use crate::receivers::await_steps;
use crate::summary::{Bound, Summary, heading};

const WARM_UP_MINUTES: usize = 4;
const TIMED_MINUTES: usize = 10;
/// Fifteen seconds of the feed are sent in this time.
const ROUND: Duration = Duration::from_millis(750);
const SENDERS: usize = 10;
const PARTITIONS: i32 = 4;
const QUERY: &str =
    "SELECT cluster, signal, avg(value), max(value) FROM signals GROUP BY 1, 2 ORDER BY 4 DESC LIMIT 10";

#[derive(clap::Parser)]
pub struct Args {
    /// Copies of one simulated cluster, in which an incident begins
    #[arg(long, default_value_t = 100)]
    clusters: usize,
}

/// One scrape of a cluster, and the end of the newest step that every series has then passed.
struct Round {
    body: Vec<u8>,
    completes: Millis,
}

/// When each cluster's step was completed, or its report was read.
type Moments = HashMap<(String, Millis), Instant>;

pub fn run(args: &Args, binary: &Path, summary: &mut Summary) -> Result<()> {
    let (broker, rounds) = (Broker::start()?, rounds());
    heading("Step complete to report", &["Input", "Reports", "SQL queries", "Median, ms", "p99", "Slowest"]);
    for (name, prefix) in [("remote write", "http"), ("Kafka", "kafka")] {
        // No series has that label, so the transport names the cluster and the same bytes can feed many.
        let mut server = broker.sigtag(binary, &std::env::temp_dir(), prefix, "cluster_labels: [unused]")?;
        let send = |server: &Server, cluster: &str, body: &[u8]| match prefix {
            "http" => server.write_for(cluster, body),
            _ => broker.produce("kafka.metrics", cluster, body),
        };
        let (warm_up, timed) = rounds.split_at(WARM_UP_MINUTES * ROUNDS_PER_MINUTE + 1);
        pace(warm_up, args.clusters, Duration::ZERO, |cluster, body| send(&server, cluster, body))?;
        await_steps(&mut server, Shape { clusters: args.clusters, ..Shape::SIMULATED }, WARM_UP_MINUTES)?;

        let is_done = AtomicBool::new(false);
        let (completed, read, queries) = std::thread::scope(|scope| {
            let read = scope.spawn(|| read_reports(&broker.address, &format!("{prefix}.tags"), &is_done));
            let queries = scope.spawn(|| query(&server, &is_done));
            std::thread::sleep(ROUND);
            let completed = pace(timed, args.clusters, ROUND, |cluster, body| send(&server, cluster, body));
            std::thread::sleep(4 * ROUND);
            is_done.store(true, Ordering::Relaxed);
            anyhow::Ok((completed?, read.join().expect("it does not panic")?, queries.join().expect("nor does it")?))
        })?;
        let steps = server.metrics()?.total("sigtag_steps_total")? as usize;
        ensure!(steps >= args.clusters * (WARM_UP_MINUTES + TIMED_MINUTES), "sigtag fell behind: {steps} steps judged");

        let is_timed = |step: &Millis| warm_up.iter().all(|round| round.completes < *step);
        let waits = read.iter().filter(|((_, step), _)| is_timed(step));
        let waits = waits.map(|(step, at)| Some(at.checked_duration_since(*completed.get(step)?)?.as_secs_f64() * 1e3));
        let mut waits: Vec<f64> = waits.collect::<Option<_>>().context("a report came before its step was complete")?;
        ensure!(waits.len() >= args.clusters, "the incident gave only {} reports", waits.len());
        waits.sort_by(f64::total_cmp);
        let [median, p99, slowest] =
            [0.5, 0.99, 1.0].map(|share| waits[(waits.len() as f64 * share).ceil() as usize - 1]);
        println!("| {name} | {} | {queries} | {median:.0} | {p99:.0} | {slowest:.0} |", waits.len());
        let what = format_args!("Step complete to report, {} clusters over {name}: p99", args.clusters);
        summary.add(what, "", p99, Bound::AtMost(250.0), " ms");
    }
    Ok(())
}

fn rounds() -> Vec<Round> {
    let minutes = WARM_UP_MINUTES + TIMED_MINUTES;
    let start = (data::now() / MINUTE - minutes as Millis - 1) * MINUTE;
    let mut cluster = Cluster::new(ClusterSpec { sources: Sources::METRICS, ..ClusterSpec::new("prod", 1) }, start);
    cluster.inject(Scenario::HotRangeScan, start + WARM_UP_MINUTES as Millis * MINUTE, 1);
    let round = |_| {
        let mut scrapes = Scrapes::default();
        cluster.advance(cluster.now() + MINUTE / ROUNDS_PER_MINUTE as Millis, &mut scrapes);
        let oldest = scrapes.0.iter().map(|(_, [(at, _)])| *at).min().unwrap_or_default();
        let body = remote_write::encode(scrapes.0.iter().map(|(labels, point)| (labels, &point[..])));
        Round { body, completes: oldest / MINUTE * MINUTE }
    };
    (0..=minutes * ROUNDS_PER_MINUTE).map(round).collect()
}

/// Sends each round to every cluster, spread over `each`. A step counts as complete when its last request is due.
fn pace(
    rounds: &[Round],
    clusters: usize,
    each: Duration,
    send: impl Fn(&str, &[u8]) -> Result<()> + Sync,
) -> Result<Moments> {
    let began = Instant::now();
    let sender = |first: usize| {
        let mut completed = Moments::new();
        for (index, round) in rounds.iter().enumerate() {
            for number in (first..clusters).step_by(SENDERS) {
                let due = began + each.mul_f64(index as f64 + number as f64 / clusters as f64);
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                completed.entry((cluster_id(number), round.completes)).or_insert(due);
                send(&cluster_id(number), &round.body)?;
            }
        }
        anyhow::Ok(completed)
    };
    std::thread::scope(|scope| {
        let senders: Vec<_> = (0..SENDERS).map(|first| scope.spawn(move || sender(first))).collect();
        let completed = senders.into_iter().map(|sender| sender.join().expect("a sender does not panic"));
        Ok(completed.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    })
}

fn read_reports(broker: &str, topic: &str, is_done: &AtomicBool) -> Result<Moments> {
    let consumer: BaseConsumer =
        ClientConfig::new().set("bootstrap.servers", broker).set("group.id", "bench").create()?;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(topic, 0, PARTITIONS - 1);
    partitions.set_all_offsets(Offset::Beginning)?;
    consumer.assign(&partitions)?;
    let mut read = Moments::new();
    while !is_done.load(Ordering::Relaxed) {
        let Some(message) = consumer.poll(ROUND).transpose()? else { continue };
        let (at, cluster) = (Instant::now(), String::from_utf8_lossy(message.key().unwrap_or_default()));
        let report: Report = serde_json::from_slice(message.payload().unwrap_or_default())?;
        read.entry((cluster.into(), report.data_through.millis())).or_insert(at);
    }
    Ok(read)
}

/// Runs one query over the whole fleet after another, and counts them.
fn query(server: &Server, is_done: &AtomicBool) -> Result<usize> {
    let (body, mut count) = (serde_json::json!({ "sql": QUERY }).to_string(), 0);
    while !is_done.load(Ordering::Relaxed) {
        server.post("/api/v1/sql", "identity", body.as_bytes())?;
        count += 1;
    }
    Ok(count)
}
