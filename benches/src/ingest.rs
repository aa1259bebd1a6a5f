//! The same remote-write requests go to `sigtag run` and to VictoriaMetrics, one after the other.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use sigtag_proto::Millis;
use sigtag_proto::metrics::remote_write;
use sigtag_proto::vocabulary::Component;

use crate::data::{self, Data, Series};
use crate::process::Server;

const CLUSTERS: u64 = 2;
const NODES: [(Component, usize, u16); 3] =
    [(Component::Tikv, 3, 20180), (Component::Tidb, 2, 10080), (Component::Pd, 3, 2379)];
const INTERVAL: Millis = 15_000;
const ROUNDS_PER_MINUTE: usize = 4;
/// Both servers pay more for a series' first samples, so these minutes are not timed.
const WARM_UP_MINUTES: usize = 3;

#[derive(clap::Parser)]
pub struct Args {
    /// Only this shape of feed
    #[arg(long)]
    shape: Option<Shape>,
    /// Minutes of scrapes to time. The untuned feed, with twenty times the requests, gets a quarter of them
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=600))]
    minutes: u16,
    /// Where the servers keep their data. It should be a disk
    #[arg(long, default_value = "/var/tmp")]
    folder: PathBuf,
    /// Leave VictoriaMetrics out, as when profiling
    #[arg(long)]
    alone: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
enum Shape {
    /// TiUP's labels, in scrape order, 2,000 series a request. Counters keep their real pace, which for most is none
    Scraped,
    /// Long Kubernetes labels, a new order each round, 100 series a request, uneven times, and every counter moving
    Untuned,
}

/// For each scrape of the whole fleet, its request bodies.
struct Feed {
    series: usize,
    rounds: Vec<Vec<Vec<u8>>>,
}

#[derive(Clone, Copy)]
enum Receiver<'a> {
    Sigtag(&'a Path),
    VictoriaMetrics,
}

struct Cost {
    samples_per_second: f64,
    /// From the start of the process, warm-up included.
    overall_per_second: f64,
    mebibytes: f64,
    /// What its own metrics say that it did.
    account: String,
}

pub fn run(args: &Args, binary: &Path, data: &Data) -> Result<()> {
    let columns = ["Feed", "Receiver", "M samples per CPU-second", "With start and warm-up", "Peak MiB", "Checked"];
    crate::heading("Remote write", &columns);
    for shape in args.shape.map_or(vec![Shape::Scraped, Shape::Untuned], |shape| vec![shape]) {
        let minutes = if shape == Shape::Untuned { args.minutes.div_ceil(4) } else { args.minutes };
        let feed = Feed::new(shape, data, WARM_UP_MINUTES + usize::from(minutes))?;
        let row = |name: &str, cost: &Cost| {
            let (steady, overall) = (cost.samples_per_second / 1e6, cost.overall_per_second / 1e6);
            println!("| {shape:?} | {name} | {steady:.2} | {overall:.2} | {:.0} | {} |", cost.mebibytes, cost.account);
        };
        let ours = Receiver::Sigtag(binary).measure(&feed, &args.folder)?;
        row("sigtag", &ours);
        if !args.alone {
            let theirs = Receiver::VictoriaMetrics.measure(&feed, &args.folder)?;
            row("VictoriaMetrics", &theirs);
            println!(
                "| {shape:?} | ratio | {:.1}x | {:.1}x | {:.2}x | {} series |",
                ours.samples_per_second / theirs.samples_per_second,
                ours.overall_per_second / theirs.overall_per_second,
                ours.mebibytes / theirs.mebibytes,
                feed.series
            );
        }
    }
    Ok(())
}

/// Every series, with the number of its node.
fn fleet(shape: Shape, data: &Data) -> Result<Vec<(usize, Series)>> {
    let (mut fleet, mut random, mut node) = (Vec::new(), fastrand::Rng::with_seed(1), 0);
    for cluster in (0..CLUSTERS).map(|number| format!("prod-{number}")) {
        for (component, count, port) in NODES {
            let (scrape, component) = (data.scrape(component)?, component.as_str());
            for number in 0..count {
                node += 1;
                let (address, pod) = (format!("10.0.1.{node}:{port}"), format!("{cluster}-{component}-{number}"));
                let namespace = "databases-eu-west-1-production";
                let labels: &[(&str, &str)] = match shape {
                    Shape::Scraped => &[("cluster", &cluster), ("job", component), ("instance", &address)],
                    Shape::Untuned => &[
                        ("cluster", &cluster),
                        ("tidb_cluster", &format!("{namespace}-{cluster}")),
                        ("component", component),
                        ("job", &format!("{namespace}-{cluster}-{component}")),
                        ("instance", &pod),
                        ("kubernetes_namespace", namespace),
                        ("kubernetes_node", &format!("ip-10-0-1-{node}.eu-west-1.compute.internal")),
                        ("controller_revision_hash", &format!("{cluster}-{component}-{:010x}", random.u64(..1 << 40))),
                        ("app_kubernetes_io_managed_by", "tidb-operator"),
                        ("prometheus", &format!("{namespace}/{cluster}-monitor")),
                        ("uid", &format!("{:032x}", random.u128(..))),
                    ],
                };
                fleet.extend(scrape.iter().map(|series| (node, series.with(labels))));
            }
        }
    }
    Ok(fleet)
}

