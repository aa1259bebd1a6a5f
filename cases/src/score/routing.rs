//! Does the report send an agent to the right skills, and to the right statement, node or changefeed?

use sigtag_proto::report::Finding;

use super::{Checks, list};
use crate::case::NO_CLASS;
use crate::{Case, Run};

pub fn check(case: &Case, run: &Run, checks: &mut Checks) {
    let routes = run.report.fault_classification.iter();
    let named: Vec<&String> =
        routes.flat_map(|own| own.next_skill.iter().chain(own.specialists.iter().map(|own| &own.name))).collect();
    let found = || format!("the report names {}", list(&named));
    for skill in &case.expected_skill_reads {
        checks.add(format!("the report routes to {skill}"), named.contains(&skill), found());
    }
    if case.expected_fault_class.primary.as_deref() == Some(NO_CLASS) {
        checks.add("the report routes to no skill".into(), named.is_empty(), found());
    }
    for expected in &case.expected_drill_downs {
        let (name, subject) = (&expected.name, expected.leads_to.as_deref().map(|name| run.name(name)));
        let first = run.report.drill_downs.iter().find(|own| own.name == *name).and_then(|own| own.findings.first());
        let text =
            |own: &Finding| format!("{}; plan: {}", own.summary, list(own.plan.iter().map(|step| &step.operator)));
        let holds = first.is_some_and(|own| {
            subject.is_none_or(|subject| own.subject == subject)
                && expected.says.as_ref().is_none_or(|words| text(own).contains(words))
        });
        let absent =
            || format!("it found nothing; drill-downs: {}", list(run.report.drill_downs.iter().map(|own| &own.name)));
        let wanted = list(subject.into_iter().chain(expected.says.as_deref()));
        checks.add(
            format!("{name} leads to {wanted}"),
            holds,
            first.map_or_else(absent, |own| format!("{}: {}", own.subject, text(own))),
        );
    }
}
