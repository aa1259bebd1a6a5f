//! Tells planned restarts from crashes, and counts a start that two sources saw once.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::record::Event;

use super::{DETAIL_RETENTION, Kept};

/// A process writes its first log line within this time of its start.
const SAME_START: u64 = 90_000;
/// Lines this close before a start's banner are the new process's own.
const START_UP: Millis = 2_000;

/// Which source told of an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Witness {
    Logs,
    Metrics,
    Given,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Restarts(BTreeMap<Arc<str>, Life>);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Life {
    /// The first and newest log line since the last start.
    logged: Option<(Millis, Millis)>,
    stopped: bool,
    started: Option<(Millis, Witness)>,
}

impl Restarts {
    pub fn saw_logs(&mut self, instance: &Arc<str>, at: Millis) {
        if !self.0.contains_key(instance) {
            self.0.retain(|_, life| life.last_seen() > at - DETAIL_RETENTION);
        }
        self.0.entry(instance.clone()).or_default().logged.get_or_insert((at, at)).1 = at;
    }

    /// The kind under which to keep the event, or `None` if another source has told of it.
    ///
    /// A `start` becomes `planned_restart` after a `stop`, `crash_restart` when the node's logs ran without one,
    /// and `restart` when only metrics saw it. With nothing known of the node before, it stays a `start`.
    pub fn classify(&mut self, event: &Kept<Event>, witness: Witness) -> Option<String> {
        let kind = event.item.kind.as_str();
        if !matches!(kind, "start" | "stop") {
            return Some(kind.into());
        }
        let life = self.0.entry(event.instance.clone()).or_default();
        if kind == "stop" {
            return (!std::mem::replace(&mut life.stopped, true)).then(|| kind.into());
        }
        if life.started.is_some_and(|(at, other)| other != witness && at.abs_diff(event.at) <= SAME_START) {
            return None;
        }
        let was_running = life.started.is_some() || life.logged.is_some_and(|(first, _)| first < event.at - START_UP);
        let kind = match witness {
            _ if life.stopped => "planned_restart",
            Witness::Logs if was_running => "crash_restart",
            Witness::Metrics => "restart",
            Witness::Logs | Witness::Given => "start",
        };
        *life = Life { started: Some((event.at, witness)), ..Life::default() };
        Some(kind.into())
    }
}

impl Life {
    fn last_seen(&self) -> Millis {
        self.logged.map(|(_, last)| last).max(self.started.map(|(at, _)| at)).unwrap_or(Millis::MAX)
    }
}

#[cfg(test)]
mod tests {
    use sigtag_proto::vocabulary::Component;

    use super::*;

    #[test]
    fn a_start_is_planned_after_a_stop_and_a_crash_without_one() {
        let mut restarts = Restarts::default();
        let mut tell = |kind: &str, minute: Millis, witness| {
            let event = Event { kind: kind.into(), detail: String::new() };
            restarts.classify(&Kept::new(minute * 60_000, 0, Component::Tikv, "tikv-0".into(), event), witness)
        };
        assert_eq!(tell("start", 0, Witness::Logs).as_deref(), Some("start"));
        assert_eq!(tell("stop", 10, Witness::Logs).as_deref(), Some("stop"));
        assert_eq!(tell("start", 11, Witness::Logs).as_deref(), Some("planned_restart"));
        assert_eq!(tell("start", 11, Witness::Metrics), None);
        assert_eq!(tell("start", 20, Witness::Logs).as_deref(), Some("crash_restart"));
        assert_eq!(tell("start", 30, Witness::Metrics).as_deref(), Some("restart"));
    }
}
