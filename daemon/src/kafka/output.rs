//! Runs the engines of the journal partitions that the group gives this replica, publishes their reports, and
//! checkpoints once those are acknowledged.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, Message};
use rdkafka::{Offset, TopicPartitionList};
use sigtag_proto::{Entry, EntryError, Report, Timestamp};
use sigtag_tagger::Snapshot;

use super::client::{Brokers, Consumer, POLL_INTERVAL, PendingSends, Producer, Stop, TopicGone, log_trouble};
use super::directory::{OwnerNote, REFRESH};
use super::group::{self, Member};
use super::input_topic::created_anew;
use super::journal;
use super::watch::{self, TopicWatch};
use crate::config::kafka::{Encoding, Topics};
use crate::fleet::Fleet;
use crate::journal::driver::PartitionDriver;
use crate::journal::gap;
use crate::state::{Checkpoints, Restored};
use crate::{clock, telemetry};

const LOAD_AGAIN_AFTER: Duration = Duration::from_secs(2);
/// Partitions that may be loading, or writing a checkpoint, at once.
const AT_ONCE: usize = 4;

#[derive(Clone)]
pub struct Publisher {
    pub producer: Producer,
    pub topics: Topics,
    pub encoding: Encoding,
}

pub struct EngineRunner {
    member: Member,
    reader: Arc<Consumer>,
    publisher: Publisher,
    fleet: Arc<Fleet>,
    watch: Arc<TopicWatch>,
    url: String,
    interval: Duration,
    /// `None` until the group has answered.
    assigned: Option<BTreeSet<usize>>,
    partitions: Vec<Ownership>,
    noted: Option<Instant>,
    /// Reports were refused while their topic was gone.
    owes_reports: bool,
    /// Set once the partitions of the first assignment have been read to their end.
    pub caught_up: Arc<AtomicBool>,
}

/// What this replica does with one journal partition.
enum Ownership {
    /// With the time before which it is not loaded.
    Idle(Instant),
    /// It also finds out whether the checkpoint's position is in a topic that has since been deleted.
    Loading(JoinHandle<Result<(Restored, bool)>>),
    Running(Box<Running>),
}

struct Running {
    driver: PartitionDriver,
    /// The offset after the last message applied.
    position: i64,
    /// When that message was written. Every replica writes a tick each second.
    reached: Timestamp,
    has_reached_end: bool,
    /// The group has taken the partition away, and its last checkpoint has been asked for.
    is_leaving: bool,
}

impl EngineRunner {
    pub fn new(
        brokers: &Brokers,
        publisher: Publisher,
        fleet: Arc<Fleet>,
        watch: Arc<TopicWatch>,
        url: String,
        interval: Duration,
    ) -> Result<Self> {
        let group = publisher.topics.journal_group();
        Ok(Self {
            // Moving a partition costs a restore, so a rebalance should move few and stop no others.
            member: Member::join(brokers, &group, &[&publisher.topics.journal], "cooperative-sticky")?,
            reader: Arc::new(brokers.consumer(&group)?),
            partitions: (0..fleet.state.partitions).map(|_| Ownership::Idle(Instant::now())).collect(),
            assigned: None,
            noted: None,
            caught_up: Arc::default(),
            publisher,
            fleet,
            watch,
            owes_reports: false,
            url,
            interval,
        })
    }

    /// If this ends without a new checkpoint, the next owner makes the unacknowledged reports again.
    pub fn run(mut self, is_stopping: Stop) -> Result<()> {
        let (reader, mut maintained) = (self.reader.clone(), Instant::now());
        let producer = self.publisher.producer.clone();
        let mut sending = PendingSends::new(&producer, is_stopping);
        while !is_stopping() {
            match reader.poll(POLL_INTERVAL * 2) {
                Some(Ok(message)) => {
                    let reports = self.apply(&message)?;
                    // The next cluster's report must not wait until this one is acknowledged.
                    let sent = self.publisher.send(&self.fleet, &reports, &mut sending);
                    self.outlast_deletion(sent)?;
                }
                Some(Err(KafkaError::PartitionEOF(number))) => {
                    if let Ownership::Running(running) = &mut self.partitions[number as usize] {
                        running.has_reached_end = true;
                    }
                }
                Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => return Err(error.into()),
                Some(Err(error)) => log_trouble(format_args!("cannot read the journal: {error}")),
                None => {}
            }
            if maintained.elapsed() >= POLL_INTERVAL * 2 {
                self.maintain(&mut sending)?;
                maintained = Instant::now();
            }
        }
        sending.wait()?;
        self.hand_over()
    }

