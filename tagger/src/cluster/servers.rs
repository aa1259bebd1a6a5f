//! How far the values of each polled server have come. Shards have different nodes, and answer in their own time.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sigtag_proto::{InstanceId, Millis, Timestamp};

use crate::promql::{LAG_SLACK, Target};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct PolledServers(BTreeMap<String, Server>);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Server {
    /// The newest step for which it has given values, and the nodes that those were about.
    through: Timestamp,
    nodes: BTreeSet<InstanceId>,
    /// How far that step was behind the closed one, if it had closed.
    lag: Option<Millis>,
    /// The samples of all its nodes are pushed too, so no step waits for it.
    is_redundant: bool,
}

impl PolledServers {
    pub fn through(&self, server: &str) -> Option<Timestamp> {
        self.0.get(server).map(|server| server.through)
    }

    /// Notes a value for the step that ends at `end`.
    pub fn note(&mut self, name: &str, instance: Option<&str>, end: Timestamp, closed: Option<Timestamp>) {
        if !self.0.contains_key(name) {
            self.0.insert(name.into(), Server::default());
        }
        let server = self.0.get_mut(name).expect("added above");
        if end > server.through {
            server.nodes.clear();
            (server.through, server.lag) = (end, closed.map(|closed| closed - end).filter(|lag| *lag >= 0));
        }
        if let Some(instance) = instance.filter(|instance| end == server.through && !server.nodes.contains(*instance)) {
            server.nodes.insert(instance.into());
        }
    }

    pub fn note_pushed(&mut self, targets: &[Target]) {
        if !self.0.is_empty() {
            let pushed: HashSet<&str> =
                targets.iter().filter(|target| target.is_heard).filter_map(Target::instance).collect();
            for server in self.0.values_mut() {
                server.is_redundant =
                    !pushed.is_empty() && server.nodes.iter().all(|name| pushed.contains(name.as_str()));
            }
        }
    }

    /// Whether a server that had the `closed` step in time has yet to give the one that ends at `end`.
    pub fn are_awaited(&self, closed: Option<Timestamp>, end: Timestamp) -> bool {
        let is_due = |server: &Server| server.through < end && Some(server.through) >= closed;
        self.0.values().any(|server| !server.is_redundant && is_due(server))
    }

    /// Adds the nodes that are only polled, each as the server that has come furthest has it.
    pub fn add_targets(&self, targets: &mut Vec<Target>, end: Timestamp, closed: Timestamp, scrape_interval: Millis) {
        if self.0.is_empty() {
            return;
        }
        let mut known: HashSet<&str> =
            targets.iter().filter(|target| target.is_heard).filter_map(Target::instance).collect();
        let mut polled = Vec::new();
        for server in self.0.values().sorted_by_key(|server| std::cmp::Reverse(server.through)) {
            let is_lagging = server.lag.is_some_and(|lag| closed - server.through <= lag + LAG_SLACK + scrape_interval);
            let [through, end, closed] = [server.through, end, closed].map(Timestamp::millis);
            let others = server.nodes.iter().filter(|name| known.insert(name.as_str()));
            polled.extend(others.map(|name| Target::polled(name, through, is_lagging, end, closed)));
        }
        drop(known);
        targets.append(&mut polled);
    }

    pub fn forget_before(&mut self, oldest: Timestamp) {
        self.0.retain(|_, server| server.through >= oldest);
    }
}
