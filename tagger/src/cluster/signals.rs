//! Gives each signal's readings to its detector, step by step.

mod recorded;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_baselines::{Basis, Reading, Watch};
use sigtag_proto::Millis;
use sigtag_proto::labels::{Labels, NAME};
use sigtag_proto::record::Event;
use sigtag_proto::vocabulary::{Component, Source};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::sources::Sources;
use crate::manifest::spec::{Edge, Mark};
use crate::manifest::{Manifest, Signal, Use};
use crate::nodes::Nodes;
use crate::promql::Store;
use crate::records::{Kept, Records};
use crate::runs::Runs;
use crate::settings::Setup;

/// Where a step's metric values come from.
pub(crate) enum Input<'a> {
    Samples(&'a mut Store),
    Ready(&'a BTreeMap<String, Vec<(Labels, f64)>>),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct SignalState {
    pub name: Arc<str>,
    /// The position of its definition in the manifest.
    pub definition: usize,
    identity: u64,
    #[serde(with = "crate::packed")]
    pub watch: Watch,
    /// The latest step's readings, by subject.
    pub readings: Vec<Reading>,
    /// Each subject's last value and its time, for a signal that marks events.
    marked: BTreeMap<Arc<str>, (f64, Millis)>,
    /// When each tag that reads the signal had a verdict on it.
    #[serde(default)]
    checked: Vec<(String, Runs)>,
    /// The last step without a defined reading.
    #[serde(default)]
    blind_at: Millis,
}

/// Sorted by name.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Signals(Vec<SignalState>);

/// A rule that holds for fewer steps than this, and opens nothing, was checked all the same.
const PASSING_STEPS: Millis = 3;
const MARK_REMEMBERED: Millis = 24 * 3_600_000;

impl SignalState {
    pub fn value(&self, subject: &str) -> Option<f64> {
        let found = self.readings.binary_search_by(|reading| (*reading.subject).cmp(subject)).ok()?;
        Some(self.readings[found].value).filter(|value| !value.is_nan())
    }

    fn read(&mut self, subject: Arc<str>, group: u64, value: f64) {
        self.readings.push(Reading { subject, group, value });
    }

    /// Where several series name one subject, the largest value stands for it.
    fn settle(&mut self) {
        self.readings.sort_by(|left, right| left.subject.cmp(&right.subject));
        self.readings.dedup_by(|later, kept| {
            let is_same = later.subject == kept.subject;
            if is_same {
                kept.value = kept.value.max(later.value);
            }
            is_same
        });
    }

    fn observe(&mut self, setup: Setup, end: Millis) {
        self.watch.observe(&setup.profile.calendar, &setup.profile.rules[self.definition], end / 1000, &self.readings);
    }

    /// Whether the rule at this position had a verdict at the latest step. A limit on records needs no reading.
    pub fn has_verdict(&self, signal: &Signal, position: usize, usage: &Use) -> bool {
        (signal.source() != Source::Metrics && matches!(usage.rule.basis, Basis::Limit(_)))
            || self.watch.could_check(position)
    }

    fn note_verdicts(&mut self, signal: &Signal, end: Millis, step: Millis) {
        if self.readings.iter().all(|reading| reading.value.is_nan()) {
            self.blind_at = end;
        }
        let reach = if end - self.blind_at > PASSING_STEPS * step { PASSING_STEPS * step } else { step };
        for (position, usage) in signal.uses.iter().enumerate() {
            if self.has_verdict(signal, position, usage) {
                let known = self.checked.iter().position(|(tag, _)| *tag == usage.tag).unwrap_or_else(|| {
                    self.checked.push((usage.tag.clone(), Runs::default()));
                    self.checked.len() - 1
                });
                self.checked[known].1.note(end, reach);
            }
        }
    }

    pub(crate) fn checked(&self, tag: &str) -> Option<&Runs> {
        self.checked.iter().find(|(own, _)| own == tag).map(|(_, runs)| runs)
    }

    fn mark(&mut self, mark: &Mark, nodes: &Nodes, end: Millis, events: &mut Vec<Kept<Event>>) {
        for Reading { subject, value, .. } in self.readings.iter().filter(|reading| reading.value.is_finite()) {
            let Some((before, _)) = self.marked.insert(subject.clone(), (*value, end)) else { continue };
            let at = match mark.when {
                Edge::Begins if before <= 0.0 && *value > 0.0 => end,
                Edge::Rises if *value > before => end,
                Edge::Falls if *value < before => end,
                // Some exporters work a start time out anew at each scrape, and are a second or two off.
                Edge::TimeAdvances if *value > before + 5.0 => ((value * 1000.0) as Millis).clamp(0, end),
                _ => continue,
            };
            let component = nodes.get(subject).map_or(Component::Unknown, |node| node.component);
            let event = Event { kind: mark.event.clone(), detail: String::new() };
            events.push(Kept::new(at, end, component, subject.clone(), event));
        }
        self.marked.retain(|_, (_, at)| end - *at < MARK_REMEMBERED);
    }
}

/// When a node counts as measured. One that gives nothing but NaN is as unknown as a silent one.
fn measured_at(value: f64, end: Millis) -> Option<Millis> {
    (!value.is_nan()).then_some(end)
}

/// What an element of a signal's result is about.
fn subject(signal: &Signal, labels: &Labels, nodes: &mut Nodes, at: Option<Millis>) -> Option<Arc<str>> {
    let spec = &signal.spec;
    if spec.by == "cluster" {
        return Some(Arc::default());
    }
    let name = labels.get(&spec.by)?;
    if let Some(alias) = spec.alias.as_ref().and_then(|label| labels.get(label)) {
        nodes.alias(alias, name);
    }
    Some(match spec.by.as_str() {
        "instance" => nodes.measured(name, spec.component, at),
        _ if spec.names_a_node => nodes.resolve(name, spec.component),
        _ => name.into(),
    })
}

/// A gauge's subject is its instance with any further labels, and its peers have the same further labels.
fn gauge_subject(labels: &Labels, nodes: &mut Nodes, at: Option<Millis>) -> (Arc<str>, u64) {
    let instance = labels.get("instance").map(|name| nodes.measured(name, Component::Unknown, at)).unwrap_or_default();
    let job = labels.get("job").map_or(0, |job| xxh3_64(job.as_bytes()));
    let further = labels.iter().filter(|(name, _)| ![NAME, "instance", "job", "pod"].contains(name));
    let further: Vec<String> = further.map(|(name, value)| format!("{name}={value}")).collect();
    if further.is_empty() {
        return (instance, job);
    }
    let further = further.join(",");
    (format!("{instance}{{{further}}}").into(), xxh3_64_with_seed(further.as_bytes(), job))
}

impl Signals {
    pub fn iter(&self) -> impl Iterator<Item = &SignalState> + Clone {
        self.0.iter()
    }

    pub fn get(&self, name: &str) -> Option<&SignalState> {
        self.position(name).ok().map(|position| &self.0[position])
    }

    fn position(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|state| (*state.name).cmp(name))
    }

    /// The state of a defined signal, or of a metric that the manifest's template covers.
    fn entry(&mut self, name: &str, manifest: &Manifest) -> Option<&mut SignalState> {
        let position = match self.position(name) {
            Ok(position) => position,
            Err(position) => {
                let definition = manifest.template()?;
                let identity = manifest.signals[definition].identity;
                self.0.insert(position, SignalState { name: name.into(), definition, identity, ..Default::default() });
                position
            }
        };
        Some(&mut self.0[position])
    }

    /// Keeps the history of the signals that `manifest` defines in the same way, under whatever name, be they in use
    /// or among the `old` ones. The history of the others is left in `old`.
    pub fn adopt(&mut self, manifest: &Manifest, old: &mut Vec<SignalState>) {
        old.splice(..0, self.0.drain(..));
        for (definition, signal) in manifest.signals.iter().enumerate() {
            let mut same: Vec<_> = old.extract_if(.., |state| state.identity == signal.identity).collect();
            if !signal.spec.every_metric {
                let kept = same.iter().position(|state| *state.name == signal.name).unwrap_or(0);
                let state = if same.is_empty() { SignalState::default() } else { same.swap_remove(kept) };
                old.append(&mut same);
                same.push(SignalState { name: signal.name.as_str().into(), identity: signal.identity, ..state });
            }
            self.0.extend(same.into_iter().map(|state| SignalState { definition, ..state }));
        }
        old.retain(|state| state.watch.subjects().next().is_some());
        self.0.iter_mut().for_each(|state| state.watch.reset_rules());
        self.0.sort_by(|left, right| left.name.cmp(&right.name));
    }

    pub fn backfill(&mut self, setup: Setup, nodes: &mut Nodes, name: &str, labels: &Labels, points: &[(Millis, f64)]) {
        let Some(newest) = points.iter().map(|(at, _)| *at).max() else { return };
        let Some(state) = self.entry(name, setup.manifest) else { return };
        if let Some(subject) = subject(&setup.manifest.signals[state.definition], labels, nodes, Some(newest)) {
            let points: Vec<_> = points.iter().map(|(at, value)| (at / 1000, *value)).collect();
            state.watch.backfill(&setup.profile.calendar, &subject, &points);
        }
    }

    /// Judges the step of every metric signal, and returns the events that they mark.
    pub(crate) fn observe_metrics(
        &mut self,
        setup: Setup,
        nodes: &mut Nodes,
        input: Input,
        end: Millis,
    ) -> Vec<Kept<Event>> {
        let signals = &setup.manifest.signals;
        let is_metric = |state: &&mut SignalState| signals[state.definition].source() == Source::Metrics;
        self.0.iter_mut().filter(is_metric).for_each(|state| state.readings.clear());
        match input {
            Input::Samples(store) => self.evaluate(setup, nodes, store, end),
            Input::Ready(values) => self.take_ready(setup, nodes, values, end),
        }
        self.0.iter_mut().filter(is_metric).for_each(SignalState::settle);
        self.group_peers(setup, nodes);

        let mut events = Vec::new();
        for state in self.0.iter_mut().filter(is_metric) {
            state.observe(setup, end);
            state.note_verdicts(&signals[state.definition], end, setup.settings.step());
            if let Some(mark) = &signals[state.definition].spec.marks {
                state.mark(mark, nodes, end, &mut events);
            }
        }
        events
    }

    fn evaluate(&mut self, setup: Setup, nodes: &mut Nodes, store: &mut Store, end: Millis) {
        for state in &mut self.0 {
            let signal = &setup.manifest.signals[state.definition];
            let Some((query, _)) = signal.query else { continue };
            store.evaluate(&setup.manifest.program, query, end, &mut |labels, value| {
                if let Some(subject) = subject(signal, labels, nodes, measured_at(value, end)) {
                    state.read(subject, 0, value);
                }
            });
        }
        if setup.manifest.is_generic() {
            store.step_samples(end - setup.settings.step(), end, &mut |labels, samples| {
                let numbers = samples.iter().map(|(_, value)| *value).filter(|value| value.is_finite());
                let mean = numbers.clone().sum::<f64>() / numbers.count() as f64;
                let (subject, group) = gauge_subject(labels, nodes, measured_at(mean, end));
                if let Some(state) = self.entry(labels.metric(), setup.manifest) {
                    state.read(subject, group, mean);
                }
            });
        }
    }

    fn take_ready(
        &mut self,
        setup: Setup,
        nodes: &mut Nodes,
        ready: &BTreeMap<String, Vec<(Labels, f64)>>,
        end: Millis,
    ) {
        for (name, values) in ready {
            let Some(state) = self.entry(name, setup.manifest) else { continue };
            let signal = &setup.manifest.signals[state.definition];
            for (labels, value) in values.iter().filter(|_| signal.source() == Source::Metrics) {
                if let Some(subject) = subject(signal, labels, nodes, measured_at(*value, end)) {
                    state.read(subject, 0, *value);
                }
            }
        }
    }

    /// Nodes are peers when they share a component, a node group and the values of the signal's `peer_group`.
    fn group_peers(&mut self, setup: Setup, nodes: &Nodes) {
        for position in 0..self.0.len() {
            let signal = &setup.manifest.signals[self.0[position].definition];
            if self.0[position].readings.len() < 2 || !signal.is_about_nodes() || signal.source() != Source::Metrics {
                continue;
            }
            let mut readings = std::mem::take(&mut self.0[position].readings);
            let roles: Vec<&SignalState> = signal.spec.peer_group.iter().filter_map(|name| self.get(name)).collect();
            for reading in &mut readings {
                let mut mix = |bytes: &[u8]| reading.group = xxh3_64_with_seed(bytes, reading.group);
                mix(&[nodes.get(&reading.subject).map_or(Component::Unknown, |node| node.component) as u8]);
                setup.profile.node_group(&reading.subject).inspect(|group| mix(group.as_bytes()));
                for role in &roles {
                    mix(&role.value(&reading.subject).map_or(i64::MIN, |value| value.round() as i64).to_le_bytes());
                }
            }
            self.0[position].readings = readings;
        }
    }

    /// Judges the step of every signal that reads records.
    pub fn observe_records(&mut self, setup: Setup, nodes: &Nodes, sources: &Sources, records: &Records, end: Millis) {
        self.0.iter_mut().for_each(|state| state.observe_records(setup, nodes, sources, records, end));
    }
}

