//! Applies one partition's journal to its engine, and decides when to write a checkpoint.
//!
//! A checkpoint is written from the engine itself, on another thread. Entries wait in a queue meanwhile, so input
//! goes on being acknowledged and the state is never copied.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use sigtag_proto::{ClusterId, Entry, Millis, Report, Timestamp};
use sigtag_tagger::Engine;

use crate::fleet::Fleet;
use crate::history::Catalog;
use crate::state::{Checkpoints, Restored, Superseded, one_or_all};
use crate::{clock, telemetry};

/// Journal bytes after which a checkpoint is due early. This bounds the journal's size and a restart's work.
const MOST_BYTES: usize = 1 << 30;
/// Records take far longer to read again than samples, so after this many a checkpoint is due early too.
const MOST_RECORDS: usize = 1_000_000;
/// Checkpoints that records bring about take at most one part in so many of the time.
const TIME_SHARE: i64 = 10;
/// With this many bytes in the queue, input waits for the checkpoint.
const MOST_QUEUED: usize = 64 << 20;
/// What a record takes in memory beyond its bytes in the journal.
const RECORD_BYTES: usize = 1024;
/// While only ticks arrive, a checkpoint is due this many times less often.
const IDLE_FACTOR: i64 = 12;
const RETRY_AFTER: Duration = Duration::from_secs(30);
/// After this long without a new file a backlog counts as over, and a checkpoint makes its files visible.
const BACKLOG_PAUSE: Duration = Duration::from_secs(5);

/// The only cluster that the entry can change.
pub(super) fn cluster_of(entry: &Entry) -> Option<ClusterId> {
    if let Entry::Batch(batch) = entry { Some(batch.cluster.clone()) } else { None }
}

fn records_in(entry: &Entry) -> usize {
    if let Entry::Batch(batch) = entry { batch.records.len() } else { 0 }
}

pub struct PartitionDriver {
    fleet: Arc<Fleet>,
    partition: usize,
    interval: Duration,
    /// `None` while `writing` has it.
    checkpoints: Option<Checkpoints>,
    writing: Option<JoinHandle<(Checkpoints, anyhow::Result<Timestamp>)>>,
    /// The files that there were when `writing` began.
    history_before: Catalog,
    /// When a file was last written that no checkpoint names yet.
    kept_at: Option<Instant>,
    /// The checkpoint drops the sender when it no longer reads the engine.
    held: Option<mpsc::Receiver<()>>,
    queue: Vec<Entry>,
    queued_bytes: usize,
    /// Since the last checkpoint began.
    bytes: usize,
    records: usize,
    pub has_data: bool,
    /// The journal cannot be relied on to rebuild the engine, so the next checkpoint does not wait for its time.
    pub is_urgent: bool,
    /// A time by which the journal's first entry was written, for the checkpoints to keep.
    pub began_by: Option<Millis>,
    failed: Option<Instant>,
    /// How long the last checkpoint took.
    took: Millis,
    /// When the newest stored checkpoint began or, without one, when the partition was taken.
    pub stored_at: Timestamp,
    /// Another replica has claimed the partition since, so nothing more can be stored.
    pub is_superseded: bool,
}

impl PartitionDriver {
    /// Puts the engine into the fleet.
    pub fn new(fleet: Arc<Fleet>, partition: usize, restored: Restored, interval: Duration) -> Self {
        fleet.take(partition, restored.engine);
        Self {
            fleet,
            partition,
            interval,
            began_by: restored.checkpoints.began_by,
            checkpoints: Some(restored.checkpoints),
            writing: None,
            history_before: Catalog::default(),
            kept_at: None,
            held: None,
            queue: Vec::new(),
            queued_bytes: 0,
            bytes: 0,
            records: 0,
            took: 0,
            has_data: false,
            is_urgent: false,
            failed: None,
            stored_at: restored.written_at.unwrap_or_else(clock::now),
            is_superseded: false,
        }
    }

    /// Leaves the entry for the next call of [`Self::apply`].
    pub fn enqueue(&mut self, entry: Entry) {
        self.queue.push(entry);
    }

