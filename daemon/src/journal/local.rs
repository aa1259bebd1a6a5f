//! The embedded journal: numbered segments in the state folder, applied to the engine as they are written.
//!
//! Each checkpoint starts a segment and names it, so recovery is "restore, then read from that segment on".

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use sigtag_proto::Entry;
use sigtag_tagger::report;

use super::driver::{PartitionDriver, cluster_of};
use super::{Journal, gap_notices, segment};
use crate::fleet::Fleet;
use crate::state::Checkpoints;
use crate::{clock, telemetry};

pub struct LocalJournal {
    fleet: Arc<Fleet>,
    driver: PartitionDriver,
    folder: PathBuf,
    writer: segment::Writer,
    segment: i64,
    frames: Vec<u8>,
}

impl LocalJournal {
    /// Brings the engine back to where it was when the last daemon on the fleet's store stopped.
    pub fn recover(fleet: Arc<Fleet>, interval: Duration) -> Result<Self> {
        let mut restored = Checkpoints::load(fleet.state.storage.clone(), 0, &fleet.empty)?;
        let (engine, first) = (&mut restored.engine, restored.position);
        let folder = fleet.state.storage.journal().expect("an embedded daemon's store is a folder");
        let cannot_write =
            || format!("cannot write to {}: free some space, or choose another --state", folder.display());
        fs::create_dir_all(&folder).with_context(cannot_write)?;

        let numbers = segments(&folder)?;
        let (mut next, mut gaps) = (first, Vec::new());
        for &number in numbers.iter().filter(|&&number| number >= first) {
            if number > next {
                gaps.push(format!("journal segments {next} to {} are missing", number - 1));
            }
            let path = path(&folder, number);
            let apply = |entry: Entry| {
                let cluster = cluster_of(&entry);
                engine.apply(entry, &mut Vec::new());
                // If the folder cannot be written, creating the next segment fails below and says so.
                restored.checkpoints.keep_records(engine, cluster.as_deref()).ok();
            };
            let damage = segment::recover(&path, apply).with_context(|| format!("cannot use {}", path.display()))?;
            // Only the segment that was being written can have been torn by a crash.
            let torn = if Some(&number) == numbers.last() { damage.tail } else { 0 };
            if torn > 0 {
                tracing::warn!(file = %path.display(), bytes = torn, "cut a torn write from the journal's end");
            }
            if let lost @ 1.. = damage.inside + damage.tail - torn {
                gaps.push(format!("{lost} bytes of journal segment {number} are damaged"));
            }
            next = number + 1;
        }
        if first > 0 && next == first {
            gaps.push(format!("journal segment {first} is missing"));
        }

        gaps.iter().for_each(|gap| telemetry::gap(gap));
        let clusters: Vec<_> = engine.clusters().map(|cluster| cluster.id.clone()).collect();
        let notices = gaps.iter().flat_map(|gap| gap_notices(&clusters, clock::now(), gap)).collect();
        fleet.reports.relay(&engine.clusters().filter_map(report::present).collect::<Vec<_>>());
        let mut journal = Self {
            writer: segment::Writer::create(&path(&folder, next)).with_context(cannot_write)?,
            driver: PartitionDriver::new(fleet.clone(), 0, restored, interval),
            fleet,
            folder,
            segment: next,
            frames: Vec::new(),
        };
        journal.append(notices)?;
        // Otherwise a daemon that keeps crashing before its first checkpoint would have ever more to read.
        if (next > first + 1 || !gaps.is_empty()) && !journal.driver.is_writing() {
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
        let synced = if is_synced { Ok(()) } else { self.writer.sync() };
        self.fleet.reports.made(&reports);
        self.fleet.reports.relay(&reports);
        synced.context("cannot write to the state folder")
    }

    fn checkpoint(&mut self) {
        let next = path(&self.folder, self.segment + 1);
        match self.writer.sync().and_then(|()| segment::Writer::create(&next)) {
            Ok(writer) => (self.writer, self.segment) = (writer, self.segment + 1),
            Err(error) => {
                fs::remove_file(next).ok();
                return self.driver.note_failure(&error.into());
            }
        }
        let folder = self.folder.clone();
        self.driver.checkpoint(self.segment, move |needed_from| {
            let mut old = segments(&folder).into_iter().flatten().filter(|&number| number < needed_from);
            if let Err(error) = old.try_for_each(|number| fs::remove_file(path(&folder, number))) {
                tracing::warn!(%error, "cannot remove an old journal segment");
            }
        });
    }
}

impl Journal for LocalJournal {
    fn append(&mut self, entries: Vec<Entry>) -> Result<()> {
        self.frames.clear();
        entries.iter().for_each(|entry| segment::frame(entry, &mut self.frames));
        let has_data = entries.iter().any(|entry| matches!(entry, Entry::Batch(_)));
        self.writer.append(&self.frames, has_data).context("cannot write to the state folder")?;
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

fn path(folder: &Path, number: i64) -> PathBuf {
    folder.join(format!("{number:012}.segment"))
}

/// The numbers of the segments in `folder`, in order.
fn segments(folder: &Path) -> io::Result<Vec<i64>> {
    let mut numbers = Vec::new();
    for entry in fs::read_dir(folder)? {
        numbers.extend(entry?.file_name().to_str().and_then(|name| name.strip_suffix(".segment")?.parse::<i64>().ok()));
    }
    numbers.sort_unstable();
    Ok(numbers)
}
