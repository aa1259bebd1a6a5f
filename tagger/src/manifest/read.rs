//! Reads manifest files entry by entry, so that one mistake does not hide the next.

use std::collections::{BTreeMap, HashMap};

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::Spanned;

use super::spec;

/// A mistake in a manifest file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("{file}:{line}: {message}")]
pub struct Problem {
    pub file: String,
    pub line: usize,
    pub message: String,
}

/// Where an entry begins.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place<'a> {
    file: &'a str,
    text: &'a str,
    line: usize,
}

impl Place<'_> {
    /// A problem on the entry's first line that holds `word`.
    pub fn problem(&self, word: &str, message: String) -> Problem {
        let is_name = |letter: char| letter.is_alphanumeric() || "_*".contains(letter);
        let indent = |line: &str| line.len() - line.trim_start().len();
        let mut lines = self.text.lines().skip(self.line.saturating_sub(1));
        let first = lines.next().unwrap_or_default();
        let body = lines.take_while(|line| line.trim().is_empty() || indent(line) > indent(first));
        let holds_word = |line: &str| !word.is_empty() && line.split(|letter| !is_name(letter)).any(|own| own == word);
        let offset = std::iter::once(first).chain(body).position(holds_word).unwrap_or(0);
        Problem { file: self.file.into(), line: self.line + offset, message }
    }
}

/// The entries of one section by name. One that could not be read is `None`: its name still counts as defined.
pub(super) type Section<'a, T> = BTreeMap<String, (Place<'a>, Option<T>)>;

#[derive(Default)]
pub(super) struct Draft<'a> {
    pub patterns: Section<'a, spec::Pattern>,
    pub signals: Section<'a, spec::Signal>,
    pub tags: Section<'a, spec::Tag>,
    pub classes: Section<'a, spec::Class>,
    pub drill_downs: Section<'a, spec::DrillDown>,
    pub specialists: Section<'a, spec::Specialist>,
    pub guards: Section<'a, spec::Guard>,
}

const SECTIONS: [&str; 7] = ["patterns", "signals", "tags", "classes", "drill_downs", "specialists", "guards"];

type Entries = HashMap<Spanned<String>, Value>;

impl<'a> Draft<'a> {
    /// Adds a file. An entry replaces an earlier file's entry of the same name.
    pub fn read(&mut self, file: &'a str, text: &'a str, problems: &mut Vec<Problem>) {
        let place = |line: u64| Place { file, text, line: line as usize };
        let sections = match serde_saphyr::from_str::<Option<HashMap<Spanned<String>, Option<Entries>>>>(text) {
            Ok(sections) => sections.unwrap_or_default(),
            Err(error) => {
                let line = error.location().map_or(1, |location| location.line());
                let expected = "a manifest maps each section to its entries by name";
                return problems.push(place(line).problem("", format!("{}; {expected}", error.without_snippet())));
            }
        };
        for (section, entries) in sections {
            if !SECTIONS.contains(&section.value.as_str()) {
                let message =
                    format!("there is no section `{}`{}", section.value, suggestion(&section.value, SECTIONS));
                problems.push(place(section.referenced.line()).problem("", message));
            }
            for (name, value) in entries.unwrap_or_default() {
                let entry = (name.value, place(name.referenced.line()), value);
                match section.value.as_str() {
                    "patterns" => add(&mut self.patterns, entry, problems),
                    "signals" => add(&mut self.signals, entry, problems),
                    "tags" => add(&mut self.tags, entry, problems),
                    "classes" => add(&mut self.classes, entry, problems),
                    "drill_downs" => add(&mut self.drill_downs, entry, problems),
                    "specialists" => add(&mut self.specialists, entry, problems),
                    "guards" => add(&mut self.guards, entry, problems),
                    _ => {}
                }
            }
        }
    }
}

fn add<'a, T: DeserializeOwned>(
    section: &mut Section<'a, T>,
    (name, place, mut value): (String, Place<'a>, Value),
    problems: &mut Vec<Problem>,
) {
    let mut misspelt = false;
    let entry = loop {
        let error = match T::deserialize(&value) {
            Ok(entry) => break Some(entry),
            Err(error) => error.to_string(),
        };
        // serde quotes the offending word first, then the ones that it would accept.
        let mut quoted = error.split('`').skip(1).step_by(2);
        let word = quoted.next().unwrap_or_default();
        // A field that is missing after a misspelt one is the same mistake.
        if !(misspelt && error.starts_with("missing field")) {
            problems.push(place.problem(word, format!("{name}: {error}{}", suggestion(word, quoted.clone()))));
        }
        // With this mistake out of the way, the next attempt finds the entry's next one.
        let is_mended = match quoted.next() {
            Some(accepted) if error.starts_with("unknown variant") => replace_word(&mut value, word, accepted),
            _ => error.starts_with("unknown field") && remove_key(&mut value, word),
        };
        if !is_mended {
            break None;
        }
        misspelt |= error.starts_with("unknown field");
    };
    section.insert(name, (place, entry));
}

fn replace_word(value: &mut Value, wrong: &str, accepted: &str) -> bool {
    match value {
        Value::String(word) if word == wrong => {
            *word = accepted.into();
            true
        }
        Value::Object(fields) => fields.values_mut().any(|inner| replace_word(inner, wrong, accepted)),
        Value::Array(items) => items.iter_mut().any(|inner| replace_word(inner, wrong, accepted)),
        _ => false,
    }
}

fn remove_key(value: &mut Value, key: &str) -> bool {
    match value {
        Value::Object(fields) => {
            fields.shift_remove(key).is_some() || fields.values_mut().any(|inner| remove_key(inner, key))
        }
        Value::Array(items) => items.iter_mut().any(|inner| remove_key(inner, key)),
        _ => false,
    }
}

/// "; did you mean `x`?" for the known name nearest to `wrong`, or nothing when none is near.
pub fn suggestion<S: AsRef<str>>(wrong: &str, known: impl IntoIterator<Item = S>) -> String {
    let scored = known.into_iter().map(|name| (strsim::normalized_damerau_levenshtein(wrong, name.as_ref()), name));
    let nearest = scored.filter(|(likeness, _)| *likeness >= 0.5).max_by(|left, right| left.0.total_cmp(&right.0));
    nearest.map(|(_, name)| format!("; did you mean `{}`?", name.as_ref())).unwrap_or_default()
}
