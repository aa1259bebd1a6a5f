//! The report's tags, inventory and timeline, in their published form.

use sigtag_baselines::Confidence;
use sigtag_proto::Millis;
use sigtag_proto::report::{
    Cluster, CollectionError, Comparison, DataSources, EvidenceInventory, Observation, SignalTag, TimeWindow,
    TimelineItem,
};
use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::{Source, SourceState, TagDuration, TimeScope};

use super::Scope;
use crate::cluster::View;
use crate::cluster::sources::DATA_SOURCES;
use crate::tags::Tag;
use crate::time::BACKGROUND;
use crate::time::Window;
use crate::units::significant;

const MAX_OBSERVATIONS: usize = 5;
const MAX_EVENTS: usize = 200;
const NAMED_IN_A_SENTENCE: usize = 3;

fn published(value: Option<f64>) -> Option<f64> {
    // More digits would only be noise, and would differ between machines.
    value.filter(|value| value.is_finite()).map(|value| significant(value, 5))
}

fn names(names: &[std::sync::Arc<str>]) -> Vec<String> {
    names.iter().map(|name| name.to_string()).collect()
}

pub(super) fn signal_tag(tag: &Tag, time_scope: TimeScope, step: Millis) -> SignalTag {
    let duration = match tag.source {
        Source::Events => TagDuration::CorrelatedWindow,
        _ if tag.last_seen - tag.started_at >= step => TagDuration::Sustained,
        _ => TagDuration::Instant,
    };
    let comparison = |own: &sigtag_baselines::Comparison| Comparison {
        baseline: own.baseline.as_str().into(),
        expected: published(own.expected),
        change: own.change.as_str().into(),
    };
    SignalTag {
        id: tag.id.clone(),
        source: tag.source.to_string(),
        component: tag.component.to_string(),
        metric_family: tag.family.clone(),
        symptom: tag.symptom.to_string(),
        locality: tag.locality.to_string(),
        direction: tag.direction.to_string(),
        duration: duration.to_string(),
        baseline: tag.baseline.as_str().into(),
        change: tag.change.as_str().into(),
        confidence: tag.confidence.as_str().into(),
        evidence_ref: tag.evidence_ref(),
        notes: tag.notes.clone(),
        signal: tag.signal.clone(),
        instances: names(&tag.instances),
        value: published(tag.value),
        unit: tag.unit.to_string(),
        started_at: rfc3339(tag.started_at),
        ended_at: tag.ended_at.map(rfc3339),
        time_scope: time_scope.to_string(),
        comparisons: tag.comparisons.iter().map(comparison).collect(),
        subjects: names(&tag.subjects),
        silenced_by: tag.silenced_by.clone(),
        excerpt: tag.excerpt.clone(),
    }
}

fn observation(tag: &Tag) -> Observation {
    let members = if tag.instances.is_empty() { &tag.subjects } else { &tag.instances };
    let place = match members.len() {
        0 => String::new(),
        count if count <= NAMED_IN_A_SENTENCE => format!(" on {}", members.join(", ")),
        count => format!(" on {} and {} others", members[0], count - 1),
    };
    let summary = format!("{}{place}: {}", tag.what, tag.notes);
    Observation { source: tag.source.to_string(), summary, evidence_ref: tag.evidence_ref() }
}

