//! The cluster's nodes.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sigtag_proto::{Component, InstanceId, TagId, Timestamp};
use sigtag_tagger::checks::outside_the_data;
use sigtag_tagger::lookup::{Gap, GapCode};
use sigtag_tagger::nodes::RETIRE_AFTER;

use super::context::{Context, QueryResult};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeRow {
    pub instance_id: InstanceId,
    pub component: Component,
    pub node_group: Option<String>,
    pub aliases: Vec<String>,
    pub tags: BTreeSet<TagId>,
    /// The later of `last_metric` and `last_log`.
    pub at: Option<Timestamp>,
    pub last_metric: Option<Timestamp>,
    pub last_log: Option<Timestamp>,
}

/// The nodes with most tags come first.
pub fn run(context: &Context) -> QueryResult<NodeRow> {
    let Context { cluster, window, ref target, .. } = *context;
    let (manifest, tags) = (cluster.manifest(), context.tags_by_member());
    let mut nodes: Vec<_> = cluster.nodes.iter().collect();
    nodes.retain(|(name, node)| {
        target.node.as_ref().is_none_or(|wanted| wanted == *name)
            && target.component.is_none_or(|wanted| wanted == node.component)
    });
    nodes.sort_by_key(|(name, node)| {
        (Reverse(tags.get(name.as_str()).map_or(0, BTreeSet::len)), manifest.components.rank(node.component))
    });
    let gap = match outside_the_data(cluster, &manifest.data_sources, window) {
        Some(outside) => Some(Gap::partial(GapCode::Incomplete, outside)),
        None if window.start < cluster.now() - RETIRE_AFTER => {
            Some(Gap::partial(GapCode::NotKept, "a node that left over a day ago is not listed; its series are kept"))
        }
        None => None,
    };
    let aliases = cluster.nodes.aliases_by_node(&manifest.components);
    let mut result = QueryResult::new(nodes, context.limit.unwrap_or(100), gap, |(name, node)| NodeRow {
        instance_id: name.clone(),
        component: node.component,
        node_group: cluster.config.node_group(name).map(String::from),
        aliases: aliases.get(name).into_iter().flatten().map(|alias| alias.to_string()).collect(),
        tags: tags.get(name.as_str()).cloned().unwrap_or_default(),
        at: node.measured_at.max(node.logged_at),
        last_metric: node.measured_at,
        last_log: node.logged_at,
    });
    result.note("the nodes are those known now, and `at` is when each was last heard; `tags` are the window's");
    result
}
