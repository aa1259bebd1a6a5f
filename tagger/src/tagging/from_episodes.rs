//! Makes tags of the detector's open episodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use sigtag_baselines::{Baseline, Basis, Change, Comparison, Episode, Side};
use sigtag_proto::vocabulary::{Component, Direction, Locality, Source};

use crate::cluster::View;
use crate::cluster::signals::SignalState;
use crate::manifest::{Use, spec};
use crate::nodes::is_same_place;
use crate::records::Context;
use crate::tags::Tag;
use crate::units::Unit;

/// One episode, with where it comes from.
struct Holding<'a> {
    state: &'a SignalState,
    usage: &'a Use,
    episode: &'a Episode,
    nodes: Vec<Arc<str>>,
    subjects: Vec<Arc<str>>,
    context: Option<Context>,
}

impl Holding<'_> {
    fn distance(&self) -> f64 {
        let Episode { value, expected, .. } = self.episode;
        (value - expected).abs() / (value.abs() + expected.abs()).max(f64::MIN_POSITIVE)
    }
}

impl<'a> View<'a> {
    /// Every tag whose condition holds now.
    pub(crate) fn holding_tags(&self) -> Vec<Tag> {
        let mut by_id: BTreeMap<String, Vec<Holding>> = BTreeMap::new();
        for state in self.cluster.signals.iter() {
            for episode in state.watch.episodes() {
                let usage = &self.definition(state).uses[episode.rule];
                by_id
                    .entry(usage.tag.replace("{signal}", &state.name))
                    .or_default()
                    .push(self.locate(state, usage, episode));
            }
        }
        let mut tags = self.fact_tags();
        let (alone, accompanied): (Vec<_>, Vec<_>) =
            by_id.into_iter().partition(|(_, holdings)| self.spec_of(holdings).with.is_empty());
        for (id, mut holdings) in alone.into_iter().chain(accompanied) {
            let spec = self.spec_of(&holdings);
            holdings.retain(|holding| spec.with.is_empty() || self.has_companion(holding, spec, &tags));
            if let Some(tag) = self.merge(id, spec, holdings) {
                tags.extend(variants(&tag, &spec.variants));
                tags.push(tag);
            }
        }
        tags
    }

    fn spec_of(&self, holdings: &[Holding]) -> &'a spec::Tag {
        &self.setup.manifest.tags[&holdings[0].usage.tag]
    }

    fn locate(&self, state: &'a SignalState, usage: &'a Use, episode: &'a Episode) -> Holding<'a> {
        let signal = self.definition(state);
        let measure = signal.spec.records.as_ref();
        let context =
            measure.and_then(|own| self.cluster.records.context(&signal.spec, own, &episode.subject, self.now()));
        let own = Some(episode.subject.clone()).filter(|subject| !subject.is_empty()).into_iter().collect();
        let (nodes, subjects) = match (signal.is_about_nodes(), &context) {
            (true, context) => (own, context.as_ref().map(|context| context.subjects.clone()).unwrap_or_default()),
            (false, Some(context)) if signal.spec.by == "cluster" => (context.nodes.clone(), context.subjects.clone()),
            (false, context) => (context.as_ref().map(|context| context.nodes.clone()).unwrap_or_default(), own),
        };
        Holding { state, usage, episode, nodes, subjects, context }
    }

    fn has_companion(&self, holding: &Holding, spec: &spec::Tag, tags: &[Tag]) -> bool {
        let mut companions = tags.iter().filter(|tag| !tag.is_variant && spec.with.contains(&tag.definition));
        companions.any(|other| {
            let is_shared =
                |own: &Arc<str>| other.instances.iter().any(|node| is_same_place(own, node, &self.cluster.nodes));
            holding.nodes.is_empty() || other.instances.is_empty() || holding.nodes.iter().any(is_shared)
        })
    }

    /// One tag for all subjects. Where some are news, those that only repeat their pattern are left out.
    fn merge(&self, id: String, spec: &spec::Tag, mut holdings: Vec<Holding>) -> Option<Tag> {
        if holdings.iter().any(|holding| !holding.episode.change.is_usual()) {
            holdings.retain(|holding| !holding.episode.change.is_usual());
        }
        // Records tell when and what more exactly than metrics do.
        holdings.sort_by(|left, right| {
            let rank =
                |holding: &Holding| (holding.usage.severity, holding.usage.opens_incident, holding.context.is_some());
            // Distances on different signals cannot be compared, and a tag lists its main signal first.
            let listed = |holding: &Holding| spec.when.iter().position(|own| *own.signal == *holding.state.name);
            rank(right)
                .cmp(&rank(left))
                .then(listed(left).cmp(&listed(right)))
                .then(right.distance().total_cmp(&left.distance()))
        });
        let lead = holdings.first()?;
        let (signal, episode) = (self.definition(lead.state), lead.episode);
        let instances = distinct(holdings.iter().flat_map(|holding| &holding.nodes));
        let before = self.cluster.tags.open().find(|tag| tag.id == id);
        let started_at =
            |holding: &Holding| holding.context.as_ref().map_or(holding.episode.started_at * 1000, |own| own.first_at);
        let last_seen = |holding: &Holding| match (&holding.context, self.definition(holding.state).source()) {
            (Some(context), _) => context.last_at,
            (None, Source::Metrics) => holding.episode.last_held_at * 1000,
            // Its records have left the window while the episode runs out.
            (None, _) => before.map_or(holding.episode.started_at * 1000, |tag| tag.last_seen),
        };
        let is_running_out = signal.source() != Source::Metrics && lead.context.is_none();
        if let Some(before) = before.filter(|_| is_running_out) {
            return Some(before.clone());
        }
        let side = if lead.usage.rule.side == Side::High { Direction::High } else { Direction::Low };
        let node_component = instances.first().and_then(|name| self.cluster.nodes.get(name)).map(|node| node.component);
        Some(Tag {
            id,
            definition: lead.usage.tag.clone(),
            is_variant: false,
            opens_incident: holdings.iter().any(|holding| holding.usage.opens_incident),
            severity: lead.usage.severity,
            source: signal.source(),
            component: node_component
                .filter(|_| signal.spec.component == Component::Unknown)
                .unwrap_or(signal.spec.component),
            family: signal.spec.family.clone(),
            symptom: spec.symptom,
            locality: self.locality(&instances, signal.spec.by == "cluster" || signal.is_about_nodes()),
            direction: spec.direction.unwrap_or(side),
            baseline: episode.baseline,
            change: episode.change,
            confidence: holdings.iter().map(|holding| holding.episode.confidence).max()?,
            signal: lead.state.name.to_string(),
            what: signal.spec.what.clone().unwrap_or_else(|| lead.state.name.to_string()),
            notes: notes(&signal.spec, lead),
            excerpt: lead.context.as_ref().and_then(|context| context.excerpt.clone()),
            value: Some(episode.value),
            unit: signal.spec.unit,
            comparisons: episode.comparisons.to_vec(),
            subjects: distinct(holdings.iter().flat_map(|holding| &holding.subjects)),
            instances,
            all_instances: Vec::new(),
            started_at: holdings.iter().map(started_at).min()?,
            last_seen: holdings.iter().map(last_seen).max()?,
            ended_at: None,
            silenced_by: None,
            news_at: None,
            known_at: self.now(),
        })
    }

    pub(super) fn locality(&self, instances: &[Arc<str>], is_placed: bool) -> Locality {
        let nodes = &self.cluster.nodes;
        let component = instances.first().and_then(|name| nodes.get(name)).map(|node| node.component);
        let of_its_kind = nodes.iter().filter(|(_, node)| Some(node.component) == component).count();
        match instances.len() {
            0 if is_placed => Locality::ClusterWide,
            0 => Locality::Unknown,
            1 => Locality::SingleNode,
            count if count >= of_its_kind => Locality::ClusterWide,
            _ => Locality::NodeGroup,
        }
    }
}

