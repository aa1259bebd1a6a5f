//! Only a daemon sees when a record arrives. In files, a clock that is ahead looks like an outage of all other nodes.

use std::fmt;

use sigtag_proto::{InstanceId, Millis};
use sigtag_tagger::Snapshot;

use super::templates::length;

/// Nodes' files end at different times, but not this many steps apart.
const AHEAD_STEPS: Millis = 2;

/// A node whose metrics go on after all others' end.
pub struct ClockSkewWarning {
    pub node: InstanceId,
    lead: Millis,
}

impl ClockSkewWarning {
    pub fn of(cluster: &Snapshot) -> Option<Self> {
        let mut ends: Vec<_> =
            cluster.nodes.iter().filter_map(|(name, node)| Some((node.measured_at?, name))).collect();
        ends.sort_unstable();
        let [.., _, (usual, _), (last, node)] = ends[..] else { return None };
        (last - usual > AHEAD_STEPS * cluster.step()).then(|| Self { node: node.clone(), lead: last - usual })
    }
}

impl fmt::Display for ClockSkewWarning {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the clock of {} may be ahead: its metrics end {} after all others'", self.node, length(self.lead))
    }
}
