//! What the engine has done with its input.

use serde::{Deserialize, Serialize};

use crate::sources::Cause;

/// Plain counters for the daemon to export.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stats {
    pub samples: u64,
    pub records: u64,
    /// Samples and records that came before, from a resend or from the replica that is not followed.
    pub duplicates: u64,
    pub late: u64,
    pub future: u64,
    pub over_limit: u64,
    /// Samples of a series whose announcement the journal no longer holds.
    pub unknown_series: u64,
    /// Panics, each of which set a cluster aside, and the samples and records that this cost.
    #[serde(default)]
    pub failures: u64,
    #[serde(default)]
    pub set_aside: u64,
    pub steps: u64,
    pub reports: u64,
    /// Raw series held now.
    pub series: u64,
    /// Series of signal values held now.
    pub signal_series: u64,
    pub clusters: u64,
}

impl Stats {
    pub(crate) fn count_unjudged(&mut self, cause: Cause, count: u64) {
        match cause {
            Cause::TooLate => self.late += count,
            Cause::ClockAhead | Cause::ClockSetBack | Cause::ImpossibleTime => self.future += count,
            Cause::SeriesLimit | Cause::TooVaried | Cause::TooLarge | Cause::ReplicaLimit => self.over_limit += count,
            Cause::UnknownSeries | Cause::UnknownKind => self.unknown_series += count,
            Cause::SetAside => self.set_aside += count,
            Cause::RareScrapes | Cause::UnreadFile | Cause::Undated | Cause::Unreadable | Cause::NotScraped => {}
        }
    }
}
