//! One file of the embedded journal: `SIGTAGJL`, a version byte, then frames.
//!
//! A frame is its payload's length, the CRC-32 of that length, the CRC-32 of the payload, and the payload. The
//! length has a checksum of its own so that a reader can find the next frame after damage.

use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, ensure};
use sigtag_proto::Entry;

const MAGIC: &[u8; 8] = b"SIGTAGJL";
/// Of the framing alone. Each entry begins with a version of its own.
const VERSION: u8 = 1;
const FILE_HEADER: u64 = MAGIC.len() as u64 + 1;
const FRAME_HEADER: usize = 12;

/// Appends `entry` to `frames`.
pub fn frame(entry: &Entry, frames: &mut Vec<u8>) {
    let start = frames.len();
    frames.extend([0; FRAME_HEADER]);
    entry.encode(frames);
    let (header, payload) = frames[start..].split_at_mut(FRAME_HEADER);
    let length = (payload.len() as u32).to_le_bytes();
    let words = [length, crc32fast::hash(&length).to_le_bytes(), crc32fast::hash(payload).to_le_bytes()];
    header.copy_from_slice(words.as_flattened());
}

pub struct Writer {
    file: File,
    length: u64,
    /// A failed write may have left bytes past `length`, which a restart would take for accepted input.
    needs_cut: bool,
}

impl Writer {
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut writer = Self { file: File::create(path)?, length: 0, needs_cut: false };
        writer.append(&[&MAGIC[..], &[VERSION]].concat(), true)?;
        File::open(path.parent().expect("a segment is in a folder"))?.sync_all()?;
        Ok(writer)
    }

    /// Writes all of `frames` or none.
    pub fn append(&mut self, frames: &[u8], durably: bool) -> io::Result<()> {
        if self.needs_cut {
            self.file.set_len(self.length)?;
            self.needs_cut = false;
        }
        let written =
            self.file.write_all_at(frames, self.length).and_then(|()| if durably { self.sync() } else { Ok(()) });
        match written {
            Ok(()) => self.length += frames.len() as u64,
            Err(_) => self.needs_cut = self.file.set_len(self.length).is_err(),
        }
        written
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}

/// The bytes of a segment that held no whole frame.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Damage {
    /// Between good frames.
    pub inside: u64,
    /// After the last good frame, as a crash leaves them. They have been cut off.
    pub tail: u64,
}

/// Hands each whole entry to `each`, in order.
pub fn recover(path: &Path, mut each: impl FnMut(Entry)) -> Result<Damage> {
    let file = OpenOptions::new().read(true).write(true).open(path)?;
    let size = file.metadata()?.len();
    if size < FILE_HEADER {
        return Ok(Damage::default());
    }
    let mut reader = BufReader::with_capacity(1 << 16, &file);
    let mut start = [0; FILE_HEADER as usize];
    reader.read_exact(&mut start)?;
    let [magic @ .., version] = start;
    ensure!(
        magic != *MAGIC || version == VERSION,
        "it has format version {version}, and this sigtag reads version {VERSION}: run the sigtag that wrote it"
    );

    let (mut position, mut good_through, mut inside) = (FILE_HEADER, FILE_HEADER, 0);
    let mut payload = Vec::new();
    while position + FRAME_HEADER as u64 <= size {
        let mut header = [[0; 4]; 3];
        reader.read_exact(header.as_flattened_mut())?;
        let [length, length_checksum, checksum] = header.map(u32::from_le_bytes);
        let end = position + FRAME_HEADER as u64 + u64::from(length);
        if crc32fast::hash(&header[0]) != length_checksum || end > size {
            position += 1;
            reader.seek_relative(1 - FRAME_HEADER as i64)?;
            continue;
        }
        payload.resize(length as usize, 0);
        reader.read_exact(&mut payload)?;
        if crc32fast::hash(&payload) == checksum {
            each(sigtag_upgrade::journal_entry(&payload)?);
            inside += position - good_through;
            (position, good_through) = (end, end);
        } else {
            position = reader.seek(SeekFrom::Start(position + 1))?;
        }
    }
    if good_through < size {
        file.set_len(good_through)?;
    }
    // What a killed process wrote may still be only in the page cache, and new reports will rest on it.
    file.sync_all()?;
    Ok(Damage { inside, tail: size - good_through })
}

#[cfg(test)]
mod tests {
    use sigtag_proto::{Batch, Entry};

    use super::{Damage, FILE_HEADER, Writer, frame, recover};

    /// A segment of three entries, and where each ends.
    fn segment(path: &std::path::Path) -> (Vec<Entry>, Vec<u8>, Vec<usize>) {
        let entry =
            |arrival| Entry::Batch(Batch { cluster: "c".repeat(arrival as usize).into(), arrival, ..Batch::default() });
        let entries: Vec<_> = [1, 20, 3].map(entry).into();
        let (mut frames, mut ends) = (Vec::new(), Vec::new());
        for entry in &entries {
            frame(entry, &mut frames);
            ends.push(FILE_HEADER as usize + frames.len());
        }
        Writer::create(path).unwrap().append(&frames, false).unwrap();
        (entries, std::fs::read(path).unwrap(), ends)
    }

    fn read(path: &std::path::Path, bytes: &[u8]) -> (Vec<Entry>, Damage) {
        std::fs::write(path, bytes).unwrap();
        let mut entries = Vec::new();
        let damage = recover(path, |entry| entries.push(entry)).unwrap();
        (entries, damage)
    }

    #[test]
    fn a_crash_at_any_byte_keeps_the_whole_frames_and_cuts_the_rest() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (entries, bytes, ends) = segment(file.path());
        for cut in 0..=bytes.len() {
            let whole = ends.iter().filter(|&&end| end <= cut).count();
            let kept = if whole == 0 { cut.min(FILE_HEADER as usize) } else { ends[whole - 1] };
            let damage = Damage { inside: 0, tail: (cut - kept) as u64 };
            assert_eq!(read(file.path(), &bytes[..cut]), (entries[..whole].to_vec(), damage));
            assert_eq!(std::fs::read(file.path()).unwrap(), bytes[..kept]);
        }
    }

    #[test]
    fn a_changed_byte_loses_only_its_own_frame() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (entries, bytes, ends) = segment(file.path());
        for changed in ends[0]..ends[1] {
            let mut bytes = bytes.clone();
            bytes[changed] ^= 0x10;
            let damage = Damage { inside: (ends[1] - ends[0]) as u64, tail: 0 };
            assert_eq!(read(file.path(), &bytes), (vec![entries[0].clone(), entries[2].clone()], damage));
        }
    }

    #[test]
    fn a_newer_version_is_refused_untouched() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), b"SIGTAGJL\x02frames of another shape").unwrap();
        assert!(recover(file.path(), drop).unwrap_err().to_string().contains("format version 2"));
        assert_eq!(std::fs::read(file.path()).unwrap(), b"SIGTAGJL\x02frames of another shape");
    }
}
