//! What the path of a file says: which node wrote it, and what a directory of `tiup diag collect` keeps where.

use std::net::IpAddr;
use std::path::Path;

use jiff::tz::TimeZone;
use sigtag_formats::{text_file, time};
use sigtag_proto::{Component, Components, Millis, Node, Origin, Source, Topology};

use crate::nodes::is_rocksdb_log;
use crate::{SLOW_QUERY, TIFLASH, TIKV, TOP_SQL};

/// The file at the top of a diag directory that describes the cluster.
pub const CLUSTER_FILE: &str = "cluster.json";
/// The folder of a diag directory that holds what was collected from Prometheus.
pub const MONITOR_FOLDER: &str = "monitor";
/// Folders of a diag directory that hold tables and database blocks, some of which look like telemetry.
pub const OTHER_FOLDERS: [&str; 3] = ["monitor/raw", "db_vars", "sql_bind"];

/// The file of a diag directory that describes a host, beside its kernel's log.
pub const HOST_FILE: &str = "insight.json";

/// When the host booted, by the time of collection and the uptime in its [`HOST_FILE`].
pub fn booted_at(host_file: &[u8]) -> Option<Millis> {
    let host: serde_json::Value = serde_json::from_str(&text_file::decode(host_file).ok()?).ok()?;
    let collected_at = time::parse(host["meta"]["timestamp"].as_str()?, &TimeZone::UTC).ok()?;
    collected_at.checked_sub((host["meta"]["uptime"].as_f64()? * 1e3) as Millis)
}

/// A file `monitor/metrics/<server>/<metric>-<from>-<to>.json` of a diag directory.
pub struct SavedQuery<'a> {
    pub metric: &'a str,
    pub start: Option<Millis>,
    pub end: Option<Millis>,
}

impl<'a> SavedQuery<'a> {
    pub fn at(path: &'a Path) -> Option<Self> {
        if !path.parent()?.parent()?.ends_with("monitor/metrics") {
            return None;
        }
        let (metric, times) = path.file_name()?.to_str()?.split_once('-')?;
        let start = leading_time(times);
        let end = start.and_then(|(_, rest)| leading_time(rest.strip_prefix('-')?));
        Some(Self { metric, start: start.map(|(start, _)| start), end: end.map(|(end, _)| end) })
    }
}

/// The RFC 3339 time with which `text` begins, and what follows it.
fn leading_time(text: &str) -> Option<(Millis, &str)> {
    let (first, rest) = text.split_at_checked(if text.as_bytes().get(19) == Some(&b'Z') { 20 } else { 25 })?;
    Some((time::parse(first, &TimeZone::UTC).ok()?, rest))
}

/// Where the node's name ends in a file's name.
const ENDINGS: [&str; 15] = [
    ".log", ".info", ".txt", ".json", ".ndjson", ".csv", ".tsv", ".prom", ".gz", ".zst", "_stderr", "-stderr", "_slow",
    "-slow", "_error.",
];

/// A file's name without its extensions, its kind of log and the time of its rotation.
pub fn stem(name: &str) -> &str {
    let lower = name.to_ascii_lowercase();
    let is_rotation =
        |index: &usize| matches!(&lower.as_bytes()[*index..], [b'-', b'2', _, _, _, b'-', _, _, b'-', _, _, b't', ..]);
    let endings = ENDINGS.iter().filter_map(|ending| lower.find(ending));
    &name[..endings.chain((0..name.len()).find(is_rotation)).min().unwrap_or(name.len())]
}

fn is_kernel_log(name: &str) -> bool {
    matches!(name.split(['.', '-', '_']).next(), Some("dmesg" | "kern" | "messages" | "syslog" | "journal"))
}

/// What a file's name leads one to expect in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expected {
    /// A log, or an archive of logs.
    Log(Source),
    /// Data whose source the name states.
    Named(Source),
    /// A form that metrics have, and much else too.
    PerhapsMetrics,
    /// A web page, which a browser or `wget` may have saved in place of metrics.
    Page,
}

