//! Epochs. A partition's owner writes only under an epoch of its own, so one that lost the partition without
//! knowing it can overwrite nothing.

use anyhow::{Result, bail};
use object_store::path::Path;

use super::Storage;

/// Each lost race means that another replica has just claimed the partition, so there are never many.
const ATTEMPTS: usize = 5;

#[derive(Debug, Clone, Copy)]
pub struct Claim {
    pub partition: usize,
    pub epoch: u64,
}

impl Claim {
    /// Takes the partition's next epoch with a put that only creates, and removes the older ones.
    pub fn next(storage: &Storage, partition: usize) -> Result<Self> {
        for _ in 0..ATTEMPTS {
            let claim = Self { partition, epoch: epochs(storage, partition)?.into_iter().max().unwrap_or(0) + 1 };
            // A claimant that slept can create an epoch that others have used and removed meanwhile.
            if storage.create(&claim.path(), b"claimed\n".into())? && claim.is_newest(storage)? {
                let mut older = epochs(storage, partition)?.into_iter().filter(|&epoch| epoch < claim.epoch);
                older.try_for_each(|epoch| storage.delete(&Self { epoch, partition }.path()))?;
                return Ok(claim);
            }
        }
        bail!("other replicas keep claiming it")
    }

    pub fn is_newest(&self, storage: &Storage) -> Result<bool> {
        Ok(epochs(storage, self.partition)?.into_iter().max() == Some(self.epoch))
    }

    /// The prefix under which this owner writes Parquet files.
    pub fn history(&self) -> Path {
        format!("history/{:04}/{:010}", self.partition, self.epoch).into()
    }

    fn path(&self) -> Path {
        format!("epochs/{:04}/{:010}", self.partition, self.epoch).into()
    }
}

fn epochs(storage: &Storage, partition: usize) -> Result<Vec<u64>> {
    let listed = storage.list(&format!("epochs/{partition:04}").into())?;
    Ok(listed.iter().filter_map(|object| object.location.filename()?.parse().ok()).collect())
}
