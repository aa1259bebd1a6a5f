//! `sigtag replay`: files and folders, merged by time, through the engine.
//!
//! Files come in any order and are themselves in any order: a saved query lists series by series. So a replay first
//! decodes them one at a time into a [`spool`], then plays that back step by step. Memory holds one file's largest
//! document and one step's data, however many files there are.

mod files;
mod gather;
mod places;
mod progress;
mod spacing;
mod spool;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use sigtag_proto::Millis;
use sigtag_proto::journal::{Entry, Feed};
use sigtag_proto::report::Report;
use sigtag_tagger::{Engine, Router, Settings};

use self::gather::Gathered;
use self::progress::Progress;
use self::spool::Slice;
use crate::config::{self, Config};
use crate::render::Narrator;
use crate::state;
use crate::web::Album;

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
    shared: config::Shared,
    /// `json` prints one report a line and nothing else
    #[arg(long, value_enum, default_value_t = Output::Text)]
    output: Output,
    /// Save what was learnt, for `sigtag run --state` to go on from
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Also write the incidents, with their plots, as one web page that needs nothing else
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

pub fn run(args: Args) -> Result<()> {
    let config = args.shared.load()?;
    let (mut out, mut narrator) = (BufWriter::new(io::stdout().lock()), Narrator::new());
    let mut album = args.html.map(Album::new).transpose()?;
    let (engine, progress) = replay(&args.paths, &config, None, |engine, report| {
        album.iter_mut().try_for_each(|album| album.note(engine, report))?;
        match args.output {
            Output::Text => narrator.report(report, &mut out)?,
            Output::Json => writeln!(out, "{}", serde_json::to_string(report)?)?,
        }
        Ok(out.flush()?)
    })?;
    album.map(|album| album.save(&engine)).transpose()?;
    if args.output == Output::Text {
        sum_up(&engine, progress.sample_span(), &mut narrator, &mut out)?;
        out.flush()?;
    }
    progress.summary(&engine.stats());
    args.state.map_or(Ok(()), |folder| state::save(&folder, engine))
}

/// `sample_span` is how long a time the samples cover, if there are any.
fn sum_up(
    engine: &Engine,
    sample_span: Option<Millis>,
    narrator: &mut Narrator,
    out: &mut impl Write,
) -> io::Result<()> {
    const DAY: Millis = 86_400_000;
    for cluster in engine.clusters() {
        // The last report may be old, and a quiet cluster's sources may have changed since.
        engine.report(&cluster.id).map_or(Ok(()), |report| narrator.report(&report, out))?;
        match sample_span {
            Some(..DAY) => narrator.not_checked(&cluster.id, "yesterday and last week: under a day of samples".into()),
            Some(span) if span < 7 * DAY => {
                narrator.not_checked(&cluster.id, "last week: under a week of samples".into())
            }
            _ => {}
        }
        let classes = engine.coverage(&cluster.id).into_iter().flat_map(|coverage| coverage.classes);
        for class in classes.filter(|class| !class.decidable) {
            narrator.not_checked(&cluster.id, format!("{}: cannot be decided from this data", class.class));
        }
    }
    narrator.summary(out)
}

/// The engine after the data up to `until`, for commands that ask questions about files.
pub fn load(paths: &[PathBuf], config: &Config, until: Option<Millis>) -> Result<Engine> {
    let (engine, progress) = replay(paths, config, until, |_, _| Ok(()))?;
    progress.summary(&engine.stats());
    Ok(engine)
}

fn replay(
    paths: &[PathBuf],
    config: &Config,
    until: Option<Millis>,
    mut publish: impl FnMut(&Engine, &Report) -> Result<()>,
) -> Result<(Engine, Progress)> {
    let mut progress = Progress::new();
    let mut router = Router::new(config.manifest.clone(), &config.settings);
    let Gathered { subjects, mut merge, spacing_seconds, span } =
        gather::read(paths, config, &mut router, &mut progress)?;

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
    let step = step_seconds * 1000;
    let last_end = until.map_or(Millis::MAX, |until| step_end(until, step));

    let mut engine = Engine::new(config.manifest.clone(), Settings { step_seconds, ..config.settings.clone() });
    let (mut slice, mut reports) = (Slice::default(), Vec::new());
    // There are no ticks: a cluster whose files end before another's has not fallen silent.
    while let Some(end) = merge.next_time().map(|next| step_end(next, step)).filter(|end| *end <= last_end) {
        merge.take_through(end, &mut slice).context("cannot read back a temporary file")?;
        subjects.route(&mut slice, &mut router);
        for batch in router.drain(&Feed::Direct, None, end) {
            engine.apply(Entry::Batch(batch), &mut reports);
        }

        for (rejection, count) in router.take_rejections() {
            progress.dropped(None, &rejection, count);
        }
        reports.drain(..).try_for_each(|report| publish(&engine, &report))?;
        progress.stepped(end);
    }
    engine.finish(&mut reports);
    reports.iter().try_for_each(|report| publish(&engine, report))?;
    Ok((engine, progress))
}

/// The end of the step that holds `at`.
fn step_end(at: Millis, step: Millis) -> Millis {
    (at - 1).div_euclid(step) * step + step
}
