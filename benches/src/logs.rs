//! `sigtag replay` and `grep -c -i -F`, with the same patterns on the same files.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::Value;

use crate::data::Data;
use crate::process::Cpu;
use crate::summary::{Bound, Summary, heading};

const LOGS: [&str; 6] = ["tikv0.log", "tikv1.log", "tikv2.log", "pd0.log", "pd1.log", "pd2.log"];
/// 2025-06-15, in milliseconds.
const START: i64 = 1_750_000_000_000;

#[derive(clap::Parser)]
pub struct Args {
    /// How much of each kind of log to write
    #[arg(long, default_value_t = 120)]
    megabytes: usize,
}

pub fn run(args: &Args, binary: &Path, data: &Data, summary: &mut Summary) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (bytes, patterns) = (args.megabytes * 1_000_000, folder.path().join("patterns"));
    std::fs::write(&patterns, built_in_patterns()?.join("\n"))?;

    let (logs, slow_logs) = (folder.path().join("logs"), folder.path().join("slow"));
    for name in LOGS {
        let text = data.text(&format!("logs/compose-a/{name}"))?;
        repeat(&text, "[20", "] ", "[%Y/%m/%d %H:%M:%S%.3f +00:00", &logs.join(name), bytes / LOGS.len())?;
    }
    let text = data.text("slowlog/v5.2-k8s.log")? + &data.text("slowlog/v8.5-disk-full-excerpt.log")?;
    repeat(&text, "# Time: ", "\n", "# Time: %Y-%m-%dT%H:%M:%S%.6fZ", &slow_logs.join("tidb_slow_query.log"), bytes)?;

    heading("Log replay", &["Files", "sigtag, MB per CPU-second", "grep"]);
    for (name, files) in [("Unified logs", logs), ("Slow logs", slow_logs)] {
        let mut replay = Command::new(binary);
        replay.env_clear().args(["replay", "--output", "json"]).arg(&files);
        let mut grep = Command::new("grep");
        // In a UTF-8 locale, grep's folding of case is many times slower.
        grep.env("LC_ALL", "C").args(["-r", "-c", "-i", "-F", "-f"]).arg(&patterns).arg(&files);
        let (ours, theirs) = (cpu_seconds(replay, &[0])?, cpu_seconds(grep, &[0, 1])?);
        let speed = |seconds: f64| args.megabytes as f64 / seconds;
        println!("| {name} | {:.0} | {:.0} |", speed(ours), speed(theirs));
        summary.add(
            format_args!("Replay of {}: CPU", name.to_lowercase()),
            "grep",
            ours / theirs,
            Bound::AtMost(3.0),
            "x",
        );
    }
    Ok(())
}

/// The output goes to a pipe, because grep stops at the first match when it goes to /dev/null.
fn cpu_seconds(mut command: Command, good_statuses: &[i32]) -> Result<f64> {
    Cpu::Children.per_run(|| {
        let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {command:?}"))?;
        let succeeded = output.status.code().is_some_and(|code| good_statuses.contains(&code));
        ensure!(succeeded && !output.stdout.is_empty(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    })
}

/// The texts that the built-in manifest looks for in log lines.
fn built_in_patterns() -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for (_, text) in sigtag_tidb::catalogue() {
        let manifest: Value = serde_saphyr::from_str(text)?;
        let patterns = manifest["patterns"].as_object().into_iter().flat_map(|patterns| patterns.values());
        let needles = patterns.filter_map(|pattern| pattern["contains"].as_array()).flatten();
        texts.extend(needles.filter_map(|needle| needle.as_str().map(String::from)));
    }
    ensure!(!texts.is_empty(), "the built-in manifest has no log patterns");
    Ok(texts)
}

/// Writes `bytes` of the lines of `text`, over and over, with records 50 ms apart. In a line that starts with `mark`,
/// the part before `until` is replaced by the time in `format`.
fn repeat(text: &str, mark: &str, until: &str, format: &str, path: &Path, bytes: usize) -> Result<()> {
    let (mut written, mut at) = (Vec::with_capacity(bytes), START);
    for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n')).cycle() {
        match if line.starts_with(mark) { line.find(until) } else { None } {
            Some(_) if written.len() >= bytes => break,
            Some(rest) => {
                at += 50;
                write!(written, "{}{}", Timestamp::from_millisecond(at)?.strftime(format), &line[rest..])?;
            }
            None => written.extend(line.bytes()),
        }
        ensure!(at > START || written.len() < text.len(), "no line starts with `{mark}`");
    }
    std::fs::create_dir_all(path.parent().context("a log needs a folder")?)?;
    Ok(std::fs::write(path, written)?)
}
