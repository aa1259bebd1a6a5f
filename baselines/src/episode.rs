//! An open episode, as callers see it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_proto::{Baseline, Change, Comparison, Confidence, Timestamp};

use crate::time::Seconds;
use crate::verdict::Shape;

/// A stretch of steps in which one rule held for one subject.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    /// The rule's position in the list that the detector was given.
    pub rule: usize,
    pub subject: Arc<str>,
    pub(crate) started_at: Seconds,
    pub(crate) opened_at: Seconds,
    pub(crate) last_held_at: Seconds,
    /// The baseline that decided, and what it expected.
    pub baseline: Baseline,
    pub expected: f64,
    pub shape: Shape,
    pub change: Change,
    pub confidence: Confidence,
    /// The value, and all five comparisons, at the step that was furthest from normal.
    pub value: f64,
    pub comparisons: [Comparison; 5],
    /// How many days back the previous day's comparison went: more than one if it passed over an incident.
    pub days_back: i64,
    /// Set in the episode's last step when it ends because its level has become the new normal.
    pub accepted: bool,
}

impl Episode {
    /// The first step at which the condition held.
    pub fn started_at(&self) -> Timestamp {
        Timestamp::from_seconds(self.started_at)
    }

    /// The step at which it had held long enough to open.
    pub fn opened_at(&self) -> Timestamp {
        Timestamp::from_seconds(self.opened_at)
    }

    /// The newest step at which it held.
    pub fn last_held_at(&self) -> Timestamp {
        Timestamp::from_seconds(self.last_held_at)
    }
}
