//! The object store behind `--state`, with blocking and durable calls, and the record of what it belongs to.

mod claim;
mod s3;

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use futures::TryStreamExt;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use tokio::runtime::Runtime;

pub use self::claim::Claim;
pub use self::s3::S3;
use crate::clock;
use crate::usage::Usage;

const VERSION: u64 = 1;
const IDENTITY: &str = "store.json";

/// Drives the S3 connections, so that a busy HTTP or SQL thread cannot make a checkpoint time out.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("store").enable_all().build().expect("a thread can be started")
});

/// Written once, by the first daemon.
#[derive(Serialize, Deserialize)]
pub struct Identity {
    version: u64,
    pub created_at: Millis,
    /// The journal topic. `None` for the journal in the state folder.
    topic: Option<String>,
    pub partitions: usize,
}

/// A store that may still be empty, and so have no partition count.
pub struct Place {
    /// The root of the state.
    pub objects: Arc<dyn ObjectStore>,
    shown: String,
    /// With the lock that is held on it.
    folder: Option<(PathBuf, File)>,
    topic: Option<String>,
}

impl Place {
    /// `topic` is the journal now in use. Replicas on one topic may share a folder; an embedded daemon has it alone.
    pub fn open(state: &std::path::Path, s3: &S3, topic: Option<&str>) -> Result<Self> {
        let shown = state.display().to_string();
        let (objects, folder): (Arc<dyn ObjectStore>, _) = match shown.split_once("://") {
            None => {
                let lock = lock(state, topic.is_some())?;
                (Arc::new(LocalFileSystem::new_with_prefix(state)?), Some((state.to_owned(), lock)))
            }
            Some((scheme, rest)) => {
                let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                let is_name = bucket.chars().all(|own| own.is_ascii_alphanumeric() || "-._".contains(own));
                // Not shown, since a URL of another shape may hold a secret.
                let prefix = Path::parse(prefix).ok().filter(|_| scheme == "s3" && is_name && !bucket.is_empty());
                let prefix = prefix.ok_or(Usage("--state takes a folder or s3://BUCKET/PREFIX".into()))?;
                let needs_brokers = "without --brokers the journal is in the state, so --state must be a folder";
                ensure!(topic.is_some(), Usage(needs_brokers.into()));
                (Arc::new(PrefixStore::new(s3.client(bucket, RUNTIME.handle().clone())?, prefix)), None)
            }
        };
        let place = Self { objects, shown, folder, topic: topic.map(String::from) };
        place.identity()?;
        Ok(place)
    }

    /// The journal's partition count, unless the store is new.
    pub fn recorded_partitions(&self) -> Result<Option<usize>> {
        Ok(self.identity()?.map(|identity| identity.partitions))
    }

    /// Records `partitions` in a new store. If another replica was first, its count holds.
    pub fn identify(&self, partitions: usize) -> Result<Identity> {
        if self.identity()?.is_none() {
            let new = Identity { version: VERSION, created_at: clock::now(), topic: self.topic.clone(), partitions };
            let created = self.create(&IDENTITY.into(), serde_json::to_vec(&new)?);
            created.with_context(|| format!("cannot write to {self}: check the rights, or choose another --state"))?;
        }
        self.identity()?.with_context(|| format!("{self} does not return what was just written"))
    }

    fn identity(&self) -> Result<Option<Identity>> {
        let Some(bytes) = self.get(&IDENTITY.into()).with_context(|| format!("cannot read {self}"))? else {
            return Ok(None);
        };
        let json: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if let Some(version) = json["version"].as_u64().filter(|&version| version > VERSION) {
            bail!("{self} has format version {version}, and this sigtag reads up to {VERSION}: use a newer sigtag");
        }
        let identity = serde_json::from_value(json).ok().filter(|identity: &Identity| identity.partitions > 0);
        let identity = identity.with_context(|| format!("{self}/{IDENTITY} is damaged: restore it from a backup"))?;
        if identity.topic != self.topic {
            let journal =
                identity.topic.map_or("its own journal, without --brokers".into(), |name| format!("the topic {name}"));
            bail!("{self} belongs to a daemon that ran on {journal}: run it that way, or choose another --state");
        }
        Ok(Some(identity))
    }

    /// Where the embedded journal is.
    pub fn journal(&self) -> Option<PathBuf> {
        self.folder.as_ref().map(|(root, _)| root.join("journal"))
    }

    /// Runs a request on `objects` to its end. Not for a thread that runs async tasks.
    pub fn block_on<T>(&self, request: impl Future<Output = T>) -> T {
        RUNTIME.block_on(request)
    }

    /// Returns once the object would survive a power cut.
    pub fn put(&self, path: &Path, bytes: Vec<u8>) -> Result<()> {
        self.block_on(self.objects.put(path, bytes.into()))?;
        self.sync(path)
    }

    /// As [`Self::put`], but only where there is no object yet. Says whether it was so.
    pub fn create(&self, path: &Path, bytes: Vec<u8>) -> Result<bool> {
        match self.block_on(self.objects.put_opts(path, bytes.into(), PutMode::Create.into())) {
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            outcome => outcome.map_err(Into::into).and_then(|_| self.sync(path)).map(|()| true),
        }
    }

    /// `object_store` leaves a folder's files, and the names that lead to them, in the page cache.
    fn sync(&self, path: &Path) -> Result<()> {
        let Some((root, _)) = &self.folder else { return Ok(()) };
        for own in root.join(path.as_ref()).ancestors().take(path.parts().count() + 1) {
            File::open(own)
                .and_then(|file| file.sync_all())
                .with_context(|| format!("cannot sync {}", own.display()))?;
        }
        Ok(())
    }

    pub fn get(&self, path: &Path) -> Result<Option<Bytes>> {
        match self.block_on(async { self.objects.get(path).await?.bytes().await }) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            bytes => Ok(Some(bytes?)),
        }
    }

    /// Every object below `prefix`, in no order.
    pub fn list(&self, prefix: &Path) -> Result<Vec<ObjectMeta>> {
        Ok(self.block_on(self.objects.list(Some(prefix)).try_collect())?)
    }

    /// The names of the folders right below `prefix`.
    pub fn folders(&self, prefix: &Path) -> Result<Vec<String>> {
        let listed = self.block_on(self.objects.list_with_delimiter(Some(prefix)))?;
        Ok(listed.common_prefixes.iter().filter_map(|path| path.filename().map(String::from)).collect())
    }

    pub fn delete(&self, path: &Path) -> Result<()> {
        match self.block_on(self.objects.delete(path)) {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            outcome => Ok(outcome?),
        }
    }

    /// In a folder this also removes the drafts that a crash left, which `object_store` does not list.
    pub fn delete_below(&self, prefix: &Path) -> Result<()> {
        let Some((root, _)) = &self.folder else {
            return self.list(prefix)?.iter().try_for_each(|object| self.delete(&object.location));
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

impl std::fmt::Display for Place {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.shown.trim_end_matches('/'))
    }
}
