//! The incident view: what happened where and since when, compared with what, and what could not be checked.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sigtag_evidence::past::Past;
use sigtag_proto::{
    ClassId, ClusterId, Confidence, DecidingRule, FaultClass, Incident, IncidentId, IncidentState, InstanceId, Report,
    RequirementState, Severity, Source, SourceState, Tag, TagId, TimeScope, Timestamp, incident_lead,
};
use sigtag_tagger::report::{self, Origin, ReportScope, TimelineEntry};
use sigtag_tagger::{Manifest, Snapshot};

use super::cards::{self, Card};
use super::clock_skew::ClockSkewWarning;
use super::headline::{about_class, headline, lead_tag};
use super::{repro_queries, sources};

const MOST_TIMELINE_ROWS: usize = 200;

/// An incident in a list.
#[derive(Serialize, Deserialize)]
pub struct IncidentRow {
    pub id: IncidentId,
    cluster: ClusterId,
    severity: Severity,
    pub started_at: Timestamp,
    ended_at: Option<Timestamp>,
    pub class: Option<ClassId>,
    confidence: Option<Confidence>,
}

#[derive(Serialize, Deserialize)]
pub struct IncidentView {
    #[serde(flatten)]
    pub row: IncidentRow,
    headline: String,
    /// Where the first card's tag holds.
    nodes: Vec<InstanceId>,
    /// The lead tag's first, then the one about what clients feel.
    cards: Vec<Card>,
    /// The position of the card about what clients feel.
    felt: Option<usize>,
    has_metrics: bool,
    tag_ids: Vec<TagId>,
    /// The heaviest statement that a drill-down found.
    statement: Option<String>,
    statements_sql: Option<String>,
    unchecked: Vec<String>,
    classes: Vec<ClassView>,
    timeline: Vec<TimelineRow>,
    /// The report that the classes and the drill-downs come from, unless it is no longer kept.
    report: Option<Arc<Report>>,
}

#[derive(Serialize, Deserialize)]
struct ClassView {
    #[serde(flatten)]
    class: FaultClass,
    about: String,
}

#[derive(Serialize, Deserialize)]
struct TimelineRow {
    at: Timestamp,
    /// A tag's id, or an event's kind.
    what: String,
    words: String,
    instances: Vec<InstanceId>,
    ended_at: Option<Timestamp>,
    is_event: bool,
    is_background: bool,
}

impl IncidentRow {
    pub fn new(cluster: &Snapshot, incident: &Incident) -> Self {
        Self {
            id: incident.id.clone(),
            cluster: cluster.id.clone(),
            severity: incident.severity,
            started_at: incident.started_at,
            ended_at: incident.ended_at,
            class: incident.best_class.as_ref().map(|class| class.class.clone()),
            confidence: incident.best_class.as_ref().map(|class| class.confidence),
        }
    }
}

impl IncidentView {
    pub fn new(past: Past, incident: &Incident) -> Result<Self, String> {
        let (cluster, manifest) = (past.cluster, past.cluster.manifest());
        let report = match incident.state() {
            IncidentState::Open => report::present(cluster).map(Arc::new),
            IncidentState::Closed => past.best_report(incident)?,
        };
        let (scope, primary) =
            (ReportScope::of_incident(cluster, incident), report.as_deref().and_then(Report::primary));
        let data_through = cluster.data_through().unwrap_or(incident.started_at);
        let window = incident.window(data_through.max(incident.started_at));

        let tags = ordered_tags(&scope, report.as_deref());
        let mut cards = cards::cards(past, &tags, Some(window), data_through)?;
        if let Some(felt) = cards.iter().skip(1).position(|card| card.first().is_felt()) {
            cards[1..=felt + 1].rotate_right(1);
        }
        let classes = report.iter().flat_map(|report| report.fault_classification.ranked());
        let class_view =
            |class: &FaultClass| ClassView { class: class.clone(), about: about_class(manifest, Some(class)).into() };
        let metrics = report.as_ref().map(|report| report.evidence_inventory.data_sources.state(Source::Metrics));
        Ok(Self {
            row: IncidentRow::new(cluster, incident),
            headline: headline(manifest, primary, cards.first().map(|card| card.first().id.as_str())),
            nodes: cards.first().map(|card| affected_nodes(cluster, card.first())).unwrap_or_default(),
            felt: cards.iter().position(|card| card.first().is_felt()),
            has_metrics: metrics == Some(SourceState::Available),
            tag_ids: cards.iter().flat_map(|card| &card.tags).map(|view| view.tag.id.clone()).collect(),
            statement: report.as_ref().and_then(|report| heaviest_statement(manifest, report)),
            statements_sql: repro_queries::statements(cluster, window.with_lead(incident_lead(cluster.step()))),
            unchecked: unchecked(manifest, report.as_deref(), cards.first()),
            classes: classes.map(class_view).collect(),
            timeline: timeline(&scope),
            cards,
            report,
        })
    }

