//! Matches log lines against the manifest's patterns.

use std::borrow::Cow;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use sigtag_formats::log_fields::LogFields;
use sigtag_formats::redact::Vocabulary;
use sigtag_formats::spelling;
use sigtag_proto::{Component, Level, LogLine, Record, SmolStr, Source, VALUE};
use xxhash_rust::xxh3::xxh3_64;

use crate::manifest::{Manifest, spec};

pub(super) struct Patterns {
    patterns: Vec<Pattern>,
    needles: AhoCorasick,
    /// The pattern of each needle.
    owners: Vec<usize>,
    /// The patterns that go by level alone.
    by_level: Vec<usize>,
    vocabulary: Arc<Vocabulary>,
    /// Hashes of recent messages that hold no needle. Most lines repeat one, and hashing is far quicker than searching.
    routine: Vec<u64>,
}

struct Pattern {
    name: SmolStr,
    spec: spec::Pattern,
    also: Option<AhoCorasick>,
}

/// Only the start of a message is searched: a config dump or a statement may quote any pattern further on.
const SEARCHED_BYTES: usize = 512;
const ROUTINE_MESSAGES: usize = 4096;

fn searched_part(message: &str) -> &[u8] {
    &message.as_bytes()[..message.len().min(SEARCHED_BYTES)]
}

fn searcher<'a>(needles: impl IntoIterator<Item = &'a String>) -> AhoCorasick {
    let mut builder = AhoCorasick::builder();
    builder.ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA));
    builder.build(needles).expect("manifests are far below the automaton's size limit")
}

impl Patterns {
    pub fn new(manifest: &Manifest) -> Self {
        let specs = || manifest.patterns.values().enumerate();
        let pattern = |(name, spec): (&String, &spec::Pattern)| {
            let also = (!spec.also.is_empty()).then(|| searcher(&spec.also));
            Pattern { name: name.into(), spec: spec.clone(), also }
        };
        Self {
            patterns: manifest.patterns.iter().map(pattern).collect(),
            needles: searcher(specs().flat_map(|(_, spec)| &spec.contains)),
            owners: specs().flat_map(|(index, spec)| spec.contains.iter().map(move |_| index)).collect(),
            by_level: specs().filter(|(_, spec)| spec.contains.is_empty()).map(|(index, _)| index).collect(),
            vocabulary: manifest.vocabulary.clone(),
            routine: vec![0; ROUTINE_MESSAGES],
        }
    }

    /// The redacted record for a line worth keeping, with the component that its pattern implies.
    pub fn read(&mut self, line: &LogLine<'_>, component: Component) -> Option<(Record, Option<Component>)> {
        let is_dropped =
            |pattern: Option<&Pattern>| pattern.map_or(line.level < Level::Error, |found| found.spec.ignore);
        let searched = if self.is_routine(&line.message) { "" } else { &line.message };
        let mut pattern = self.best(searched, line, component);
        if is_dropped(pattern) {
            return None;
        }
        let message = self.vocabulary.message(&line.message);
        // A user's row must not be able to open an incident, so the values that a message quotes do not count.
        if message.had_values && pattern.is_some() {
            pattern = self.best(&self.vocabulary.unmarked(&line.message), line, component);
            if is_dropped(pattern) {
                return None;
            }
        }
        let spec = pattern.map(|pattern| &pattern.spec);
        let value = spec.and_then(|spec| number(line, spec.value.as_ref()?));
        let record = Record {
            name: pattern.map(|pattern| pattern.name.clone()).unwrap_or_default(),
            subject: spec.and_then(|spec| subject(&line.field(spec.subject.as_ref()?)?)).unwrap_or_default(),
            variant: smol_str::format_smolstr!("{:016x}", message.template()),
            level: Some(line.level),
            numbers: value.map(|value| (VALUE, value)).into_iter().collect(),
            excerpt: self.vocabulary.log_line(message, line),
            ..Record::new(Source::Logs)
        };
        Some((record, spec.and_then(|spec| spec.component)))
    }

    /// Whether no pattern could match the message: neither by its text, nor by its level and a second text.
    fn is_routine(&mut self, message: &str) -> bool {
        let hash = xxh3_64(message.as_bytes());
        let slot = &mut self.routine[hash as usize % ROUTINE_MESSAGES];
        let seconds = || self.by_level.iter().filter_map(|&index| self.patterns[index].also.as_ref());
        if *slot != hash && !seconds().chain([&self.needles]).any(|needles| needles.is_match(searched_part(message))) {
            *slot = hash;
        }
        *slot == hash
    }

    /// The most specific pattern that fits: one with a second condition, then the longest text.
    fn best(&self, message: &str, line: &LogLine<'_>, component: Component) -> Option<&Pattern> {
        let searched = searched_part(message);
        let by_text = self.needles.find_overlapping_iter(searched).map(|hit| (self.owners[hit.pattern()], hit.len()));
        let candidates = by_text.chain(self.by_level.iter().map(|&index| (index, 0)));
        let fitting = candidates.map(|(index, length)| (&self.patterns[index], length)).filter(|(pattern, _)| {
            pattern.spec.level.is_none_or(|level| line.level >= level)
                && pattern.spec.component.is_none_or(|wanted| wanted == component || component == Component::Unknown)
                && pattern.also.as_ref().is_none_or(|also| also.is_match(searched) || self.is_in_fields(also, line))
        });
        fitting.max_by_key(|(pattern, length)| (pattern.also.is_some(), *length)).map(|(pattern, _)| pattern)
    }

    /// Statements and the values that errors quote do not count.
    fn is_in_fields(&self, needles: &AhoCorasick, line: &LogLine<'_>) -> bool {
        let holds = |(key, value): (Cow<str>, Cow<str>)| {
            let is_in = |value: &str| needles.is_match(&format!("{key}={value}"));
            !key.to_ascii_lowercase().contains("sql") && is_in(&value) && is_in(&self.vocabulary.unmarked(&value))
        };
        needles.is_match(&*line.fields) && line.each_field().any(holds)
    }
}

fn number(line: &LogLine<'_>, place: &str) -> Option<f64> {
    match line.field(place) {
        Some(value) => spelling::number(&value),
        None => spelling::number(line.message.split_once(place)?.1.split_whitespace().next()?.trim_end_matches(',')),
    }
}

/// Subjects reach notes and summaries, so only what looks like an identifier is one.
fn subject(value: &str) -> Option<SmolStr> {
    let is_identifier = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:/".contains(&byte));
    (is_identifier && (1..=128).contains(&value.len())).then(|| value.into())
}
