//! Makes tags of what the engine knows about its input: silence, skewed clocks, conflicts and tools' failures.

use std::sync::Arc;

use sigtag_baselines::{Baseline, Change, Confidence};
use sigtag_proto::Millis;
use sigtag_proto::vocabulary::{Component, Direction, Outcome, Source};

use crate::cluster::View;
use crate::cluster::signals::SignalState;
use crate::manifest::spec::{self, Fact};
use crate::tags::Tag;
use crate::units::Unit;

/// A node that stays away for longer was scaled in. A whole component does not leave like that.
const NODE_MISSED_FOR: Millis = 30 * 60_000;
/// Metrics that stay away for longer were dropped on purpose.
const SIGNAL_MISSED_FOR: Millis = 60 * 60_000;
/// One family may go with a new version or a new setting.
const LEAST_LOST_SIGNALS: usize = 3;
const CONFLICT_SHOWN_FOR: Millis = 60 * 60_000;

/// One occurrence of a fact.
struct Finding {
    id: Option<String>,
    source: Source,
    since: Millis,
    notes: String,
    instances: Vec<Arc<str>>,
    direction: Direction,
    excerpt: Option<String>,
}

impl Finding {
    fn new(source: Source, since: Millis, notes: String) -> Self {
        Self { id: None, source, since, notes, instances: Vec::new(), direction: Direction::Empty, excerpt: None }
    }
}

fn span(span: Millis) -> String {
    Unit::Seconds.format(span as f64 / 1000.0)
}

