//! Reads a store's checkpoints without claiming a partition or writing anything.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use sigtag_proto::Timestamp;
use sigtag_tagger::Engine;

use super::index::{CheckpointId, Damaged, FIRST, Index};
use crate::history::Catalog;
use crate::storage::{Identity, Storage};

/// Parts that are fetched and decoded at once.
const READERS: usize = 4;

/// The checkpoints and history of all partitions.
pub struct SavedState {
    pub storage: Arc<Storage>,
    /// Of the journal. It never follows the topic's, because a cluster must stay with its history.
    pub partitions: usize,
    /// Tells one store from another.
    pub created_at: Timestamp,
    /// By partition, the one that was last read, with its checkpoint.
    catalogs: Mutex<BTreeMap<usize, (CheckpointId, Arc<Catalog>)>>,
}

impl SavedState {
    /// `partitions` counts only if the storage is still empty.
    pub fn open(storage: Storage, partitions: usize) -> Result<Self> {
        let Identity { partitions, created_at, .. } = storage.identify(partitions)?;
        Ok(Self { storage: Arc::new(storage), partitions, created_at, catalogs: Mutex::default() })
    }

    /// Refuses a state that an engine like `empty` could not go on from.
    pub fn check(&self, empty: &Engine) -> Result<()> {
        let read = |id: CheckpointId, index: &Index| id.read_part(&self.storage, index, 0, empty);
        (0..self.partitions).try_for_each(|partition| newest(&self.storage, partition, drop, read).map(drop))
    }

    /// The partition's engine as of its last checkpoint.
    pub fn engine(&self, partition: usize, empty: &Engine) -> Result<Option<Engine>> {
        let read = |id, index: &Index| restore(&self.storage, id, index, empty);
        Ok(newest(&self.storage, partition, drop, read)?.map(|(.., engine)| engine))
    }

    /// The partition's Parquet files, as of its last checkpoint.
    pub fn catalog(&self, partition: usize) -> Result<Arc<Catalog>> {
        let catalogs = || self.catalogs.lock().unwrap_or_else(PoisonError::into_inner);
        // A finished checkpoint never changes, so only a newer one needs reading.
        let latest = CheckpointId::all(&self.storage, partition)?.first().copied();
        if let Some((_, catalog)) = catalogs().get(&partition).filter(|(id, _)| Some(*id) == latest) {
            return Ok(catalog.clone());
        }
        let Some((id, index, ())) = newest(&self.storage, partition, drop, |_, _| Ok(()))? else {
            return Ok(Arc::default());
        };
        let catalog = Arc::new(index.history);
        catalogs().insert(partition, (id, catalog.clone()));
        Ok(catalog)
    }
}

/// The newest checkpoint in which `read` finds no damage. A store that does not answer is an error, not damage.
pub(super) fn newest<T>(
    storage: &Storage,
    partition: usize,
    announce: fn(anyhow::Error),
    read: impl Fn(CheckpointId, &Index) -> Result<T>,
) -> Result<Option<(CheckpointId, Index, T)>> {
    let ids = CheckpointId::all(storage, partition)?;
    for &id in &ids {
        let attempt = || {
            let Some(index) = id.read_index(storage)? else { return Ok(None) };
            read(id, &index).map(|found| Some((id, index, found)))
        };
        match attempt().with_context(|| format!("in {storage}")) {
            Ok(None) => {}
            // Its owner has removed it while it was being read.
            Err(error) if error.is::<Damaged>() && matches!(id.read_index(storage), Ok(None)) => {}
            Err(error) if error.is::<Damaged>() => announce(error),
            outcome => return outcome,
        }
    }
    if ids.iter().all(|id| id.number == FIRST) {
        return Ok(None);
    }
    if CheckpointId::all(storage, partition)? != ids {
        return newest(storage, partition, announce, read);
    }
    let folder = format!("{storage}/checkpoints/{partition:04}");
    bail!("no checkpoint in {folder} is whole: restore a backup, or move that folder away to lose all history")
}

pub(super) fn restore(storage: &Storage, id: CheckpointId, index: &Index, empty: &Engine) -> Result<Engine> {
    let engine = Mutex::new(id.read_part(storage, index, 0, empty)?);
    let read_from = |first| {
        (first..index.parts.len()).step_by(READERS).try_for_each(|number| {
            let part = id.read_part(storage, index, number, empty)?;
            engine.lock().unwrap_or_else(PoisonError::into_inner).join(part);
            anyhow::Ok(())
        })
    };
    std::thread::scope(|scope| {
        let readers: Vec<_> = (1..=READERS).map(|first| scope.spawn(move || read_from(first))).collect();
        readers.into_iter().try_for_each(|reader| reader.join().expect("decoding does not panic"))
    })?;
    Ok(engine.into_inner().unwrap_or_else(PoisonError::into_inner))
}
