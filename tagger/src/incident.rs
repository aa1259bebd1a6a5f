//! An incident lasts while any tag raises an alarm, and a few steps more.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use sigtag_baselines::Confidence;
use sigtag_proto::Millis;
use sigtag_proto::report::{FaultClass, Report};
use sigtag_proto::vocabulary::Severity;

use crate::tags::Board;
use crate::time::RETENTION;

/// A fault that comes back within this many steps is the same incident.
const CALM_STEPS: Millis = 5;
/// A tag that was long under a silence, or known long after it began, does not date the incident back further.
const LONGEST_LEAD: Millis = 60 * 60_000;
const MAX_PAST: usize = 2_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Incident {
    pub id: String,
    pub started_at: Millis,
    pub ended_at: Option<Millis>,
    pub severity: Severity,
    /// The primary class, as last published.
    pub class: Option<FaultClass>,
    /// The latest of its most confident primary classes. Evidence fades as a fault ends, or when data stops.
    pub surest_class: Option<FaultClass>,
    last_alarm_at: Millis,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Incidents {
    /// The open incident, or the one that the judgement in progress has closed.
    pub current: Option<Incident>,
    past: VecDeque<Incident>,
}

fn sureness(class: Option<&FaultClass>) -> Option<Confidence> {
    let class = class.filter(|class| class.class != "unknown")?;
    [Confidence::Low, Confidence::Medium, Confidence::High].into_iter().find(|own| own.as_str() == class.confidence)
}

impl Incidents {
    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Incident> {
        self.past.iter().chain(&self.current)
    }

    pub fn update(&mut self, cluster: &str, tags: &Board, now: Millis, step: Millis) {
        let alarm_since = tags.open().filter(|tag| tag.raises_alarm()).map(|tag| tag.started_at).min();
        if let (None, Some(since)) = (&self.current, alarm_since) {
            // Ids go by the minute, so an incident must begin in a later minute than the one before it began.
            let after_last = self.past.back().map(|last| last.ended_at.max(Some(last.started_at + 60_000)));
            let started_at = since.max(now - LONGEST_LEAD).max(after_last.flatten().unwrap_or(Millis::MIN)).min(now);
            let minute = jiff::Timestamp::from_millisecond(started_at).unwrap_or_default().strftime("%Y%m%dT%H%M");
            self.current = Some(Incident {
                id: format!("{cluster}/{minute}"),
                started_at,
                ended_at: None,
                severity: Severity::Minor,
                class: None,
                surest_class: None,
                last_alarm_at: now,
            });
        }
        let Some(incident) = &mut self.current else { return };
        let felt = tags.open().filter(|tag| tag.is_news()).filter_map(|tag| tag.severity);
        incident.severity = felt.fold(incident.severity, Severity::max);
        if alarm_since.is_some() {
            incident.last_alarm_at = now;
        } else if now - incident.last_alarm_at > CALM_STEPS * step {
            incident.ended_at = Some(now);
        }
    }

    pub fn remember(&mut self, report: &Report) {
        if let Some(incident) = &mut self.current {
            incident.class = report.fault_classification.as_ref().and_then(|classes| classes.primary.clone());
            if sureness(incident.class.as_ref()) >= sureness(incident.surest_class.as_ref()) {
                incident.surest_class.clone_from(&incident.class);
            }
        }
    }

    pub fn retire_closed(&mut self) {
        self.past.extend(self.current.take_if(|incident| incident.ended_at.is_some()));
    }

    pub fn expire(&mut self, now: Millis) {
        self.past.drain(..self.past.len().saturating_sub(MAX_PAST));
        self.past.retain(|incident| incident.ended_at >= Some(now - RETENTION));
    }
}
