//! A report's classes, findings, sources, names and times as lines of text.

use std::collections::BTreeMap;

use itertools::Itertools;
use sigtag_proto::{DrillDown, FaultClass, FaultClassification, Source, SourceState, Specialist, Timestamp};
use sigtag_tagger::Manifest;

const LIST_WIDTH: usize = 86;
const NAMES_SHOWN: usize = 6;
const TAGS_SUMMARISED: usize = 12;

/// Users' text with every character that could drive a terminal, or reorder what it shows, written as an escape.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        let reorders = matches!(letter, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if letter.is_control() || reorders { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown
}

/// The ranked classes, and what to read for them.
pub fn classification_lines(classification: &FaultClassification) -> Vec<String> {
    let mut lines: Vec<_> =
        (1..).zip(classification.ranked()).flat_map(|(rank, class)| class_lines(rank, class)).collect();
    if !classification.next_skill.is_empty() {
        lines.push(format!("read next: {}", classification.next_skill.join(", ")));
    }
    let required = classification.specialists.iter().filter(|specialist| specialist.required);
    lines.extend(required.map(|Specialist { name, location, .. }| match location {
        Some(location) => format!("specialist: {name}, at {location}"),
        None => format!("loading gap: the specialist {name} is not configured"),
    }));
    lines
}

fn class_lines(rank: usize, class: &FaultClass) -> Vec<String> {
    let reason = if class.reason.is_empty() { String::new() } else { format!(": {}", class.reason) };
    let evidence = [
        ("matched", &class.matched_tags),
        ("missing", &class.missing_or_weak_tags),
        ("against", &class.counter_evidence),
    ];
    let evidence = evidence.into_iter().filter(|(_, tags)| !tags.is_empty());
    let headline = format!("{rank}. {} ({} confidence){reason}", class.class, class.confidence);
    [headline].into_iter().chain(evidence.flat_map(|(label, tags)| wrapped(&format!("   {label}:"), tags))).collect()
}

/// A list after its label, on as many lines as it needs.
fn wrapped(label: &str, items: &[String]) -> Vec<String> {
    let (mut lines, mut line) = (Vec::new(), label.to_owned());
    for (index, item) in items.iter().enumerate() {
        if index > 0 && line.len() + item.len() > LIST_WIDTH {
            lines.push(std::mem::replace(&mut line, " ".repeat(label.len())));
        }
        line += &format!(" {item}{}", if index + 1 < items.len() { "," } else { "" });
    }
    lines.push(line);
    lines
}

pub fn drill_down_lines(drill_down: &DrillDown) -> Vec<String> {
    let mut lines = vec![format!("{}{}", drill_down.name, on(&[&drill_down.subject]))];
    for finding in &drill_down.findings {
        lines.push(format!("- {}", finding.summary));
        lines.extend(finding.excerpt.iter().map(|excerpt| format!("  > {excerpt}")));
        lines.extend(finding.plan.iter().map(|operator| {
            let rows = operator.actual_rows.map(|rows| format!(", {rows} rows")).unwrap_or_default();
            format!("  {}{} ({}{rows})", "  ".repeat(operator.depth.min(16) as usize), operator.operator, operator.task)
        }));
    }
    lines
}

pub fn most_frequent(counts: &BTreeMap<String, usize>) -> Vec<String> {
    let ranked = counts.iter().sorted_by_key(|(_, count)| std::cmp::Reverse(**count));
    let line =
        |(name, &count): (&String, &usize)| if count == 1 { name.clone() } else { format!("{name}, {count} times") };
    let others = (counts.len() > TAGS_SUMMARISED).then(|| format!("and {} more", counts.len() - TAGS_SUMMARISED));
    ranked.take(TAGS_SUMMARISED).map(line).chain(others).collect()
}

pub fn names(all: &[impl AsRef<str>]) -> String {
    // A digest is known by its first characters, as a commit is.
    let is_digest = |name: &str| name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let all: Vec<&str> =
        all.iter().map(AsRef::as_ref).map(|name| if is_digest(name) { &name[..12] } else { name }).collect();
    match all.split_at_checked(NAMES_SHOWN) {
        Some((shown, others)) if !others.is_empty() => format!("{} and {} more", shown.join(", "), others.len()),
        _ => all.join(", "),
    }
}

pub fn on(members: &[impl AsRef<str>]) -> String {
    let named: Vec<&str> = members.iter().map(AsRef::as_ref).filter(|name| !name.is_empty()).collect();
    if named.is_empty() { String::new() } else { format!(" on {}", names(&named)) }
}

/// In a report's order. A report also lists those of the published schema that the catalogue does not have.
pub fn listed_sources(manifest: &Manifest) -> Vec<Source> {
    let existing = manifest.sources();
    manifest.data_sources.iter().copied().filter(|source| existing.contains(source)).collect()
}

/// What people call the source.
pub fn source_name(source: &Source) -> &str {
    match *source {
        sigtag_tidb::SLOW_QUERY => "slow queries",
        sigtag_tidb::TOP_SQL => "TopSQL",
        _ => source.as_str(),
    }
}

/// For each of `states` that some source is in, a line such as `logs, events: missing`.
pub fn sources_by_state(sources: &[(Source, SourceState)], states: [(SourceState, &str); 4]) -> Vec<String> {
    let line = |(wanted, words)| {
        let in_state = sources.iter().filter(|(_, state)| *state == wanted);
        let names = in_state.map(|(source, _)| source_name(source)).join(", ");
        (!names.is_empty()).then(|| format!("{names}: {words}"))
    };
    states.into_iter().filter_map(line).collect()
}

pub fn shown_time(at: Timestamp) -> String {
    at.to_jiff().strftime("%F %T").to_string()
}

pub fn duration(start: Timestamp, end: Timestamp) -> String {
    match end.seconds() - start.seconds() {
        ..=0 => String::new(),
        seconds => format!(" after {:#}", jiff::SignedDuration::from_secs(seconds)),
    }
}
