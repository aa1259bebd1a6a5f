//! The embedded journal: numbered segments in the state folder, applied to the engine as they are written.
//!
//! Each checkpoint starts a segment and names it, so recovery is "restore, then read from that segment on".

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use sigtag_proto::Entry;
use sigtag_tagger::report;

use super::acknowledged::Acknowledged;
use super::driver::{PartitionDriver, cluster_of};
use super::{Journal, gap, segment};
use crate::fleet::Fleet;
use crate::state::Checkpoints;
use crate::{clock, telemetry};

pub struct LocalJournal {
    fleet: Arc<Fleet>,
    driver: PartitionDriver,
    folders: Folders,
    open: OpenSegment,
    frames: Vec<u8>,
}

impl LocalJournal {
    /// Brings the engine back to where it was when the last daemon on the fleet's store stopped.
    pub fn recover(fleet: Arc<Fleet>, interval: Duration) -> Result<Self> {
        let mut restored = Checkpoints::load(fleet.state.storage.clone(), 0, &fleet.empty)?;
        let (engine, first) = (&mut restored.engine, restored.position);
        let folders = Folders::beside(fleet.state.storage.journal().expect("an embedded daemon's store is a folder"));
        let cannot_write =
            || format!("cannot write to {}: free some space, or choose another --state", folders.segments.display());
        [&folders.segments, &folders.lengths]
            .into_iter()
            .try_for_each(fs::create_dir_all)
            .with_context(cannot_write)?;

        let numbers = folders.numbers()?;
        let (mut next, mut gaps) = (first, Vec::new());
        for &number in numbers.range(first..) {
            if number > next {
                gaps.push(format!("journal segments {next} to {} are missing", number - 1));
            }
            next = number + 1;
            let path = folders.segment(number);
            if !path.exists() {
                gaps.push(format!("journal segment {number} is missing"));
                continue;
            }
            let apply = |entry: Entry| {
                let cluster = cluster_of(&entry);
                engine.apply(entry, &mut Vec::new());
                // If the folder cannot be written, creating the next segment fails below and says so.
                restored.checkpoints.keep_records(engine, cluster.as_deref()).ok();
            };
            let damage = segment::recover(&path, apply).with_context(|| format!("cannot use {}", path.display()))?;
            let cut_off = Acknowledged::read(&folders.length(number)).saturating_sub(fs::metadata(&path)?.len());
            // A crash can only tear what was not yet acknowledged, in the segment that was being written.
            let torn = if Some(&number) == numbers.last() && cut_off == 0 { damage.tail } else { 0 };
            if torn > 0 {
                tracing::warn!(file = %path.display(), bytes = torn, "cut a torn write from the journal's end");
            }
            if let lost @ 1.. = damage.inside + cut_off.max(damage.tail - torn) {
                gaps.push(format!("{lost} bytes of journal segment {number} are damaged or gone"));
            }
        }
        if first > 0 && next == first {
            gaps.push(format!("journal segment {first} is missing"));
        }

        let present = |cluster: &sigtag_tagger::Snapshot| {
            telemetry::contained(&cluster.id, "report", || report::present(cluster))?
        };
        fleet.reports.relay(&engine.clusters().filter_map(present).collect::<Vec<_>>());
        let mut journal = Self {
            open: folders.create(next).with_context(cannot_write)?,
            driver: PartitionDriver::new(fleet.clone(), 0, restored, interval),
            fleet,
            folders,
            frames: Vec::new(),
        };
        journal.append(gaps.into_iter().map(|detail| gap(clock::now(), detail)).collect())?;
        // Otherwise a daemon that keeps crashing before its first checkpoint would have ever more to read.
        if next > first + 1 && !journal.driver.is_writing() {
            journal.checkpoint();
        }
        Ok(journal)
    }

