//! Where accepted input is kept until a checkpoint covers it: files in the state folder, or a Kafka topic.

mod acknowledged;
pub mod driver;
pub mod local;
mod segment;

use sigtag_proto::{Entry, Gap, Timestamp};

use crate::telemetry;

pub trait Journal: Send {
    /// Returns once every batch among `entries` would survive a power cut. The engine sees them in this order.
    fn append(&mut self, entries: Vec<Entry>) -> anyhow::Result<()>;

    /// The last call: nothing more will be appended.
    fn close(&mut self) {}
}

/// Logs and counts a loss of input, and gives the entry that makes the reports tell of it.
pub fn gap(found_at: Timestamp, detail: String) -> Entry {
    telemetry::gap(&detail);
    Entry::Gap(Gap { found_at: found_at.millis(), detail })
}
