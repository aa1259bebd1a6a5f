//! What the engine knows of a cluster, in brief, and which classes its data can decide.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_with::{Map, serde_as};
use sigtag_proto::{ClassId, ClusterId, Component, IncidentId, Severity, SignalId, Source, SourceState, Timestamp};
use sigtag_tagger::Snapshot;
use sigtag_tagger::checks::{Check, Period, check};
use sigtag_tagger::manifest::spec::{Class, Requirement};
use sigtag_tagger::report::data_sources;
use sigtag_tagger::signals::SignalState;

#[serde_as]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterSummary {
    pub id: ClusterId,
    pub data_through: Option<Timestamp>,
    /// How many nodes each component has, in the catalogue's order.
    #[serde_as(as = "Map<_, _>")]
    pub nodes: Vec<(Component, usize)>,
    pub open_tags: usize,
    /// The open incident.
    pub incident: Option<IncidentId>,
    pub severity: Option<Severity>,
    pub class: Option<ClassId>,
    pub sources: BTreeMap<Source, SourceState>,
    /// How many metric signals have a value at the latest step.
    pub signals: usize,
    /// The classes that apply to its components and sources, but for which no data could rank them first.
    pub undecidable_classes: Vec<ClassId>,
}

#[serde_as]
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Coverage {
    #[serde_as(as = "Map<_, _>")]
    pub nodes: Vec<(Component, usize)>,
    /// Metric signals with a value at the latest step.
    pub covered_signals: Vec<SignalId>,
    /// Metric signals without one, although their component is present.
    pub uncovered_signals: Vec<SignalId>,
    pub classes: Vec<ClassCoverage>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ClassCoverage {
    pub class: ClassId,
    /// Whether there is data for a requirement that lets the class rank first.
    pub decidable: bool,
    pub requirements_without_data: Vec<String>,
}

pub fn summary(cluster: &Snapshot) -> ClusterSummary {
    let incident = cluster.incidents.current.as_ref();
    let applies = |class: &Class| {
        class.key_tags().any(|tag| check(cluster, tag, None, Period::LatestStep) != Check::NotApplicable)
    };
    let classes = cluster.manifest().classes.iter();
    let undecidable = classes.filter(|(_, class)| !can_decide(cluster, class) && applies(class));
    ClusterSummary {
        id: cluster.id.clone(),
        data_through: cluster.data_through(),
        nodes: node_counts(cluster),
        open_tags: cluster.tags.open().count(),
        incident: incident.map(|incident| incident.id.clone()),
        severity: incident.map(|incident| incident.severity),
        class: incident.and_then(|incident| Some(incident.class.as_ref()?.class.clone())),
        sources: data_sources(cluster, Period::LatestStep).0.into_iter().collect(),
        signals: metric_signals(cluster).filter(|state| has_value(state)).count(),
        undecidable_classes: undecidable.map(|(name, _)| name.clone()).collect(),
    }
}

pub fn coverage(cluster: &Snapshot) -> Coverage {
    let (covered, mut uncovered): (Vec<_>, Vec<_>) = metric_signals(cluster).partition(|state| has_value(state));
    uncovered.retain(|state| !cluster.lacks(cluster.definition(state).spec.component));
    let classes = cluster.manifest().classes.iter().map(|(name, class)| {
        let without_data = class.requires.iter().filter(|requirement| !has_data(cluster, requirement));
        ClassCoverage {
            class: name.clone(),
            decidable: can_decide(cluster, class),
            requirements_without_data: without_data.map(|requirement| requirement.name.to_string()).collect(),
        }
    });
    Coverage {
        nodes: node_counts(cluster),
        covered_signals: covered.iter().map(|state| state.name.clone()).collect(),
        uncovered_signals: uncovered.iter().map(|state| state.name.clone()).collect(),
        classes: classes.collect(),
    }
}

fn node_counts(cluster: &Snapshot) -> Vec<(Component, usize)> {
    let counts = cluster.nodes.iter().counts_by(|(_, node)| node.component);
    counts
        .into_iter()
        .sorted_by_key(|&(component, _)| (cluster.manifest().components.rank(component), component))
        .collect()
}

fn metric_signals(cluster: &Snapshot) -> impl Iterator<Item = &SignalState> {
    cluster.signals.iter().filter(|state| cluster.definition(state).source() == Source::Metrics)
}

fn has_value(state: &SignalState) -> bool {
    !state.readings.is_empty()
}

fn can_decide(cluster: &Snapshot, class: &Class) -> bool {
    class.requires.iter().any(|requirement| class.is_key(requirement) && has_data(cluster, requirement))
}

/// Unlike a verdict, this does not wait for history.
fn has_data(cluster: &Snapshot, requirement: &Requirement) -> bool {
    requirement.tags().iter().any(|id| {
        let conditions = cluster.manifest().tags[id].when.iter();
        let mut states = conditions.filter_map(|condition| cluster.signals.get(&condition.signal));
        check(cluster, id, None, Period::LatestStep) == Check::Normal || states.any(has_value)
    })
}
