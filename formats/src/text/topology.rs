//! The `cluster.json` of a Clinic diag directory.

use jiff::tz::TimeZone;

use super::{json_moment, malformed, pod_origin};
use crate::Millis;
use crate::json::{Json, Tape, string};
use crate::record::{Node, Record, Topology};
use crate::sink::{Origin, Reason, Rejection, Sink};
use crate::utf8::utf8;
use crate::vocabulary::Component;

/// What a diag directory says about the cluster that it was collected from.
#[derive(Debug, Clone, PartialEq)]
pub struct ClusterFile {
    /// The name that the cluster's metrics carry: under the Operator, `<namespace>-<name>`.
    pub cluster: String,
    /// The ends of the collection, unless they were typed as relative times such as `-4h`.
    pub begin: Option<Millis>,
    pub end: Option<Millis>,
    pub topology: Topology,
}

impl ClusterFile {
    pub fn parse(bytes: &[u8], zone: &TimeZone) -> Result<Self, Rejection> {
        Self::from_json(Tape::default().parse(&utf8(bytes))?.root(), zone)
    }

    pub(super) fn from_json(object: Json<'_>, zone: &TimeZone) -> Result<Self, Rejection> {
        let [name, kind, begin, end, topology] =
            object.pick(["cluster_name", "cluster_type", "begin_time", "end_time", "topology"]);
        let name = name.ok_or_else(|| malformed("cluster.json lacks `cluster_name`"))?;
        let listed = |component: Component| {
            let hosts =
                topology.and_then(|topology| topology.get(component.as_str())).into_iter().flat_map(Json::items);
            hosts.filter_map(move |host| node(component, host))
        };
        let nodes: Vec<Node> = Component::SERVERS.into_iter().flat_map(listed).collect();
        let namespace = string(topology.and_then(|topology| topology.get("namespace")));
        let of_pods = nodes.iter().find_map(|node| pod_origin(&namespace, &node.instance, "").cluster);
        let absolute =
            |time: Option<Json<'_>>| json_moment(time.filter(|time| !time.text().starts_with('-')), "", zone).ok();
        Ok(Self {
            cluster: of_pods.unwrap_or_else(|| name.text().into()),
            begin: absolute(begin),
            end: absolute(end),
            topology: Topology { cluster_type: kind.map(|kind| kind.text().into()), nodes },
        })
    }

    pub(super) fn emit(self, sink: &mut dyn Sink) -> Result<(), Rejection> {
        let untimed = || Rejection::new(Reason::BadTime, "cluster.json has no absolute `begin_time` or `end_time`");
        let at = self.begin.or(self.end).ok_or_else(untimed)?;
        sink.record(&Origin { cluster: Some(self.cluster), ..Origin::default() }, at, Record::Topology(self.topology));
        Ok(())
    }
}

fn node(component: Component, object: Json<'_>) -> Option<Node> {
    let [host, port, status_port, attributes] = object.pick(["host", "port", "status_port", "attributes"]);
    let [pod, id] = attributes.map_or([None; 2], |attributes| attributes.pick(["pod", "id"]));
    let address =
        |port: Option<Json<'_>>| Some(format!("{}:{}", host?.text(), port.filter(|port| port.raw() != "0")?.text()));
    let store_id = id.filter(|_| matches!(component, Component::Tikv | Component::Tiflash));
    let text = |value: Option<Json<'_>>| value.map(|value| value.text().into_owned());
    let mut names: Vec<String> =
        [text(pod), address(status_port), address(port), text(store_id)].into_iter().flatten().collect();
    names.dedup();
    let mut names = names.into_iter();
    Some(Node { component, instance: names.next()?, aliases: names.collect() })
}