/// A count of records is told as such: "3 in 5 min" says more than "3 against a limit of 0".
fn notes(signal: &spec::Signal, Holding { usage, episode, .. }: &Holding) -> String {
    match (&signal.records, usage.rule.basis) {
        (Some(measure), Basis::Limit(_)) if measure.take == spec::Take::Count => {
            let usual = if episode.change.is_usual() { ", as on earlier days at this time" } else { "" };
            format!(
                "{} in {}{usual}",
                Unit::Count.format(episode.value),
                Unit::Seconds.format(measure.window.as_secs_f64())
            )
        }
        _ => episode.describe(&|value| signal.unit.format(value)),
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a Arc<str>>) -> Vec<Arc<str>> {
    let mut seen = hashbrown::HashSet::new();
    names.filter(|name| !name.is_empty() && seen.insert(*name)).cloned().collect()
}

fn variants(tag: &Tag, ids: &spec::Variants) -> Vec<Tag> {
    let variant = |id: &String, baseline| Tag {
        id: id.clone(),
        is_variant: true,
        opens_incident: false,
        severity: None,
        baseline,
        ..tag.clone()
    };
    let departs_from = |baseline| {
        let comparison = tag.comparisons.iter().find(|comparison| comparison.baseline == baseline);
        let change = comparison.map(|comparison| comparison.change);
        let is_low = matches!(tag.direction, Direction::Low | Direction::Drop | Direction::Empty);
        let departs =
            if is_low { change == Some(Change::Lower) } else { matches!(change, Some(Change::Higher | Change::New)) };
        departs && !tag.change.is_usual()
    };
    let departures = [(&ids.yesterday, Baseline::PreviousDay), (&ids.last_week, Baseline::PreviousWeek)];
    let departures = departures.into_iter().filter(|(_, baseline)| departs_from(*baseline));
    let usual = ids.usual.iter().filter(|_| tag.change.is_usual()).map(|id| variant(id, tag.baseline));
    let is_as_last_week = |own: &Comparison| own.baseline == Baseline::PreviousWeek && own.change.is_usual();
    let weekly =
        ids.as_last_week.iter().filter(|_| tag.change.is_usual() && tag.comparisons.iter().any(is_as_last_week));
    let weekly = weekly.map(|id| Tag { change: Change::Same, ..variant(id, Baseline::PreviousWeek) });
    departures.filter_map(|(id, baseline)| Some(variant(id.as_ref()?, baseline))).chain(usual).chain(weekly).collect()
}
