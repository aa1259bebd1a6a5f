//! Works out the cluster, component and instance from what shippers and label sets say.

use crate::json::Json;
use crate::redact;
use crate::sink::Origin;
use crate::vocabulary::Component;

/// Where the Operator's metrics put a pod: `main-tikv-2` of namespace `prod` is in cluster `prod-main`.
///
/// A pod that the Operator did not name has no cluster.
pub fn pod_origin(namespace: &str, pod: &str, container: &str) -> Origin {
    let named = pod.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok()).and_then(|(set, _)| {
        let (name, role) = set.rsplit_once('-')?;
        Some((name, server(role)?))
    });
    Origin {
        cluster: named.filter(|_| !namespace.is_empty()).map(|(name, _)| [namespace, name].join("-")),
        component: named.map(|(_, component)| component).or_else(|| Component::named_in(container)),
        instance: (!pod.is_empty()).then(|| pod.to_owned()),
    }
}

/// Where a log file on a host belongs. TiUP names a node's folder after its service port: `tikv-20160/log/tikv.log`.
pub fn file_origin(host: &str, path: &str) -> Origin {
    let file = path.rsplit('/').next().unwrap_or(path);
    let folder = path.rsplit('/').skip(1).find_map(|folder| {
        let (role, port) = folder.rsplit_once('-')?;
        port.parse::<u16>().ok().and(Component::named_in(role)).map(|component| (component, port))
    });
    let rocksdb = || (file.starts_with("rocksdb") || file.starts_with("raftdb")).then_some(Component::Tikv);
    Origin {
        cluster: None,
        component: folder.map(|(component, _)| component).or_else(|| Component::named_in(file)).or_else(rocksdb),
        instance: (!host.is_empty())
            .then(|| folder.map_or_else(|| host.to_owned(), |(_, port)| [host, port].join(":"))),
    }
}

fn server(word: &str) -> Option<Component> {
    Component::SERVERS.into_iter().find(|server| server.as_str() == word)
}

/// What `first` says, and for the rest what `second` says.
#[inline]
pub fn either(first: Origin, second: impl FnOnce() -> Origin) -> Origin {
    if first.cluster.is_some() && first.component.is_some() && first.instance.is_some() {
        return first;
    }
    let second = second();
    Origin {
        cluster: first.cluster.or(second.cluster),
        component: first.component.or(second.component),
        instance: first.instance.or(second.instance),
    }
}

#[inline(always)]
fn name<const N: usize>(candidates: [Option<Json<'_>>; N]) -> Option<String> {
    let is_name = |value: &&Json<'_>| !value.is_object() && !value.is_array() && !value.unquoted().is_empty();
    candidates.iter().flatten().find(is_name).map(|value| value.text().into())
}

#[inline(always)]
fn component(value: Option<Json<'_>>) -> Option<Component> {
    let text = value?.text();
    Component::parse(&text).or_else(|| Component::named_in(&text))
}

/// What an object says outright.
pub fn of_fields(object: Json<'_>) -> Origin {
    let [tidb_cluster, id, cluster, cluster_name, role, instance_type, instance] = object.pick([
        "tidb_cluster",
        "cluster_id",
        "cluster",
        "cluster_name",
        "component",
        "instance_type",
        "instance",
    ]);
    Origin {
        cluster: name([tidb_cluster, id, cluster, cluster_name]),
        component: component(role.or(instance_type)),
        instance: name([instance]).map(redact::instance),
    }
}

/// The servers write fields called `cluster_id`, `host` and `component` themselves, about other things. So a JSON
/// log line names its origin only together with a cluster or an instance.
pub fn of_json_log(object: Json<'_>) -> Origin {
    let [tidb_cluster, cluster, role, instance, kubernetes] =
        object.pick(["tidb_cluster", "cluster", "component", "instance", "kubernetes"]);
    let (cluster, instance) = (name([tidb_cluster, cluster]), name([instance]).map(redact::instance));
    let component = component(role.filter(|_| cluster.is_some() || instance.is_some()));
    either(Origin { cluster, component, instance }, || kubernetes.map(of_kubernetes).unwrap_or_default())
}

/// Whether [`of_envelope`] reads the member called `key`, `log` aside.
#[inline(always)]
pub fn is_envelope_key(key: &[u8]) -> bool {
    matches!(
        key,
        b"tidb_cluster" | b"cluster_id" | b"cluster" | b"cluster_name" | b"component" | b"instance_type" | b"instance"
    ) || matches!(key, b"fields" | b"kubernetes" | b"host" | b"hostname" | b"file" | b"path")
}

/// The origin in an envelope of Vector, Fluent Bit or Filebeat.
pub fn of_envelope(object: Json<'_>) -> Origin {
    let [fields, kubernetes, host, hostname, file, path, log] =
        object.pick(["fields", "kubernetes", "host", "hostname", "file", "path", "log"]);
    let stated = either(of_fields(object), || fields.map(of_fields).unwrap_or_default());
    either(stated, || match kubernetes {
        Some(kubernetes) => of_kubernetes(kubernetes),
        None => {
            let path = file.or(path).or_else(|| log?.get("file")?.get("path"));
            file_origin(&named(host.or(hostname)), &named(path))
        }
    })
}

/// Filebeat writes `{"name": ...}` where the others write the name.
fn named(value: Option<Json<'_>>) -> std::borrow::Cow<'_, str> {
    value
        .and_then(|value| if value.is_object() { value.get("name") } else { Some(value) })
        .map(Json::text)
        .unwrap_or_default()
}

fn of_kubernetes(object: Json<'_>) -> Origin {
    let [pod_namespace, namespace_name, namespace, pod_name, pod, container_name, container] =
        object.pick(["pod_namespace", "namespace_name", "namespace", "pod_name", "pod", "container_name", "container"]);
    let namespace = pod_namespace.or(namespace_name).or(namespace);
    pod_origin(&named(namespace), &named(pod_name.or(pod)), &named(container_name.or(container)))
}

/// The origin in the labels of a Loki stream or an alert.
///
/// Collectors on Kubernetes use `cluster` for the Kubernetes cluster and `instance` for the Helm release, so here an
/// Operator's pod counts for more than those two.
pub fn of_labels(labels: Json<'_>) -> Origin {
    let [tidb_cluster, id, job, host, file] = labels.pick(["tidb_cluster", "cluster_id", "job", "host", "filename"]);
    let pod = of_kubernetes(labels);
    let certain = Origin { cluster: name([tidb_cluster, id]), ..Origin::default() };
    let labelled = match pod.cluster {
        Some(_) => either(certain, || pod),
        None => either(of_fields(labels), || pod),
    };
    either(labelled, || {
        either(file_origin(&named(host), &named(file)), || Origin { component: component(job), ..Origin::default() })
    })
}
