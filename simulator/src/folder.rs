//! Writes a run in the layout of a Clinic diag directory.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use sigtag_proto::{HOUR, Millis, Origin, Timestamp};

use crate::cluster::Cluster;
use crate::model::World;
use crate::model::process::{NodeKind, Process};
use crate::output::{Output, Scrape, Series, Stream, Text};
use crate::seconds;
use crate::spec::Convention;

/// How much of the run is held in memory, and goes into one metrics file.
const CHUNK: Millis = 2 * HOUR;

/// Advances `cluster` to `until` and writes what it emits into `folder`, which must be empty or absent.
pub fn write_folder(cluster: &mut Cluster, until: Millis, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    if fs::read_dir(folder)?.next().is_some() {
        return Err(io::Error::new(io::ErrorKind::DirectoryNotEmpty, format!("{} is not empty", folder.display())));
    }
    let begin = cluster.now();
    for from in (begin..until).step_by(CHUNK as usize) {
        let mut chunk = Chunk::default();
        cluster.advance(until.min(from + CHUNK), &mut chunk);
        let mut matrices: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for (series, values) in &chunk.series {
            let labels: Map<_, _> = series.labels.iter().map(|(name, value)| (name.into(), value.into())).collect();
            let (labels, values) = (Value::Object(labels), values.trim_end_matches(','));
            matrices.entry(&series.metric).or_default().push(format!(r#"{{"metric":{labels},"values":[{values}]}}"#));
        }
        for (metric, results) in matrices {
            let results = results.join(",");
            let answer = format!(r#"{{"status":"success","data":{{"resultType":"matrix","result":[{results}]}}}}"#);
            append(&folder.join(format!("monitor/metrics/prometheus/{metric}-{}.json", from / 1000)), &answer)?;
        }
        for ((origin, stream), text) in &chunk.texts {
            append(&folder.join(text_path(&cluster.world, origin, *stream)), text)?;
        }
    }
    append(&folder.join("cluster.json"), &format!("{:#}\n", description(&cluster.world, begin, cluster.now())))
}

fn append(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::options().create(true).append(true).open(path)?.write_all(text.as_bytes())
}

#[derive(Default)]
struct Chunk {
    /// Each series with the JSON of its samples.
    series: Vec<(Series, String)>,
    places: HashMap<u64, usize>,
    texts: HashMap<(Origin, Stream), String>,
}

impl Output for Chunk {
    fn scrape(&mut self, scrape: &Scrape<'_>) {
        // A query's answer leaves staleness markers out.
        for (series, value) in scrape.samples().filter(|(_, value)| !value.is_nan()) {
            let place = *self.places.entry(series.key).or_insert_with(|| {
                self.series.push((series.clone(), String::new()));
                self.series.len() - 1
            });
            _ = write!(self.series[place].1, r#"[{},"{value}"],"#, seconds(scrape.at));
        }
    }

    fn text(&mut self, text: &Text<'_>) {
        let origin = if text.stream.is_json() { Origin::default() } else { text.origin.clone() };
        self.texts.entry((origin, text.stream)).or_default().extend([text.text, "\n"]);
    }
}

fn port(address: &str) -> Option<u16> {
    address.rsplit_once(':')?.1.parse().ok()
}

fn text_path(world: &World, origin: &Origin, stream: Stream) -> PathBuf {
    let component = origin.component.unwrap_or_default();
    let file = match stream {
        Stream::Log => format!("{component}.log"),
        Stream::RocksDb => "rocksdb.info".into(),
        Stream::Stderr => format!("{component}_stderr.log"),
        Stream::SlowLog => "tidb_slow_query.log".into(),
        Stream::TopSql => "topsql.jsonl".into(),
        Stream::Events => "events.jsonl".into(),
        Stream::ToolStatus => "tool_status.jsonl".into(),
    };
    match (world.processes().find(|process| process.origin == *origin), world.spec.convention) {
        (None, _) => file.into(),
        (Some(Process { host, address, .. }), Convention::Tiup) => {
            format!("{host}/tidb-deploy/{component}-{}/log/{file}", port(address).unwrap_or_default()).into()
        }
        (Some(process), _) => format!("logs/{}/{file}", process.instance).into(),
    }
}

/// The `cluster.json` that ties the log files to their cluster and nodes.
fn description(world: &World, begin: Millis, end: Millis) -> Value {
    let tiup = world.spec.convention == Convention::Tiup;
    let nodes = |kind: NodeKind| {
        let processes = world.processes().filter(move |process| process.kind == kind && process.deployed);
        let node = |process: &Process| {
            let attributes = if tiup { json!({}) } else { json!({ "pod": process.instance }) };
            json!({
                "host": process.host,
                "port": port(&process.address),
                "status_port": port(&process.status_address),
                "attributes": attributes,
            })
        };
        (kind.to_string(), processes.map(node).collect::<Value>())
    };
    json!({
        "cluster_name": world.spec.id,
        "cluster_type": "tidb-cluster",
        "deploy_type": if tiup { "tiup-cluster" } else { "tidb-operator" },
        "begin_time": Timestamp::from_millis(begin),
        "end_time": Timestamp::from_millis(end),
        "topology": NodeKind::ALL.iter().copied().map(nodes).collect::<Map<_, _>>(),
    })
}
