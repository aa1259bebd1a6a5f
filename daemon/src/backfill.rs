//! `sigtag backfill`: loads history into a state folder, and ends.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sigtag_formats::time::span;
use sigtag_proto::Millis;
use sigtag_tagger::Mode;

use crate::config::EngineArgs;
use crate::daemon::{Daemon, Options};
use crate::pull::progress::PullProgress;
use crate::pull::prometheus::history::{Backfill, BackfillRequest};
use crate::pull::prometheus::{MAX_HISTORY, Prometheus, Target};
use crate::pull::retry::Backoff;
use crate::pull::status::PollOutcome;
use crate::pull::{self, Sources};
use crate::usage::Usage;
use crate::{clock, kafka, render};

const ATTEMPTS: usize = 4;

/// Load history from Prometheus-style servers into a state folder, so that `run` starts with its baselines
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sigtag backfill --prometheus http://127.0.0.1:9090
  sigtag backfill --config sigtag.yaml --history 8d

`sigtag run --prometheus URL` does the same while it runs. Without --brokers, no daemon may be using the state.")]
pub struct Args {
    /// How far back to go, up to 28d [default: each source's `history`, or 28d]
    #[arg(long, value_name = "SPAN", value_parser = history)]
    history: Option<Millis>,
    /// The folder or s3:// URL that `run` will use [default: ./sigtag-state]
    #[arg(long, env = "SIGTAG_STATE", value_name = "DIR")]
    state: Option<PathBuf>,
    /// The Kafka brokers that `run` will use
    #[arg(long, env = "SIGTAG_BROKERS", value_name = "LIST")]
    brokers: Option<String>,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    pull: pull::Args,
}

fn history(text: &str) -> Result<Millis, String> {
    Some(span(text)?).filter(|span| *span <= MAX_HISTORY).ok_or("baselines reach back 28d at most".into())
}

pub fn run(args: Args) -> Result<()> {
    let mut config = args.engine.load()?;
    config.settings.mode = Mode::Live;
    let servers = Sources::new(&args.pull, &config)?.metrics;
    ensure!(!servers.is_empty(), Usage("give --prometheus URL, or a --config with `pull.prometheus`".into()));
    let mut found = Vec::new();
    for mut server in servers {
        server.history = args.history.unwrap_or(server.history);
        let targets = server.discover(clock::now(), &[])?;
        ensure!(!targets.is_empty(), "{} {}", server.client.shown(), server.nothing_found);
        found.push((server, targets));
    }

    let (state, encoding) = (config.state(args.state), config.file.report_encoding.unwrap_or_default());
    let kafka = kafka::Brokers::configured(args.brokers, &config.file);
    let kafka = kafka.map(|brokers| kafka::Options { brokers, encoding, advertised: None });
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut daemon = Daemon::start(&config, Options { listener, sql_listener: None, state, kafka })?;
    let result = found.into_iter().try_for_each(|(server, targets)| load(server, targets, &mut daemon));
    result.and(daemon.stop())
}

fn load(server: Prometheus, targets: Vec<Target>, daemon: &mut Daemon) -> Result<()> {
    const RESUME: &str = "what was loaded is kept, and the same command goes on from there";
    let (shown, due) = (server.client.shown(), server.due(clock::now()));
    let clusters: Vec<_> = targets.iter().map(|target| render::printable(&target.cluster)).collect();
    let progress = PullProgress::open(daemon.fleet.state.storage.clone())?;
    let mut backfill = Backfill::new(server, daemon.ingest.clone(), progress);
    for target in targets {
        daemon.ingest.submit(vec![target.topology(due)]).wait()?;
        backfill.want(BackfillRequest { until: due.min(target.newest), target });
    }
    let (mut backoff, mut failures, mut outcome) = (Backoff::default(), 0, PollOutcome::OK);
    while backfill.next_cluster().is_some() {
        let result = backfill.load_next().map(|of_chunk| outcome = outcome.clone().and(of_chunk));
        failures = if result.is_ok() { 0 } else { failures + 1 };
        let pause = match backoff.after(&result, Duration::ZERO) {
            Some(pause) if failures < ATTEMPTS => pause,
            _ => return result.with_context(|| format!("gave up on {shown}; {RESUME}")),
        };
        if let Err(error) = result {
            tracing::warn!("{error}; trying again in {} s", pause.as_secs());
        }
        ensure!(!daemon.is_signalled(pause)?, "interrupted; {RESUME}");
    }
    writeln!(std::io::stdout(), "{shown}: loaded {} values of {}", backfill.values, clusters.join(", "))?;
    ensure!(outcome.is_ok(), "{shown} gave only part of the history: {}", outcome.detail);
    Ok(())
}
