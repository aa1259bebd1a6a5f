//! `sigtag verify`: checks a conclusion against a workspace folder or a daemon's evidence.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use sigtag_evidence::api::calls::Verify;
use sigtag_evidence::api::{Api, Span};
use sigtag_evidence::verify::{Conclusion, Failure, MAX_CONCLUSION_BYTES, Verdict, verify};
use sigtag_evidence::workspace::Workspace;

use super::Output;
use super::origin::{chosen_cluster, read_time};
use super::server::ServerArgs;
use crate::config::EngineArgs;

/// Check an agent's conclusion against the evidence, and give every reason why it fails
#[derive(clap::Args)]
#[command(
    mut_arg("cluster", |flag| flag.help("The cluster that the conclusion must be about [default: the one that it names]")),
    after_help = "Examples:
  sigtag verify conclusion.yaml
  sigtag verify conclusion.json --workspace ticket-4711/
  sigtag verify conclusion.md --cluster prod-1 --start 2026-05-21T10:00:00Z --end 2026-05-21T10:30:00Z

docs/agents.md gives the conclusion's fields and the rules. Exit status: 0 passed, 1 failed."
)]
pub struct Args {
    /// The conclusion, as JSON or YAML, alone or in a Markdown code fence; - for stdin
    file: PathBuf,
    /// A folder written by `sigtag evidence --out`. Without it, a running daemon is asked
    #[arg(long, visible_alias = "evidence", value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// The start of the window that the agent was given [default: its own, within the incident's]
    #[arg(long, alias = "from", value_name = "TIME", requires = "end", conflicts_with = "workspace")]
    start: Option<String>,
    /// The end of that window
    #[arg(long, alias = "to", value_name = "TIME", requires = "start")]
    end: Option<String>,
    /// What to print
    #[arg(long, short, default_value = "text")]
    output: Output,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    shared: EngineArgs,
}

pub fn run(args: Args) -> Result<()> {
    let config = args.shared.load()?;
    let bytes = super::read_limited(&args.file, MAX_CONCLUSION_BYTES);
    let bytes = bytes.with_context(|| format!("cannot read {}", args.file.display()))?;
    let conclusion = Conclusion::decode(&bytes).with_context(|| args.file.display().to_string())?;
    let verdict = if let Some(folder) = &args.workspace {
        let workspace = Workspace::read(|path| std::fs::read_to_string(folder.join(path)));
        let workspace = workspace.map_err(|cause| anyhow!("--workspace {}: {cause}", folder.display()))?;
        let is_other = args.shared.cluster.is_some() && args.shared.cluster != conclusion.cluster;
        ensure!(!is_other, "the conclusion is not about the cluster that --cluster names");
        verify(&config.manifest, &config.settings, &conclusion, &workspace, None)
    } else {
        let time = |name, text: Option<String>| text.map(|text| read_time(name, &text, &config)).transpose();
        let ticket = Span::between(time("--start", args.start)?, time("--end", args.end)?);
        let api = args.server.api()?;
        let cluster = chosen_cluster(&api, args.shared.cluster.or(conclusion.cluster))?;
        api.ask(&cluster, Verify { conclusion: Conclusion::text(&bytes)?.into_owned(), ticket })?
    };
    let printed = match args.output {
        Output::Json => super::print_json(&verdict),
        Output::Text => print(&verdict),
    };
    // A reader that leaves early must not turn a failure into a pass.
    ensure!(verdict.passed, "the conclusion does not hold: cite more or claim less, then verify it again");
    printed
}

fn print(verdict: &Verdict) -> Result<()> {
    let window = verdict.window.as_ref().map(|[start, end]| format!(" on the window {start} to {end}"));
    let mut lines = vec![format!("{}{}", if verdict.passed { "passed" } else { "failed" }, window.unwrap_or_default())];
    for Failure { rule, field, message } in &verdict.failures {
        lines.push(format!("  [{rule}] {field}: {message}"));
    }
    lines.push("not judged:".into());
    lines.extend(verdict.not_judged.iter().map(|limit| format!("  {limit}")));
    Ok(super::print_lines(lines)?)
}
