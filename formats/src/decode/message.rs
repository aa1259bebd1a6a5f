//! The decoder, and how it reads one HTTP body or Kafka message.

use sigtag_proto::{Reason, Rejection, Sink};

use super::format::Format;
use super::plain::PlainDecoder;
use crate::compression;
use crate::dialect::Dialect;
use crate::limits::{self, Limits};
use crate::metrics::Counts;
use crate::options::Options;
use crate::text::TextDecoder;

/// Decodes messages and files one after another, and keeps its buffers between them.
pub struct Decoder {
    buffer: compression::Buffer,
    pub(super) plain: PlainDecoder,
}

impl Decoder {
    pub fn new(options: Options, dialect: Box<dyn Dialect>) -> Self {
        Self { buffer: compression::Buffer::default(), plain: PlainDecoder::new(options, dialect) }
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

    /// For a caller that has lines or JSON objects in hand, and perhaps knows where they come from.
    pub fn text(&mut self) -> &mut TextDecoder {
        &mut self.plain.text
    }

    /// What the last message held.
    pub fn counts(&self) -> Counts {
        self.plain.counts
    }
}
