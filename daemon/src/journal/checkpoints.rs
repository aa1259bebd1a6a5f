//! When to take a checkpoint, and writing it without holding up the engine.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::state::{Checkpoint, Folder};
use crate::telemetry;

/// Journal bytes after which a checkpoint is due early. This bounds the journal's size and a restart's work.
const MOST_BYTES: usize = 256 << 20;
/// While only ticks arrive, a checkpoint is due this many times less often.
const IDLE_FACTOR: u32 = 12;

pub struct Checkpoints {
    folder: Arc<Folder>,
    interval: Duration,
    last: Instant,
    bytes: usize,
    has_data: bool,
    writing: Option<JoinHandle<bool>>,
}

impl Checkpoints {
    pub fn new(folder: Arc<Folder>, interval: Duration) -> Self {
        Self { folder, interval, last: Instant::now(), bytes: 0, has_data: false, writing: None }
    }

    /// Notes journal entries that the engine has applied.
    pub fn applied(&mut self, bytes: usize, has_data: bool) {
        self.bytes += bytes;
        self.has_data |= has_data;
    }

    pub fn due(&self) -> bool {
        let interval = if self.has_data { self.interval } else { self.interval * IDLE_FACTOR };
        (self.bytes >= MOST_BYTES || self.last.elapsed() >= interval)
            && self.writing.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Starts the wait for the next checkpoint.
    pub fn postpone(&mut self) {
        (self.last, self.bytes, self.has_data) = (Instant::now(), 0, false);
    }

    /// Stores `checkpoint` on another thread, and calls `stored` there if that worked.
    pub fn write(&mut self, checkpoint: Checkpoint, stored: impl FnOnce() + Send + 'static) {
        self.wait();
        self.postpone();
        let folder = self.folder.clone();
        self.writing = Some(std::thread::spawn(move || {
            let outcome = folder.store(&checkpoint);
            telemetry::checkpoint(&outcome);
            outcome.map(|()| stored()).is_ok()
        }));
    }

    /// Waits for the checkpoint that is being written, and says whether there was one and it was stored.
    pub fn wait(&mut self) -> bool {
        self.writing.take().is_some_and(|writing| writing.join().unwrap_or(false))
    }
}
