//! `sigtag replay`: files and folders, merged by time, through the engine.
//!
//! Files come in any order and are themselves in any order: a saved query lists series by series. So a replay first
//! decodes them into a [`spool`], then plays that back step by step. Memory holds one document for each thread and a
//! few steps' data, however many files there are.

mod damage;
mod dating;
mod files;
mod gather;
mod play;
mod progress;
mod read;
mod spacing;
mod spool;
mod subjects;
mod unread;
mod zones;

use std::io::{self, BufWriter, Write};
use std::num::NonZeroU8;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::Result;
use sigtag_evidence::coverage::coverage;
use sigtag_proto::{DAY, Millis, Report, Timestamp};
use sigtag_tagger::{Engine, Snapshot, report};

use crate::config::{self, Config};
use crate::render::Narrator;
use crate::state;
use crate::web::{ClockSkewWarning, HtmlReport};

const EXAMPLES: &str = "Examples:
  sigtag replay diag-prod-1/
  sigtag replay diag-prod-1/ --html incident.html
  sigtag replay tikv0.log pd0.log.gz --output json
  sigtag replay --manifest generic --timezone Asia/Shanghai latency.csv";

/// Run files and folders through the engine, and tell what was abnormal
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Logs, slow logs, CSV, saved Prometheus queries or a Clinic diag directory; plain, gzip or zstd. `-` is stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    engine: config::EngineArgs,
    /// `json` prints one report a line and nothing else
    #[arg(long, short, value_enum, default_value_t = Output::Text)]
    output: Output,
    /// Save what was learnt, for `sigtag run --state` to go on from
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Also write the incidents, with their plots, as one web page that needs nothing else
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// How many files, and then clusters, to work on at once. The output is the same [default: the cores, at most 8]
    #[arg(long, env = "SIGTAG_THREADS", value_name = "N")]
    threads: Option<NonZeroU8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

pub fn run(args: Args) -> Result<()> {
    let config = args.engine.load()?;
    let (mut out, mut narrator) = (BufWriter::new(io::stdout().lock()), Narrator::under(&config.manifest));
    let html = args.html.map(HtmlReport::new).transpose()?.map(Mutex::new);
    let saved = args.state.as_deref().map(state::ReplayState::begin).transpose()?;
    let observe = |engine: &Engine, reports: &[Report]| {
        for report in reports {
            if let (Some(html), Some(cluster)) = (&html, engine.cluster(report.cluster())) {
                html.lock().expect("no thread has panicked").note(cluster, report);
            }
        }
        saved.as_ref().map_or(Ok(()), |saved| saved.keep_records(engine))
    };
    let input = gather::read(&args.paths, &config, args.threads)?;
    let (engine, progress) = play::play(input, None, &observe, |report| {
        match args.output {
            Output::Text => narrator.report(report, &mut out)?,
            Output::Json => writeln!(out, "{}", report.to_json())?,
        }
        out.flush()
    })?;
    if let Some(html) = html.map(|html| html.into_inner().expect("no thread has panicked")) {
        html.save(&engine, |cluster| unchecked(cluster, progress.sample_span()))?;
    }
    if args.output == Output::Text {
        for cluster in engine.clusters() {
            // The last report may be old, and a quiet cluster's sources may have changed since.
            if let Some(report) = report::present(cluster) {
                narrator.report(&report, &mut out)?;
            }
            for line in unchecked(cluster, progress.sample_span()) {
                narrator.not_checked(&cluster.id, line);
            }
        }
        narrator.summary(&mut out)?;
        out.flush()?;
    }
    progress.summary(&engine);
    let failures = engine.stats().failures;
    saved.map_or(Ok(()), |saved| saved.finish(engine))?;
    anyhow::ensure!(failures == 0, "some data was not judged, because sigtag failed on a cluster: please report this");
    Ok(())
}

/// What the cluster's data could not tell. `sample_span` is how long a time the samples cover, if there are any.
fn unchecked(cluster: &Snapshot, sample_span: Option<Millis>) -> Vec<String> {
    let history = match sample_span {
        Some(..DAY) => Some("yesterday and last week: under a day of samples".into()),
        Some(span) if span < 7 * DAY => Some("last week: under a week of samples".into()),
        _ => None,
    };
    let undecidable = coverage(cluster).classes.into_iter().filter(|class| !class.decidable);
    history
        .into_iter()
        .chain(ClockSkewWarning::of(cluster).map(|warning| warning.to_string()))
        .chain(undecidable.map(|class| format!("{}: cannot be decided from this data", class.class)))
        .collect()
}

/// The engine after the data up to `until`, for commands that ask questions about files.
pub fn load(paths: &[PathBuf], config: &Config, until: Option<Timestamp>) -> Result<Engine> {
    let (engine, progress) = play::play(gather::read(paths, config, None)?, until, &|_, _| Ok(()), |_| Ok(()))?;
    progress.summary(&engine);
    Ok(engine)
}
