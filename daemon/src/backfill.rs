//! `sigtag backfill`: loads history into a state folder, and ends.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sigtag_proto::vocabulary::Outcome;

use crate::config::EngineArgs;
use crate::daemon::{Daemon, Options};
use crate::pull::health::Backoff;
use crate::pull::progress::Progress;
use crate::pull::prometheus::history::{Backfill, Wanted};
use crate::pull::prometheus::{MAX_HISTORY, Prometheus, Target};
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
    history: Option<i64>,
    /// The folder or s3:// URL that `run` will use [default: ./sigtag-state]
    #[arg(long, env = "SIGTAG_STATE", value_name = "DIR")]
    state: Option<PathBuf>,
    /// The Kafka brokers that `run` will use
    #[arg(long, env = "SIGTAG_BROKERS", value_name = "LIST")]
    brokers: Option<String>,
    #[command(flatten)]
    shared: EngineArgs,
    #[command(flatten)]
    pull: pull::Args,
}

fn history(text: &str) -> Result<i64, String> {
    Some(clock::span(text)?).filter(|span| *span <= MAX_HISTORY).ok_or("baselines reach back 28d at most".into())
}

pub fn run(args: Args) -> Result<()> {
    let mut config = args.shared.load()?;
    config.settings.repeat_reports = true;
    let servers = Sources::new(&args.pull, &config)?.metrics;
    ensure!(!servers.is_empty(), Usage("give --prometheus URL, or a --config with `pull.prometheus`".into()));
    let mut found = Vec::new();
    for mut server in servers {
        server.history = args.history.unwrap_or(server.history);
        let targets = server.discover(clock::now(), &[])?;
        ensure!(!targets.is_empty(), "{} has no recent samples of a TiDB component", server.client.shown());
        found.push((server, targets));
    }

    let file = &config.file;
    let state = args.state.or(file.state.clone()).unwrap_or("sigtag-state".into());
    let brokers = args.brokers.or(file.brokers.clone()).filter(|list| !list.is_empty());
    let encoding = file.report_encoding.unwrap_or_default();
    let kafka = brokers.map(|list| kafka::Brokers { list, properties: file.kafka.clone() });
    let kafka = kafka.map(|brokers| kafka::Options { brokers, encoding, advertised: None });
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut daemon = Daemon::start(&config, Options { listener, sql_listener: None, state, kafka })?;
    let outcome = found.into_iter().try_for_each(|(server, targets)| load(server, targets, &mut daemon));
    outcome.and(daemon.stop())
}

fn load(server: Prometheus, targets: Vec<Target>, daemon: &mut Daemon) -> Result<()> {
    const RESUME: &str = "what was loaded is kept, and the same command goes on from there";
    let (shown, due) = (server.client.shown(), server.due(clock::now()));
    let clusters: Vec<_> = targets.iter().map(|target| render::printable(&target.cluster)).collect();
    let mut backfill = Backfill::new(server, daemon.ingest.clone(), Progress::open(daemon.fleet.store.clone())?);
    for target in targets {
        daemon.ingest.submit(vec![target.topology(due)]).wait()?;
        backfill.want(Wanted { until: due.min(target.newest), target });
    }
    let (mut backoff, mut failures, mut partial) = (Backoff::default(), 0, None);
    while backfill.next_cluster().is_some() {
        let outcome = backfill.load_next().map(|ending| {
            partial = partial.take().or(Some(ending).filter(|ending| ending.outcome != Outcome::Ok));
        });
        failures = if outcome.is_ok() { 0 } else { failures + 1 };
        let Some(pause) = backoff.after(&outcome, Duration::ZERO).filter(|_| failures < ATTEMPTS) else {
            return outcome.with_context(|| format!("gave up on {shown}; {RESUME}"));
        };
        if let Err(error) = outcome {
            tracing::warn!("{error}; trying again in {} s", pause.as_secs());
        }
        ensure!(!daemon.is_signalled(pause)?, "interrupted; {RESUME}");
    }
    writeln!(std::io::stdout(), "{shown}: loaded {} values of {}", backfill.values, clusters.join(", "))?;
    match partial {
        Some(ending) => bail!("{shown} gave only part of the history: {}", ending.detail),
        None => Ok(()),
    }
}