impl Expected {
    pub fn of(components: &Components, name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let is_archive = has(&[".zip", ".tar", ".tgz", ".xz", ".bz2", ".7z"]);
        let is_data = has(&[".json", ".ndjson", ".csv", ".tsv", ".prom", ".txt"]) || !name.contains('.');
        let is_log = has(&[".log", ".info", "stderr"])
            || matches!(name.split('.').next(), Some("log" | "logs"))
            || is_kernel_log(&name);
        let is_page = has(&[".htm"]);
        let is_output = has(&[".txt", ".out"]) && components.named_in(stem(&name)).is_some();
        Some(match () {
            () if is_log && has(&["slow"]) => Self::Log(SLOW_QUERY),
            () if is_log => Self::Log(Source::Logs),
            () if !is_data && !is_archive && !is_output && !is_page => return None,
            () if has(&["metric", ".prom"]) => Self::Named(Source::Metrics),
            () if has(&["slow"]) => Self::Named(SLOW_QUERY),
            () if has(&["topsql", "top_sql", "top-sql"]) => Self::Named(TOP_SQL),
            () if has(&["event", "alert", "activit"]) => Self::Named(Source::Events),
            () if is_page => Self::Page,
            () if is_archive || is_output => Self::Log(Source::Logs),
            () => Self::PerhapsMetrics,
        })
    }
}

/// The node that wrote the file.
///
/// `relative` is the part of `path` below the diag directory or the folder that holds all the files.
pub fn node(components: &Components, path: &Path, relative: &Path, topology: Option<&Topology>) -> Origin {
    let stem = stem(path.file_name().and_then(|name| name.to_str()).unwrap_or_default());
    let of_file = match stem {
        // TiFlash embeds a TiKV, and calls its log `tiflash_tikv.log`.
        _ if stem.starts_with("tiflash_") && components.is_server(TIFLASH) => Some(TIFLASH),
        _ if is_rocksdb_log(stem) && components.is_server(TIKV) => Some(TIKV),
        _ => components.named_in(stem),
    };
    let is_numbered =
        |name: &&str| components.ending(name).is_some() && name.ends_with(|last: char| last.is_ascii_digit());
    let below: Vec<_> = folders(relative).collect();
    // A TiUP log lies two folders under its instance's, and RocksDB's three.
    let folder = folders(path)
        .take(3)
        .find(is_numbered)
        .filter(|folder| of_file.is_none_or(|of_file| components.ending(folder) == Some(of_file)));
    let component = of_file.or(folder.and_then(|folder| components.ending(folder)));
    let port = folder.and_then(|folder| folder.rsplit_once('-')).map(|(_, port)| port).filter(|port| port.len() >= 4);
    let host = match (topology, below.last()) {
        (Some(_), Some(&top)) if top != "logs" => Some(top),
        _ => folders(path).find(|folder| folder.parse::<IpAddr>().is_ok()),
    };
    let Some(component) = component else {
        // The kernel's log is its host's, and each line says which of the host's processes it is about.
        let host = host.or(below.iter().copied().find(|folder| !matches!(*folder, "var" | "log" | "logs" | "..")));
        return Origin { instance: host.filter(|_| is_kernel_log(stem)).map(String::from), ..Origin::default() };
    };
    // Outside a diag directory, a host's folder is known by its depth: `<host>/<deploy>/<instance>/log`.
    let address = host.or(if below.len() > 3 { below.last().copied() } else { None }).zip(port);
    let address = address.map(|(host, port)| format!("{host}:{port}"));
    let listed = topology.zip(host).and_then(|(topology, host)| listed(topology, component, host, address.as_deref()));
    let unlisted = || {
        if is_numbered(&stem) {
            return stem.to_owned();
        }
        // Files of one name are told apart by the folders that they lie in.
        let is_distinctive = |folder: &&str| !matches!(*folder, "log" | "logs" | "..");
        let is_bare = !stem.contains(|letter: char| letter.is_ascii_digit());
        let place = host.or(below.iter().copied().find(is_distinctive));
        match (folder, place) {
            (Some(folder), _) => folder.to_owned(),
            (None, Some(place)) if is_bare => format!("{place}/{component}"),
            (None, _) => stem.to_owned(),
        }
    };
    Origin { cluster: None, component: Some(component), instance: Some(listed.or(address).unwrap_or_else(unlisted)) }
}

