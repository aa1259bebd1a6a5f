//! Decoders of metric samples. Each asks the sink about the metric's name first and about the series' raw bytes
//! second, and builds labels only for a wanted series that the sink has not seen.

pub mod answer;
pub(crate) mod csv;
pub(crate) mod event;
pub(crate) mod exposition;
mod histogram;
mod native;
pub(crate) mod otlp;
pub mod remote_write;

use std::borrow::Cow;

use sigtag_proto::{Labels, NAME_LABEL, Reason, Rejection, SeriesSlot, Sink};
use xxhash_rust::xxh3::xxh3_128;

use crate::digits;
use crate::json::{self, Cursor};
use crate::limits::Limits;
use crate::rejection::malformed;

/// The name of a metric whose data gives it none.
pub const UNNAMED: &str = "value";

/// What a message held, whether or not the sink wanted it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub samples: u64,
    /// Native histograms, and OTLP's histogram and summary points.
    pub histograms: u64,
    /// Exemplars are counted for the answer to remote write 2.0, and not read.
    pub exemplars: u64,
}

/// Where a decoder puts the samples that it reads, and the limits that it keeps to.
pub(crate) struct Output<'a> {
    pub sink: &'a mut dyn Sink,
    pub counts: &'a mut Counts,
    pub limits: &'a Limits,
}

/// The labels of one series while they are read. They cannot grow past the limits.
#[derive(Clone)]
pub(crate) struct Pairs<'a> {
    pairs: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    bytes: usize,
    limits: Limits,
}

impl<'a> Pairs<'a> {
    pub fn new(limits: &Limits) -> Self {
        Self { pairs: Vec::new(), bytes: 0, limits: *limits }
    }

    /// A later value replaces an earlier one of the same name.
    pub fn push(&mut self, name: impl Into<Cow<'a, str>>, value: impl Into<Cow<'a, str>>) -> Result<(), Rejection> {
        let (name, value) = (name.into(), value.into());
        self.bytes += name.len() + value.len();
        self.limits.check_labels(self.pairs.len() + 1, self.bytes)?;
        self.pairs.push((name, value));
        Ok(())
    }

    /// The members of a JSON object, which may be absent or `null`, and the metric's name.
    pub fn of_json(labels: Option<Cursor<'a>>, metric: Cow<'a, str>, limits: &Limits) -> Result<Self, Rejection> {
        let mut pairs = Self::new(limits);
        if let Some(mut labels) = labels
            && !labels.null()
        {
            labels.object(|name, value| {
                let mut text = Cow::Borrowed("");
                match value.peek() {
                    // Of several values for one name the last counts.
                    Some(b'[') => value.array(|element| element.text().map(|last| text = last))?,
                    _ => text = value.text()?,
                }
                pairs.push(json::unescape(name), text)
            })?;
        }
        pairs.push(NAME_LABEL, metric)?;
        Ok(pairs)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.pairs.iter().rev().find(|pair| pair.0 == name).map(|pair| &*pair.1).filter(|value| !value.is_empty())
    }

    pub fn into_labels(self) -> Labels {
        Labels::new(self.pairs)
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.pairs.retain(|(name, _)| !names.contains(&&**name));
    }
}

/// The sink's slot for the series that `key` stands for.
#[inline]
pub(crate) fn series<'a>(
    sink: &mut dyn Sink,
    key: &[u8],
    pairs: impl FnOnce() -> Result<Pairs<'a>, Rejection>,
) -> Result<SeriesSlot, Rejection> {
    match sink.known(key) {
        Some(slot) => Ok(slot),
        None => Ok(sink.declare(key, pairs()?.into_labels())),
    }
}

/// A cache key for a series whose labels lie in several places of its input.
#[derive(Clone, Copy)]
pub(crate) struct Identity(u128);

impl Identity {
    /// `format` keeps apart equal bytes that two formats read differently.
    pub fn new(format: u8) -> Self {
        Self(format.into())
    }

    #[must_use]
    pub fn with(self, part: &[u8]) -> Self {
        self.with_hash(xxh3_128(part))
    }

    /// For a part whose hash serves many series.
    #[must_use]
    pub fn with_hash(self, hash: u128) -> Self {
        // Stirring what came before makes the order of the parts count.
        Self(self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835).rotate_left(61) ^ hash)
    }

    pub fn key(self) -> [u8; 16] {
        self.0.to_le_bytes()
    }
}

/// Reads a sample's value as Go writes it, `NaN` and `+Inf` included.
#[inline]
pub(crate) fn float(text: &[u8]) -> Option<f64> {
    // Most samples are counts.
    if let Some(count) = digits::whole(text) {
        return Some(count as f64);
    }
    str::from_utf8(text).ok()?.parse().ok()
}

#[cold]
pub(crate) fn bad_value() -> Rejection {
    Rejection::new(Reason::BadValue, "a sample's value is not a number")
}

#[cold]
pub(crate) fn bad_time() -> Rejection {
    Rejection::new(Reason::BadTime, "a sample's time is missing or unreadable")
}

#[cold]
pub(crate) fn nameless() -> Rejection {
    malformed("a series has no metric name")
}
