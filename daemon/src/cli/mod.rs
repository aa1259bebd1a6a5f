//! The commands that start a daemon or talk to one.

pub mod cases;
pub mod completions;
pub mod demo;
pub mod evidence;
pub mod explain;
pub mod mcp;
pub mod origin;
pub mod query;
pub mod run;
pub mod server;
pub mod silence;
pub mod simulate;
pub mod skill;
pub mod sql;
pub mod tail;
pub mod verify;

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use crate::render::printable;

/// A longer cell is printed whole, and pushes only its own row out of line.
const WIDEST_COLUMN: usize = 200;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    #[default]
    Text,
    Json,
}

/// Reads a file, or stdin for `-`. It stops one byte past `limit`, so that the caller can tell that there is more.
fn read_limited(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let input: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(fs::File::open(path)?) };
    let mut bytes = Vec::new();
    input.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Writes a file, and makes the folders that lead to it.
fn write_file(path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::write(path, text)
}

/// Prints aligned columns under a header.
pub fn print_table(header: &[impl AsRef<str>], rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    let header = header.iter().map(|name| name.as_ref().to_owned()).collect();
    let lines = std::iter::once(header).chain(rows);
    let mut lines: Vec<Vec<_>> = lines.map(|cells| cells.iter().map(|cell| printable(cell)).collect()).collect();
    let width = |column: usize| lines.iter().map(|cells| cells[column].width()).max().unwrap_or(0).min(WIDEST_COLUMN);
    let widths: Vec<_> = (0..lines[0].len()).map(width).collect();
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let pad = |(cell, width): (String, &usize)| format!("{cell}{}", " ".repeat(width.saturating_sub(cell.width())));
    let mut out = io::BufWriter::new(io::stdout().lock());
    for cells in lines {
        writeln!(out, "{}", cells.into_iter().zip(&widths).map(pad).join("  ").trim_end())?;
    }
    out.flush()
}

/// Prints lines that may hold users' text.
pub fn print_lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
    lines.into_iter().try_for_each(|line| writeln!(io::stdout(), "{}", printable(line.as_ref())))
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(value)?)?)
}
