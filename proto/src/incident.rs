//! An incident: the stretch of time in which some tag raises an alarm, and a few steps more.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{FaultClass, IncidentId, IncidentState, IncidentStatus, Report, Severity, Timestamp, Window};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub id: IncidentId,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub last_alarm_at: Timestamp,
    /// The worst that clients felt.
    pub severity: Severity,
    /// The primary class, as last published.
    pub class: Option<FaultClass>,
    /// The primary class of the report that tells it best.
    pub best_class: Option<FaultClass>,
    /// That report. It is `None` for an incident from an upgraded store, if only the `reports` table has it.
    pub best_report: Option<Arc<Report>>,
}

impl Incident {
    pub fn state(&self) -> IncidentState {
        if self.ended_at.is_some() { IncidentState::Closed } else { IncidentState::Open }
    }

    pub fn status(&self) -> IncidentStatus {
        IncidentStatus { id: self.id.clone(), state: self.state(), severity: self.severity }
    }

    /// From its start to its end or, while it is open, to `now`.
    pub fn window(&self, now: Timestamp) -> Window {
        Window::new(self.started_at, self.ended_at.unwrap_or(now))
    }

    /// Takes note of a report that was published about it.
    pub fn note_report(&mut self, report: &Arc<Report>) {
        self.class = report.primary().cloned();
        if FaultClass::tells_better(report.primary(), self.best_class.as_ref()) {
            self.best_class.clone_from(&self.class);
            self.best_report = Some(report.clone());
        }
    }
}
