//! How much of each segment has been acknowledged, kept apart from the segment.
//!
//! A segment cannot tell that its own end is gone, nor a torn write from damage to what senders were told is safe.
//! The length is written after the segment's sync and has no sync of its own, so it is never too large. It outlasts a
//! killed process, and after a power cut it may be some seconds old.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

pub struct Acknowledged(File);

impl Acknowledged {
    pub fn create(path: &Path) -> io::Result<Self> {
        let acknowledged = Self(File::create(path)?);
        // Later writes then need no more room on the disk.
        acknowledged.set(0)?;
        Ok(acknowledged)
    }

    pub fn set(&self, length: u64) -> io::Result<()> {
        self.0.write_all_at([length.to_le_bytes(), (!length).to_le_bytes()].as_flattened(), 0)
    }

    /// 0 where the file is damaged, or the segment is from a release that kept none.
    pub fn read(path: &Path) -> u64 {
        match fs::read(path).unwrap_or_default().as_chunks() {
            ([length, inverse], []) if u64::from_le_bytes(*length) == !u64::from_le_bytes(*inverse) => {
                u64::from_le_bytes(*length)
            }
            _ => 0,
        }
    }
}
