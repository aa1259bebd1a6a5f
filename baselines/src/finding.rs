//! What one rule finds at one step.

use serde::{Deserialize, Serialize};
use sigtag_proto::vocabulary::Baseline;

use crate::rule::{Rule, Side};
use crate::verdict::Shape;

/// The least difference that means anything between counts, unless the rule has floors.
pub(crate) const LEAST_COUNT: f64 = 3.0;

/// What one test measured.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub shape: Shape,
    pub baseline: Baseline,
    pub value: f64,
    pub expected: f64,
    /// How far past `expected` the value must be.
    pub margin: f64,
}

/// Why a rule could not be checked.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Lack {
    Peers,
    History,
    /// A new member of a group is expected to be low.
    Filling,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Verdict {
    Unchecked(Lack),
    /// Nothing rises or falls steadily.
    NoTrend,
    Within(Finding),
    /// Abnormal, but smaller than the rule's floors.
    Slight(Finding),
    Holds(Finding),
}

impl Finding {
    pub fn excess(&self, side: Side) -> f64 {
        side.excess(self.value, self.expected)
    }

    pub fn verdict(self, rule: &Rule) -> Verdict {
        if self.excess(rule.side) <= self.margin {
            Verdict::Within(self)
        } else if rule.clears_floors(self.value, self.expected) {
            Verdict::Holds(self)
        } else {
            Verdict::Slight(self)
        }
    }
}
