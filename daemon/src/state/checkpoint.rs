//! Loads and writes one partition's checkpoints, and removes what the last two do not need.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};
use object_store::path::Path;
use sigtag_proto::{Millis, Timestamp};
use sigtag_tagger::{Engine, Snapshot};

use super::index::{CheckpointId, FIRST, Index};
use super::saved::{newest, restore};
use crate::history::{self, Catalog};
use crate::storage::{Claim, Storage};
use crate::{clock, telemetry};

/// A part ends with the cluster that takes it past this size. It is all the memory that a checkpoint needs.
const PART_BYTES: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
#[error("another replica has claimed the partition")]
pub struct Superseded;

pub struct Checkpoints {
    claim: Claim,
    /// The checkpoint that was loaded or last written. It becomes the fallback of the next.
    latest: Option<(CheckpointId, Index)>,
    /// The files of `latest`, and those written since.
    pub history: Catalog,
    /// The next checkpoint's [`Index::began_by`].
    pub began_by: Option<Millis>,
    /// The next checkpoint's.
    number: u64,
}

pub struct Restored {
    pub checkpoints: Checkpoints,
    pub engine: Engine,
    /// The first journal offset or segment that the engine has not seen.
    pub position: i64,
    pub written_at: Option<Timestamp>,
}

impl Checkpoints {
    /// Claims the partition, and restores its newest whole checkpoint. Without one the engine is `empty`.
    pub fn load(storage: Arc<Storage>, partition: usize, empty: &Engine) -> Result<Restored> {
        let claim = Claim::next(storage, partition)?;
        let storage = &claim.storage;
        let read = |id, index: &Index| restore(storage, id, index, empty);
        let (latest, engine) = match newest(storage, partition, telemetry::checkpoint_damaged, read)? {
            Some((id, index, engine)) => (Some((id, index)), engine),
            None => (None, empty.clone()),
        };
        // Only now, so that an earlier release can go on with a store that this one could not read.
        storage.raise_version()?;
        let (position, written_at) = latest.as_ref().map(|(_, index)| (index.position, index.written_at)).unzip();
        let number = latest.as_ref().map_or(FIRST, |(id, _)| id.number + 1);
        let history = latest.as_ref().map(|(_, index)| index.history.clone()).unwrap_or_default();
        // Release 0.1.0 kept no such time, but its checkpoints came after all that they cover.
        let covering = latest.as_ref().filter(|(_, index)| index.position > 0);
        let began_by = covering.map(|(_, index)| index.began_by.unwrap_or(index.written_at.millis()));
        let checkpoints = Self { claim, latest, history, began_by, number };
        Ok(Restored { checkpoints, engine, position: position.unwrap_or(0), written_at })
    }

    /// Claims the partition for a state that does not go on from the stored one.
    pub(super) fn replacing(storage: Arc<Storage>, partition: usize) -> Result<Self> {
        let claim = Claim::next(storage, partition)?;
        claim.storage.raise_version()?;
        Ok(Self { claim, latest: None, history: Catalog::default(), began_by: None, number: FIRST + 1 })
    }

    /// Writes the records that cannot wait for the next checkpoint, which will name the files. Call it after each
    /// entry, with the cluster if only one has changed. It says whether there were any.
    pub fn keep_records(&mut self, engine: &Engine, cluster: Option<&str>) -> Result<bool> {
        let mut has_written = false;
        for cluster in one_or_all(engine, cluster) {
            for span in self.history.overdue(cluster) {
                has_written |= self.history.add(&self.claim, cluster, span)?;
            }
        }
        Ok(has_written)
    }

    /// Stores `engine`, to which nothing may be applied until `release` is called or this returns. The result is the
    /// position of the checkpoint that is now the fallback: the journal is needed from there on.
    pub fn write(&mut self, engine: &Mutex<Engine>, position: i64, release: impl FnOnce()) -> Result<i64> {
        let storage = &self.claim.storage;
        ensure!(self.claim.is_newest()?, Superseded);
        let id = CheckpointId { partition: self.claim.partition, epoch: self.claim.epoch, number: self.number };
        // A failed attempt may have reached the store after all, so its number is not used again.
        self.number += u64::from(self.number != FIRST);
        let history = self.history.clone();
        let mut index =
            Index { position, began_by: self.began_by, written_at: clock::now(), parts: Vec::new(), history };

        let manifest = engine.lock().unwrap_or_else(PoisonError::into_inner).manifest().clone();
        let written = write_parts(storage, id, &mut index, engine)
            .and_then(|()| history::export(&self.claim, engine, &mut index.history));
        release();
        if let Err(error) = written {
            // On a full disk the journal needs the room more.
            storage.delete_below(&id.folder()).ok();
            return Err(error);
        }
        history::compact(&self.claim, &manifest, &mut index.history);
        id.write_index(storage, &index)?;

        (self.number, self.history) = (id.number + 1, index.history.clone());
        let fallback = self.latest.replace((id, index));
        // Whoever claims after this check loads the index above, and so needs nothing that is removed below.
        ensure!(self.claim.is_newest()?, Superseded);
        if let Err(error) = self.remove_unneeded(&self.latest.iter().chain(&fallback).collect::<Vec<_>>()) {
            tracing::warn!("cannot remove old files from {storage}: {error:#}");
        }
        Ok(fallback.map_or(0, |(_, index)| index.position))
    }

    fn remove_unneeded(&self, kept: &[&(CheckpointId, Index)]) -> Result<()> {
        let (storage, claim) = (&self.claim.storage, &self.claim);
        for id in CheckpointId::all(storage, claim.partition)? {
            if id.epoch <= claim.epoch && kept.iter().all(|(kept_id, _)| *kept_id != id) {
                id.remove(storage)?;
            }
        }
        let named = kept.iter().flat_map(|(_, index)| index.history.files());
        let needed: HashSet<Path> = named.map(|file| file.path.as_str().into()).collect();
        let folders = storage.folders(&format!("history/{:04}", claim.partition).into())?;
        let epochs: BTreeSet<u64> = folders.iter().filter_map(|folder| folder.parse().ok()).collect();
        for prefix in epochs.range(..=claim.epoch).map(|&epoch| claim.history(epoch)) {
            if needed.iter().any(|path| path.prefix_matches(&prefix)) {
                let files = storage.list(&prefix)?;
                files.iter().filter(|path| !needed.contains(path)).try_for_each(|path| storage.delete(path))?;
            } else {
                storage.delete_below(&prefix)?;
            }
        }
        Ok(())
    }
}

/// The cluster of this id or, without one, every cluster.
pub fn one_or_all<'a>(engine: &'a Engine, id: Option<&str>) -> Vec<&'a Snapshot> {
    match id {
        Some(id) => Vec::from_iter(engine.cluster(id)),
        None => engine.clusters().collect(),
    }
}

/// Readers get their turn at the engine between parts.
fn write_parts(storage: &Storage, id: CheckpointId, index: &mut Index, engine: &Mutex<Engine>) -> Result<()> {
    let locked = || engine.lock().unwrap_or_else(PoisonError::into_inner);
    let (clusters, mut next) = (locked().clusters().len(), 0);
    while index.parts.is_empty() || next < clusters {
        let part = locked().checkpoint_part(&mut next, if index.parts.is_empty() { 0 } else { PART_BYTES });
        id.write_part(storage, index, part)?;
    }
    Ok(())
}
