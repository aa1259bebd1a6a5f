//! Routes the input topics into the journal, and commits their offsets once the journal has the data.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, Headers, Message};
use rdkafka::{Offset, TopicPartitionList};
use sigtag_proto::Millis;
use sigtag_proto::decode::Format;
use sigtag_proto::journal::{Entry, Feed};
use sigtag_proto::labels::Labels;
use sigtag_proto::record::Record;
use sigtag_proto::sink::{LogLine, Origin, Rejection, SeriesSlot, Sink};
use sigtag_proto::vocabulary::Component;

use super::client::{Brokers, Consumer, GaveUp, PATIENCE, PAUSE, log_trouble};
use super::journal::JournalTopic;
use super::merge::{self, Lane};
use crate::clock::{self, SECOND};
use crate::config::Config;
use crate::fleet::Fleet;
use crate::ingest::{Front, items_in};
use crate::journal::gap_notices;
use crate::telemetry::{self, Tally};

/// How many messages one topic may deliver before the others have their turn.
const TURN: usize = 10_000;
const LOOK_FOR_PARTITIONS: Duration = Duration::from_secs(30);

pub struct Input {
    /// One for each topic, because the client does not say which topic an end of partition belongs to.
    consumers: Vec<(String, Consumer)>,
    front: Front,
    journal: JournalTopic,
    fleet: Arc<Fleet>,
}

struct Topic<'a> {
    name: &'a str,
    consumer: &'a Consumer,
    partitions: Vec<Partition<'a>>,
}

struct Partition<'a> {
    feed: Feed,
    lane: Lane<BorrowedMessage<'a>>,
    is_paused: bool,
    /// The offset that the next message should have, where that is known.
    expected: Option<i64>,
    /// The offset after the last routed message, until it is committed.
    to_commit: Option<i64>,
}

impl Input {
    pub(super) fn new(brokers: &Brokers, config: &Config, journal: JournalTopic, fleet: Arc<Fleet>) -> Result<Self> {
        let topics = &config.file.topics;
        let consumers = topics.inputs.iter().map(|name| Ok((name.clone(), brokers.consumer(&topics.group)?)));
        Ok(Self { consumers: consumers.collect::<Result<_>>()?, front: Front::new(config), journal, fleet })
    }

    pub fn run(mut self, stop: &AtomicBool) -> Result<()> {
        match self.route(&|| stop.load(Ordering::Relaxed)) {
            // What was not acknowledged was not committed either.
            Err(error) if error.is::<GaveUp>() => Ok(()),
            outcome => outcome,
        }
    }

    fn route(&mut self, is_stopping: &dyn Fn() -> bool) -> Result<()> {
        let mut topics: Vec<_> =
            self.consumers.iter().map(|(name, consumer)| Topic { name, consumer, partitions: Vec::new() }).collect();
        let mut sending = self.journal.producer.sending(is_stopping);
        let (tally, lag) = (Tally::new(), metrics::gauge!("sigtag_kafka_input_lag_seconds"));
        let (mut looked, mut committed, mut announced) = (None::<Instant>, Instant::now(), 0);
        while !is_stopping() {
            if looked.is_none_or(|looked| looked.elapsed() > LOOK_FOR_PARTITIONS) {
                match topics.iter_mut().try_for_each(Topic::take_new_partitions) {
                    Ok(()) => looked = Some(Instant::now()),
                    Err(error) => {
                        log_trouble(format_args!("{error:#}"));
                        looked = looked.map(|_| Instant::now());
                    }
                }
                if looked.is_none() {
                    std::thread::sleep(PAUSE);
                    continue;
                }
            }

            let (mut is_busy, mut gaps) = (false, Vec::new());
            for topic in &mut topics {
                is_busy |= topic.fetch(&mut gaps)?;
            }
            let now = clock::now();
            for gap in gaps {
                telemetry::gap(&gap);
                let notices = self.fleet.engines().flat_map(|engine| gap_notices(&engine, now, &gap)).collect();
                self.journal.send(&mut sending, notices)?;
            }

            loop {
                let partitions = topics.iter().flat_map(|topic| &topic.partitions);
                let horizon = merge::horizon(partitions.map(|partition| &partition.lane), now);
                let (mut entries, mut took_any) = (Vec::new(), false);
                for partition in topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
                    took_any |= partition.route(horizon, &mut self.front, &tally, &mut entries);
                }
                if horizon >= announced + SECOND {
                    announced = horizon;
                    lag.set((now - horizon) as f64 / 1e3);
                    entries.extend(topics.iter().flat_map(|topic| &topic.partitions).map(|partition| {
                        Entry::Progress { feed: partition.feed.clone(), arrival: partition.lane.progress(horizon) }
                    }));
                }
                self.journal.send(&mut sending, entries)?;
                if !took_any {
                    break;
                }
            }

            sending.wait()?;
            if committed.elapsed() > Duration::from_secs(1) {
                committed = Instant::now();
                topics.iter_mut().try_for_each(Topic::commit)?;
            }
            if !is_busy {
                std::thread::sleep(PAUSE);
            }
        }
        // Closing a consumer waits for its commits.
        topics.iter_mut().try_for_each(Topic::commit)
    }
}

