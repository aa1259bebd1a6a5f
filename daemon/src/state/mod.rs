//! What outlives the process: checkpoints and history, in a folder or in S3. docs/reference/state.md describes the layout.

mod checkpoint;
mod files;
mod index;
mod saved;

use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use sigtag_tagger::Engine;

pub use self::checkpoint::{Checkpoints, Restored, Superseded, one_or_all};
pub use self::files::StoredFiles;
pub use self::saved::SavedState;
use crate::storage::{S3Config, Storage};

/// The state that a replay leaves, for `sigtag run --state` to go on from.
pub struct ReplayState {
    checkpoints: Mutex<Checkpoints>,
    cannot_write: String,
}

impl ReplayState {
    /// A daemon's folder is never overwritten.
    pub fn begin(folder: &std::path::Path) -> Result<Self> {
        let storage = Storage::open(folder, &S3Config::default(), None)?;
        let (shown, has_journal) = (folder.display(), storage.journal().is_some_and(|journal| journal.exists()));
        ensure!(!has_journal, "{shown} holds a daemon's state: choose another --state");
        let checkpoints = Mutex::new(Checkpoints::replacing(SavedState::open(storage, 1)?.storage, 0)?);
        Ok(Self { checkpoints, cannot_write: format!("cannot write a checkpoint to {shown}") })
    }

    /// Call it after each step.
    pub fn keep_records(&self, engine: &Engine) -> Result<()> {
        let mut checkpoints = self.checkpoints.lock().expect("no thread has panicked");
        checkpoints.keep_records(engine, None).map(drop).with_context(|| self.cannot_write.clone())
    }

    pub fn finish(self, engine: Engine) -> Result<()> {
        let mut checkpoints = self.checkpoints.into_inner().expect("no thread has panicked");
        checkpoints.write(&Mutex::new(engine), 0, || ()).map(drop).context(self.cannot_write)
    }
}
