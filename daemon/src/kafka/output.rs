//! Runs the engines on the journal topic, publishes their reports, and checkpoints once those are acknowledged.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use prost::Message as _;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, Message};
use rdkafka::{Offset, TopicPartitionList};
use sigtag_proto::journal::{Entry, EntryError};
use sigtag_proto::report::Report;

use super::client::{Brokers, Consumer, GaveUp, PAUSE, Producer, log_trouble};
use super::{Encoding, Topics, journal};
use crate::fleet::Fleet;
use crate::journal::checkpoints::Checkpoints;
use crate::journal::gap_notices;
use crate::state::{Checkpoint, Folder};
use crate::{reports, telemetry};

pub struct Publisher {
    pub producer: Producer,
    pub topics: Topics,
    pub encoding: Encoding,
}

pub struct Output {
    consumer: Arc<Consumer>,
    publisher: Publisher,
    fleet: Arc<Fleet>,
    /// For each partition, the offset after the last message applied.
    positions: Vec<i64>,
    checkpoints: Checkpoints,
    /// Set once every partition has been read to its end.
    pub caught_up: Arc<AtomicBool>,
}

impl Output {
    pub(super) fn new(
        brokers: &Brokers,
        publisher: Publisher,
        fleet: Arc<Fleet>,
        positions: Vec<i64>,
        state: Folder,
        interval: Duration,
    ) -> Result<Self> {
        let consumer = Arc::new(brokers.consumer(&publisher.topics.group)?);
        let mut assignment = TopicPartitionList::new();
        for (partition, &position) in positions.iter().enumerate() {
            assignment.add_partition_offset(&publisher.topics.journal, partition as i32, Offset::Offset(position))?;
        }
        consumer.assign(&assignment)?;
        let checkpoints = Checkpoints::new(Arc::new(state), interval);
        Ok(Self { consumer, publisher, fleet, positions, checkpoints, caught_up: Arc::default() })
    }

    pub fn run(mut self, stop: &AtomicBool) -> Result<()> {
        let is_stopping = || stop.load(Ordering::Relaxed);
        let (consumer, producer) = (self.consumer.clone(), self.publisher.producer.clone());
        let mut sending = producer.sending(&is_stopping);
        let mut behind = vec![true; self.positions.len()];
        let mut follow = || -> Result<()> {
            while !is_stopping() {
                match consumer.poll(PAUSE * 4) {
                    Some(Ok(message)) => {
                        let reports = self.apply(&message)?;
                        for report in &reports {
                            let (topic, payload) = self.publisher.encode(report);
                            sending.send(topic, None, reports::cluster_of(report), &payload)?;
                        }
                        if !reports.is_empty() {
                            self.fleet.reports.publish(&reports);
                            sending.wait()?;
                        }
                    }
                    Some(Err(KafkaError::PartitionEOF(partition))) => {
                        behind[partition as usize] = false;
                        self.caught_up.store(!behind.contains(&true), Ordering::Relaxed);
                    }
                    Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => return Err(error.into()),
                    Some(Err(error)) => log_trouble(format_args!("cannot read the journal: {error}")),
                    None => {}
                }
                if self.checkpoints.due() {
                    self.checkpoint();
                }
            }
            Ok(())
        };
        match follow() {
            Ok(()) => self.checkpoint_and_wait(),
            // Without a new checkpoint, the next start makes the unacknowledged reports again.
            Err(error) if error.is::<GaveUp>() => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn apply(&mut self, message: &BorrowedMessage<'_>) -> Result<Vec<Report>> {
        let (partition, offset) = (message.partition() as usize, message.offset());
        let place = format_args!("{} partition {partition}", message.topic());
        let expected = std::mem::replace(&mut self.positions[partition], offset + 1);
        let mut gap = (offset != expected).then(|| format!("{place} goes on at offset {offset}, not {expected}"));
        let payload = message.payload().unwrap_or_default();
        let entries = match journal::unpack(payload) {
            Ok(entries) => entries,
            Err(error) if matches!(error.downcast_ref(), Some(EntryError::Version(_))) => {
                return Err(error.context(format!("cannot read {place} offset {offset}; run the sigtag that wrote it")));
            }
            Err(error) => {
                gap = Some(format!("{place} offset {offset} is unreadable: {error}"));
                Vec::new()
            }
        };
        self.checkpoints.applied(payload.len(), matches!(entries.first(), Some(Entry::Batch(_))));

        let (mut engine, mut reports) = (self.fleet.engine(partition), Vec::new());
        let notices = gap.map_or_else(Vec::new, |gap| {
            telemetry::gap(&gap);
            gap_notices(&engine, message.timestamp().to_millis().unwrap_or_else(crate::clock::now), &gap)
        });
        notices.into_iter().chain(entries).for_each(|entry| engine.apply(entry, &mut reports));
        Ok(reports)
    }

    fn checkpoint(&mut self) {
        let partitions = self.fleet.engines().map(|engine| engine.checkpoint()).zip(self.positions.clone()).collect();
        self.checkpoints.write(Checkpoint { topic: Some(self.publisher.topics.journal.clone()), partitions }, || ());
    }

    pub(super) fn checkpoint_and_wait(&mut self) -> Result<()> {
        self.checkpoint();
        ensure!(self.checkpoints.wait(), "cannot write a checkpoint: free some space, or choose another --state");
        Ok(())
    }
}

impl Publisher {
    fn encode(&self, report: &Report) -> (&str, Vec<u8>) {
        let payload = match self.encoding {
            Encoding::Json => serde_json::to_vec(report).expect("a report is plain data"),
            Encoding::Protobuf => report.encode_to_vec(),
        };
        (if reports::is_evidence(report) { &self.topics.evidence } else { &self.topics.tags }, payload)
    }
}
