//! Epochs. A partition's owner writes only under an epoch of its own, so one that lost the partition without
//! knowing it can overwrite nothing.

use std::sync::Arc;

use anyhow::{Result, bail};
use object_store::path::Path;

use super::Storage;

/// Each lost race means that another replica has just claimed the partition, so there are never many.
const ATTEMPTS: usize = 5;

/// The right to write one partition's files in a store.
pub struct Claim {
    pub storage: Arc<Storage>,
    pub partition: usize,
    pub epoch: u64,
}

impl Claim {
    /// Takes the partition's next epoch with a put that only creates, and removes the older ones.
    pub fn next(storage: Arc<Storage>, partition: usize) -> Result<Self> {
        let path = |epoch: u64| Path::from(format!("epochs/{partition:04}/{epoch:010}"));
        let mut claim = Self { storage, partition, epoch: 0 };
        for _ in 0..ATTEMPTS {
            claim.epoch = claim.epochs()?.into_iter().max().unwrap_or(0) + 1;
            // A claimant that slept can create an epoch that others have used and removed meanwhile.
            if claim.storage.create(&path(claim.epoch), b"claimed\n".into())? && claim.is_newest()? {
                let mut older = claim.epochs()?.into_iter().filter(|&epoch| epoch < claim.epoch);
                older.try_for_each(|epoch| claim.storage.delete(&path(epoch)))?;
                return Ok(claim);
            }
        }
        bail!("other replicas keep claiming it")
    }

    pub fn is_newest(&self) -> Result<bool> {
        Ok(self.epochs()?.into_iter().max() == Some(self.epoch))
    }

    /// The prefix under which the partition's owner of `epoch` writes Parquet files.
    pub fn history(&self, epoch: u64) -> Path {
        format!("history/{:04}/{epoch:010}", self.partition).into()
    }

    fn epochs(&self) -> Result<Vec<u64>> {
        let listed = self.storage.list(&format!("epochs/{:04}", self.partition).into())?;
        Ok(listed.iter().filter_map(|path| path.filename()?.parse().ok()).collect())
    }
}