impl SignalState {
    /// Judges the step, if the signal reads records.
    fn observe_records(&mut self, setup: Setup, nodes: &Nodes, sources: &Sources, records: &Records, end: Millis) {
        let spec = &setup.manifest.signals[self.definition].spec;
        let Some(measure) = &spec.records else { return };
        self.readings.clear();
        for (key, value) in records.measure(spec, measure, end) {
            self.read(key.into(), 0, value);
        }
        // No record means zero only where records would have come, and for what was abnormal a moment ago.
        let mut quiet: Vec<Arc<str>> = self.watch.episodes().iter().map(|open| open.subject.clone()).collect();
        let is_flowing = sources.is_configured(measure.from) && !sources.is_silent(measure.from, setup.settings.step());
        let is_heard = |component| [Component::Unknown, component].contains(&spec.component);
        let logging = || nodes.iter().filter(|(_, node)| node.logged_at.is_some() && is_heard(node.component));
        if is_flowing {
            match (spec.by.as_str(), measure.from) {
                ("cluster", _) => quiet.push(Arc::default()),
                ("instance", Source::Logs) => quiet.extend(logging().map(|(name, _)| name.clone())),
                _ => {}
            }
        }
        quiet.into_iter().for_each(|subject| self.read(subject, 0, 0.0));
        self.settle();
        self.observe(setup, end);
        if is_flowing && (measure.from != Source::Logs || logging().next().is_some()) {
            self.note_verdicts(&setup.manifest.signals[self.definition], end, setup.settings.step());
        }
    }
}
