//! Brings a document into the form that its JSON Schema gives, so that serde can read it.
//!
//! Serde alone stops at the first mistake and knows one spelling of each name. An agent needs every mistake at once,
//! each with its place, and spells names in any case.

use itertools::Itertools;
use serde_json::{Map, Value};
use sigtag_proto::suggestion;

use super::verdict::{Failure, Rule, quoted};

/// Other names for a field, in whichever object has it.
const ALIASES: [(&str, &[&str]); 9] = [
    ("cluster", &["cluster_id"]),
    ("time_window", &["window"]),
    ("start", &["from"]),
    ("end", &["to"]),
    ("selected_diagnosis_skills", &["selected_skills", "skills"]),
    ("supporting_evidence", &["evidence"]),
    ("evidence_ref", &["ref"]),
    ("note", &["notes", "summary"]),
    ("notes", &["summary"]),
];

/// What was found on the way through a document.
#[derive(Default)]
pub(super) struct Conformer {
    pub mistakes: Vec<Failure>,
    /// The text of each field that the schema lacks, with its place.
    pub unknown: Vec<(String, String)>,
    /// The same for each field to which the schema gives no type.
    pub prose: Vec<(String, String)>,
}

impl Conformer {
    /// `None` if the value is absent or cannot be used. Mistakes in a plain text are reported at `owner`.
    pub fn conform(&mut self, schema: &Value, value: &Value, place: &str, owner: &str) -> Option<Value> {
        if value.is_null() {
            None
        } else if schema.get("properties").is_some() {
            self.object(schema, value, place).map(Value::Object)
        } else if schema.get("items").is_some() {
            Some(self.list(schema, value, place).into())
        } else if schema.get("type").is_some() {
            // A report gives a cluster as an object with an id, and a specialist as one with a name.
            self.text(value.get("id").or(value.get("name")).unwrap_or(value), owner).map(Value::String)
        } else {
            let text = prose(value);
            self.prose.push((place.into(), text.clone()));
            Some(text.into())
        }
    }

    /// Where the schema allows a text for an object, the text stands for its first field.
    fn object(&mut self, schema: &Value, value: &Value, place: &str) -> Option<Map<String, Value>> {
        let properties = schema["properties"].as_object()?;
        let takes_text = schema["type"].as_array().is_some_and(|types| types.contains(&"string".into()));
        let fields = match value {
            Value::Object(fields) => self.respell(schema, fields, place),
            Value::String(_) if takes_text => Map::from_iter([(properties.keys().next()?.clone(), value.clone())]),
            _ => {
                self.mistake(
                    place,
                    format!("it must be an object, with fields among: {}", properties.keys().join(", ")),
                );
                return None;
            }
        };
        let mut conformed = Map::new();
        for (name, schema) in properties {
            let (path, value) = (path(place, name), fields.get(name).unwrap_or(&Value::Null));
            if let Some(value) = self.conform(schema, value, &path, if place.is_empty() { &path } else { place }) {
                conformed.insert(name.clone(), value);
            }
        }
        let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let Some(lacking) = required.find(|name| !conformed.contains_key(*name)) else { return Some(conformed) };
        if !fields.is_empty() {
            self.mistake(place, format!("it needs a `{lacking}`"));
        }
        None
    }

    /// An object's fields under the schema's names, whatever their letter case and separators.
    fn respell(&mut self, schema: &Value, fields: &Map<String, Value>, place: &str) -> Map<String, Value> {
        let known = || schema["properties"].as_object().into_iter().flat_map(Map::keys);
        let mut respelt = Map::new();
        for (key, value) in fields {
            let shown = format!("{key:.60}");
            let path = path(place, &shown);
            if let Some(name) = known().find(|name| spells(key, name)) {
                if respelt.insert(name.clone(), value.clone()).is_some_and(|earlier| earlier != *value) {
                    self.mistake(&path, format!("it gives `{name}` a second, different value; keep one"));
                }
            } else if schema["additionalProperties"] == false {
                let near = suggestion(&shown, known());
                let advice = if near.is_empty() { format!("; the fields are: {}", known().join(", ")) } else { near };
                self.mistake(&path, format!("there is no such field, so it could not be checked{advice}"));
                self.unknown.push((path, prose(value)));
            }
        }
        respelt
    }

    /// One item may stand without a list.
    fn list(&mut self, schema: &Value, value: &Value, place: &str) -> Vec<Value> {
        let Value::Array(items) = value else {
            return Vec::from_iter(self.conform(&schema["items"], value, place, place));
        };
        let most = schema["maxItems"].as_u64().map_or(usize::MAX, |most| most as usize);
        let conformed = items.iter().take(most).enumerate().filter_map(|(index, item)| {
            let place = format!("{place}[{index}]");
            self.conform(&schema["items"], item, &place, &place)
        });
        let conformed = conformed.collect();
        if items.len() > most {
            self.mistake(place, format!("it has over {most} items: cite only what the conclusion rests on"));
        }
        conformed
    }

    fn text(&mut self, value: &Value, place: &str) -> Option<String> {
        match value {
            Value::String(text) if !text.trim().is_empty() => return Some(text.trim().into()),
            Value::Number(number) => return Some(number.to_string()),
            Value::String(_) | Value::Null => {}
            other => self.mistake(place, format!("{} must be plain text", quoted(&other.to_string()))),
        }
        None
    }

    fn mistake(&mut self, place: &str, message: String) {
        self.mistakes.push(Failure::new(Rule::Format, place, message));
    }
}

fn spells(key: &str, name: &str) -> bool {
    let bare = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
    let aliases = ALIASES.iter().filter(|(field, _)| *field == name).flat_map(|(_, aliases)| *aliases);
    aliases.chain([&name]).any(|spelling| bare(spelling) == bare(key))
}

fn path(place: &str, field: &str) -> String {
    if place.is_empty() { field.into() } else { format!("{place}.{field}") }
}

/// All text in `value`, each piece a sentence of its own. YAML makes a key of whatever precedes a colon, so keys count.
fn prose(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Array(items) => items.iter().map(prose).join("; "),
        Value::Object(fields) => fields.iter().map(|(key, inner)| format!("{key}: {}", prose(inner))).join("; "),
        _ => String::new(),
    }
}
