//! Where accepted input is kept until a checkpoint covers it: files in the state folder, or a Kafka topic.

pub mod local;
mod segment;
pub mod shard;

use sigtag_proto::Millis;
use sigtag_proto::journal::{Batch, Entry, Located};
use sigtag_proto::record::{Record, ToolStatus};
use sigtag_proto::vocabulary::{Component, Outcome, Source};

pub trait Journal: Send {
    /// Returns once every batch among `entries` would survive a power cut. The engine sees them in this order.
    fn append(&mut self, entries: Vec<Entry>) -> anyhow::Result<()>;

    /// The last call: nothing more will be appended.
    fn close(&mut self) {}
}

/// Tells each of `clusters` that input was lost, so that its reports say so.
pub fn gap_notices(clusters: &[String], at: Millis, detail: &str) -> Vec<Entry> {
    let status = ToolStatus {
        tool: "journal".to_owned(),
        source: Source::Metrics,
        outcome: Outcome::Partial,
        code: None,
        detail: detail.to_owned(),
    };
    let notice =
        Located { at, component: Component::Unknown, instance: String::new(), record: Record::ToolStatus(status) };
    let batch = |cluster| Batch { cluster, arrival: at, records: vec![notice.clone()], ..Batch::default() };
    clusters.iter().map(|cluster| Entry::Batch(batch(cluster.clone()))).collect()
}