impl Feed {
    /// The last scrape is a little before now.
    fn new(shape: Shape, data: &Data, minutes: usize) -> Result<Self> {
        let fleet = fleet(shape, data)?;
        let (mut order, mut random) = (fleet.iter().collect::<Vec<_>>(), fastrand::Rng::with_seed(2));
        let start = (data::now() / 60_000 - 1 - minutes as Millis) * 60_000;
        let rounds = (0..minutes * ROUNDS_PER_MINUTE).map(|round| {
            let elapsed = round as Millis * INTERVAL;
            let point = |(node, series): &(usize, Series)| {
                let (at, value) = (start + elapsed + *node as Millis * 800, series.after(elapsed as f64 / 1000.0));
                match shape {
                    Shape::Scraped => [(at, value)],
                    Shape::Untuned => {
                        let lateness = fastrand::Rng::with_seed(at as u64).i64(0..40);
                        [(at + lateness, value + if series.cumulative { 7.0 * round as f64 } else { 0.0 })]
                    }
                }
            };
            if shape == Shape::Untuned {
                random.shuffle(&mut order);
            }
            let request = |chunk: &[&(usize, Series)]| {
                let points: Vec<_> = chunk.iter().map(|entry| point(entry)).collect();
                remote_write::encode(chunk.iter().zip(&points).map(|((_, series), point)| (&series.labels, &point[..])))
            };
            order.chunks(if shape == Shape::Scraped { 2000 } else { 100 }).map(request).collect()
        });
        Ok(Self { series: fleet.len(), rounds: rounds.collect() })
    }
}

impl Receiver<'_> {
    fn start(self, folder: &Path) -> Result<Server> {
        match self {
            Self::Sigtag(binary) => Server::start(folder, "/readyz", |address, data| {
                let mut command = Command::new(binary);
                // No SIGTAG_* variable may change what is measured.
                command.env_clear().args(["run", "--listen", &address.to_string(), "--state"]).arg(data);
                command
            }),
            Self::VictoriaMetrics => Server::start(folder, "/health", |address, data| {
                let mut command = Command::new("victoria-metrics");
                command.args(["-httpListenAddr", &address.to_string(), "-storageDataPath"]).arg(data);
                command
            }),
        }
    }

    fn measure(self, feed: &Feed, folder: &Path) -> Result<Cost> {
        let mut server = self.start(folder)?;
        let (warm_up, timed) = feed.rounds.split_at(WARM_UP_MINUTES * ROUNDS_PER_MINUTE);
        let warm = self.send(warm_up, WARM_UP_MINUTES, &mut server)?;
        let spent = self.send(timed, feed.rounds.len() / ROUNDS_PER_MINUTE, &mut server)?;
        Ok(Cost {
            samples_per_second: (timed.len() * feed.series) as f64 / (spent - warm),
            overall_per_second: (feed.rounds.len() * feed.series) as f64 / spent,
            mebibytes: server.peak_mebibytes()?,
            account: self.check(feed, &server)?,
        })
    }

    /// Sends `rounds`, which bring the feed to `minutes`. Gives the server's CPU seconds once it has done the work.
    fn send(self, rounds: &[Vec<Vec<u8>>], minutes: usize, server: &mut Server) -> Result<f64> {
        rounds.iter().flatten().try_for_each(|body| server.write(body))?;
        let pause = Duration::from_secs(1);
        match self {
            // The last step stays open, since no later sample has come.
            Self::Sigtag(_) => server.wait("judge every step", pause, |server| {
                Ok(server.metrics()?.total("sigtag_steps_total")? >= CLUSTERS * (minutes as u64 - 1))
            })?,
            // It keeps rows in memory for a while after it has answered.
            Self::VictoriaMetrics => {
                server.wait("flush", pause, |server| server.get("/internal/force_flush").map(|_| true))?;
            }
        }
        server.cpu_when_idle()
    }

    /// Fails unless the server's own metrics show all the work done.
    fn check(self, feed: &Feed, server: &Server) -> Result<String> {
        let (sent, metrics) = ((feed.rounds.len() * feed.series) as u64, server.metrics()?);
        if let Self::VictoriaMetrics = self {
            let stored = metrics.total("vm_rows_added_to_storage_total")?;
            let taken = metrics.total("vm_rows_inserted_total")?;
            // It leaves out NaN, which a few summaries hold.
            ensure!(taken == sent && stored > sent / 100 * 99, "VictoriaMetrics stored {stored} of {sent} samples");
            return Ok(format!("{sent} samples taken, {stored} stored"));
        }
        let taken = metrics.total("sigtag_samples_received_total")?;
        let dropped = metrics.total("sigtag_dropped_total")? + metrics.total("sigtag_engine_dropped_total")?;
        ensure!(taken == sent && dropped == 0, "sigtag took {taken} of {sent} samples and dropped {dropped}");
        let (kept, stored) = (metrics.total("sigtag_journalled_total")?, metrics.total("sigtag_engine_samples_total")?);
        ensure!(stored == kept && kept > 0, "sigtag journalled {kept} samples and its engine used {stored}");
        Ok(format!("{sent} samples taken, {kept} used, {} steps judged", metrics.total("sigtag_steps_total")?))
    }
}
