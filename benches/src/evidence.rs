//! The evidence on simulated incidents, from sigtag and from VictoriaMetrics, which were sent the same samples.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use sigtag_formats::metrics::remote_write;
use sigtag_proto::{DAY, HOUR, Labels, MINUTE, Millis, Timestamp};
use sigtag_simulator::{Cluster, ClusterSpec, Convention, Output, Scenario, Scrape, Sources, Text};
use sigtag_tagger::Manifest;

use crate::data;
use crate::process::Server;
use crate::summary::{Bound, Summary, heading};

const CLUSTER: &str = "prod-1";
const INCIDENTS: [Scenario; 6] = [
    Scenario::HotRangeScan,
    Scenario::FlowControl,
    Scenario::PlanRegression,
    Scenario::PdDiskStall,
    Scenario::ConcurrentUpserts,
    Scenario::SlowSinkCatchUp,
];
const APART: Millis = 2 * HOUR;
const DAYS_BACK: [Millis; 3] = [0, 1, 7];
const TRIES: usize = 5;
const TARGET: Bound = Bound::AtLeast(100.0);

#[derive(clap::Parser)]
pub struct Args {
    /// The cluster's TiKV nodes. It has half as many TiDB nodes, three PD and one TiCDC
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u8).range(3..=100))]
    stores: u8,
    /// The length of each window, which has the fault's onset in its middle
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(i64).range(20..=120))]
    minutes: i64,
    /// Where the servers keep their data
    #[arg(long, default_value = "/var/tmp")]
    folder: PathBuf,
}

type Samples = Vec<(Millis, f64)>;

/// A stretch of telemetry, with each series' samples together.
#[derive(Default)]
struct Stretch {
    /// By the layout of the scrapes that they come from.
    series: BTreeMap<u64, Vec<(Labels, Samples)>>,
    /// By the instance that wrote them.
    texts: BTreeMap<String, String>,
}

impl Output for Stretch {
    fn scrape(&mut self, scrape: &Scrape<'_>) {
        let unfilled = || scrape.series.iter().map(|series| (series.labels.clone(), Vec::new())).collect();
        let series = self.series.entry(scrape.layout).or_insert_with(unfilled);
        scrape.values.iter().for_each(|&(index, value)| series[index as usize].1.push((scrape.at, value)));
    }

    fn text(&mut self, text: &Text<'_>) {
        self.texts.entry(text.origin.instance.clone().unwrap_or_default()).or_default().extend([text.text, "\n"]);
    }
}

struct Servers {
    sigtag: Server,
    victoria: Server,
}

impl Servers {
    fn start(binary: &Path, under: &Path) -> Result<Self> {
        let sigtag = Server::start(under, "/readyz", |address, data| {
            let mut command = Command::new(binary);
            command.args([
                "run",
                "--cluster",
                CLUSTER,
                "--listen",
                &address.to_string(),
                "--sql-listen",
                "127.0.0.1:0",
            ]);
            command.arg("--state").arg(data);
            command
        })?;
        let victoria = Server::start(under, "/health", |address, data| {
            let mut command = Command::new("victoria-metrics");
            command.args(["-httpListenAddr", &address.to_string(), "-storageDataPath"]).arg(data);
            command
        })?;
        Ok(Self { sigtag, victoria })
    }

    fn feed(&self, cluster: &mut Cluster, until: Millis, stride: Millis) -> Result<()> {
        while cluster.now() < until {
            let mut stretch = Stretch::default();
            cluster.advance(until.min(cluster.now() + stride), &mut stretch);
            for (instance, text) in &stretch.texts {
                self.sigtag.post(&format!("/api/v1/ingest?instance={instance}"), "identity", text.as_bytes())?;
            }
            let series = stretch.series.values().flatten().filter(|(_, samples)| !samples.is_empty());
            let body = remote_write::encode(series.map(|(labels, samples)| (labels, &samples[..])));
            self.sigtag.write(&body)?;
            self.victoria.write(&body)?;
        }
        Ok(())
    }

    /// Waits until both can answer through `end`, and neither has work left that would slow the other.
    fn settle(&mut self, end: Millis) -> Result<()> {
        self.victoria.get("/internal/force_flush")?;
        self.sigtag.wait("judge the window", Duration::from_millis(100), |server| {
            let report: Value = serde_json::from_str(&server.get(&format!("/api/v1/clusters/{CLUSTER}/report"))?)?;
            Ok(serde_json::from_value::<Timestamp>(report["data_through"].clone())
                .is_ok_and(|through| through.millis() >= end))
        })?;
        self.victoria.cpu_when_idle().map(drop)
    }
}

#[derive(Clone, Copy)]
struct Fetch {
    seconds: f64,
    bytes: usize,
}

/// The fastest of several tries at reading every path, with a request under way on each core.
fn fetch(server: &Server, paths: &[String]) -> Result<Fetch> {
    let mut best = Fetch { seconds: f64::MAX, bytes: 0 };
    for _ in 0..TRIES {
        let (next, start) = (AtomicUsize::new(0), Instant::now());
        let read = || -> Result<usize> {
            let taken = std::iter::from_fn(|| paths.get(next.fetch_add(1, Ordering::Relaxed)));
            taken.map(|path| Ok(server.get(path)?.len())).sum()
        };
        let others = std::thread::available_parallelism()?.get().min(paths.len()).saturating_sub(1);
        let bytes = std::thread::scope(|scope| {
            let readers: Vec<_> = (0..others).map(|_| scope.spawn(read)).collect();
            let read_here = read();
            readers
                .into_iter()
                .map(|reader| reader.join().expect("a reader does not panic"))
                .chain([read_here])
                .sum::<Result<_>>()
        })?;
        best = Fetch { seconds: best.seconds.min(start.elapsed().as_secs_f64()), bytes };
    }
    Ok(best)
}

