//! Did the right tags open, on the right nodes, and no others?

use sigtag_proto::Millis;
use sigtag_proto::report::SignalTag;
use sigtag_tagger::Explanation;
use wildmatch::WildMatch;

use super::{Checks, list};
use crate::case::{ExpectedTag, NO_CLASS};
use crate::{Case, Run, names};

/// How many steps of the window are looked at to find where a tag came closest.
const PROBES: Millis = 12;
const MAX_SIGNALS: usize = 4;

pub fn describe(tag: &SignalTag) -> String {
    let members = if tag.instances.is_empty() { &tag.subjects } else { &tag.instances };
    let place = if members.is_empty() { String::new() } else { format!(" on {}", list(members)) };
    format!("{} since {}{place}: {} {}", tag.id, tag.started_at, tag.signal, tag.notes)
}

/// The step and the instance at which the signal went furthest in the direction that the tag looks.
fn closest(run: &Run, signal: &str, is_low: bool) -> Option<Explanation> {
    let times = (0..=PROBES).map(|probe| run.start + (run.end - run.start) * probe / PROBES);
    let all = times.flat_map(|at| run.engine.explain(&run.cluster, signal, None, Some(at)).unwrap_or_default());
    let reach =
        |own: &Explanation| own.value.filter(|value| value.is_finite()).map(|own| if is_low { -own } else { own });
    all.filter_map(|own| Some((reach(&own)?, own))).max_by(|left, right| left.0.total_cmp(&right.0)).map(|own| own.1)
}

/// Why the tag is not in the window, in the detector's own words.
fn why_absent(run: &Run, id: &str) -> String {
    if let Some(earlier) = run.report.signal_tags.iter().find(|tag| tag.id == id) {
        return format!("it ended before the window: {}", describe(earlier));
    }
    let Some((base, spec)) = names::definition(id, run.manifest()) else {
        let cause =
            if run.manifest().unknown_tag(id).is_some() { "the manifest has dropped it" } else { "it did not open" };
        return format!("{cause}; the tags are {}", list(run.tags().map(|tag| &tag.id)));
    };
    if let Some(tag) = run.tags().find(|tag| tag.id == *base) {
        let compared = tag.comparisons.iter().map(|own| match own.expected {
            Some(expected) => format!("{} expected {expected}: {}", own.baseline, own.change),
            None => format!("{} is unknown", own.baseline),
        });
        return format!("{base} is open at {}, but {}", tag.value.unwrap_or(f64::NAN), list(compared));
    }
    let mut signals: Vec<(&str, bool)> = Vec::new();
    for condition in &spec.when {
        if signals.iter().all(|(known, _)| *known != condition.signal) {
            signals.push((&condition.signal, condition.looks_low()));
        }
    }
    let explained = signals.iter().filter_map(|(signal, is_low)| closest(run, signal, *is_low)).take(MAX_SIGNALS);
    let lines = explained.flat_map(|own| {
        let place = if own.instance.is_empty() { String::new() } else { format!(" on {}", own.instance) };
        let verdicts = own.tags.iter().filter(|verdict| verdict.tag == *base);
        verdicts.map(|verdict| format!("\n{}{place} at {}: {}", own.signal, own.at, verdict.why)).collect::<Vec<_>>()
    });
    format!("it did not open{}", lines.collect::<String>())
}

fn check_included(expected: &ExpectedTag, run: &Run, checks: &mut Checks) {
    let pattern = WildMatch::new(&expected.tag);
    let Some(tag) = run.tags().find(|tag| pattern.matches(&tag.id)) else {
        return checks.add(format!("{} opens", expected.tag), false, why_absent(run, &expected.tag));
    };
    checks.add(format!("{} opens", expected.tag), true, describe(tag));
    if !expected.instances.is_empty() {
        let (mut wanted, mut found) =
            (Vec::from_iter(expected.instances.iter().flat_map(|name| run.names(name))), tag.instances.clone());
        wanted.sort_unstable();
        found.sort_unstable();
        checks.add(format!("{} is on {}", expected.tag, list(&wanted)), wanted == found, describe(tag));
    }
    if let Some(subject) = expected.subject.as_deref().map(|name| run.name(name)) {
        let holds = tag.subjects.iter().any(|own| own == subject);
        checks.add(
            format!("{} is about {subject}", expected.tag),
            holds,
            format!("it is about {}", list(&tag.subjects)),
        );
    }
    if let Some(change) = &expected.change {
        checks.add(
            format!("{} is {change}", expected.tag),
            tag.change == *change,
            format!("{}: {}", tag.change, describe(tag)),
        );
    }
}

/// Tags open incidents, and no class can take one back, so a false alarm is a fault of this layer.
fn check_no_incident(run: &Run, checks: &mut Checks) {
    let first = run.reports.iter().chain([&run.report]).find_map(|report| Some((report, report.incident.as_ref()?)));
    let found = first.map(|(report, incident)| {
        let alarms = crate::run::tags_inside(report).filter(|tag| crate::draft::raises_alarm(tag, run.manifest()));
        let lines: String = alarms.map(|tag| format!("\n{}", describe(tag))).collect();
        format!("{} was open at {}{lines}", incident.id, report.at)
    });
    let quiet = || format!("none in {} reports", run.reports.len());
    checks.add("no incident opens".into(), found.is_none(), found.unwrap_or_else(quiet));
}

pub fn check(case: &Case, run: &Run, checks: &mut Checks) {
    case.expected_signal_tags.must_include.iter().for_each(|expected| check_included(expected, run, checks));
    let forbidden = case.expected_signal_tags.must_not_include.iter();
    for name in forbidden.filter(|name| names::claimed_class(name, run.manifest()).is_none()) {
        let pattern = WildMatch::new(name);
        let open: Vec<_> = run.tags().filter(|tag| pattern.matches(&tag.id)).map(describe).collect();
        let found = if open.is_empty() { "it did not".into() } else { open.join("\n") };
        checks.add(format!("{name} does not open"), open.is_empty(), found);
    }
    for (what, scope) in &case.expected_timeline {
        let items: Vec<_> = run.report.timeline.iter().filter(|item| item.what == *what).collect();
        let holds = !items.is_empty() && items.iter().all(|item| item.time_scope == scope.as_str());
        let found = list(items.iter().map(|item| format!("{} at {}", item.time_scope, item.at)));
        checks.add(format!("the timeline has {what} as {scope}"), holds, found);
    }
    if case.expected_fault_class.primary.as_deref() == Some(NO_CLASS) {
        check_no_incident(run, checks);
    }
}
