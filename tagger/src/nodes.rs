//! A cluster's nodes. One node goes by a pod name, a status address, a service address and a store id.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::vocabulary::Component;

pub(crate) const RETIRE_AFTER: Millis = 24 * 3_600_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Node {
    pub component: Component,
    /// The newest step in which a metric signal had a value for it.
    pub measured_at: Option<Millis>,
    pub logged_at: Option<Millis>,
    /// Its metrics, or a topology, gave this name. Other names resolve to such a node where they can.
    is_canonical: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Nodes {
    nodes: BTreeMap<Arc<str>, Node>,
    aliases: BTreeMap<String, String>,
    /// Names that were claimed for two different things, and when last.
    pub conflicts: BTreeMap<Arc<str>, Millis>,
}

fn host_and_port(name: &str) -> (&str, Option<u16>) {
    name.rsplit_once(':').and_then(|(host, port)| Some((host, Some(port.parse().ok()?)))).unwrap_or((name, None))
}

/// Whether two instance names are one node, or a node and the exporter of its host.
pub(crate) fn is_same_place(left: &str, right: &str, nodes: &Nodes) -> bool {
    let is_host = |name| nodes.get(name).is_some_and(|node| node.component == Component::Unknown);
    left == right || (host_and_port(left).0 == host_and_port(right).0 && (is_host(left) || is_host(right)))
}

impl Nodes {
    pub fn iter(&self) -> impl Iterator<Item = (&Arc<str>, &Node)> {
        self.nodes.iter()
    }

    pub fn get(&self, instance: &str) -> Option<&Node> {
        self.nodes.get(instance)
    }

    pub fn has(&self, component: Component) -> bool {
        self.nodes.values().any(|node| node.component == component)
    }

    pub fn aliases_of<'a>(&'a self, instance: &'a str) -> impl Iterator<Item = &'a str> {
        let component = self.get(instance).map_or(Component::Unknown, |node| node.component);
        self.aliases.keys().map(String::as_str).filter(move |alias| &*self.resolve(alias, component) == instance)
    }

    pub fn aliases_by_node(&self) -> BTreeMap<Arc<str>, Vec<&str>> {
        let mut all: BTreeMap<Arc<str>, Vec<&str>> = BTreeMap::new();
        for alias in self.aliases.keys() {
            let mut names = Component::SERVERS.iter().map(|component| self.resolve(alias, *component));
            if let Some(name) = names.find(|name| self.nodes.contains_key(name)) {
                all.entry(name).or_default().push(alias);
            }
        }
        all
    }

    fn entry(&mut self, instance: &str, component: Component) -> (Arc<str>, &mut Node) {
        let name = self.nodes.get_key_value(instance).map_or_else(|| instance.into(), |(name, _)| name.clone());
        let new = Node { component, measured_at: None, logged_at: None, is_canonical: false };
        (name.clone(), self.nodes.entry(name).or_insert(new))
    }

    /// A series or a topology says that this node exists.
    pub fn declare(&mut self, instance: &str, component: Component, at: Millis) {
        // TiFlash and the proxy inside it are scraped as two targets.
        if component == Component::Tiflash
            && !self.nodes.contains_key(instance)
            && let Some(twin) = self.on_host(instance, component)
        {
            return self.alias(instance, &twin);
        }
        let (name, node) = self.entry(instance, component);
        node.is_canonical = true;
        if node.component == Component::Unknown {
            node.component = component;
        } else if ![node.component, Component::Unknown].contains(&component) {
            self.conflicts.insert(name, at);
        }
    }

    pub fn alias(&mut self, alias: &str, name: &str) {
        if alias != name && self.aliases.get(alias).is_none_or(|known| known != name) {
            self.aliases.insert(alias.into(), name.into());
        }
    }

    /// The node whose `instance` label this is. Notes that it was measured, if it was.
    pub fn measured(&mut self, instance: &str, hint: Component, at: Option<Millis>) -> Arc<str> {
        let mut found =
            self.nodes.range_mut::<str, _>((std::ops::Bound::Included(instance), std::ops::Bound::Unbounded));
        if let Some((name, node)) = found.next().filter(|(name, node)| ***name == *instance && node.is_canonical) {
            node.measured_at = node.measured_at.max(at);
            return name.clone();
        }
        let name = self.aliases.get(instance).map_or(instance, String::as_str).to_owned();
        let (name, node) = self.entry(&name, Component::ending(host_and_port(&name).0).unwrap_or(hint));
        (node.is_canonical, node.measured_at) = (true, node.measured_at.max(at));
        name
    }

    /// The node that wrote a log line.
    pub fn logged(&mut self, name: &str, component: Component, at: Millis) -> Arc<str> {
        let instance = self.resolve(if name.is_empty() { component.as_str() } else { name }, component);
        let (instance, node) = self.entry(&instance, component);
        node.logged_at = node.logged_at.max(Some(at));
        instance
    }

    /// The instance that any of a node's names stands for, or the name itself if no node is known by it.
    pub fn resolve(&self, name: &str, component: Component) -> Arc<str> {
        let known = |name: &str| {
            self.nodes.get_key_value(name).filter(|(_, node)| node.is_canonical).map(|(name, _)| name.clone())
        };
        let mut name = name;
        // A store id leads to an address, the address to a pod, and the pod to its instance label.
        for _ in 0..3 {
            if let Some(instance) = known(name) {
                return instance;
            }
            let host = host_and_port(name).0;
            let pod = host.split_once('.').map(|(pod, _)| pod);
            let pod =
                pod.filter(|pod| host.contains(".svc") || known(pod).is_some() || self.aliases.contains_key(*pod));
            match self.aliases.get(name).map(String::as_str).or(pod) {
                Some(next) => name = next,
                None => break,
            }
        }
        known(name).or_else(|| self.on_host(name, component)).unwrap_or_else(|| name.into())
    }

    /// The component's node on the address's host. With several there, the one whose port is the smallest whole
    /// number of tens away: service and status ports of one node are numbered in step (20161 and 20181).
    fn on_host(&self, address: &str, component: Component) -> Option<Arc<str>> {
        let (host, port) = host_and_port(address);
        let mut beside = self
            .nodes
            .iter()
            .filter(|(name, node)| node.is_canonical && host_and_port(name).0 == host && node.component == component);
        let distance = |name: &str| Some(host_and_port(name).1?.abs_diff(port?)).filter(|distance| distance % 10 == 0);
        let in_step = beside.clone().filter_map(|(name, _)| Some((distance(name)?, name))).min();
        let only = beside.next().filter(|_| beside.next().is_none());
        in_step.map(|(_, name)| name).or(only.map(|(name, _)| name)).cloned()
    }

    pub fn retire(&mut self, now: Millis) {
        let count = self.nodes.len();
        self.nodes.retain(|_, node| node.measured_at.max(node.logged_at).is_none_or(|at| now - at < RETIRE_AFTER));
        self.conflicts.retain(|_, at| now - *at < RETIRE_AFTER);
        if self.nodes.len() < count {
            let leads_to_a_node = |name: &str| {
                Component::SERVERS.iter().any(|&component| self.nodes.contains_key(&self.resolve(name, component)))
            };
            self.aliases = self.aliases.clone().into_iter().filter(|(_, name)| leads_to_a_node(name)).collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_and_store_ids_resolve_under_tiup() {
        let mut nodes = Nodes::default();
        nodes.declare("10.0.0.1:20180", Component::Tikv, 0);
        nodes.declare("10.0.0.1:20181", Component::Tikv, 0);
        nodes.declare("10.0.0.1:10080", Component::Tidb, 0);
        nodes.alias("7", "10.0.0.1:20161");
        assert_eq!(&*nodes.resolve("10.0.0.1:20160", Component::Tikv), "10.0.0.1:20180");
        assert_eq!(&*nodes.resolve("7", Component::Tikv), "10.0.0.1:20181");
        assert_eq!(&*nodes.resolve("10.0.0.1:4000", Component::Tidb), "10.0.0.1:10080");
        assert_eq!(&*nodes.resolve("10.0.0.1", Component::Tidb), "10.0.0.1:10080");
        assert_eq!(&*nodes.resolve("10.0.0.1", Component::Tikv), "10.0.0.1", "two stores share the host");
    }

    #[test]
    fn a_service_address_resolves_to_its_pod() {
        let mut nodes = Nodes::default();
        nodes.declare("m-tikv-0", Component::Tikv, 0);
        nodes.declare("10.1.2.3:20180", Component::Tikv, 0);
        nodes.alias("m-tikv-1", "10.1.2.3:20180");
        nodes.alias("4", "m-tikv-1.m-tikv-peer.ns.svc:20160");
        assert_eq!(&*nodes.resolve("m-tikv-0.m-tikv-peer.ns.svc:20160", Component::Tikv), "m-tikv-0");
        assert_eq!(&*nodes.resolve("4", Component::Tikv), "10.1.2.3:20180");
    }

    #[test]
    fn one_name_for_two_components_is_a_conflict() {
        let mut nodes = Nodes::default();
        nodes.declare("node-0", Component::Tikv, 0);
        nodes.declare("node-0", Component::Unknown, 1);
        assert!(nodes.conflicts.is_empty());
        nodes.declare("node-0", Component::Tidb, 2);
        assert_eq!(nodes.conflicts["node-0"], 2);
    }
}
