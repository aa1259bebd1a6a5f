//! A slow query's measurements, by name.

use std::ops::Range;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A small map in the order of insertion. Its names share one string, because a cluster keeps thousands of such maps
/// and every signal searches each of them at every step.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Numbers {
    names: String,
    entries: Vec<(Range<u32>, f64)>,
}

impl Numbers {
    fn name(&self, place: &Range<u32>) -> &str {
        &self.names[place.start as usize..place.end as usize]
    }

    #[inline]
    fn position(&self, name: &str) -> Option<usize> {
        self.entries.iter().position(|(place, _)| place.len() == name.len() && self.name(place) == name)
    }

    #[inline]
    pub fn get(&self, name: &str) -> Option<&f64> {
        self.position(name).map(|position| &self.entries[position].1)
    }

    pub fn insert(&mut self, name: &str, value: f64) {
        if let Some(position) = self.position(name) {
            return self.entries[position].1 = value;
        }
        if self.is_empty() {
            // Room for a usual entry.
            self.names.reserve(224);
            self.entries.reserve(16);
        }
        let start = self.names.len() as u32;
        self.names.push_str(name);
        self.entries.push((start..self.names.len() as u32, value));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.entries.iter().map(|(place, value)| (self.name(place), *value))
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
