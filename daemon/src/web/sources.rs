//! The state of a cluster's sources, as rows and in words.

use serde::{Deserialize, Serialize};
use sigtag_proto::{Report, Source, SourceState, Timestamp};
use sigtag_tagger::checks::{Period, source_state};
use sigtag_tagger::{Manifest, Snapshot};

use crate::render::{listed_sources, sources_by_state};

#[derive(Serialize, Deserialize)]
pub struct SourceRow {
    source: Source,
    state: SourceState,
    last_seen: Option<Timestamp>,
}

pub fn rows(cluster: &Snapshot) -> Vec<SourceRow> {
    let row = |source| SourceRow {
        source,
        state: source_state(cluster, source, Period::LatestStep),
        last_seen: cluster.sources.flow(source).map(|flow| flow.newest),
    };
    listed_sources(cluster.manifest()).into_iter().map(row).collect()
}

/// The sources that are not available, in words.
pub fn gaps(sources: &[(Source, SourceState)]) -> Vec<String> {
    let states = [
        (SourceState::Failed, "collection failed"),
        (SourceState::Missing, "stopped"),
        (SourceState::Partial, "incomplete"),
        (SourceState::NotConfigured, "not configured"),
    ];
    sources_by_state(sources, states)
}

pub fn gaps_in(report: &Report, manifest: &Manifest) -> Vec<String> {
    let with_state = |source| (source, report.evidence_inventory.data_sources.state(source));
    gaps(&Vec::from_iter(listed_sources(manifest).into_iter().map(with_state)))
}
