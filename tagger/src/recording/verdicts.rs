//! What an engine said about a span of time: its tags' episodes and its incidents, in brief.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sigtag_proto::{ClassId, Confidence, IncidentId, InstanceId, Millis, Severity, SignalId, TagId, Timestamp, Window};

use crate::snapshot::Snapshot;

/// Each list is oldest first. Times are milliseconds since the epoch, as `sigtag case try` prints them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdicts {
    pub incidents: Vec<IncidentVerdict>,
    pub tags: Vec<TagVerdict>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IncidentVerdict {
    pub id: IncidentId,
    pub started_at: Millis,
    pub ended_at: Option<Millis>,
    pub severity: Severity,
    /// Of an open incident the present class, and of a closed one the class at its most confident.
    pub class: Option<ClassId>,
    pub confidence: Option<Confidence>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TagVerdict {
    pub id: TagId,
    pub signal: SignalId,
    pub instances: Vec<InstanceId>,
    pub started_at: Millis,
    pub last_seen: Millis,
    pub ended_at: Option<Millis>,
    /// At some time it was neither usual nor silenced.
    #[serde(rename = "is_news")]
    pub was_actionable: bool,
    pub opens_incident: bool,
    pub notes: String,
}

impl Verdicts {
    /// The cluster's tags and incidents that reach into the window.
    pub fn of(cluster: &Snapshot, window: Window) -> Self {
        let incidents = cluster.incidents.iter().filter(|incident| incident.window(Timestamp::MAX).overlaps(window));
        let incidents = incidents.map(|incident| {
            let class = if incident.ended_at.is_some() { &incident.best_class } else { &incident.class };
            IncidentVerdict {
                id: incident.id.clone(),
                started_at: incident.started_at.millis(),
                ended_at: incident.ended_at.map(Timestamp::millis),
                severity: incident.severity,
                class: class.as_ref().map(|class| class.class.clone()),
                confidence: class.as_ref().map(|class| class.confidence),
            }
        });
        let tags = cluster.tags.within(window).map(|tag| TagVerdict {
            id: tag.id.clone(),
            signal: tag.signal.clone(),
            instances: tag.all_instances.clone(),
            started_at: tag.started_at.millis(),
            last_seen: tag.last_seen.millis(),
            ended_at: tag.ended_at.map(Timestamp::millis),
            was_actionable: tag.actionable_at.is_some(),
            opens_incident: tag.opens_incident,
            notes: tag.notes.clone(),
        });
        let tags = tags.sorted_by(|left, right| (left.started_at, &left.id).cmp(&(right.started_at, &right.id)));
        Self { incidents: incidents.collect(), tags: tags.collect() }
    }

    /// The latest episode of each tag that still held at `since` or later.
    pub(super) fn latest_tags(&self, since: Timestamp) -> Vec<TagVerdict> {
        let latest_first = self.tags.iter().rev().filter(|tag| tag.last_seen >= since.millis());
        let mut tags = latest_first.unique_by(|tag| &tag.id).cloned().collect_vec();
        tags.reverse();
        tags
    }
}
