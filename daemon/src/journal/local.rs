//! The embedded journal: numbered segments in the state folder, applied to the engine as they are written.
//!
//! Each checkpoint starts a segment and names it, so recovery is "restore, then read from that segment on".

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use sigtag_proto::journal::Entry;
use sigtag_tagger::Engine;

use super::checkpoints::Checkpoints;
use super::{Journal, gap_notices, segment};
use crate::config::Config;
use crate::fleet::Fleet;
use crate::state::{Checkpoint, Folder};
use crate::{clock, telemetry};

pub struct Local {
    fleet: Arc<Fleet>,
    folder: PathBuf,
    writer: segment::Writer,
    segment: i64,
    /// The first segments that the newest stored checkpoint, and the one being written, do not cover.
    stored: i64,
    writing: i64,
    checkpoints: Checkpoints,
    frames: Vec<u8>,
}

impl Local {
    /// Brings the engine back to where it was when the last daemon on `state` stopped.
    pub fn recover(state: Folder, config: &Config, interval: Duration) -> Result<(Self, Arc<Fleet>)> {
        let restored = state.load(config, None)?.and_then(|mut checkpoint| checkpoint.partitions.pop());
        let (mut engine, first) =
            restored.unwrap_or_else(|| (Engine::new(config.manifest.clone(), config.settings.clone()), 0));
        let folder = state.journal();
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
            let damage = segment::recover(&path, |entry| engine.apply(entry, &mut Vec::new()))
                .with_context(|| format!("cannot use {}", path.display()))?;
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
        let notices = gaps.iter().flat_map(|gap| gap_notices(&engine, clock::now(), gap)).collect();
        let fleet = Arc::new(Fleet::new(vec![engine]));
        let mut journal = Self {
            fleet: fleet.clone(),
            writer: segment::Writer::create(&path(&folder, next)).with_context(cannot_write)?,
            folder,
            segment: next,
            stored: first,
            writing: first,
            checkpoints: Checkpoints::new(Arc::new(state), interval),
            frames: Vec::new(),
        };
        journal.append(notices)?;
        // A daemon that keeps dying young must not have ever more to read.
        if next > first + 1 || !gaps.is_empty() {
            journal.checkpoint();
        }
        Ok((journal, fleet))
    }

    fn checkpoint(&mut self) {
        if self.checkpoints.wait() {
            self.stored = self.writing;
        }
        let next = path(&self.folder, self.segment + 1);
        match self.writer.sync().and_then(|()| segment::Writer::create(&next)) {
            Ok(writer) => (self.writer, self.segment) = (writer, self.segment + 1),
            Err(error) => {
                fs::remove_file(next).ok();
                telemetry::checkpoint(&Err(error));
                return self.checkpoints.postpone();
            }
        }
        self.writing = self.segment;
        let checkpoint =
            Checkpoint { topic: None, partitions: vec![(self.fleet.engine(0).checkpoint(), self.segment)] };
        // The checkpoint that becomes the fallback still needs its segments.
        let (folder, keep_from) = (self.folder.clone(), self.stored);
        self.checkpoints.write(checkpoint, move || {
            let old = segments(&folder).into_iter().flatten().filter(|&number| number < keep_from);
            if let Err(error) = old.into_iter().try_for_each(|number| fs::remove_file(path(&folder, number))) {
                tracing::warn!(%error, "cannot remove an old journal segment");
            }
        });
    }
}

impl Journal for Local {
    fn append(&mut self, entries: Vec<Entry>) -> Result<()> {
        self.frames.clear();
        entries.iter().for_each(|entry| segment::frame(entry, &mut self.frames));
        let has_data = entries.iter().any(|entry| matches!(entry, Entry::Batch(_)));
        self.writer.append(&self.frames, has_data).context("cannot write to the state folder")?;
        self.checkpoints.applied(self.frames.len(), has_data);

        let mut reports = Vec::new();
        let mut engine = self.fleet.engine(0);
        entries.into_iter().for_each(|entry| engine.apply(entry, &mut reports));
        drop(engine);
        if !reports.is_empty() {
            // Ticks are not synced, unless a report that others will see rests on them.
            let synced = if has_data { Ok(()) } else { self.writer.sync() };
            self.fleet.reports.publish(&reports);
            synced.context("cannot write to the state folder")?;
        }
        if self.checkpoints.due() {
            self.checkpoint();
        }
        Ok(())
    }

    fn close(&mut self) {
        self.checkpoint();
        self.checkpoints.wait();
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
