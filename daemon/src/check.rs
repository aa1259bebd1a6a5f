//! `sigtag check`: validates the settings, asks each source what it has, and says what that is enough for.
//!
//! It changes nothing: no state folder is opened, no topic created and no offset committed.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Result, ensure};
use itertools::Itertools;
use sigtag_evidence::coverage::{coverage, summary};
use sigtag_proto::{Batch, Entry, Feed, Outcome, SourceState, Timestamp, non_empty};
use sigtag_tagger::Engine;

use crate::config::{Config, EngineArgs};
use crate::ingest::IngestPipeline;
use crate::pull::prometheus::Prometheus;
use crate::pull::records::RecordSource;
use crate::pull::status::PollOutcome;
use crate::pull::{self, Sources};
use crate::render::printable;
use crate::{clock, kafka};

mod topics;

/// Enough steps for the rules that need a few in a row.
const STEPS: i64 = 5;
const WIDTH: usize = 110;

/// Validate the configuration and manifests, connect to each source, and say what can be decided from its data
#[derive(clap::Args)]
#[command(after_help = "Examples:
  sigtag check --prometheus http://127.0.0.1:9090
  sigtag check --config sigtag.yaml
  sigtag check --manifest my-rules/")]
pub struct Args {
    /// Kafka brokers, separated by commas
    #[arg(long, env = "SIGTAG_BROKERS", value_name = "LIST")]
    brokers: Option<String>,
    /// Only validate: connect to nothing
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    pull: pull::Args,
}

/// What the sources have given so far.
struct SourceCheck {
    now: Timestamp,
    pipeline: IngestPipeline,
    batches: Vec<Batch>,
    troubles: usize,
}

pub fn run(args: Args) -> Result<()> {
    let config = args.engine.load()?;
    config.access()?;
    let sources = Sources::new(&args.pull, &config)?;
    config.checkpoint_interval()?;
    kafka::Brokers { list: String::new(), properties: config.file.kafka.clone() }.check()?;
    say(&format!("The configuration and the manifest ({}) are valid.", config.manifest.hash()))?;
    if args.offline {
        return Ok(());
    }
    let brokers = kafka::Brokers::configured(args.brokers, &config.file);
    if brokers.is_none() && sources.is_empty() {
        return Ok(say("There is no source to connect to: give --prometheus, --brokers or a `pull:` section.")?);
    }

    let mut check =
        SourceCheck { now: clock::now(), pipeline: IngestPipeline::new(&config), batches: Vec::new(), troubles: 0 };
    say("")?;
    for server in &sources.metrics {
        let seen = check.metrics(server);
        check.conclude(&format!("{} metrics at {}", server.tool, server.client.shown()), seen)?;
    }
    for mut records in sources.records {
        let seen = check.records(&mut records);
        check.conclude(&format!("{} {} at {}", records.tool, records.source, records.client.shown()), seen)?;
    }
    if let Some(brokers) = brokers {
        let seen = check.topics(&brokers, &config.file.topics);
        check.conclude(&format!("Kafka at {}", brokers.list), seen)?;
    }
    describe(&judge(&config, check.batches))?;
    ensure!(check.troubles == 0, "{} of the sources did not answer in full", check.troubles);
    Ok(())
}

impl SourceCheck {
    fn metrics(&mut self, server: &Prometheus) -> Result<PollOutcome> {
        let targets = server.discover(self.now, &[])?;
        if targets.is_empty() {
            return Ok(PollOutcome::empty(format!("it {}", server.nothing_found)));
        }
        let mut outcome = PollOutcome::OK;
        for target in &targets {
            let recent = server.recent(target, self.now, STEPS)?;
            outcome = outcome.and(recent.outcome);
            self.batches.push(target.topology(self.now));
            self.batches.extend(server.by_step(&target.cluster, recent.values));
        }
        Ok(outcome.and(has_data_of(targets.iter().map(|target| target.cluster.as_str()))))
    }

    fn records(&mut self, records: &mut RecordSource) -> Result<PollOutcome> {
        let decoded = records.recent(self.now)?;
        let outcome = decoded.outcome.clone().and(match decoded.origins().count() {
            0 if records.silent_after.is_some() => PollOutcome::empty("it has nothing from the last minutes"),
            0 => PollOutcome::new(Outcome::Ok, "nothing in the last minutes"),
            _ => has_data_of(decoded.origins().filter_map(|origin| origin.cluster.as_deref())),
        });
        self.pipeline.feed(|sink| decoded.send_to(sink));
        self.batches.extend(self.pipeline.router.drain(&Feed::Direct, None, self.now.millis()));
        Ok(outcome)
    }

    fn conclude(&mut self, source: &str, seen: Result<PollOutcome>) -> io::Result<()> {
        let PollOutcome { status, detail, .. } =
            seen.unwrap_or_else(|error| PollOutcome::new(Outcome::Failed, format!("{error:#}")));
        self.troubles += usize::from(status != Outcome::Ok);
        say(&format!("{status:8}{source}: {detail}"))
    }
}

fn has_data_of<'a>(clusters: impl Iterator<Item = &'a str>) -> PollOutcome {
    PollOutcome::new(Outcome::Ok, format!("data of {}", clusters.sorted().dedup().join(", ")))
}

fn judge(config: &Config, mut batches: Vec<Batch>) -> Engine {
    let mut engine = Engine::new(config.manifest.clone(), config.settings.clone());
    // Ready values close their steps at once, so all else goes first. With one arrival time nothing is late.
    batches.sort_by_key(|batch| !batch.signal_values.is_empty());
    let arrival = clock::now().millis();
    batches.into_iter().for_each(|batch| engine.apply(Entry::Batch(Batch { arrival, ..batch }), &mut Vec::new()));
    engine.finish(&mut Vec::new());
    engine
}

fn describe(engine: &Engine) -> io::Result<()> {
    for cluster in engine.clusters() {
        let (summary, coverage) = (summary(cluster), coverage(cluster));
        say("")?;
        say(&format!("Cluster {}", summary.id))?;
        list("components", coverage.nodes.iter().map(|(component, count)| format!("{count} {component}")))?;
        let flowing = summary.sources.iter().filter(|(_, state)| **state != SourceState::NotConfigured);
        list("sources", flowing.map(|(source, _)| source))?;
        let (covered, uncovered) = (coverage.covered_signals, coverage.uncovered_signals);
        list(&format!("signals covered ({})", covered.len()), covered)?;
        list(&format!("signals without data ({})", uncovered.len()), uncovered)?;
        let (decidable, others): (Vec<_>, Vec<_>) = coverage.classes.into_iter().partition(|class| class.decidable);
        list("classes that can be decided", decidable.into_iter().map(|class| class.class))?;
        let lacking = others.iter().map(|class| (&class.class, class.requirements_without_data.join(" and ")));
        list("classes that cannot be decided", lacking.map(|(class, data)| format!("{class} (lacks {data})")))?;
    }
    Ok(())
}

/// Prints `items` after `title`, on as many lines as they need.
fn list(title: &str, items: impl IntoIterator<Item: Display>) -> io::Result<()> {
    let items = items.into_iter().join(", ");
    let mut line = format!("  {title}:");
    for item in non_empty(&items).unwrap_or("none").split(' ') {
        if line.len() + item.len() >= WIDTH {
            say(&std::mem::replace(&mut line, "   ".into()))?;
        }
        line.extend([" ", item]);
    }
    say(&line)
}

fn say(line: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(line))
}
