//! `sigtag replay` on two cores against one, and at ten times the input.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sigtag_proto::{HOUR, MINUTE, Millis, Timestamp};
use sigtag_simulator::{Cluster, ClusterSpec, Scenario, write_folder};

use crate::data::Data;
use crate::feed::{Shape, cluster_id};
use crate::process::{Cpu, mebibytes};
use crate::receivers;
use crate::summary::{Bound, Summary, heading};

/// 2026-05-21, at 10:00 UTC.
const START: Millis = 1_779_357_600_000;
const FAULTS: [Scenario; 4] =
    [Scenario::HotRangeScan, Scenario::WriteStall, Scenario::PlanRegression, Scenario::PdDiskStall];

#[derive(clap::Parser)]
pub struct Args {
    /// Simulated clusters, each with an hour of every source and one incident
    #[arg(long, default_value_t = 20)]
    clusters: usize,
}

struct Run {
    seconds: f64,
    cpu_seconds: f64,
    mebibytes: f64,
    reports: Vec<u8>,
}

/// `cores` is a list for `taskset`.
fn replay(binary: &Path, folder: &Path, cores: &str) -> Result<Run> {
    let (out, errors) = (tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?);
    let mut command = Command::new("taskset");
    command.env_clear().args(["--cpu-list", cores]).arg(binary).args(["replay", "--output", "json"]).arg(folder);
    let (began, before, mut peak) = (Instant::now(), Cpu::Children.seconds()?, 0.0);
    let mut child = command.stdout(out.reopen()?).stderr(errors.reopen()?).spawn().context("cannot run taskset")?;
    while child.try_wait()?.is_none() {
        peak = mebibytes(child.id(), "VmHWM:").unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    let (seconds, cpu_seconds) = (began.elapsed().as_secs_f64(), Cpu::Children.seconds()? - before);
    let reports = std::fs::read(out)?;
    ensure!(child.wait()?.success() && !reports.is_empty(), "{command:?}: {}", std::fs::read_to_string(errors)?);
    Ok(Run { seconds, cpu_seconds, mebibytes: peak, reports })
}

/// Writes diag directories of clusters with `scale` times eight nodes, and an incident in their last quarter hour.
fn simulate(folder: &Path, clusters: usize, scale: usize, span: Millis) -> Result<()> {
    for (number, fault) in (0..clusters).zip(FAULTS.into_iter().cycle()) {
        let spec = ClusterSpec::new(cluster_id(number), number as u64);
        let mut cluster = Cluster::new(ClusterSpec { tidb: 2 * scale, tikv: 3 * scale, pd: 3 * scale, ..spec }, START);
        cluster.inject(fault, START + span - 15 * MINUTE, 1);
        write_folder(&mut cluster, START + span, &folder.join(cluster_id(number)))?;
    }
    Ok(())
}

pub fn cores(args: &Args, binary: &Path, summary: &mut Summary) -> Result<()> {
    const TRIES: usize = 3;
    let folder = tempfile::tempdir()?;
    simulate(folder.path(), args.clusters, 1, HOUR)?;
    let (mut one, mut two) = (f64::MAX, f64::MAX);
    for _ in 0..TRIES {
        let (alone, paired) = (replay(binary, folder.path(), "0")?, replay(binary, folder.path(), "0,1")?);
        ensure!(alone.reports == paired.reports, "the reports depend on the number of cores");
        (one, two) = (one.min(alone.seconds), two.min(paired.seconds));
    }
    heading("Replay of many clusters", &["Clusters", "One core, seconds", "Two cores"]);
    println!("| {} | {one:.2} | {two:.2} |", args.clusters);
    summary.add("Replay on two cores: speed", "one core", one / two, Bound::AtLeast(1.7), "x");
    Ok(())
}

/// An hour in which each of `count` statements is in the slow log every ten minutes, and in TopSQL every two.
fn write_digests(folder: &Path, data: &Data, count: Millis) -> Result<()> {
    let real = data.text("slowlog/v5.2-k8s.log")?;
    let entry = real.split("# Time: ").nth(1).and_then(|entry| entry.split_once('\n')).context("no slow query")?.1;
    let (before, after) =
        entry.split_once("# Digest: ").and_then(|(a, b)| Some((a, b.split_once('\n')?.1))).context("no digest")?;
    let (mut slow_log, mut top_sql) = (String::new(), String::new());
    for turn in 0..30 * count {
        let time = Timestamp::from_millis(START + turn * 2 * MINUTE / count);
        let digest = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&(turn % count).to_le_bytes())).repeat(2);
        if turn / count % 5 == turn % count % 5 {
            write!(slow_log, "# Time: {time}\n{before}# Digest: {digest}\n{after}")?;
        }
        let labels = serde_json::json!({
            "__name__": "topsql_cpu_time_ms", "instance": "tidb-0", "instance_type": "tidb", "sql_digest": digest,
        });
        writeln!(top_sql, r#"{{"labels":{labels},"timestamps":["{time}"],"values":[{}]}}"#, 10 + turn % 97)?;
    }
    std::fs::write(folder.join("tidb-0_slow_query.log"), slow_log)?;
    Ok(std::fs::write(folder.join("topsql.jsonl"), top_sql)?)
}

pub fn scaling(args: &receivers::Args, binary: &Path, data: &Data, summary: &mut Summary) -> Result<()> {
    let columns = ["Ten times the", "Usual input", "CPU-seconds, usual", "Ten times", "Peak MiB, usual", "Ten times"];
    heading("Ten times the input", &columns);
    let replayed = |write: &dyn Fn(&Path) -> Result<()>| {
        let folder = tempfile::tempdir()?;
        write(folder.path())?;
        replay(binary, folder.path(), "0").map(|run| (run.cpu_seconds, run.mebibytes))
    };
    let stored = |times: usize| {
        let feed = args.feed(Shape { history_days: 2.8 * times as f64, ..Shape::SIMULATED }, data)?;
        receivers::sigtag(binary, &feed, args).map(|cost| (cost.cpu_seconds, cost.mebibytes))
    };
    type Trial<'a> = &'a dyn Fn(usize) -> Result<(f64, f64)>;
    let trials: [(&str, &str, Trial); 5] = [
        ("nodes", "8 nodes", &|times| replayed(&|folder| simulate(folder, 1, times, HOUR))),
        ("clusters", "2 clusters", &|times| replayed(&|folder| simulate(folder, 2 * times, 1, HOUR))),
        ("time replayed", "2 hours", &|times| replayed(&|folder| simulate(folder, 1, 1, 2 * times as Millis * HOUR))),
        ("digests", "2,000 statements", &|times| {
            replayed(&|folder| write_digests(folder, data, 2000 * times as Millis))
        }),
        ("history", "2.8 days", &stored),
    ];
    for (name, usual, trial) in trials {
        let (small, large) = (trial(1)?, trial(10)?);
        println!("| {name} | {usual} | {:.2} | {:.2} | {:.0} | {:.0} |", small.0, large.0, small.1, large.1);
        for (what, growth) in [("CPU", large.0 / small.0), ("memory", large.1 / small.1)] {
            summary.add(format_args!("Ten times the {name}: {what}"), usual, growth, Bound::AtMost(10.0), "x");
        }
    }
    Ok(())
}