impl View<'_> {
    pub(super) fn fact_tags(&self) -> Vec<Tag> {
        let mut tags = Vec::new();
        for (id, fact) in &self.setup.manifest.facts {
            let findings = match fact {
                Fact::MetricsSilent => self.silent_source(&[Source::Metrics]).into_iter().collect(),
                Fact::SourceSilent => self.silent_source(&[Source::Logs, Source::TopSql]).into_iter().collect(),
                Fact::ComponentSilent => self.silent_nodes(true).into_iter().collect(),
                Fact::NodeSilent => self.silent_nodes(false).into_iter().collect(),
                Fact::SignalsLost => self.lost_signals().into_iter().collect(),
                Fact::ClockAhead => self.clock_ahead().into_iter().collect(),
                Fact::NameConflict => self.name_conflict().into_iter().collect(),
                Fact::ToolTrouble => self.tool_troubles(),
            };
            tags.extend(
                findings.into_iter().map(|finding| self.fact_tag(id, &self.setup.manifest.tags[id], *fact, finding)),
            );
        }
        tags
    }

    fn silent_source(&self, sources: &[Source]) -> Option<Finding> {
        let mut silent = sources.iter().filter(|source| self.cluster.sources.is_silent(**source, self.step()));
        let source = *silent.next()?;
        let newest = self.cluster.sources.flow(source)?.newest;
        let notes = format!("nothing has come from {source} since {}", sigtag_proto::time::rfc3339(newest));
        Some(Finding::new(source, newest.min(self.now()), notes))
    }

    /// The nodes whose metrics stopped while others' went on: those of whole components, or the rest.
    fn silent_nodes(&self, whole_components: bool) -> Option<Finding> {
        let through = self.cluster.data_through()?;
        let is_silent = |at: Millis| through - at >= 2 * self.step();
        let measured = || {
            let servers = self.cluster.nodes.iter().filter(|(_, node)| Component::SERVERS.contains(&node.component));
            servers.filter_map(|(name, node)| Some((name, node.component, node.measured_at?)))
        };
        let is_heard = |component| measured().any(|(_, own, at)| own == component && !is_silent(at));
        let silent: Vec<_> = measured()
            .filter(|(_, component, at)| is_silent(*at) && is_heard(*component) != whole_components)
            .filter(|(.., at)| whole_components || through - at <= NODE_MISSED_FOR)
            .collect();
        let since = silent.iter().map(|(.., at)| *at).max()?;
        let notes =
            format!("no metrics from {} of {} nodes for {}", silent.len(), measured().count(), span(through - since));
        let instances = silent.into_iter().map(|(name, ..)| name.clone()).collect();
        Some(Finding { instances, ..Finding::new(Source::Metrics, since, notes) })
    }

    /// The vital signals that have stopped for two steps, although nodes of their component still report.
    fn lost_signals(&self) -> Option<Finding> {
        let (through, step) = (self.cluster.data_through()?, self.step());
        let is_heard = |component| {
            let mut nodes = self.cluster.nodes.iter();
            nodes.any(|(_, node)| node.component == component && node.measured_at == Some(through))
        };
        let had_value = |state: &SignalState, from: Millis| {
            let values =
                |subject| state.watch.values(&self.setup.profile.calendar, subject, from / 1000, through / 1000);
            state.watch.subjects().any(|subject| values(subject).num_rows() > 0)
        };
        let absent = self.cluster.signals.iter().filter(|state| {
            let spec = &self.definition(state).spec;
            spec.vital && state.readings.is_empty() && is_heard(spec.component)
        });
        let lost =
            absent.filter(|state| !had_value(state, through - step) && had_value(state, through - SIGNAL_MISSED_FOR));
        let names: Vec<&str> = lost.map(|state| &*state.name).collect();
        let examples = names.get(..LEAST_LOST_SIGNALS)?.join(", ");
        let notes = format!("{} signals have no values any more, among them {examples}", names.len());
        Some(Finding::new(Source::Metrics, through - step, notes))
    }

    fn clock_ahead(&self) -> Option<Finding> {
        let (source, lead) = self.cluster.sources.steady_leads().next()?;
        let notes = format!("{source} are dated {} after they arrive", span(lead.by));
        Some(Finding {
            direction: Direction::High,
            ..Finding::new(Source::ToolStatus, lead.since.min(self.now()), notes)
        })
    }

    fn name_conflict(&self) -> Option<Finding> {
        let conflicts = self.cluster.nodes.conflicts.iter().filter(|(_, at)| self.now() - **at <= CONFLICT_SHOWN_FOR);
        let instances: Vec<_> = conflicts.map(|(name, _)| name.clone()).collect();
        let notes = || "one instance name is used for two components".to_owned();
        let finding = (!instances.is_empty()).then(|| Finding::new(Source::ToolStatus, self.now(), notes()))?;
        Some(Finding { instances, direction: Direction::Failed, ..finding })
    }

    fn tool_troubles(&self) -> Vec<Finding> {
        let mut findings: Vec<Finding> = Vec::new();
        for (at, status) in self.cluster.sources.troubles(self.now()) {
            let code = status.code.map(|code| format!("_{code}")).unwrap_or_default();
            let id = Some(format!("tool_{}_{}{code}", status.tool, status.outcome));
            if findings.iter().all(|known| known.id != id) {
                let notes =
                    format!("the last collection of {} by {} ended as {}", status.source, status.tool, status.outcome);
                findings.push(Finding {
                    id,
                    direction: if status.outcome == Outcome::Empty { Direction::Empty } else { Direction::Failed },
                    excerpt: Some(status.detail.clone()).filter(|detail| !detail.is_empty()),
                    ..Finding::new(Source::ToolStatus, *at, notes)
                });
            }
        }
        findings
    }

    fn fact_tag(&self, id: &str, spec: &spec::Tag, fact: Fact, finding: Finding) -> Tag {
        let node = finding.instances.first().and_then(|name| self.cluster.nodes.get(name));
        Tag {
            id: finding.id.unwrap_or_else(|| id.into()),
            definition: id.into(),
            is_variant: false,
            opens_incident: spec.opens_incident,
            severity: spec.severity,
            source: finding.source,
            component: node.map_or(Component::Unknown, |node| node.component),
            family: "collection".into(),
            symptom: spec.symptom,
            locality: self.locality(&finding.instances, true),
            direction: spec.direction.unwrap_or(finding.direction),
            baseline: Baseline::Absolute,
            change: Change::New,
            confidence: Confidence::High,
            signal: fact.to_string(),
            what: "collection".into(),
            notes: finding.notes,
            excerpt: finding.excerpt,
            value: None,
            unit: Unit::None,
            comparisons: Vec::new(),
            instances: finding.instances,
            subjects: Vec::new(),
            all_instances: Vec::new(),
            started_at: finding.since,
            last_seen: self.now(),
            ended_at: None,
            silenced_by: None,
            news_at: None,
            known_at: self.now(),
        }
    }
}
