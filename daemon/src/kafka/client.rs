//! librdkafka's clients, set up for at-least-once delivery in order.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rdkafka::client::Client;
use rdkafka::config::{ClientConfig, FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::{DeliveryResult, Message};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, TopicPartitionList};

use crate::config;
use crate::secret::Value;
use crate::telemetry::Throttle;

/// How long one request to a broker may take.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a thread blocks before it looks whether it should stop.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Brokers {
    pub list: String,
    /// The user's librdkafka properties. They override our tuning, but nothing that delivery depends on.
    pub properties: BTreeMap<String, Value>,
}

type Properties<'a> = &'a [(&'a str, &'a str)];
/// By topic.
pub type PartitionCounts = BTreeMap<String, usize>;
pub type Consumer = BaseConsumer<Callbacks>;
pub type Producer = ThreadedProducer<Callbacks>;
/// Is asked now and then, between pieces of work and while the brokers keep us waiting, whether to stop.
pub type Stop<'a> = &'a dyn Fn() -> bool;

/// Empties the event queue of a consumer that only asks questions, and so is never polled for messages.
pub fn serve_events(consumer: &Consumer) {
    for _ in 0..8 {
        consumer.poll(Duration::ZERO);
    }
}

impl Brokers {
    /// `None` where neither `flag`, the value of `--brokers`, nor the file names any.
    pub fn configured(flag: Option<String>, file: &config::File) -> Option<Self> {
        let list = flag.or(file.brokers.clone()).filter(|list| !list.is_empty())?;
        Some(Self { list, properties: file.kafka.clone() })
    }

    /// How many partitions `topic` or, without one, each topic has. A topic that has none yet is left out.
    pub fn partition_counts(&self, client: &Client<Callbacks>, topic: Option<&str>) -> Result<PartitionCounts> {
        let metadata = client.fetch_metadata(topic, REQUEST_TIMEOUT).with_context(|| self.explain_no_answer())?;
        let ready = metadata.topics().iter().filter(|topic| !topic.partitions().is_empty());
        Ok(ready.map(|topic| (topic.name().to_owned(), topic.partitions().len())).collect())
    }

    /// What to say when the first request fails. That request's error is the same for a closed port, a wrong password
    /// and an unknown authority, so this connects once more and listens for the cause.
    fn explain_no_answer(&self) -> String {
        let probe =
            self.config(&[], &[]).ok().and_then(|config| config.create_with_context(FirstError::default()).ok());
        let cause = probe.and_then(|probe: BaseProducer<FirstError>| {
            (0..REQUEST_TIMEOUT.div_duration_f32(POLL_INTERVAL) as u32).find_map(|_| {
                probe.poll(POLL_INTERVAL);
                probe.context().0.get().map(|cause| format!(" ({cause})"))
            })
        });
        let cause = cause.unwrap_or_default();
        format!("no Kafka broker answers at {}{cause}; check --brokers and the `kafka:` settings", self.list)
    }

    /// Finds mistakes in the `kafka:` settings without connecting.
    pub fn check(&self) -> Result<()> {
        self.config(&[], &[])?.create_native_config().map(drop).map_err(unusable)
    }

    /// A consumer for partitions that the caller assigns, and whose offsets the caller commits.
    pub fn consumer(&self, group: &str) -> Result<Consumer> {
        let tuning =
            [("fetch.queue.backoff.ms", "10"), ("queued.max.messages.kbytes", "16384"), ("fetch.wait.max.ms", "250")];
        let required = [
            ("group.id", group),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("auto.offset.reset", "earliest"),
            ("enable.partition.eof", "true"),
        ];
        self.create(&tuning, &required)
    }

    pub fn producer(&self, message_bytes: usize) -> Result<Producer> {
        let tuning = [("compression.type", "lz4"), ("linger.ms", "2"), ("queue.buffering.max.kbytes", "65536")];
        // A message that timed out could be overtaken by the next, and then be dropped as a duplicate when resent.
        let required = [
            ("enable.idempotence", "true"),
            ("message.timeout.ms", "0"),
            // The brokers' defaults fit none of our topics, so sigtag creates them itself.
            ("allow.auto.create.topics", "false"),
            ("partitioner", "murmur2_random"),
            ("batch.size", &message_bytes.to_string()),
        ];
        self.create(&tuning, &required)
    }

    fn config(&self, tuning: Properties, required: Properties) -> Result<ClientConfig> {
        let mut config = ClientConfig::new();
        config.set("client.id", "sigtag").set("reconnect.backoff.max.ms", "2000").set("bootstrap.servers", &self.list);
        config.extend(owned(tuning));
        for (name, value) in &self.properties {
            let is_secret = ["password", "secret", "passphrase", "key.pem"].iter().any(|end| name.ends_with(end));
            let text = if is_secret { value.read_secret() } else { value.read() };
            config.set(name, text.with_context(|| format!("kafka: {name}"))?);
        }
        config.extend(owned(required));
        config.set_log_level(RDKafkaLogLevel::Warning);
        Ok(config)
    }

    pub fn create<C: FromClientConfigAndContext<Callbacks>>(
        &self,
        tuning: Properties,
        required: Properties,
    ) -> Result<C> {
        self.config(tuning, required)?.create_with_context(Callbacks::default()).map_err(unusable)
    }
}

fn owned(properties: Properties) -> impl Iterator<Item = (String, String)> {
    properties.iter().map(|&(name, value)| (name.into(), value.into()))
}

