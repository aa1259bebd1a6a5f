//! The report: all that is known about one cluster at one time. Its JSON is the published `sigtag.v1` schema, whose
//! file `schema/sigtag/v1/report.proto` explains each field to subscribers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_with::{As, Map, Same};

use crate::{
    Baseline, Change, ClassId, ClusterId, Component, Confidence, Direction, DrillDownStatus, EvidenceRef, IncidentId,
    IncidentState, InstanceId, Locality, Outcome, PlanOperator, ReportId, RequirementState, Severity, SignalId, Source,
    SourceState, SpecialistState, Symptom, TagDuration, TagId, TimeScope, Timestamp, Transition, Unit, Window,
    non_empty, significant,
};

/// The class, and the family, of tags that fit no other.
pub const UNKNOWN_CLASS: &str = "unknown";

crate::words!(Schema { V1 = "sigtag.v1" });

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub schema: Schema,
    pub id: ReportId,
    /// See [`Self::is_on_request`].
    pub sequence: u64,
    pub at: Timestamp,
    pub manifest: String,
    pub data_through: Timestamp,
    pub incident: Option<IncidentStatus>,
    pub changes: Vec<TagChange>,
    pub evidence_inventory: EvidenceInventory,
    pub signal_tags: Vec<SignalTag>,
    pub fault_classification: FaultClassification,
    pub timeline: Vec<TimelineItem>,
    pub drill_downs: Vec<DrillDown>,
    pub omitted: Omitted,
}

impl Report {
    /// The sequence number of a report on a window that someone asked about.
    pub const ON_REQUEST: u64 = 0;

    /// Whether it is about a requested window, and so must not replace the cluster's present state.
    pub fn is_on_request(&self) -> bool {
        self.sequence == Self::ON_REQUEST
    }

    pub fn cluster(&self) -> &ClusterId {
        &self.evidence_inventory.cluster.id
    }

    pub fn window(&self) -> Window {
        Window::new(self.evidence_inventory.time_window.start, self.evidence_inventory.time_window.end)
    }

    pub fn open_incident(&self) -> Option<&IncidentStatus> {
        self.incident.as_ref().filter(|incident| incident.state == IncidentState::Open)
    }

    pub fn primary(&self) -> Option<&FaultClass> {
        self.fault_classification.primary.as_ref()
    }

    pub fn tag(&self, id: &str) -> Option<&SignalTag> {
        self.signal_tags.iter().find(|tag| tag.id == id)
    }

