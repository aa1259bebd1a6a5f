//! Numbers a cluster's reports, and remembers enough to tell when another is due.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_proto::{Report, Timestamp};
use xxhash_rust::xxh3::xxh3_64;

const MAX_KEPT: usize = 64;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Publisher {
    pub sequence: u64,
    /// A hash of what was material in the last report.
    pub(crate) fingerprint: u64,
    /// The arrival time of the last report.
    pub(crate) published_at: Timestamp,
    /// The latest reports that told of a change.
    pub recent: VecDeque<Arc<Report>>,
}

impl Publisher {
    /// Numbers a report.
    pub(crate) fn publish(&mut self, report: Report, clock: Timestamp) -> Report {
        self.sequence += 1;
        self.published_at = clock;
        identified(report, self.sequence)
    }

    /// Remembers a published report that told of a change.
    pub(crate) fn keep(&mut self, report: Arc<Report>, fingerprint: u64) {
        self.fingerprint = fingerprint;
        self.recent.push_back(report);
        self.recent.drain(..self.recent.len().saturating_sub(MAX_KEPT));
    }
}

/// Gives a report its sequence number and its id.
pub(crate) fn identified(mut report: Report, sequence: u64) -> Report {
    report.sequence = sequence;
    let content = xxh3_64(&postcard::to_stdvec(&report).expect("a report has known lengths"));
    report.id = format!("{}/{sequence}-{:08x}", report.cluster(), content as u32).into();
    report
}
