//! Looks up, for the subjects of an incident's tags, what an engineer would look up next.

use sigtag_proto::record::PlanOperator;
use sigtag_proto::report::{self, DrillDown, Finding};
use sigtag_proto::vocabulary::Source;

use crate::classes::Evidence;
use crate::cluster::Check;
use crate::manifest::spec;
use crate::query::{Answer, LogGroup, Statement, Window, number};
use crate::units::{Unit, significant};

const SUBJECTS_EACH: usize = 2;
const ROWS_EACH: usize = 3;
const PLANS_EACH: usize = 2;
const MAX_OPERATORS: usize = 10;

impl Evidence<'_> {
    pub(super) fn drill_downs(&self, window: Window) -> Vec<DrillDown> {
        let mut all = Vec::new();
        for (name, spec) in &self.view.setup.manifest.drill_downs {
            let tags = spec.when.iter().flat_map(|id| self.tags.iter().filter(move |tag| tag.definition == *id));
            let mut subjects: Vec<&str> = Vec::new();
            for tag in tags.filter(|tag| tag.is_news()) {
                let own = if tag.instances.is_empty() { &tag.subjects } else { &tag.instances };
                // A tag that is no metric's may name statements, which are looked up for the whole cluster.
                let own = own.iter().map(|name| &**name).filter(|_| tag.source == Source::Metrics || !spec.statements);
                let own: Vec<&str> = own.collect();
                for subject in if own.is_empty() { vec![""] } else { own } {
                    if !subjects.contains(&subject) && subjects.len() < SUBJECTS_EACH {
                        subjects.push(subject);
                    }
                }
            }
            all.extend(subjects.into_iter().map(|subject| self.drill_down(name, spec, subject, window)));
        }
        all
    }

    fn drill_down(&self, name: &str, spec: &spec::DrillDown, subject: &str, window: Window) -> DrillDown {
        let about = Some(subject).filter(|subject| !subject.is_empty());
        let mut answers = Vec::new();
        answers.extend(spec.branch.iter().map(|branch| self.branch(branch, subject)));
        if spec.statements {
            answers.push(findings(self.view.top_statements(window, about, ROWS_EACH), statement_finding));
        }
        answers.extend(spec.logs.map(|own| findings(self.view.log_slice(window, own, about, ROWS_EACH), log_finding)));
        let could_look = answers.iter().all(Option::is_some);
        let findings: Vec<Finding> = answers.into_iter().flatten().flatten().collect();
        let status = match (findings.is_empty(), could_look) {
            (false, _) => "ok",
            (true, true) => "empty",
            (true, false) => "not_checkable",
        };
        let evidence_ref = if spec.statements { "slow_query/statements" } else { "logs/lines" };
        DrillDown {
            name: name.into(),
            subject: subject.into(),
            status: status.into(),
            evidence_ref: evidence_ref.into(),
            findings,
        }
    }

    fn branch(&self, branch: &spec::Branch, subject: &str) -> Option<Vec<Finding>> {
        let mut tags = self.tags.iter().filter(|tag| tag.definition == branch.tag);
        let is_open = tags
            .any(|tag| subject.is_empty() || tag.subjects.iter().chain(&tag.instances).any(|own| **own == *subject));
        let is_normal = self.is_present && self.view.check(&branch.tag, None) == Check::Normal;
        let summary = is_open.then_some(&branch.open).or(is_normal.then_some(&branch.normal))?;
        Some(vec![Finding { subject: subject.into(), summary: summary.clone(), ..Finding::default() }])
    }
}

fn findings<T>(answer: Answer<T>, finding: impl Fn(usize, T) -> Finding) -> Option<Vec<Finding>> {
    match answer {
        Answer::Rows(rows) => Some(rows.into_iter().enumerate().map(|(rank, row)| finding(rank, row)).collect()),
        Answer::NotCheckable => None,
    }
}

fn statement_finding(rank: usize, statement: Statement) -> Finding {
    let mut parts = Vec::new();
    parts.extend(statement.cpu_share.map(|share| format!("{} of the CPU in TopSQL", Unit::Ratio.format(share))));
    if let Some(slowest) = statement.slowest {
        let longest = Unit::Seconds.format(number(slowest, "query_time"));
        parts.push(format!("{} in the slow log, the longest {longest}", statement.slow_runs));
        if statement.keys_scanned > 0.0 {
            parts.push(format!("{} keys scanned", Unit::Count.format(statement.keys_scanned)));
        }
        let waits = [("lockkeys_time", "waiting for locks"), ("backoff_total", "backing off")];
        let waits = waits.into_iter().filter(|(field, _)| number(slowest, field) >= 0.1);
        parts.extend(waits.map(|(field, what)| format!("{} {what}", Unit::Seconds.format(number(slowest, field)))));
        parts.extend(slowest.slowest_store.as_ref().map(|store| format!("slowest task on {store}")));
        let slowdown = slowest.numbers.get("plan_slowdown");
        parts.extend(slowdown.map(|times| format!("a new plan, {} the old one's time", Unit::Times.format(*times))));
        parts.extend(slowest.pseudo_statistics.then(|| "pseudo statistics".to_owned()));
    }
    let plan = statement.slowest.filter(|_| rank < PLANS_EACH).into_iter().flat_map(|query| &query.plan);
    Finding {
        subject: statement.digest.into(),
        summary: parts.join("; "),
        excerpt: statement.text.map(String::from),
        plan: plan.take(MAX_OPERATORS).map(operator).collect(),
    }
}

fn operator(step: &PlanOperator) -> report::PlanOperator {
    report::PlanOperator {
        depth: step.depth,
        operator: step.operator.clone(),
        task: step.task.clone(),
        estimated_rows: step.estimated_rows.filter(|rows| rows.is_finite()).map(|rows| significant(rows, 6)),
        actual_rows: step.actual_rows.filter(|rows| rows.is_finite()),
        excerpt: Some(step.info.clone()).filter(|info| !info.is_empty()),
    }
}

fn log_finding(_: usize, group: LogGroup) -> Finding {
    let event = &group.latest.item.event;
    let kind = event.pattern.as_deref().unwrap_or("no known pattern");
    Finding {
        subject: group.latest.instance.to_string(),
        summary: format!("{} at level {}: {kind}", group.count, event.level),
        excerpt: Some(event.excerpt.clone()),
        plan: Vec::new(),
    }
}
