//! A cluster together with what it is judged by, for reading. Reports, queries and tables are methods of it.

use sigtag_proto::Millis;
use sigtag_proto::vocabulary::{Component, Source, SourceState, Symptom};

use super::Cluster;
use super::signals::SignalState;
use crate::manifest::Signal;
use crate::manifest::spec::Fact;
use crate::records::Stored;
use crate::settings::Setup;
use crate::tags::Tag;
use crate::time::Window;

#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub cluster: &'a Cluster,
    pub setup: Setup<'a>,
    /// The window for which sources and checks answer. Without one they answer for the latest step.
    pub requested: Option<Window>,
    /// Older rows, from files.
    pub stored: &'a Stored,
}

/// What it means that a tag is not open.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Check {
    /// The cluster does not have the source or the component.
    NotApplicable,
    NotCheckable,
    Normal,
}

impl<'a> View<'a> {
    pub fn now(&self) -> Millis {
        self.cluster.now.unwrap_or_default()
    }

    pub fn step(&self) -> Millis {
        self.setup.settings.step()
    }

    pub fn definition(&self, state: &SignalState) -> &'a Signal {
        &self.setup.manifest.signals[state.definition]
    }

    pub fn source_state(&self, source: Source) -> SourceState {
        if let Some(window) = self.requested {
            return self.source_state_in(source, window);
        }
        let has_holes = || self.cluster.tags.open().any(|tag| tag.symptom == Symptom::Missing && tag.source == source);
        match self.cluster.sources.state(source, self.now(), self.step()) {
            SourceState::Available if has_holes() => SourceState::Partial,
            state => state,
        }
    }

    /// The tags that are open now, or that were at some time in the requested window.
    pub fn open_tags(&self) -> impl Iterator<Item = &'a Tag> {
        let Window { start, end } = self.requested.unwrap_or(Window::at(Millis::MAX));
        self.cluster.tags.since(start.saturating_add(1)).filter(move |tag| tag.started_at <= end)
    }

    /// Whether the tag could have opened at the latest step or throughout the requested window, anywhere or on one node.
    pub fn check(&self, tag: &str, node: Option<&str>) -> Check {
        let companions = self.setup.manifest.tags.get(tag).into_iter().flat_map(|spec| &spec.with);
        let companion = companions.map(|other| self.check_conditions(other, None)).max();
        self.check_conditions(tag, node).min(companion.unwrap_or(Check::Normal))
    }

    fn check_conditions(&self, tag: &str, node: Option<&str>) -> Check {
        let Some(spec) = self.setup.manifest.tags.get(tag) else { return Check::NotApplicable };
        let states = spec.when.iter().filter_map(|condition| self.cluster.signals.get(&condition.signal));
        let of_fact = match (spec.fact, self.requested) {
            (None, _) => Check::NotApplicable,
            // Files have no time of arrival to hold a clock against.
            (Some(Fact::ClockAhead), _) if !self.setup.settings.repeat_reports => Check::NotCheckable,
            (Some(_), Some(window)) => self.check_fact_in(window),
            (Some(_), None) => Check::Normal,
        };
        states.map(|state| self.check_signal(state, tag, node)).max().unwrap_or(of_fact)
    }

    fn check_signal(&self, state: &SignalState, tag: &str, node: Option<&str>) -> Check {
        let signal = self.definition(state);
        let (component, nodes) = (signal.spec.component, &self.cluster.nodes);
        let source = self.source_state(signal.source());
        let is_absent = Component::SERVERS.contains(&component) && !nodes.has(component) && state.readings.is_empty();
        if source == SourceState::NotConfigured || is_absent {
            return Check::NotApplicable;
        }
        if let Some(window) = self.requested {
            return if self.was_checked(state, tag, node, window) { Check::Normal } else { Check::NotCheckable };
        }
        let has_data = match signal.source() {
            Source::Metrics => {
                let covers_node = node.is_none_or(|node| !signal.is_about_nodes() || state.value(node).is_some());
                covers_node && source != SourceState::Missing && source != SourceState::Failed
            }
            Source::Logs => {
                let is_heard = |own| [Component::Unknown, own].contains(&component);
                let has_logs = nodes.iter().any(|(_, node)| node.logged_at.is_some() && is_heard(node.component));
                source == SourceState::Available && has_logs
            }
            // TopSQL holds only the heaviest statements, so what is not in it is not cleared.
            Source::TopSql => false,
            _ => source == SourceState::Available,
        };
        let mut rules = signal.uses.iter().enumerate().filter(|(_, usage)| usage.tag == tag);
        let is_judged = rules.any(|(position, usage)| state.has_verdict(signal, position, usage));
        if has_data && is_judged { Check::Normal } else { Check::NotCheckable }
    }
}