    /// Of one incident's reports, oldest first, the one that tells it best: see [`FaultClass::tells_better`].
    pub fn best<R: std::borrow::Borrow<Self>>(reports: impl IntoIterator<Item = R>) -> Option<R> {
        reports.into_iter().reduce(|best, later| {
            if FaultClass::tells_better(later.borrow().primary(), best.borrow().primary()) { later } else { best }
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct IncidentStatus {
    pub id: IncidentId,
    pub state: IncidentState,
    pub severity: Severity,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TagChange {
    pub tag: TagId,
    pub change: Transition,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct EvidenceInventory {
    pub time_window: TimeWindow,
    pub cluster: Cluster,
    pub data_sources: DataSources,
    pub collection_errors: Vec<CollectionError>,
    pub notable_observations: Vec<Observation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TimeWindow {
    pub start: Timestamp,
    pub end: Timestamp,
    pub confidence: Confidence,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub id: ClusterId,
    #[serde(rename = "type")]
    pub cluster_type: String,
    pub tenant: Option<String>,
}

/// Each source's state. In JSON it is an object, in this order.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DataSources(#[serde(with = "As::<Map<Same, Same>>")] pub Vec<(Source, SourceState)>);

impl DataSources {
    pub fn state(&self, source: Source) -> SourceState {
        self.0.iter().find(|(listed, _)| *listed == source).map_or(SourceState::NotConfigured, |(_, state)| *state)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CollectionError {
    pub source: Source,
    pub tool: String,
    pub status: Outcome,
    pub code: Option<u16>,
    pub at: Timestamp,
    pub excerpt: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub source: Source,
    pub summary: String,
    pub evidence_ref: EvidenceRef,
}

/// The published part of a [`Tag`](crate::Tag).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignalTag {
    pub id: TagId,
    pub source: Source,
    pub component: Component,
    pub metric_family: String,
    pub symptom: Symptom,
    pub locality: Locality,
    pub direction: Direction,
    pub duration: TagDuration,
    pub baseline: Baseline,
    pub change: Change,
    pub confidence: Confidence,
    pub evidence_ref: EvidenceRef,
    pub notes: String,
    pub signal: SignalId,
    pub instances: Vec<InstanceId>,
    pub value: Option<f64>,
    pub unit: Unit,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub time_scope: TimeScope,
    pub comparisons: Vec<ExpectedValue>,
    pub subjects: Vec<Arc<str>>,
    pub silenced_by: Option<String>,
    pub excerpt: Option<String>,
}

/// The published part of a [`Comparison`](crate::Comparison).
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ExpectedValue {
    pub baseline: Baseline,
    pub expected: Option<f64>,
    pub change: Change,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FaultClassification {
    pub primary: Option<FaultClass>,
    pub secondary: Vec<FaultClass>,
    pub next_skill: Vec<String>,
    pub specialists: Vec<Specialist>,
    pub loading_gaps: Vec<String>,
}

impl FaultClassification {
    /// The primary class, then the secondary ones.
    pub fn ranked(&self) -> impl Iterator<Item = &FaultClass> + Clone {
        self.primary.iter().chain(&self.secondary)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Specialist {
    pub name: String,
    pub class: ClassId,
    pub family: String,
    pub required: bool,
    pub state: SpecialistState,
    pub location: Option<String>,
    pub because: Vec<TagId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FaultClass {
    pub class: ClassId,
    pub confidence: Confidence,
    pub reason: String,
    /// These three lists hold the ids of tags and the names of requirements.
    pub matched_tags: Vec<String>,
    pub missing_or_weak_tags: Vec<String>,
    pub counter_evidence: Vec<String>,
    pub requirements: Vec<Requirement>,
    pub family: String,
}

impl FaultClass {
    pub fn is_known(&self) -> bool {
        self.class != UNKNOWN_CLASS
    }

    /// Whether a report with the primary class `later` tells its incident better than an earlier report does.
    /// Evidence fades as a fault ends, so the best report is the last of those with the most confident known class.
    pub fn tells_better(later: Option<&Self>, earlier: Option<&Self>) -> bool {
        let confidence = |class: Option<&Self>| class.filter(|class| class.is_known()).map(|class| class.confidence);
        confidence(later) >= confidence(earlier)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    pub name: String,
    pub state: RequirementState,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TimelineItem {
    pub at: Timestamp,
    /// A tag's id, or an event's kind.
    pub what: String,
    pub source: Source,
    pub instances: Vec<InstanceId>,
    pub time_scope: TimeScope,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DrillDown {
    pub name: String,
    pub subject: String,
    pub status: DrillDownStatus,
    pub evidence_ref: EvidenceRef,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub subject: String,
    pub summary: String,
    pub excerpt: Option<String>,
    pub plan: Vec<ReportedOperator>,
}

/// A plan's operator as reports, queries and tables show it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "PlanOperator")]
pub struct ReportedOperator {
    pub depth: u32,
    pub operator: String,
    pub task: String,
    pub estimated_rows: Option<f64>,
    pub actual_rows: Option<f64>,
    pub excerpt: Option<String>,
}

impl From<&PlanOperator> for ReportedOperator {
    fn from(step: &PlanOperator) -> Self {
        Self {
            depth: step.depth,
            operator: step.operator.to_string(),
            task: step.task.to_string(),
            estimated_rows: step.estimated_rows.filter(|rows| rows.is_finite()).map(|rows| significant(rows, 6)),
            actual_rows: step.actual_rows.filter(|rows| rows.is_finite()),
            excerpt: non_empty(&step.info).map(String::from),
        }
    }
}

/// How many of each were left out to keep the report within its size budget.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Omitted {
    pub signal_tags: u32,
    pub instances: u32,
    pub timeline: u32,
    pub drill_downs: u32,
    pub notable_observations: u32,
    pub changes: u32,
    pub collection_errors: u32,
    pub comparisons: u32,
}
