//! Where accepted input is kept until a checkpoint covers it: files in the state folder, or a Kafka topic.

pub mod driver;
pub mod local;
mod segment;

use sigtag_proto::{Batch, ClusterId, Component, Entry, Located, Outcome, Payload, Source, Timestamp, ToolStatus};

pub trait Journal: Send {
    /// Returns once every batch among `entries` would survive a power cut. The engine sees them in this order.
    fn append(&mut self, entries: Vec<Entry>) -> anyhow::Result<()>;

    /// The last call: nothing more will be appended.
    fn close(&mut self) {}
}

/// Tells each of `clusters` that input was lost, so that its reports say so.
pub fn gap_notices(clusters: &[ClusterId], at: Timestamp, detail: &str) -> Vec<Entry> {
    let (tool, detail) = ("journal".to_owned(), detail.to_owned());
    let status = ToolStatus { tool, source: Source::Metrics, outcome: Outcome::Partial, code: None, detail };
    let at = at.millis();
    let notice =
        Located { at, component: Component::Unknown, instance: None, payload: Payload::ToolStatus(status), id: None };
    let batch = |cluster| Batch { cluster, arrival: at, records: vec![notice.clone()], ..Batch::default() };
    clusters.iter().map(|cluster| Entry::Batch(batch(cluster.clone()))).collect()
}
