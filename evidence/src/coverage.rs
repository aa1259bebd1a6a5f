//! What the engine knows of each cluster, in brief, and which classes its data can decide.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::{Component, Severity, Source, SourceState};

use crate::cluster::signals::SignalState;
use crate::cluster::sources::DATA_SOURCES;
use crate::cluster::{Check, View};
use crate::engine::Engine;
use crate::manifest::spec::{Class, Requirement};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClusterSummary {
    pub id: String,
    pub data_through: Option<String>,
    /// How many nodes each component has.
    pub nodes: BTreeMap<Component, usize>,
    pub open_tags: usize,
    /// The open incident's id.
    pub incident: Option<String>,
    pub severity: Option<Severity>,
    pub class: Option<String>,
    pub sources: BTreeMap<Source, SourceState>,
    /// How many metric signals have a value at the latest step.
    pub signals: usize,
    /// The classes that apply to its components and sources, but for which no data could rank them first.
    pub undecidable_classes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Coverage {
    pub nodes: BTreeMap<Component, usize>,
    /// Metric signals with a value at the latest step.
    pub covered_signals: Vec<String>,
    /// Metric signals without one, although their component is present.
    pub uncovered_signals: Vec<String>,
    pub classes: Vec<ClassCoverage>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ClassCoverage {
    pub class: String,
    /// Whether there is data for a requirement that lets the class rank first.
    pub decidable: bool,
    pub requirements_without_data: Vec<String>,
}

impl Engine {
    pub fn clusters(&self) -> Vec<ClusterSummary> {
        self.views().map(|view| view.summary()).collect()
    }

    pub fn coverage(&self, cluster: &str) -> Option<Coverage> {
        Some(self.view(cluster)?.coverage())
    }
}

/// The requirements that let a class rank first.
fn deciding(class: &Class) -> impl Iterator<Item = &Requirement> {
    let has_keys = class.requires.iter().any(|requirement| requirement.key);
    class.requires.iter().filter(move |requirement| requirement.key || !has_keys)
}

impl View<'_> {
    fn node_counts(&self) -> BTreeMap<Component, usize> {
        let mut counts = BTreeMap::new();
        self.cluster.nodes.iter().for_each(|(_, node)| *counts.entry(node.component).or_default() += 1);
        counts
    }

    fn summary(&self) -> ClusterSummary {
        let incident = self.cluster.incidents.current.as_ref();
        let has_value =
            |state: &&SignalState| !state.readings.is_empty() && self.definition(state).source() == Source::Metrics;
        let is_blind_to = |class| {
            let mut tags = deciding(class).flat_map(Requirement::tags);
            !self.can_decide(class) && tags.any(|tag| self.check(tag, None) != Check::NotApplicable)
        };
        ClusterSummary {
            id: self.cluster.id.clone(),
            data_through: self.cluster.data_through().map(rfc3339),
            nodes: self.node_counts(),
            open_tags: self.cluster.tags.open().count(),
            incident: incident.map(|incident| incident.id.clone()),
            severity: incident.map(|incident| incident.severity),
            class: incident.and_then(|incident| Some(incident.class.as_ref()?.class.clone())),
            sources: DATA_SOURCES.into_iter().map(|source| (source, self.source_state(source))).collect(),
            signals: self.cluster.signals.iter().filter(has_value).count(),
            undecidable_classes: self
                .setup
                .manifest
                .classes
                .iter()
                .filter(|(_, class)| is_blind_to(class))
                .map(|(name, _)| name.clone())
                .collect(),
        }
    }

    fn can_decide(&self, class: &Class) -> bool {
        deciding(class).any(|requirement| self.has_data(requirement))
    }

    /// Whether a requirement has data. Unlike a verdict, this does not wait for history.
    fn has_data(&self, requirement: &Requirement) -> bool {
        requirement.tags().iter().any(|id| {
            let conditions = self.setup.manifest.tags[id].when.iter();
            let mut states = conditions.filter_map(|condition| self.cluster.signals.get(&condition.signal));
            self.check(id, None) == Check::Normal || states.any(|state| !state.readings.is_empty())
        })
    }

    fn coverage(&self) -> Coverage {
        let nodes = self.node_counts();
        let expected = self.cluster.signals.iter().filter(|state| {
            let signal = self.definition(state);
            let is_absent =
                Component::SERVERS.contains(&signal.spec.component) && !nodes.contains_key(&signal.spec.component);
            signal.source() == Source::Metrics && (!is_absent || !state.readings.is_empty())
        });
        let named = |has_value: bool| {
            let own = expected.clone().filter(|state| state.readings.is_empty() != has_value);
            own.map(|state| state.name.to_string()).collect()
        };
        let classes = self.setup.manifest.classes.iter().map(|(name, class)| {
            let without = class.requires.iter().filter(|own| !self.has_data(own));
            ClassCoverage {
                class: name.clone(),
                decidable: self.can_decide(class),
                requirements_without_data: without.map(|requirement| requirement.name.clone()).collect(),
            }
        });
        Coverage { covered_signals: named(true), uncovered_signals: named(false), classes: classes.collect(), nodes }
    }
}
