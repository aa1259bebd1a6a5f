//! The folder or bucket behind `--state`, with blocking and durable calls. No thread that runs async tasks may call.

mod claim;
mod identity;
mod s3;

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use futures::TryStreamExt;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use tokio::runtime::Runtime;

pub use self::claim::Claim;
pub use self::identity::Identity;
pub use self::s3::S3Config;
use crate::usage::Usage;

/// Drives the S3 connections, so that a busy HTTP or SQL thread cannot make a checkpoint time out.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("store").enable_all().build().expect("a thread can be started")
});

/// Where objects are kept. It may still be empty; [`SavedState`](crate::state::SavedState) is what it holds.
pub struct Storage {
    /// The root of the state.
    objects: Arc<dyn ObjectStore>,
    shown: String,
    /// With the lock that is held on it.
    folder: Option<(PathBuf, File)>,
    /// The journal topic now in use.
    topic: Option<String>,
}

impl Storage {
    /// `topic` is the journal now in use. Replicas on one topic may share a folder; an embedded daemon has it alone.
    pub fn open(state: &std::path::Path, s3: &S3Config, topic: Option<&str>) -> Result<Self> {
        let shown = state.display().to_string();
        let (objects, folder): (Arc<dyn ObjectStore>, _) = match shown.split_once("://") {
            None => {
                let lock = lock(state, topic.is_some())?;
                (Arc::new(LocalFileSystem::new_with_prefix(state)?), Some((state.to_owned(), lock)))
            }
            Some((scheme, rest)) => {
                let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                let has_bucket = !bucket.is_empty()
                    && bucket.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter));
                let ("s3", true, Ok(prefix)) = (scheme, has_bucket, Path::parse(prefix)) else {
                    // The URL is not shown, since one of another shape may hold a secret.
                    bail!(Usage("--state takes a folder or s3://BUCKET/PREFIX".into()));
                };
                let needs_brokers = "without --brokers the journal is in the state, so --state must be a folder";
                ensure!(topic.is_some(), Usage(needs_brokers.into()));
                (Arc::new(PrefixStore::new(s3.client(bucket, RUNTIME.handle().clone())?, prefix)), None)
            }
        };
        let storage = Self { objects, shown, folder, topic: topic.map(String::from) };
        storage.identity()?;
        Ok(storage)
    }

    /// Where the embedded journal is.
    pub fn journal(&self) -> Option<PathBuf> {
        self.folder.as_ref().map(|(root, _)| root.join("journal"))
    }

    /// Returns once the object would survive a power cut.
    pub fn put(&self, path: &Path, bytes: Vec<u8>) -> Result<()> {
        RUNTIME.block_on(self.objects.put(path, bytes.into()))?;
        self.sync(path)
    }

    /// As [`Self::put`], but only where there is no object yet. Says whether it was so.
    pub fn create(&self, path: &Path, bytes: Vec<u8>) -> Result<bool> {
        match RUNTIME.block_on(self.objects.put_opts(path, bytes.into(), PutMode::Create.into())) {
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            outcome => outcome.map_err(Into::into).and_then(|_| self.sync(path)).map(|()| true),
        }
    }

    /// As [`Self::put`], for an object that exists. A power cut leaves the old content or the new.
    fn replace(&self, path: &Path, bytes: Vec<u8>) -> Result<()> {
        let Some((root, _)) = &self.folder else { return self.put(path, bytes) };
        // `object_store` would rename its draft before the content is on disk.
        let mut draft = tempfile::NamedTempFile::new_in(root)?;
        draft.write_all(&bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(root.join(path.as_ref()))?;
        self.sync(path)
    }

    /// `object_store` leaves a folder's files, and the names that lead to them, in the page cache.
    fn sync(&self, path: &Path) -> Result<()> {
        let Some((root, _)) = &self.folder else { return Ok(()) };
        for name in root.join(path.as_ref()).ancestors().take(path.parts().count() + 1) {
            let synced = File::open(name).and_then(|file| file.sync_all());
            synced.with_context(|| format!("cannot sync {}", name.display()))?;
        }
        Ok(())
    }

    pub fn get(&self, path: &Path) -> Result<Option<Bytes>> {
        match RUNTIME.block_on(async { self.objects.get(path).await?.bytes().await }) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            bytes => Ok(Some(bytes?)),
        }
    }

    /// Every object below `prefix`, in no order.
    pub fn list(&self, prefix: &Path) -> Result<Vec<Path>> {
        Ok(RUNTIME.block_on(self.objects.list(Some(prefix)).map_ok(|object| object.location).try_collect())?)
    }

    /// The names of the folders right below `prefix`.
    pub fn folders(&self, prefix: &Path) -> Result<Vec<String>> {
        let listed = RUNTIME.block_on(self.objects.list_with_delimiter(Some(prefix)))?;
        Ok(listed.common_prefixes.iter().filter_map(|path| path.filename().map(String::from)).collect())
    }

    pub fn delete(&self, path: &Path) -> Result<()> {
        match RUNTIME.block_on(self.objects.delete(path)) {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            outcome => Ok(outcome?),
        }
    }

    /// In a folder this also removes the drafts that a crash left, which `object_store` does not list.
    pub fn delete_below(&self, prefix: &Path) -> Result<()> {
        let Some((root, _)) = &self.folder else {
            return self.list(prefix)?.iter().try_for_each(|path| self.delete(path));
        };
        match fs::remove_dir_all(root.join(prefix.as_ref())) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => Ok(outcome?),
        }
    }
}

fn lock(folder: &std::path::Path, is_shared: bool) -> Result<File> {
    let shown = folder.display();
    let lock = DirBuilder::new().recursive(true).mode(0o700).create(folder).and_then(|()| File::open(folder));
    let lock = lock.with_context(|| format!("cannot write to {shown}; choose another folder with --state"))?;
    match if is_shared { lock.try_lock_shared() } else { lock.try_lock() } {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => bail!("another sigtag is using {shown}: stop it, or choose another --state"),
        Err(TryLockError::Error(error)) => Err(error).context(format!("cannot lock {shown}")),
    }
}

impl std::fmt::Display for Storage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.shown.trim_end_matches('/'))
    }
}
