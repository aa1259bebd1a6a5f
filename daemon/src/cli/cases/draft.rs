//! `sigtag case draft`: finds the incident, records it, and writes the case.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;
use sigtag_cases::case::NO_CLASS;
use sigtag_cases::draft::{Corrections, Draft, DraftInput};
use sigtag_cases::{FIXTURE, Folder, without_budget};
use sigtag_evidence::api::Api;
use sigtag_evidence::api::calls::GetIncidents;
use sigtag_evidence::workspace::Workspace;
use sigtag_proto::{ClassId, HOUR, Millis, Timestamp, Window};
use sigtag_tagger::recording::{Fixture, IncidentVerdict, Recording, TagVerdict};

use super::{has_extension, past, print, read_conclusion, read_text};
use crate::cli::origin::{self, Backend, Origin, only_cluster};
use crate::config::Config;
use crate::render::printable;
use crate::usage::Usage;

/// Of a longer incident a case holds the beginning or, while it is open, the present.
const LONGEST_WINDOW: Millis = 3 * HOUR;
/// Where the skill pack has an agent leave its conclusion.
const CONCLUSION: &str = "evidences/agent-runs/diagnosis-analyst.json";

/// Draft a case from an incident, a replay or an evidence workspace
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sigtag case draft --incident prod-1/20260521T1004 --out cases/hot-store
  sigtag case draft diag-prod-1/ --false-alarm --out cases/nightly-export
  sigtag case draft --workspace ws/ --conclusion conclusion.json --corrections corrections.yaml --out cases/hot-store

Exit status: 1 also if the fixture does not replay to the original tags and class.")]
#[command(mut_arg("start", |arg| arg.help("In place of an incident, the window from this time on")))]
#[command(mut_arg("end", |arg| arg.help("Where the window ends [default: with the incident, or at the newest step]")))]
pub struct Args {
    /// Files and folders to replay. Without them or --state, a running daemon is asked
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The case's folder, which must be new or empty. Its name is the case's id
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The incident's id [default: the cluster's latest]
    #[arg(long, value_name = "ID", conflicts_with = "start")]
    incident: Option<String>,
    /// A folder that `sigtag evidence` wrote
    #[arg(long, value_name = "DIR", conflicts_with_all = ["paths", "state", "incident", "start", "end"])]
    workspace: Option<PathBuf>,
    /// An agent's conclusion [default: the workspace's, if it has one]
    #[arg(long, value_name = "FILE")]
    conclusion: Option<PathBuf>,
    /// A person's corrections to it: YAML or JSON, or a .md or .txt file with one on each line
    #[arg(long, value_name = "FILE")]
    corrections: Option<PathBuf>,
    /// Nothing was wrong: the case expects no incident
    #[arg(long)]
    false_alarm: bool,
    /// Who will look after the case
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
    #[command(flatten)]
    origin: origin::Args,
}

fn read_corrections(path: &Path) -> Result<Corrections> {
    let read = || {
        let text = read_text(path)?;
        if has_extension(path, &["md", "txt"]) {
            return Ok(Corrections::from_prose(&text));
        }
        Corrections::parse(&text).map_err(|cause| anyhow!("{cause}; docs/cases.md shows the format"))
    };
    read().with_context(|| format!("cannot use --corrections {}", path.display()))
}

/// The fixture for a window, and where the window starts once it has been cut to what a fixture can hold.
fn fixture_of(
    backend: &Backend,
    cluster: &str,
    start: Timestamp,
    end: Option<Timestamp>,
    config: &Config,
) -> Result<(Fixture, Timestamp)> {
    let end = end.map(|end| end.min(start + LONGEST_WINDOW));
    let mut recording = past::recording(backend, cluster, start - Recording::LEAD, end)?;
    ensure!(start <= recording.end, "{cluster} has data only up to {}: choose an earlier start", recording.end);
    let cut = start.max(recording.end - LONGEST_WINDOW - recording.step());
    if cut > start {
        recording = past::recording(backend, cluster, cut - Recording::LEAD, Some(recording.end))?;
    }
    let start = cut.max(recording.start);
    Ok((recording.fixture(&config.manifest, &without_budget(&config.settings), start), start))
}

/// Puts the window's fixture into its workspace, so that a case can be drafted from that alone.
pub fn add_fixture(folder: &Path, origin: &Origin, window: Window, config: &Config) -> Result<()> {
    let path = folder.join(FIXTURE);
    // An earlier window's must not stay if this one has none.
    if path.exists() {
        std::fs::remove_file(&path)?;
    }
    match fixture_of(&origin.backend, &origin.cluster, window.start, Some(window.end), config) {
        Ok((fixture, _)) => std::fs::write(path, fixture.bytes)?,
        Err(cause) => eprintln!("no case can be drafted from this workspace: {}", printable(&format!("{cause:#}"))),
    }
    Ok(())
}

fn incident(backend: &Backend, cluster: &str, id: Option<&str>) -> Result<IncidentVerdict> {
    let all = backend.ask(cluster, GetIncidents)?;
    let latest: Vec<&str> = all.iter().rev().take(10).map(|incident| incident.id.as_str()).collect();
    ensure!(!all.is_empty(), "{cluster} has had no incident: give a window with --start and --end");
    if id.is_none() && all.len() > 1 {
        eprintln!("sigtag: drafting the latest incident; --incident chooses among {}", latest.join(", "));
    }
    let found =
        all.iter().rfind(|incident| id.is_none_or(|id| incident.id == id || incident.id == format!("{cluster}/{id}")));
    found.cloned().with_context(|| format!("there is no such incident: the latest are {}", latest.join(", ")))
}