impl<'a> Topic<'a> {
    fn take_new_partitions(&mut self) -> Result<()> {
        let name = self.name;
        let metadata =
            self.consumer.fetch_metadata(Some(name), PATIENCE).with_context(|| format!("cannot look up {name}"))?;
        let count = metadata.topics().first().map_or(0, |topic| topic.partitions().len());
        anyhow::ensure!(count > 0, "the topic {name} is gone");
        if count <= self.partitions.len() {
            return Ok(());
        }
        let mut new = TopicPartitionList::new();
        new.add_partition_range(name, self.partitions.len() as i32, count as i32 - 1);
        let committed = self.consumer.committed_offsets(new, PATIENCE).context("cannot read the committed offsets")?;
        committed
            .elements()
            .iter()
            .try_for_each(|element| element.error())
            .context("cannot read a committed offset")?;
        self.consumer.incremental_assign(&committed)?;
        self.partitions.extend(committed.elements().iter().map(|element| Partition {
            feed: Feed::Partition { topic: name.to_owned(), partition: element.partition() },
            lane: Lane::new(clock::now()),
            is_paused: false,
            expected: element.offset().to_raw().filter(|&offset| offset >= 0),
            to_commit: None,
        }));
        Ok(())
    }

    /// Moves what has been fetched into the lanes, and says whether more may be waiting.
    fn fetch(&mut self, gaps: &mut Vec<String>) -> Result<bool> {
        for number in 0..self.partitions.len() {
            if self.partitions[number].is_paused && self.partitions[number].lane.has_room() {
                self.consumer.resume(&self.only(number))?;
                self.partitions[number].is_paused = false;
            }
        }
        let now = clock::now();
        for taken in 0..TURN {
            match self.consumer.poll(Duration::ZERO) {
                Some(Ok(message)) => self.take(message, now, gaps)?,
                Some(Err(KafkaError::PartitionEOF(number))) => self.partitions[number as usize].lane.reach_end(),
                Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => return Err(error.into()),
                Some(Err(error)) => log_trouble(format_args!("cannot read {}: {error}", self.name)),
                None => {
                    self.partitions.iter_mut().for_each(|partition| partition.lane.idle(now));
                    return Ok(taken > TURN / 10);
                }
            }
        }
        Ok(true)
    }

    fn take(&mut self, message: BorrowedMessage<'a>, now: Millis, gaps: &mut Vec<String>) -> Result<()> {
        let (number, offset) = (message.partition(), message.offset());
        let partition = &mut self.partitions[number as usize];
        // A transaction's marker takes one offset. Longer jumps are rare enough to ask the broker about.
        let slack = i64::from(partition.lane.has_started());
        if let Some(expected) = partition.expected.replace(offset + 1).filter(|expected| offset > expected + slack)
            && self.consumer.fetch_watermarks(self.name, number, PATIENCE).is_ok_and(|(oldest, _)| oldest > expected)
        {
            gaps.push(format!(
                "offsets {expected} to {} of {} partition {number} expired unread",
                offset - 1,
                self.name
            ));
        }
        let (bytes, timestamp) = (message.payload_len(), message.timestamp().to_millis());
        partition.lane.push(message, bytes, timestamp, now);
        if partition.lane.is_full() && !std::mem::replace(&mut partition.is_paused, true) {
            self.consumer.pause(&self.only(number as usize))?;
        }
        Ok(())
    }

