//! Stores a field as postcard, which takes far less time and space for long arrays of numbers.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

pub fn serialize<S: Serializer>(value: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(&postcard::to_stdvec(value).map_err(ser::Error::custom)?)
}

pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    postcard::from_bytes(Deserialize::deserialize(deserializer)?).map_err(de::Error::custom)
}
