//! Finds the clusters on a server, and their nodes, by the same labels that name them in a stream.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use sigtag_proto::{
    Batch, ClusterId, Component, InstanceId, Labels, Located, MINUTE, Millis, NAME_LABEL, Node, Origin, Payload,
    Reason, Rejection, SECOND, Timestamp, Topology, Window,
};
use sigtag_tagger::promql::Query;
use sigtag_tagger::{COMPONENT_LABELS, REPLICA_LABELS, identify};

use super::{Points, Prometheus};
use crate::config::Config;
use crate::pull::client::RequestError;
use crate::pull::progress::TimeRange;
use crate::telemetry;

/// A replica that is this far behind another is left.
const FAILOVER_AFTER: Millis = MINUTE;
const MAX_NAME_BYTES: usize = 256;

/// One cluster, as one Prometheus replica sees it, or as several do that each scrape a part.
#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub cluster: ClusterId,
    /// The time of its newest scrape, or the present if the server has no `up` for it.
    pub newest: Timestamp,
    /// The same for each node.
    pub(super) scraped_at: BTreeMap<InstanceId, Timestamp>,
    has_up: bool,
    /// For each replica, the label values that select its series. An empty one selects those without the label.
    pub(super) scopes: Vec<Vec<(String, String)>>,
    pub nodes: Vec<Node>,
    /// For each component, a metric whose times are those of its scrapes.
    pub(super) scraped: BTreeMap<Component, String>,
}

impl Target {
    pub fn scoped(&self, query: &Query, interval: Option<Millis>) -> String {
        query.for_server(&self.scopes, interval)
    }

    /// Follows `shard` too, if it has nodes that this lacks. Steps then wait for the slower of the two.
    fn with_shard(mut self, shard: Self) -> Self {
        let known: BTreeSet<_> = self.nodes.iter().map(|node| node.instance.clone()).collect();
        self.nodes.extend(shard.nodes.into_iter().filter(|node| !known.contains(&node.instance)));
        if self.nodes.iter().any(|node| !known.contains(&node.instance)) {
            self.nodes.sort_by(|left, right| left.instance.cmp(&right.instance));
            self.newest = self.newest.min(shard.newest);
            self.scopes.extend(shard.scopes);
            shard.scraped_at.into_iter().for_each(|(node, at)| self.note_scrape(node, at));
            self.scraped.extend(shard.scraped);
        }
        self
    }

    fn note_scrape(&mut self, node: InstanceId, at: Timestamp) {
        self.scraped_at.entry(node).and_modify(|newest| *newest = at.max(*newest)).or_insert(at);
    }

    /// Tells the engine what each node is, which the results of expressions do not say.
    pub fn topology(&self, at: Timestamp) -> Batch {
        let payload = Payload::Topology(Topology { cluster_type: None, nodes: self.nodes.clone() });
        let located = Located { at: at.millis(), component: Component::Unknown, instance: None, payload, id: None };
        Batch { cluster: self.cluster.clone(), records: vec![located], ..Batch::default() }
    }
}

pub(super) fn nothing_found(config: &Config) -> String {
    match config.manifest.components.servers().join(" or ").as_str() {
        _ if config.is_tidb() => "has no recent samples of a TiDB component".into(),
        "" => "has no recent samples of a metric that the catalogue reads".into(),
        servers => format!("has no recent samples of a job whose name ends in {servers}"),
    }
}

impl Prometheus {
    /// The clusters that have a node with recent samples. `known` keeps each on the replica that it is on.
    ///
    /// A node is a target of one of the catalogue's components. If the catalogue declares none, it is any instance
    /// that has a metric which a signal reads.
    pub fn discover(&self, now: Timestamp, known: &[Target]) -> Result<Vec<Target>, RequestError> {
        let naming = self.cluster_labels.iter().map(String::as_str).chain(REPLICA_LABELS).chain(COMPONENT_LABELS);
        let by = naming.chain(["instance", "pod"]).join(", ");
        let (at, mut found) = (Window::at(now.floor(SECOND)), BTreeMap::new());
        if self.has_components() {
            // A query frontend floors the time to the step, so the step is a second. VictoriaMetrics then looks back
            // only one scrape, and the subquery finds what is older.
            let query = format!("max by ({by}) (timestamp(up) or max_over_time(timestamp(up)[5m:1m]))");
            let (answer, _) = self.ask(&query, at, SECOND)?;
            let scraped = answer.series.iter().filter_map(|(labels, points)| {
                Some((labels, Timestamp::from_millis((points.last()?.1 * 1e3) as Millis)))
            });
            found = self.group(scraped, true);
        }
        if found.is_empty() {
            // Imported data has no `up`, and behind one endpoint for a whole cluster `up` names no component.
            let query = format!("count by ({by}, __name__) ({{__name__=~\"{}\"}})", self.metric_names().join("|"));
            let (answer, _) = self.ask(&query, at, 5 * MINUTE)?;
            found = self.group(answer.series.iter().map(|(labels, _)| (labels, now)), false);
        }
        let follow = |replicas: Vec<Target>| {
            let newest = replicas.iter().map(|replica| replica.newest).max()?;
            let is_followed = |replica: &Target| known.iter().any(|old| old.scopes.contains(&replica.scopes[0]));
            let preference = |replica: &Target| {
                (
                    newest - replica.newest > FAILOVER_AFTER,
                    !is_followed(replica),
                    std::cmp::Reverse(replica.nodes.len()),
                )
            };
            replicas.into_iter().sorted_by_key(preference).reduce(Target::with_shard)
        };
        if let excess @ 1.. = found.len().saturating_sub(self.max_clusters) as u64 {
            let cause = format!("{excess} clusters are past the limit max_clusters ({})", self.max_clusters);
            telemetry::dropped(Reason::OverLimit, excess);
            telemetry::log_rejections(self.client.shown(), &[(Rejection::new(Reason::OverLimit, cause), excess)]);
        }
        Ok(found.into_values().filter_map(follow).take(self.max_clusters).collect())
    }

