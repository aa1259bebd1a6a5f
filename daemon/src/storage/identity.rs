//! `store.json`, which says what a store belongs to and which releases may use it.

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use sigtag_proto::Timestamp;

use super::Storage;
use crate::clock;

/// Every release reads this first, and refuses a version above its own. Raise it with that of any stored format.
const VERSION: u64 = 2;
const NAME: &str = "store.json";

#[derive(Serialize, Deserialize)]
pub struct Identity {
    version: u64,
    pub created_at: Timestamp,
    /// The journal topic. `None` for the journal in the state folder.
    topic: Option<String>,
    pub partitions: usize,
}

impl Storage {
    /// The journal's partition count, unless the store is new.
    pub fn recorded_partitions(&self) -> Result<Option<usize>> {
        Ok(self.identity()?.map(|identity| identity.partitions))
    }

    /// Records `partitions` in a new store. If another replica was first, its count holds.
    pub fn identify(&self, partitions: usize) -> Result<Identity> {
        if self.identity()?.is_none() {
            let new = Identity { version: VERSION, created_at: clock::now(), topic: self.topic.clone(), partitions };
            let created = self.create(&NAME.into(), serde_json::to_vec(&new)?);
            created.with_context(|| format!("cannot write to {self}: check the rights, or choose another --state"))?;
        }
        self.identity()?.with_context(|| format!("{self} does not return what was just written"))
    }

    /// Makes earlier releases refuse the store. Call it before writing what they could not read.
    pub fn raise_version(&self) -> Result<()> {
        let Some(older) = self.identity()?.filter(|identity| identity.version < VERSION) else { return Ok(()) };
        let raised = serde_json::to_vec(&Identity { version: VERSION, ..older })?;
        self.replace(&NAME.into(), raised).with_context(|| format!("cannot upgrade {self}/{NAME}"))?;
        tracing::info!("upgraded {self} to format version {VERSION}, which earlier releases of sigtag refuse");
        Ok(())
    }

    pub(super) fn identity(&self) -> Result<Option<Identity>> {
        let Some(bytes) = self.get(&NAME.into()).with_context(|| format!("cannot read {self}"))? else {
            return Ok(None);
        };
        let json: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if let Some(version) = json["version"].as_u64().filter(|&version| version > VERSION) {
            bail!("{self} has format version {version}, and this sigtag reads up to {VERSION}: use a newer sigtag");
        }
        let identity = serde_json::from_value(json).ok().filter(|identity: &Identity| identity.partitions > 0);
        let identity = identity.with_context(|| format!("{self}/{NAME} is damaged: restore it from a backup"))?;
        if identity.topic != self.topic {
            let journal =
                identity.topic.map_or("its own journal, without --brokers".into(), |name| format!("the topic {name}"));
            bail!("{self} belongs to a daemon that ran on {journal}: run it that way, or choose another --state");
        }
        Ok(Some(identity))
    }
}
