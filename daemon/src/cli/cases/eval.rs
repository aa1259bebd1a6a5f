//! `sigtag eval`: cases through the engine, scored by layer.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sigtag_cases::case::Suite;
use sigtag_cases::render;
use sigtag_cases::results::{LoadedCase, Results};

use super::{Rules, folders, has_extension, print, read_conclusion, read_text};
use crate::usage::Usage;

/// Run regression cases through the engine, and name the first layer at which each fails
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sigtag eval
  sigtag eval my-cases/ --suite core-daily --junit junit.xml --html board.html
  sigtag eval --json before.json && sigtag eval --manifest my-rules/ --baseline before.json
  sigtag eval hot-range-scan --conclusion conclusion.json

Exit status: 1 if a case fails or cannot be run, or if there is no case to run.")]
pub struct Args {
    /// A folder of cases, one case's folder, or a shipped case's id [default: the shipped cases]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// core-daily or weekly-extended [default: every case, drafts too]
    #[arg(long, value_name = "NAME", value_parser = suite)]
    suite: Option<Suite>,
    /// An agent's conclusion for the one case, or a folder with an ID.json or ID.yaml for each case
    #[arg(long, alias = "conclusions", value_name = "FILE|DIR")]
    conclusion: Option<PathBuf>,
    /// An earlier JSON result, to show what got better or worse
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// What to print
    #[arg(long, short, default_value = "text")]
    output: Format,
    /// Also write the result as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also write it as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write it as an HTML board
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Show the checks that passed too
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    rules: Rules,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Junit,
    Html,
}

fn suite(name: &str) -> Result<Suite, &'static str> {
    Suite::parse(&name.replace('_', "-")).ok_or("give core-daily or weekly-extended")
}

/// A conclusion that fits no case is an error: it would seem to have been scored.
fn add_conclusions(entries: &mut [LoadedCase], path: &Path) -> Result<()> {
    if !path.is_dir() {
        let [entry] = entries else {
            bail!(Usage("one --conclusion file is for one case: name that case, or give a folder of ID.json".into()));
        };
        entry.conclusion = Some(Ok(read_conclusion(path)?));
        return Ok(());
    }
    for file in path.read_dir()? {
        let file = file?.path();
        if has_extension(&file, &["json", "yaml", "yml"]) {
            let id = file.file_stem().unwrap_or_default().to_string_lossy();
            let entry = entries.iter_mut().find(|entry| entry.id() == id && entry.conclusion.is_none());
            let advice = || format!("{}: name each conclusion after the id of one case, once", file.display());
            entry.with_context(advice)?.conclusion = Some(read_conclusion(&file));
        }
    }
    ensure!(entries.iter().any(|entry| entry.conclusion.is_some()), "{} holds no ID.json or ID.yaml", path.display());
    Ok(())
}

pub fn run(args: Args) -> Result<()> {
    let config = args.rules.load()?;
    let baseline = args.baseline.as_ref().map(|path| {
        let read = || Results::parse(&read_text(path)?);
        read().with_context(|| format!("cannot use --baseline {}", path.display()))
    });
    let baseline = baseline.transpose()?;
    let mut entries = LoadedCase::all(folders(args.folder.as_deref())?);
    if let Some(path) = &args.conclusion {
        add_conclusions(&mut entries, path)?;
    }

    let mut results = Results::of(entries, args.suite, &config.manifest, &config.settings);
    if let Some(baseline) = &baseline {
        results.compare_with(baseline);
    }
    let rendered = |format| match format {
        Format::Text => render::Text { results: &results, is_verbose: args.verbose }.to_string(),
        Format::Json => format!("{:#}\n", serde_json::json!(results)),
        Format::Junit => render::junit(&results),
        Format::Html => render::html(&results),
    };
    let printed = match args.output {
        Format::Text => print(rendered(Format::Text)),
        other => std::io::stdout().write_all(rendered(other).as_bytes()).map_err(Into::into),
    };
    for (path, format) in [(&args.json, Format::Json), (&args.junit, Format::Junit), (&args.html, Format::Html)] {
        let Some(path) = path else { continue };
        std::fs::write(path, rendered(format)).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let (count, left_out) = (results.cases.len(), results.left_out.len());
    ensure!(count + left_out > 0, "there is no case to run: give a folder that holds a case.yaml, or folders that do");
    ensure!(count > 0, "the suite is empty: promote a case with `sigtag case promote`, or leave --suite out");
    // A reader that has closed the pipe must not turn a failure into a success.
    ensure!(results.failed() == 0, "{} of {count} cases did not pass", results.failed());
    printed
}
