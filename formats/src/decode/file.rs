//! Reads a file of any size, and tells its format from its first bytes.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use sigtag_proto::{Reason, Rejection, Sink};

use super::format::{Format, Syntax, begins_json, continues};
use super::message::Decoder;
use super::plain::{FileHints, TextPass};
use super::tally::Tally;
use crate::metrics::csv;
use crate::rejection::{malformed, unreadable};
use crate::{compression, limits};

const BLOCK_BYTES: u64 = 256 << 10;

/// Why a file yielded nothing, or was not read to its end.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{rejection}")]
pub struct FileError {
    pub rejection: Rejection,
    /// The file is no telemetry at all, as a configuration file is none.
    pub is_unrecognised: bool,
}

impl From<Rejection> for FileError {
    fn from(rejection: Rejection) -> Self {
        Self { rejection, is_unrecognised: false }
    }
}

impl Decoder {
    /// Decodes a whole file, plain, gzip or zstd. A file that yields no record is an error.
    pub fn file(&mut self, input: impl Read, sink: &mut dyn Sink) -> Result<(), FileError> {
        self.file_with(input, &FileHints::default(), sink)
    }

    pub fn file_with(&mut self, input: impl Read, hints: &FileHints<'_>, sink: &mut dyn Sink) -> Result<(), FileError> {
        let plain = compression::reader(input).map_err(unreadable)?;
        let input = &mut DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain);
        let limits = self.plain.options.limits;
        let mut head = Vec::new();
        // What precedes damage is still good, so the error waits for its turn.
        let rest: &mut dyn Read = match input.take(BLOCK_BYTES).read_to_end(&mut head) {
            Ok(_) => input,
            Err(error) => &mut Failing(Some(error)),
        };
        let conventions = self.plain.text.context().conventions;
        let is_log = (conventions.is_log_file)(&head)?;
        let mut tally = Tally::new(sink);
        let (syntax, is_json) = (Syntax::of(&head), begins_json(&head));
        let is_lines = is_json || syntax == Syntax::Exposition || is_log;

        let layout = (!is_lines).then(|| csv::Layout::find(&head)).flatten();
        let is_telemetry = layout.is_some() || syntax == Syntax::Exposition;
        let outcome = if let Some(layout) = layout {
            csv::read(head.chain(rest), &layout, hints.metric, &self.plain.options, &mut tally)
        } else if !is_lines && head.iter().take(1024).any(|byte| *byte < b'\t') {
            rest.take(limits.body_bytes as u64).read_to_end(&mut head).map_err(unreadable)?;
            self.message(Format::Detect, &head, &mut tally).unwrap_or_else(|rejection| tally.reject(rejection));
            Ok(())
        } else {
            tally.line = 1;
            let pass = TextPass { decoder: &mut self.plain, syntax, hints: *hints, tally: &mut tally };
            let outcome = read_blocks(&mut head.chain(rest), is_json, pass);
            self.plain.text.finish(&mut tally);
            outcome
        };
        outcome?;
        tally.finish().map_err(|first| match first {
            // JSON that is merely of an unknown kind is configuration more often than not.
            Some(first) if is_telemetry || (is_lines && first.reason != Reason::Unsupported) => first.into(),
            None if is_telemetry => malformed("no records; expected samples under the header").into(),
            _ => {
                let cause = format_args!("no records; {}", conventions.expected_files);
                FileError { rejection: Rejection::new(Reason::Unsupported, cause), is_unrecognised: true }
            }
        })
    }
}

/// Passes on runs of whole lines, never cutting a JSON document.
fn read_blocks(input: &mut dyn Read, is_json: bool, mut pass: TextPass<'_, '_>) -> Result<(), Rejection> {
    let limits = pass.decoder.options.limits;
    let (mut buffer, mut is_discarding, mut ends_with_returns) = (Vec::new(), false, None);
    loop {
        let searched = buffer.len().saturating_sub(1);
        let read = input.take(BLOCK_BYTES).read_to_end(&mut buffer);
        // Some old editors end lines with a carriage return alone.
        if *ends_with_returns.get_or_insert_with(|| buffer.contains(&b'\r') && !buffer.contains(&b'\n')) {
            buffer[searched..].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        if is_discarding {
            let feed = memchr::memchr(b'\n', &buffer);
            is_discarding = feed.is_none();
            buffer.drain(..feed.unwrap_or(buffer.len()));
        }
        let mut feeds = memchr::memrchr_iter(b'\n', &buffer[searched..]).map(|feed| searched + feed);
        let end = match read {
            Ok(0) => buffer.len(),
            Ok(_) if is_json => {
                feeds.find(|&feed| feed + 1 < buffer.len() && !continues(&buffer, feed)).map_or(0, |feed| feed + 1)
            }
            _ => feeds.next().map_or(0, |feed| feed + 1),
        };
        pass.lines(&buffer[..end]);
        buffer.drain(..end);
        if read.map_err(unreadable)? == 0 {
            return Ok(());
        }
        if is_json {
            limits::check("document_bytes", buffer.len(), limits.document_bytes)?;
        } else if buffer.len() > limits.line_bytes {
            pass.tally.reject(limits::exceeded("line_bytes", limits.line_bytes));
            buffer.clear();
            is_discarding = true;
        }
    }
}

/// Gives an error that was met while reading ahead.
struct Failing(Option<io::Error>);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}
