//! The engine's whole state as bytes. Whoever stores them adds a checksum.
//!
//! After the version's byte come frames, each a length and MessagePack with named fields: a head, and then for each
//! cluster its input and its state. So a later release can add a field with `#[serde(default)]`, or drop one, and
//! still read it. Only the bulk, which is marked [`crate::packed`], is positional.

use std::collections::HashMap;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sigtag_proto::Gap;

use self::CheckpointError::Damaged;
use crate::cluster::Progress;
use crate::engine::Engine;
use crate::manifest::Manifest;
use crate::settings::Settings;
use crate::snapshot::ClusterState;
use crate::stats::Stats;

/// After a release, a change to a packed type or to a field's meaning needs a new version, and an upgrade from the old
/// one in `sigtag-upgrade`.
pub const CHECKPOINT_VERSION: u8 = 2;

const CUT_SHORT: &str = "it is cut short";

type Damage = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum CheckpointError {
    #[error(
        "the checkpoint has format version {0}, and this sigtag reads up to {CHECKPOINT_VERSION}: use a newer sigtag"
    )]
    Newer(u8),
    #[error("the checkpoint is damaged: {0}")]
    Damaged(Damage),
    #[error("the stored history has steps of {stored} s, not {set} s: set the step back, or use a new state folder")]
    OtherStep { stored: i64, set: i64 },
}

#[derive(Serialize, Deserialize)]
struct Head {
    step_seconds: i64,
    manifest: String,
    progress: Progress,
    #[serde(default)]
    last_gap: Option<Gap>,
    stats: Stats,
}

pub fn put_frame(part: &mut Vec<u8>, value: &impl Serialize) {
    let start = part.len() + size_of::<u64>();
    part.resize(start, 0);
    rmp_serde::encode::write_named(part, value).expect("engine state has known lengths");
    let length = (part.len() - start) as u64;
    part[start - size_of::<u64>()..start].copy_from_slice(&length.to_le_bytes());
}

pub fn take_frame<T: DeserializeOwned>(rest: &mut &[u8]) -> Result<T, Damage> {
    let length = rest.split_off(..size_of::<u64>()).ok_or(CUT_SHORT)?;
    let frame = rest.split_off(..u64::from_le_bytes(length.try_into()?).try_into()?).ok_or(CUT_SHORT)?;
    Ok(rmp_serde::from_slice(frame)?)
}

impl Engine {
    pub fn checkpoint(&self) -> Vec<u8> {
        self.checkpoint_part(&mut 0, usize::MAX)
    }

    /// The checkpoint of an engine that holds only some of the clusters: those from number `next` on, until there are
    /// `bytes` of them. `next` moves past them. A large engine is stored in parts so that it is never copied whole.
    pub fn checkpoint_part(&self, next: &mut usize, bytes: usize) -> Vec<u8> {
        let head = Head {
            step_seconds: self.settings().step_seconds,
            manifest: self.manifest().hash().into(),
            progress: self.progress.clone(),
            last_gap: self.last_gap.clone(),
            stats: self.stats.clone(),
        };
        let mut part = vec![CHECKPOINT_VERSION];
        put_frame(&mut part, &head);
        let enough = part.len().saturating_add(bytes);
        for cluster in self.clusters.values().skip(*next) {
            if part.len() >= enough {
                break;
            }
            put_frame(&mut part, &cluster.input);
            put_frame(&mut part, &cluster.judged.state);
            *next += 1;
        }
        part
    }

    /// Reads the present version. `sigtag_upgrade::restore` reads every released one.
    ///
    /// Under another manifest, signals whose meaning is unchanged keep their history. `former_keys` gives the present
    /// history key for each that an earlier release used.
    pub fn restore(
        manifest: Arc<Manifest>,
        settings: Settings,
        bytes: &[u8],
        former_keys: &HashMap<u64, u64>,
    ) -> Result<Self, CheckpointError> {
        let (&version, mut rest) = bytes.split_first().ok_or_else(|| Damaged(CUT_SHORT.into()))?;
        if version > CHECKPOINT_VERSION {
            return Err(CheckpointError::Newer(version));
        }
        let head: Head = take_frame(&mut rest).map_err(Damaged)?;
        if head.step_seconds != settings.step_seconds {
            return Err(CheckpointError::OtherStep { stored: head.step_seconds, set: settings.step_seconds });
        }
        let has_other_manifest = head.manifest != manifest.hash();
        let mut engine = Self::new(manifest, settings);
        (engine.progress, engine.last_gap, engine.stats) = (head.progress, head.last_gap, head.stats);
        while !rest.is_empty() {
            let input = take_frame(&mut rest).map_err(Damaged)?;
            let state: ClusterState = take_frame(&mut rest).map_err(Damaged)?;
            let cluster = engine.cluster_mut(&state.id);
            (cluster.input, cluster.judged.state) = (input, state);
            if has_other_manifest {
                cluster.adopt_manifest(former_keys);
            }
        }
        Ok(engine)
    }
}
