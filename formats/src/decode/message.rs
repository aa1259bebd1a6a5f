//! The decoder, and how it reads one HTTP body or Kafka message.

use hashbrown::HashMap;
use sigtag_proto::{Millis, Origin, Reason, Rejection, SECOND, Sink};

use super::format::Format;
use super::plain::PlainDecoder;
use crate::compression;
use crate::dialect::Dialect;
use crate::limits::{self, Limits};
use crate::metrics::Counts;
use crate::options::Options;
use crate::text::{TextDecoder, Trail};

/// The lines of one stack trace or table reach a topic within this time of each other.
const TRAIL_LASTS: Millis = 10 * SECOND;
const MOST_TRAILS: usize = 4096;

/// Decodes messages and files one after another, and keeps its buffers between them.
pub struct Decoder {
    buffer: compression::Buffer,
    pub(super) plain: PlainDecoder,
    /// The senders on a topic whose last message ended within a stack trace or a table, and when it arrived.
    trails: HashMap<Origin, (Trail, Millis)>,
}

impl Decoder {
    pub fn new(options: Options, dialect: Box<dyn Dialect>) -> Self {
        Self {
            buffer: compression::Buffer::default(),
            plain: PlainDecoder::new(options, dialect),
            trails: HashMap::new(),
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

    /// Decodes a message of a topic. There each line may be a message, so a stack trace goes on in the sender's next.
    pub fn topic_message(
        &mut self,
        sender: &Origin,
        arrival: Millis,
        body: &[u8],
        sink: &mut dyn Sink,
    ) -> Result<(), Rejection> {
        let earlier = if self.trails.is_empty() { None } else { self.trails.remove(sender) };
        let earlier =
            earlier.filter(|(_, at)| arrival.abs_diff(*at) <= TRAIL_LASTS as u64 && str::from_utf8(body).is_ok());
        self.plain.text.swap_trail(earlier.map(|(trail, _)| trail).unwrap_or_default());
        let outcome = self.message(Format::Detect, body, sink);
        let trail = self.plain.text.swap_trail(Trail::default());
        if trail.continues {
            if self.trails.len() >= MOST_TRAILS {
                self.trails.clear();
            }
            self.trails.insert(sender.clone(), (trail, arrival));
        }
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
