//! Does the right class rank first, soon enough, and for the right reasons?

use sigtag_proto::{FaultClass, Report};

use super::checks::{Checks, list};
use crate::case::{Case, ExpectedClass};
use crate::names;
use crate::run::Run;
use crate::yaml::written_length;

fn describe(class: &FaultClass) -> String {
    let states =
        list(class.requirements.iter().map(|requirement| format!("{} {}", requirement.name, requirement.state)));
    format!("{} ({} confidence; {}; requirements: {states})", class.class, class.confidence, class.reason)
}

fn ranking(ranked: &[&FaultClass]) -> String {
    let lines: Vec<_> = (1..).zip(ranked).map(|(rank, class)| format!("{rank}. {}", describe(class))).collect();
    if lines.is_empty() { "there is no incident, and so no class".into() } else { lines.join("\n") }
}

/// Whether the expected class is first, or is with the second fault in the first two places.
fn leads(expected: &ExpectedClass, report: &Report) -> bool {
    let first = report.fault_classification.ranked().take(expected.leading().count());
    expected.leading().all(|name| first.clone().any(|class| class.class == *name))
}

pub fn check(case: &Case, run: &Run, checks: &mut Checks) {
    let (expected, ranked) = (&case.expected_fault_class, Vec::from_iter(run.report.fault_classification.ranked()));
    let forbidden = case.expected_signal_tags.must_not_include.iter();
    for name in forbidden.filter_map(|name| names::claimed_class(name, run.manifest())) {
        checks.add(format!("{name} is not listed"), ranked.iter().all(|class| class.class != name), ranking(&ranked));
    }
    let Some(primary) = &expected.primary else { return };
    if expected.is_no_incident() {
        return checks.add("there is no class", ranked.is_empty(), ranking(&ranked));
    }
    let wanted = match &expected.second_fault {
        Some(second) => format!("{primary} and {second} are the first two"),
        None => format!("{primary} is primary"),
    };
    checks.add(wanted, leads(expected, &run.report), ranking(&ranked));
    if let Some(acceptable) = &expected.acceptable_secondary {
        let secondary = ranked.iter().copied().skip(1);
        let is_unwanted = |class: &&FaultClass| expected.leading().chain(acceptable).all(|name| *name != class.class);
        let unwanted: Vec<_> = secondary.clone().filter(is_unwanted).map(describe).collect();
        let listed = list(secondary.map(|class| &class.class));
        checks.add_faults(format!("secondary classes are among: {}", list(acceptable)), &unwanted, &listed);
    }
    if let Some(class) = ranked.iter().find(|class| class.class == *primary) {
        check_reasons(expected, class, run, checks);
    }
    if let Some(within) = expected.within {
        let steady = run.reports.iter().rev().take_while(|report| leads(expected, report)).last();
        let delay = steady.map(|report| (report.at - run.window.start).max(0));
        let found =
            delay.map_or("it is not first at the end".into(), |delay| format!("after {}", written_length(delay)));
        let holds = delay.is_some_and(|delay| delay <= within);
        checks.add(format!("{primary} leads within {}", written_length(within)), holds, found);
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
            let open = run.tags().find(|tag| tag.id == *id && !given.contains(id));
            let unused = open.map(|tag| format!("\nit makes no such use of {}", super::tagging::describe(tag)));
            let found = format!("{}; {role}: {}{}", class.reason, list(given), unused.unwrap_or_default());
            checks.add(format!("{name} gives {id} as {role}"), given.contains(id), found);
        }
    }
    if let Some(least) = expected.min_confidence {
        checks.add(format!("{name} has at least {least} confidence"), class.confidence >= least, describe(class));
    }
    if let Some(most) = expected.max_confidence {
        checks.add(format!("{name} has at most {most} confidence"), class.confidence <= most, describe(class));
    }
}
