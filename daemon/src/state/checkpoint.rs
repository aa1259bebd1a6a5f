//! Loads and writes one partition's checkpoints, and removes what the last two do not need.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use sigtag_proto::Millis;
use sigtag_tagger::Engine;

use super::Store;
use super::index::{Damaged, Index, Name};
use crate::history::{self, Catalog};
use crate::store::Claim;
use crate::{clock, telemetry};

/// A part ends with the cluster that takes it past this size. It is all the memory that a checkpoint needs.
const PART_BYTES: usize = 4 << 20;
/// Parts that are fetched and decoded at once.
const READERS: usize = 4;
/// The number of a checkpoint before which there was only the journal. Any other, finished or not, shows that there
/// has been state which the journal may no longer rebuild.
const FIRST: u64 = 1;

#[derive(Debug, thiserror::Error)]
#[error("another replica has claimed the partition")]
pub struct Superseded;

pub struct Checkpoints {
    store: Arc<Store>,
    claim: Claim,
    /// The checkpoint that was loaded or last written. It becomes the fallback of the next.
    latest: Option<(Name, Index)>,
    /// The files of `latest`, and those written since.
    history: Catalog,
    /// The next checkpoint's.
    number: u64,
}

pub struct Loaded {
    pub checkpoints: Checkpoints,
    pub engine: Engine,
    /// The first journal offset or segment that the engine has not seen.
    pub position: i64,
    pub written_at: Option<Millis>,
}

impl Checkpoints {
    /// Claims the partition, and restores its newest whole checkpoint. Without one the engine is `empty`.
    pub fn load(store: Arc<Store>, partition: usize, empty: &Engine) -> Result<Loaded> {
        let claim = Claim::next(&store, partition)?;
        let read = |name, index: &Index| restore(&store, name, index, empty);
        let (latest, engine) = match newest(&store, partition, telemetry::checkpoint_damaged, read)? {
            Some((name, index, engine)) => (Some((name, index)), engine),
            None => (None, empty.clone()),
        };
        let (position, written_at) = latest.as_ref().map(|(_, index)| (index.position, index.written_at)).unzip();
        let number = latest.as_ref().map_or(FIRST, |(name, _)| name.number + 1);
        let history = latest.as_ref().map(|(_, index)| index.history.clone()).unwrap_or_default();
        let checkpoints = Self { store, claim, latest, history, number };
        Ok(Loaded { checkpoints, engine, position: position.unwrap_or(0), written_at })
    }

    /// Claims the partition for a state that does not go on from the stored one.
    pub(super) fn replacing(store: Arc<Store>, partition: usize) -> Result<Self> {
        Ok(Self {
            claim: Claim::next(&store, partition)?,
            store,
            latest: None,
            history: Catalog::default(),
            number: FIRST + 1,
        })
    }

    pub fn history(&self) -> &Catalog {
        &self.history
    }

    /// Writes the records that cannot wait for the next checkpoint, which will name the files. Call it after each
    /// entry, with the cluster if only one has changed. It says whether there were any.
    pub fn keep_records(&mut self, engine: &Engine, cluster: Option<&str>) -> Result<bool> {
        let mut has_written = false;
        for span in self.history.overdue(engine, cluster) {
            let rows = engine.archive(&span);
            has_written |= self.history.add(&self.store, &self.claim, span, rows)?;
        }
        Ok(has_written)
    }

    /// Stores `engine`, to which nothing may be applied until `release` is called or this returns. The result is the
    /// position of the checkpoint that is now the fallback: the journal is needed from there on.
    pub fn write(&mut self, engine: &Mutex<Engine>, position: i64, release: impl FnOnce()) -> Result<i64> {
        let store = &*self.store;
        ensure!(self.claim.is_newest(store)?, Superseded);
        let name = Name { partition: self.claim.partition, epoch: self.claim.epoch, number: self.number };
        // A failed attempt may have reached the store after all, so its number is not used again.
        self.number += u64::from(self.number != FIRST);
        let history = self.history.clone();
        let mut index = Index { position, written_at: clock::now(), parts: Vec::new(), history };

        let written = write_parts(store, name, &mut index, engine)
            .and_then(|()| history::export(store, &self.claim, engine, &mut index.history));
        release();
        if let Err(error) = written {
            // On a full disk the journal needs the room more.
            store.delete_below(&name.folder()).ok();
            return Err(error);
        }
        let mut compacted = index.history.clone();
        match history::compact(store, &self.claim, &mut compacted) {
            Ok(()) => index.history = compacted,
            Err(error) => tracing::warn!("cannot compact the history in {}: {error:#}", **store),
        }
        name.write_index(store, &index)?;

        (self.number, self.history) = (name.number + 1, index.history.clone());
        let fallback = self.latest.replace((name, index));
        // Whoever claims after this check loads the index above, and so needs nothing that is removed below.
        ensure!(self.claim.is_newest(store)?, Superseded);
        if let Err(error) = self.remove_unneeded(&self.latest.iter().chain(&fallback).collect::<Vec<_>>()) {
            tracing::warn!("cannot remove old files from {}: {error:#}", **store);
        }
        Ok(fallback.map_or(0, |(_, index)| index.position))
    }