impl View<'_> {
    /// `inside` is the window's tags, most important first.
    pub(super) fn inventory(&self, scope: &Scope, inside: &[&Tag]) -> EvidenceInventory {
        let sources = &self.cluster.sources;
        let state_of = |source| self.source_state(source);
        let is_present = scope.reaches(self.now(), self.step());
        let has_forgotten = self.requested.is_some_and(|window| self.cluster.tags.has_forgotten(window.start));
        let state = |source| state_of(source).to_string();
        let has_any =
            DATA_SOURCES.into_iter().any(|own| matches!(state_of(own), SourceState::Available | SourceState::Partial));
        let confidence = match state_of(Source::Metrics) {
            _ if (is_present && sources.steady_leads().next().is_some()) || !has_any || has_forgotten => {
                Confidence::Low
            }
            _ if self.cluster.data_through().is_none_or(|through| through < scope.window.start) => Confidence::Low,
            SourceState::Available | SourceState::NotConfigured => Confidence::High,
            _ => Confidence::Medium,
        };
        let profile = self.setup.profile;
        let cluster_type = profile.cluster_type.as_ref().or(self.cluster.declared_type.as_ref());
        let troubles = sources.troubles(self.now()).filter(|_| is_present);
        let errors = troubles.map(|(at, status)| CollectionError {
            source: status.source.to_string(),
            tool: status.tool.clone(),
            status: status.outcome.to_string(),
            code: status.code.map(u32::from),
            at: rfc3339(*at),
            excerpt: Some(status.detail.clone()).filter(|detail| !detail.is_empty()),
        });
        let notable = inside.iter().filter(|tag| tag.is_news());
        let outside = self.requested.and_then(|window| self.outside_the_data(&DATA_SOURCES, window));
        let forgotten = has_forgotten.then(|| "some tags from that long ago are no longer kept".to_owned());
        let caveats = outside.into_iter().chain(forgotten).map(|summary| Observation {
            source: Source::ToolStatus.to_string(),
            summary,
            evidence_ref: "tool_status/sources".into(),
        });
        EvidenceInventory {
            time_window: Some(TimeWindow {
                start: rfc3339(scope.window.start),
                end: rfc3339(scope.window.end),
                confidence: confidence.as_str().into(),
            }),
            cluster: Some(Cluster {
                id: self.cluster.id.clone(),
                r#type: cluster_type.map_or("unknown", String::as_str).into(),
                tenant: profile.tenant.clone(),
            }),
            data_sources: Some(DataSources {
                metrics: state(Source::Metrics),
                logs: state(Source::Logs),
                slow_query: state(Source::SlowQuery),
                topsql: state(Source::TopSql),
                events: state(Source::Events),
            }),
            collection_errors: errors.collect(),
            notable_observations: caveats.chain(notable.take(MAX_OBSERVATIONS).map(|tag| observation(tag))).collect(),
        }
    }

    /// Events, and in an incident the onset of each tag, oldest first. One kind in one step is one item. Also
    /// gives the number of older events that were left out.
    pub(super) fn timeline(&self, scope: &Scope, inside: &[&Tag]) -> (Vec<TimelineItem>, u32) {
        let lead = if scope.is_classified { BACKGROUND } else { 0 };
        let events = self.event_list(Window { start: scope.window.start - lead, ..scope.window });
        let mut items: Vec<(Millis, TimelineItem)> = Vec::new();
        let skipped = events.len().saturating_sub(MAX_EVENTS);
        for event in &events[skipped..] {
            let instance = Some(event.instance.to_string()).filter(|name| !name.is_empty());
            let mut near = items.iter_mut().rev().take_while(|(at, _)| event.at - *at < self.step().min(60_000));
            match near.find(|(_, item)| item.what == event.item.kind) {
                Some((_, item)) => item.instances.extend(instance.filter(|name| !item.instances.contains(name))),
                None => {
                    let time_scope = scope.of_event(event.at);
                    items.push(item(event.at, &event.item.kind, Source::Events, Vec::from_iter(instance), time_scope));
                }
            }
        }
        for tag in inside.iter().filter(|tag| scope.is_classified && tag.is_news() && tag.source != Source::Events) {
            let instances = names(&tag.instances[..tag.instances.len().min(NAMED_IN_A_SENTENCE)]);
            items.push(item(tag.started_at, &tag.id, tag.source, instances, TimeScope::CanonicalWindow));
        }
        items.sort_by_key(|(at, _)| *at);
        (items.into_iter().map(|(_, item)| item).collect(), skipped as u32)
    }
}

fn item(at: Millis, what: &str, source: Source, instances: Vec<String>, scope: TimeScope) -> (Millis, TimelineItem) {
    let (what, source, time_scope) = (what.into(), source.to_string(), scope.to_string());
    (at, TimelineItem { at: rfc3339(at), what, source, instances, time_scope })
}
