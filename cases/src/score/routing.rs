//! Does the report send an agent to the right skills, and to the right statement, node or changefeed?

use super::checks::{Checks, list};
use crate::case::Case;
use crate::run::Run;

pub fn check(case: &Case, run: &Run, checks: &mut Checks) {
    let routes = &run.report.fault_classification;
    let specialists = routes.specialists.iter().map(|specialist| &specialist.name);
    let named: Vec<&String> = routes.next_skill.iter().chain(specialists).collect();
    let found = format!("the report names {}", list(&named));
    for skill in &case.expected_skill_reads {
        checks.add(format!("the report routes to {skill}"), named.contains(&skill), &found);
    }
    if case.expected_fault_class.is_no_incident() {
        checks.add("the report routes to no skill", named.is_empty(), found);
    }
    for expected in &case.expected_drill_downs {
        let subject = expected.leads_to.as_deref().map(|name| run.name(name));
        let wanted =
            format!("{} leads to {}", expected.name, list(subject.into_iter().chain(expected.says.as_deref())));
        let drill_down = run.report.drill_downs.iter().find(|drill_down| drill_down.name == expected.name);
        let Some(first) = drill_down.and_then(|drill_down| drill_down.findings.first()) else {
            let names = list(run.report.drill_downs.iter().map(|drill_down| &drill_down.name));
            checks.add(wanted, false, format!("it found nothing; drill-downs: {names}"));
            continue;
        };
        let text = format!("{}; plan: {}", first.summary, list(first.plan.iter().map(|step| &step.operator)));
        let holds = subject.is_none_or(|subject| first.subject == subject)
            && expected.says.as_ref().is_none_or(|words| text.contains(words));
        checks.add(wanted, holds, format!("{}: {text}", first.subject));
    }
}
