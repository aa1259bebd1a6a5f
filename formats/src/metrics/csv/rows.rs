//! Cuts CSV into rows line by line, so that a stray quote or an endless line costs one row and not the rest.

use std::io::{self, BufRead, BufReader, Read};

use csv_core::ReadRecordResult;
use sigtag_proto::{Reason, Rejection};

use crate::limits;
use crate::time::WrittenTime;

/// How many lines a quoted cell may span.
const LINES_PER_ROW: usize = 20;

#[derive(Clone, Default)]
pub(super) struct Row {
    pub line: u64,
    pub fault: Option<Rejection>,
    /// The cells without their quotes, and where each ends.
    text: String,
    ends: Vec<usize>,
}

impl Row {
    /// A cell without padding, or the quotes that stay when a space precedes them. Empty past the row's end.
    #[inline]
    pub fn cell(&self, index: usize) -> &str {
        let start = index.checked_sub(1).and_then(|before| self.ends.get(before)).copied().unwrap_or(0);
        let cell = self.ends.get(index).and_then(|&end| self.text.get(start..end)).unwrap_or_default();
        match cell.as_bytes() {
            [b'#'..=b'~', .., b'#'..=b'~'] => cell,
            _ => cell.trim().trim_matches('"').trim(),
        }
    }

    pub fn cells(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.ends.len()).map(|index| self.cell(index))
    }

    /// The memory that it takes.
    pub fn size(&self) -> usize {
        size_of::<Self>() + self.text.len() + size_of_val(&self.ends[..])
    }
}

pub(super) struct Rows<R> {
    input: BufReader<R>,
    parser: csv_core::Reader,
    separator: u8,
    line_bytes: usize,
    /// The last line read, with a line feed, and its number.
    line: Vec<u8>,
    number: u64,
    /// That line has not been parsed yet.
    is_ahead: bool,
    after_return: bool,
    cells: Vec<u8>,
}

impl<R: Read> Rows<R> {
    pub fn new(input: R, separator: u8, line_bytes: usize) -> Self {
        Self {
            input: BufReader::new(input),
            parser: csv_core::ReaderBuilder::new().delimiter(separator).build(),
            separator,
            line_bytes,
            line: Vec::new(),
            number: 0,
            is_ahead: false,
            after_return: false,
            cells: Vec::new(),
        }
    }

    /// Reads the next row into `row`. False at the end.
    pub fn read(&mut self, row: &mut Row) -> io::Result<bool> {
        if !std::mem::take(&mut self.is_ahead) && !self.next_line()? {
            return Ok(false);
        }
        (row.line, row.fault) = (self.number, None);
        row.ends.clear();
        let (mut length, mut count) = (0, 0);
        for _ in 0..LINES_PER_ROW {
            if let Err(too_long) = limits::check("line_bytes", length + self.line.len() - 1, self.line_bytes) {
                row.fault = Some(too_long);
                break;
            }
            self.cells.resize(length + self.line.len(), 0);
            row.ends.resize(count + 1 + self.line.iter().filter(|byte| **byte == self.separator).count(), 0);
            let (result, _, bytes, ends) =
                self.parser.read_record(&self.line, &mut self.cells[length..], &mut row.ends[count..]);
            (length, count) = (length + bytes, count + ends);
            if result == ReadRecordResult::Record {
                row.ends.truncate(count);
                self.set_text(row, length);
                return Ok(true);
            }
            self.is_ahead = self.next_line()?;
            if !self.is_ahead || self.stands_alone() {
                break;
            }
            self.is_ahead = false;
        }
        self.parser.reset();
        row.ends.clear();
        row.fault.get_or_insert_with(|| Rejection::new(Reason::Malformed, "a quote is not closed"));
        Ok(true)
    }

    fn set_text(&self, row: &mut Row, length: usize) {
        row.text.clear();
        if let Ok(text) = str::from_utf8(&self.cells[..length]) {
            return row.text.push_str(text);
        }
        let mut start = 0;
        for end in &mut row.ends {
            row.text += &String::from_utf8_lossy(&self.cells[start..*end]);
            start = std::mem::replace(end, row.text.len());
        }
    }

    /// A line with a time and no quote to close is a row of its own, and no part of a quoted cell.
    fn stands_alone(&self) -> bool {
        let mut cells = self.line.split(|byte| *byte == self.separator).filter_map(|cell| str::from_utf8(cell).ok());
        self.line.iter().filter(|byte| **byte == b'"').count() % 2 == 0
            && cells.any(|cell| WrittenTime::read(cell.trim().trim_matches('"')).is_some_and(WrittenTime::is_date))
    }

    /// Reads the next line that is not empty, keeping little more of it than the limit.
    fn next_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        loop {
            let buffer = self.input.fill_buf()?;
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            if self.line.len() <= self.line_bytes {
                self.line.extend_from_slice(&buffer[..end.unwrap_or(buffer.len())]);
            }
            let (mark, used) = (end.map(|end| buffer[end]), end.map_or(buffer.len(), |end| end + 1));
            self.input.consume(used);
            if mark.is_none() && used > 0 {
                continue;
            }
            let ends_pair = self.after_return && mark == Some(b'\n') && self.line.is_empty();
            self.after_return = mark == Some(b'\r');
            self.number += u64::from(!ends_pair);
            if !self.line.is_empty() || used == 0 {
                self.line.push(b'\n');
                return Ok(self.line.len() > 1);
            }
        }
    }
}
