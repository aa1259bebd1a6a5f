//! One input topic: fetching the partitions that are this replica's, and turning their messages into batches.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, Headers, Message};
use rdkafka::{Offset, TopicPartitionList};
use sigtag_proto::{Batch, Entry, Feed, Millis, Origin};
use sigtag_tagger::TopicMessage;

use super::client::{Consumer, REQUEST_TIMEOUT, log_trouble};
use super::group;
use super::merge::PartitionQueue;
use super::watch::{self, TopicWatch};
use crate::clock;
use crate::ingest::{IngestPipeline, Rejections};
use crate::telemetry::{self, InputCounters};

/// How often offsets are committed and, while no input comes, the brokers are asked where the partitions end.
pub const ROUND: Duration = Duration::from_millis(400);
/// How many messages one topic may deliver before the others have their turn.
const TURN: usize = 10_000;
/// The same in bytes. It is less than a queue holds: pausing a partition throws away all that was fetched ahead.
const TURN_BYTES: usize = 1 << 20;
/// A partition may end in offsets that hold no message, such as a transaction's marker. It counts as read once the
/// broker has named the same end in this many rounds.
const SAME_ENDS: u32 = 20;

pub struct InputTopic<'a> {
    pub name: &'a str,
    consumer: &'a Consumer,
    watch: &'a TopicWatch,
    pub partitions: BTreeMap<i32, InputPartition<'a>>,
}

pub struct InputPartition<'a> {
    pub feed: Feed,
    pub queue: PartitionQueue<BorrowedMessage<'a>>,
    /// The offset after the last routed message.
    pub routed: i64,
    /// The offset that the next message should have.
    expected: i64,
    /// A time by which its offset 0 was written, once it has had a message.
    pub began_by: Option<Millis>,
    is_paused: bool,
    /// Whether the consumer's last word on it was that it has no more.
    seems_read: bool,
    end: EndOffset,
}

/// Where the broker last said that a partition ends.
#[derive(Default)]
struct EndOffset {
    offset: i64,
    /// In how many rounds in a row it said so, and when the last of those began.
    rounds: u32,
    asked_at: Millis,
}

impl<'a> InputTopic<'a> {
    pub fn new(name: &'a str, consumer: &'a Consumer, watch: &'a TopicWatch) -> Self {
        Self { name, consumer, watch, partitions: BTreeMap::new() }
    }

    pub fn start(&mut self, number: i32, offset: i64, began_by: Option<Millis>) -> Result<()> {
        self.watch.mark(self.name, number, began_by);
        self.consumer.incremental_assign(&group::list([(self.name, number)], Offset::Offset(offset))?)?;
        let partition = InputPartition {
            feed: Feed::Partition { topic: self.name.to_owned(), partition: number },
            queue: PartitionQueue::new(clock::now().millis()),
            routed: offset,
            expected: offset,
            began_by,
            is_paused: false,
            seems_read: false,
            end: EndOffset { offset, ..EndOffset::default() },
        };
        self.partitions.insert(number, partition);
        Ok(())
    }

    pub fn keep_only(&mut self, is_kept: impl Fn(i32) -> bool) -> Result<()> {
        let others: Vec<_> = self.partitions.keys().copied().filter(|&number| !is_kept(number)).collect();
        others.into_iter().try_for_each(|number| self.stop(number))
    }

    fn stop(&mut self, number: i32) -> Result<()> {
        self.watch.mark(self.name, number, None);
        // A pause would outlast the assignment.
        if self.partitions.remove(&number).is_some_and(|partition| partition.is_paused) {
            self.consumer.resume(&self.only(number)?)?;
        }
        Ok(self.consumer.incremental_unassign(&self.only(number)?)?)
    }

    /// Moves what has been fetched into the queues, and says whether more may be waiting.
    pub fn fetch(&mut self, gaps: &mut Vec<String>) -> Result<bool> {
        let (now, mut resumed) = (clock::now().millis(), TopicPartitionList::new());
        for number in self.watch.take_replaced(self.name) {
            gaps.push(created_anew(self.name, number));
            self.stop(number)?;
            self.start(number, 0, None)?;
            // The engine takes lower offsets for repeats, unless they arrive after all that it has seen.
            self.partitions.entry(number).and_modify(|partition| partition.queue.catch_up(now));
        }
        for (&number, partition) in &mut self.partitions {
            partition.queue.keep_alive(now);
            if partition.is_paused && partition.queue.has_room() {
                resumed.add_partition(self.name, number);
                partition.is_paused = false;
            }
        }
        if resumed.count() > 0 {
            self.consumer.resume(&resumed)?;
        }
        let mut bytes = 0;
        for taken in 0..TURN {
            match self.consumer.poll(Duration::ZERO) {
                Some(Ok(message)) => {
                    bytes += message.payload_len();
                    self.take(message, gaps)?;
                    if bytes >= TURN_BYTES {
                        break;
                    }
                }
                Some(Err(KafkaError::PartitionEOF(number))) => {
                    self.partitions.entry(number).and_modify(|partition| partition.seems_read = true);
                }
                Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => return Err(error.into()),
                Some(Err(error)) => log_trouble(format_args!("cannot read {}: {error}", self.name)),
                None => return Ok(taken > TURN / 10),
            }
        }
        Ok(true)
    }

