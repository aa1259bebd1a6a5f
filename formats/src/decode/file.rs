//! Reads a file of any size, and tells its format from its first bytes.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use sigtag_proto::{Reason, Rejection, Sink};

use super::format::{Format, Syntax, begins_json, continues};
use super::message::Decoder;
use super::plain::{FileHints, TextPass};
use super::tally::Tally;
use crate::dialect::Stream;
use crate::metrics::csv;
use crate::pattern::Pattern;
use crate::rejection::{malformed, unreadable};
use crate::utf8::unstyled;
use crate::{compression, limits, web_page};

const BLOCK_BYTES: u64 = 256 << 10;

/// Why a file yielded nothing, or was not read to its end.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{rejection}")]
pub struct FileError {
    pub rejection: Rejection,
    pub fault: FileFault,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileFault {
    /// It holds only white space.
    Blank,
    /// It was understood and holds nothing to keep, as a kernel's log without a kill or an answer without series.
    NothingToKeep,
    /// It is no telemetry at all, as a configuration file is none.
    Unrecognised,
    /// It is what a server or a command said in place of the data.
    SavedError,
    /// It is a web page that states no error, such as a login form or a report.
    WebPage,
    Damaged,
}

static JSON_ERROR: Pattern = Pattern::new(&[r#"(?i-u)"(errors?|error_?(type|code|message)|message)"\s*:"#]);
static ERROR_WORDS: Pattern = Pattern::new(&[
    r"(?i-u)error|failed|denied|forbidden|unauthori[sz]ed|not found|no such|gateway|unavailable|time(d )?out|upstream|too many",
]);
/// An error that is no web page is at most this long.
const ERROR_BYTES: usize = 1024;

/// A file's text as UTF-8, however it is compressed.
pub fn plain_text<'a>(input: impl Read + 'a) -> io::Result<impl Read + 'a> {
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(compression::reader(input)?))
}

fn saved_error() -> FileError {
    FileError {
        rejection: malformed("it holds a web page or an error message, not data"),
        fault: FileFault::SavedError,
    }
}

impl From<Rejection> for FileError {
    fn from(rejection: Rejection) -> Self {
        Self { rejection, fault: FileFault::Damaged }
    }
}

impl Decoder {
    /// Decodes a whole file, plain, gzip or zstd. A file that yields no record is an error.
    pub fn file(&mut self, input: impl Read, sink: &mut dyn Sink) -> Result<(), FileError> {
        self.file_with(input, &FileHints::default(), sink)
    }

    pub fn file_with(&mut self, input: impl Read, hints: &FileHints<'_>, sink: &mut dyn Sink) -> Result<(), FileError> {
        let input = &mut plain_text(input).map_err(unreadable)?;
        let limits = self.plain.options.limits;
        let mut head = Vec::new();
        // What precedes damage is still good, so the error waits for its turn.
        let rest: &mut dyn Read = match input.take(BLOCK_BYTES).read_to_end(&mut head) {
            Ok(_) => input,
            Err(error) => &mut Failing(Some(error)),
        };
        let conventions = self.plain.text.context().conventions;
        let beginning = unstyled(&String::from_utf8_lossy(&head[..head.len().min(ERROR_BYTES)])).into_owned();
        let is_log = (conventions.is_log_file)(&head)? || (conventions.is_log_file)(beginning.as_bytes())?;
        if !is_log && web_page::begins(&beginning) {
            let fault = if web_page::states_error(&beginning) { FileFault::SavedError } else { FileFault::WebPage };
            return Err(FileError { fault, ..saved_error() });
        }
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
            // An ordinary log may have the name of a file of entries. It lacks their `#` lines.
            let is_misnamed = || is_log && !head.starts_with(b"#") && memchr::memmem::find(&head, b"\n# ").is_none();
            let stream = if hints.stream == Stream::Entries && is_misnamed() { Stream::Mixed } else { hints.stream };
            self.plain.text.set_file(hints.zone.unwrap_or(&self.plain.options.zone), hints.is_standard_error, stream);
            self.plain.text.set_zone_guessed(hints.is_zone_guessed);
            let pass = TextPass { decoder: &mut self.plain, syntax, hints: *hints, tally: &mut tally };
            let outcome = read_blocks(&mut head.chain(rest), is_json, pass);
            self.plain.text.finish(&mut tally);
            self.plain.text.set_file(&self.plain.options.zone, false, Stream::Unnamed);
            self.plain.text.set_zone_guessed(false);
            outcome
        };
        outcome?;
        let (is_broken, has_web_page) = (tally.has_broken_document, tally.has_web_page);
        let first = match tally.finish() {
            Ok(()) if is_broken => return Err(malformed("a query's answer breaks off").into()),
            Ok(()) if has_web_page => return Err(web_page::in_place_of_the_rest().into()),
            Ok(()) => return Ok(()),
            Err(first) => first,
        };
        let is_error =
            head.len() <= ERROR_BYTES && if is_json { &JSON_ERROR } else { &ERROR_WORDS }.is_match(&beginning);
        let fault = match first {
            // JSON that is merely of an unknown kind is configuration more often than not.
            Some(first) if is_telemetry || (is_lines && first.reason != Reason::Unsupported) => {
                return Err(first.into());
            }
            None if is_telemetry => return Err(malformed("no records; expected samples under the header").into()),
            Some(_) if is_error => return Err(saved_error()),
            // Standard error may hold any text, so none of its lines was a fault.
            None if is_error && hints.is_standard_error => return Err(saved_error()),
            Some(_) => FileFault::Unrecognised,
            None if head.trim_ascii().is_empty() => FileFault::Blank,
            None => FileFault::NothingToKeep,
        };
        let cause = format_args!("no records; {}", conventions.expected_files);
        Err(FileError { rejection: Rejection::new(Reason::Unsupported, cause), fault })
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
        if pass.tally.line == 1 {
            pass.first_lines(&buffer[..end])
        } else {
            pass.lines(&buffer[..end])
        }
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
