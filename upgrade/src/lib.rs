//! Reads what any release stored, as the present types. The upgrade is one-way: nothing writes an old format.
//!
//! Only this crate knows earlier formats. Version 1 is that of sigtag 0.1.0.

mod v1;

use std::sync::Arc;

use sigtag_proto::{Entry, EntryError};
use sigtag_tagger::recording::Recording;
use sigtag_tagger::{CheckpointError, Engine, Manifest, Settings};

/// An entry of a journal file or of the journal topic.
pub fn journal_entry(bytes: &[u8]) -> Result<Entry, EntryError> {
    match bytes {
        [1, body @ ..] => Ok(v1::journal::Entry::deserialize(&mut postcard::Deserializer::from_bytes(body))?),
        _ => Entry::decode(bytes),
    }
}

/// The engine in a checkpoint, or in one part of it.
pub fn restore(manifest: Arc<Manifest>, settings: Settings, bytes: &[u8]) -> Result<Engine, CheckpointError> {
    // A checkpoint of any version needs these: a history keeps its old key until a manifest defines its signal again.
    let former_keys = v1::signals::former_keys(&manifest);
    let [1, frames @ ..] = bytes else { return Engine::restore(manifest, settings, bytes, &former_keys) };
    let upgraded = v1::checkpoint::upgrade(frames, &manifest, &former_keys).map_err(CheckpointError::Damaged)?;
    let mut engine = Engine::restore(manifest, settings, &upgraded, &former_keys)?;
    // Version 1 numbered a peer group by its component's position in an enum. A new number would pass for a new role.
    engine.regroup_peers();
    Ok(engine)
}

/// The JSON of a recording of an earlier version. Pass this function to [`Recording::decode`].
pub fn recording(json: &[u8]) -> serde_json::Result<Recording> {
    serde_json::from_slice(&v1::recording::upgrade(json)?)
}
