//! A slow query's measurements, by name.

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

/// A small map in the order of insertion. A cluster keeps thousands of such maps, and every signal searches each of
/// them at every step, so its names share one string and are found by their hashes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Numbers {
    names: String,
    entries: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq)]
struct Entry {
    hash: u64,
    /// Where its name ends, and the next begins.
    end: usize,
    value: f64,
}

impl Numbers {
    #[inline]
    pub fn get(&self, name: &str) -> Option<&f64> {
        let hash = xxh3_64(name.as_bytes());
        self.entries.iter().find(|entry| entry.hash == hash).map(|entry| &entry.value)
    }

    pub fn insert(&mut self, name: &str, value: f64) {
        let hash = xxh3_64(name.as_bytes());
        if let Some(entry) = self.entries.iter_mut().find(|entry| entry.hash == hash) {
            return entry.value = value;
        }
        if self.is_empty() {
            // Room for a usual slow query.
            self.names.reserve(160);
            self.entries.reserve(12);
        }
        self.names.push_str(name);
        self.entries.push(Entry { hash, end: self.names.len(), value });
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        let mut start = 0;
        self.entries
            .iter()
            .map(move |entry| (&self.names[std::mem::replace(&mut start, entry.end)..entry.end], entry.value))
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

impl<N: AsRef<str>> FromIterator<(N, f64)> for Numbers {
    fn from_iter<I: IntoIterator<Item = (N, f64)>>(pairs: I) -> Self {
        let mut numbers = Self::default();
        pairs.into_iter().for_each(|(name, value)| numbers.insert(name.as_ref(), value));
        numbers
    }
}

impl Serialize for Numbers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Numbers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Numbers {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a map of names to numbers")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, value)) = map.next_entry()? {
            self.insert(name, value);
        }
        Ok(self)
    }
}