    /// Applies what is queued and then `entries`, unless a checkpoint holds the engine.
    pub fn apply(&mut self, entries: Vec<Entry>, bytes: usize) -> Vec<Report> {
        self.has_data |= entries.iter().any(|entry| matches!(entry, Entry::Batch(_)));
        let records: usize = entries.iter().map(records_in).sum();
        (self.bytes, self.records) = (self.bytes + bytes, self.records + records);
        self.queued_bytes += bytes + records * RECORD_BYTES;
        self.queue.extend(entries);
        if let Some(held) = &self.held {
            if self.queued_bytes < MOST_QUEUED && held.try_recv() == Err(mpsc::TryRecvError::Empty) {
                return Vec::new();
            }
            held.recv().ok();
        }
        (self.held, self.queued_bytes) = (None, 0);
        let mut reports = Vec::new();
        if !self.queue.is_empty() {
            let fleet = self.fleet.clone();
            let mut engine = fleet.engine(self.partition);
            for entry in std::mem::take(&mut self.queue) {
                self.is_urgent |= matches!(entry, Entry::Gap(_));
                let cluster = cluster_of(&entry);
                engine.apply(entry, &mut reports);
                self.keep_records(&engine, cluster.as_deref());
            }
        }
        reports
    }

    /// Writes records to Parquet early, since a backlog can bring more hours between two checkpoints than memory
    /// keeps. While the store is out this is skipped, so that input does not wait.
    fn keep_records(&mut self, engine: &Engine, cluster: Option<&str>) {
        if self.failed.is_some() {
            return;
        }
        if self.writing.is_some() {
            let is_overdue = |cluster| !self.history_before.overdue(cluster).is_empty();
            if !one_or_all(engine, cluster).into_iter().any(is_overdue) {
                return;
            }
            let is_stored = self.wait();
            if !is_stored {
                return;
            }
        }
        match self.checkpoints.as_mut().expect("no checkpoint is being written").keep_records(engine, cluster) {
            Ok(true) => self.kept_at = Some(Instant::now()),
            Ok(false) => {}
            Err(error) => self.note_failure(&error),
        }
    }

    pub fn is_writing(&mut self) -> bool {
        if self.writing.as_ref().is_some_and(JoinHandle::is_finished) {
            self.wait();
        }
        self.writing.is_some()
    }

    /// Whether the last attempt to write to the store worked.
    pub fn is_store_well(&self) -> bool {
        self.failed.is_none()
    }

    pub fn is_due(&mut self) -> bool {
        if self.is_writing() || !self.queue.is_empty() || self.is_superseded {
            return false;
        }
        let interval = self.interval.as_millis() as i64 * if self.has_data { 1 } else { IDLE_FACTOR };
        match self.failed {
            Some(failed) => failed.elapsed() >= RETRY_AFTER.min(self.interval),
            None if self.is_urgent => true,
            None if self.kept_at.is_some_and(|kept| kept.elapsed() >= BACKLOG_PAUSE) => true,
            None => {
                let age = (clock::now() - self.stored_at).abs();
                let has_many_records = self.records >= MOST_RECORDS && age >= TIME_SHARE * self.took;
                self.bytes >= MOST_BYTES || has_many_records || age >= interval
            }
        }
    }

    /// Starts a checkpoint of all that was given to [`Self::apply`], whose reports must have been delivered. If it
    /// works, `stored` is told from which position on the journal is still needed.
    pub fn checkpoint(&mut self, position: i64, stored: impl FnOnce(i64) + Send + 'static) {
        assert!(self.queue.is_empty(), "the engine has seen all before the position");
        let mut checkpoints = self.checkpoints.take().expect("no other checkpoint is being written");
        checkpoints.began_by = self.began_by;
        let (fleet, partition, began) = (self.fleet.clone(), self.partition, clock::now());
        let (hold, held) = mpsc::channel();
        (self.held, self.bytes, self.records, self.has_data) = (Some(held), 0, 0, false);
        self.is_urgent = false;
        (self.history_before, self.kept_at) = (checkpoints.history.clone(), None);
        self.writing = Some(std::thread::spawn(move || {
            let outcome = checkpoints.write(fleet.slot(partition), position, || drop(hold));
            (checkpoints, outcome.map(stored).map(|()| began))
        }));
    }

    pub fn note_failure(&mut self, error: &anyhow::Error) {
        self.failed = Some(Instant::now());
        self.is_superseded = error.is::<Superseded>();
        if self.is_superseded {
            tracing::warn!(partition = self.partition, "no checkpoint was stored: {error}");
        } else {
            telemetry::checkpoint_failed(error);
        }
    }

    /// Waits for the checkpoint that is being written, and says whether the last attempt worked.
    pub fn wait(&mut self) -> bool {
        if let Some(writing) = self.writing.take() {
            let (checkpoints, outcome) = writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            self.checkpoints = Some(checkpoints);
            match outcome {
                Ok(began) => (self.stored_at, self.took, self.failed) = (began, clock::now() - began, None),
                Err(error) => self.note_failure(&error),
            }
        }
        self.failed.is_none()
    }
}
