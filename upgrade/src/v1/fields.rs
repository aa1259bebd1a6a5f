//! Edits MessagePack as a tree, so that what did not change needs no frozen type.

use rmpv::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub fn decode<T: DeserializeOwned>(value: &Value) -> Result<T> {
    Ok(rmp_serde::from_slice(&rmp_serde::to_vec(value)?)?)
}

pub fn encode(value: &impl Serialize) -> Result<Value> {
    Ok(rmpv::decode::read_value(&mut &rmp_serde::to_vec_named(value)?[..])?)
}

/// The calls on a struct, a list or a map. Each fails if the value has another shape.
pub trait Fields {
    fn entries(&mut self) -> Result<&mut Vec<(Value, Value)>>;

    fn items(&mut self) -> Result<&mut Vec<Value>>;

    fn field(&mut self, name: &str) -> Result<&mut Value> {
        let entry = self.entries()?.iter_mut().find(|(key, _)| key.as_str() == Some(name));
        Ok(&mut entry.ok_or_else(|| format!("missing field `{name}`"))?.1)
    }

    /// Leaves nil under the name. The present types ignore the fields that they do not know.
    fn take(&mut self, name: &str) -> Result<Value> {
        Ok(std::mem::replace(self.field(name)?, Value::Nil))
    }

    fn add(&mut self, name: &str, value: Value) -> Result<()> {
        self.entries()?.push((name.into(), value));
        Ok(())
    }

    fn rename(&mut self, old: &str, new: &str) -> Result<()> {
        let value = self.take(old)?;
        self.add(new, value)
    }
}

impl Fields for Value {
    fn entries(&mut self) -> Result<&mut Vec<(Value, Value)>> {
        if let Self::Map(entries) = self { Ok(entries) } else { Err("expected a map".into()) }
    }

    fn items(&mut self) -> Result<&mut Vec<Value>> {
        if let Self::Array(items) = self { Ok(items) } else { Err("expected a list".into()) }
    }
}
