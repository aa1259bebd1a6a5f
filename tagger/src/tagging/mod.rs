//! Finds the tags whose conditions hold at a step, in the detector's episodes and in what is known about the input.

mod facts;
mod from_episodes;

use sigtag_proto::{InstanceId, Locality, Source, Tag};

use crate::nodes::Nodes;
use crate::snapshot::Snapshot;
use crate::tags::without;

/// Every tag whose condition holds now.
pub(crate) fn firing_tags(cluster: &Snapshot) -> Vec<Tag> {
    let mut tags = facts::tags(cluster);
    from_episodes::add_tags(cluster, &mut tags);
    for lagging in &cluster.lagging_tags {
        match tags.iter_mut().find(|tag| tag.id == lagging.id) {
            Some(tag) => {
                let more = Vec::from_iter(without(&lagging.instances, &tag.instances).cloned());
                if !more.is_empty() {
                    tag.instances.extend(more);
                    tag.locality = locality(&cluster.nodes, &tag.instances, true);
                }
            }
            None => tags.push(Tag { opened_at: cluster.now(), ..lagging.clone() }),
        }
    }
    tags
}

/// The tags that the metric signals give, as their detectors stand.
pub(crate) fn metric_tags(cluster: &Snapshot) -> Vec<Tag> {
    let mut tags = Vec::new();
    from_episodes::add_tags(cluster, &mut tags);
    tags.retain(|tag| tag.source == Source::Metrics);
    tags
}

/// `is_placed` is false for a signal about statements or the like, which says nothing of where it is without nodes.
fn locality(nodes: &Nodes, instances: &[InstanceId], is_placed: bool) -> Locality {
    let component = instances.first().and_then(|name| nodes.get(name)).map(|node| node.component);
    let of_its_kind = nodes.iter().filter(|(_, node)| Some(node.component) == component).count();
    match instances.len() {
        0 if is_placed => Locality::ClusterWide,
        0 => Locality::Unknown,
        1 => Locality::SingleNode,
        count if count >= of_its_kind => Locality::ClusterWide,
        _ => Locality::NodeGroup,
    }
}
