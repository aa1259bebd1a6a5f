//! `sigtag query`: one typed question about a window, or a plan of several.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde_json::{Map, Value};
use sigtag_evidence::api::calls::RunQuery;
use sigtag_evidence::query::{Answer, MAX_REQUEST_BYTES, OPERATORS, Reply, Request, Row, Status, Time, templates};

use super::origin::{self, Origin, read_time, usage};
use super::{Output, print_lines, print_table};
use crate::usage::Usage;

const EXAMPLES: &str = "Examples:
  sigtag query --cluster prod-1 '{\"operator\": \"topk_rank\", \"signal\": \"tikv_cpu\", \"limit\": 3}'
  sigtag query --cluster prod-1 'evidence_ref: slow_query/statements' --output text
  sigtag query --cluster prod-1 inspect_sql_plan_by_digest --set sql_digest=3f2a…
  sigtag query --cluster prod-1 --start 2026-05-21T10:00:00Z --end 2026-05-21T10:30:00Z plan.yaml";

fn after_help() -> String {
    let channels = OPERATORS.iter().map(|spec| spec.channel).unique().map(|channel| {
        let mut operators = OPERATORS.iter().filter(|spec| spec.channel == channel).map(|spec| spec.operator);
        format!("  {:18}{}", channel.to_string(), operators.join(", "))
    });
    format!(
        "{EXAMPLES}\n\nChannels and their operators (docs/reference/queries.md has the fields):\n{}\n\n\
         On metrics, `compare: yesterday` or `last_week` aligns an earlier day.\n\n\
         Exit status: 0 for ok, empty and partial_with_error; 1 for failed; 2 for a query that cannot be asked.",
        channels.format("\n")
    )
}

/// Ask for a series, a ranking, a statement, its plan, logs, events or a changefeed; or chain such queries
#[derive(clap::Args)]
#[command(after_help = after_help())]
pub struct Args {
    /// A query or a plan as JSON or YAML, a file that holds one, a template's name, or - for stdin
    #[arg(default_value = "-")]
    query: String,
    /// Files and folders to replay. Without them or --state, a running daemon is asked
    paths: Vec<PathBuf>,
    /// Sets a field of the query, or of a plan's first step
    #[arg(long, value_name = "FIELD=VALUE")]
    set: Vec<String>,
    /// What to print
    #[arg(long, short, default_value = "json")]
    output: Output,
    #[command(flatten)]
    origin: origin::Args,
}

fn text_of(given: &str) -> Result<String> {
    let read = || {
        let bytes = super::read_limited(given.as_ref(), MAX_REQUEST_BYTES)?;
        ensure!(bytes.len() <= MAX_REQUEST_BYTES, "a query or plan has at most {MAX_REQUEST_BYTES} bytes");
        Ok(sigtag_formats::text_file::decode(&bytes)?.into())
    };
    if given == "-" {
        ensure!(!io::stdin().is_terminal(), Usage("give a query: `sigtag query --help` has some".into()));
        read().context("cannot read the query from stdin")
    } else if Path::new(given).exists() {
        read().with_context(|| format!("cannot read {given}"))
    } else if templates().contains_key(given) || given.contains(':') {
        Ok(given.into())
    } else {
        let names = templates().keys().join(", ");
        bail!(Usage(format!("{given} is no file, no JSON or YAML, and none of the templates {names}")))
    }
}

fn set_fields(request: &mut Request, pairs: &[String]) -> Result<()> {
    let field = |pair: &String| {
        let (name, text) = pair.split_once('=').ok_or(Usage(format!("--set {pair}: write it like limit=5")))?;
        // A digest of digits alone is no number.
        let typed = serde_json::from_str(text).ok().filter(|value: &Value| name == "limit" || !value.is_number());
        Ok((name.to_owned(), typed.unwrap_or_else(|| text.into())))
    };
    let fields: Map<_, _> = pairs.iter().map(field).collect::<Result<_>>()?;
    let query = match request {
        Request::Query(query) => Some(&mut **query),
        Request::Plan(plan) => plan.steps.first_mut().map(|step| &mut step.query),
    };
    if let Some(query) = query {
        *query = query.with(fields).map_err(usage)?;
    }
    Ok(())
}

