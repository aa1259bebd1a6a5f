//! Chooses, for each scrape target, which of several Prometheus servers to follow.
//!
//! Replicas scrape a target at different moments by different clocks, so mixing their samples would make counters seem
//! to reset. Shards carry the same label but scrape different targets, so the choice cannot be made for the cluster.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::{DAY, Millis, SECOND, SmolStr, Timestamp};

use crate::promql::SeriesState;

/// Another replica takes over when it is this far ahead, and two scrapes too.
const FAILOVER_AFTER: Millis = 30 * SECOND;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Replicas(BTreeMap<u32, Followed>);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Followed {
    replica: SmolStr,
    newest: Millis,
}

impl Replicas {
    /// Whether to keep a sample that `replica` took at `at`.
    #[inline]
    pub fn keeps(&mut self, replica: &str, series: &SeriesState, at: Millis) -> bool {
        let taken_over = || Followed { replica: replica.into(), newest: at };
        let followed = self.0.entry(series.target).or_insert_with(taken_over);
        if followed.replica == replica {
            followed.newest = followed.newest.max(at);
            return true;
        }
        let patience = FAILOVER_AFTER.max(series.usual_interval().saturating_mul(2));
        if at - followed.newest > patience {
            *followed = taken_over();
            return true;
        }
        // Servers may share out one target's metrics. A series that the followed one does not send is kept.
        at.saturating_sub(series.newest()) > patience
    }

    pub fn expire(&mut self, now: Timestamp) {
        self.0.retain(|_, followed| now.millis() - followed.newest < DAY);
    }
}