    /// Notes that a clock may be wrong. If missing data is all that the incident is about, that is the headline.
    pub fn warn_of_clock_skew(&mut self, manifest: &Manifest, warning: ClockSkewWarning) {
        self.unchecked.insert(0, warning.to_string());
        let primary = self.classes.first().and_then(|view| manifest.classes.get(&view.class.class));
        if primary.is_some_and(|class| class.about_evidence) {
            self.headline = "A node's clock is ahead, or the other nodes' metrics have stopped".into();
            self.nodes = vec![warning.node];
        }
    }
}

/// The incident's tags without its background, with the lead tag first.
fn ordered_tags<'a>(scope: &ReportScope<'a>, report: Option<&Report>) -> Vec<&'a Tag> {
    let mut tags = scope.tags();
    tags.retain(|tag| scope.time_scope(tag) == TimeScope::CanonicalWindow);
    cards::sort_as_reported(&mut tags, report);
    // A variant has no card of its own, so it must not lead where its base tag can.
    tags.sort_by_key(|tag| tag.is_variant);
    let published: Vec<_> =
        tags.iter().map(|tag| tag.published(TimeScope::CanonicalWindow, scope.cluster.step())).collect();
    if let Some(lead) = lead_tag(scope.cluster.manifest(), report.and_then(Report::primary), &published) {
        tags[..=lead].rotate_right(1);
    }
    tags
}

/// The tag's nodes of its own component, if it has any. The others only ran the statements that showed it.
/// A fact about the input holds for all its nodes alike.
fn affected_nodes(cluster: &Snapshot, tag: &Tag) -> Vec<InstanceId> {
    let is_of_component =
        |name: &&InstanceId| cluster.nodes.get(name).is_some_and(|node| node.component == tag.component);
    let of_component: Vec<_> = tag.instances.iter().filter(is_of_component).cloned().collect();
    if tag.rule == DecidingRule::Fact || of_component.is_empty() { tag.instances.clone() } else { of_component }
}

fn heaviest_statement(manifest: &Manifest, report: &Report) -> Option<String> {
    let lists_statements = |name: &str| manifest.drill_downs.get(name).is_some_and(|spec| spec.statements);
    let lists = report.drill_downs.iter().filter(|drill_down| lists_statements(&drill_down.name));
    lists.filter_map(|list| list.findings.first()).find_map(|finding| finding.excerpt.clone())
}

fn unchecked(manifest: &Manifest, report: Option<&Report>, lead: Option<&Card>) -> Vec<String> {
    let mut gaps = report.map(|report| sources::gaps_in(report, manifest)).unwrap_or_default();
    if let Some(plot) = lead.and_then(|card| card.plot.as_ref())
        && !plot.lacks.is_empty()
    {
        gaps.push(format!("{}: no history", plot.lacks.join(" and ")));
    }
    let requirements = report.and_then(Report::primary).into_iter().flat_map(|class| &class.requirements);
    let without_data = requirements.filter(|requirement| requirement.state == RequirementState::NotCheckable);
    let names = without_data.map(|requirement| &requirement.name).join(", ");
    if !names.is_empty() {
        gaps.push(format!("{names}: too little data"));
    }
    gaps
}

/// As a report's timeline, but with every episode of each tag and with those of the background.
fn timeline(scope: &ReportScope) -> Vec<TimelineRow> {
    let episodes: Vec<&Tag> = scope.cluster.tags.within(scope.with_background()).collect();
    let (mut entries, _) = report::timeline(scope, &episodes);
    // The entries nearest the onset say most.
    entries.sort_by_key(|entry| (entry.at - scope.looked_at().start).abs());
    entries.truncate(MOST_TIMELINE_ROWS);
    entries.sort_by_key(|entry| entry.at);
    let row = |TimelineEntry { at, origin, instances, time_scope }| {
        let (what, words, ended_at) = match origin {
            Origin::Event(event) => (event.name.to_string(), &*event.excerpt, None),
            Origin::Onset(tag) => {
                (tag.id.to_string(), cards::about(scope.cluster.manifest(), tag).unwrap_or(&tag.notes), tag.ended_at)
            }
        };
        let (is_event, is_background) = (matches!(origin, Origin::Event(_)), time_scope == TimeScope::Background);
        TimelineRow { at, what, words: words.into(), instances, ended_at, is_event, is_background }
    };
    entries.into_iter().map(row).collect()
}
