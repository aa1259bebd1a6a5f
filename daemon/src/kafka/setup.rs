//! Creates the topics that are missing, and checks those that are there.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use futures::executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::RDKafkaErrorCode;

use super::client::{Brokers, LoggingContext, POLL_INTERVAL, REQUEST_TIMEOUT};
use crate::config::kafka::Topics;

/// librdkafka's own default limit, and just below a broker's.
const MESSAGE_BYTES: usize = 1_000_000;

/// For each partition: 16 GiB, many times what may lie between two checkpoints.
const JOURNAL_BYTES: &str = "17179869184";

/// What the journal topic is like.
pub struct JournalLayout {
    pub partitions: usize,
    pub message_bytes: usize,
}

/// `recorded` is the journal's partition count in the store.
pub fn prepare(brokers: &Brokers, names: &Topics, recorded: Option<usize>) -> Result<JournalLayout> {
    let partitions = i32::from(names.partitions.get());
    let topic = |name, partitions| NewTopic::new(name, partitions, TopicReplication::Fixed(-1));
    // Arrival time must be the broker's: some shippers put an event's own time on the message.
    let mut wanted: Vec<_> = names
        .inputs
        .iter()
        .map(|name| topic(name, partitions).set("message.timestamp.type", "LogAppendTime"))
        .collect();
    wanted.extend([
        topic(&names.journal, recorded.map_or(partitions, |count| count as i32))
            .set("cleanup.policy", "delete")
            .set("retention.ms", "259200000")
            .set("retention.bytes", JOURNAL_BYTES)
            // Only closed segments expire.
            .set("segment.bytes", "268435456")
            .set("segment.ms", "21600000"),
        topic(&names.tags, partitions).set("cleanup.policy", "compact"),
        topic(&names.evidence, partitions),
    ]);
    for (index, topic) in wanted.iter().enumerate() {
        let is_repeated = wanted[..index].iter().any(|earlier| earlier.name == topic.name);
        ensure!(!is_repeated, "topics: {} is named twice; give each use a topic of its own", topic.name);
    }

    let admin = brokers.admin()?;
    let options = AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT)).operation_timeout(Some(REQUEST_TIMEOUT));
    let mut counts = partition_counts(&admin, brokers)?;
    let missing: Vec<_> = wanted.iter().filter(|topic| !counts.contains_key(topic.name)).collect();
    if !missing.is_empty() {
        for outcome in block_on(admin.create_topics(missing, &options)).context("cannot create the Kafka topics")? {
            match outcome {
                Ok(name) => tracing::info!(topic = name, "created a topic"),
                Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
                Err((name, cause)) => {
                    bail!("cannot create the topic {name}: {cause}. Create it, or name another in `topics:`")
                }
            }
        }
    }
    let started = Instant::now();
    while let Some(topic) = wanted.iter().find(|topic| !counts.contains_key(topic.name)) {
        ensure!(
            started.elapsed() < 6 * REQUEST_TIMEOUT,
            "the brokers do not list the topic {}: check sigtag's rights",
            topic.name
        );
        std::thread::sleep(4 * POLL_INTERVAL);
        counts = partition_counts(&admin, brokers)?;
    }

    // Reading a topic's settings is a right of its own, which sigtag can do without.
    let setting = |topic: &str, name: &str| {
        let described = block_on(admin.describe_configs([&ResourceSpecifier::Topic(topic)], &options)).ok()?;
        described.into_iter().next()?.ok()?.get(name)?.value.clone()
    };
    let is_compacted = |topic| setting(topic, "cleanup.policy").map(|policy| policy.contains("compact"));
    let journal = &names.journal;
    ensure!(is_compacted(journal) != Some(true), "{journal} is compacted, which loses data: set cleanup.policy=delete");
    if is_compacted(&names.tags) == Some(false) {
        tracing::warn!("{} is not compacted, so new readers must read it all: set cleanup.policy=compact", names.tags);
    }
    if ["retention.ms", "retention.bytes"].iter().all(|name| setting(journal, name).as_deref() == Some("-1")) {
        tracing::warn!("{journal} grows without bound: set its retention.ms and retention.bytes");
    }
    let found = counts[journal];
    let partitions = recorded.unwrap_or(found);
    ensure!(found >= partitions, "{journal} has {found} partitions, and the state needs {partitions}: add the rest");
    let limit = setting(journal, "max.message.bytes").and_then(|bytes| bytes.parse().ok());
    Ok(JournalLayout { partitions, message_bytes: limit.unwrap_or(MESSAGE_BYTES).min(MESSAGE_BYTES) })
}

fn partition_counts(admin: &AdminClient<LoggingContext>, brokers: &Brokers) -> Result<HashMap<String, usize>> {
    let metadata = admin.inner().fetch_metadata(None, REQUEST_TIMEOUT).with_context(|| brokers.explain_no_answer())?;
    let ready = metadata.topics().iter().filter(|topic| !topic.partitions().is_empty());
    Ok(ready.map(|topic| (topic.name().to_owned(), topic.partitions().len())).collect())
}