    /// `is_synced` says that the journal has everything so far on disk.
    fn apply(&mut self, entries: Vec<Entry>, bytes: usize, is_synced: bool) -> Result<()> {
        let reports = self.driver.apply(entries, bytes);
        if reports.is_empty() {
            return Ok(());
        }
        // Ticks are not synced, unless a report that others will see rests on them.
        let synced = if is_synced { Ok(()) } else { self.open.writer.sync() };
        self.fleet.reports.made(&reports);
        self.fleet.reports.relay(&reports);
        synced.context("cannot write to the state folder")
    }

    fn checkpoint(&mut self) {
        let next = self.open.number + 1;
        match self.open.writer.sync().and_then(|()| self.folders.create(next)) {
            Ok(open) => self.open = open,
            Err(error) => {
                self.folders.remove(next).ok();
                return self.driver.note_failure(&error.into());
            }
        }
        let folders = self.folders.clone();
        self.driver.checkpoint(next, move |needed_from| {
            let mut old = folders.numbers().into_iter().flatten().filter(|&number| number < needed_from);
            if let Err(error) = old.try_for_each(|number| folders.remove(number)) {
                tracing::warn!(%error, "cannot remove an old journal segment");
            }
        });
    }
}

impl Journal for LocalJournal {
    fn append(&mut self, entries: Vec<Entry>) -> Result<()> {
        self.frames.clear();
        entries.iter().for_each(|entry| segment::frame(entry, &mut self.frames));
        let has_data = entries.iter().any(|entry| !matches!(entry, Entry::Progress { .. }));
        let OpenSegment { writer, acknowledged, .. } = &mut self.open;
        writer.append(&self.frames, has_data).context("cannot write to the state folder")?;
        if has_data && let Err(error) = acknowledged.set(writer.length()) {
            tracing::warn!(%error, "cannot note the journal's length, so damage to its end may go unnoticed");
        }
        self.apply(entries, self.frames.len(), has_data)?;
        if self.driver.is_due() {
            self.checkpoint();
        }
        if !has_data {
            telemetry::partitions(1, 0, Some(self.driver.stored_at), 0);
        }
        Ok(())
    }

    fn close(&mut self) {
        self.driver.wait();
        if self.apply(Vec::new(), 0, false).is_ok() {
            self.checkpoint();
            self.driver.wait();
        }
    }
}

/// The segment that is being written.
struct OpenSegment {
    number: i64,
    writer: segment::Writer,
    acknowledged: Acknowledged,
}

#[derive(Clone)]
struct Folders {
    segments: PathBuf,
    lengths: PathBuf,
}

impl Folders {
    fn beside(segments: PathBuf) -> Self {
        Self { lengths: segments.with_file_name("acknowledged"), segments }
    }

    fn segment(&self, number: i64) -> PathBuf {
        self.segments.join(format!("{number:012}.segment"))
    }

    fn length(&self, number: i64) -> PathBuf {
        self.lengths.join(format!("{number:012}.length"))
    }

    /// The numbers of the segments that either folder knows of.
    fn numbers(&self) -> io::Result<BTreeSet<i64>> {
        let mut numbers = BTreeSet::new();
        for entry in fs::read_dir(&self.segments)?.chain(fs::read_dir(&self.lengths)?) {
            let name = entry?.file_name();
            let stem = name.to_str().and_then(|name| name.strip_suffix(".segment").or(name.strip_suffix(".length")));
            numbers.extend(stem.and_then(|stem| stem.parse::<i64>().ok()));
        }
        Ok(numbers)
    }

    fn create(&self, number: i64) -> io::Result<OpenSegment> {
        let writer = segment::Writer::create(&self.segment(number))?;
        Ok(OpenSegment { number, writer, acknowledged: Acknowledged::create(&self.length(number))? })
    }

    /// The length goes first, so that an interruption does not look like a lost segment.
    fn remove(&self, number: i64) -> io::Result<()> {
        let mut paths = [self.length(number), self.segment(number)].into_iter().filter(|path| path.exists());
        paths.try_for_each(fs::remove_file)
    }
}
