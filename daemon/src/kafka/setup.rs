//! Creates the topics that are missing, and checks those that are there.

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use futures::executor::block_on;
use itertools::Itertools;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::RDKafkaErrorCode;

use super::client::{Brokers, Callbacks, POLL_INTERVAL, PartitionCounts, REQUEST_TIMEOUT};
use super::journal::JournalTopic;
use crate::clock;
use crate::config::kafka::Topics;
use crate::journal::{Journal, gap};

pub type Admin = AdminClient<Callbacks>;

/// librdkafka's own default limit, and just below a broker's.
const MESSAGE_BYTES: usize = 1_000_000;

/// For each partition: 16 GiB, many times what may lie between two checkpoints.
const JOURNAL_BYTES: &str = "17179869184";

pub fn admin(brokers: &Brokers) -> Result<Admin> {
    brokers.create(&[], &[("allow.auto.create.topics", "false")])
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT)).operation_timeout(Some(REQUEST_TIMEOUT))
}

fn topic(name: &str, partitions: usize) -> NewTopic<'_> {
    NewTopic::new(name, partitions as i32, TopicReplication::Fixed(-1))
}

/// The topics that sigtag writes.
pub fn own_topics(names: &Topics, journal_partitions: usize) -> [NewTopic<'_>; 3] {
    let partitions = names.partitions.get().into();
    [
        topic(&names.journal, journal_partitions)
            .set("cleanup.policy", "delete")
            .set("retention.ms", "259200000")
            .set("retention.bytes", JOURNAL_BYTES)
            // Only closed segments expire.
            .set("segment.bytes", "268435456")
            .set("segment.ms", "21600000"),
        topic(&names.tags, partitions).set("cleanup.policy", "compact"),
        topic(&names.evidence, partitions),
    ]
}

/// Creates those of `wanted` that `counts` does not list.
pub fn create_missing(admin: &Admin, wanted: &[NewTopic<'_>], counts: &PartitionCounts) -> Result<()> {
    let missing: Vec<_> = wanted.iter().filter(|topic| !counts.contains_key(topic.name)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    for outcome in block_on(admin.create_topics(missing, &options())).context("cannot create the Kafka topics")? {
        match outcome {
            Ok(name) => tracing::info!(topic = name, "created a topic"),
            Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
            Err((name, cause)) => {
                bail!("cannot create the topic {name}: {cause}. Create it, or name another in `topics:`")
            }
        }
    }
    Ok(())
}

/// A deleted journal may have come back with too few partitions, as when a client made the brokers create it.
pub fn restore_partitions(admin: &Admin, journal: &str, needed: usize, counts: &PartitionCounts) -> Result<()> {
    let Some(found) = counts.get(journal).filter(|&&found| found < needed) else { return Ok(()) };
    match block_on(admin.create_partitions([&NewPartitions::new(journal, needed)], &options()))?.pop() {
        // Another replica was first.
        Some(Ok(_) | Err((_, RDKafkaErrorCode::InvalidPartitions))) | None => Ok(()),
        Some(Err((_, cause))) => {
            bail!("{journal} has {found} partitions, and the state needs {needed}: add the rest ({cause})")
        }
    }
}

/// `recorded` is the journal's partition count in the store.
pub fn prepare(brokers: &Brokers, names: &Topics, recorded: Option<usize>) -> Result<JournalTopic> {
    let (journal, partitions) = (&names.journal, names.partitions.get().into());
    // Arrival time must be the broker's: some shippers put an event's own time on the message.
    let input = |name| topic(name, partitions).set("message.timestamp.type", "LogAppendTime");
    let mut wanted: Vec<_> = names.inputs.iter().map(String::as_str).map(input).collect();
    wanted.extend(own_topics(names, recorded.unwrap_or(partitions)));
    if let Some(name) = wanted.iter().map(|topic| topic.name).duplicates().next() {
        bail!("topics: {name} is named twice; give each use a topic of its own");
    }

    let (admin, options, needed) = (admin(brokers)?, options(), recorded.unwrap_or(0));
    let mut counts = brokers.partition_counts(admin.inner(), None)?;
    let was_deleted = counts.get(journal).copied().unwrap_or(0) < needed;
    create_missing(&admin, &wanted, &counts)?;
    let started = Instant::now();
    let is_unready =
        |name: &str, counts: &PartitionCounts| counts.get(name).is_none_or(|&count| name == journal && count < needed);
    while let Some(name) = wanted.iter().map(|topic| topic.name).find(|name| is_unready(name, &counts)) {
        restore_partitions(&admin, journal, needed, &counts)?;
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
    ensure!(is_compacted(journal) != Some(true), "{journal} is compacted, which loses data: set cleanup.policy=delete");
    if is_compacted(&names.tags) == Some(false) {
        tracing::warn!("{} is not compacted, so new readers must read it all: set cleanup.policy=compact", names.tags);
    }
    if ["retention.ms", "retention.bytes"].iter().all(|name| setting(journal, name).as_deref() == Some("-1")) {
        tracing::warn!("{journal} grows without bound: set its retention.ms and retention.bytes");
    }
    let partitions = recorded.unwrap_or(counts[journal]);
    let limit = setting(journal, "max.message.bytes").and_then(|bytes| bytes.parse().ok());
    let message_bytes = limit.unwrap_or(MESSAGE_BYTES).min(MESSAGE_BYTES);
    let producer = brokers.producer(message_bytes)?;
    let mut topic = JournalTopic { producer, name: journal.clone(), partitions, message_bytes };
    if was_deleted {
        topic.append(vec![gap(clock::now(), format!("the topic {journal} was deleted"))])?;
    }
    Ok(topic)
}