fn unusable(error: KafkaError) -> anyhow::Error {
    match error {
        // Its own message would show the value, which may be a password.
        KafkaError::ClientConfig(_, _, name, _) => {
            anyhow!("kafka: librdkafka has no property {name}, or refuses its value: see its CONFIGURATION.md")
        }
        other => anyhow!("cannot set up a Kafka client; check the `kafka:` settings: {other}"),
    }
}

/// Keeps a client's first error.
#[derive(Default)]
struct FirstError(OnceLock<String>);

impl ClientContext for FirstError {
    fn log(&self, _level: RDKafkaLogLevel, _facility: &str, _message: &str) {}

    fn error(&self, _error: KafkaError, reason: &str) {
        self.0.get_or_init(|| reason.to_owned());
    }
}

impl ProducerContext for FirstError {
    type DeliveryOpaque = ();

    fn delivery(&self, _result: &DeliveryResult<'_>, (): ()) {}
}

/// What librdkafka calls when something happens to a client.
#[derive(Default)]
pub struct Callbacks {
    /// Set when the client's consumer group has moved partitions.
    pub has_rebalanced: AtomicBool,
}

/// Logs librdkafka's troubles, which it retries by itself, at a bounded rate.
pub fn log_trouble(trouble: impl std::fmt::Display) {
    static THROTTLE: Throttle = Throttle::new();
    if THROTTLE.allows() {
        tracing::warn!("Kafka: {trouble}");
    }
}

impl ClientContext for Callbacks {
    fn log(&self, _level: RDKafkaLogLevel, facility: &str, message: &str) {
        // One set of properties serves producers and consumers, and each remarks on those of the other.
        if facility != "CONFWARN" {
            log_trouble(message);
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::PartitionEOF) {
            log_trouble(reason);
        }
    }
}

impl ConsumerContext for Callbacks {
    fn post_rebalance(&self, member: &Consumer, rebalance: &Rebalance<'_>) {
        // A member of a group reads nothing itself.
        if let Rebalance::Assign(added) = rebalance {
            member.pause(added).unwrap_or_else(log_trouble);
        }
        self.has_rebalanced.store(true, Ordering::Relaxed);
    }

    fn commit_callback(&self, result: KafkaResult<()>, _offsets: &TopicPartitionList) {
        use RDKafkaErrorCode::{IllegalGeneration, RebalanceInProgress, UnknownMemberId};
        // A rebalance refuses commits as a matter of course, and the next one makes up for it.
        if let Err(error) = result
            && !matches!(error.rdkafka_error_code(), Some(RebalanceInProgress | IllegalGeneration | UnknownMemberId))
        {
            log_trouble(format_args!("cannot commit offsets, so a restart will read input again: {error}"));
        }
    }
}

impl ProducerContext for Callbacks {
    type DeliveryOpaque = Box<mpsc::Sender<Result<()>>>;

    fn delivery(&self, result: &DeliveryResult<'_>, answer: Self::DeliveryOpaque) {
        let outcome = result.as_ref().map(drop).map_err(|(error, message)| refusal(error, message.topic()));
        answer.send(outcome).ok();
    }
}

fn refusal(error: &KafkaError, topic: &str) -> anyhow::Error {
    use RDKafkaErrorCode::{UnknownPartition, UnknownTopic, UnknownTopicId, UnknownTopicOrPartition};
    match error.rdkafka_error_code() {
        Some(UnknownPartition | UnknownTopic | UnknownTopicId | UnknownTopicOrPartition) => {
            TopicGone(topic.into()).into()
        }
        _ => anyhow!("Kafka refused a message for {topic}; check the topic and sigtag's rights on it: {error}"),
    }
}

/// A message was not written, because its topic or partition has been deleted and is not yet back.
#[derive(Debug, thiserror::Error)]
#[error("the topic {0} has been deleted")]
pub struct TopicGone(String);

/// The wait for the brokers was given up. What was sent may still arrive.
#[derive(Debug, thiserror::Error)]
#[error("the Kafka brokers do not answer")]
pub struct GaveUp;

/// Messages whose acknowledgements are awaited together.
pub struct PendingSends<'a> {
    producer: &'a Producer,
    give_up: Stop<'a>,
    answer: mpsc::Sender<Result<()>>,
    answers: mpsc::Receiver<Result<()>>,
    unanswered: usize,
}

impl<'a> PendingSends<'a> {
    pub fn new(producer: &'a Producer, give_up: Stop<'a>) -> Self {
        let (answer, answers) = mpsc::channel();
        Self { producer, give_up, answer, answers, unanswered: 0 }
    }

    /// Without a `partition`, the key chooses it.
    pub fn send(&mut self, topic: &str, partition: Option<i32>, key: &str, payload: &[u8]) -> Result<()> {
        let mut record = BaseRecord::with_opaque_to(topic, Box::new(self.answer.clone())).key(key).payload(payload);
        record.partition = partition;
        while let Err((error, returned)) = self.producer.send(record) {
            if error.rdkafka_error_code() != Some(RDKafkaErrorCode::QueueFull) {
                return Err(refusal(&error, topic));
            }
            ensure!(!(self.give_up)(), GaveUp);
            std::thread::sleep(POLL_INTERVAL);
            record = returned;
        }
        self.unanswered += 1;
        Ok(())
    }

    /// Returns once the brokers have all that was sent.
    pub fn wait(&mut self) -> Result<()> {
        while self.unanswered > 0 {
            match self.answers.recv_timeout(POLL_INTERVAL * 20) {
                Ok(answer) => {
                    self.unanswered -= 1;
                    answer?;
                }
                Err(_) => ensure!(!(self.give_up)(), GaveUp),
            }
        }
        Ok(())
    }
}