fn range_path(expr: &str, start: Millis, end: Millis) -> String {
    let [start, end] = [start, end].map(|at| (at / 1000).to_string());
    let pairs = [("query", expr), ("start", &start), ("end", &end), ("step", "60")];
    let url = reqwest::Url::parse_with_params("http://localhost/", pairs).expect("the address is valid");
    format!("/api/v1/query_range?{}", url.query().unwrap_or_default())
}

/// The requests for each signal that has values in the window. One that has none is not held against the peer.
fn requests(
    victoria: &Server,
    manifest: &Manifest,
    start: Millis,
    end: Millis,
) -> Result<BTreeMap<String, [String; 3]>> {
    let mut all = BTreeMap::new();
    for (signal, query) in manifest.queries() {
        let paths = DAYS_BACK.map(|days| range_path(query.text(), start - days * DAY, end - days * DAY));
        if victoria.get(&paths[0]).with_context(|| format!("cannot fetch {signal}"))?.contains("\"values\"") {
            all.insert(signal.to_owned(), paths);
        }
    }
    let has_history = |paths: &[String; 3]| victoria.get(&paths[2]).is_ok_and(|text| text.contains("\"values\""));
    ensure!(all.values().any(has_history), "VictoriaMetrics has nothing from last week");
    Ok(all)
}

pub fn run(args: &Args, binary: &Path, summary: &mut Summary) -> Result<()> {
    let (manifest, mut servers) = (data::manifest(), Servers::start(binary, &args.folder)?);
    let (stores, half) = (usize::from(args.stores), args.minutes / 2 * MINUTE);
    let first = data::now() / HOUR * HOUR - INCIDENTS.len() as Millis * APART;
    // TiUP's `job` labels are the ones that the expressions name, so they go to the peer as they are.
    let spec = ClusterSpec {
        convention: Convention::Tiup,
        tikv: stores,
        tidb: stores / 2,
        ticdc: 1,
        ..ClusterSpec::new(CLUSTER, 1)
    };
    let mut cluster =
        Cluster::new(ClusterSpec { scrape_seconds: 60, sources: Sources::METRICS, ..spec }, first - 7 * DAY - 3 * HOUR);
    servers.feed(&mut cluster, first - APART, HOUR)?;
    cluster.set_sources(Sources::ALL);

    let columns = [
        "Incident",
        "Class",
        "Report",
        "Workspace",
        "VictoriaMetrics",
        "Its cited signals only",
        "Sooner",
        "Fewer bytes",
    ];
    heading(&format!("Evidence on {} minutes, {stores} stores", args.minutes), &columns);
    let (mut sooner, mut fewer) = (Vec::new(), Vec::new());
    for (onset, scenario) in (first..).step_by(APART as usize).zip(INCIDENTS) {
        let (start, end) = (onset - half, onset + half);
        cluster.inject(scenario, onset, 1);
        servers.feed(&mut cluster, end + 5 * MINUTE, 5 * MINUTE)?;
        servers.settle(end)?;

        let path = |what| {
            [format!(
                "/api/v1/clusters/{CLUSTER}/{what}?start={}&end={}",
                Timestamp::from_millis(start),
                Timestamp::from_millis(end)
            )]
        };
        let report: Value = serde_json::from_str(&servers.sigtag.get(&path("report")[0])?)?;
        let class = report["fault_classification"]["primary"]["class"].as_str();
        let class = class.with_context(|| format!("{scenario} has no class: {report}"))?;
        let by_signal = requests(&servers.victoria, &manifest, start, end)?;
        let tags = report["signal_tags"].as_array().context("the report has no tags")?;
        let cited = by_signal.iter().filter(|(signal, _)| tags.iter().any(|tag| tag["signal"] == **signal));
        let cited: Vec<_> = cited.flat_map(|(_, paths)| paths.clone()).collect();
        let all: Vec<_> = by_signal.into_values().flatten().collect();

        let (ours, workspace) = (fetch(&servers.sigtag, &path("report"))?, fetch(&servers.sigtag, &path("evidence"))?);
        let (theirs, hindsight) = (fetch(&servers.victoria, &all)?, fetch(&servers.victoria, &cited)?);
        let ratios = (theirs.seconds / ours.seconds, theirs.bytes as f64 / ours.bytes as f64);
        let shown = |fetch: Fetch| format!("{:.1} ms, {:.1} KiB", fetch.seconds * 1e3, fetch.bytes as f64 / 1024.0);
        println!(
            "| {scenario} | {class} | {} | {} | {} in {} requests | {} in {} | {:.0}x | {:.0}x |",
            shown(ours),
            shown(workspace),
            shown(theirs),
            all.len(),
            shown(hindsight),
            cited.len(),
            ratios.0,
            ratios.1
        );
        sooner.push(ratios.0);
        fewer.push(ratios.1);
    }
    for (what, ratios) in
        [("Evidence sooner, worst incident", sooner), ("Evidence in fewer bytes, worst incident", fewer)]
    {
        summary.add(what, "VictoriaMetrics", ratios.into_iter().fold(f64::MAX, f64::min), TARGET, "x");
    }
    Ok(())
}
