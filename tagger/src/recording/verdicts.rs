//! What an engine said about a span of time: its tags' episodes and its incidents.

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::vocabulary::Severity;

use crate::cluster::View;
use crate::engine::Engine;

/// Each list is oldest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdicts {
    pub incidents: Vec<IncidentVerdict>,
    pub tags: Vec<TagVerdict>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct IncidentVerdict {
    pub id: String,
    pub started_at: Millis,
    pub ended_at: Option<Millis>,
    pub severity: Severity,
    /// Of an open incident the present class, and of a closed one the class at its most confident.
    pub class: Option<String>,
    pub confidence: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TagVerdict {
    pub id: String,
    pub signal: String,
    pub instances: Vec<String>,
    pub started_at: Millis,
    pub last_seen: Millis,
    pub ended_at: Option<Millis>,
    /// At some time it was neither usual nor silenced.
    pub is_news: bool,
    pub opens_incident: bool,
    pub notes: String,
}

impl View<'_> {
    pub(super) fn verdicts(&self, start: Millis, end: Millis) -> Verdicts {
        let incidents = self.cluster.incidents.iter();
        let incidents = incidents.filter(|own| own.started_at <= end && own.ended_at.is_none_or(|at| at >= start));
        let incidents = incidents.map(|own| {
            let class = if own.ended_at.is_some() { &own.surest_class } else { &own.class };
            IncidentVerdict {
                id: own.id.clone(),
                started_at: own.started_at,
                ended_at: own.ended_at,
                severity: own.severity,
                class: class.as_ref().map(|class| class.class.clone()),
                confidence: class.as_ref().map(|class| class.confidence.clone()),
            }
        });
        let tags = self.cluster.tags.since(start).filter(|tag| tag.started_at <= end).map(|tag| TagVerdict {
            id: tag.id.clone(),
            signal: tag.signal.clone(),
            instances: tag.all_instances.iter().map(|name| name.to_string()).collect(),
            started_at: tag.started_at,
            last_seen: tag.last_seen,
            ended_at: tag.ended_at,
            is_news: tag.news_at.is_some(),
            opens_incident: tag.opens_incident,
            notes: tag.notes.clone(),
        });
        let mut tags: Vec<_> = tags.collect();
        tags.sort_by(|left, right| (left.started_at, &left.id).cmp(&(right.started_at, &right.id)));
        Verdicts { incidents: incidents.collect(), tags }
    }
}

impl Engine {
    /// The cluster's tags and incidents that reach into the span from `start` to `end`.
    pub fn verdicts(&self, cluster: &str, start: Millis, end: Millis) -> Verdicts {
        self.view(cluster).map(|view| view.verdicts(start, end)).unwrap_or_default()
    }
}
