//! The engine's whole state as bytes. Whoever stores them adds a checksum.

use std::collections::BTreeMap;
use std::sync::Arc;

use sigtag_proto::Millis;
use sigtag_proto::journal::Feed;

use crate::cluster::Cluster;
use crate::engine::{Engine, Stats};
use crate::manifest::Manifest;
use crate::settings::{Profile, Settings};

/// The encoding is positional: after a release, any change to a stored type needs a new version and a migration.
const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    #[error("the checkpoint has format version {0}, and this sigtag reads up to {VERSION}: use a newer sigtag")]
    Newer(u32),
    #[error("the checkpoint is damaged: {0}")]
    Damaged(#[from] postcard::Error),
    #[error("the stored history has steps of {stored} s, not {set} s: set the step back, or use a new state folder")]
    OtherStep { stored: i64, set: i64 },
}

impl Engine {
    pub fn checkpoint(&self) -> Vec<u8> {
        self.checkpoint_part(&mut 0, usize::MAX)
    }

    /// The checkpoint of an engine that holds only some of the clusters: those from number `next` on, until there are
    /// `bytes` of them. `next` moves past them. A large engine is stored in parts so that it is never copied whole.
    pub fn checkpoint_part(&self, next: &mut usize, bytes: usize) -> Vec<u8> {
        const PLAIN: &str = "engine state has known lengths";
        let head = (VERSION, self.settings.step_seconds, self.manifest.hash(), &self.progress, &self.stats);
        let mut part = postcard::to_stdvec(&head).expect(PLAIN);
        let enough = part.len().saturating_add(bytes);
        for (_, cluster) in self.clusters.values().skip(*next) {
            if part.len() >= enough {
                break;
            }
            part = postcard::to_extend(cluster, part).expect(PLAIN);
            *next += 1;
        }
        part
    }

    /// Under another manifest, signals whose definition is unchanged keep their history.
    pub fn restore(manifest: Arc<Manifest>, settings: Settings, bytes: &[u8]) -> Result<Self, CheckpointError> {
        type Head<'a> = (i64, &'a str, BTreeMap<Feed, Millis>, Stats);
        let (version, rest) = postcard::take_from_bytes::<u32>(bytes)?;
        if version > VERSION {
            return Err(CheckpointError::Newer(version));
        }
        let ((step, hash, progress, stats), mut rest): (Head, _) = postcard::take_from_bytes(rest)?;
        if step != settings.step_seconds {
            return Err(CheckpointError::OtherStep { stored: step, set: settings.step_seconds });
        }
        let mut clusters = BTreeMap::new();
        while !rest.is_empty() {
            let mut cluster: Cluster;
            (cluster, rest) = postcard::take_from_bytes(rest)?;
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

    pub fn cluster_count(&self) -> usize {
        self.clusters.len()
    }
}
