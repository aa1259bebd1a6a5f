//! Finds the JSON or YAML object in a file as a person or a model saved it.

use serde_json::Value;

pub const MAX_CONCLUSION_BYTES: usize = 256 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("the conclusion is over {} KiB: cite evidence instead of copying it", MAX_CONCLUSION_BYTES / 1024)]
    TooLarge,
    #[error("the conclusion is not UTF-8: save it as that")]
    Encoding,
    #[error("the conclusion is not valid {0}: {1}")]
    Syntax(&'static str, String),
    #[error("the conclusion is no JSON or YAML object with fields such as `cluster` and `root_cause`")]
    NoObject,
    #[error("{0} code fences hold an object: keep only the conclusion")]
    Several(usize),
}

/// The object, and the text around its code fence if it has one.
pub(super) fn read(text: &str) -> Result<(Value, String), ReadError> {
    if text.len() > MAX_CONCLUSION_BYTES {
        return Err(ReadError::TooLarge);
    }
    let text = text.trim_start_matches('\u{feff}');
    // Inside JSON or YAML a fence is escaped or indented, so one at the margin is Markdown's.
    let mut parts = vec![String::new()];
    for line in text.lines() {
        match parts.last_mut() {
            Some(part) if !line.starts_with("```") && !line.starts_with("~~~") => part.extend([line, "\n"]),
            _ => parts.push(String::new()),
        }
    }
    if parts.len() == 1 {
        return Ok((object(text)?, String::new()));
    }
    let fenced = parts.iter().enumerate().skip(1).step_by(2).map(|(index, part)| (index, object(part)));
    let (mut objects, mut errors): (Vec<_>, Vec<_>) = fenced.partition(|(_, outcome)| outcome.is_ok());
    if objects.len() > 1 {
        return Err(ReadError::Several(objects.len()));
    }
    errors.sort_by_key(|(index, _)| parts[*index].len());
    let (index, outcome) = objects.pop().or(errors.pop()).ok_or(ReadError::NoObject)?;
    parts.remove(index);
    Ok((outcome?, parts.concat()))
}

fn object(text: &str) -> Result<Value, ReadError> {
    let value = if text.trim_start().starts_with('{') {
        let json = serde_json::from_str(text).map_err(|error| ReadError::Syntax("JSON", error.to_string()));
        json.or_else(|error| serde_saphyr::from_str(text).map_err(|_| error))?
    } else {
        let yaml = serde_saphyr::from_str::<Option<Value>>(text);
        yaml.map_err(|error| ReadError::Syntax("YAML", error.without_snippet().to_string()))?.unwrap_or_default()
    };
    if value.is_object() { Ok(value) } else { Err(ReadError::NoObject) }
}
