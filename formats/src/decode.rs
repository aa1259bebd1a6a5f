//! Chooses the decoder for a message or file.

mod file;
mod lines;
mod tally;

use sigtag_proto::Millis;
use sigtag_proto::sink::{Reason, Rejection, Sink};

pub use self::file::FileError;
pub use self::lines::FileHints;
use self::lines::Syntax;
use self::tally::Tally;
use crate::dialect::Dialect;
pub use crate::limits::Limits;
pub use crate::metrics::Counts;
use crate::metrics::event::LastTime;
use crate::metrics::{otlp, remote_write};
pub use crate::options::Options;
use crate::protobuf::{self, Fields, Value};
use crate::text::TextDecoder;
use crate::utf8::bom_length;
use crate::{compression, limits};

/// What a message holds. Any of them may be compressed with gzip or zstd.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Any of the others, told by its content. For Kafka, whose messages have no content type.
    Detect,
    /// Snappy, or zstd as vmagent sends it.
    RemoteWrite1,
    RemoteWrite2,
    /// Protobuf or JSON.
    OtlpMetrics,
    /// Protobuf or JSON.
    OtlpLogs,
    /// JSON documents, log lines, or exposition text with timestamps.
    Lines,
    /// The body of a webhook.
    Alertmanager,
    /// Exposition text that was scraped at this time.
    Scrape(Millis),
}

/// Decodes messages and files one after another, and keeps its buffers between them.
pub struct Decoder {
    buffer: compression::Buffer,
    plain: PlainDecoder,
}

/// The part of a decoder that reads decompressed bytes.
struct PlainDecoder {
    options: Options,
    text: TextDecoder,
    counts: Counts,
    /// Whether the last JSON object was no metric.
    after_text: bool,
    last_time: LastTime,
}

impl Decoder {
    pub fn new(options: Options, dialect: Box<dyn Dialect>) -> Self {
        let text = TextDecoder::new(options.clone(), dialect);
        Self {
            buffer: compression::Buffer::default(),
            plain: PlainDecoder { options, text, counts: Counts::default(), after_text: false, last_time: None },
        }
    }

    /// Decodes one HTTP body or Kafka message.
    ///
    /// Bad items go to [`Sink::reject`]. An error means that the message as a whole is unreadable, though the sink
    /// may have been given what came before the damage.
    pub fn message(&mut self, format: Format, body: &[u8], sink: &mut dyn Sink) -> Result<(), Rejection> {
        let Limits { body_bytes, decompressed_bytes, .. } = self.plain.options.limits;
        self.plain.counts = Counts::default();
        limits::check("body_bytes", body.len(), body_bytes)?;
        let plain = match format {
            _ if compression::is_marked(body) => self.buffer.gzip_or_zstd(body, decompressed_bytes),
            Format::RemoteWrite1 | Format::RemoteWrite2 => self.buffer.snappy(body, decompressed_bytes),

            Format::Detect if compression::may_be_snappy(body) => match self.buffer.snappy(body, decompressed_bytes) {
                Err(rejection) if rejection.reason == Reason::Malformed => Ok(body),
                plain => plain,
            },
            _ => Ok(body),
        };
        let outcome = plain.and_then(|plain| self.plain.message(format, plain, sink));
        self.buffer.release_excess();
        outcome
    }

    /// Gives a time to a crash report in the next message or file, should no line near it have one.
    pub fn assume_time(&mut self, at: Millis) {
        self.plain.text.assume_time(at);
    }

    /// For a caller that has lines or JSON objects in hand, and perhaps knows where they come from.
    pub fn text(&mut self) -> &mut TextDecoder {
        &mut self.plain.text
    }

    /// What the last message held.
    pub fn counts(&self) -> Counts {
        self.plain.counts
    }
}

impl PlainDecoder {
    fn message(&mut self, format: Format, body: &[u8], sink: &mut dyn Sink) -> Result<(), Rejection> {
        let (limits, counts) = (&self.options.limits, &mut self.counts);
        match format {
            Format::Detect => self.message(detect(body), body, sink),
            Format::RemoteWrite1 => remote_write::read_v1(body, limits, counts, sink),
            Format::RemoteWrite2 => remote_write::read_v2(body, limits, counts, sink),
            Format::OtlpMetrics => otlp::read_metrics(body, limits, counts, sink),
            Format::OtlpLogs => {
                let outcome = otlp::read_logs(body, limits, &mut self.text, sink);
                self.text.finish(sink);
                outcome
            }
            Format::Alertmanager => self.text.json(body, sink),
            Format::Lines => self.text_message(body, Syntax::of(body), None, sink),
            Format::Scrape(at) => self.text_message(body, Syntax::Exposition, Some(at), sink),
        }
    }

    /// A text with faults and nothing else is unreadable as a whole.
    fn text_message(
        &mut self,
        body: &[u8],
        syntax: Syntax,
        at: Option<Millis>,
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        let mut tally = Tally::new(sink);
        tally.line = 1;
        self.lines(&body[bom_length(body)..], syntax, &FileHints { at, ..FileHints::default() }, &mut tally);
        self.text.finish(&mut tally);
        tally.finish().or_else(|first| first.map_or(Ok(()), Err))
    }
}

/// Tells the protobuf formats apart by the types of their first fields.
fn detect(body: &[u8]) -> Format {
    if !matches!(body, [0x0a | 0x1a | 0x22, ..]) || !protobuf::is_message(body) {
        return Format::Lines;
    }
    let Some(first) = Fields(body).child(1).filter(|first| body[0] == 0x0a && protobuf::is_message(first.0)) else {
        return match body {
            [0x22, 0, ..] => Format::RemoteWrite2,
            // A request with nothing but metadata.
            [0x1a, ..] => Format::RemoteWrite1,
            _ => Format::Lines,
        };
    };
    // Field 1 is a label, whose field 2 is its value, or a resource, whose field 2 is a count.
    if first.child(1).and_then(|label| label.child(2)).is_some() {
        return Format::RemoteWrite1;
    }
    // A metric begins with its name, a log record with its time.
    match first.child(2).and_then(|scope| scope.child(2)).map(|item| item.find(1)) {
        Some(Some(Value::Bytes(_))) | None => Format::OtlpMetrics,
        Some(_) => Format::OtlpLogs,
    }
}
