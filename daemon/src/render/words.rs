//! A report's classes, findings, names and times as lines of text.

use std::collections::BTreeMap;

use sigtag_proto::report::{DrillDown, FaultClass, SignalTag};

const LIST_WIDTH: usize = 86;
const NAMES_SHOWN: usize = 6;
const TAGS_SUMMARISED: usize = 12;

pub fn class_lines(rank: usize, class: &FaultClass) -> Vec<String> {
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
    let mut lines = vec![format!("{}{}", drill_down.name, on(std::slice::from_ref(&drill_down.subject)))];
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
    let mut counts: Vec<_> = counts.iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let line = |(name, count): &(&String, &usize)| {
        if **count == 1 { name.to_string() } else { format!("{name}, {count} times") }
    };
    let others = (counts.len() > TAGS_SUMMARISED).then(|| format!("and {} more", counts.len() - TAGS_SUMMARISED));
    counts.iter().take(TAGS_SUMMARISED).map(line).chain(others).collect()
}

pub fn names(all: &[String]) -> String {
    // A digest is known by its first characters, as a commit is.
    let is_digest = |name: &str| name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let all: Vec<&str> = all.iter().map(|name| if is_digest(name) { &name[..12] } else { name }).collect();
    match all.split_at_checked(NAMES_SHOWN) {
        Some((shown, others)) if !others.is_empty() => format!("{} and {} more", shown.join(", "), others.len()),
        _ => all.join(", "),
    }
}

pub fn affected(tag: &SignalTag) -> &[String] {
    if tag.instances.is_empty() { &tag.subjects } else { &tag.instances }
}

pub fn on(affected: &[String]) -> String {
    let named: Vec<_> = affected.iter().filter(|name| !name.is_empty()).cloned().collect();
    if named.is_empty() { String::new() } else { format!(" on {}", names(&named)) }
}

/// An RFC 3339 time without its fraction and zone, which also sorts as text.
pub fn clock(time: &str) -> &str {
    time.get(..19).unwrap_or(time)
}

pub fn shown_time(time: &str) -> String {
    clock(time).replacen('T', " ", 1)
}

pub fn duration(start: &str, end: &str) -> String {
    match (start.parse::<jiff::Timestamp>(), end.parse::<jiff::Timestamp>()) {
        (Ok(start), Ok(end)) if end.as_second() > start.as_second() => {
            format!(" after {:#}", jiff::SignedDuration::from_secs(end.as_second() - start.as_second()))
        }
        _ => String::new(),
    }
}
