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
        let clusters: Vec<&Cluster> = self.clusters.values().map(|(_, cluster)| cluster).collect();
        let state = (VERSION, self.settings.step_seconds, self.manifest.hash(), &self.progress, &self.stats, clusters);
        postcard::to_stdvec(&state).expect("engine state has known lengths")
    }

    /// Under another manifest, signals whose definition is unchanged keep their history.
    pub fn restore(manifest: Arc<Manifest>, settings: Settings, bytes: &[u8]) -> Result<Self, CheckpointError> {
        type State<'a> = (i64, &'a str, BTreeMap<Feed, Millis>, Stats, Vec<Cluster>);
        let (version, rest) = postcard::take_from_bytes::<u32>(bytes)?;
        if version > VERSION {
            return Err(CheckpointError::Newer(version));
        }
        let (step, hash, progress, stats, clusters): State = postcard::from_bytes(rest)?;
        if step != settings.step_seconds {
            return Err(CheckpointError::OtherStep { stored: step, set: settings.step_seconds });
        }
        let revive = |mut cluster: Cluster| {
            if hash != manifest.hash() {
                cluster.adopt(&manifest);
            }
            (cluster.id.clone(), (Profile::new(&cluster.id, &manifest, &settings), cluster))
        };
        let clusters = clusters.into_iter().map(revive).collect();
        Ok(Self { manifest, settings, clusters, progress, stats })
    }
}
