//! `sigtag explain`: the comparisons behind a verdict, from the code that gave it.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use reqwest::Method;

use super::Output;
use crate::client::{Server, only_cluster};
use crate::config::Shared;
use crate::replay;
use crate::usage::Usage;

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
    server: Server,
    #[command(flatten)]
    shared: Shared,
}

pub fn run(args: Args) -> Result<()> {
    let config = args.shared.load()?;
    let at = args.at.as_deref().map(|text| sigtag_proto::time::parse(text, &config.decoding.zone)).transpose();
    let at = at.map_err(|error| Usage(format!("--at: {error}; write it like 2026-05-21T10:07:00Z")))?;
    let answer = if args.paths.is_empty() {
        let client = args.server.client()?;
        let request = client.request(Method::GET, &["clusters", &client.cluster(config.cluster)?, "explain"]);
        let at = at.map(sigtag_proto::time::rfc3339);
        client.json(request.query(&[("signal", Some(args.signal)), ("instance", args.instance), ("at", at)]))?
    } else {
        let engine = replay::load(&args.paths, &config, at)?;
        let ids = || engine.clusters().into_iter().map(|cluster| cluster.id).collect();
        let cluster = config.cluster.clone().map_or_else(|| only_cluster(ids()), Ok)?;
        crate::http::explained(
            &engine
                .explain(&cluster, &args.signal, args.instance.as_deref(), at)
                .map_err(|error| anyhow!("{error}"))?,
        )
    };
    match args.output {
        Output::Json => super::print_json(&answer["explanations"]),
        Output::Text => {
            let mut lines = answer["text"].as_str().unwrap_or_default().lines();
            Ok(lines.try_for_each(|line| writeln!(std::io::stdout(), "{}", super::printable(line)))?)
        }
    }
}
