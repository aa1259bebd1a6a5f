//! `sigtag sql`: one query against a running daemon.

use std::io::Write;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sigtag_evidence::api::DaemonApi;
use sigtag_proto::significant;

use super::server::ServerArgs;

/// Query a running daemon's signals, baselines, tags and incidents
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sigtag sql 'SHOW TABLES'
  sigtag sql --output csv \"SELECT * FROM signals WHERE signal = 'tikv_cpu' AND time > now() - INTERVAL '1 hour'\"")]
pub struct Args {
    /// The query, or - to read it from stdin
    query: String,
    /// What to print
    #[arg(long, short, default_value = "table")]
    output: Output,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    #[value(alias = "text")]
    Table,
    Csv,
    Json,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    columns: Vec<String>,
    rows: Vec<Map<String, Value>>,
}

impl Answer {
    /// Each row's values as `show` writes them.
    fn cells(&self, show: fn(&Value) -> String) -> impl Iterator<Item = Vec<String>> {
        let cell = move |row: &Map<_, _>, name: &String| row.get(name).map(show).unwrap_or_default();
        self.rows.iter().map(move |row| self.columns.iter().map(|name| cell(row, name)).collect())
    }
}

pub fn run(args: Args) -> Result<()> {
    let sql = if args.query == "-" {
        std::io::read_to_string(std::io::stdin()).context("cannot read the query: save it as UTF-8")?
    } else {
        args.query
    };
    let answer = args.server.api()?.sql(sql)?;
    let answer: Answer = serde_json::from_slice(&answer).context("the answer is not sigtag's; check --url")?;
    match args.output {
        Output::Json => super::print_json(&answer),
        Output::Table => {
            super::print_table(&answer.columns, answer.cells(for_people))?;
            eprintln!("({} {})", answer.rows.len(), if answer.rows.len() == 1 { "row" } else { "rows" });
            Ok(())
        }
        Output::Csv => {
            let mut writer = csv::Writer::from_writer(Vec::new());
            writer.write_record(answer.columns.iter().map(|name| as_text(name)))?;
            answer.cells(for_spreadsheets).try_for_each(|row| writer.write_record(row))?;
            Ok(std::io::stdout().write_all(&writer.into_inner()?)?)
        }
    }
}

/// Fractions keep six significant digits.
fn for_people(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => match number.as_f64().unwrap_or_default() {
            large if large.abs() >= 1e5 => large.round().to_string(),
            small => significant(small, 6).to_string(),
        },
        other => other.to_string(),
    }
}

fn for_spreadsheets(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => as_text(text),
        other => other.to_string(),
    }
}

/// A leading apostrophe keeps a spreadsheet from running the text as a formula.
fn as_text(text: &str) -> String {
    let text = super::printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