pub fn run(args: Args) -> Result<()> {
    let config = args.origin.shared.load()?;
    let mut request = Request::parse(&text_of(&args.query)?).map_err(usage)?;
    set_fields(&mut request, &args.set)?;
    for (time, flag) in request.window_mut().into_iter().zip(args.origin.window(&config)?) {
        *time = flag.map(Time::Exact).or(time.take());
    }
    let mut latest = None;
    for time in request.times_mut() {
        let at = match time {
            Time::Written(text) => read_time("a time in the query", text, &config)?,
            Time::Exact(at) => *at,
        };
        (*time, latest) = (Time::Exact(at), latest.max(Some(at)));
    }
    let end = latest.filter(|_| request.window_mut()[1].is_some());
    let cluster = config.cluster.clone().or(request.cluster().map(String::from));
    let origin = Origin::new(args.origin.backend(&args.paths, &config, end)?, cluster)?;
    print(&origin.ask(RunQuery(request))?, args.output)
}

/// A reply that failed is printed too, and is then an error.
pub(super) fn print(reply: &Reply, output: Output) -> Result<()> {
    match (output, reply) {
        (Output::Json, _) => super::print_json(reply)?,
        (Output::Text, Reply::Answer(answer)) => tell(answer)?,
        (Output::Text, Reply::Trace(trace)) => {
            for step in &trace.steps {
                let reason = step.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
                let omitted =
                    if step.omitted > 0 { format!(", {} rows not followed", step.omitted) } else { String::new() };
                print_lines([format!("Step {}: {}{omitted}{reason}", step.id, step.status)])?;
                step.calls.iter().filter_map(|call| call.answer.as_ref()).try_for_each(tell)?;
                print_lines([""])?;
            }
            print_lines([format!("Plan: {}", trace.status)])?;
        }
    }
    let cause = match reply {
        Reply::Answer(answer) => answer.error.as_ref().map(|error| &error.message),
        Reply::Trace(trace) => {
            trace.steps.iter().find(|step| step.status == Status::Failed).and_then(|step| step.reason.as_ref())
        }
    };
    ensure!(reply.status() != Status::Failed, "the query failed: {}", cause.map_or("see its answer", String::as_str));
    Ok(())
}

/// The rows as a table, and below it what does not fit a cell.
fn tell(answer: &Answer) -> io::Result<()> {
    let is_nested = |value: &Value| value.is_object() || value.get(0).is_some_and(|first| !first.is_string());
    let rows: Vec<_> = answer.rows.iter().map(Row::fields).collect();
    let is_cell = |value: &Value| !value.is_null() && !is_nested(value);
    let cells = rows.iter().flatten().filter(|(_, value)| is_cell(value));
    let columns: Vec<&String> = cells.map(|(name, _)| name).unique().collect();
    let shown = |value: Option<&Value>| match value {
        Some(Value::String(text)) => text.clone(),
        Some(value) if is_cell(value) => value.to_string(),
        _ => String::new(),
    };
    if !columns.is_empty() {
        print_table(&columns, rows.iter().map(|row| columns.iter().map(|name| shown(row.get(*name))).collect()))?;
    }
    let mut lines = Vec::new();
    for (position, row) in rows.iter().enumerate() {
        for (name, value) in row.iter().filter(|(_, value)| is_nested(value)) {
            lines.push(format!("{name} of row {}:", position + 1));
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            lines.extend(items.iter().map(|item| format!("  {item}")));
        }
    }
    let Answer { status, start, end, omitted, .. } = answer;
    lines.push(format!("{status}: {} rows and {omitted} omitted, from {start} to {end}", answer.rows.len()));
    lines.extend(answer.error.iter().map(|error| error.message.clone()).chain(answer.notes.clone()));
    print_lines(lines)
}