    fn take(&mut self, message: BorrowedMessage<'a>, gaps: &mut Vec<String>) -> Result<()> {
        let (number, offset) = (message.partition(), message.offset());
        let Some(partition) = self.partitions.get_mut(&number) else { return Ok(()) };
        // A transaction's marker takes one offset. Longer jumps are rare enough to ask the broker about.
        let slack = i64::from(partition.queue.has_started());
        let expected = std::mem::replace(&mut partition.expected, offset + 1);
        let oldest = || self.consumer.fetch_watermarks(self.name, number, REQUEST_TIMEOUT).map(|(oldest, _)| oldest);
        if offset > expected + slack && !oldest().is_ok_and(|oldest| oldest <= expected) {
            let place = format!("{} partition {number}", self.name);
            gaps.push(format!("offsets {expected} to {} of {place} expired unread", offset - 1));
        } else if offset < expected {
            gaps.push(format!("{} partition {number} goes on at offset {offset}, not {expected}", self.name));
        }
        if offset == 0 || partition.began_by.is_none() {
            partition.began_by = Some(watch::began_by(&message));
            self.watch.mark(self.name, number, partition.began_by);
        }
        let (bytes, timestamp) = (message.payload_len(), message.timestamp().to_millis());
        partition.queue.push(message, bytes, timestamp, clock::now().millis());
        partition.seems_read = false;
        if partition.queue.is_full() && !partition.is_paused {
            partition.is_paused = true;
            self.consumer.pause(&self.only(number)?)?;
        }
        Ok(())
    }

    fn only(&self, partition: i32) -> Result<TopicPartitionList> {
        group::list([(self.name, partition)], Offset::Invalid)
    }
}

impl InputPartition<'_> {
    /// Takes the partition's `end` as the broker gave it after `asked`. A silent consumer alone does not show that it
    /// has caught up: it is just as silent while the broker is down, or when this process has been stopped.
    pub fn compare_with(&mut self, end: i64, asked: Millis) {
        if self.end.offset != end {
            self.end = EndOffset { offset: end, rounds: 1, asked_at: asked };
        } else if asked.abs_diff(self.end.asked_at) >= ROUND.as_millis() as u64 {
            self.end = EndOffset { offset: end, rounds: self.end.rounds.saturating_add(1), asked_at: asked };
        }
        if self.expected == end || (self.seems_read && self.end.rounds >= SAME_ENDS) {
            self.queue.catch_up(asked);
        }
    }

    /// Turns the messages up to `horizon` into batches, and gives the arrival of the last, if there were any.
    pub fn route(
        &mut self,
        horizon: Millis,
        pipeline: &mut IngestPipeline,
        counters: &InputCounters,
        entries: &mut Vec<Entry>,
    ) -> Option<Millis> {
        let (mut first, mut newest) = (None, None);
        let mut next = self.queue.pop(horizon);
        while let Some((arrival, message)) = next {
            let offset = message.offset();
            let rejections = read_message(&message, arrival, pipeline);
            let place = format_args!("topic {} partition {} offset {offset}", message.topic(), message.partition());
            telemetry::log_rejections(place, &rejections);

            // After a restart a batch may overlap one that the engine has seen. A sample can be applied twice but
            // a record cannot, so records come only from a batch's last message.
            let (offsets, mut kept) = ((*first.get_or_insert(offset), offset), 0);
            next = self.queue.pop(horizon);
            if pipeline.router.holds_records || next.is_none() {
                let batches = pipeline.router.drain(&self.feed, Some(offsets), arrival);
                kept = batches.iter().map(Batch::items).sum();
                entries.extend(batches.into_iter().map(Entry::Batch));
                first = None;
            }
            counters.add(pipeline.decoder.counts(), kept, &rejections);
            (self.routed, newest) = (offset + 1, Some(arrival));
        }
        newest
    }
}

pub fn created_anew(topic: &str, partition: impl std::fmt::Display) -> String {
    format!("{topic} partition {partition} was created anew, and what was unread in the old one is gone")
}

/// Routes the message, with what its headers say about where it came from.
pub fn read_message(message: &BorrowedMessage<'_>, arrival: Millis, pipeline: &mut IngestPipeline) -> Rejections {
    let components = &pipeline.options.components;
    let header = |name: &str| {
        let header = message.headers()?.iter().find(|header| header.key.eq_ignore_ascii_case(name))?;
        Some(String::from_utf8_lossy(header.value?).into_owned()).filter(|value| !value.is_empty())
    };
    let component = header("component").and_then(|name| components.get(&name).or(components.named_in(&name)));
    let origin = Origin { cluster: header("cluster"), component, instance: header("instance") };
    let body = message.payload().unwrap_or_default();
    pipeline.topic_message(origin, TopicMessage::new(message.topic(), arrival, body), body)
}
