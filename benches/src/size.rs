//! What a fleet with full history costs the daemon, and whether pod churn makes an engine grow.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use sigtag_proto::{Batch, DAY, Entry, Feed, Labels, MINUTE, Millis, Origin};
use sigtag_simulator::{Cluster, ClusterSpec, SinkOutput, Sources, WireOutput};
use sigtag_tagger::{Engine, Mode, Router, Settings};

use crate::process::{Cpu, Server, mebibytes};
use crate::summary::heading;
use crate::{data, history};

const SCRAPE: Millis = 15_000;
/// No series has it, so the transport names the cluster and the same bytes can feed many.
pub const CLUSTER_LABEL: &str = "unused";

#[derive(clap::Parser)]
pub struct Args {
    /// Copies of one simulated cluster of eight nodes
    #[arg(long, default_value_t = 100)]
    clusters: usize,
    /// For how long to send at the real rate. A checkpoint falls into any five minutes
    #[arg(long, default_value_t = 330)]
    seconds: i64,
}

#[derive(clap::Parser)]
pub struct Churn {
    #[arg(long, default_value_t = 60)]
    days: i64,
}

pub fn id(number: usize) -> String {
    format!("size-{number:05}")
}

/// A router and an engine in this process.
pub struct Pipeline {
    router: Router,
    pub engine: Engine,
}

impl Pipeline {
    pub fn new() -> Self {
        let settings =
            Settings { cluster_labels: Some(vec![CLUSTER_LABEL.into()]), mode: Mode::Live, ..Settings::default() };
        let manifest = Arc::new(data::manifest());
        Self { router: Router::new(manifest.clone(), &settings), engine: Engine::new(manifest, settings) }
    }

    pub fn play(&mut self, cluster: &mut Cluster, until: Millis, change: impl Fn(&mut Batch)) {
        let origin = Origin { cluster: Some(id(0)), ..Origin::default() };
        while cluster.now() < until {
            cluster.advance(cluster.now() + MINUTE, &mut SinkOutput::new(&mut self.router.intake(&origin)));
            for mut batch in self.router.drain(&Feed::Direct, None, cluster.now()) {
                change(&mut batch);
                // Logs name the simulator's cluster themselves.
                self.engine.apply(Entry::Batch(Batch { cluster: id(0).into(), ..batch }), &mut Vec::new());
            }
        }
    }
}

/// Writes a store with `engine`'s one cluster under many names. Returns its bytes.
fn write_copies(state: &Path, engine: &Engine, clusters: usize, now: Millis) -> Result<usize> {
    let part = engine.checkpoint();
    history::write_store(state, engine, (0..clusters).map(|number| renamed(&part, number)), now, serde_json::json!({}))
}

/// `bytes`, with the first cluster's name changed to that of another.
pub fn renamed(bytes: &[u8], number: usize) -> Vec<u8> {
    let (mut copy, name) = (bytes.to_vec(), id(number));
    for at in memchr::memmem::find_iter(bytes, &id(0)) {
        copy[at..at + name.len()].copy_from_slice(name.as_bytes());
    }
    copy
}

