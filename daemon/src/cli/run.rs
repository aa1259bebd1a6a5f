//! `sigtag run`: the daemon.

use std::path::PathBuf;

use anyhow::Result;

use crate::config::Shared;
use crate::daemon::{Daemon, Options};
use crate::http::DEFAULT_ADDRESS;
use crate::{kafka, pull};

/// Run the daemon: take metrics and logs, publish reports, answer SQL
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sigtag run --cluster prod-1
  sigtag run --brokers kafka-1:9092,kafka-2:9092 --state /var/lib/sigtag")]
pub struct Args {
    /// The HTTP address; port 0 picks a free one [default: 127.0.0.1:7411]
    #[arg(long, env = "SIGTAG_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    /// Accept a --listen other than loopback without `tokens:`. Whoever reaches it can read all reports, send data and silence tags
    #[arg(long, env = "SIGTAG_ALLOW_UNAUTHENTICATED", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    allow_unauthenticated: Option<bool>,
    /// The folder for checkpoints and, without --brokers, the journal [default: ./sigtag-state]
    #[arg(long, env = "SIGTAG_STATE", value_name = "DIR")]
    state: Option<PathBuf>,
    /// Kafka brokers, separated by commas. Without them the daemon runs embedded
    #[arg(long, env = "SIGTAG_BROKERS", value_name = "LIST")]
    brokers: Option<String>,
    /// How reports are written to Kafka [default: json]
    #[arg(long, env = "SIGTAG_REPORT_ENCODING", value_name = "ENCODING")]
    report_encoding: Option<kafka::Encoding>,
    #[command(flatten)]
    shared: Shared,
    #[command(flatten)]
    pull: pull::Args,
}

pub fn run(args: Args) -> Result<()> {
    let mut config = args.shared.load()?;
    config.settings.repeat_reports = true;
    let file = &config.file;
    let address = args.listen.as_deref().or(file.listen.as_deref()).unwrap_or(DEFAULT_ADDRESS);
    let access = config.access()?;
    let listener =
        access.listen(address, args.allow_unauthenticated.unwrap_or(file.allow_unauthenticated))?;
    let state = args.state.or(file.state.clone()).unwrap_or("sigtag-state".into());
    let brokers = args.brokers.or(file.brokers.clone()).filter(|list| !list.is_empty());
    let journal = if brokers.is_some() { "kafka" } else { "embedded" };
    let encoding = args.report_encoding.or(file.report_encoding).unwrap_or_default();
    let kafka = brokers.map(|list| (kafka::Brokers { list, properties: file.kafka.clone() }, encoding));

    let daemon = Daemon::start(&config, Options { listener, state: state.clone(), kafka })?;
    if let Err(error) = pull::start(args.pull, &config, &state, daemon.ingest.clone()) {
        return daemon.stop().and(Err(error));
    }
    tracing::info!(%journal, state = %state.display(), "listening on {}://{}", access.scheme(), daemon.address);
    daemon.run(|_| Ok(()))
}
