//! How polls ended: reported to the engine as tool status, and written to the log.

use std::collections::BTreeMap;

use sigtag_proto::{ClusterId, Origin, Outcome, Payload, Source, Timestamp, ToolStatus};
use tracing::{info, warn};

use super::client::RequestError;
use crate::ingest::{Ingest, Unavailable};

#[derive(Debug, Clone, PartialEq)]
pub struct PollOutcome {
    pub status: Outcome,
    pub code: Option<u16>,
    pub detail: String,
}

impl PollOutcome {
    pub const OK: Self = Self { status: Outcome::Ok, code: None, detail: String::new() };

    pub fn new(status: Outcome, detail: impl Into<String>) -> Self {
        Self { status, code: None, detail: detail.into() }
    }

    pub fn partial(detail: impl Into<String>) -> Self {
        Self::new(Outcome::Partial, detail)
    }

    pub fn empty(detail: impl Into<String>) -> Self {
        Self::new(Outcome::Empty, detail)
    }

    pub fn is_ok(&self) -> bool {
        self.status == Outcome::Ok
    }

    pub fn of(status: Outcome, failure: &RequestError) -> Self {
        Self { status, code: failure.code, detail: failure.detail.clone() }
    }

    /// Keeps the first trouble.
    pub fn and(self, next: Self) -> Self {
        if self.is_ok() { next } else { self }
    }
}

/// Reports one tool's status on one source, for each cluster.
pub struct StatusReporter {
    tool: String,
    source: Source,
    ingest: Ingest,
    reported: BTreeMap<ClusterId, (Timestamp, Outcome)>,
}

impl StatusReporter {
    pub fn new(tool: &str, source: Source, ingest: Ingest) -> Self {
        Self { tool: tool.into(), source, ingest, reported: BTreeMap::new() }
    }

    /// Reports a change at once, and a lasting trouble once a step. `at` is the end of the step that is due.
    pub fn report(&mut self, cluster: &ClusterId, at: Timestamp, outcome: PollOutcome) -> Result<(), Unavailable> {
        let PollOutcome { status, code, detail } = outcome;
        let (tool, before) = (self.tool.clone(), self.reported.get(cluster).copied());
        match before.filter(|(_, reported)| *reported == status) {
            Some((reported_at, _)) if status == Outcome::Ok || reported_at == at => return Ok(()),
            None if status != Outcome::Ok => warn!(tool, cluster = cluster.as_str(), "pull {status}: {detail}"),
            None if before.is_some() => info!(tool, cluster = cluster.as_str(), "pulling works again"),
            _ => {}
        }
        let notice = ToolStatus { tool, source: self.source, outcome: status, code, detail };
        let origin = Origin { cluster: Some(cluster.to_string()), ..Origin::default() };
        self.ingest.feed(move |sink| sink.record(&origin, at.millis(), Payload::ToolStatus(notice))).wait()?;
        self.reported.insert(cluster.clone(), (at, status));
        Ok(())
    }

    /// Withdraws the troubles of all other clusters than these.
    pub fn clear_all_but(&mut self, clusters: &[ClusterId], at: Timestamp) -> Result<(), Unavailable> {
        let others: Vec<_> = self.reported.keys().filter(|reported| !clusters.contains(reported)).cloned().collect();
        others.iter().try_for_each(|cluster| self.report(cluster, at, PollOutcome::OK))
    }

    /// Withdraws a trouble, if one was reported.
    pub fn clear(&mut self, cluster: &ClusterId, at: Timestamp) -> Result<(), Unavailable> {
        if self.reported.contains_key(cluster) { self.report(cluster, at, PollOutcome::OK) } else { Ok(()) }
    }
}
