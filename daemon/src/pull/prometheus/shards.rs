//! Other servers that have a part of the same cluster.
//!
//! Where several give a value for one subject, the engine judges the largest. History must be made in the same way, or
//! the present of the largest shard would be compared with the past of whichever was loaded first.

use std::collections::BTreeMap;

use sigtag_proto::{MINUTE, Millis, Timestamp};
use sigtag_tagger::promql::Query;

use super::intervals::ScrapeIntervals;
use super::{Points, Prometheus, Target};
use crate::pull::client::RequestError;
use crate::pull::progress::TimeRange;
use crate::pull::status::PollOutcome;

const ASKED_EVERY: Millis = 10 * MINUTE;

pub(super) struct Shard<'a> {
    server: &'a Prometheus,
    target: &'a Target,
}

impl Shard<'_> {
    /// Raises each of `points` to this shard's value, and adds those that it alone has.
    pub fn raise(
        &self,
        query: &Query,
        span: TimeRange,
        intervals: &ScrapeIntervals,
        points: &mut Points,
    ) -> Result<PollOutcome, RequestError> {
        let mut own = Points::new();
        let outcome = self.server.range(&self.target.scoped(query, intervals.longest_rare()), span, &mut own)?;
        for (labels, values) in own {
            let known = points.entry(labels).or_default();
            let mut largest = BTreeMap::from_iter(known.drain(..));
            for (at, value) in values {
                largest.entry(at).and_modify(|known| *known = value.max(*known)).or_insert(value);
            }
            known.extend(largest);
        }
        Ok(outcome)
    }
}

/// The clusters of each of a server's `others`.
#[derive(Default)]
pub(super) struct OtherClusters {
    targets: Vec<Vec<Target>>,
    asked_at: Option<Timestamp>,
}

impl OtherClusters {
    /// A server that does not answer is passed over: its own poller reports that.
    pub fn shards_of<'a>(&'a mut self, server: &'a Prometheus, target: &Target, now: Timestamp) -> Vec<Shard<'a>> {
        if self.asked_at.is_none_or(|at| now - at > ASKED_EVERY) {
            self.targets = server.others.iter().map(|other| other.discover(now, &[]).unwrap_or_default()).collect();
            self.asked_at = Some(now);
        }
        let is_shard = |other: &&Target| other.cluster == target.cluster && other.nodes != target.nodes;
        let others = server.others.iter().zip(&self.targets);
        others.filter_map(|(server, targets)| Some(Shard { server, target: targets.iter().find(is_shard)? })).collect()
    }
}