    fn remove_unneeded(&self, kept: &[&(Name, Index)]) -> Result<()> {
        let (store, claim) = (&*self.store, self.claim);
        for name in Name::all(store, claim.partition)? {
            if name.epoch <= claim.epoch && kept.iter().all(|(own, _)| *own != name) {
                name.remove(store)?;
            }
        }
        let needed: HashSet<_> = kept.iter().flat_map(|(_, index)| index.history.files()).collect();
        let folders = store.folders(&format!("history/{:04}", claim.partition).into())?;
        let epochs: BTreeSet<u64> = folders.iter().filter_map(|folder| folder.parse().ok()).collect();
        for prefix in epochs.range(..=claim.epoch).map(|&epoch| Claim { epoch, ..claim }.history()) {
            if !needed.iter().any(|path| path.prefix_matches(&prefix)) {
                store.delete_below(&prefix)?;
                continue;
            }
            let mut files = store.list(&prefix)?.into_iter().map(|object| object.location);
            files.try_for_each(|path| if needed.contains(&path) { Ok(()) } else { store.delete(&path) })?;
        }
        Ok(())
    }
}

impl Store {
    /// Refuses, without writing, a state that an engine like `empty` could not go on from.
    pub fn check(&self, empty: &Engine) -> Result<()> {
        let read = |name: Name, index: &Index| name.read_part(self, index, 0, empty);
        (0..self.partitions).try_for_each(|partition| newest(self, partition, drop, read).map(drop))
    }

    /// The partition's engine as of its last checkpoint, without claiming it.
    pub fn engine(&self, partition: usize, empty: &Engine) -> Result<Option<Engine>> {
        Ok(newest(self, partition, drop, |name, index| restore(self, name, index, empty))?.map(|(.., engine)| engine))
    }

    /// The partition's Parquet files, as of its last checkpoint.
    pub fn catalog(&self, partition: usize) -> Result<Arc<Catalog>> {
        let catalogs = || self.catalogs.lock().unwrap_or_else(PoisonError::into_inner);
        // A finished checkpoint never changes, so only a newer one needs reading.
        let latest = Name::all(self, partition)?.first().copied();
        if let Some((_, catalog)) = catalogs().get(&partition).filter(|(name, _)| Some(*name) == latest) {
            return Ok(catalog.clone());
        }
        let Some((name, index, ())) = newest(self, partition, drop, |_, _| Ok(()))? else { return Ok(Arc::default()) };
        let catalog = Arc::new(index.history);
        catalogs().insert(partition, (name, catalog.clone()));
        Ok(catalog)
    }
}

/// The newest checkpoint in which `read` finds no damage. A store that does not answer is an error, not damage.
fn newest<T>(
    store: &Store,
    partition: usize,
    announce: fn(anyhow::Error),
    read: impl Fn(Name, &Index) -> Result<T>,
) -> Result<Option<(Name, Index, T)>> {
    let names = Name::all(store, partition)?;
    for &name in &names {
        let attempt = || {
            let Some(index) = name.read_index(store)? else { return Ok(None) };
            read(name, &index).map(|found| Some((name, index, found)))
        };
        match attempt().with_context(|| format!("in {}", **store)) {
            Ok(None) => {}
            // Its owner has removed it while it was being read.
            Err(error) if error.is::<Damaged>() && matches!(name.read_index(store), Ok(None)) => {}
            Err(error) if error.is::<Damaged>() => announce(error),
            outcome => return outcome,
        }
    }
    if names.iter().all(|name| name.number == FIRST) {
        return Ok(None);
    }
    if Name::all(store, partition)? != names {
        return newest(store, partition, announce, read);
    }
    let (place, folder) = (&**store, format!("checkpoints/{partition:04}"));
    bail!("no checkpoint in {place}/{folder} is whole: restore a backup, or move that folder away to lose all history")
}

fn restore(store: &Store, name: Name, index: &Index, empty: &Engine) -> Result<Engine> {
    let engine = Mutex::new(name.read_part(store, index, 0, empty)?);
    let read_from = |first| {
        (first..index.parts.len()).step_by(READERS).try_for_each(|number| {
            let part = name.read_part(store, index, number, empty)?;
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

/// Readers get their turn at the engine between parts.
fn write_parts(store: &Store, name: Name, index: &mut Index, engine: &Mutex<Engine>) -> Result<()> {
    let locked = || engine.lock().unwrap_or_else(PoisonError::into_inner);
    let (clusters, mut next) = (locked().cluster_count(), 0);
    while index.parts.is_empty() || next < clusters {
        let part = locked().checkpoint_part(&mut next, if index.parts.is_empty() { 0 } else { PART_BYTES });
        name.write_part(store, index, part)?;
    }
    Ok(())
}
