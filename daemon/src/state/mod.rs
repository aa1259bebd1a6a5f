//! What outlives the process: checkpoints and history, in a folder or in S3. docs/reference/state.md describes the layout.

mod checkpoint;
mod index;
mod store;

use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use sigtag_tagger::Engine;

pub use self::checkpoint::{Checkpoints, Loaded, Superseded};
pub use self::store::Store;
use crate::store::{Place, S3};

/// Writes `engine` as the state from which `sigtag run --state` goes on. A daemon's folder is never overwritten.
pub fn save(folder: &std::path::Path, engine: Engine) -> Result<()> {
    let place = Place::open(folder, &S3::default(), None)?;
    let shown = folder.display();
    ensure!(!place.journal().is_some_and(|own| own.exists()), "{shown} holds a daemon's state: choose another --state");
    let mut checkpoints = Checkpoints::replacing(place.settle(1)?.into(), 0)?;
    let written = checkpoints.write(&Mutex::new(engine), 0, || ());
    written.map(drop).with_context(|| format!("cannot write a checkpoint to {shown}"))
}
