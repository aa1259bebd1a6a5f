//! `sigtag replay`: files and folders, merged by time, through the engine.
//!
//! Files come in any order and are themselves in any order: a saved query lists series by series. So a replay first
//! decodes them into a [`spool`], then plays that back step by step. Memory holds one document for each thread and a
//! few steps' data, however many files there are.

mod files;
mod gather;
mod places;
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
use sigtag_proto::Millis;
use sigtag_proto::report::Report;
use sigtag_tagger::{Engine, Settings};

use self::gather::Gathered;
use self::play::Look;
use self::progress::Progress;
use crate::config::{self, Config};
use crate::render::Narrator;
use crate::state;
use crate::web::{Album, ClockDoubt};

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
    shared: config::EngineArgs,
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
    let config = args.shared.load()?;
    let (mut out, mut narrator) = (BufWriter::new(io::stdout().lock()), Narrator::new());
    let album = args.html.map(Album::new).transpose()?.map(Mutex::new);
    let saving = args.state.as_deref().map(state::Saving::begin).transpose()?;
    let look = |engine: &Engine, report: Option<&Report>| {
        let Some(report) = report else { return saving.iter().try_for_each(|saving| saving.keep_records(engine)) };
        album.iter().try_for_each(|album| album.lock().expect("no thread has panicked").note(engine, report))
    };
    let (engine, progress) = replay(&args.paths, &config, None, args.threads, &look, |report| {
        match args.output {
            Output::Text => narrator.report(report, &mut out)?,
            Output::Json => writeln!(out, "{}", serde_json::to_string(report)?)?,
        }
        out.flush()
    })?;
    if let Some(album) = album.map(|album| album.into_inner().expect("no thread has panicked")) {
        album.save(&engine, |cluster| unchecked(&engine, cluster, progress.sample_span()))?;
    }
    if args.output == Output::Text {
        sum_up(&engine, progress.sample_span(), &mut narrator, &mut out)?;
        out.flush()?;
    }
    progress.summary(&engine.stats());
    saving.map_or(Ok(()), |saving| saving.finish(engine))
}

fn sum_up(
    engine: &Engine,
    sample_span: Option<Millis>,
    narrator: &mut Narrator,
    out: &mut impl Write,
) -> io::Result<()> {
    for cluster in engine.clusters() {
        // The last report may be old, and a quiet cluster's sources may have changed since.
        engine.report(&cluster.id).map_or(Ok(()), |report| narrator.report(&report, out))?;
        unchecked(engine, &cluster.id, sample_span)
            .into_iter()
            .for_each(|line| narrator.not_checked(&cluster.id, line));
    }
    narrator.summary(out)
}

/// What the cluster's data could not tell. `sample_span` is how long a time the samples cover, if there are any.
fn unchecked(engine: &Engine, cluster: &str, sample_span: Option<Millis>) -> Vec<String> {
    const DAY: Millis = 86_400_000;
    let history = match sample_span {
        Some(..DAY) => Some("yesterday and last week: under a day of samples".into()),
        Some(span) if span < 7 * DAY => Some("last week: under a week of samples".into()),
        _ => None,
    };
    let classes = engine.coverage(cluster).into_iter().flat_map(|coverage| coverage.classes);
    let undecidable = classes.filter(|class| !class.decidable);
    history
        .into_iter()
        .chain(ClockDoubt::of(engine, cluster).map(|doubt| doubt.to_string()))
        .chain(undecidable.map(|class| format!("{}: cannot be decided from this data", class.class)))
        .collect()
}

/// The engine after the data up to `until`, for commands that ask questions about files.
pub fn load(paths: &[PathBuf], config: &Config, until: Option<Millis>) -> Result<Engine> {
    let (engine, progress) = replay(paths, config, until, None, &|_, _| Ok(()), |_| Ok(()))?;
    progress.summary(&engine.stats());
    Ok(engine)
}

fn replay(
    paths: &[PathBuf],
    config: &Config,
    until: Option<Millis>,
    threads: Option<NonZeroU8>,
    look: Look<'_>,
    publish: impl FnMut(&Report) -> io::Result<()>,
) -> Result<(Engine, Progress)> {
    let mut progress = Progress::new();
    let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    let threads = threads.map_or_else(cores, |threads| threads.get().into());
    let Gathered { subjects, merge, spacing_seconds, span } = gather::read(paths, config, threads, &mut progress)?;

    let finest = if config.manifest.is_generic() { 1 } else { config.settings.step_seconds };
    let step_seconds =
        config.step.or(spacing_seconds.map(|usual| usual.max(finest))).unwrap_or(config.settings.step_seconds);
    // A rate needs two samples inside its range, and the catalogue's ranges are two minutes long.
    let is_too_coarse = spacing_seconds.is_some_and(|usual| usual > 120) && !config.manifest.is_generic();
    ensure!(
        !is_too_coarse,
        "the samples are {} s apart, too far for any rate: export them at most 60 s apart, or use --manifest generic",
        spacing_seconds.unwrap_or_default()
    );
    progress.begin_steps(span, step_seconds);
    let empty = Engine::new(config.manifest.clone(), Settings { step_seconds, ..config.settings.clone() });
    let engine = play::play(empty, (&subjects, merge), until, threads, &mut progress, look, publish)?;
    Ok((engine, progress))
}
