//! Reads the newest messages of the input topics, outside the daemon's consumer group.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};
use sigtag_proto::{Feed, MINUTE, Outcome};

use super::SourceCheck;
use crate::kafka::{self, Brokers, REQUEST_TIMEOUT, Topics};
use crate::pull::status::PollOutcome;

/// Long enough for the expressions' rates.
const LOOK_BACK: i64 = 6 * MINUTE;
/// Reading ends after this long, or with this many samples and records in hand.
const LONGEST_READ: Duration = Duration::from_secs(30);
const ENOUGH_ITEMS: usize = 5_000_000;

impl SourceCheck {
    pub(super) fn topics(&mut self, brokers: &Brokers, topics: &Topics) -> Result<PollOutcome> {
        let consumer = brokers.consumer(&format!("{}.check", topics.group))?;
        // Asking about one topic by name could create it.
        let counts = brokers.partition_counts(consumer.client(), None)?;
        let (mut start, mut notes) = (TopicPartitionList::new(), Vec::new());
        for name in &topics.inputs {
            let Some(&count) = counts.get(name) else {
                notes.push(format!("{name} does not exist, and `run` will create it"));
                continue;
            };
            start.add_partition_range(name, 0, count as i32 - 1);
        }
        start.set_all_offsets(Offset::Offset(self.now.millis() - LOOK_BACK))?;
        // For each partition with recent messages, the offset at which it ends now.
        let mut ends = BTreeMap::new();
        if start.count() > 0 {
            let start =
                consumer.offsets_for_times(start, REQUEST_TIMEOUT).context("cannot look up the input topics")?;
            for recent in start.elements().iter().filter(|partition| matches!(partition.offset(), Offset::Offset(_))) {
                let (_, end) = consumer.fetch_watermarks(recent.topic(), recent.partition(), REQUEST_TIMEOUT)?;
                ends.insert((recent.topic().to_owned(), recent.partition()), end);
            }
            consumer.assign(&start)?;
        }

        let (started, mut messages, mut items, mut refused, mut first_cause) = (Instant::now(), 0, 0, 0, None);
        while !ends.is_empty() && started.elapsed() < LONGEST_READ && items < ENOUGH_ITEMS {
            let message = match consumer.poll(Duration::from_secs(1)) {
                None | Some(Err(KafkaError::PartitionEOF(_))) => continue,
                Some(message) => message.context("cannot read the input topics")?,
            };
            let partition = (message.topic().to_owned(), message.partition());
            if ends.get(&partition).is_some_and(|end| message.offset() + 1 >= *end) {
                ends.remove(&partition);
            }
            for (rejection, count) in kafka::read_message(
                &message,
                message.timestamp().to_millis().unwrap_or(self.now.millis()),
                &mut self.pipeline,
            ) {
                refused += count;
                first_cause.get_or_insert_with(|| format!("on {}: {rejection}", message.topic()));
            }
            let batches = self.pipeline.router.drain(&Feed::Direct, None, self.now.millis());
            items += batches.iter().map(sigtag_proto::Batch::items).sum::<usize>();
            self.batches.extend(batches);
            messages += 1;
        }
        notes.insert(0, format!("read {messages} messages of the last {} minutes", LOOK_BACK / MINUTE));
        let status = if first_cause.is_some() { Outcome::Partial } else { Outcome::Ok };
        notes.extend(first_cause.map(|cause| format!("{refused} items were refused, the first {cause}")));
        Ok(PollOutcome::new(status, notes.join("; ")))
    }
}