    fn has_components(&self) -> bool {
        self.manifest.components.servers().next().is_some()
    }

    /// The metrics that signals read. Histograms have many series, so they count only where there is nothing else.
    fn metric_names(&self) -> Vec<&str> {
        let names: BTreeSet<_> = self.manifest.queries().flat_map(|(_, query)| query.metrics()).collect();
        let (histograms, others): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| name.ends_with("_bucket"));
        if others.is_empty() { histograms } else { others }
    }

    /// Each cluster's replicas.
    fn group<'a>(
        &self,
        series: impl Iterator<Item = (&'a Labels, Timestamp)>,
        has_up: bool,
    ) -> BTreeMap<ClusterId, Vec<Target>> {
        let origin = Origin { cluster: Some(self.unlabelled.clone()), ..Origin::default() };
        let is_name = |name: &str| name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control);
        let mut found: BTreeMap<ClusterId, Vec<Target>> = BTreeMap::new();
        for (labels, newest) in series {
            let identity = identify(labels, &origin, &self.cluster_labels, &self.manifest.components);
            let (Some(cluster), Some(instance)) = (identity.cluster, identity.labels.get("instance")) else { continue };
            let is_node = self.manifest.components.is_server(identity.component) || !self.has_components();
            if !is_node || !is_name(cluster) || !is_name(instance) {
                continue;
            }
            // The first label that is present names the cluster, so those before it must be absent.
            let naming = self.cluster_labels.iter().position(|name| labels.get(name).is_some());
            let naming = self.cluster_labels.iter().take(naming.map_or(usize::MAX, |position| position + 1));
            let replica = REPLICA_LABELS.into_iter().find(|name| labels.get(name).is_some());
            let names = naming.map(String::as_str).chain(replica);
            let scope: Vec<_> =
                names.map(|name| (name.to_owned(), labels.get(name).unwrap_or_default().to_owned())).collect();

            let replicas = found.entry(cluster.into()).or_default();
            let position = replicas.iter().position(|replica| replica.scopes[0] == scope).unwrap_or_else(|| {
                replicas.push(Target {
                    cluster: cluster.into(),
                    newest,
                    scraped_at: BTreeMap::new(),
                    has_up,
                    scopes: vec![scope],
                    nodes: Vec::new(),
                    scraped: BTreeMap::new(),
                });
                replicas.len() - 1
            });
            let target = &mut replicas[position];
            target.newest = target.newest.max(newest);
            target.note_scrape(instance.into(), newest);
            let metric = labels.get(NAME_LABEL).filter(|_| !has_up).unwrap_or("up");
            target.scraped.entry(identity.component).or_insert_with(|| metric.to_owned());
            let aliases = labels.get("pod").filter(|pod| is_name(pod)).map(String::from).into_iter().collect();
            target.nodes.push(Node { component: identity.component, instance: instance.into(), aliases });
        }
        for target in found.values_mut().flatten() {
            target.nodes.sort_by(|left, right| left.instance.cmp(&right.instance));
            target.nodes.dedup();
        }
        found
    }

    /// False if the server surely has nothing of `span`, as before its retention. One query then saves all the others.
    pub(super) fn may_hold(&self, target: &Target, span: TimeRange) -> Result<bool, RequestError> {
        if !target.has_up {
            return Ok(true);
        }
        let mut points = Points::new();
        self.range(&target.scoped(&Query::parse("count(up)").expect("it is valid"), None), span, &mut points)?;
        Ok(!points.is_empty())
    }
}
