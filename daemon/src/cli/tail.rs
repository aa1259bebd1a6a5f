//! `sigtag tail`: follows reports, from a daemon or from the tag topic.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use sigtag_proto::Report;

use super::Output;
use super::server::ServerArgs;
use crate::config::File;
use crate::kafka;
use crate::remote::RemoteApi;
use crate::render::Narrator;

/// Follow reports, beginning with each cluster's present state
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sigtag tail
  sigtag tail --brokers kafka-1:9092 --cluster prod-1 --output json")]
pub struct Args {
    /// Read the tag topic on these Kafka brokers in place of asking a daemon
    #[arg(long, env = "SIGTAG_BROKERS", value_name = "LIST")]
    brokers: Option<String>,
    /// The daemon's settings file, for its `brokers`, `topics` and `kafka`
    #[arg(long, env = "SIGTAG_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Show only this cluster
    #[arg(long, value_name = "ID")]
    cluster: Option<String>,
    /// `text` tells what changed; `json` prints every report, one a line
    #[arg(long, short, default_value = "text")]
    output: Output,
    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args) -> Result<()> {
    let (mut narrator, mut seen) = (Narrator::default(), BTreeSet::new());
    let mut show = |report: Report| match args.output {
        _ if args.cluster.as_ref().is_some_and(|cluster| report.cluster() != cluster) => Ok(()),
        Output::Json => super::print_json(&report),
        Output::Text => {
            let cluster = report.cluster();
            if seen.insert(cluster.clone()) && report.incident.is_none() && report.signal_tags.is_empty() {
                let line = format!("Cluster {cluster} has no open tag, with data through {}", report.data_through);
                super::print_lines([line])?;
            }
            Ok(narrator.report(&report, &mut std::io::stdout())?)
        }
    };
    let file = args.config.as_deref().map_or(Ok(File::default()), File::read)?;
    match kafka::Brokers::configured(args.brokers.clone(), &file) {
        Some(brokers) => kafka::follow(&brokers, &file.topics, &mut show),
        None => follow(&args.server.api()?, &mut show),
    }
}

/// Once it has been connected, it outlasts the daemon's restarts.
fn follow(daemon: &RemoteApi, show: &mut dyn FnMut(Report) -> Result<()>) -> Result<()> {
    let connect =
        |id: &str| daemon.send(daemon.request(Method::GET, &["reports", "stream"]).header("last-event-id", id));
    let mut last_id = String::new();
    let mut stream = connect(&last_id)?;
    let is_stream = stream.headers().get("content-type").is_some_and(|kind| kind == "text/event-stream");
    ensure!(is_stream, "the answer is not sigtag's; check --url");
    eprintln!("Waiting for reports. Ctrl-C stops.");
    loop {
        let (mut id, mut is_report, mut data) = (String::new(), false, String::new());
        for line in BufReader::new(stream).lines().map_while(Result::ok) {
            match line.split_once(": ") {
                Some(("id", value)) => id = value.to_owned(),
                Some(("event", value)) => is_report = value == "report",
                Some(("data", value)) => data = value.to_owned(),
                None if line.is_empty() && std::mem::take(&mut is_report) => {
                    show(serde_json::from_str(&data).context("the daemon sent no report; check --url")?)?;
                    last_id.clone_from(&id);
                }
                _ => {}
            }
        }
        eprintln!("Lost the daemon; trying again each second.");
        stream = loop {
            std::thread::sleep(Duration::from_secs(1));
            if let Ok(stream) = connect(&last_id) {
                break stream;
            }
        };
        eprintln!("Connected again.");
    }
}
