//! Sends a feed to sigtag or to a peer, and reads what that cost it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use sigtag_formats::decode::Format;
use sigtag_proto::{DAY, Entry, MINUTE, Origin};
use sigtag_tagger::{Engine, Mode, Router, Settings};

use crate::data::{self, Data};
use crate::feed::{Encoding, Feed, ROUNDS_PER_MINUTE, Round, Shape, samples};
use crate::history;
use crate::process::Server;

#[derive(clap::Parser)]
pub struct Args {
    /// Minutes of scrapes to time. Shapes with many more requests, or far fewer series, get a multiple of them
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..=600))]
    pub minutes: u16,
    /// Where the servers keep their data. It should be a disk
    #[arg(long, default_value = "/var/tmp")]
    pub folder: PathBuf,
}

pub struct Cost {
    /// Of the timed rounds.
    pub cpu_seconds: f64,
    pub samples: usize,
    pub mebibytes: f64,
}

impl Cost {
    pub fn millions_per_second(&self) -> f64 {
        self.samples as f64 / self.cpu_seconds / 1e6
    }

    /// `take` gives the server some rounds, and returns when it has all but done with them.
    pub fn of(
        feed: &Feed,
        server: &mut Server,
        mut take: impl FnMut(&mut Server, &[Round]) -> Result<()>,
    ) -> Result<Self> {
        take(server, &feed.warm_up)?;
        let warm = server.cpu_when_idle()?;
        take(server, &feed.timed)?;
        let cpu_seconds = server.cpu_when_idle()? - warm;
        Ok(Self { cpu_seconds, samples: samples(&feed.timed), mebibytes: server.peak_mebibytes()? })
    }
}

/// Posts each round over the shape's connections, and the next only after it, as a sender's shards keep order.
pub fn post(server: &Server, shape: Shape, rounds: &[Round]) -> Result<()> {
    let post = |body: &Vec<u8>| match shape.encoding {
        Encoding::RemoteWrite => server.write(body),
        Encoding::Otlp => server.post("/v1/metrics", "identity", body),
        Encoding::GzippedOtlp => server.post("/v1/metrics", "gzip", body),
    };
    rounds.iter().try_for_each(|Round { bodies, .. }| {
        std::thread::scope(|scope| {
            let shares = bodies.chunks(bodies.len().div_ceil(shape.connections));
            let senders: Vec<_> = shares.map(|share| scope.spawn(|| share.iter().try_for_each(post))).collect();
            senders.into_iter().try_for_each(|sender| sender.join().expect("a sender does not panic"))
        })
    })
}

/// `sigtag run`, with `arguments` after its address and its state.
pub fn start_sigtag(binary: &Path, under: &Path, state: Option<&Path>, arguments: &[&str]) -> Result<Server> {
    Server::start(under, "/readyz", |address, data| {
        let mut command = Command::new(binary);
        // No SIGTAG_* variable may change what is measured.
        command.env_clear().args(["run", "--listen", &address.to_string(), "--state"]).arg(state.unwrap_or(data));
        command.args(arguments);
        command
    })
}

/// Waits until sigtag has judged `steps` steps of each cluster.
pub fn await_steps(server: &mut Server, shape: Shape, steps: usize) -> Result<()> {
    server.wait("judge every step", Duration::from_millis(500), |server| {
        Ok(server.metrics()?.total("sigtag_steps_total")? >= (shape.clusters * steps) as u64)
    })
}

/// Fails unless sigtag's own metrics show all the work done.
pub fn check_sigtag(server: &Server, sent: usize) -> Result<()> {
    let metrics = server.metrics()?;
    let taken = metrics.total("sigtag_samples_received_total")?;
    let dropped = metrics.total("sigtag_dropped_total")? + metrics.total("sigtag_engine_dropped_total")?;
    ensure!(taken == sent as u64 && dropped == 0, "sigtag took {taken} of {sent} samples and dropped {dropped}");
    let (kept, used) = (metrics.total("sigtag_journalled_total")?, metrics.total("sigtag_engine_samples_total")?);
    ensure!(used == kept && kept > 0, "sigtag journalled {kept} samples and its engine used {used}");
    Ok(())
}

/// The embedded daemon, started on a store that holds the feed's prelude and the shape's history.
pub fn sigtag(binary: &Path, feed: &Feed, args: &Args) -> Result<Cost> {
    let state = tempfile::Builder::new().prefix("sigtag-bench").tempdir_in(&args.folder)?;
    write_prelude(feed, state.path())?;
    let (mut server, mut steps) = (start_sigtag(binary, &args.folder, Some(state.path()), &[])?, 0);
    let cost = Cost::of(feed, &mut server, |server, rounds| {
        post(server, feed.shape, rounds)?;
        steps += rounds.len() / ROUNDS_PER_MINUTE;
        await_steps(server, feed.shape, steps)
    })?;
    check_sigtag(&server, samples(&feed.warm_up) + cost.samples)?;
    Ok(cost)
}

fn write_prelude(feed: &Feed, state: &Path) -> Result<()> {
    let (manifest, settings) = (Arc::new(data::manifest()), Settings { mode: Mode::Live, ..Settings::default() });
    let (mut decoder, mut router) =
        (sigtag_tidb::decoder(sigtag_tidb::options()), Router::new(manifest.clone(), &settings));
    let mut engine = Engine::new(manifest, settings);
    let format = if feed.shape.encoding == Encoding::RemoteWrite { Format::RemoteWrite1 } else { Format::OtlpMetrics };
    for round in &feed.prelude {
        for body in &round.bodies {
            decoder.message(format, body, &mut router.intake(&Origin::default()))?;
        }
        for batch in router.drain(&sigtag_proto::Feed::Direct, None, round.end) {
            engine.apply(Entry::Batch(batch), &mut Vec::new());
        }
    }
    let until = feed.prelude[0].end / MINUTE * MINUTE;
    let span = (feed.shape.history_days * DAY as f64) as i64 / MINUTE * MINUTE;
    history::backfill(&mut engine, until - span..until, 0.1);
    let mut next = 0;
    let parts = std::iter::from_fn(|| (next < engine.clusters().len()).then(|| engine.checkpoint_part(&mut next, 1)));
    history::write_store(state, &engine, parts, data::now(), serde_json::json!({})).map(drop)
}

pub fn victoria_metrics(feed: &Feed, args: &Args) -> Result<Cost> {
    let mut server = Server::start(&args.folder, "/health", |address, data| {
        let mut command = Command::new("victoria-metrics");
        command.args(["-httpListenAddr", &address.to_string(), "-storageDataPath"]).arg(data);
        command
    })?;
    let cost = Cost::of(feed, &mut server, |server, rounds| {
        post(server, feed.shape, rounds)?;
        // It keeps rows in memory for a while after it has answered.
        server.get("/internal/force_flush").map(drop)
    })?;
    let (sent, metrics) = ((samples(&feed.warm_up) + cost.samples) as u64, server.metrics()?);
    let (taken, stored) = (metrics.total("vm_rows_inserted_total")?, metrics.total("vm_rows_added_to_storage_total")?);
    // It leaves out NaN, which a few summaries hold.
    ensure!(taken == sent && stored > sent / 100 * 99, "VictoriaMetrics stored {stored} of {sent} samples");
    Ok(cost)
}

impl Args {
    /// A feed that ends a little before now.
    pub fn feed(&self, shape: Shape, data: &Data) -> Result<Feed> {
        Feed::new(shape, data, self.minutes, 0)
    }
}
