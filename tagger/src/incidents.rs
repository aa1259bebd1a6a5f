//! Opens and closes a cluster's incidents. One lasts while any tag raises an alarm, and a few steps more.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use sigtag_proto::{HOUR, Incident, MINUTE, Millis, RETENTION, Severity, Timestamp};

use crate::tags::TagSet;

/// A fault that comes back within this many steps is the same incident.
const CALM_STEPS: Millis = 5;
/// A tag that was long under a silence, or known long after it began, does not date the incident back further.
const LONGEST_LEAD: Millis = HOUR;
const MAX_PAST: usize = 2_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Incidents {
    /// The open incident. During the judgement that closes it, it is still here.
    pub current: Option<Incident>,
    past: VecDeque<Incident>,
}

impl Incidents {
    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Incident> {
        self.past.iter().chain(&self.current)
    }

    pub fn get(&self, id: &str) -> Option<&Incident> {
        self.iter().rfind(|incident| incident.id == id)
    }

    pub(crate) fn update(&mut self, cluster: &str, tags: &TagSet, now: Timestamp, step: Millis) {
        let alarm_since = tags.open().filter(|tag| tag.raises_alarm()).map(|tag| tag.started_at).min();
        if let (None, Some(since)) = (&self.current, alarm_since) {
            self.current = Some(self.open(cluster, since, now));
        }
        let Some(incident) = &mut self.current else { return };
        let felt = tags.open().filter(|tag| tag.is_felt()).filter_map(|tag| tag.severity);
        incident.severity = felt.fold(incident.severity, Severity::max);
        if alarm_since.is_some() {
            incident.last_alarm_at = now;
        } else if now - incident.last_alarm_at > CALM_STEPS * step {
            incident.ended_at = Some(now);
        }
    }

    fn open(&self, cluster: &str, alarm_since: Timestamp, now: Timestamp) -> Incident {
        // Ids go by the minute, so an incident must begin in a later minute than the one before it began.
        let after_last = self.past.back().and_then(|last| last.ended_at.max(Some(last.started_at + MINUTE)));
        let started_at = alarm_since.max(now - LONGEST_LEAD).max(after_last.unwrap_or(Timestamp::MIN)).min(now);
        Incident {
            id: format!("{cluster}/{}", started_at.to_jiff().strftime("%Y%m%dT%H%M")).into(),
            started_at,
            ended_at: None,
            last_alarm_at: now,
            severity: Severity::Minor,
            class: None,
            best_class: None,
            best_report: None,
        }
    }

    pub(crate) fn retire_closed(&mut self) {
        self.past.extend(self.current.take_if(|incident| incident.ended_at.is_some()));
    }

    pub(crate) fn expire(&mut self, now: Timestamp) {
        self.past.drain(..self.past.len().saturating_sub(MAX_PAST));
        self.past.retain(|incident| incident.ended_at >= Some(now - RETENTION));
    }
}
