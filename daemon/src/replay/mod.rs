//! `sigtag replay`: files and folders, merged by time, through the engine.
//!
//! Files come in any order and are themselves in any order: a saved query lists series by series. So a replay first
//! decodes them into a [`spool`], then plays that back step by step. Memory holds one document for each thread and a
//! few steps' data, however many files there are.

mod files;
mod gather;
mod play;
mod progress;
mod read;
mod spacing;
mod spool;
mod subjects;

use std::io::{self, BufWriter, Write};
use std::num::NonZeroU8;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Result, ensure};
use sigtag_evidence::coverage::coverage;
use sigtag_proto::{DAY, Millis, Report, SECOND, Timestamp};
use sigtag_tagger::{Engine, Settings, Snapshot, report};

use self::gather::Gathered;
use self::play::Observer;
use self::progress::ReplayProgress;
use crate::config::{self, Config};
use crate::render::Narrator;
use crate::state;
use crate::web::{ClockSkewWarning, HtmlReport};

/// One thread sorts and merges for all the others, and cannot keep more of them busy.
const MOST_THREADS: usize = 8;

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
    let (engine, progress) = replay(&args.paths, &config, None, args.threads, &observe, |report| {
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
        summarise(&engine, progress.sample_span(), &mut narrator, &mut out)?;
        out.flush()?;
    }
    progress.summary(&engine.stats());
    saved.map_or(Ok(()), |saved| saved.finish(engine))
}

fn summarise(
    engine: &Engine,
    sample_span: Option<Millis>,
    narrator: &mut Narrator,
    out: &mut impl Write,
) -> io::Result<()> {
    for cluster in engine.clusters() {
        // The last report may be old, and a quiet cluster's sources may have changed since.
        if let Some(report) = report::present(cluster) {
            narrator.report(&report, out)?;
        }
        for line in unchecked(cluster, sample_span) {
            narrator.not_checked(&cluster.id, line);
        }
    }
    narrator.summary(out)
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
    let (engine, progress) = replay(paths, config, until, None, &|_, _| Ok(()), |_| Ok(()))?;
    progress.summary(&engine.stats());
    Ok(engine)
}

fn replay(
    paths: &[PathBuf],
    config: &Config,
    until: Option<Timestamp>,
    threads: Option<NonZeroU8>,
    observe: Observer<'_>,
    publish: impl FnMut(&Report) -> io::Result<()>,
) -> Result<(Engine, ReplayProgress)> {
    let mut progress = ReplayProgress::new();
    let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    let threads = threads.map_or_else(cores, |threads| threads.get().into());
    let Gathered { subjects, merge, spacing_seconds, span } = gather::read(paths, config, threads, &mut progress)?;

    let finest = if config.manifest.is_generic() { 1 } else { config.settings.step_seconds };
    let step_seconds =
        config.step.or(spacing_seconds.map(|usual| usual.max(finest))).unwrap_or(config.settings.step_seconds);
    if let Some(usual) = spacing_seconds
        && config.is_tidb()
    {
        ensure!(
            usual * SECOND <= sigtag_tidb::RATE_RANGE,
            "the samples are {usual} s apart, too far for any rate: export them at most 60 s apart, or use --manifest generic"
        );
    }
    progress.begin_steps(span, step_seconds);
    let empty = Engine::new(config.manifest.clone(), Settings { step_seconds, ..config.settings.clone() });
    let engine = play::play(empty, (&subjects, merge), until, threads, &mut progress, observe, publish)?;
    Ok((engine, progress))
}
