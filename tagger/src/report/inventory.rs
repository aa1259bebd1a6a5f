//! The part of a report that says what data it rests on.

use sigtag_proto::{
    Cluster, CollectionError, Confidence, DataSources, EvidenceInventory, Observation, Outcome, Source, SourceState,
    Tag, TimeWindow, non_empty,
};

use super::scope::ReportScope;
use crate::checks::{Period, outside_the_data, source_state};
use crate::snapshot::Snapshot;

/// The reference to the state of each source.
pub const SOURCES_REF: &str = "tool_status/sources";
const MAX_OBSERVATIONS: usize = 5;
const NAMED_IN_A_SENTENCE: usize = 3;

pub fn data_sources(cluster: &Snapshot, period: Period) -> DataSources {
    let sources = cluster.manifest().data_sources.iter();
    DataSources(sources.map(|&source| (source, source_state(cluster, source, period))).collect())
}

/// `inside` is the window's tags, most important first.
pub(super) fn inventory(scope: &ReportScope, inside: &[&Tag]) -> EvidenceInventory {
    let ReportScope { cluster, window, period, .. } = *scope;
    let (sources, is_present) = (data_sources(cluster, period), scope.holds_latest_step());
    let is_requested = period != Period::LatestStep;
    let has_forgotten = is_requested && cluster.tags.has_forgotten(window.start);

    let has_data = sources.0.iter().any(|(_, state)| matches!(state, SourceState::Available | SourceState::Partial))
        && cluster.data_through() >= Some(window.start);
    let confidence = match sources.state(Source::Metrics) {
        _ if !has_data || has_forgotten || (is_present && cluster.sources.has_clock_ahead()) => Confidence::Low,
        SourceState::Available | SourceState::NotConfigured => Confidence::High,
        _ => Confidence::Medium,
    };

    let troubles = cluster.sources.troubles(cluster.now()).map(|(at, status)| CollectionError {
        source: status.source,
        tool: status.tool.clone(),
        status: status.outcome,
        code: status.code,
        at: *at,
        excerpt: non_empty(&status.detail).map(String::from),
    });
    let losses = cluster.sources.unjudged().map(|(source, cause, unjudged)| CollectionError {
        source,
        tool: "sigtag".into(),
        status: Outcome::Partial,
        code: None,
        at: unjudged.until.min(cluster.now()),
        excerpt: Some(match &unjudged.example {
            Some(example) => format!("{}; the first: {example}", unjudged.describe(source, cause)),
            None => unjudged.describe(source, cause),
        }),
    });

    let mut caveats = Vec::new();
    if is_requested {
        caveats.extend(outside_the_data(cluster, &cluster.manifest().data_sources, window));
    }
    if has_forgotten {
        caveats.push("some tags from that long ago are no longer kept".into());
    }
    let caveat = |summary| Observation { source: Source::ToolStatus, summary, evidence_ref: SOURCES_REF.into() };
    let notable = inside.iter().filter(|tag| tag.is_actionable()).take(MAX_OBSERVATIONS).map(|tag| observation(tag));

    EvidenceInventory {
        time_window: TimeWindow { start: window.start, end: window.end, confidence },
        cluster: Cluster {
            id: cluster.id.clone(),
            cluster_type: cluster.cluster_type().unwrap_or("unknown").into(),
            tenant: cluster.config.tenant.clone(),
        },
        data_sources: sources,
        collection_errors: if is_present { troubles.chain(losses).collect() } else { Vec::new() },
        notable_observations: caveats.into_iter().map(caveat).chain(notable).collect(),
    }
}

fn observation(tag: &Tag) -> Observation {
    let members = tag.members();
    let place = match members.len() {
        0 => String::new(),
        count if count <= NAMED_IN_A_SENTENCE => format!(" on {}", members.join(", ")),
        count => format!(" on {} and {} others", members[0], count - 1),
    };
    Observation {
        source: tag.source,
        summary: format!("{}{place}: {}", tag.what, tag.notes),
        evidence_ref: tag.evidence_ref(),
    }
}
