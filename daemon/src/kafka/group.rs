//! Membership of a consumer group: which partitions are this replica's, and a note on each for the others.
//!
//! The member itself reads nothing. Its owner looks at the assignment between pieces of work and reads with another
//! consumer, so no work happens inside a rebalance. Working on a little after losing a partition does no harm: the
//! engine drops repeated input, and the store is written under epochs.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::error::KafkaError;
use rdkafka::topic_partition_list::TopicPartitionListElem;
use rdkafka::{Offset, TopicPartitionList};

use super::client::{Brokers, Consumer, log_trouble};

pub type TopicPartition = (String, i32);
pub type Assignment = BTreeSet<TopicPartition>;

pub struct Member(Consumer);

impl Member {
    /// `strategy` is librdkafka's `partition.assignment.strategy`.
    pub fn join(brokers: &Brokers, group: &str, topics: &[&str], strategy: &str) -> Result<Self> {
        // A restarted broker may wait this long for members that have rejoined under new ids, and nothing is judged
        // meanwhile. The client's default is five minutes, and it refuses a time below the session timeout.
        let session = brokers.properties.get("session.timeout.ms").and_then(|value| value.read().ok()?.parse().ok());
        let longest_rebalance = session.unwrap_or(0u64).max(60_000).to_string();
        let tuning = [
            ("max.poll.interval.ms", &*longest_rebalance),
            ("session.timeout.ms", "10000"),
            ("heartbeat.interval.ms", "1000"),
            ("topic.metadata.refresh.interval.ms", "30000"),
        ];
        let required = [
            ("group.id", group),
            ("partition.assignment.strategy", strategy),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
        ];
        let consumer: Consumer = brokers.create(&tuning, &required)?;
        consumer.subscribe(topics).with_context(|| format!("cannot join the consumer group {group}"))?;
        Ok(Self(consumer))
    }

    /// Keeps the membership alive. After a rebalance it gives all that is now this replica's.
    pub fn poll(&self) -> Result<Option<Assignment>> {
        // A poll serves one event, and does not say whether there was one.
        for _ in 0..4 {
            match self.0.poll(Duration::ZERO) {
                Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => return Err(error.into()),
                Some(Err(error)) => log_trouble(format_args!("in the consumer group: {error}")),
                Some(Ok(_)) | None => {}
            }
        }
        if !self.0.context().has_rebalanced.swap(false, Ordering::Relaxed) {
            return Ok(None);
        }
        Ok(Some(self.0.assignment()?.elements().iter().map(key_of).collect()))
    }

    /// Commits each partition's offset with its note. The brokers refuse that from a member that they have dropped.
    pub fn commit<'a>(&self, partitions: impl Iterator<Item = (&'a str, i32, i64, String)>) -> Result<()> {
        let mut offsets = TopicPartitionList::new();
        for (topic, partition, offset, note) in partitions {
            let mut element = offsets.add_partition(topic, partition);
            element.set_offset(Offset::Offset(offset))?;
            element.set_metadata(note);
        }
        if offsets.count() > 0 {
            self.0.commit(&offsets, CommitMode::Async)?;
        }
        Ok(())
    }
}

pub fn key_of(element: &TopicPartitionListElem<'_>) -> TopicPartition {
    (element.topic().to_owned(), element.partition())
}

/// A list of `partitions`, each at `offset`.
pub fn list<'a>(partitions: impl IntoIterator<Item = (&'a str, i32)>, offset: Offset) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    partitions.into_iter().try_for_each(|(topic, partition)| list.add_partition_offset(topic, partition, offset))?;
    Ok(list)
}