/// The folders above a file, nearest first.
fn folders(path: &Path) -> impl Iterator<Item = &str> {
    path.iter().rev().skip(1).filter_map(|folder| folder.to_str())
}

/// The name that a node's metrics carry: that of the node at `address`, else of the host's only such node.
fn listed(topology: &Topology, component: Component, host: &str, address: Option<&str>) -> Option<String> {
    let is_on_host = |name: &str| name.rsplit_once(':').is_some_and(|(named_host, _)| named_host == host);
    let nodes = topology.nodes.iter().filter(|node| node.component == component && names(node).any(is_on_host));
    let nodes: Vec<_> = nodes.collect();
    let node = match nodes.as_slice() {
        [only] => only,
        several => several.iter().find(|node| names(node).any(|name| Some(name) == address))?,
    };
    Some(node.instance.to_string())
}

fn names(node: &Node) -> impl Iterator<Item = &str> {
    node.aliases.iter().map(String::as_str).chain([node.instance.as_str()])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(relative: &str, topology: Option<&Topology>) -> String {
        let origin = node(&crate::components(), &Path::new("given").join(relative), Path::new(relative), topology);
        format!(
            "{} {}",
            origin.component.as_ref().map_or("-", Component::as_str),
            origin.instance.as_deref().unwrap_or("-")
        )
    }

    #[test]
    fn files_and_pod_folders_name_their_nodes() {
        for (path, expected) in [
            ("tikv0.log", "tikv tikv0"),
            ("PD2.LOG.gz", "pd PD2"),
            ("tikv-1-2026-05-21T10-00-00.000.log", "tikv tikv-1"),
            ("tidb_slow_query.log", "tidb tidb"),
            ("logs/main-tidb-0/tidb_slow_query.log", "tidb main-tidb-0"),
            ("logs/main-tidb-0/slowlog.log", "tidb main-tidb-0"),
            ("logs/main-tikv-2/rocksdb.info", "tikv main-tikv-2"),
            ("tidb-case-7/tikv.log", "tikv tidb-case-7/tikv"),
            ("east/log/pd.log", "pd east/pd"),
            ("10.0.0.1/tidb-deploy/tikv-20160/log/tikv.log", "tikv 10.0.0.1:20160"),
            ("db1/tidb-deploy/tiflash-9000/log/tiflash_tikv.log", "tiflash db1:9000"),
            ("10.0.0.1/dmesg.log", "- 10.0.0.1"),
            ("db1/var/log/syslog.1", "- db1"),
            ("events.jsonl", "- -"),
        ] {
            assert_eq!(place(path, None), expected, "{path}");
        }
    }

    #[test]
    fn a_topology_gives_logs_the_name_that_their_metrics_carry() {
        let node = |component, instance: &str, alias: &str| Node {
            component,
            instance: instance.into(),
            aliases: vec![alias.into()],
        };
        let nodes = vec![
            node(TIKV, "db1:20180", "db1:20160"),
            node(TIKV, "db1:20181", "db1:20161"),
            node(TIFLASH, "db1:8234", "db1:3930"),
            node(crate::TIDB, "db1:10080", "db1:4000"),
        ];
        let topology = Topology { cluster_type: None, nodes };
        for (path, expected) in [
            ("db1/tidb-deploy/tikv-20161/log/tikv_stderr.log", "tikv db1:20181"),
            ("db1/tidb-deploy/tiflash-9000/log/tiflash.log", "tiflash db1:8234"),
            ("db1/var/log/sql/tidb-2026-05-21T10-00-00.000.log.gz", "tidb db1:10080"),
        ] {
            assert_eq!(place(path, Some(&topology)), expected, "{path}");
        }
    }

    #[test]
    fn under_another_catalogue_only_its_components_are_named() {
        let postgres = Component::declared("postgres");
        let components = Components::from_iter([(postgres, Default::default())]);
        let named = |name: &str| node(&components, Path::new(name), Path::new(name), None).component;
        assert_eq!(["postgres-1.log", "rocksdb.info", "tiflash_tikv.log"].map(named), [Some(postgres), None, None]);
    }
}
