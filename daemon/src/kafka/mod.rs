//! The daemon on Kafka. `input` routes the input topics into the journal topic, `output` runs the engines on the
//! journal and publishes their reports.

mod client;
mod follow;
mod input;
mod journal;
mod merge;
mod output;
mod topics;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use sigtag_tagger::Engine;

pub use self::client::Brokers;
pub use self::follow::follow;
pub use self::input::{Input, origin};
pub use self::journal::{JournalTopic, partition_of};
pub use self::output::Output;
use crate::config::Config;
use crate::fleet::Fleet;
use crate::state::Folder;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Topics {
    /// Each may carry any format.
    pub inputs: Vec<String>,
    pub journal: String,
    pub tags: String,
    pub evidence: String,
    /// The consumer group under which input offsets are committed.
    pub group: String,
    /// For topics that sigtag creates.
    pub partitions: std::num::NonZeroU16,
}

impl Default for Topics {
    fn default() -> Self {
        Self {
            inputs: ["sigtag.metrics", "sigtag.logs", "sigtag.events"].map(String::from).into(),
            journal: "sigtag.journal".into(),
            tags: "sigtag.tags".into(),
            evidence: "sigtag.evidence".into(),
            group: "sigtag".into(),
            partitions: 4.try_into().expect("it is not zero"),
        }
    }
}

/// How reports are written to their topics.
#[derive(Debug, Clone, Copy, Default, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    #[default]
    Json,
    Protobuf,
}

/// The parts of a daemon on Kafka, connected but not yet running.
pub struct Parts {
    pub fleet: Arc<Fleet>,
    pub journal: JournalTopic,
    pub input: Input,
    pub output: Output,
}

pub fn connect(
    brokers: Brokers,
    encoding: Encoding,
    state: Folder,
    config: &Config,
    interval: Duration,
) -> Result<Parts> {
    let names = &config.file.topics;
    let restored = state.load(config, Some(&names.journal))?;
    let found = topics::prepare(&brokers, names, restored.as_ref().map(|checkpoint| checkpoint.partitions.len()))?;
    let is_new = restored.is_none();
    let (engines, positions): (Vec<_>, Vec<_>) = match restored {
        Some(checkpoint) => checkpoint.partitions.into_iter().unzip(),
        None => {
            (0..found.partitions).map(|_| (Engine::new(config.manifest.clone(), config.settings.clone()), 0)).unzip()
        }
    };
    let producer = brokers.producer(found.message_bytes)?;
    let journal = JournalTopic::new(producer.clone(), &names.journal, engines.len(), found.message_bytes);
    let fleet = Arc::new(Fleet::new(engines));
    let input = Input::new(&brokers, config, journal.clone(), fleet.clone())?;
    let publisher = output::Publisher { producer, topics: names.clone(), encoding };
    let mut output = Output::new(&brokers, publisher, fleet.clone(), positions, state, interval)?;
    if is_new {
        // This records the partition count before anything is routed by it.
        output.checkpoint_and_wait()?;
    }
    Ok(Parts { fleet, journal, input, output })
}