    fn only(&self, partition: usize) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        list.add_partition(self.name, partition as i32);
        list
    }

    fn commit(&mut self) -> Result<()> {
        let mut offsets = TopicPartitionList::new();
        for (number, partition) in self.partitions.iter_mut().enumerate() {
            if let Some(offset) = partition.to_commit.take() {
                offsets.add_partition_offset(self.name, number as i32, Offset::Offset(offset))?;
            }
        }
        if offsets.count() > 0 {
            self.consumer.commit(&offsets, CommitMode::Async)?;
        }
        Ok(())
    }
}

impl Partition<'_> {
    /// Turns the messages up to `horizon` into batches, and says whether there were any.
    fn route(&mut self, horizon: Millis, front: &mut Front, tally: &Tally, entries: &mut Vec<Entry>) -> bool {
        let (mut first, mut took_any) = (None, false);
        let mut next = self.lane.pop(horizon);
        while let Some((arrival, message)) = next {
            let offset = message.offset();
            let mut has_records = false;
            let rejections = front.read(origin(&message), |decoder, sink| {
                let mut sink = NotingRecords { sink, has_records: &mut has_records };
                decoder.message(Format::Detect, message.payload().unwrap_or_default(), &mut sink)
            });
            let place = format_args!("topic {} partition {} offset {offset}", message.topic(), message.partition());
            telemetry::log_rejections(place, &rejections);

            // After a restart a batch may overlap one that the engine has seen. A sample can be applied twice but
            // a record cannot, so records come only from a batch's last message.
            let (offsets, mut kept) = ((*first.get_or_insert(offset), offset), 0);
            next = self.lane.pop(horizon);
            if has_records || next.is_none() {
                let batches = front.router.drain(&self.feed, Some(offsets), arrival);
                kept = batches.iter().map(items_in).sum();
                entries.extend(batches.into_iter().map(Entry::Batch));
                first = None;
            }
            tally.add(front.decoder.counts(), kept, &rejections);
            (self.to_commit, took_any) = (Some(offset + 1), true);
        }
        took_any
    }
}

pub fn origin(message: &BorrowedMessage<'_>) -> Origin {
    let header = |name: &str| {
        let header = message.headers()?.iter().find(|header| header.key.eq_ignore_ascii_case(name))?;
        Some(String::from_utf8_lossy(header.value?).into_owned()).filter(|value| !value.is_empty())
    };
    let component = header("component").and_then(|name| Component::parse(&name).or(Component::named_in(&name)));
    Origin { cluster: header("cluster"), component, instance: header("instance") }
}

/// Passes everything on, and notes whether there was more than samples.
struct NotingRecords<'a, S> {
    sink: &'a mut S,
    has_records: &'a mut bool,
}

impl<S: Sink> Sink for NotingRecords<'_, S> {
    fn wants(&mut self, metric: &[u8]) -> bool {
        self.sink.wants(metric)
    }

    fn known(&mut self, key: &[u8]) -> Option<SeriesSlot> {
        self.sink.known(key)
    }

    fn declare(&mut self, key: &[u8], labels: Labels) -> SeriesSlot {
        self.sink.declare(key, labels)
    }

    fn sample(&mut self, series: SeriesSlot, at: Millis, value: f64) {
        self.sink.sample(series, at, value);
    }

    fn log(&mut self, origin: &Origin, line: &LogLine<'_>) {
        *self.has_records = true;
        self.sink.log(origin, line);
    }

    fn record(&mut self, origin: &Origin, at: Millis, record: Record) {
        *self.has_records = true;
        self.sink.record(origin, at, record);
    }

    fn reject(&mut self, rejection: Rejection) {
        self.sink.reject(rejection);
    }
}
