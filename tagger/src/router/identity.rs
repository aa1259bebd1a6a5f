//! Reads a series' cluster, replica and component from its labels, under every label convention.

use sigtag_proto::{Component, Components, Labels, Origin};

pub const REPLICA_LABELS: [&str; 3] = ["prometheus_replica", "__replica__", "replica"];
pub const COMPONENT_LABELS: [&str; 3] = ["component", "app_kubernetes_io_component", "job"];

pub struct Identity<'a> {
    pub cluster: Option<&'a str>,
    pub replica: Option<&'a str>,
    pub component: Component,
    /// Without cluster and replica, and with the component as `job`, which is what expressions select on.
    pub labels: Labels,
}

pub fn identify<'a>(
    labels: &'a Labels,
    transport: &'a Origin,
    cluster_labels: &[String],
    components: &Components,
) -> Identity<'a> {
    let component = component(labels, transport, components);
    let is_kept = |name: &str| !REPLICA_LABELS.contains(&name) && !cluster_labels.iter().any(|label| label == name);
    let fallback_instance = transport.instance.as_deref().or(labels.get("pod")).map(|instance| ("instance", instance));
    let kept = labels.iter().filter(|(name, _)| is_kept(name));
    let job = component.as_ref().map(|component| ("job", component.as_str()));
    Identity {
        cluster: labelled_cluster(labels, cluster_labels).or(transport.cluster.as_deref()),
        replica: REPLICA_LABELS.iter().find_map(|name| labels.get(name)),
        component: component.unwrap_or(Component::Unknown),
        labels: Labels::new(fallback_instance.into_iter().chain(kept).chain(job)),
    }
}

/// The component of a log line or record: the one that was stated, else the one in its instance's name.
pub fn record_component(stated: Option<Component>, instance: &str, components: &Components) -> Component {
    stated.or_else(|| components.named_in(instance)).unwrap_or(Component::Unknown)
}

/// The cluster that a series names itself.
pub fn labelled_cluster<'a>(labels: &'a Labels, cluster_labels: &[String]) -> Option<&'a str> {
    cluster_labels.iter().find_map(|name| labels.get(name))
}

fn component(labels: &Labels, transport: &Origin, components: &Components) -> Option<Component> {
    let labelled = COMPONENT_LABELS.iter().find_map(|name| components.ending(labels.get(name)?));
    labelled.or(transport.component).or_else(|| {
        // An address names a host, and a host called `store1` also runs exporters that are no store.
        let instance = labels.get("instance").filter(|name| !name.contains(':') || labels.get("job").is_none());
        let name = labels.get("pod").or(instance).or(transport.instance.as_deref())?;
        components.ending(name.split(':').next()?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORE: Component = Component::declared("store");
    const PD: Component = Component::declared("pd");

    fn read(pairs: &[(&str, &str)]) -> (Option<String>, Component, Labels) {
        let (labels, transport) = (Labels::new(pairs.iter().copied()), Origin::default());
        let components = [STORE, PD].map(|component| (component, Default::default())).into_iter().collect();
        let identity = identify(&labels, &transport, &["fleet_cluster".into(), "cluster".into()], &components);
        (identity.cluster.map(String::from), identity.component, identity.labels)
    }

    #[test]
    fn both_conventions_give_the_cluster_and_one_job_name() {
        let (cluster, component, labels) = read(&[("cluster", "a"), ("job", "store"), ("instance", "10.0.0.1:20180")]);
        assert_eq!((cluster.as_deref(), component, labels.get("job")), (Some("a"), STORE, Some("store")));

        let operator = [("fleet_cluster", "ns-b"), ("cluster", "b"), ("job", "ns-b-pd"), ("prometheus_replica", "1")];
        let (cluster, component, labels) = read(&operator);
        assert_eq!((cluster.as_deref(), component), (Some("ns-b"), PD));
        assert_eq!(labels, Labels::new([("job", "pd")]));
    }

    #[test]
    fn probes_and_host_exporters_are_no_components() {
        assert_eq!(read(&[("job", "store_port_probe"), ("instance", "10.0.0.1:20160")]).1, Component::Unknown);
        assert_eq!(read(&[("job", "overwritten-nodes"), ("instance", "store1:9100")]).1, Component::Unknown);
        assert_eq!(read(&[("job", "kubernetes-pods"), ("pod", "main-store-2")]).1, STORE);
    }
}
