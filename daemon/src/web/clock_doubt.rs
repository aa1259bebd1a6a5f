//! Only a daemon sees when a record arrives. In files, a clock that is ahead looks like an outage of all other nodes.

use std::fmt;

use sigtag_proto::Millis;
use sigtag_tagger::{Engine, Filter, Table};

use super::length;
use super::rows::with_tables;

/// Nodes' files end at different times, but not this many steps apart.
const AHEAD_STEPS: Millis = 2;

/// A node whose metrics go on after all others' end.
pub struct ClockDoubt {
    pub node: String,
    lead: Millis,
}

impl ClockDoubt {
    pub fn of(engine: &Engine, cluster: &str) -> Option<Self> {
        let mut ends = Vec::new();
        let step = with_tables(engine, cluster, |tables| {
            tables.each((Table::Instances, Filter::default()), ["instance", "last_metric"], |[name, last]| {
                ends.extend(last.time().map(|last| (last, name.text().to_owned())));
            })?;
            Ok(tables.step())
        });
        ends.sort_unstable();
        let [.., _, (usual, _), (last, node)] = &ends[..] else { return None };
        (last - usual > AHEAD_STEPS * step.ok()?).then(|| Self { node: node.clone(), lead: last - usual })
    }
}

impl fmt::Display for ClockDoubt {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the clock of {} may be ahead: its metrics end {} after all others'", self.node, length(self.lead))
    }
}
