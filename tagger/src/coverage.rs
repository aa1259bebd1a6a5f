//! What the engine knows of each cluster, in brief, and which classes its data can decide.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::{Component, Severity, Source, SourceState};

use crate::cluster::sources::DATA_SOURCES;
use crate::cluster::{Check, View};
use crate::engine::Engine;
use crate::manifest::spec::Requirement;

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

impl View<'_> {
    fn node_counts(&self) -> BTreeMap<Component, usize> {
        let mut counts = BTreeMap::new();
        self.cluster.nodes.iter().for_each(|(_, node)| *counts.entry(node.component).or_default() += 1);
        counts
    }

    fn summary(&self) -> ClusterSummary {
        let incident = self.cluster.incidents.current.as_ref();
        ClusterSummary {
            id: self.cluster.id.clone(),
            data_through: self.cluster.data_through().map(rfc3339),
            nodes: self.node_counts(),
            open_tags: self.cluster.tags.open().count(),
            incident: incident.map(|incident| incident.id.clone()),
            severity: incident.map(|incident| incident.severity),
            class: incident.and_then(|incident| Some(incident.class.as_ref()?.class.clone())),
            sources: DATA_SOURCES.into_iter().map(|source| (source, self.source_state(source))).collect(),
        }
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
            let has_keys = class.requires.iter().any(|requirement| requirement.key);
            let (with, without): (Vec<_>, Vec<_>) = class.requires.iter().partition(|own| self.has_data(own));
            ClassCoverage {
                class: name.clone(),
                decidable: with.iter().any(|requirement| requirement.key || !has_keys),
                requirements_without_data: without.iter().map(|requirement| requirement.name.clone()).collect(),
            }
        });
        Coverage { covered_signals: named(true), uncovered_signals: named(false), classes: classes.collect(), nodes }
    }
}
