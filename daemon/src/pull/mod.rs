//! Sources that sigtag polls. Each runs on a thread of its own, and says how its pulls end as tool status.

mod client;
mod clinic;
mod loki;
pub mod progress;
pub mod prometheus;
pub mod records;
pub mod retry;
pub mod status;
mod stretch;
mod top_sql;

use std::sync::{Arc, mpsc};

use anyhow::{Context, Result, ensure};
use sigtag_proto::{SECOND, Source};
use sigtag_tidb::TOP_SQL;

use self::progress::PullProgress;
use self::prometheus::Prometheus;
use self::prometheus::history::Backfill;
use self::prometheus::poll::MetricsPoller;
use self::records::RecordSource;
use crate::config::Config;
use crate::config::pull::Server;
use crate::daemon::Daemon;
use crate::ingest::Ingest;
use crate::storage::Storage;
use crate::usage::Usage;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A server with Prometheus's query API, to take history and signals from. May be repeated
    #[arg(long, env = "SIGTAG_PROMETHEUS", value_name = "URL", hide_env_values = true)]
    prometheus: Vec<String>,
}

/// Every configured source, checked but not yet contacted.
#[derive(Default)]
pub struct Sources {
    pub metrics: Vec<Prometheus>,
    pub records: Vec<RecordSource>,
}

type AddSource = fn(&Server, &Config, &mut Sources) -> Result<()>;

impl Sources {
    /// An error lists every entry that has a mistake.
    pub fn new(args: &Args, config: &Config) -> Result<Self> {
        let mut sources = Self::default();
        for url in args.prometheus.iter().filter(|url| !url.is_empty()) {
            let added = add_prometheus(&Server { url: url.clone(), ..Server::default() }, config, &mut sources);
            added.map_err(|error| Usage(format!("--prometheus: {error:#}")))?;
        }
        let file = &config.file.pull;
        let kinds: [(&str, &[Server], &[&str], AddSource); 4] = [
            ("prometheus", &file.prometheus, &["history", "poll", "concurrency"], add_prometheus),
            ("loki", &file.loki, &["query"], add_loki),
            ("topsql", &file.topsql, &[], add_top_sql),
            ("clinic", &file.clinic, clinic::SETTINGS, clinic::add),
        ];
        let mut mistakes = Vec::new();
        for (kind, servers, settings, add) in kinds {
            for (server, number) in servers.iter().zip(1..) {
                let added = server.allow_only(settings).and_then(|()| add(server, config, &mut sources));
                mistakes.extend(added.err().map(|error| format!("pull.{kind}, entry {number}: {error:#}")));
            }
        }
        let lines = mistakes.join("\n");
        ensure!(lines.is_empty(), "the sources have mistakes; docs/reference/pull.md lists their settings:\n{lines}");
        let all = sources.metrics.clone();
        for (position, server) in sources.metrics.iter_mut().enumerate() {
            server.others = [&all[..position], &all[position + 1..]].concat().into();
        }
        Ok(sources)
    }

    pub fn is_empty(&self) -> bool {
        self.metrics.is_empty() && self.records.is_empty()
    }
}

fn add_prometheus(server: &Server, config: &Config, sources: &mut Sources) -> Result<()> {
    sources.metrics.push(Prometheus::new(server, config)?);
    Ok(())
}

fn add_loki(server: &Server, config: &Config, sources: &mut Sources) -> Result<()> {
    let query = server.query.clone().context(r#"query is missing: select the logs, as with '{namespace="tidb"}'"#)?;
    let loki = loki::protocol("loki/api/v1/query_range".into(), query);
    sources.records.push(RecordSource::new("loki", Source::Logs, loki, server, config, 30 * SECOND)?);
    Ok(())
}

fn add_top_sql(server: &Server, config: &Config, sources: &mut Sources) -> Result<()> {
    let is_named = server.cluster.is_some() || config.cluster.is_some();
    ensure!(is_named, "cluster is missing: TopSQL's answers do not say which cluster they are about");
    let top_sql = top_sql::protocol("topsql/v1", config.settings.step_seconds);
    // Nodes hand over their points once a minute.
    sources.records.push(RecordSource::new("ng_monitoring", TOP_SQL, top_sql, server, config, 90 * SECOND)?);
    Ok(())
}

/// Only the replica that owns journal partition 0 polls, so that a source is read once.
pub struct Pollers<'a> {
    args: Args,
    config: &'a Config,
    /// The pollers end when this goes.
    lease: Option<Arc<()>>,
}

impl<'a> Pollers<'a> {
    /// Checks the sources, and contacts none.
    pub fn new(args: Args, config: &'a Config) -> Result<Self> {
        Sources::new(&args, config)?;
        Ok(Self { args, config, lease: None })
    }

    /// Starts or ends the pollers, if the partition has come or gone.
    pub fn tend(&mut self, daemon: &Daemon) -> Result<()> {
        if !daemon.fleet.owns_partition(0) {
            self.lease = None;
        } else if self.lease.is_none() {
            let (sources, lease) = (Sources::new(&self.args, self.config)?, Arc::new(()));
            if !sources.is_empty() {
                start(sources, daemon.fleet.state.storage.clone(), daemon.ingest.during(&lease))?;
            }
            self.lease = Some(lease);
        }
        Ok(())
    }
}

/// The pollers end when `ingest` stops.
fn start(sources: Sources, storage: Arc<Storage>, ingest: Ingest) -> Result<()> {
    let progress = PullProgress::open(storage)?;
    for server in sources.metrics {
        let (want, wanted) = mpsc::channel();
        let backfill = Backfill::new(server.clone(), ingest.clone(), progress.clone());
        let poller = MetricsPoller::new(server, ingest.clone(), progress.clone(), want);
        spawn("backfill", move || backfill.run(&wanted))?;
        spawn("poll-metrics", move || poller.run())?;
    }
    for records in sources.records {
        let (ingest, progress) = (ingest.clone(), progress.clone());
        spawn("poll-records", move || records.run(ingest, progress))?;
    }
    Ok(())
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    std::thread::Builder::new().name(name.into()).spawn(work).map(drop).context("cannot start a thread")
}
