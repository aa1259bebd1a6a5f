//! Does the right class rank first, soon enough, and for the right reasons?

use sigtag_proto::report::{FaultClass, Report};

use super::{Checks, list};
use crate::case::{Confidence, ExpectedClass, Length, NO_CLASS};
use crate::run::{classes, instant};
use crate::{Case, Run, names};

fn describe(class: &FaultClass) -> String {
    let states = list(class.requirements.iter().map(|own| format!("{} {}", own.name, own.state)));
    format!("{} ({} confidence; {}; requirements: {states})", class.class, class.confidence, class.reason)
}

fn ranking(report: &Report) -> String {
    let lines: Vec<_> =
        (1..).zip(classes(report)).map(|(rank, class)| format!("{rank}. {}", describe(class))).collect();
    if lines.is_empty() { "there is no incident, and so no class".into() } else { lines.join("\n") }
}

/// Whether the expected class is first, or is with the second fault in the first two places.
fn leads(expected: &ExpectedClass, report: &Report) -> bool {
    let wanted: Vec<&String> = expected.primary.iter().chain(&expected.second_fault).collect();
    let ranked = classes(report);
    wanted.iter().all(|name| ranked.iter().take(wanted.len()).any(|class| class.class == **name))
}

pub fn check(case: &Case, run: &Run, checks: &mut Checks) {
    let (expected, ranked) = (&case.expected_fault_class, classes(&run.report));
    let forbidden = case.expected_signal_tags.must_not_include.iter();
    for name in forbidden.filter_map(|name| names::claimed_class(name, run.manifest())) {
        checks.add(format!("{name} is not listed"), ranked.iter().all(|own| own.class != name), ranking(&run.report));
    }
    let Some(primary) = &expected.primary else { return };
    if primary == NO_CLASS {
        return checks.add("there is no class".into(), ranked.is_empty(), ranking(&run.report));
    }
    let wanted = expected
        .second_fault
        .as_ref()
        .map_or(format!("{primary} is primary"), |second| format!("{primary} and {second} are the first two"));
    checks.add(wanted, leads(expected, &run.report), ranking(&run.report));
    if let Some(acceptable) = &expected.acceptable_secondary {
        let is_expected = |name: &String| name == primary || expected.second_fault.as_ref() == Some(name);
        let others = ranked.iter().skip(1).filter(|own| !is_expected(&own.class) && !acceptable.contains(&own.class));
        let others: Vec<_> = others.map(|class| describe(class)).collect();
        let found =
            if others.is_empty() { list(ranked.iter().skip(1).map(|own| &own.class)) } else { others.join("\n") };
        checks.add(format!("secondary classes are among: {}", list(acceptable)), others.is_empty(), found);
    }
    if let Some(class) = ranked.iter().find(|class| class.class == *primary) {
        check_reasons(expected, class, run, checks);
    }
    if let Some(within) = expected.within {
        let steady = run.reports.iter().rev().take_while(|report| leads(expected, report)).last();
        let delay = steady.and_then(|report| instant(&report.at));
        let delay = delay.map(|at| Length((at - run.start).max(0)));
        let found = delay.map_or("it is not first at the end".into(), |own| format!("after {}", String::from(own)));
        let holds = delay.is_some_and(|delay| delay.0 <= within.0);
        checks.add(format!("{primary} leads within {}", String::from(within)), holds, found);
    }
}

fn check_reasons(expected: &ExpectedClass, class: &FaultClass, run: &Run, checks: &mut Checks) {
    let name = &class.class;
    let lists = [
        ("matched", &expected.matched_tags, &class.matched_tags),
        ("missing or weak", &expected.missing_or_weak_tags, &class.missing_or_weak_tags),
        ("counter-evidence", &expected.counter_evidence, &class.counter_evidence),
    ];
    for (role, wanted, given) in lists {
        for id in wanted {
            let open = run.tags().find(|tag| tag.id == *id).filter(|_| !given.contains(id));
            let unused = open.map(|tag| format!("\nit makes no such use of {}", super::tagging::describe(tag)));
            let found = format!("{}; {role}: {}{}", class.reason, list(given), unused.unwrap_or_default());
            checks.add(format!("{name} gives {id} as {role}"), given.contains(id), found);
        }
    }
    let confidence = Confidence::parse(&class.confidence);
    if let Some(least) = expected.min_confidence {
        checks.add(format!("{name} has at least {least} confidence"), confidence >= Some(least), describe(class));
    }
    if let Some(most) = expected.max_confidence {
        checks.add(format!("{name} has at most {most} confidence"), confidence <= Some(most), describe(class));
    }
}
