//! Tells a resent line from a repeated one by its shipper's envelope, where that can.
//!
//! An offset in the file settles it. A time settles it one way: equal times that are finer than a millisecond are one
//! envelope, but a shipper that reads a file again gives its lines new times.

use hashbrown::HashMap;
use sigtag_proto::LogLine;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::ids::content_of;

/// A producer's retry follows within this many lines.
const REMEMBERED: usize = 14_000;

#[derive(Default)]
pub(super) struct Envelopes {
    offset: Option<i64>,
    /// A hash of the time, if that is fine enough.
    time: Option<u64>,
    /// How many lines of the envelope have been given an id.
    lines: u64,
    /// The ids of lines, by a hash of each with its envelope's time.
    newer: HashMap<u64, u64>,
    older: HashMap<u64, u64>,
}

impl Envelopes {
    #[inline]
    pub fn begin(&mut self, offset: Option<i64>, time: &[u8]) {
        let fraction = time.rsplit(|byte| *byte == b'.').next().filter(|fraction| fraction.len() < time.len());
        let is_fine =
            fraction.is_some_and(|fraction| fraction.iter().take_while(|byte| byte.is_ascii_digit()).count() > 3);
        (self.offset, self.time, self.lines) = (offset, is_fine.then(|| xxh3_64(time)), 0);
    }

    /// `numbered` gives the id that the line has by its position among equal ones.
    #[inline]
    pub fn id(&mut self, line: &LogLine<'_>, place: u64, numbered: impl FnOnce() -> u64) -> u64 {
        let Some(mark) = self.offset.map(|offset| offset as u64).or(self.time.map(|time| time ^ place)) else {
            return numbered();
        };
        self.lines += 1;
        let marked = xxh3_64_with_seed([mark, self.lines].map(u64::to_le_bytes).as_flattened(), content_of(line));
        if self.offset.is_some() {
            return marked;
        }
        if self.newer.len() >= REMEMBERED {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        *self.newer.entry(marked).or_insert_with(|| self.older.get(&marked).copied().unwrap_or_else(numbered))
    }
}
