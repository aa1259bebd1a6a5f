//! sigtag with a real Kafka broker as its input, journal and output.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rdkafka::ClientConfig;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};

use crate::data::Data;
use crate::feed::{ROUNDS_PER_MINUTE, Shape, samples};
use crate::process::Server;
use crate::receivers::{self, Args, Cost};
use crate::summary::{Bound, Summary, heading};

/// One broker on loopback, until it is dropped.
pub struct Broker {
    script: Child,
    pub address: String,
    producer: ThreadedProducer<DefaultProducerContext>,
}

impl Broker {
    pub fn start() -> Result<Self> {
        let mut command = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/kafka"));
        let mut script =
            command.env("KAFKA_STOP_WITH_STDIN", "1").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let first_line = BufReader::new(script.stdout.take().expect("it is piped")).lines().next();
        let address = first_line.context("Kafka did not start: run scripts/setup --tests")??;
        let producer = ClientConfig::new().set("bootstrap.servers", &address).set("linger.ms", "0").create()?;
        Ok(Self { script, address, producer })
    }

    /// A daemon whose topics' names begin with `prefix`. `settings` are further lines of YAML.
    pub fn sigtag(&self, binary: &Path, under: &Path, prefix: &str, settings: &str) -> Result<Server> {
        let config = tempfile::NamedTempFile::new()?;
        let topics = format!(
            "topics: {{inputs: [{prefix}.metrics, {prefix}.logs, {prefix}.events], journal: {prefix}.journal, \
             tags: {prefix}.tags, evidence: {prefix}.evidence, group: {prefix}}}"
        );
        std::fs::write(&config, format!("{topics}\n{settings}"))?;
        let arguments = ["--brokers", &self.address, "--config", &config.path().to_string_lossy()];
        receivers::start_sigtag(binary, under, None, &arguments)
    }

    /// Sends a message whose key and `cluster` header are `cluster`.
    pub fn produce(&self, topic: &str, cluster: &str, body: &[u8]) -> Result<()> {
        let headers = OwnedHeaders::new().insert(Header { key: "cluster", value: Some(cluster) });
        let record = BaseRecord::to(topic).key(cluster).headers(headers).payload(body);
        Ok(self.producer.send(record).map_err(|(error, _)| error)?)
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        // Waiting closes its stdin.
        self.script.wait().ok();
    }
}

pub fn run(args: &Args, binary: &Path, data: &Data, summary: &mut Summary) -> Result<()> {
    const IDLE: Duration = Duration::from_secs(5);
    let (broker, shape) = (Broker::start()?, Shape::SCRAPED);
    let feed = args.feed(shape, data)?;
    let (mut server, mut steps) = (broker.sigtag(binary, &args.folder, "speed", "")?, 0);
    let ours = Cost::of(&feed, &mut server, |server, rounds| {
        for round in rounds {
            // The series' own labels name their clusters. One key keeps the requests in order.
            round.bodies.iter().try_for_each(|body| broker.produce("speed.metrics", "fleet", body))?;
            broker.producer.flush(Duration::from_secs(60))?;
        }
        steps += rounds.len() / ROUNDS_PER_MINUTE;
        // The last step stays open, since no later sample has come.
        receivers::await_steps(server, shape, steps - 1)
    })?;
    receivers::check_sigtag(&server, samples(&feed.warm_up) + ours.samples)?;
    ensure!(server.metrics()?.total("sigtag_reports_total")? > 0, "sigtag published no report");
    let before = server.cpu().seconds()?;
    std::thread::sleep(IDLE);
    let idle = (server.cpu().seconds()? - before) / IDLE.as_secs_f64();
    drop((server, broker));

    let theirs = receivers::victoria_metrics(&feed, args)?;
    heading("Kafka", &["sigtag, M samples per CPU-second", "Peak MiB", "Cores when idle", "VictoriaMetrics"]);
    let speeds = [&ours, &theirs].map(Cost::millions_per_second);
    println!("| {:.2} | {:.0} | {idle:.3} | {:.2} |", speeds[0], ours.mebibytes, speeds[1]);
    let what = "Kafka as input, journal and output: speed";
    summary.add(what, "VictoriaMetrics", speeds[0] / speeds[1], Bound::AtLeast(3.0), "x");
    Ok(())
}
