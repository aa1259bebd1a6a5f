//! Instants, windows, and the lengths of time that the parts of sigtag agree on.

use std::fmt;
use std::ops::{Add, Sub};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A length of time in milliseconds. Decoders and the journal also use it for the raw count since the Unix epoch,
/// which becomes a [`Timestamp`] when the engine takes it in.
pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

/// History that is older than [`KEPT_STEPS`] has one value for each slot of this length.
pub const SLOT: Millis = 15 * MINUTE;
/// For this many steps, history has the value of each.
pub const KEPT_STEPS: i64 = 360;
/// A step that is this many steps old no longer changes, and is archived while memory still has it.
pub const SETTLED_STEPS: i64 = KEPT_STEPS / 2;
/// The longest window that a signal may have, and the latest that a record may come.
pub const LONGEST_WINDOW: Millis = HOUR;
/// How long tags, incidents, events and stored history are kept.
pub const RETENTION: Millis = 35 * DAY;
/// What ended this long before an incident is shown as its background.
pub const BACKGROUND: Millis = HOUR;

/// Rates lag their cause, so what happened this long before an incident's first abnormal step belongs to it.
pub const fn incident_lead(step: Millis) -> Millis {
    2 * step
}

/// An instant, to the millisecond. It is RFC 3339 in UTC for people and in JSON, and a number in binary formats.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, schemars::JsonSchema)]
#[schemars(inline, description = "")]
pub struct Timestamp(#[schemars(with = "String")] Millis);

impl Timestamp {
    pub const MIN: Self = Self(Millis::MIN);
    pub const MAX: Self = Self(Millis::MAX);
    pub const EPOCH: Self = Self(0);

    pub const fn from_millis(since_epoch: Millis) -> Self {
        Self(since_epoch)
    }

    pub const fn from_seconds(since_epoch: i64) -> Self {
        Self(since_epoch.saturating_mul(SECOND))
    }

    pub const fn millis(self) -> Millis {
        self.0
    }

    /// Rounded down.
    pub const fn seconds(self) -> i64 {
        self.0.div_euclid(SECOND)
    }

    /// The latest multiple of `length` that is not after it.
    pub const fn floor(self, length: Millis) -> Self {
        Self(self.0.div_euclid(length).saturating_mul(length))
    }

    /// The end of the step that holds it. A step holds its own end.
    pub fn step_end(self, step: Millis) -> Self {
        (self - 1).floor(step) + step
    }

    /// For calendar arithmetic. A time outside the calendar is moved to its edge.
    pub fn to_jiff(self) -> jiff::Timestamp {
        let edge = if self.0 < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
        jiff::Timestamp::from_millisecond(self.0).unwrap_or(edge)
    }
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(time: jiff::Timestamp) -> Self {
        Self(time.as_millisecond())
    }
}

// Senders choose times, and `MIN` and `MAX` stand for "no bound", so this arithmetic stops at the ends of the range.
impl Add<Millis> for Timestamp {
    type Output = Self;

    #[inline]
    fn add(self, length: Millis) -> Self {
        Self(self.0.saturating_add(length))
    }
}

impl Sub<Millis> for Timestamp {
    type Output = Self;

    #[inline]
    fn sub(self, length: Millis) -> Self {
        Self(self.0.saturating_sub(length))
    }
}

impl Sub for Timestamp {
    type Output = Millis;

    #[inline]
    fn sub(self, earlier: Self) -> Millis {
        self.0.saturating_sub(earlier.0)
    }
}

/// It has a fraction only where the time has one.
impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.to_jiff(), formatter)
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// Reads RFC 3339 only. `sigtag_formats::time` reads what people write.
impl std::str::FromStr for Timestamp {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<jiff::Timestamp>().map(Self::from)
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_i64(self.0) }
    }
}

/// Takes either form, so it needs a format that describes itself: JSON, YAML or MessagePack, but not postcard.
impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TimestampVisitor)
    }
}

struct TimestampVisitor;

impl de::Visitor<'_> for TimestampVisitor {
    type Value = Timestamp;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a time such as 2026-05-21T10:00:00Z")
    }

    fn visit_i64<E: de::Error>(self, millis: i64) -> Result<Timestamp, E> {
        Ok(Timestamp(millis))
    }

    fn visit_u64<E: de::Error>(self, millis: u64) -> Result<Timestamp, E> {
        millis.try_into().map(Timestamp).map_err(E::custom)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Timestamp, E> {
        text.parse().map_err(E::custom)
    }
}

/// Both ends are inside it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub start: Timestamp,
    pub end: Timestamp,
}

impl Window {
    /// The years 1970 to 9000, which can all be printed. A time outside them is a mistake.
    pub const PLAUSIBLE: Self = Self::new(Timestamp::EPOCH, Timestamp(221_845_392_000_000));
    /// Telemetry dated in 1970 has a time that was never set, or is in the wrong unit.
    pub const PLAUSIBLE_FOR_DATA: Self = Self::new(Timestamp(365 * DAY), Self::PLAUSIBLE.end);

    pub const fn new(start: Timestamp, end: Timestamp) -> Self {
        Self { start, end }
    }

    pub const fn at(at: Timestamp) -> Self {
        Self { start: at, end: at }
    }

    pub fn length(self) -> Millis {
        self.end - self.start
    }

    #[inline]
    pub fn holds(self, at: Timestamp) -> bool {
        self.start <= at && at <= self.end
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }

    /// The shortest window that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    /// The part that both hold. If they do not overlap, it ends before it starts.
    pub fn intersection(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }

    /// The window with its start moved back by `lead`.
    pub fn with_lead(self, lead: Millis) -> Self {
        Self { start: self.start - lead, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::{MINUTE, Timestamp};

    #[test]
    fn times_order_by_instant_and_not_by_their_text() {
        let [whole, fraction] =
            ["2026-05-21T10:00:00Z", "2026-05-21T10:00:00.5Z"].map(|text| text.parse::<Timestamp>());
        assert!(whole.unwrap() < fraction.unwrap());
    }

    #[test]
    fn a_step_holds_its_own_end() {
        let end = Timestamp::from_millis(10 * MINUTE);
        assert_eq!([end - 1, end, end + 1].map(|at| at.step_end(MINUTE)), [end, end, end + MINUTE]);
        assert_eq!((Timestamp::MAX + 1, Timestamp::MIN - Timestamp::MAX), (Timestamp::MAX, i64::MIN));
    }
}
