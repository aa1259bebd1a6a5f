//! `sigtag run`: the daemon.

use std::path::PathBuf;

use anyhow::Result;
use sigtag_tagger::Mode;

use crate::address::DEFAULT_ADDRESS;
use crate::config::EngineArgs;
use crate::daemon::{Daemon, Options};
use crate::{kafka, postgres, pull};

/// Run the daemon: take metrics and logs, publish reports, answer SQL
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sigtag run --cluster prod-1
  sigtag run --brokers kafka-1:9092,kafka-2:9092 --state /var/lib/sigtag")]
pub struct Args {
    /// The HTTP address; port 0 picks a free one [default: 127.0.0.1:7411]
    #[arg(long, env = "SIGTAG_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    /// The address for psql, Grafana and other PostgreSQL clients, or `off` [default: 127.0.0.1:7432, or a free port if that is taken or --listen has port 0]
    #[arg(long, env = "SIGTAG_SQL_LISTEN", value_name = "ADDR")]
    sql_listen: Option<String>,
    /// Accept a --listen or --sql-listen other than loopback without `tokens:`. Whoever reaches it can read all reports, send data and silence tags
    #[arg(long, env = "SIGTAG_ALLOW_UNAUTHENTICATED", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    allow_unauthenticated: Option<bool>,
    /// A folder, or with --brokers also s3://BUCKET/PREFIX, for checkpoints and history [default: ./sigtag-state]
    #[arg(long, env = "SIGTAG_STATE", value_name = "DIR|URL")]
    state: Option<PathBuf>,
    /// Kafka brokers, separated by commas. Without them the daemon runs embedded
    #[arg(long, env = "SIGTAG_BROKERS", value_name = "LIST")]
    brokers: Option<String>,
    /// Where other replicas reach this one [default: the --listen address; for 0.0.0.0, the one that leads to Kafka]
    #[arg(long, env = "SIGTAG_ADVERTISE", value_name = "URL")]
    advertise: Option<String>,
    /// How reports are written to Kafka [default: json]
    #[arg(long, env = "SIGTAG_REPORT_ENCODING", value_name = "ENCODING")]
    report_encoding: Option<kafka::Encoding>,
    #[command(flatten)]
    shared: EngineArgs,
    #[command(flatten)]
    pull: pull::Args,
}

pub fn run(args: Args) -> Result<()> {
    let mut config = args.shared.load()?;
    config.settings.mode = Mode::Live;
    let file = &config.file;
    let address = args.listen.as_deref().or(file.listen.as_deref()).unwrap_or(DEFAULT_ADDRESS);
    let access = config.access()?;
    let allow_unauthenticated = args.allow_unauthenticated.unwrap_or(file.allow_unauthenticated);
    let listener = access.listen("--listen", address, allow_unauthenticated)?;
    let sql_address = args.sql_listen.as_deref().or(file.sql_listen.as_deref());
    let sql_listener = postgres::listen(&access, sql_address, address, allow_unauthenticated)?;
    let state = config.state(args.state);
    let brokers = kafka::Brokers::configured(args.brokers, file);
    let journal = if brokers.is_some() { "kafka" } else { "embedded" };
    let encoding = args.report_encoding.or(file.report_encoding).unwrap_or_default();
    let scheme = access.scheme();
    let (advertise, bound) = (args.advertise.or(file.advertise.clone()), listener.local_addr()?);
    let kafka = brokers.map(|brokers| {
        let advertised = Some(kafka::advertised(advertise.as_deref(), scheme, bound, &brokers.list)?);
        anyhow::Ok(kafka::Options { brokers, encoding, advertised })
    });
    let mut pollers = pull::Pollers::new(args.pull, &config)?;

    let daemon = Daemon::start(&config, Options { listener, sql_listener, state, kafka: kafka.transpose()? })?;
    if let Err(error) = pollers.tend(&daemon) {
        return daemon.stop().and(Err(error));
    }
    if let Some(address) = daemon.sql_address {
        tracing::info!("SQL is at postgresql://{address}/sigtag");
    }
    tracing::info!(%journal, state = %daemon.fleet.state.storage, "listening on {scheme}://{}", daemon.address);
    daemon.run(|daemon| {
        pollers.tend(daemon).unwrap_or_else(|error| tracing::error!("cannot start the pollers: {error:#}"));
        Ok(())
    })
}
