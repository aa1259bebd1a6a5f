//! `sigtag evidence`: the report on a window, and the workspace with the data behind it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sigtag_evidence::api::calls::{GetReport, GetWindow, GetWorkspace, RunQuery};
use sigtag_evidence::api::{DaemonApi, Span};
use sigtag_evidence::query::{Answer, Query, QueryPlan, Trace};
use sigtag_evidence::workspace::{INDEX, Workspace};
use sigtag_proto::{Report, wire::JSON_SCHEMA};
use sigtag_tagger::Manifest;
use sigtag_tagger::report::SOURCES_REF;

use super::Output;
use super::origin::{self, Backend, Origin, usage};
use crate::render::{Narrator, printable};
use crate::usage::Usage;

/// Give the report on a window, whether or not an incident opened, and write the data behind it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sigtag evidence --cluster prod-1 --start 2026-05-21T10:00:00Z --end 2026-05-21T10:30:00Z
  sigtag evidence --cluster prod-1 --start '2026-05-21 18:00' --end '2026-05-21 18:30' --timezone Asia/Shanghai --out ticket-42/
  sigtag evidence --cluster prod-1 --ref slow_query/statements
  sigtag evidence --start 2026-05-21T10:00:00Z --end 2026-05-21T10:30:00Z diag-prod-1/")]
pub struct Args {
    /// Files and folders to replay. Without them or --state, a running daemon is asked
    paths: Vec<PathBuf>,
    /// Also write the workspace: DIR/evidences/agent-runs/evidence-agent.json, and a file for each evidence_ref
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the data behind this evidence_ref instead of the report
    #[arg(long = "ref", alias = "evidence-ref", value_name = "REF", conflicts_with_all = ["out", "publish"])]
    reference: Option<String>,
    /// Also send the report to subscribers, on the topic sigtag.evidence and the HTTP stream
    #[arg(long)]
    publish: bool,
    /// What to print
    #[arg(long, short, default_value = "json")]
    output: Output,
    #[command(flatten)]
    origin: origin::Args,
}

pub fn run(args: Args) -> Result<()> {
    let config = args.origin.shared.load()?;
    let [start, end] = args.origin.window(&config)?;
    let origin = Origin::new(args.origin.backend(&args.paths, &config, end)?, config.cluster.clone())?;
    ensure!(start.is_some() || end.is_none(), Usage("give a --start with the --end".into()));
    let window = origin.ask(GetWindow(Span::between(start, end)))?;
    if let Some(reference) = args.reference {
        return super::query::print(&origin.ask(RunQuery::of_reference(reference, window.into()))?, args.output);
    }
    let published = match &origin.backend {
        _ if !args.publish => None,
        Backend::Daemon(daemon) => Some(daemon.publish(&origin.cluster, window.into()).map_err(usage)?),
        _ => bail!(Usage("--publish needs a running daemon".into())),
    };
    let report = match &args.out {
        Some(folder) => {
            let workspace = origin.ask(GetWorkspace(window.into()))?;
            write(folder, &workspace)
                .with_context(|| format!("cannot write to {}; choose another --out", folder.display()))?;
            crate::cli::cases::add_fixture(folder, &origin, window, &config)?;
            eprintln!("wrote {} and {} items", folder.join(INDEX).display(), workspace.items.len());
            workspace.report
        }
        None => published.map_or_else(|| origin.ask(GetReport(window.into())), Ok)?,
    };
    match args.output {
        Output::Json => super::print_json(&report),
        Output::Text => Ok(tell(&report, &config.manifest, &mut io::stdout().lock())?),
    }
}

/// An earlier workspace's items go, so that none can be taken for this window's. Other files stay.
pub fn write(folder: &Path, workspace: &Workspace) -> io::Result<()> {
    let earlier = Workspace::read(|path| fs::read_to_string(folder.join(path))).map(|earlier| earlier.files());
    earlier.iter().flatten().rev().try_for_each(|(path, _)| fs::remove_file(folder.join(path)))?;
    for (path, content) in workspace.files() {
        super::write_file(&folder.join(path), &format!("{content:#}\n"))?;
    }
    Ok(())
}

fn tell(report: &Report, manifest: &Manifest, out: &mut impl Write) -> io::Result<()> {
    let mut narrator = Narrator::under(manifest);
    narrator.report(report, out)?;
    let observations = report.evidence_inventory.notable_observations.iter();
    for caveat in observations.filter(|observation| observation.evidence_ref == SOURCES_REF) {
        narrator.not_checked(report.cluster(), printable(&caveat.summary));
    }
    narrator.summary(out)
}

/// Print the JSON Schema of a report, or of a query, a plan or their answers
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sigtag schema > report.schema.json
  sigtag schema plan")]
pub struct SchemaArgs {
    /// What the schema describes
    #[arg(default_value = "report")]
    of: Described,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Described {
    Report,
    Query,
    Answer,
    Plan,
    Trace,
}

pub fn schema(args: SchemaArgs) -> Result<()> {
    let schema = match args.of {
        Described::Report => return Ok(io::stdout().write_all(JSON_SCHEMA.as_bytes())?),
        Described::Query => schemars::schema_for!(Query),
        Described::Answer => schemars::schema_for!(Answer),
        Described::Plan => schemars::schema_for!(QueryPlan),
        Described::Trace => schemars::schema_for!(Trace),
    };
    Ok(writeln!(io::stdout(), "{:#}", schema.as_value())?)
}
