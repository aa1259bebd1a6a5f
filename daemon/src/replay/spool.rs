//! Sorts decoded input by time in bounded memory: sorted runs go to a temporary file and are merged on the way back.
//!
//! The file has no name and lives as long as the process, so its layout is no stored format. It holds only
//! samples and redacted records.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;

/// The memory that one run takes before it is written out.
pub const RUN_BYTES: usize = 24 << 20;
/// The memory that each run takes during the merge.
const BLOCK_BYTES: usize = 16 << 10;

/// A sample, or a log line or record whose bytes lie beside it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub at: Millis,
    /// A sample's series, or the place that anything else came from.
    pub subject: u32,
    /// 0 for a sample.
    length: u32,
    /// A sample's bits, or where the bytes begin.
    #[serde(with = "postcard::fixint::le")]
    data: u64,
}

#[derive(Debug, PartialEq)]
pub enum Content<'a> {
    Sample(f64),
    Bytes(&'a [u8]),
}

impl Item {
    pub fn is_sample(&self) -> bool {
        self.length == 0
    }

    /// With its bytes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.length as usize
    }
}

/// Items with their bytes.
#[derive(Default, Serialize, Deserialize)]
pub struct ItemBuffer {
    pub items: Vec<Item>,
    #[serde(skip)]
    bytes: Vec<u8>,
}

impl ItemBuffer {
    /// One that grows to `size` without being copied. Room that stays unused is never touched, and takes no memory.
    pub fn with_room(size: usize) -> Self {
        Self { items: Vec::with_capacity(size / size_of::<Item>() + 1), bytes: Vec::with_capacity(size) }
    }

    /// `Content::Bytes` must not be empty.
    #[inline]
    pub fn push(&mut self, at: Millis, subject: u32, content: Content<'_>) -> Item {
        let (length, data) = match content {
            Content::Sample(value) => (0, value.to_bits()),
            Content::Bytes(bytes) => {
                let start = self.bytes.len();
                self.bytes.extend_from_slice(bytes);
                (bytes.len() as u32, start as u64)
            }
        };
        *self.items.push_mut(Item { at, subject, length, data })
    }

    #[inline]
    pub fn content(&self, item: &Item) -> Content<'_> {
        match item.is_sample() {
            true => Content::Sample(f64::from_bits(item.data)),
            false => Content::Bytes(&self.bytes[item.data as usize..][..item.length as usize]),
        }
    }

    pub fn size(&self) -> usize {
        self.items.len() * size_of::<Item>() + self.bytes.len()
    }

    pub fn sort(&mut self) {
        self.items.sort_by_key(|item| item.at);
    }

    pub fn clear(&mut self) {
        self.items.clear();
        self.bytes.clear();
    }
}

#[derive(Default)]
pub struct Spool {
    file: Option<File>,
    length: u64,
    runs: Vec<Run>,
}

/// A sorted run: the part in memory, and the range of the file that holds the rest.
#[derive(Default)]
struct Run {
    block: ItemBuffer,
    next: usize,
    unread: std::ops::Range<u64>,
}

impl Spool {
    /// Writes a sorted run out, as snappy blocks that each follow their length.
    pub fn spill(&mut self, run: &ItemBuffer) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let (mut out, start) = (BufWriter::with_capacity(1 << 18, file), self.length);
        let (mut block, mut plain, mut encoder) = (ItemBuffer::default(), Vec::new(), snap::raw::Encoder::new());
        for (index, item) in run.items.iter().enumerate() {
            block.push(item.at, item.subject, run.content(item));
            if block.size() >= BLOCK_BYTES || index + 1 == run.items.len() {
                // The distance from the item before is nearly always zero, which is quicker to write and to pack.
                let mut before = 0;
                block.items.iter_mut().for_each(|item| (item.at, before) = (item.at.wrapping_sub(before), item.at));
                plain.clear();
                plain = postcard::to_extend(&block, plain).map_err(io::Error::other)?;
                plain.extend_from_slice(&block.bytes);
                let packed = encoder.compress_vec(&plain)?;
                out.write_all(&(packed.len() as u64).to_le_bytes())?;
                out.write_all(&packed)?;
                self.length += 8 + packed.len() as u64;
                block.clear();
            }
        }
        self.runs.push(Run { unread: start..self.length, ..Run::default() });
        out.flush()
    }

    /// Begins to read back. `last` is the sorted run that is still in memory.
    pub fn merge(mut self, last: ItemBuffer) -> io::Result<Merge> {
        self.runs.push(Run { block: last, ..Run::default() });
        let mut heads = BinaryHeap::new();
        for (index, run) in self.runs.iter_mut().enumerate() {
            heads.extend(run.head(self.file.as_ref())?.map(|item| Reverse((item.at, index))));
        }
        Ok(Merge { spool: self, heads })
    }
}

