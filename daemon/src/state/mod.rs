//! What outlives the process: checkpoints and history, in a folder or in S3. docs/reference/state.md describes the layout.

mod checkpoint;
mod claim;
mod index;
mod s3;
mod store;

use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use sigtag_tagger::Engine;

pub use self::checkpoint::{Checkpoints, Loaded, Superseded};
pub use self::claim::Claim;
pub use self::s3::S3;
pub use self::store::{Place, Store};
use crate::config::Config;
use crate::fleet::Fleet;

/// The fleet as of the state's last checkpoints, for reading. Nothing is written.
pub fn open(state: &std::path::Path, config: &Config) -> Result<Fleet> {
    let shown = state.display().to_string();
    let nothing = || format!("{shown} holds no state: give the --state of `sigtag run` or `sigtag replay`");
    ensure!(state.is_dir() || shown.contains("://"), nothing());
    let topic = config.file.brokers.as_ref().map(|_| config.file.topics.journal.as_str());
    let place =
        Place::open(state, &config.file.s3, topic).context("to ask a daemon that is running, leave --state out")?;
    let partitions = place.recorded_partitions()?.with_context(nothing)?;
    let fleet = Fleet::new(config, place.settle(partitions)?)?;
    for partition in 0..partitions {
        if let Some(engine) = fleet.store.engine(partition, &fleet.empty)? {
            fleet.take(partition, engine);
        }
    }
    Ok(fleet)
}

/// Writes `engine` as the state from which `sigtag run --state` goes on. A daemon's folder is never overwritten.
pub fn save(folder: &std::path::Path, engine: Engine) -> Result<()> {
    let place = Place::open(folder, &S3::default(), None)?;
    let shown = folder.display();
    ensure!(!place.journal().is_some_and(|own| own.exists()), "{shown} holds a daemon's state: choose another --state");
    let mut checkpoints = Checkpoints::replacing(place.settle(1)?.into(), 0)?;
    let written = checkpoints.write(&Mutex::new(engine), 0, || ());
    written.map(drop).with_context(|| format!("cannot write a checkpoint to {shown}"))
}
