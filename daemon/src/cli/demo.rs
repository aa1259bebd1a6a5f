//! `sigtag demo`: a simulated fleet through the real daemon. Only the telemetry and the speed of time are made up.

use std::collections::VecDeque;
use std::io::{IsTerminal, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::tz::{Offset, TimeZone};
use sigtag_proto::{DAY, HOUR, MINUTE, Millis, Report, SECOND, Source, Timestamp};
use sigtag_simulator::{Cluster, ClusterSpec, Convention, Scenario, SinkOutput, Sources};
use sigtag_tagger::{Mode, report};

use crate::address::DEFAULT_ADDRESS;
use crate::clock;
use crate::config::EngineArgs;
use crate::daemon::{Daemon, Options};
use crate::ingest::{Ingest, Pending};
use crate::postgres;
use crate::render::Narrator;
use crate::usage::Usage;

const HISTORY: Millis = 8 * DAY;
/// How much history goes into the journal at a time.
const HISTORY_STRIDE: Millis = 10 * MINUTE;
/// TopSQL is most of the simulator's text, and is not compared with earlier days.
const TOP_SQL_AGE: Millis = 3 * HOUR;
/// The last stretch is played scrape by scrape, as a live feed would bring it.
const RECENT: Millis = 30 * MINUTE;
const SCRAPE: Millis = 15 * SECOND;
const FAULT_AGE: Millis = 8 * MINUTE;
const TROUBLED: &str = "shop";

/// Watch sigtag find a read hotspot in a simulated fleet, then ask it questions
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sigtag demo\n  sigtag demo --exit")]
pub struct Args {
    /// Stop once the incident has been printed
    #[arg(long)]
    exit: bool,
    /// A loopback address for HTTP. If it is taken, the demo picks another
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    listen: SocketAddr,
}

pub fn run(args: Args) -> Result<()> {
    let mut config = EngineArgs::default().load()?;
    config.settings.mode = Mode::Live;
    ensure!(
        args.listen.ip().is_loopback(),
        Usage(format!("the demo listens on loopback only, such as {DEFAULT_ADDRESS}"))
    );
    let listener = TcpListener::bind(args.listen)
        .or_else(|_| TcpListener::bind((args.listen.ip(), 0)))
        .context("cannot listen on loopback")?;
    let folder = tempfile::Builder::new()
        .prefix("sigtag-demo-")
        .tempdir()
        .context("cannot make a temporary folder; set TMPDIR")?;
    let sql_listener = postgres::listen(&*config.access()?, None, &args.listen.to_string(), false)?;
    let mut daemon =
        Daemon::start(&config, Options { listener, sql_listener, state: folder.path().to_owned(), kafka: None })?;

    let now = clock::now().floor(MINUTE).millis();
    let fleet = Simulation::new(now);
    eprintln!("Simulating two TiDB clusters, one with 8 days of history and one new, then a fault.");
    if !fleet.play_the_past(&mut daemon, now)? {
        return daemon.stop();
    }

    let mut follower = daemon.fleet.reports.follow(None);
    let (mut narrator, mut out) = (Narrator::under(&config.manifest), std::io::stdout());
    let mut narrate = || -> Result<()> {
        while let Some((report, _)) = follower.ready() {
            narrator.report(&report, &mut std::io::stdout())?;
        }
        Ok(())
    };
    narrate()?;
    let report = daemon.fleet.snapshot(TROUBLED).as_ref().and_then(report::present);
    let report = report
        .filter(|report| report.incident.is_some())
        .context("the simulated fault opened no incident: please report this")?;
    if args.exit {
        writeln!(out, "\nWithout --exit, the daemon stays up for `sigtag sql`, `explain` and `tail`.")?;
        return daemon.stop();
    }
    writeln!(out, "{}", suggestions(&report, &daemon))?;
    daemon.run(|daemon| {
        fleet.advance(&daemon.ingest, clock::now().millis()).wait()?;
        narrate()
    })
}

#[derive(Clone)]
struct Simulation(Arc<Mutex<[Cluster; 2]>>);

impl Simulation {
    fn new(now: Millis) -> Self {
        // Whenever the demo runs, it is afternoon for the simulated clients.
        let hours_ahead = 14 - (now % DAY / HOUR) as i8;
        let zone = TimeZone::fixed(Offset::constant(hours_ahead));
        let spec = |id, seed| ClusterSpec { zone: zone.clone(), scrape_seconds: 60, ..ClusterSpec::new(id, seed) };
        let troubled = ClusterSpec { tikv: 4, nightly_batch: Some(2), ..spec(TROUBLED, 1) };
        let newcomer = ClusterSpec { convention: Convention::Tiup, pd: 1, ..spec("billing", 2) };
        // One day of history shows how a comparison that cannot be made yet looks.
        Self(Arc::new(Mutex::new([Cluster::new(troubled, now - HISTORY), Cluster::new(newcomer, now - DAY - HOUR)])))
    }

    fn change(&self, change: impl FnMut(&mut Cluster)) {
        self.0.lock().expect("the simulator does not panic").iter_mut().for_each(change);
    }

    /// Returns false if a signal to stop came first.
    fn play_the_past(&self, daemon: &mut Daemon, now: Millis) -> Result<bool> {
        self.change(|cluster| cluster.set_sources(Sources { top_sql: false, ..Sources::ALL }));
        if !self.play(daemon, now - HISTORY, now - TOP_SQL_AGE, HISTORY_STRIDE)? {
            return Ok(false);
        }
        self.change(|cluster| cluster.set_sources(Sources::ALL));
        if !self.play(daemon, now - TOP_SQL_AGE, now - RECENT, HISTORY_STRIDE)? {
            return Ok(false);
        }
        self.change(|cluster| {
            cluster.set_scrape_seconds((SCRAPE / SECOND) as u32);
            if cluster.spec().id == TROUBLED {
                cluster.inject(Scenario::HotRangeScan, now - FAULT_AGE, 1);
            }
        });
        self.play(daemon, now - RECENT, now, SCRAPE)
    }

    fn advance(&self, ingest: &Ingest, until: Millis) -> Pending {
        let fleet = self.clone();
        ingest.at(Timestamp::from_millis(until)).feed(move |sink| {
            let mut output = SinkOutput::new(sink);
            fleet.change(|cluster| cluster.advance(until, &mut output));
        })
    }

    /// As fast as the daemon takes it.
    fn play(&self, daemon: &mut Daemon, from: Millis, to: Millis, stride: Millis) -> Result<bool> {
        let (mut pending, shows_progress) = (VecDeque::new(), std::io::stderr().is_terminal());
        for until in (from + stride..=to).step_by(stride as usize) {
            pending.push_back(self.advance(&daemon.ingest, until));
            // Several strides at once share one write to the journal.
            if pending.len() > 16 {
                pending.pop_front().expect("there are several").wait()?;
            }
            if daemon.is_signalled(Duration::ZERO)? {
                return Ok(false);
            }
            if shows_progress && (to - until) % DAY == 0 {
                let left = if until < to { format!("{} days to go", (to - until) / DAY) } else { String::new() };
                eprint!("\r\x1b[K{left}");
            }
        }
        pending.into_iter().try_for_each(|pending| pending.wait().map(drop))?;
        Ok(true)
    }
}

/// Commands to paste, about the report's first tag.
fn suggestions(report: &Report, daemon: &Daemon) -> String {
    let (address, sql) = (daemon.address.to_string(), daemon.sql_address.expect("the demo always has one"));
    let program = std::env::current_exe().map_or("sigtag".into(), |path| path.display().to_string());
    let is_plain = program.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-".contains(letter));
    let program = if is_plain { program } else { format!("'{}'", program.replace('\'', r"'\''")) };
    let url = if address == DEFAULT_ADDRESS { String::new() } else { format!(" --url http://{address}") };
    let tag = report.signal_tags.iter().find(|tag| !tag.instances.is_empty() && tag.source == Source::Metrics);
    let (signal, instance) = tag.map_or(("", ""), |tag| (tag.signal.as_str(), tag.instances[0].as_str()));
    format!(
        "
The daemon is at http://{address} and the fleet goes on live. Open the web page:

  http://{address}/

In another terminal, try:

  {program} explain{url} --cluster {TROUBLED} --signal {signal} --instance {instance}
  {program} sql{url} \"SELECT time, baseline, value, expected, change FROM baselines WHERE cluster = '{TROUBLED}' \
AND signal = '{signal}' AND instance = '{instance}' ORDER BY time DESC, baseline LIMIT 10\"
  {program} sql{url} \"SELECT cluster, state, severity, class, started_at FROM incidents\"
  psql postgresql://{sql}/sigtag -c \"SELECT cluster, tag, instances, notes FROM tags WHERE ended_at IS NULL\"
  curl http://{address}/api/v1/clusters/{TROUBLED}/report

Ctrl-C stops it."
    )
}
