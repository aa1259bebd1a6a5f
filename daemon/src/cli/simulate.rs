//! `sigtag simulate`: a simulated cluster's raw telemetry, as files or as a feed to a daemon.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use jiff::tz::TimeZone;
use reqwest::{Method, Url};
use sigtag_formats::time;
use sigtag_proto::{DAY, MINUTE, Millis, Origin, Timestamp, non_empty};
use sigtag_simulator::{Cluster, ClusterSpec, Convention, Scenario, WireOutput, write_folder};

use super::server::{self, Login};
use crate::clock;
use crate::remote::RemoteApi;
use crate::usage::Usage;

const LONGEST: Millis = 60 * DAY;

/// Write a simulated cluster's metrics and logs to a folder, or send them to a daemon
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sigtag simulate --list
  sigtag simulate --scenario pd_disk_stall --out stall/ && sigtag replay stall/
  sigtag simulate --scenario hot_range_scan --url http://127.0.0.1:7411")]
#[command(group = clap::ArgGroup::new("destination").required(true).args(["out", "url", "list"]))]
pub struct Args {
    /// What goes wrong [default: nothing]
    #[arg(long, value_name = "NAME", value_parser = scenario)]
    scenario: Option<Scenario>,
    /// Write a folder for `sigtag replay`, laid out like a Clinic diag directory
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Send it to the daemon at this address, as fast as that takes it
    #[arg(long, value_parser = server::url)]
    url: Option<Url>,
    #[command(flatten)]
    login: Login,
    /// List the scenarios
    #[arg(long)]
    list: bool,
    /// The cluster's id
    #[arg(long, value_name = "ID", default_value = "simulated")]
    cluster: String,
    /// How the cluster is deployed, which decides its labels: operator, tiup or cloud
    #[arg(long, value_name = "NAME", default_value = "operator", value_parser = convention)]
    convention: Convention,
    /// How many TiKV nodes it has, beside two TiDB and three PD nodes
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(3..))]
    tikv: u8,
    /// Healthy time before the scenario begins
    #[arg(long, value_name = "SPAN", default_value = "1h", value_parser = time::span)]
    history: Millis,
    /// Time after it begins
    #[arg(long, value_name = "SPAN", default_value = "15m", value_parser = time::span)]
    duration: Millis,
    /// When the telemetry ends [default: now]
    #[arg(long, value_name = "TIME", value_parser = |text: &str| time::parse(text, &TimeZone::UTC))]
    end: Option<Millis>,
    /// The same seed and end give the same telemetry
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn scenario(name: &str) -> Result<Scenario, &'static str> {
    Scenario::parse(name).ok_or("`sigtag simulate --list` shows the scenarios")
}

fn convention(name: &str) -> Result<Convention, &'static str> {
    Convention::parse(name).ok_or("give operator, tiup or cloud")
}

pub fn run(args: Args) -> Result<()> {
    if args.list {
        let kind = |scenario: &Scenario| if scenario.is_fault() { "fault" } else { "no fault" };
        let row = |scenario: &Scenario| [scenario.name(), kind(scenario), scenario.description()].map(String::from);
        let rows = Scenario::ALL.iter().map(|scenario| row(scenario).into());
        return Ok(super::print_table(&["scenario", "kind", "what happens"], rows)?);
    }
    let history = args.history.max(args.scenario.map_or(0, Scenario::lead));
    ensure!(history + args.duration <= LONGEST, Usage("--history and --duration may add up to 60 days".into()));
    let end = args.end.unwrap_or_else(|| clock::now().floor(MINUTE).millis());
    let (start, onset) = (end - args.duration - history, end - args.duration);
    let (convention, tikv) = (args.convention, args.tikv.into());
    let mut cluster =
        Cluster::new(ClusterSpec { convention, tikv, ..ClusterSpec::new(args.cluster, args.seed) }, start);
    let injected = args.scenario.map(|scenario| cluster.inject(scenario, onset, args.seed));

    if let Some(folder) = args.out {
        let advice = || format!("cannot write to {}; give --out a new or empty folder", folder.display());
        write_folder(&mut cluster, end, &folder).with_context(advice)?;
    } else if let Some(url) = args.url {
        send(&mut cluster, end, &args.login.api(url)?)?;
    }
    let mut out = std::io::stdout();
    writeln!(out, "Simulated {} to {}.", Timestamp::from_millis(start), Timestamp::from_millis(end))?;
    if let Some(injected) = injected {
        let instances = injected.instances.join(", ");
        let place = non_empty(&instances).unwrap_or("the whole cluster");
        writeln!(out, "{} began at {} on {place}.", injected.scenario, Timestamp::from_millis(injected.onset))?;
    }
    Ok(())
}

/// A minute at a time, with text ahead of the metrics that would close its step.
fn send(cluster: &mut Cluster, end: Millis, daemon: &RemoteApi) -> Result<()> {
    for from in (cluster.now()..end).step_by(MINUTE as usize) {
        let mut output = WireOutput::default();
        cluster.advance(end.min(from + MINUTE), &mut output);
        let mut texts: HashMap<_, String> = HashMap::new();
        for text in output.texts {
            texts.entry((text.origin, text.stream)).or_default().extend([&text.text, "\n"]);
        }
        for ((Origin { cluster, component, instance }, _), text) in texts {
            let component = component.map(|component| component.to_string());
            let origin = [("cluster", cluster), ("component", component), ("instance", instance)];
            daemon.send(daemon.request(Method::POST, &["ingest"]).query(&origin).body(text))?;
        }
        for body in output.bodies {
            let request = daemon.request(Method::POST, &["write"]).header("content-type", "application/x-protobuf");
            daemon.send(request.header("content-encoding", "snappy").body(body))?;
        }
    }
    Ok(())
}
