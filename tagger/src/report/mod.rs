//! Builds a cluster's report: its present state, or what is known about a requested window.

mod budget;
mod drill_downs;
mod inventory;
mod scope;
mod timeline;

use std::cmp::Reverse;
use std::hash::{Hash, Hasher};

use sigtag_proto::{FaultClassification, Omitted, Report, Schema, Tag, TagChange, Window};
use xxhash_rust::xxh3::Xxh3Default;

pub use self::budget::fit;
pub use self::drill_downs::{LINES_REF, STATEMENTS_REF, branch_ref};
pub use self::inventory::{SOURCES_REF, data_sources};
pub use self::scope::ReportScope;
pub use self::timeline::{Origin, TimelineEntry, timeline};
use crate::checks::Period;
use crate::classes::Classifier;
use crate::lookup::Archived;
use crate::publisher::identified;
use crate::snapshot::Snapshot;
use crate::tags::TagChanges;

/// A history variant is listed this many places after its base tag: behind a class's main tags, ahead of its lesser.
const VARIANT_LAG: usize = 4;

/// The cluster's present state, under the sequence number of its last published report. `None` before its first step.
pub fn present(cluster: &Snapshot) -> Option<Report> {
    cluster.judged_at?;
    Some(identified(unchanged(cluster), cluster.publisher.sequence))
}

/// What is known about the window, whether or not an incident covered it. The drill-downs read `archived` too, which
/// should hold the records of [`ReportScope::looked_at`] that have left the memory.
pub fn on_window(cluster: &Snapshot, window: Window, archived: &Archived) -> Report {
    let report = build(&ReportScope::requested(cluster, window), &TagChanges::new(), archived);
    identified(fitted(cluster, report), Report::ON_REQUEST)
}

/// The present report between judgements, unnumbered.
pub(crate) fn unchanged(cluster: &Snapshot) -> Report {
    fitted(cluster, build(&ReportScope::present(cluster), &TagChanges::new(), &Archived::default()))
}

/// The report of the judgement that made `changes`, unnumbered, and its fingerprint, if it differs materially from the
/// last one published.
pub(crate) fn if_changed(cluster: &Snapshot, changes: &TagChanges) -> Option<(Report, u64)> {
    let scope = ReportScope::present(cluster);
    let build = || build(&scope, changes, &Archived::default());
    let mut hasher = Xxh3Default::new();
    let states: Vec<_> = data_sources(cluster, Period::LatestStep).0.into_iter().map(|(_, state)| state).collect();
    (states, cluster.records.event_count()).hash(&mut hasher);
    // Outside an incident the rest cannot change, and most steps are outside one.
    let report = scope.incident.is_some().then(build);
    if let Some(report) = &report {
        hash_verdict(report, &mut hasher);
    }
    let fingerprint = hasher.finish();
    let has_changed = fingerprint != cluster.publisher.fingerprint || !changes.is_empty();
    has_changed.then(|| (fitted(cluster, report.unwrap_or_else(build)), fingerprint))
}

/// The fingerprint is stored, so a change to what goes into it costs each open incident one extra report.
fn hash_verdict(report: &Report, hasher: &mut impl Hasher) {
    let incident = report.incident.as_ref();
    incident.map(|incident| (&incident.id, incident.state.as_str(), incident.severity.as_str())).hash(hasher);
    for class in report.fault_classification.ranked() {
        (&class.class, class.confidence.as_str()).hash(hasher);
    }
    for drill_down in &report.drill_downs {
        let lead = drill_down.findings.first().map(|finding| (&finding.subject, finding.plan.is_empty()));
        (&drill_down.name, drill_down.status.as_str(), lead).hash(hasher);
    }
}

fn fitted(cluster: &Snapshot, mut report: Report) -> Report {
    fit(&mut report, cluster.settings().report_budget_bytes);
    report
}

fn build(scope: &ReportScope, changes: &TagChanges, archived: &Archived) -> Report {
    let ReportScope { cluster, window, incident, period, .. } = *scope;
    let mut tags = scope.tags_after(changes);
    let mut inside: Vec<&Tag> = tags.iter().copied().filter(|tag| scope.is_inside(tag)).collect();

    let (mut classification, mut drill_downs) = (FaultClassification::default(), Vec::new());
    if scope.is_classified() {
        if incident.is_some() || inside.iter().any(|tag| tag.raises_alarm()) {
            classification = Classifier { cluster, period, tags: &inside, incident }.classify();
        }
        drill_downs = drill_downs::look_up(scope, archived, &inside, &classification);
    }

    sort_by_importance(&mut tags, scope, &classification, changes);
    inside = tags.iter().copied().filter(|tag| scope.is_inside(tag)).collect();
    let onsets = if scope.is_classified() { &inside[..] } else { &[] };
    let (timeline, skipped_events) = timeline(scope, onsets);
    let change = |tag: &&Tag| Some(TagChange { tag: tag.id.clone(), change: *changes.get(&tag.id)? });
    Report {
        schema: Schema::V1,
        // The budget counts the cluster's part of the id. The rest is added when the report gets its number.
        id: cluster.id.shared().into(),
        sequence: Report::ON_REQUEST,
        at: cluster.judged_at.unwrap_or(window.end),
        manifest: cluster.manifest().hash().into(),
        data_through: cluster.data_through().unwrap_or(window.start),
        incident: incident.map(|incident| incident.status()),
        changes: tags.iter().filter_map(change).collect(),
        evidence_inventory: inventory::inventory(scope, &inside),
        signal_tags: tags.iter().map(|tag| tag.published(scope.time_scope(tag), cluster.step())).collect(),
        fault_classification: classification,
        timeline: timeline.into_iter().map(TimelineEntry::published).collect(),
        drill_downs,
        omitted: Omitted { timeline: skipped_events as u32, ..Omitted::default() },
    }
}

/// The budget cuts from the end, so what clients feel comes first, then each class's tags in the order of the classes.
fn sort_by_importance(tags: &mut [&Tag], scope: &ReportScope, classes: &FaultClassification, changes: &TagChanges) {
    tags.sort_by_cached_key(|tag| {
        let (base, lag) = if tag.is_variant { (&tag.definition, VARIANT_LAG) } else { (&tag.id, 0) };
        let in_class = classes.ranked().enumerate().find_map(|(rank, class)| {
            Some((rank, class.matched_tags.iter().position(|matched| base == matched)? + 1 + lag))
        });
        let place = if tag.is_felt() { Some((0, 0)) } else { in_class };
        let relevance = (scope.time_scope(tag), !tag.is_actionable(), place.is_none(), place, tag.is_variant);
        let freshness = (!changes.contains_key(&tag.id), tag.ended_at.is_some());
        (relevance, freshness, Reverse((tag.opens_incident, tag.confidence)))
    });
}