    /// Follows the group's assignment, and starts the checkpoints that are due.
    fn maintain(&mut self, sending: &mut PendingSends<'_>) -> Result<()> {
        if let Some(partitions) = self.member.poll()? {
            // Partitions that were added to the topic later carry nothing.
            let numbers = partitions.into_iter().map(|(_, number)| number as usize);
            self.assigned = Some(numbers.filter(|&number| number < self.partitions.len()).collect());
        }
        (0..self.partitions.len()).try_for_each(|number| self.follow_assignment(number))?;
        for number in self.watch.take_replaced(&self.publisher.topics.journal) {
            self.read_anew(number as usize)?;
        }
        let published = self.publish_and_checkpoint(sending);
        self.outlast_deletion(published)?;
        if self.noted.is_none_or(|noted| noted.elapsed() >= REFRESH) {
            self.noted = Some(Instant::now());
            self.write_notes(Some(self.url.clone()))?;
        }

        let Some(assigned) = &self.assigned else { return Ok(()) };
        let waiting = assigned.iter().filter(|&&number| !self.fleet.owns_partition(number)).count();
        let owned: Vec<_> = running(&mut self.partitions).map(|(_, running)| &*running).collect();
        let lag = owned.iter().map(|running| clock::now() - running.reached).max().unwrap_or(0);
        telemetry::partitions(owned.len(), waiting, owned.iter().map(|running| running.driver.stored_at).min(), lag);
        if waiting == 0 && owned.iter().all(|running| running.has_reached_end) {
            self.caught_up.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    fn publish_and_checkpoint(&mut self, sending: &mut PendingSends<'_>) -> Result<()> {
        if std::mem::take(&mut self.owes_reports) {
            for number in self.fleet.owned() {
                let last_change = |cluster: &Snapshot| cluster.publisher.recent.back().map(|last| Report::clone(last));
                let reports: Vec<_> = self.fleet.engine(number).clusters().filter_map(last_change).collect();
                self.publisher.send(&self.fleet, &reports, sending)?;
            }
        }
        let mut writing =
            running(&mut self.partitions).map(|(_, running)| usize::from(running.driver.is_writing())).sum::<usize>();
        for (_, running) in running(&mut self.partitions) {
            self.publisher.send(&self.fleet, &running.driver.apply(Vec::new(), 0), sending)?;
            sending.wait()?;
            if writing < AT_ONCE && running.driver.is_due() {
                running.driver.checkpoint(running.position, drop);
                writing += 1;
            }
        }
        Ok(())
    }

    /// A report topic that was deleted is created again, and then gets each cluster's last report of a change.
    fn outlast_deletion(&mut self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if error.is::<TopicGone>() => {
                log_trouble(error);
                self.owes_reports = true;
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn at_offset(&self, number: usize, offset: Offset) -> Result<TopicPartitionList> {
        group::list([(self.publisher.topics.journal.as_str(), number as i32)], offset)
    }

    /// Goes on from the beginning of a partition that has replaced the one that was being read.
    fn read_anew(&mut self, number: usize) -> Result<()> {
        let Ownership::Running(running) = &mut self.partitions[number] else { return Ok(()) };
        (running.position, running.reached, running.driver.began_by) = (0, clock::now(), None);
        let detail = created_anew(&self.publisher.topics.journal, number);
        let notice = running.note_gap(&self.fleet, number, detail);
        running.driver.enqueue(notice);
        self.reader.incremental_unassign(&self.at_offset(number, Offset::Invalid)?)?;
        Ok(self.reader.incremental_assign(&self.at_offset(number, Offset::Offset(0))?)?)
    }

    fn follow_assignment(&mut self, number: usize) -> Result<()> {
        let is_assigned = self.assigned.as_ref().is_some_and(|assigned| assigned.contains(&number));
        let loading = self.partitions.iter().filter(|state| matches!(state, Ownership::Loading(_))).count();
        let (topic, mut is_replaced) = (self.publisher.topics.journal.clone(), false);
        let later = Ownership::Idle(Instant::now() + LOAD_AGAIN_AFTER);
        self.partitions[number] = match std::mem::replace(&mut self.partitions[number], later) {
            Ownership::Idle(until) if is_assigned && until <= Instant::now() && loading < AT_ONCE => {
                let (storage, empty) = (self.fleet.state.storage.clone(), self.fleet.empty.clone());
                let watch = self.watch.clone();
                Ownership::Loading(std::thread::spawn(move || {
                    let restored = Checkpoints::load(storage, number, &empty)?;
                    let began = restored.checkpoints.began_by.map(|began_by| ((topic, number as i32), began_by));
                    let replaced = watch.find_replaced(&began.into_iter().collect())?;
                    Ok((restored, !replaced.is_empty()))
                }))
            }
            Ownership::Loading(loading) if loading.is_finished() => {
                match loading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                    Ok((restored, was_replaced)) if is_assigned => {
                        is_replaced = was_replaced;
                        self.watch.mark(&topic, number as i32, restored.checkpoints.began_by.filter(|_| !was_replaced));
                        let (position, reached) = (restored.position, restored.written_at.unwrap_or_else(clock::now));
                        self.reader.incremental_assign(&self.at_offset(number, Offset::Offset(position))?)?;
                        tracing::info!(partition = number, offset = position, "took a journal partition");
                        self.noted = None;
                        let driver = PartitionDriver::new(self.fleet.clone(), number, restored, self.interval);
                        Ownership::Running(Box::new(Running {
                            driver,
                            position,
                            reached,
                            has_reached_end: false,
                            is_leaving: false,
                        }))
                    }
                    Ok(_) => return Ok(()),
                    Err(error) => {
                        telemetry::load_failed(number, &error);
                        return Ok(());
                    }
                }
            }
            Ownership::Running(mut running) => {
                // The group also takes a partition away when its topic is deleted, and then only the engine has the data.
                if !is_assigned && !running.is_leaving {
                    running.driver.is_urgent |= running.driver.has_data;
                }
                running.is_leaving = !is_assigned;
                let is_kept = is_assigned || (running.driver.is_urgent && running.driver.is_store_well());
                // The rightful owner is superseded too when a replica that slept claims the partition late.
                if running.driver.is_writing() || (is_kept && !running.driver.is_superseded) {
                    Ownership::Running(running)
                } else {
                    self.reader.incremental_unassign(&self.at_offset(number, Offset::Invalid)?)?;
                    self.watch.mark(&topic, number as i32, None);
                    self.fleet.release(number);
                    tracing::info!(partition = number, "gave up a journal partition");
                    Ownership::Idle(Instant::now())
                }
            }
            unchanged => unchanged,
        };
        if is_replaced { self.read_anew(number) } else { Ok(()) }
    }

    fn write_notes(&mut self, url: Option<String>) -> Result<()> {
        let note = OwnerNote { url, store: self.fleet.state.created_at.millis(), at: clock::now().millis() };
        let note = serde_json::to_string(&note)?;
        let is_assigned = |number: &usize| self.assigned.as_ref().is_some_and(|assigned| assigned.contains(number));
        let owned = running(&mut self.partitions).filter(|(number, _)| is_assigned(number));
        let topic = self.publisher.topics.journal.as_str();
        self.member.commit(owned.map(|(number, running)| (topic, number as i32, running.position, note.clone())))
    }

    fn apply(&mut self, message: &BorrowedMessage<'_>) -> Result<Vec<Report>> {
        let (number, offset) = (message.partition() as usize, message.offset());
        let Ownership::Running(running) = &mut self.partitions[number] else { return Ok(Vec::new()) };
        let place = format_args!("{} partition {number}", message.topic());
        let expected = std::mem::replace(&mut running.position, offset + 1);
        running.reached = message.timestamp().to_millis().map_or_else(clock::now, Timestamp::from_millis);
        if offset == 0 || running.driver.began_by.is_none() {
            running.driver.began_by = Some(watch::began_by(message));
            self.watch.mark(message.topic(), number as i32, running.driver.began_by);
            // Without a checkpoint, the next owner could not tell this topic from one that has replaced it.
            running.driver.is_urgent = true;
        }
        let mut gap = (offset != expected).then(|| format!("{place} goes on at offset {offset}, not {expected}"));
        let payload = message.payload().unwrap_or_default();
        let mut entries = match journal::unpack(payload) {
            Ok(entries) => entries,
            Err(error) if matches!(error.downcast_ref(), Some(EntryError::Version(_))) => {
                return Err(error.context(format!("cannot read {place} offset {offset}; run the sigtag that wrote it")));
            }
            Err(error) => {
                gap = Some(format!("{place} offset {offset} is unreadable: {error}"));
                Vec::new()
            }
        };
        if let Some(detail) = gap {
            entries.insert(0, running.note_gap(&self.fleet, number, detail));
        }
        Ok(running.driver.apply(entries, payload.len()))
    }

    /// Checkpoints every partition, so that its next owner has little to read again.
    fn hand_over(&mut self) -> Result<()> {
        let mut owned: Vec<_> = running(&mut self.partitions).map(|(_, running)| running).collect();
        let mut is_stored = true;
        for some in owned.chunks_mut(AT_ONCE) {
            for running in &mut *some {
                running.driver.wait();
                self.publisher.deliver(&self.fleet, &running.driver.apply(Vec::new(), 0), &|| true)?;
                running.driver.checkpoint(running.position, drop);
            }
            for running in some {
                is_stored &= running.driver.wait() || running.driver.is_superseded;
            }
        }
        self.write_notes(None)?;
        ensure!(is_stored, "the last checkpoint was not stored; the journal has all that it would have held");
        Ok(())
    }
}

impl Running {
    fn note_gap(&mut self, fleet: &Fleet, number: usize, detail: String) -> Entry {
        self.driver.wait();
        // Reports were made from what is lost, and consumers keep the highest sequence that they have seen.
        for last in fleet.reports.latest(|cluster| fleet.partition_of(cluster) == number) {
            fleet.engine(number).number_reports_after(last.cluster(), last.sequence);
        }
        gap(self.reached, detail)
    }
}

fn running(partitions: &mut [Ownership]) -> impl Iterator<Item = (usize, &mut Running)> {
    partitions.iter_mut().enumerate().filter_map(|(number, partition)| match partition {
        Ownership::Running(running) => Some((number, &mut **running)),
        _ => None,
    })
}

impl Publisher {
    /// Returns once the brokers have the reports.
    pub fn deliver(&self, fleet: &Fleet, reports: &[Report], give_up: Stop) -> Result<()> {
        let mut sending = PendingSends::new(&self.producer, give_up);
        self.send(fleet, reports, &mut sending).and_then(|()| sending.wait())
    }

    fn send(&self, fleet: &Fleet, reports: &[Report], sending: &mut PendingSends<'_>) -> Result<()> {
        if reports.is_empty() {
            return Ok(());
        }
        for report in reports {
            let payload = match self.encoding {
                Encoding::Json => report.to_json().into_bytes(),
                Encoding::Protobuf => report.to_protobuf(),
            };
            let topic = if report.is_on_request() { &self.topics.evidence } else { &self.topics.tags };
            sending.send(topic, None, report.cluster(), &payload)?;
        }
        fleet.reports.made(reports);
        Ok(())
    }
}
