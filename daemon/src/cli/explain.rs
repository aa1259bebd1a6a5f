//! `sigtag explain`: the comparisons behind a verdict, from the code that gave it.

use std::path::PathBuf;

use anyhow::Result;
use sigtag_evidence::api::Api;
use sigtag_evidence::api::calls::Explain;
use sigtag_evidence::explain;

use super::Output;
use super::origin::{Backend, chosen_cluster, read_time};
use super::server::ServerArgs;
use crate::config::EngineArgs;
use crate::replay;

/// Show each comparison of a signal, with its numbers, and why a tag did or did not open
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sigtag explain --signal tikv_cpu --instance tikv-2
  sigtag explain --signal latency --at 2026-05-21T10:07:00Z --manifest generic latency.csv")]
pub struct Args {
    /// Files and folders to replay. Without them, a running daemon is asked
    paths: Vec<PathBuf>,
    /// The signal, as a tag's `signal` field names it
    #[arg(long, value_name = "NAME")]
    signal: String,
    /// The node, changefeed or statement [default: every instance]
    #[arg(long, value_name = "NAME")]
    instance: Option<String>,
    /// The time of the step [default: the newest]
    #[arg(long, alias = "time", value_name = "TIME")]
    at: Option<String>,
    /// What to print
    #[arg(long, short, default_value = "text")]
    output: Output,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    shared: EngineArgs,
}

pub fn run(args: Args) -> Result<()> {
    let config = args.shared.load()?;
    let at = args.at.map(|text| read_time("--at", &text, &config)).transpose()?;
    let backend = if args.paths.is_empty() {
        Backend::Daemon(args.server.api()?)
    } else {
        Backend::Files(replay::load(&args.paths, &config, at)?.into())
    };
    let call = Explain { signal: args.signal, instance: args.instance, at: at.map(Into::into) };
    let explanations = backend.ask(&chosen_cluster(&backend, config.cluster)?, call)?;
    match args.output {
        Output::Json => super::print_json(&explanations),
        Output::Text => Ok(super::print_lines(explain::text(&explanations).lines())?),
    }
}