impl Run {
    #[inline]
    fn head(&mut self, file: Option<&File>) -> io::Result<Option<Item>> {
        if self.next == self.block.items.len()
            && !self.unread.is_empty()
            && let Some(file) = file
        {
            self.read_block(file)?;
        }
        Ok(self.block.items.get(self.next).copied())
    }

    fn read_block(&mut self, file: &File) -> io::Result<()> {
        let mut length = [0; 8];
        file.read_exact_at(&mut length, self.unread.start)?;
        let mut packed = vec![0; u64::from_le_bytes(length) as usize];
        file.read_exact_at(&mut packed, self.unread.start + 8)?;
        self.unread.start += 8 + packed.len() as u64;
        let plain = snap::raw::Decoder::new().decompress_vec(&packed)?;
        let (block, bytes): (ItemBuffer, _) = postcard::take_from_bytes(&plain).map_err(io::Error::other)?;
        (self.block, self.next) = (ItemBuffer { bytes: bytes.to_vec(), ..block }, 0);
        let mut at: Millis = 0;
        for item in &mut self.block.items {
            at = at.wrapping_add(item.at);
            item.at = at;
        }
        Ok(())
    }
}

pub struct Merge {
    spool: Spool,
    /// The time of each unfinished run's next item.
    heads: BinaryHeap<Reverse<(Millis, usize)>>,
}

impl Merge {
    pub fn next_time(&self) -> Option<Millis> {
        self.heads.peek().map(|Reverse((at, _))| *at)
    }

    /// Gives the items up to `end`: run by run, each in its own order. It stops early once records have taken
    /// `room` bytes.
    pub fn take_through(
        &mut self,
        end: Millis,
        mut room: usize,
        mut each: impl FnMut(&Item, Content<'_>),
    ) -> io::Result<()> {
        while let Some(mut head) = self.heads.peek_mut().filter(|head| head.0.0 <= end && room > 0) {
            let run = &mut self.spool.runs[head.0.1];
            let next = loop {
                match run.head(self.spool.file.as_ref())? {
                    Some(item) if item.at <= end && room > 0 => {
                        room = room.saturating_sub(item.length as usize);
                        each(&item, run.block.content(&item));
                    }
                    next => break next,
                }
                run.next += 1;
            };
            match next {
                Some(item) => head.0.0 = item.at,
                None => {
                    PeekMut::pop(head);
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_comes_back_once_in_the_slice_of_its_time() {
        let text = |number: u32| number.to_string().repeat(1 + number as usize % 40);
        let time = |number: u32| Millis::from(number) * 7919 % 1000;
        let (mut spool, mut run) = (Spool::default(), ItemBuffer::default());
        for number in 0..20_000 {
            let text = text(number);
            let content =
                if number % 3 == 0 { Content::Bytes(text.as_bytes()) } else { Content::Sample(number.into()) };
            run.push(time(number), number, content);
            if number % 3000 == 2999 {
                run.sort();
                spool.spill(&run).unwrap();
                run.clear();
            }
        }
        run.sort();
        let (mut merge, mut seen) = (spool.merge(run).unwrap(), Vec::new());
        while let Some(start) = merge.next_time() {
            let check = |item: &Item, content: Content<'_>| {
                assert!((start..start + 50).contains(&item.at) && item.at == time(item.subject));
                match content {
                    Content::Sample(value) => assert_eq!(value, f64::from(item.subject)),
                    Content::Bytes(bytes) => assert_eq!(bytes, text(item.subject).as_bytes()),
                }
                seen.push(item.subject);
            };
            merge.take_through(start + 49, 5000, check).unwrap();
        }
        seen.sort_unstable();
        assert!(seen.into_iter().eq(0..20_000));
    }
}
