//! Membership of a consumer group: which partitions are this replica's, and a note on each for the others.
//!
//! The member itself reads nothing. Its owner looks at the assignment between pieces of work and reads with another
//! consumer, so no work happens inside a rebalance. Working on a little after losing a partition does no harm: the
//! engine drops repeated input, and the store is written under epochs.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer as _, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::topic_partition_list::TopicPartitionListElem;
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::client::{Brokers, LoggingContext, log_trouble};

pub type TopicPartition = (String, i32);

pub struct Member {
    pub consumer: BaseConsumer<RebalanceFlag>,
}

/// Set by a rebalance.
#[derive(Default)]
pub struct RebalanceFlag(AtomicBool);

impl Member {
    /// `strategy` is librdkafka's `partition.assignment.strategy`.
    pub fn join(brokers: &Brokers, group: &str, topics: &[&str], strategy: &str) -> Result<Self> {
        let tuning = [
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
        let consumer: BaseConsumer<_> = brokers.create(&tuning, &required, RebalanceFlag::default())?;
        consumer.subscribe(topics).with_context(|| format!("cannot join the consumer group {group}"))?;
        Ok(Self { consumer })
    }

    /// Keeps the membership alive. After a rebalance it gives all that is now this replica's.
    pub fn poll(&self) -> Result<Option<BTreeSet<TopicPartition>>> {
        // A poll serves one event, and does not say whether there was one.
        for _ in 0..4 {
            match self.consumer.poll(Duration::ZERO) {
                Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => return Err(error.into()),
                Some(Err(error)) => log_trouble(format_args!("in the consumer group: {error}")),
                Some(Ok(_)) | None => {}
            }
        }
        if !self.consumer.context().0.swap(false, Ordering::Relaxed) {
            return Ok(None);
        }
        let assignment = self.consumer.assignment()?;
        Ok(Some(assignment.elements().iter().map(key_of).collect()))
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
            self.consumer.commit(&offsets, CommitMode::Async)?;
        }
        Ok(())
    }
}

pub fn key_of(element: &TopicPartitionListElem<'_>) -> TopicPartition {
    (element.topic().to_owned(), element.partition())
}

/// A list of `partitions`, each at `offset`.
pub fn list<'a>(
    partitions: impl IntoIterator<Item = (&'a str, i32)>,
    offset: Offset,
) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    partitions.into_iter().try_for_each(|(topic, partition)| list.add_partition_offset(topic, partition, offset))?;
    Ok(list)
}

impl ClientContext for RebalanceFlag {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        LoggingContext.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        LoggingContext.error(error, reason);
    }
}

impl ConsumerContext for RebalanceFlag {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        if let Rebalance::Assign(added) = rebalance {
            consumer.pause(added).unwrap_or_else(log_trouble);
        }
        self.0.store(true, Ordering::Relaxed);
    }

    fn commit_callback(&self, result: KafkaResult<()>, _offsets: &TopicPartitionList) {
        use rdkafka::error::RDKafkaErrorCode::{IllegalGeneration, RebalanceInProgress, UnknownMemberId};
        // A rebalance refuses commits as a matter of course, and the next one makes up for it.
        if let Err(error) = result
            && !matches!(error.rdkafka_error_code(), Some(RebalanceInProgress | IllegalGeneration | UnknownMemberId))
        {
            log_trouble(format_args!("cannot commit offsets, so a restart will read input again: {error}"));
        }
    }
}
