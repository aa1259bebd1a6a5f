//! The settings for Kafka's topics.

use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Topics {
    /// Each may carry any format.
    pub inputs: Vec<String>,
    pub journal: String,
    pub tags: String,
    pub evidence: String,
    /// The consumer group of the input topics. That of the journal has `-journal` after it.
    pub group: String,
    /// For topics that sigtag creates.
    pub partitions: std::num::NonZeroU16,
}

impl Topics {
    pub fn journal_group(&self) -> String {
        format!("{}-journal", self.group)
    }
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
