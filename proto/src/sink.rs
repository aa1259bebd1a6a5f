//! Where decoders put what they read. One trait serves HTTP bodies, Kafka messages and files.

use std::borrow::Cow;

use crate::{Component, Labels, Level, Millis, Payload, Source};

/// The NaN with which Prometheus ends a series.
pub const STALE_BITS: u64 = 0x7ff0_0000_0000_0002;

/// What an envelope, a Kafka header or a path says about where data came from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    pub cluster: Option<String>,
    pub component: Option<Component>,
    pub instance: Option<String>,
}

/// A sink's handle on one series. It holds until the decoder returns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SeriesSlot(pub u32);

/// One log record, borrowed from its input: most lines match no pattern and are never copied.
#[derive(Debug, Clone, PartialEq)]
pub struct LogLine<'a> {
    pub at: Millis,
    pub level: Level,
    pub message: Cow<'a, str>,
    /// The unparsed `[key=value]` fields, as the unified text format writes them.
    pub fields: Cow<'a, str>,
}

impl LogLine<'_> {
    fn owned(&self) -> LogLine<'static> {
        let (message, fields) = (self.message.to_string().into(), self.fields.to_string().into());
        LogLine { at: self.at, level: self.level, message, fields }
    }
}

/// What a crash report or a line of the kernel's log has in place of a full time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stamp {
    Absent,
    /// The line belongs to the same crash report as the one before it.
    AsBefore,
    /// The time since the host booted.
    Uptime(Millis),
    /// Classic syslog's month, day and time of day. Its year means nothing.
    Yearless(jiff::civil::DateTime),
    /// A whole date and time of day in a zone that nothing states, as `dmesg -T` writes it.
    Zoneless(jiff::civil::DateTime),
}

crate::words!(
    /// Why input was dropped. Each reason is a label value of a counter.
    Reason { Malformed, Unsupported, BadTime, BadValue, NoCluster, OverLimit, Forbidden, Late, Future }
);

/// Input that was dropped. `cause` says where and why, and never quotes users' log or SQL text.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Rejection {
    pub reason: Reason,
    pub cause: String,
    pub item: Option<Box<RejectedItem>>,
}

/// What could be read of a bad item, which tells whose report must count it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RejectedItem {
    pub source: Option<Source>,
    pub origin: Origin,
    /// Those of a sample's series.
    pub labels: Option<Labels>,
    /// It is a line of text that is no JSON, which makes it more likely a log's than an event.
    pub is_plain_line: bool,
}

impl Rejection {
    pub fn new(reason: Reason, cause: impl std::fmt::Display) -> Self {
        Self { reason, cause: cause.to_string(), item: None }
    }

    pub fn undated() -> Self {
        Self::new(Reason::BadTime, "a crash report is undated: it has no full time, and none is near it")
            .of(Source::Logs)
    }

    /// Says what kind of item it was, unless a decoder that knew better has.
    #[cold]
    #[must_use]
    pub fn of(mut self, source: Source) -> Self {
        self.item.get_or_insert_default().source.get_or_insert(source);
        self
    }

    /// Says that it was a line of text in no known form.
    #[cold]
    #[must_use]
    pub fn of_plain_line(mut self) -> Self {
        self.item.get_or_insert_default().is_plain_line = true;
        self
    }

    /// Says where the item came from, unless a decoder that knew better has.
    #[cold]
    #[must_use]
    pub fn sent_by(mut self, origin: &Origin) -> Self {
        let item = self.item.get_or_insert_default();
        if item.origin == Origin::default() {
            item.origin = origin.clone();
        }
        self
    }

    /// Says that it was a sample, of the series with these labels if they could be read.
    #[cold]
    #[must_use]
    pub fn of_series(mut self, labels: Option<Labels>) -> Self {
        self.item.get_or_insert_default().labels = labels;
        self.of(Source::Metrics)
    }
}

/// Receives decoded input.
///
/// For each series a decoder asks [`wants`](Sink::wants), then [`known`](Sink::known), and parses the labels
/// for [`declare`](Sink::declare) only when both leave it no choice. A steady feed thus allocates nothing.
pub trait Sink {
    /// Whether anything reads the metric of this name.
    fn wants(&mut self, metric: &[u8]) -> bool;

    /// The series that was declared under `key`: any bytes that fix its labels, usually the raw encoded ones.
    fn known(&mut self, key: &[u8]) -> Option<SeriesSlot>;

    /// Remembers the series of `labels`, which include the metric name, under `key`.
    fn declare(&mut self, key: &[u8], labels: Labels) -> SeriesSlot;

    fn sample(&mut self, series: SeriesSlot, at: Millis, value: f64);

    /// `origin` holds what the data itself says; the sink adds what the transport knows.
    fn log(&mut self, origin: &Origin, line: &LogLine<'_>);

    /// A line that may be of any age. Its `at` is when a shipper read it, or else 0. Only a sink that sees what lies
    /// beside it can date it.
    fn undated(&mut self, _origin: &Origin, _line: &LogLine<'_>, _stamp: Stamp) -> Result<(), Rejection> {
        Err(Rejection::undated())
    }

    /// The lines that follow are in an envelope with this offset in their file, and this time as its shipper spelt it.
    fn envelope(&mut self, _offset: Option<i64>, _time: &[u8]) {}

    /// `payload` is as it was read: the sink redacts it.
    fn record(&mut self, origin: &Origin, at: Millis, payload: Payload);

    /// One item was bad, and decoding goes on with the next.
    fn reject(&mut self, rejection: Rejection);
}

/// A sink that keeps everything.
#[derive(Debug, Default)]
pub struct Collected {
    pub series: Vec<Labels>,
    pub samples: Vec<(SeriesSlot, Millis, f64)>,
    pub logs: Vec<(Origin, LogLine<'static>)>,
    /// Only those that a shipper read at a known time.
    pub undated: Vec<(Origin, LogLine<'static>, Stamp)>,
    pub records: Vec<(Origin, Millis, Payload)>,
    pub rejections: Vec<Rejection>,
    slots: hashbrown::HashMap<Vec<u8>, SeriesSlot>,
}

impl Sink for Collected {
    fn wants(&mut self, _metric: &[u8]) -> bool {
        true
    }

    fn known(&mut self, key: &[u8]) -> Option<SeriesSlot> {
        self.slots.get(key).copied()
    }

    fn declare(&mut self, key: &[u8], labels: Labels) -> SeriesSlot {
        let slot = SeriesSlot(self.series.len() as u32);
        self.series.push(labels);
        self.slots.insert(key.to_vec(), slot);
        slot
    }

    fn sample(&mut self, series: SeriesSlot, at: Millis, value: f64) {
        self.samples.push((series, at, value));
    }

    fn log(&mut self, origin: &Origin, line: &LogLine<'_>) {
        self.logs.push((origin.clone(), line.owned()));
    }

    fn undated(&mut self, origin: &Origin, line: &LogLine<'_>, stamp: Stamp) -> Result<(), Rejection> {
        if line.at == 0 {
            return Err(Rejection::undated());
        }
        self.undated.push((origin.clone(), line.owned(), stamp));
        Ok(())
    }

    fn record(&mut self, origin: &Origin, at: Millis, payload: Payload) {
        self.records.push((origin.clone(), at, payload));
    }

    fn reject(&mut self, rejection: Rejection) {
        self.rejections.push(rejection);
    }
}
