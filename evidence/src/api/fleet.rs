//! What a running daemon says of its fleet: the list of clusters, and the silences.

use serde::{Deserialize, Serialize};
use sigtag_proto::{ClusterId, Report, Silence, Timestamp};

use crate::coverage::ClusterSummary;
use crate::query::Time;

sigtag_proto::words!(
    /// The replica that holds the cluster or, when that did not answer, the last report that it published.
    AnsweredBy { Owner, LastReport }
);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ListedCluster {
    #[serde(flatten)]
    pub summary: ClusterSummary,
    pub from: AnsweredBy,
}

impl ListedCluster {
    /// The summary has no nodes or sources.
    pub fn from_last_report(report: &Report) -> Self {
        let incident = report.open_incident();
        let summary = ClusterSummary {
            id: report.cluster().clone(),
            data_through: Some(report.data_through),
            open_tags: report.signal_tags.iter().filter(|tag| tag.ended_at.is_none()).count(),
            severity: incident.map(|incident| incident.severity),
            incident: incident.map(|incident| incident.id.clone()),
            class: incident.and(report.primary()).map(|primary| primary.class.clone()),
            ..ClusterSummary::default()
        };
        Self { summary, from: AnsweredBy::LastReport }
    }
}

/// A request for a silence, with times as people write them. It needs either `end` or `duration`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewSilence {
    pub cluster: ClusterId,
    pub start: Option<Time>,
    pub end: Option<Time>,
    pub duration: Option<String>,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default)]
    pub instances: Vec<String>,
    #[serde(default)]
    pub comment: String,
}

sigtag_proto::words!(SilenceState { Pending, Active, Expired });

#[derive(Debug, Serialize, Deserialize)]
pub struct ShownSilence {
    pub id: String,
    pub cluster: ClusterId,
    pub state: SilenceState,
    pub start: Timestamp,
    pub end: Timestamp,
    pub tags: Vec<String>,
    pub instances: Vec<String>,
    pub comment: String,
}

impl ShownSilence {
    pub fn new(cluster: ClusterId, silence: Silence, now: Timestamp) -> Self {
        let Silence { id, start, end, tags, instances, comment } = silence;
        let (start, end) = (Timestamp::from_millis(start), Timestamp::from_millis(end));
        let state = match now {
            _ if end <= now => SilenceState::Expired,
            _ if start <= now => SilenceState::Active,
            _ => SilenceState::Pending,
        };
        Self { id, cluster, state, start, end, tags, instances, comment }
    }
}
