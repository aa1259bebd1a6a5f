//! `sigtag try`: a candidate manifest over the past, beside the present one.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use sigtag_cases::change::ManifestDiff;
use sigtag_proto::{Timestamp, Window};

use super::{past, print};
use crate::cli::origin::{self, Backend};
use crate::cli::{Output, print_json};
use crate::render::printable;
use crate::{config, replay};

/// List the incidents and tags that a candidate manifest would add, remove or reclassify
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sigtag try my-rules/                        # over a running daemon's history
  sigtag try my-rules/ --state sigtag-state   # over a stopped one's
  sigtag try my-rules/ diag-prod-1/           # over files

--manifest is the one in use now, which the candidate is compared with.")]
#[command(mut_arg("start", |arg| arg.help("Judge the history from this time on [default: all that is kept]")))]
#[command(mut_arg("end", |arg| arg.help("Judge it up to this time [default: the newest step]")))]
pub struct Args {
    /// A folder of YAML that extends `tidb`, or `tidb` or `generic`
    candidate: String,
    /// Files and folders to replay. Without them or --state, a running daemon is asked
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    origin: origin::Args,
    /// What to print
    #[arg(long, short, default_value = "text")]
    output: Output,
}

pub fn run(args: Args) -> Result<()> {
    let config = args.origin.shared.load()?;
    let candidate = Arc::new(config::manifest(&args.candidate).context("cannot use the candidate")?);
    let misfit = |mistakes: Vec<String>| anyhow!("the settings do not fit the candidate:\n{}", mistakes.join("\n"));
    config.settings.validate(&candidate).map_err(misfit)?;
    let [start, end] = args.origin.window(&config)?;
    let (start, backend) = (start.unwrap_or(Timestamp::EPOCH), args.origin.backend(&args.paths, &config, None)?);
    // Files still hold the raw samples and lines, so even a new signal can be judged by them.
    let replayed = match &backend {
        Backend::Files(present) => {
            let mut other = args.origin.shared.load()?;
            other.manifest = candidate.clone();
            Some((present, replay::load(&args.paths, &other, None)?))
        }
        _ => None,
    };
    let mut diffs = Vec::new();
    for cluster in past::chosen_clusters(&backend, config.cluster.as_deref())? {
        let diff = if let Some((present, changed)) = &replayed {
            let window = Window::new(start, end.unwrap_or(Timestamp::MAX));
            ManifestDiff::between_replays(&cluster, window, present, changed)?
        } else {
            let recording = past::recording(&backend, &cluster, start, end)?;
            if recording.manifest != config.manifest.hash() {
                let note = "runs under another manifest than --manifest, which is what the candidate is compared with";
                eprintln!("sigtag: {cluster} {note}");
            }
            ManifestDiff::over(recording, &config.manifest, &candidate, &config.settings)
        };
        if diff.window.end <= start {
            eprintln!("sigtag: {} has data only up to {}, and is left out", printable(&cluster), diff.window.end);
            continue;
        }
        if args.output == Output::Text {
            print(&diff)?;
        }
        diffs.push(diff);
    }
    ensure!(!diffs.is_empty(), "there is no history to judge by: choose an earlier --start");
    let changed = diffs.iter().filter(|diff| diff.has_changes()).count();
    match args.output {
        Output::Text if changed == 0 => print("The candidate changes nothing in what could be judged."),
        Output::Text => print(format!("The candidate changes {changed} of {} clusters.", diffs.len())),
        Output::Json => print_json(&serde_json::json!({
            "schema": "sigtag.try.v1", "manifest": config.manifest.hash(), "candidate": candidate.hash(), "clusters": diffs,
        })),
    }
}