fn from_past(args: &Args, config: &Config) -> Result<(Fixture, Timestamp, serde_json::Value)> {
    let [start, end] = args.origin.window(config)?;
    let mut backend = args.origin.backend(&args.paths, config, end)?;
    let of_incident = args.incident.as_deref().and_then(|id| Some(id.rsplit_once('/')?.0));
    let cluster = only_cluster(past::chosen_clusters(&backend, of_incident.or(config.cluster.as_deref()))?)?;
    let (start, end, id) = match start {
        Some(start) => (start, end, None),
        None => {
            let incident = incident(&backend, &cluster, args.incident.as_deref())?;
            let ended_at = incident.ended_at.map(Timestamp::from_millis);
            (Timestamp::from_millis(incident.started_at), end.or(ended_at), Some(incident.id))
        }
    };
    ensure!(end.is_none_or(|end| start < end), Usage(format!("give an --end that is after {start}")));
    if matches!(backend, Backend::Files(_))
        && end.is_some()
        && past::recording(&backend, &cluster, start - Recording::LEAD, end)?.summarised_until().is_some()
    {
        // An engine that stops soon after the window still has every step and record in it.
        backend = args.origin.backend(&args.paths, config, end.map(|end| end.min(start + LONGEST_WINDOW)))?;
    }
    let (fixture, start) = fixture_of(&backend, &cluster, start, end, config)?;
    let kind = match backend {
        Backend::Daemon(_) => "daemon",
        Backend::State(_) => "state",
        Backend::Files(_) => "replay",
    };
    Ok((fixture, start, json!({ "type": kind, "incident": id })))
}

fn from_workspace(folder: &Path, config: &Config) -> Result<(Fixture, Timestamp, serde_json::Value)> {
    let workspace = Workspace::read(|path: &str| std::fs::read_to_string(folder.join(path)));
    let report = workspace.map_err(|cause| anyhow!("--workspace {}: {cause}", folder.display()))?.report;
    let read = || anyhow::Ok(Recording::decode(&std::fs::read(folder.join(FIXTURE))?, sigtag_upgrade::recording)?);
    let advice =
        || format!("cannot use {}/{FIXTURE}; write the workspace again with `sigtag evidence`", folder.display());
    let recording = read().with_context(advice)?;
    let start = report.window().start.max(recording.start).max(recording.end - LONGEST_WINDOW);
    let source = json!({ "type": "workspace", "incident": report.incident.map(|incident| incident.id) });
    Ok((recording.into_fixture(&config.manifest, &without_budget(&config.settings), start), start, source))
}

pub fn run(args: Args) -> Result<()> {
    let config = args.origin.shared.load()?;
    Draft::check_free(&args.out)?;
    let id = args.out.file_name().ok_or(Usage("give --out a folder with a name of its own".into()))?;
    let left = args.workspace.as_ref().map(|folder| folder.join(CONCLUSION)).filter(|path| path.is_file());
    let conclusion = args.conclusion.as_ref().or(left.as_ref()).map(|path| read_conclusion(path)).transpose()?;
    let corrections = args.corrections.as_deref().map(read_corrections).transpose()?.unwrap_or_default();
    let (fixture, start, source) = match &args.workspace {
        Some(folder) => from_workspace(folder, &config)?,
        None => from_past(&args, &config)?,
    };
    let input = DraftInput {
        id: id.to_string_lossy().into_owned(),
        owner: args.owner,
        source: source.as_object().cloned().unwrap_or_default(),
        fixture: &fixture,
        start,
        is_false_alarm: args.false_alarm,
        conclusion,
        corrections,
    };
    let draft = Draft::of(&input, &config.manifest)?;
    draft.write(&args.out)?;

    let (shown, recording) = (args.out.display(), &fixture.recording);
    print(format!("Drafted {shown}: {}, {start} to {}.", recording.cluster, recording.end))?;
    let size =
        format!("{} kB for {} nodes", fixture.bytes.len().div_ceil(1000), recording.node_count(&config.manifest));
    let class = |name: Option<&ClassId>| name.cloned().unwrap_or_else(|| "no class".into());
    let (original, replayed) = (class(fixture.original_class.as_ref()), class(fixture.played.class()));
    let (all, found) = (fixture.original_tags.len(), fixture.original_tags.len() - fixture.lost.len());
    print(format!("The fixture ({size}) replays to {found} of the {all} original tags, and to {replayed}."))?;
    let ids = |tags: &[TagVerdict]| tags.iter().map(|tag| tag.id.as_str()).collect::<Vec<_>>().join(", ");
    if !fixture.gained.is_empty() {
        print(format!("It also gives tags that were not there at the time: {}.", ids(&fixture.gained)))?;
    }
    if !fixture.is_within_budget {
        print("It is larger than 2 MB for every ten nodes: a shorter window, by --start and --end, makes it smaller.")?;
    }
    let beside = super::case::beside(&Folder::OnDisk(args.out.clone()), None)?;
    print(format!("Similarity: {}.", sigtag_cases::similar::similarity(&draft.case, &beside, &config.manifest)))?;
    if !fixture.lost.is_empty() || original != replayed {
        let cause = if recording.manifest == config.manifest.hash() {
            "Steps and records fade from history after six hours: draft from the raw files, or correct case.yaml"
        } else {
            "The cluster ran under another manifest: give that one as --manifest"
        };
        bail!(
            "the fixture does not replay to the original, which had {original}; lost tags: [{}]\n{cause}",
            ids(&fixture.lost)
        );
    }
    let engine_says = fixture.played.class().map_or(NO_CLASS, ClassId::as_str);
    if draft.case.expected_fault_class.primary.as_deref() != Some(engine_says) {
        print("The case expects something else than the engine says, so it fails until the manifest is corrected.")?;
    }
    print(format!("Next: fill in {shown}/case.yaml and expected.md, then `sigtag case promote {shown}`."))
}
