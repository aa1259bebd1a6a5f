//! Steps and local time.

use jiff::tz::TimeZone;

use crate::Seconds;

/// A cluster's step and time zone. A step is named by its end, a multiple of the step's length.
#[derive(Debug, Clone)]
pub struct Calendar {
    step: Seconds,
    zone: TimeZone,
}

impl Calendar {
    pub fn new(step: Seconds, zone: TimeZone) -> Self {
        Self { step: step.max(1), zone }
    }

    pub fn step(&self) -> Seconds {
        self.step
    }

    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }
}
