//! The engine's whole state as bytes. Whoever stores them adds a checksum.
//!
//! State is MessagePack with named fields, so a later release can add one with `#[serde(default)]`, or drop one,
//! and still read it. Only the bulk, which is marked [`crate::packed`], is positional.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::journal::Feed;

use crate::cluster::Cluster;
use crate::engine::{Engine, Stats};
use crate::manifest::Manifest;
use crate::settings::{Profile, Settings};

/// After a release, a change to a packed type or to a field's meaning needs a new version and a migration.
const VERSION: u8 = 1;

#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    #[error("the checkpoint has format version {0}, and this sigtag reads up to {VERSION}: use a newer sigtag")]
    Newer(u8),
    #[error("the checkpoint is damaged: {0}")]
    Damaged(Box<dyn std::error::Error + Send + Sync>),
    #[error("the stored history has steps of {stored} s, not {set} s: set the step back, or use a new state folder")]
    OtherStep { stored: i64, set: i64 },
}

#[derive(Serialize, Deserialize)]
struct Head {
    step_seconds: i64,
    manifest: String,
    progress: BTreeMap<Feed, Millis>,
    stats: Stats,
}

/// Appends `value` behind its length.
fn put(part: &mut Vec<u8>, value: &impl Serialize) {
    let start = part.len() + size_of::<u64>();
    part.resize(start, 0);
    rmp_serde::encode::write_named(part, value).expect("engine state has known lengths");
    let length = (part.len() - start) as u64;
    part[start - size_of::<u64>()..start].copy_from_slice(&length.to_le_bytes());
}

fn take<T: DeserializeOwned>(rest: &mut &[u8]) -> Result<T, CheckpointError> {
    let framed = rest
        .split_first_chunk()
        .and_then(|(length, after)| after.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?));
    let own;
    (own, *rest) = framed.ok_or_else(cut_short)?;
    rmp_serde::from_slice(own).map_err(|error| CheckpointError::Damaged(error.into()))
}

fn cut_short() -> CheckpointError {
    CheckpointError::Damaged("it is cut short".into())
}

impl Engine {
    pub fn checkpoint(&self) -> Vec<u8> {
        self.checkpoint_part(&mut 0, usize::MAX)
    }

    /// The checkpoint of an engine that holds only some of the clusters: those from number `next` on, until there are
    /// `bytes` of them. `next` moves past them. A large engine is stored in parts so that it is never copied whole.
    pub fn checkpoint_part(&self, next: &mut usize, bytes: usize) -> Vec<u8> {
        let head = Head {
            step_seconds: self.settings.step_seconds,
            manifest: self.manifest.hash().into(),
            progress: self.progress.clone(),
            stats: self.stats.clone(),
        };
        let mut part = vec![VERSION];
        put(&mut part, &head);
        let enough = part.len().saturating_add(bytes);
        for (_, cluster) in self.clusters.values().skip(*next) {
            if part.len() >= enough {
                break;
            }
            put(&mut part, cluster);
            *next += 1;
        }
        part
    }

    /// Under another manifest, signals whose definition is unchanged keep their history.
    pub fn restore(manifest: Arc<Manifest>, settings: Settings, bytes: &[u8]) -> Result<Self, CheckpointError> {
        let (&version, mut rest) = bytes.split_first().ok_or_else(cut_short)?;
        if version > VERSION {
            return Err(CheckpointError::Newer(version));
        }
        let Head { step_seconds: step, manifest: hash, progress, stats } = take(&mut rest)?;
        if step != settings.step_seconds {
            return Err(CheckpointError::OtherStep { stored: step, set: settings.step_seconds });
        }
        let mut clusters = BTreeMap::new();
        while !rest.is_empty() {
            let mut cluster: Cluster = take(&mut rest)?;
            if hash != manifest.hash() {
                cluster.adopt(&manifest);
            }
            clusters.insert(cluster.id.clone(), (Profile::new(&cluster.id, &manifest, &settings), cluster));
        }
        Ok(Self { manifest, settings, clusters, progress, stats })
    }

    /// Adds the clusters that were restored from another part of the same checkpoint.
    pub fn join(&mut self, part: Self) {
        self.clusters.extend(part.clusters);
    }

    /// Makes the cluster's next report follow `sequence`, which an engine that saw more of the journal has used.
    pub fn number_reports_after(&mut self, cluster: &str, sequence: u64) {
        let new = || (Profile::new(cluster, &self.manifest, &self.settings), Cluster::new(cluster, &self.manifest));
        let (_, cluster) = self.clusters.entry(cluster.to_owned()).or_insert_with(new);
        cluster.publisher.sequence = cluster.publisher.sequence.max(sequence);
    }

    pub fn cluster_ids(&self) -> impl Iterator<Item = &String> {
        self.clusters.keys()
    }

    pub fn cluster_count(&self) -> usize {
        self.clusters.len()
    }
}
