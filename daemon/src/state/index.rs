//! A checkpoint's stored form: numbered parts that hold the engine, and an index that is written after them.
//!
//! A part is Snappy around the engine's own encoding. The index is a line `SIGTAGCP <version> <CRC-32 of the rest>`
//! and then JSON.

use anyhow::{Context, Result, bail};
use object_store::path::Path;
use serde::{Deserialize, Serialize};
use sigtag_proto::{Millis, Timestamp};
use sigtag_tagger::{CheckpointError, Engine};

use crate::history::Catalog;
use crate::storage::Storage;

const MAGIC: &str = "SIGTAGCP";
const VERSION: u32 = 2;
/// The number of a checkpoint before which there was only the journal. A checkpoint with any other number, finished
/// or not, shows that there has been state which the journal may no longer rebuild.
pub(super) const FIRST: u64 = 1;

#[derive(Debug, thiserror::Error)]
#[error("{0} is damaged")]
pub(super) struct Damaged(Path);

/// A later epoch's checkpoints count as newer, whatever an earlier owner goes on to write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CheckpointId {
    pub partition: usize,
    pub epoch: u64,
    /// From 1, and on through the epochs.
    pub number: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Index {
    /// The first journal offset or segment that the engine has not seen.
    pub position: i64,
    /// On Kafka, a time by which offset 0 was written. It tells the topic from a later one of the same name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub began_by: Option<Millis>,
    pub written_at: Timestamp,
    /// The CRC-32 of each part. The first part holds no cluster.
    pub parts: Vec<u32>,
    #[serde(default)]
    pub history: Catalog,
}

impl CheckpointId {
    /// Newest first, finished or not.
    pub fn all(storage: &Storage, partition: usize) -> Result<Vec<Self>> {
        let parse = |folder: String| {
            let (epoch, number) = folder.split_once('-')?;
            Some(Self { partition, epoch: epoch.parse().ok()?, number: number.parse().ok()? })
        };
        let folders = storage.folders(&format!("checkpoints/{partition:04}").into())?;
        let mut ids: Vec<_> = folders.into_iter().filter_map(parse).collect();
        ids.sort_by(|left, right| right.cmp(left));
        Ok(ids)
    }

    pub fn folder(self) -> Path {
        format!("checkpoints/{:04}/{:010}-{:010}", self.partition, self.epoch, self.number).into()
    }

    fn index_path(self) -> Path {
        format!("{}/index", self.folder()).into()
    }

    fn part_path(self, number: usize) -> Path {
        format!("{}/{number:05}.part", self.folder()).into()
    }

    pub fn write_part(self, storage: &Storage, index: &mut Index, plain: Vec<u8>) -> Result<()> {
        let bytes = snap::raw::Encoder::new().compress_vec(&plain)?;
        drop(plain);
        index.parts.push(crc32fast::hash(&bytes));
        storage.put(&self.part_path(index.parts.len() - 1), bytes)
    }

    /// The result has the manifest and the settings of `like`.
    pub fn read_part(self, storage: &Storage, index: &Index, number: usize, like: &Engine) -> Result<Engine> {
        let path = self.part_path(number);
        let whole = storage.get(&path)?.filter(|bytes| Some(&crc32fast::hash(bytes)) == index.parts.get(number));
        let plain = whole.and_then(|bytes| snap::raw::Decoder::new().decompress_vec(&bytes).ok());
        let plain = plain.ok_or_else(|| Damaged(path.clone()))?;
        match sigtag_upgrade::restore(like.manifest().clone(), like.settings().clone(), &plain) {
            // The checksum holds, so these are the bytes that were written, and an older checkpoint is no better.
            Err(CheckpointError::Damaged(_)) => bail!("{path} is from another build of sigtag: run that one"),
            engine => engine.with_context(|| format!("cannot use {path}")),
        }
    }

    pub fn write_index(self, storage: &Storage, index: &Index) -> Result<()> {
        let json = serde_json::to_string(index)? + "\n";
        let text = format!("{MAGIC} {VERSION} {:08x}\n{json}", crc32fast::hash(json.as_bytes()));
        storage.put(&self.index_path(), text.into_bytes())
    }

    /// `None` if the checkpoint was never finished.
    pub fn read_index(self, storage: &Storage) -> Result<Option<Index>> {
        let path = self.index_path();
        let Some(bytes) = storage.get(&path)? else { return Ok(None) };
        let text = String::from_utf8_lossy(&bytes);
        let (head, json) = text.split_once('\n').unwrap_or_default();
        let [MAGIC, version, checksum] = head.split(' ').collect::<Vec<_>>()[..] else { bail!(Damaged(path)) };
        match version.parse::<u32>() {
            Ok(..=VERSION) if checksum == format!("{:08x}", crc32fast::hash(json.as_bytes())) => {
                serde_json::from_str(json).with_context(|| format!("cannot use {path}"))
            }
            Ok(version) if version > VERSION => {
                bail!("{path} has format version {version}, and this sigtag reads up to {VERSION}: use a newer sigtag")
            }
            _ => bail!(Damaged(path)),
        }
    }

    /// The index goes first, so that what an interruption leaves is unfinished rather than damaged.
    pub fn remove(self, storage: &Storage) -> Result<()> {
        storage.delete(&self.index_path())?;
        storage.delete_below(&self.folder())
    }
}
