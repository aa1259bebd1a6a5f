//! The names that a catalogue gives to its components and kinds of record.

/// Up to 15 lower-case letters, digits and underscores. Every series and record carries such names, so they are
/// held inline: copying and comparing one costs as little as it does for an integer. Shorter names sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    length: u8,
    bytes: [u8; 15],
}

impl Name {
    /// What a name may be, for error messages.
    pub const RULE: &str = "1 to 15 lower-case letters, digits and underscores";

    pub const fn new(text: &str) -> Option<Self> {
        let (text, mut bytes) = (text.as_bytes(), [0; 15]);
        if text.is_empty() || text.len() > bytes.len() {
            return None;
        }
        let mut position = 0;
        while position < text.len() {
            if !matches!(text[position], b'a'..=b'z' | b'0'..=b'9' | b'_') {
                return None;
            }
            bytes[position] = text[position];
            position += 1;
        }
        Some(Self { length: text.len() as u8, bytes })
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..usize::from(self.length)]).expect("a name is ASCII")
    }
}

/// Makes a type with `as_str` and `parse` print, serialise and deserialise as its word.
macro_rules! spelt_as_word {
    ($type:ident, $what:literal) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }

        impl std::fmt::Debug for $type {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let word = smol_str::SmolStr::deserialize(deserializer)?;
                let mistake = || format!("`{word}` is no {}: a name has {}", $what, $crate::Name::RULE);
                Self::parse(&word).ok_or_else(|| serde::de::Error::custom(mistake()))
            }
        }
    };
}
pub(crate) use spelt_as_word;
