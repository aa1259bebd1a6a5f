//! What the detector is given at a step, and what it answers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_proto::Timestamp;
use sigtag_proto::tag::Comparison;
use sigtag_proto::vocabulary::{Baseline, Change, Confidence};

use crate::Seconds;

/// One subject's value at one step. A subject without a reading is absent; a NaN is present and undefined.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reading {
    pub subject: Arc<str>,
    /// Subjects with the same number are peers.
    pub group: u64,
    pub value: f64,
}

/// Which test found a value abnormal, and so what its `expected` means.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    /// Past a limit, which is what was expected.
    Limit,
    /// Apart from the median of this many other members of its group.
    Peers { others: u32 },
    /// A sudden move from the level just before.
    Jump,
    /// A move from the level about this long before.
    Ramp { over: Seconds },
    /// Away from its median, and beyond the furthest value in its history. `over` is the span of which the value is
    /// the mean, or zero for a single step.
    Record { previous: f64, over: Seconds },
    /// Apart from what comparable days showed at this time.
    Level,
    /// The highest value around this time is short of the peak that comparable days had.
    MissingPeak,
    /// Its low points have moved steadily from what was expected.
    Growth { per_day: f64, over: Seconds },
}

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

/// Why each rule did or did not hold for one subject at one step.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Explanation {
    /// The step that was judged.
    pub at: Timestamp,
    /// `None` if the subject was absent, NaN if it was present and undefined.
    pub value: Option<f64>,
    pub comparisons: [Comparison; 5],
    /// One for each rule, in the rules' order.
    pub rules: Vec<RuleExplanation>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RuleExplanation {
    /// Whether an episode of this rule was open at the step.
    pub open: bool,
    pub sentence: String,
}
