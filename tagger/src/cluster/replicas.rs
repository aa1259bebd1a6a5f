//! Chooses, for each scrape target, which of several Prometheus servers to follow.
//!
//! Replicas scrape a target at different moments by different clocks, so mixing their samples would make counters seem
//! to reset. Shards carry the same label but scrape different targets, so the choice cannot be made for the cluster.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::{DAY, Millis, SECOND, Sample, SeriesId, SmolStr, Timestamp};

use crate::promql::{SampleStore, SeriesState};

/// Another replica takes over when it is this far ahead, and two scrapes too.
const FAILOVER_AFTER: Millis = 30 * SECOND;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Replicas {
    by_target: BTreeMap<u32, Followed>,
    /// Servers may share out one target's metrics. These are the series that the followed one does not send, each with
    /// the replica that does.
    sent_by_another: BTreeMap<SeriesId, SmolStr>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Followed {
    replica: SmolStr,
    newest: Millis,
}

impl Replicas {
    /// Whether to keep a sample that `replica` took.
    #[inline]
    pub fn keeps(&mut self, replica: &str, series: &SeriesState, &Sample { at, value, .. }: &Sample) -> bool {
        let taken_over = || Followed { replica: replica.into(), newest: at };
        let followed = self.by_target.entry(series.target).or_insert_with(taken_over);
        if followed.replica == replica {
            followed.newest = followed.newest.max(at);
            self.sent_by_another.remove(&series.id);
            return true;
        }
        let patience = FAILOVER_AFTER.max(series.usual_interval().saturating_mul(2));
        if at - followed.newest > patience || reaches_a_failed_target(series, at, value) {
            *followed = taken_over();
            return true;
        }
        if at.saturating_sub(series.newest()) > patience {
            self.sent_by_another.insert(series.id, replica.into());
        }
        self.sent_by_another.get(&series.id).is_some_and(|sender| sender == replica)
    }

    pub fn expire(&mut self, now: Timestamp, store: &SampleStore) {
        self.by_target.retain(|_, followed| now.millis() - followed.newest < DAY);
        self.sent_by_another.retain(|series, _| store.contains(*series));
    }
}

/// Whether this sample tells of a good scrape after the followed replica's failed one.
fn reaches_a_failed_target(series: &SeriesState, at: Millis, value: f64) -> bool {
    let follows_zero = series.goes_on() && series.buffer.newest_value() == 0.0 && series.newest() < at;
    value == 1.0 && follows_zero && series.labels.metric() == "up"
}
