//! A record's measurements.

use std::fmt;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Room for a usual name.
const NAME_BYTES: usize = 16;
/// A damaged length must not reserve memory.
const MOST_RESERVED: usize = 128;

/// Measurements by name, in the order in which they were added.
///
/// There are few, so a search is a scan. The names lie apart, in one string: a scan compares lengths, and seldom has to
/// read a name. It is serialised as a list of pairs.
#[derive(Clone, Default, PartialEq)]
pub struct Numbers {
    entries: Vec<Entry>,
    names: String,
}

#[derive(Clone, Copy, PartialEq)]
struct Entry {
    start: u32,
    length: u32,
    value: f64,
}

impl Entry {
    #[inline]
    fn name(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.length as usize
    }
}

impl Numbers {
    pub fn with_capacity(count: usize) -> Self {
        Self { entries: Vec::with_capacity(count), names: String::with_capacity(count * NAME_BYTES) }
    }

    #[inline]
    fn position(&self, name: &str) -> Option<usize> {
        let is_it = |entry: &Entry| &self.names.as_bytes()[entry.name()] == name.as_bytes();
        self.entries.iter().position(|entry| entry.length as usize == name.len() && is_it(entry))
    }

    #[inline]
    pub fn get(&self, name: &str) -> Option<f64> {
        self.position(name).map(|position| self.entries[position].value)
    }

    /// The number of this name, which is added as zero if it is absent.
    #[inline]
    pub fn entry(&mut self, name: &str) -> &mut f64 {
        let position = self.position(name).unwrap_or_else(|| {
            self.push(name, 0.0);
            self.entries.len() - 1
        });
        &mut self.entries[position].value
    }

    #[inline]
    pub fn insert(&mut self, name: &str, value: f64) {
        *self.entry(name) = value;
    }

    /// Adds a number that it does not have yet, without a search.
    #[inline]
    pub fn push(&mut self, name: &str, value: f64) {
        self.entries.push(Entry { start: self.names.len() as u32, length: name.len() as u32, value });
        self.names.push_str(name);
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        if !self.iter().all(|(name, _)| keep(name)) {
            *self = self.iter().filter(|(name, _)| keep(name)).collect();
        }
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, f64)> {
        self.entries.iter().map(|entry| (&self.names[entry.name()], entry.value))
    }
}

impl<N: AsRef<str>> FromIterator<(N, f64)> for Numbers {
    fn from_iter<I: IntoIterator<Item = (N, f64)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter();
        let mut numbers = Self::with_capacity(pairs.size_hint().0);
        pairs.for_each(|(name, value)| numbers.insert(name.as_ref(), value));
        numbers
    }
}

impl fmt::Debug for Numbers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for Numbers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Numbers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Pairs)
    }
}

struct Pairs;

/// Borrowed from the input where its format allows.
#[derive(Deserialize)]
#[serde(transparent)]
struct Name<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

impl<'de> Visitor<'de> for Pairs {
    type Value = Numbers;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list of names with numbers")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut pairs: A) -> Result<Numbers, A::Error> {
        let mut numbers = Numbers::with_capacity(pairs.size_hint().unwrap_or(0).min(MOST_RESERVED));
        while let Some((Name(name), value)) = pairs.next_element()? {
            numbers.push(&name, value);
        }
        Ok(numbers)
    }
}
