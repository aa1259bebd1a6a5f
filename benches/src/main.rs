//! Measures the built `sigtag` binary and its decoders beside other programs. `benches/run` builds and starts it.

mod data;
mod decoders;
mod ingest;
mod logs;
mod process;
mod size;
mod targets;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

use crate::data::Data;

/// Speed benchmarks beside peers. Each prints a Markdown table
#[derive(Parser)]
struct Arguments {
    /// The sigtag binary to measure
    #[arg(long, env = "SIGTAG_BINARY", default_value = "target/release/sigtag", global = true)]
    binary: PathBuf,
    /// The folder that holds data/tidb
    #[arg(long, env = "SIGTAG_SHARED", default_value = "../shared", global = true)]
    shared: PathBuf,
    /// Without a command, the three benchmarks run with their defaults
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Remote write to sigtag and to VictoriaMetrics
    Ingest(ingest::Args),
    /// Every decoder, and for JSON also serde_json::Value
    Decoders(decoders::Args),
    /// Log replay and grep
    Logs(logs::Args),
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
    let all = || vec![Command::Ingest(defaults()), Command::Decoders(defaults()), Command::Logs(defaults())];
    command.map_or_else(all, |command| vec![command]).iter().try_for_each(|command| match command {
        Command::Ingest(args) => ingest::run(args, &binary, &data),
        Command::Decoders(args) => decoders::run(args, &data),
        Command::Logs(args) => logs::run(args, &binary, &data),
        Command::Size(args) => size::run(args, &binary),
        Command::Churn(args) => size::churn(args),
        Command::Targets(args) => targets::run(args, &data),
    })
}

fn defaults<T: Parser>() -> T {
    T::parse_from([""])
}

/// Starts a Markdown table.
fn heading(title: &str, columns: &[&str]) {
    println!("\n{title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
