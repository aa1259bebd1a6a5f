//! The state folder: its lock and its checkpoints.
//!
//! A checkpoint file is `SIGTAGCP`, a version byte, the CRC-32 of the rest, and a postcard-encoded [`Stored`].

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use sigtag_tagger::Engine;

use crate::config::Config;

const MAGIC: &[u8; 8] = b"SIGTAGCP";
const VERSION: u8 = 1;
const CURRENT: &str = "checkpoint";
const PREVIOUS: &str = "checkpoint.previous";

/// The engines' state, and how far into the journal it reaches.
pub struct Checkpoint<E = Vec<u8>> {
    /// The journal topic. `None` for the journal in the state folder.
    pub topic: Option<String>,
    /// For each journal partition, its engine and the first offset or segment that the engine has not seen.
    pub partitions: Vec<(E, i64)>,
}

/// What stands before the engines' bytes, which follow in order so that they need not be copied.
#[derive(Serialize, Deserialize)]
struct Stored {
    topic: Option<String>,
    lengths_and_positions: Vec<(usize, i64)>,
}

#[derive(Debug, thiserror::Error)]
enum Unreadable {
    #[error("it is damaged")]
    Damaged,
    #[error("it has format version {0}, and this sigtag reads version {VERSION}: run the sigtag that wrote it")]
    Version(u8),
}

/// A state folder that this process alone may use.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let shown = path.display();
        ensure!(!shown.to_string().contains("://"), "--state takes a folder: object stores are not supported yet");
        let lock =
            DirBuilder::new().recursive(true).mode(0o700).create(path).and_then(|()| File::create(path.join("lock")));
        let lock = lock.with_context(|| format!("cannot write to {shown}; choose another folder with --state"))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.to_owned(), _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                bail!("another sigtag is using {shown}: stop it, or choose another --state")
            }
            Err(TryLockError::Error(error)) => Err(error).context(format!("cannot lock {shown}")),
        }
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join("journal")
    }

    /// The newest checkpoint that is whole, or `None` in a new folder. `topic` is the journal now in use.
    pub fn load(&self, config: &Config, topic: Option<&str>) -> Result<Option<Checkpoint<Engine>>> {
        let shown = self.path.display();
        let wrong_journal = |stored: Option<&str>| {
            let journal =
                stored.map_or("its own journal, without --brokers".into(), |topic| format!("the topic {topic}"));
            format!("{shown} belongs to a daemon that ran on {journal}: run it that way, or choose another --state")
        };
        ensure!(topic.is_none() || !self.journal().exists(), wrong_journal(None));
        let mut damaged = false;
        for name in [CURRENT, PREVIOUS] {
            let path = self.path.join(name);
            let bytes = match fs::read(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
            };
            let checkpoint = match decode(&bytes) {
                Err(Unreadable::Damaged) => {
                    tracing::error!(file = %path.display(), "the checkpoint is damaged; trying the one before it");
                    damaged = true;
                    continue;
                }
                checkpoint => checkpoint.with_context(|| format!("cannot use {}", path.display()))?,
            };
            ensure!(checkpoint.topic.as_deref() == topic, wrong_journal(checkpoint.topic.as_deref()));
            let mut partitions = Vec::new();
            for (bytes, position) in checkpoint.partitions {
                let engine = Engine::restore(config.manifest.clone(), config.settings.clone(), bytes)
                    .with_context(|| format!("cannot use {}", path.display()))?;
                partitions.push((engine, position));
            }
            if damaged {
                // Otherwise the next checkpoint would push it over the only good one.
                fs::rename(self.path.join(CURRENT), self.path.join("checkpoint.damaged"))?;
            }
            return Ok(Some(Checkpoint { topic: checkpoint.topic, partitions }));
        }
        ensure!(
            !damaged,
            "no checkpoint in {shown} is whole: restore a backup, or move the folder away to start afresh"
        );
        Ok(None)
    }

    /// Replaces the checkpoint at once and durably. The one that it replaces stays as a fallback.
    pub fn store(&self, checkpoint: &Checkpoint) -> io::Result<()> {
        let lengths_and_positions = checkpoint.partitions.iter().map(|(bytes, position)| (bytes.len(), *position));
        let stored = Stored { topic: checkpoint.topic.clone(), lengths_and_positions: lengths_and_positions.collect() };
        let stored = postcard::to_stdvec(&stored).map_err(io::Error::other)?;
        let parts = || std::iter::once(&stored).chain(checkpoint.partitions.iter().map(|(bytes, _)| bytes));
        let mut checksum = crc32fast::Hasher::new();
        parts().for_each(|part| checksum.update(part));

        let draft = self.path.join("checkpoint.draft");
        let written = File::create(&draft).and_then(|mut file| {
            file.write_all(&[&MAGIC[..], &[VERSION], &checksum.finalize().to_le_bytes()].concat())?;
            parts().try_for_each(|part| file.write_all(part))?;
            file.sync_all()
        });
        if written.is_err() {
            // On a full disk the journal needs the room more.
            fs::remove_file(&draft).ok();
            return written;
        }
        match fs::rename(self.path.join(CURRENT), self.path.join(PREVIOUS)) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => fs::rename(draft, self.path.join(CURRENT))?,
        }
        File::open(&self.path)?.sync_all()
    }
}

fn decode(bytes: &[u8]) -> Result<Checkpoint<&[u8]>, Unreadable> {
    let (&[version, checksum @ ..], body) =
        bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk::<5>).ok_or(Unreadable::Damaged)?;
    if version != VERSION {
        return Err(Unreadable::Version(version));
    }
    if crc32fast::hash(body) != u32::from_le_bytes(checksum) {
        return Err(Unreadable::Damaged);
    }
    let (stored, mut engines) = postcard::take_from_bytes::<Stored>(body).map_err(|_| Unreadable::Damaged)?;
    let partitions =
        stored.lengths_and_positions.iter().map(|&(length, position)| Some((engines.split_off(..length)?, position)));
    Ok(Checkpoint { partitions: partitions.collect::<Option<_>>().ok_or(Unreadable::Damaged)?, topic: stored.topic })
}

/// Writes `engine` as the state from which `sigtag run --state` goes on. A daemon's folder is never overwritten.
pub fn save(path: &Path, engine: &Engine) -> Result<()> {
    let folder = Folder::open(path)?;
    let replaceable = match fs::read(path.join(CURRENT)) {
        Ok(bytes) => decode(&bytes).is_ok_and(|checkpoint| checkpoint.topic.is_none()),
        Err(error) => error.kind() == ErrorKind::NotFound,
    };
    ensure!(
        replaceable && !folder.journal().exists(),
        "{} holds a daemon's state: choose another --state",
        path.display()
    );
    let checkpoint = Checkpoint { topic: None, partitions: vec![(engine.checkpoint(), 0)] };
    folder.store(&checkpoint).with_context(|| format!("cannot write a checkpoint to {}", path.display()))
}
