//! Creates the topics that are missing, and checks those that are there.

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use futures::executor::block_on;
use itertools::Itertools;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::RDKafkaErrorCode;

use super::client::{Brokers, POLL_INTERVAL, REQUEST_TIMEOUT};
use super::journal::JournalTopic;
use crate::config::kafka::Topics;

/// librdkafka's own default limit, and just below a broker's.
const MESSAGE_BYTES: usize = 1_000_000;

/// For each partition: 16 GiB, many times what may lie between two checkpoints.
const JOURNAL_BYTES: &str = "17179869184";

/// `recorded` is the journal's partition count in the store.
pub fn prepare(brokers: &Brokers, names: &Topics, recorded: Option<usize>) -> Result<JournalTopic> {
    let partitions = i32::from(names.partitions.get());
    let topic = |name, partitions| NewTopic::new(name, partitions, TopicReplication::Fixed(-1));
    // Arrival time must be the broker's: some shippers put an event's own time on the message.
    let input = |name| topic(name, partitions).set("message.timestamp.type", "LogAppendTime");
    let mut wanted: Vec<_> = names.inputs.iter().map(String::as_str).map(input).collect();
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
    if let Some(name) = wanted.iter().map(|topic| topic.name).duplicates().next() {
        bail!("topics: {name} is named twice; give each use a topic of its own");
    }

    let admin: AdminClient<_> = brokers.create(&[], &[("allow.auto.create.topics", "false")])?;
    let options = AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT)).operation_timeout(Some(REQUEST_TIMEOUT));
    let mut counts = brokers.partition_counts(admin.inner(), None)?;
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
    while let Some(name) = wanted.iter().map(|topic| topic.name).find(|name| !counts.contains_key(*name)) {
        let has_time = started.elapsed() < 6 * REQUEST_TIMEOUT;
        ensure!(has_time, "the brokers do not list the topic {name}: check sigtag's rights");
        std::thread::sleep(4 * POLL_INTERVAL);
        counts = brokers.partition_counts(admin.inner(), None)?;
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
    let message_bytes = limit.unwrap_or(MESSAGE_BYTES).min(MESSAGE_BYTES);
    Ok(JournalTopic { producer: brokers.producer(message_bytes)?, name: journal.clone(), partitions, message_bytes })
}
