//! Measures the built `sigtag` binary and its decoders beside other programs. `benches/run` builds and starts it.

mod data;
mod decoders;
mod evidence;
mod feed;
mod history;
mod ingest;
mod kafka;
mod latency;
mod logs;
mod process;
mod protobuf;
mod receivers;
mod replay;
mod rules;
mod size;
mod sql;
mod summary;
mod targets;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Parser;

use crate::data::Data;
use crate::summary::Summary;

/// Speed benchmarks beside peers. Each prints a Markdown table
#[derive(Parser)]
struct Arguments {
    /// The sigtag binary to measure
    #[arg(long, env = "SIGTAG_BINARY", default_value = "target/release/sigtag", global = true)]
    binary: PathBuf,
    /// The folder that holds data/tidb
    #[arg(long, env = "SIGTAG_SHARED", default_value = "../shared", global = true)]
    shared: PathBuf,
    /// Without a command, every benchmark that has a target runs, and the table of targets ends the output
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Remote write to sigtag and to VictoriaMetrics
    Ingest(ingest::Args),
    /// A real Kafka broker as input, journal and output, beside VictoriaMetrics
    Kafka(receivers::Args),
    /// Signals, baselines and tags, beside Prometheus with recording rules
    Rules(receivers::Args),
    /// OTLP beside remote write
    Otlp(receivers::Args),
    /// From a step's last sample to its report on Kafka, while SQL runs
    Latency(latency::Args),
    /// Replay of many clusters on two cores and on one
    Replay(replay::Args),
    /// Time and memory at ten times the nodes, clusters, history and digests
    Scaling(receivers::Args),
    /// The evidence on simulated incidents, beside fetching their signals from VictoriaMetrics
    Evidence(evidence::Args),
    /// Every decoder, and for JSON also serde_json::Value
    Decoders(decoders::Args),
    /// Log replay and grep
    Logs(logs::Args),
    /// SQL over a live fleet and weeks of Parquet, beside DuckDB
    Sql(sql::Args),
    /// Memory, CPU and restart times of a fleet with full history
    Size(size::Args),
    /// An engine's memory through weeks of pod churn
    Churn(size::Churn),
    /// Serve a small cluster's metrics for Prometheus to scrape, with one TiKV turning hot
    Targets(targets::Args),
}

fn main() -> Result<()> {
    let Arguments { binary, shared, command } = Arguments::parse();
    let data = Data::open(&shared)?;
    let (mut summary, mut failures) = (Summary::default(), 0);
    for command in command.map_or_else(all, |command| vec![command]) {
        // One part that fails must not cost the minutes spent on the others.
        if let Err(error) = run(&command, &binary, &data, &mut summary) {
            eprintln!("FAILED: {error:#}");
            failures += 1;
        }
    }
    summary.print();
    ensure!(failures == 0, "{failures} of the benchmarks could not be measured; the cause is printed above");
    Ok(())
}

fn all() -> Vec<Command> {
    vec![
        Command::Ingest(defaults()),
        Command::Kafka(defaults()),
        Command::Rules(defaults()),
        Command::Otlp(defaults()),
        Command::Logs(defaults()),
        Command::Latency(defaults()),
        Command::Replay(defaults()),
        Command::Scaling(defaults()),
        Command::Sql(defaults()),
        Command::Evidence(defaults()),
        Command::Decoders(defaults()),
    ]
}

fn run(command: &Command, binary: &Path, data: &Data, summary: &mut Summary) -> Result<()> {
    match command {
        Command::Ingest(args) => ingest::run(args, binary, data, summary),
        Command::Kafka(args) => kafka::run(args, binary, data, summary),
        Command::Rules(args) => rules::run(args, binary, data, summary),
        Command::Otlp(args) => ingest::otlp(args, binary, data, summary),
        Command::Latency(args) => latency::run(args, binary, summary),
        Command::Replay(args) => replay::cores(args, binary, summary),
        Command::Scaling(args) => replay::scaling(args, binary, data, summary),
        Command::Evidence(args) => evidence::run(args, binary, summary),
        Command::Decoders(args) => decoders::run(args, data),
        Command::Logs(args) => logs::run(args, binary, data, summary),
        Command::Sql(args) => sql::run(args, binary, summary),
        Command::Size(args) => size::run(args, binary),
        Command::Churn(args) => size::churn(args),
        Command::Targets(args) => targets::run(args, data),
    }
}

fn defaults<T: Parser>() -> T {
    T::parse_from([""])
}
