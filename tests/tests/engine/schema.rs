//! Generates the report's JSON Schema from its `.proto`, and keeps the published one from drifting.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use sigtag_tests::{assert_generated, repository};

const TIMES: [&str; 6] = ["at", "data_through", "start", "end", "started_at", "ended_at"];
/// Protobuf lets any message be absent. A report leaves out only these.
const MAY_BE_NULL: [&str; 2] = ["incident", "primary"];
/// Field numbers in `descriptor.proto`, which locate a comment.
const MESSAGE: i32 = 4;
const FIELD: i32 = 2;

/// The values of a field whose comment is nothing but a list of words.
fn listed(comment: &str) -> Option<Vec<String>> {
    let list = regex::Regex::new(r" \(.*?\)|^Each is |\.$").unwrap().replace_all(comment, "").replace(" or ", ", ");
    let words: Vec<_> = list.split(", ").map(String::from).collect();
    let is_word = |word: &String| word.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '_'));
    (words.len() > 1 && words.iter().all(is_word)).then_some(words)
}

fn generate() -> Value {
    let file = protox::compile(["sigtag/v1/report.proto"], [repository().join("proto/schema")]).unwrap().file.remove(0);
    let locations = &file.source_code_info.as_ref().unwrap().location;
    let comments: BTreeMap<_, _> = locations
        .iter()
        .map(|location| (&location.path[..], Vec::from_iter(location.leading_comments().split_whitespace()).join(" ")))
        .collect();
    let comment = |path: &[i32]| comments.get(path).map_or("", String::as_str);
    // A field that lists no values has those of a tag's field of the same name.
    let (tag, of_tag) = (0..).zip(&file.message_type).find(|(_, message)| message.name() == "SignalTag").unwrap();
    let as_in_a_tag = |name: &str| {
        listed(comment(&[MESSAGE, tag, FIELD, (0..).zip(&of_tag.field).find(|(_, field)| field.name() == name)?.0]))
    };

    let mut messages = Map::new();
    for (number, message) in (0..).zip(&file.message_type) {
        let (about, mut properties) = (comment(&[MESSAGE, number]), Map::new());
        let mut further = None;
        for (position, field) in (0..).zip(&message.field) {
            let (name, note) = (field.name(), comment(&[MESSAGE, number, FIELD, position]));
            let values = listed(note).or_else(|| listed(about)).or_else(|| as_in_a_tag(name));
            // In JSON, a map's entries stand beside the message's other fields.
            if message.nested_type.iter().any(|entry| field.type_name().ends_with(entry.name())) {
                further = Some(json!({ "enum": values, "description": note }));
                continue;
            }
            let mut schema = match (field.r#type().as_str_name(), values, note.split('"').nth(1)) {
                ("TYPE_MESSAGE", ..) => json!({ "$ref": field.type_name().replace(".sigtag.v1.", "#/$defs/") }),
                ("TYPE_STRING", Some(values), _) => json!({ "enum": values }),
                ("TYPE_STRING", _, Some(only)) if note.starts_with("Always") => json!({ "const": only }),
                ("TYPE_STRING", ..) if TIMES.contains(&name) => {
                    json!({ "type": "string", "format": "date-time", "pattern": r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$" })
                }
                ("TYPE_STRING", ..) => json!({ "type": "string" }),
                ("TYPE_UINT32" | "TYPE_UINT64", ..) => json!({ "type": "integer", "minimum": 0 }),
                ("TYPE_DOUBLE", ..) => json!({ "type": "number" }),
                ("TYPE_BOOL", ..) => json!({ "type": "boolean" }),
                (other, ..) => panic!("say here how {other} is written in JSON"),
            };
            if field.label().as_str_name() == "LABEL_REPEATED" {
                schema = json!({ "type": "array", "items": schema });
            } else if field.proto3_optional() || MAY_BE_NULL.contains(&name) {
                schema = json!({ "anyOf": [schema, { "type": "null" }] });
            }
            if !note.is_empty() && schema["enum"] != json!(Vec::from_iter(note.split(", "))) {
                schema["description"] = note.into();
            }
            properties.insert(name.into(), schema);
        }
        let mut schema =
            json!({ "type": "object", "required": Vec::from_iter(properties.keys()), "properties": properties });
        if let Some(further) = further {
            schema["additionalProperties"] = further;
        }
        if !about.is_empty() {
            schema["description"] = about.into();
        }
        messages.insert(message.name().into(), schema);
    }
    let mut schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$comment": "Generated from proto/schema/sigtag/v1/report.proto. Later versions may add properties.",
        "title": "sigtag.v1 report",
    });
    schema.as_object_mut().unwrap().extend(messages.shift_remove("Report").unwrap().as_object().unwrap().clone());
    schema["$defs"] = messages.into();
    schema
}

#[test]
fn the_published_schema_is_the_one_that_the_proto_gives() {
    assert_generated("proto/schema/report.schema.json", &format!("{:#}\n", generate()));
}

/// Whether the published schema accepts this JSON. Times are not checked against their pattern.
pub fn is_valid_report(json: &str) -> bool {
    let schema = serde_json::from_str(sigtag_proto::wire::JSON_SCHEMA).unwrap();
    fits(&serde_json::from_str(json).unwrap(), &schema, &schema)
}

fn fits(value: &Value, schema: &Value, root: &Value) -> bool {
    schema.as_object().unwrap().iter().all(|(keyword, rule)| {
        let mut choices = rule.as_array().into_iter().flatten();
        let mut members = value.as_object().into_iter().flatten();
        match keyword.as_str() {
            "$ref" => fits(value, root.pointer(&rule.as_str().unwrap()[1..]).unwrap(), root),
            "const" => value == rule,
            "enum" => choices.any(|choice| choice == value),
            "anyOf" => choices.any(|choice| fits(value, choice, root)),
            "required" => choices.all(|name| value.get(name.as_str().unwrap()).is_some()),
            "items" => value.as_array().into_iter().flatten().all(|item| fits(item, rule, root)),
            "properties" => members.all(|(name, member)| {
                rule.get(name).or(schema.get("additionalProperties")).is_none_or(|rule| fits(member, rule, root))
            }),
            "type" => match value {
                Value::Null => rule == "null",
                Value::Bool(_) => rule == "boolean",
                Value::Number(number) => rule == "number" || (rule == "integer" && number.is_u64()),
                Value::String(_) => rule == "string",
                Value::Array(_) => rule == "array",
                Value::Object(_) => rule == "object",
            },
            _ => true,
        }
    })
}