pub fn run(args: &Args, binary: &Path) -> Result<()> {
    let now = data::now() / MINUTE * MINUTE;
    let begin = now - 7 * 60 * MINUTE;
    let (mut cluster, mut pipeline) = (Cluster::new(ClusterSpec::new("prod", 1), begin), Pipeline::new());
    pipeline.play(&mut cluster, now, |_| ());
    history::backfill(&mut pipeline.engine, begin - 28 * DAY..begin, 0.0);
    let stats = pipeline.engine.stats();

    let folder = tempfile::Builder::new().prefix("sigtag-size").tempdir()?;
    let (state, config) = (folder.path().join("state"), folder.path().join("sigtag.yaml"));
    std::fs::write(&config, format!("cluster_labels: [{CLUSTER_LABEL}]"))?;
    let stored = write_copies(&state, &pipeline.engine, args.clusters, now)?;
    let start = || {
        let began = Instant::now();
        let server = Server::start(folder.path(), "/readyz", |address, _| {
            let mut command = Command::new(binary);
            command.args(["run", "--listen", &address.to_string(), "--state"]).arg(&state).arg("--config").arg(&config);
            command
        })?;
        let took = format!("{:.1} s ({:.1} CPU-s)", began.elapsed().as_secs_f64(), server.cpu().seconds()?);
        anyhow::Ok((server, took))
    };
    // So that the timed start reads a checkpoint that the daemon wrote.
    start()?.0.terminate()?;
    let (server, after_stop) = start()?;
    let restored = server.peak_mebibytes()?;

    cluster.set_sources(Sources::METRICS);
    let (before, began, mut slowest) = (server.cpu().seconds()?, Instant::now(), Duration::ZERO);
    for scrape in 0..args.seconds * 1000 / SCRAPE {
        let mut output = WireOutput::default();
        cluster.advance(cluster.now() + SCRAPE, &mut output);
        for number in 0..args.clusters {
            let due =
                Duration::from_millis(SCRAPE as u64).mul_f64(scrape as f64 + number as f64 / args.clusters as f64);
            std::thread::sleep(due.saturating_sub(began.elapsed()));
            for body in &output.bodies {
                let sent = Instant::now();
                server.write_for(&id(number), body)?;
                slowest = slowest.max(sent.elapsed());
            }
        }
    }
    let (cores, peak) = ((server.cpu().seconds()? - before) / args.seconds as f64, server.peak_mebibytes()?);
    let metrics = server.metrics()?;
    let per_second = |name| anyhow::Ok(metrics.total(name)? / args.seconds as u64);
    drop(server);
    let (server, after_kill) = start()?;
    let (stopping, before) = (Instant::now(), (server.cpu().seconds()?, Cpu::Children.seconds()?));
    server.terminate()?;
    let stop_cpu = Cpu::Children.seconds()? - before.1 - before.0;

    heading(&format!("{} clusters with four weeks of history", args.clusters), &["Measure", "Result"]);
    println!("| series of one cluster: raw, signal | {}, {} |", stats.series, stats.signal_series);
    let (received, kept) = (per_second("sigtag_samples_received_total")?, per_second("sigtag_journalled_total")?);
    println!("| samples a second: received, kept | {received}, {kept} |");
    println!("| steps judged meanwhile | {} |", metrics.total("sigtag_steps_total")?);
    println!("| peak memory: restored, running | {restored:.0} MiB, {peak:.0} MiB |");
    println!("| cores | {cores:.2} |");
    println!("| slowest acknowledgement | {:.2} s |", slowest.as_secs_f64());
    println!("| one checkpoint | {} MiB |", stored >> 20);
    println!("| ready after SIGTERM | {after_stop} |\n| ready after kill -9 | {after_kill} |");
    println!("| stop, with its checkpoint | {:.1} s ({stop_cpu:.1} CPU-s) |", stopping.elapsed().as_secs_f64());
    Ok(())
}

/// Gives the batch's nodes the names that they have on `day`.
fn rename(batch: &mut Batch, day: i64) {
    for series in &mut batch.series {
        let dated = |name, value| {
            if ["instance", "pod"].contains(&name) { format!("{day}-{value}") } else { String::from(value) }
        };
        series.labels = Labels::new(series.labels.iter().map(|(name, value)| (name, dated(name, value))));
        series.id.0 ^= day as u64;
    }
    batch.samples.iter_mut().for_each(|sample| sample.series.0 ^= day as u64);
    for instance in batch.records.iter_mut().filter_map(|record| record.instance.as_mut()) {
        *instance = format!("{day}-{instance}").into();
    }
}

pub fn churn(args: &Churn) -> Result<()> {
    heading(
        "A small cluster whose pods all get new names every day",
        &["Day", "Nodes", "Signal series", "State", "Process"],
    );
    let (mut pipeline, begin) = (Pipeline::new(), 20_000 * DAY);
    for day in 1..=args.days {
        let spec = ClusterSpec::new(format!("day-{day}"), 1);
        let spec = ClusterSpec { tidb: 1, pd: 1, scrape_seconds: 60, dropped_families: 0.8, ..spec };
        pipeline.play(&mut Cluster::new(spec, begin + (day - 1) * DAY), begin + day * DAY, |batch| rename(batch, day));
        if day % 10 == 0 {
            let (series, state) = (pipeline.engine.stats().signal_series, pipeline.engine.checkpoint().len() >> 10);
            let nodes: usize = pipeline.engine.clusters().map(|cluster| cluster.nodes.iter().count()).sum();
            println!(
                "| {day} | {nodes} | {series} | {state} KiB | {:.0} MiB |",
                mebibytes(std::process::id(), "VmRSS:")?
            );
        }
    }
    Ok(())
}
