//! What a replay says on stderr: how far it is, what it dropped, and a closing account.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use itertools::Itertools;
use sigtag_proto::{Millis, Reason, Rejection, SECOND, Timestamp, Window};
use sigtag_tagger::Engine;

use crate::render::printable;

const EVERY: Duration = Duration::from_secs(2);
const FAULTS_SHOWN_PER_FILE: u64 = 5;
const FAULTS_SHOWN: u64 = 40;

#[derive(Default)]
pub struct ItemCounts {
    pub samples: u64,
    pub log_lines: u64,
    pub records: u64,
    /// Log lines and records from after the time that a diag directory covers.
    pub after_end: u64,
}

#[derive(Default)]
pub struct ReplayProgress {
    pub files: u64,
    /// Files that are no telemetry.
    pub other_files: u64,
    /// Files of metrics that the manifest does not read.
    pub unwanted_files: u64,
    unreadable_files: u64,
    /// Crash reports that nothing dates.
    pub undated: u64,
    /// Kills by the kernel from another time than the rest of the data, or that two files tell of.
    pub other_kills: u64,
    items: ItemCounts,
    dropped: BTreeMap<Reason, u64>,
    faults_shown: u64,
    faults_in_file: u64,
    bytes_done: u64,
    /// The size of all files.
    pub bytes: u64,
    /// From the first item to the last, once all are read.
    pub span: Window,
    said_at: Option<Instant>,
}

impl ReplayProgress {
    pub fn read(&mut self, more: &ItemCounts) {
        self.items.samples += more.samples;
        self.items.log_lines += more.log_lines;
        self.items.records += more.records;
        self.items.after_end += more.after_end;
        if self.is_due() {
            let share = self.bytes_done * 100 / self.bytes.max(1);
            say(&format!("reading: {}; {share}% of the files done", self.items_read()));
        }
    }

    pub fn file_done(&mut self, bytes: u64) {
        self.bytes_done += bytes;
        self.faults_in_file = 0;
    }

    pub fn stepped(&mut self, end: Timestamp) {
        if self.is_due() {
            let share = ((end - self.span.start) * 100 / self.span.length().max(1)).min(100);
            say(&format!("replaying: {end}; {share}% done"));
        }
    }

    fn is_due(&mut self) -> bool {
        let is_due = self.said_at.get_or_insert_with(Instant::now).elapsed() >= EVERY;
        if is_due {
            self.said_at = Some(Instant::now());
        }
        is_due
    }

    pub fn dropped(&mut self, path: Option<&Path>, rejection: &Rejection, count: u64) {
        *self.dropped.entry(rejection.reason).or_default() += count;
        self.faults_in_file += 1;
        let place = || path.map(|path| format!("{}: ", path.display())).unwrap_or_default();
        if self.faults_in_file <= FAULTS_SHOWN_PER_FILE {
            self.fault(&format!("{}{rejection}", place()));
        } else if self.faults_in_file == FAULTS_SHOWN_PER_FILE + 1 {
            self.fault(&format!("{}further faults are only counted", place()));
        }
    }

    /// A file or folder could not be read, or not to its end.
    pub fn unreadable(&mut self, cause: &str) {
        self.unreadable_files += 1;
        self.fault(cause);
    }

    pub fn fault(&mut self, cause: &str) {
        self.faults_shown += 1;
        match self.faults_shown {
            ..FAULTS_SHOWN => say(&format!("warning: {cause}")),
            FAULTS_SHOWN => say("warning: further faults in all files are only counted"),
            _ => {}
        }
    }

    fn items_read(&self) -> String {
        let ItemCounts { samples, log_lines, records, .. } = self.items;
        listed([(samples, "sample", ""), (log_lines, "log line", ""), (records, "record", "")])
    }

    /// An upper bound, as logs may reach further than samples.
    pub fn sample_span(&self) -> Option<Millis> {
        (self.items.samples > 0).then_some(self.span.length())
    }

    pub fn summary(&self, engine: &Engine) {
        let [first, last] = [self.span.start, self.span.end].map(|at| at.floor(SECOND));
        let (stats, step) = (engine.stats(), jiff::SignedDuration::from_secs(engine.settings().step_seconds));
        let files = listed([(self.files + self.unreadable_files, "file", "")]);
        say(&format!("Read {} from {files}: {first} to {last}, in steps of {step:#}.", self.items_read()));
        let passed_over = [
            (self.unwanted_files, "file", " of metrics that the manifest does not read"),
            (self.other_files, "file", " without telemetry"),
            (self.unreadable_files, "file", " unreadable in whole or in part"),
            (self.items.after_end, "log record", " later than the collected metrics"),
            (self.undated, "undated crash report", ""),
            (self.other_kills, "kill", " by the kernel from another time or told twice"),
            (stats.duplicates, "repeat", " of a sample or record"),
        ];
        if passed_over.iter().any(|(count, ..)| *count > 0) {
            say(&format!("Skipped {}.", listed(passed_over)));
        }
        let mut dropped = self.dropped.clone();
        let by_engine =
            [(Reason::Late, stats.late), (Reason::Future, stats.future), (Reason::OverLimit, stats.over_limit)];
        for (reason, count) in by_engine {
            *dropped.entry(reason).or_default() += count;
        }
        dropped.retain(|_, count| *count > 0);
        if !dropped.is_empty() {
            let reasons = dropped.iter().map(|(reason, count)| format!("{count} {reason}")).join(", ");
            say(&format!("Dropped {}: {reasons}.", listed([(dropped.values().sum(), "bad item", "")])));
        }
    }
}

/// The counts that are not zero, each with its noun and the words after it.
fn listed<const N: usize>(counts: [(u64, &str, &str); N]) -> String {
    let counted = counts.iter().filter(|(count, ..)| *count > 0);
    let plural = |count: u64| if count == 1 { "" } else { "s" };
    counted.map(|(count, noun, rest)| format!("{count} {noun}{}{rest}", plural(*count))).join(", ")
}

fn say(line: &str) {
    // A closed stderr is no reason to stop.
    writeln!(io::stderr(), "{}", printable(line)).ok();
}
