//! Looks up, for the subjects of an incident's tags, what an engineer would look up next.

use sigtag_proto::report::{DrillDown, FaultClassification, Finding};
use sigtag_proto::vocabulary::{Level, Source};

use crate::classes::Evidence;
use crate::cluster::{Check, View};
use crate::manifest::spec;
use crate::query::{LogGroup, STATEMENT_SOURCES, Selection, Statement, lines_ref, statements_ref};
use crate::records::{number, operator};
use crate::time::Window;
use crate::units::Unit;

const SUBJECTS_EACH: usize = 2;
const ROWS_EACH: usize = 3;
const PLANS_EACH: usize = 2;
const MAX_OPERATORS: usize = 10;

impl Evidence<'_> {
    /// Those for the best class come first, because the budget cuts from the end.
    pub(super) fn drill_downs(&self, window: Window, classes: &FaultClassification) -> Vec<DrillDown> {
        let mut specs = Vec::from_iter(&self.view.setup.manifest.drill_downs);
        specs.sort_by_key(|(_, spec)| {
            let mut ranked = classes.primary.iter().chain(&classes.secondary);
            ranked.position(|class| class.matched_tags.iter().any(|tag| spec.when.contains(tag))).unwrap_or(usize::MAX)
        });
        let mut all = Vec::new();
        for (name, spec) in specs {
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
        let view = self.view;
        let mut answers = Vec::new();
        answers.extend(spec.branch.iter().map(|branch| self.branch(branch, subject)));
        if spec.statements {
            let statements = view.top_statements(window, Selection { node: about, ..Selection::default() });
            answers.push(findings(statements, || view.gap(&STATEMENT_SOURCES, window).is_none(), statement_finding));
        }
        if let Some(component) = spec.logs {
            let node = about.filter(|name| view.cluster.nodes.get(name).is_some());
            let selection = Selection { node, subject: about.filter(|_| node.is_none()), signal: None };
            let groups = LogGroup::all(view.log_lines(window, (Some(component), Level::Warn), selection));
            answers.push(findings(groups, || view.log_gap(window, Some(component), node).is_none(), log_finding));
        }
        let could_look = answers.iter().all(Option::is_some);
        let findings: Vec<Finding> = answers.into_iter().flatten().flatten().collect();
        let status = match (findings.is_empty(), could_look) {
            (false, _) => "ok",
            (true, true) => "empty",
            (true, false) => "not_checkable",
        };
        // Where only the branch has something to say, the data behind the drill-down is the branch's signal.
        let has_records = findings.iter().any(|finding| finding.excerpt.is_some());
        let branch = spec.branch.as_ref().filter(|_| !findings.is_empty() && !has_records && !spec.statements);
        let evidence_ref = match (branch.and_then(|branch| view.branch_ref(branch)), spec.logs) {
            (Some(signal), _) => signal,
            (_, Some(component)) if !spec.statements => lines_ref(component, about),
            _ => statements_ref(about.filter(|name| view.cluster.nodes.get(name).is_some())),
        };
        DrillDown { name: name.into(), subject: subject.into(), status: status.into(), evidence_ref, findings }
    }

    fn branch(&self, branch: &spec::Branch, subject: &str) -> Option<Vec<Finding>> {
        let mut tags = self.tags.iter().filter(|tag| tag.definition == branch.tag);
        let is_open = tags
            .any(|tag| subject.is_empty() || tag.subjects.iter().chain(&tag.instances).any(|own| **own == *subject));
        let is_normal = self.view.check(&branch.tag, None) == Check::Normal;
        let summary = is_open.then_some(&branch.open).or(is_normal.then_some(&branch.normal))?;
        Some(vec![Finding { subject: subject.into(), summary: summary.clone(), ..Finding::default() }])
    }
}

impl View<'_> {
    /// The first signal with values of those that decide the branch.
    pub(crate) fn branch_ref(&self, branch: &spec::Branch) -> Option<String> {
        let conditions = &self.setup.manifest.tags.get(&branch.tag)?.when;
        let mut states = conditions.iter().filter_map(|own| self.cluster.signals.get(&own.signal));
        let state = states.find(|state| state.watch.subjects().next().is_some())?;
        Some(format!("{}/{}", self.definition(state).source(), state.name))
    }
}

/// `None` if there are no rows and not all could be looked at.
fn findings<T>(rows: Vec<T>, saw_all: impl Fn() -> bool, finding: fn(usize, T) -> Finding) -> Option<Vec<Finding>> {
    let found: Vec<_> = rows.into_iter().take(ROWS_EACH).enumerate().map(|(rank, row)| finding(rank, row)).collect();
    (!found.is_empty() || saw_all()).then_some(found)
}

fn statement_finding(rank: usize, statement: Statement) -> Finding {
    let mut parts = Vec::new();
    parts.extend(statement.cpu_share.map(|share| format!("{} of the CPU in TopSQL", Unit::Ratio.format(share))));
    let slowest = statement.slowest.map(|kept| &kept.item);
    if let Some(slowest) = slowest {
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
    let plan = slowest.filter(|_| rank < PLANS_EACH).into_iter().flat_map(|query| &query.plan);
    Finding {
        subject: statement.digest.into(),
        summary: parts.join("; "),
        excerpt: statement.text.map(String::from),
        plan: plan.take(MAX_OPERATORS).map(operator).collect(),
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
