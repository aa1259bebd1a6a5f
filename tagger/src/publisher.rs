//! Numbers a cluster's reports, and remembers enough to tell when another is due.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::report::Report;
use xxhash_rust::xxh3::xxh3_64;

const MAX_KEPT: usize = 64;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Publisher {
    pub sequence: u64,
    /// A hash of what was material in the last report.
    pub(crate) fingerprint: u64,
    /// The arrival time of the last report.
    pub(crate) published_at: Millis,
    /// The latest reports that told of a change.
    pub recent: VecDeque<Report>,
}

impl Publisher {
    /// `fingerprint` is `None` for a repeat.
    pub fn publish(&mut self, report: Report, fingerprint: Option<u64>, clock: Millis) -> Report {
        self.sequence += 1;
        self.published_at = clock;
        let report = identified(report, self.sequence);
        if let Some(fingerprint) = fingerprint {
            self.fingerprint = fingerprint;
            self.recent.push_back(report.clone());
            self.recent.drain(..self.recent.len().saturating_sub(MAX_KEPT));
        }
        report
    }
}

/// Completes the id of a report whose `id` holds only its cluster so far.
pub(crate) fn identified(mut report: Report, sequence: u64) -> Report {
    report.sequence = sequence;
    let content = xxh3_64(&postcard::to_stdvec(&report).expect("a report has known lengths"));
    report.id = format!("{}/{sequence}-{:08x}", report.id, content as u32);
    report
}
