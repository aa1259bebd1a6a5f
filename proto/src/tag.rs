//! A tag: one episode of one abnormal observation. It describes, and names no cause.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Baseline, Change, Component, Confidence, Direction, EvidenceRef, ExpectedValue, InstanceId, Locality, Millis,
    Severity, SignalId, SignalTag, Source, Symptom, TagDuration, TagId, TimeScope, Timestamp, Unit, significant,
};

/// A value against one baseline. Without enough data the numbers are `None` and the change is unknown.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub baseline: Baseline,
    pub expected: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub change: Change,
}

/// The kind of condition that opened a tag.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecidingRule {
    /// The value passed this limit, which is the cluster's own where it sets a threshold.
    Limit(f64),
    Peers,
    History,
    Growth,
    /// No signal decided, but something that the engine knows about its input.
    Fact,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tag {
    pub id: TagId,
    /// The catalogue's entry. A history variant, a tool's status and a generic tag have ids of their own.
    pub definition: TagId,
    /// A history variant repeats its base tag and adds nothing to a class or an incident.
    pub is_variant: bool,
    pub opens_incident: bool,
    /// Set on what clients feel.
    pub severity: Option<Severity>,
    pub source: Source,
    pub component: Component,
    pub family: String,
    pub symptom: Symptom,
    pub locality: Locality,
    pub direction: Direction,
    pub rule: DecidingRule,
    pub baseline: Baseline,
    pub change: Change,
    pub confidence: Confidence,
    pub signal: SignalId,
    /// What the signal measures, for sentences.
    pub what: String,
    pub notes: String,
    pub excerpt: Option<String>,
    pub value: Option<f64>,
    pub unit: Unit,
    pub comparisons: Vec<Comparison>,
    /// The furthest from normal first.
    pub instances: Vec<InstanceId>,
    /// The statements, or whatever else it is about that is no node.
    pub subjects: Vec<Arc<str>>,
    /// Every instance that the tag has had.
    pub all_instances: Vec<InstanceId>,
    /// The first step at which the condition held.
    pub started_at: Timestamp,
    /// The step that opened it, which may be some steps after its start.
    pub opened_at: Timestamp,
    /// The last time that the condition held: for a signal of records, the newest record's own time.
    pub last_seen: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// A silence's id, or the tag that inhibits this one.
    pub silenced_by: Option<String>,
    /// The last judgement at which it was actionable.
    pub actionable_at: Option<Timestamp>,
}

/// A tag is actionable when it says something that neither history nor an operator expected.
fn is_actionable(change: Change, silenced_by: Option<&str>) -> bool {
    !change.is_usual() && silenced_by.is_none()
}

/// The nodes or, if there are none, the other subjects.
pub fn members<'a>(instances: &'a [InstanceId], subjects: &'a [Arc<str>]) -> Vec<&'a str> {
    match instances {
        [] => subjects.iter().map(|subject| &**subject).collect(),
        _ => instances.iter().map(InstanceId::as_str).collect(),
    }
}

/// The reference to a signal's values, or to the records that it counts.
pub fn signal_ref(source: Source, signal: &str) -> EvidenceRef {
    format!("{source}/{signal}").into()
}

impl Tag {
    /// Whether it says something that neither history nor an operator expected.
    pub fn is_actionable(&self) -> bool {
        is_actionable(self.change, self.silenced_by.as_deref())
    }

    pub fn raises_alarm(&self) -> bool {
        self.opens_incident && self.is_actionable()
    }

    /// Whether it tells of something that clients feel.
    pub fn is_felt(&self) -> bool {
        self.severity.is_some() && self.is_actionable()
    }

    /// The limit that the value passed, if a limit decided.
    pub fn limit(&self) -> Option<f64> {
        if let DecidingRule::Limit(limit) = self.rule { Some(limit) } else { None }
    }

    pub fn members(&self) -> Vec<&str> {
        members(&self.instances, &self.subjects)
    }

    pub fn evidence_ref(&self) -> EvidenceRef {
        signal_ref(self.source, &self.signal)
    }

    /// The tag as a report shows it.
    pub fn published(&self, time_scope: TimeScope, step: Millis) -> SignalTag {
        // More digits would only be noise, and would differ between machines.
        let rounded = |value: Option<f64>| value.filter(|value| value.is_finite()).map(|value| significant(value, 5));
        let expected_value = |&Comparison { baseline, expected, change, .. }: &Comparison| ExpectedValue {
            baseline,
            expected: rounded(expected),
            change,
        };
        SignalTag {
            id: self.id.clone(),
            source: self.source,
            component: self.component,
            metric_family: self.family.clone(),
            symptom: self.symptom,
            locality: self.locality,
            direction: self.direction,
            duration: match self.source {
                Source::Events => TagDuration::CorrelatedWindow,
                _ if self.last_seen - self.started_at >= step => TagDuration::Sustained,
                _ => TagDuration::Instant,
            },
            baseline: self.baseline,
            change: self.change,
            confidence: self.confidence,
            evidence_ref: self.evidence_ref(),
            notes: self.notes.clone(),
            signal: self.signal.clone(),
            instances: self.instances.clone(),
            value: rounded(self.value),
            unit: self.unit,
            started_at: self.started_at,
            ended_at: self.ended_at,
            time_scope,
            comparisons: self.comparisons.iter().map(expected_value).collect(),
            subjects: self.subjects.clone(),
            silenced_by: self.silenced_by.clone(),
            excerpt: self.excerpt.clone(),
        }
    }
}

impl SignalTag {
    /// As [`Tag::is_actionable`].
    pub fn is_actionable(&self) -> bool {
        is_actionable(self.change, self.silenced_by.as_deref())
    }

    pub fn members(&self) -> Vec<&str> {
        members(&self.instances, &self.subjects)
    }
}
