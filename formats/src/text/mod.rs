//! Decoders for everything that is not a metric: log lines and their envelopes, records, events and alerts.

mod alerts;
mod crashes;
mod envelope;
mod events;
mod general;
mod json_log;
mod lines;
mod stderr;

use jiff::tz::TimeZone;
use sigtag_proto::{Millis, Origin, Reason, Rejection, Sink};

use self::envelope::Envelopes;
use self::lines::LineReader;
pub(crate) use self::lines::{Shipped, Trail};
pub use self::stderr::is_output;
use crate::dialect::{Context, Dialect, JsonKind, Stream};
use crate::json::{Json, Tape, each};
use crate::options::Options;
use crate::origin;
use crate::utf8::utf8;

/// The kinds of JSON object that are tried before the dialect's.
const JSON_KINDS: [JsonKind; 3] = [events::tool_status, events::event, alerts::notification];

/// Reads text lines and JSON objects. Between two calls of [`finish`](Self::finish) it remembers what spans lines.
pub struct TextDecoder {
    lines: LineReader,
    envelopes: Envelopes,
    tape: Tape,
}

impl TextDecoder {
    pub(crate) fn new(options: Options, dialect: Box<dyn Dialect>) -> Self {
        Self { lines: LineReader::new(options, dialect), envelopes: Envelopes::default(), tape: Tape::default() }
    }

    pub(crate) fn context(&self) -> &Context {
        &self.lines.context
    }

    pub(crate) fn set_file(&mut self, zone: &TimeZone, is_standard_error: bool, stream: Stream) {
        self.lines.file_stream = stream;
        self.lines.dialect.set_zone(zone);
        (self.lines.context.options.zone, self.lines.is_standard_error) = (zone.clone(), is_standard_error);
    }

    pub(crate) fn set_zone_guessed(&mut self, is_guessed: bool) {
        self.lines.is_zone_guessed = is_guessed;
    }

    /// Reads one line of one of the dialect's logs, of standard error or of the kernel's log.
    pub fn line(&mut self, line: &[u8], origin: &Origin, sink: &mut dyn Sink) -> Result<(), Rejection> {
        self.lines.read(&utf8(line), origin, Stream::Unnamed, None, sink)
    }

    /// Reads text that was written at `at`: one line, or the several of an entry or a stack trace.
    pub fn shipped(
        &mut self,
        text: &str,
        origin: &Origin,
        at: Option<Millis>,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        self.shipped_as(text, origin, Stream::Unnamed, at.map(Shipped::Written), sink)
    }

    pub(crate) fn shipped_as(
        &mut self,
        text: &str,
        origin: &Origin,
        stream: Stream,
        at: Option<Shipped>,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        self.lines.shipped(text, origin, stream, at, sink)
    }

    /// See [`Dialect::skip_piece`]. `text` is the start of a message or a file.
    pub(crate) fn skip_piece(&mut self, text: &[u8]) -> usize {
        self.lines.dialect.skip_piece(text, &Origin::default(), self.lines.file_stream, None)
    }

    /// Goes on after a message that ended with `trail`, and gives what the last one here ended with.
    pub(crate) fn swap_trail(&mut self, trail: Trail) -> Trail {
        self.lines.swap_trail(trail)
    }

    /// Reads one JSON value that is not metrics. Its kind is told from its keys.
    pub fn json(&mut self, object: &[u8], sink: &mut dyn Sink) -> Result<(), Rejection> {
        let text = utf8(object);
        let document = self.tape.parse(&text)?;
        let value = document.root();
        if !value.is_array() {
            return read_object(value, &mut self.lines, &mut self.envelopes, sink);
        }
        each(value, sink, |item, sink| read_object(item, &mut self.lines, &mut self.envelopes, sink));
        Ok(())
    }

    /// As [`json`](Self::json) if `object` is one sound object that passes `accept`. Anything else is left unread.
    pub(crate) fn json_if(
        &mut self,
        object: &[u8],
        accept: impl FnOnce(Json<'_>) -> bool,
        sink: &mut dyn Sink,
    ) -> Option<Result<(), Rejection>> {
        let text = utf8(object);
        let document = self.tape.parse(&text).ok()?;
        let object = document.root();
        (object.is_object() && accept(object)).then(|| read_object(object, &mut self.lines, &mut self.envelopes, sink))
    }

    /// Whether an entry of several lines has begun and not ended.
    pub fn is_within_entry(&self) -> bool {
        self.lines.dialect.is_within_entry()
    }

    /// Whether the last line that came in no envelope ended within a user's literal.
    pub(crate) fn is_within_literal(&self) -> bool {
        self.lines.dialect.is_within_literal(&Origin::default(), self.lines.file_stream)
    }

    /// Ends a message or a file.
    pub fn finish(&mut self, sink: &mut dyn Sink) {
        self.lines.finish(sink);
    }
}

fn read_object(
    object: Json<'_>,
    lines: &mut LineReader,
    envelopes: &mut Envelopes,
    sink: &mut dyn Sink,
) -> Result<(), Rejection> {
    if let Some(outcome) = envelopes.log_object(object, lines, sink) {
        return outcome;
    }
    let conventions = lines.context.conventions;
    let of_kind = JSON_KINDS.iter().chain(conventions.json_kinds).find_map(|read| read(object, &lines.context, sink));
    // The general form comes last, so that a member called `record` changes nothing about another kind.
    let outcome = of_kind
        .or_else(|| envelopes.loki(object, lines, sink))
        .or_else(|| general::record(object, &lines.context, sink));
    let outcome = outcome.unwrap_or_else(|| Err(Rejection::new(Reason::Unsupported, conventions.expected_object)));
    outcome.map_err(|rejection| rejection.sent_by(&origin::of_envelope(object, &lines.context)))
}
