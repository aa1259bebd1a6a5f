//! A limit or a floor as an operator writes it: a number in the signal's own unit, or a percentage.

use std::fmt;

use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Amount {
    /// `99%` is 0.99.
    pub value: f64,
    pub is_percentage: bool,
}

/// It is stored as its value alone, since how it was written matters only until it is checked.
impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.value)
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.is_human_readable() {
            true => deserializer.deserialize_any(AmountVisitor),
            false => deserializer.deserialize_f64(AmountVisitor),
        }
    }
}

struct AmountVisitor;

impl Visitor<'_> for AmountVisitor {
    type Value = Amount;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a percentage such as 99%, or a plain number in seconds or bytes, such as 0.03 for 30 ms")
    }

    fn visit_f64<E>(self, value: f64) -> Result<Amount, E> {
        Ok(Amount { value, is_percentage: false })
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Amount, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Amount, E> {
        self.visit_f64(value as f64)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Amount, E> {
        let percentage = text.strip_suffix('%');
        let number = match percentage {
            // Moving the point rounds once, so that `0.7%` is exactly what `0.007` is.
            Some(number) => format!("{}e-2", number.trim_end()),
            None => text.to_owned(),
        };
        let value = number.parse().map_err(|_| E::custom(format_args!("write {}", &self as &dyn de::Expected)))?;
        Ok(Amount { value, is_percentage: percentage.is_some() })
    }
}
