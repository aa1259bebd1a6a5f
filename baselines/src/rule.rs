//! What a caller asks the detector to look for.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Basis {
    /// The value is past a fixed limit.
    Limit(f64),
    /// The value is apart from the other members of its group.
    Peers,
    /// The value departs from the series' own recent, daily or weekly history.
    History,
    /// The series' low points have risen for many hours.
    Growth,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    High,
    Low,
}

/// One condition. The floors only add to the detector's own statistics: with none set, the statistics decide.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub basis: Basis,
    pub side: Side,
    /// The larger of the value and what was expected must reach this.
    pub floor: Option<f64>,
    /// The larger of the two must be at least this many times the smaller.
    pub min_ratio: Option<f64>,
    /// The two must be at least this far apart.
    pub min_difference: Option<f64>,
    /// How many steps in a row the condition must hold. `None` leaves it to the detector.
    pub hold: Option<u32>,
    /// Whether the condition hurts clients. Harm must recur on three earlier days, not one, to count as usual.
    pub harmful: bool,
}

impl Rule {
    /// A rule without floors.
    pub fn new(basis: Basis, side: Side) -> Self {
        Self { basis, side, floor: None, min_ratio: None, min_difference: None, hold: None, harmful: false }
    }

    /// Whether the step from `expected` to `value` is large enough to matter.
    pub(crate) fn clears_floors(&self, value: f64, expected: f64) -> bool {
        let (small, large) = (value.min(expected), value.max(expected));
        self.floor.is_none_or(|floor| large >= floor)
            && self.min_ratio.is_none_or(|ratio| large >= small * ratio)
            && self.min_difference.is_none_or(|difference| large - small >= difference)
    }
}
