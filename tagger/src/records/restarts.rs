//! Tells planned restarts from crashes, and counts a start that two sources saw once.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::{InstanceId, Millis, SmolStr, Timestamp};

use super::{DETAIL_RETENTION, StoredRecord};

/// A process writes its first log line within this time of its start.
const SAME_START: Millis = 90_000;
/// Lines this close before a start's banner are the new process's own.
const START_UP: Millis = 2_000;

/// Which source told of an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum EventSource {
    Logs,
    Metrics,
    Given,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Restarts(BTreeMap<InstanceId, ProcessState>);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct ProcessState {
    /// The first and newest log line since the last start.
    logged: Option<(Timestamp, Timestamp)>,
    stopped: bool,
    started: Option<(Timestamp, EventSource)>,
}

impl Restarts {
    pub fn saw_logs(&mut self, instance: &InstanceId, at: Timestamp) {
        // Looking through all names for each new one would take quadratic time.
        if self.0.len().is_power_of_two() && !self.0.contains_key(instance) {
            self.0.retain(|_, process| process.last_seen() > at - DETAIL_RETENTION);
        }
        self.0.entry(instance.clone()).or_default().logged.get_or_insert((at, at)).1 = at;
    }

    /// The kind under which to keep the event, or `None` if it has been told of before.
    ///
    /// A `start` becomes `planned_restart` after a `stop`, `crash_restart` when the node's logs ran without one,
    /// and `restart` when only metrics saw it. With nothing known of the node before, it stays a `start`.
    pub fn classify(&mut self, event: &StoredRecord, told_by: EventSource) -> Option<SmolStr> {
        let kind = event.record.name.as_str();
        if !matches!(kind, "start" | "stop") {
            return Some(kind.into());
        }
        let process = self.0.entry(event.instance.clone().unwrap_or_default()).or_default();
        if kind == "stop" {
            if process.started.is_some_and(|(at, other)| other == told_by && event.at < at) {
                // It ended an earlier process, and must not excuse a crash of this one.
                return Some(kind.into());
            }
            let was_stopped = std::mem::replace(&mut process.stopped, true);
            return if was_stopped { None } else { Some(kind.into()) };
        }
        let tolerance = |other| if other == told_by { 0 } else { SAME_START };
        if process.started.is_some_and(|(at, other)| (at - event.at).abs() <= tolerance(other)) {
            return None;
        }
        if process.started.is_some_and(|(at, other)| other == told_by && event.at < at) {
            // It began an earlier process, and how the one before that ended is no longer known.
            return Some(kind.into());
        }
        let was_running =
            process.started.is_some() || process.logged.is_some_and(|(first, _)| first < event.at - START_UP);
        let kind = match told_by {
            _ if process.stopped => "planned_restart",
            EventSource::Logs if was_running => "crash_restart",
            EventSource::Metrics => "restart",
            EventSource::Logs | EventSource::Given => "start",
        };
        *process = ProcessState { started: Some((event.at, told_by)), ..ProcessState::default() };
        Some(kind.into())
    }
}

impl ProcessState {
    fn last_seen(&self) -> Timestamp {
        self.logged.map(|(_, last)| last).max(self.started.map(|(at, _)| at)).unwrap_or(Timestamp::MAX)
    }
}

#[cfg(test)]
mod tests {
    use sigtag_proto::{Component, Record};

    use super::*;

    #[test]
    fn a_start_is_planned_after_a_stop_and_a_crash_without_one() {
        let mut restarts = Restarts::default();
        let mut tell = |kind: &str, minute: Millis, told_by| {
            let (at, record) = (Timestamp::from_millis(minute * 60_000), Record::event(kind, String::new()));
            let event = StoredRecord::new(at, Component::Unknown, Some("a".into()), record.into());
            restarts.classify(&event, told_by)
        };
        assert_eq!(tell("start", 0, EventSource::Logs).as_deref(), Some("start"));
        assert_eq!(tell("stop", 10, EventSource::Logs).as_deref(), Some("stop"));
        assert_eq!(tell("start", 11, EventSource::Logs).as_deref(), Some("planned_restart"));
        assert_eq!(tell("start", 11, EventSource::Metrics), None);
        assert_eq!(tell("start", 11, EventSource::Logs), None);
        assert_eq!(tell("stop", 10, EventSource::Logs).as_deref(), Some("stop"));
        assert_eq!(tell("start", 0, EventSource::Logs).as_deref(), Some("start"));
        assert_eq!(tell("start", 20, EventSource::Logs).as_deref(), Some("crash_restart"));
        assert_eq!(tell("start", 30, EventSource::Metrics).as_deref(), Some("restart"));
    }
}
