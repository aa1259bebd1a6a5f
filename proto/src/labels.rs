//! The labels of a metric series, and the id that they hash to.

use serde::{Deserialize, Serialize};

/// The label that holds a series' metric name.
pub const NAME_LABEL: &str = "__name__";

/// Marks a series whose samples are increments, as OTLP deltas are. The engine keeps their running total, because
/// only it sees every sample of the series, once and in order.
pub const DELTA_LABEL: &str = "__delta__";

/// Labels in canonical form: sorted by name, one value per name, no empty value.
///
/// They are packed into one string because a fleet keeps hundreds of thousands of them.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Labels(Box<str>);

const SEPARATOR: char = '\0';

/// A hash of a series' canonical labels. Every router gives a series the same id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SeriesId(#[serde(with = "postcard::fixint::le")] pub u64);

impl Labels {
    /// Of two pairs with one name the later wins. An empty value removes the label, as in Prometheus.
    pub fn new<N: AsRef<str>, V: AsRef<str>>(pairs: impl IntoIterator<Item = (N, V)>) -> Self {
        let mut pairs: Vec<(N, V)> = pairs.into_iter().collect();
        pairs.reverse();
        pairs.sort_by(|left, right| left.0.as_ref().cmp(right.0.as_ref()));
        pairs.dedup_by(|left, right| left.0.as_ref() == right.0.as_ref());
        let texts = || {
            let present = pairs.iter().filter(|(_, value)| !value.as_ref().is_empty());
            present.flat_map(|(name, value)| [name.as_ref(), value.as_ref()])
        };
        let mut packed = String::with_capacity(texts().map(|text| text.len() + 1).sum());
        for text in texts() {
            match memchr::memchr(SEPARATOR as u8, text.as_bytes()) {
                None => packed.push_str(text),
                Some(_) => packed.extend(text.split(SEPARATOR)),
            }
            packed.push(SEPARATOR);
        }
        Self(packed.into())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        let mut rest = &*self.0;
        let mut next = move || {
            let (text, after) = rest.split_at(memchr::memchr(SEPARATOR as u8, rest.as_bytes())?);
            rest = &after[1..];
            Some(text)
        };
        std::iter::from_fn(move || Some((next()?, next()?)))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(candidate, _)| *candidate == name).map(|(_, value)| value)
    }

    /// The metric name, or an empty string.
    pub fn metric(&self) -> &str {
        self.get(NAME_LABEL).unwrap_or_default()
    }

    /// The bytes that all names and values take.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn id(&self) -> SeriesId {
        SeriesId(xxhash_rust::xxh3::xxh3_64(self.0.as_bytes()))
    }
}

impl std::fmt::Debug for Labels {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::Labels;

    #[test]
    fn order_repeats_and_empty_values_do_not_change_a_series() {
        let plain = Labels::new([("a", "1"), ("b", "2")]);
        let untidy = Labels::new([("b", "0"), ("c", "3"), ("a", "1"), ("b", "2"), ("c", "")]);
        assert_eq!(plain.id(), untidy.id());
        assert_eq!(untidy.iter().collect::<Vec<_>>(), [("a", "1"), ("b", "2")]);
    }
}
