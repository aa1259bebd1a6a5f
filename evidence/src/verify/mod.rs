//! Checks an agent's conclusion against the evidence. The same inputs give the same verdict, with every reason.

mod citations;
mod classes;
mod conclusion;
mod document;
mod live;
mod tags;
mod wording;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sigtag_proto::Millis;
use sigtag_proto::report::Report;
use sigtag_proto::time::rfc3339;

use crate::evidence::Workspace;
use crate::manifest::Manifest;
use crate::manifest::spec::Guard;
use crate::settings::Settings;
use crate::skill::{Routes, UNKNOWN};
use citations::Support;
pub use conclusion::{ChosenClass, Citation, Conclusion, ListedTag};
pub use document::{MAX_CONCLUSION_BYTES, ReadError};
use tags::Tags;

sigtag_proto::words!(Rule {
    Format = "format",
    Cluster = "cluster",
    Window = "window",
    Citation = "citation",
    Background = "background",
    Tag = "tag",
    Class = "class",
    RequiredEvidence = "required_evidence",
    Confidence = "confidence",
    Guard = "guard",
    Override = "override",
    Skill = "skill",
});

const NOT_JUDGED: [&str; 4] = [
    "whether the root cause is right, or the cited data says what the prose says",
    "claims in words that no guard lists, and prose that leans on background without citing it",
    "whether the named skills were read",
    "whether the recommendations are safe for this cluster",
];

/// Start and end, both inside.
pub type Span = (Millis, Millis);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub passed: bool,
    pub failures: Vec<Failure>,
    pub not_judged: Vec<String>,
    /// The window that support had to lie in, unless there was no evidence to check against.
    pub window: Option<[String; 2]>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub rule: Rule,
    /// Where in the conclusion.
    pub field: String,
    pub message: String,
}

impl Failure {
    fn new(rule: Rule, field: &str, message: String) -> Self {
        Self { rule, field: field.into(), message }
    }
}

#[derive(Clone, Copy)]
pub struct Verifier<'a> {
    manifest: &'a Manifest,
    settings: &'a Settings,
}

/// One conclusion's check while it runs.
struct Review<'a> {
    manifest: &'a Manifest,
    routes: Routes<'a>,
    conclusion: &'a Conclusion,
    workspace: &'a Workspace,
    cluster: &'a str,
    window: Span,
    /// How long before an incident its report still counts a record.
    lead: Millis,
    /// The window in words, for messages.
    bounds: String,
    tags: Tags<'a>,
    failures: Vec<Failure>,
    not_judged: Vec<String>,
}

impl<'a> Verifier<'a> {
    pub fn new(manifest: &'a Manifest, settings: &'a Settings) -> Self {
        Self { manifest, settings }
    }

    /// The window that the conclusion states, or the verdict on one whose evidence cannot be looked up without it.
    pub fn window(&self, conclusion: &Conclusion) -> Result<Span, Box<Verdict>> {
        let zone = TimeZone::get(&self.settings.timezone).unwrap_or(TimeZone::UTC);
        conclusion.window(&zone).map_err(|failure| {
            let failures = conclusion.mistakes.iter().cloned().chain([failure]).collect();
            let not_judged = vec!["anything else: without a window there is no evidence to check against".into()];
            Box::new(Verdict { passed: false, failures, not_judged, window: None })
        })
    }

    /// Where the conclusion itself chose the workspace's window, `incident` bounds it: a wider one promotes nothing.
    pub fn verify(&self, conclusion: &Conclusion, workspace: &Workspace, incident: Option<Span>) -> Verdict {
        let inventory = workspace.report.evidence_inventory.as_ref();
        let cluster = inventory.and_then(|own| own.cluster.as_ref()).map_or("", |cluster| &cluster.id);
        let held = inventory.and_then(|own| own.time_window.as_ref());
        let held = held.and_then(|own| time(&own.start).zip(time(&own.end))).unwrap_or_default();
        let stated = self.window(conclusion);
        let mut failures = stated.as_ref().map_or_else(|own| own.failures.clone(), |_| conclusion.mistakes.clone());
        let stated = stated.unwrap_or(held);
        if stated.0 < held.0 || stated.1 > held.1 {
            let message = format!("{} reaches outside the evidence's window, {}", words(stated), words(held));
            failures.push(Failure::new(Rule::Window, "time_window", message));
        }
        if conclusion.cluster.as_deref() != Some(cluster) {
            let named = conclusion.cluster.as_deref().map_or("none".into(), quoted);
            let message =
                format!("the evidence is from the cluster {}, and the conclusion names {named}", quoted(cluster));
            failures.push(Failure::new(Rule::Cluster, "cluster", message));
        }

        let both =
            |left: Span, right: Span| Some((left.0.max(right.0), left.1.min(right.1))).filter(|own| own.0 <= own.1);
        let chosen = both(stated, held).unwrap_or(held);
        let window = incident.and_then(|incident| both(chosen, incident)).unwrap_or(chosen);
        let why = if window == chosen {
            ""
        } else {
            " (the incident's; to check a ticket's window, give verify its start and end)"
        };
        let mut review = Review {
            manifest: self.manifest,
            routes: Routes::new(self.manifest, self.settings),
            conclusion,
            workspace,
            cluster,
            window,
            lead: 2 * self.settings.step(),
            bounds: format!("the window {}{why}", words(window)),
            tags: Tags::new(self.manifest, workspace, window),
            failures,
            not_judged: NOT_JUDGED.map(String::from).into(),
        };
        let support = review.check_citations();
        review.check_listed_tags();
        review.check_classes(&support);
        review.check_guards(&support);
        let Review { failures, mut not_judged, .. } = review;
        let mut said = std::collections::BTreeSet::new();
        not_judged.retain(|line| said.insert(line.clone()));
        Verdict { passed: failures.is_empty(), failures, not_judged, window: Some([window.0, window.1].map(rfc3339)) }
    }
}

impl Review<'_> {
    fn fail(&mut self, rule: Rule, field: &str, message: String) {
        self.failures.push(Failure::new(rule, field, message));
    }

    fn check_guards(&mut self, support: &Support) {
        let prose = self.conclusion.prose.iter().map(|(field, text)| (field.as_str(), wording::plain(text)));
        let prose: Vec<_> = prose.collect();
        for (id, guard) in &self.manifest.guards {
            let is_cited = guard.unless_tags.iter().any(|tag| self.tags.is_cited(tag, support));
            if is_cited || guard.unless_holds.iter().any(|field| self.holds(support, field)) {
                continue;
            }
            let claims: Vec<_> = guard.claims.iter().filter_map(|claim| Guard::wording(claim).ok()).collect();
            let said = prose.iter().filter_map(|(field, text)| {
                Some((*field, claims.iter().find_map(|claim| wording::asserted(claim, text))?))
            });
            let class = self.conclusion.primary.as_ref().filter(|own| guard.implied_by.contains(&own.class));
            for (field, found) in class.map(|own| (classes::PRIMARY, own.class.as_str())).into_iter().chain(said) {
                let message =
                    format!("{id}: {} It says {}; {}", guard.must_not_claim, quoted(found), self.way_out(guard));
                self.fail(Rule::Guard, field, message);
            }
        }
    }

    /// A drill-down shows plans that the rows behind its reference lack, so its findings count with them.
    fn holds(&self, support: &Support, field: &str) -> bool {
        let cited =
            self.workspace.report.drill_downs.iter().filter(|own| support.refs.contains(own.evidence_ref.as_str()));
        let mut findings = cited.flat_map(|drill_down| &drill_down.findings).map(|finding| json!(finding));
        support.rows.iter().any(|row| citations::holds(row, field))
            || findings.any(|finding| finding.as_object().is_some_and(|own| citations::holds(own, field)))
    }

    fn way_out(&self, guard: &Guard) -> String {
        let items = self.workspace.items.iter();
        let holding = items.filter(|(_, item)| {
            guard.unless_holds.iter().any(|field| item.rows.iter().any(|row| citations::holds(row, field)))
        });
        let mut refs = self.tags.refs_of(&guard.unless_tags);
        refs.extend(holding.map(|(evidence_ref, _)| evidence_ref.clone()).take(2));
        let needed: Vec<&str> = guard.unless_tags.iter().chain(&guard.unless_holds).map(String::as_str).collect();
        match (&refs[..], &needed[..]) {
            (_, []) => "take it back".into(),
            ([], _) => format!("take it back, as the window holds none of: {}", needed.join(", ")),
            _ => format!("cite {}, or take it back", refs.join(" or ")),
        }
    }
}

/// A conclusion that says what the report says and no more, for an agent to add its findings to.
pub fn draft(report: &Report) -> Value {
    let inventory = report.evidence_inventory.clone().unwrap_or_default();
    let window = inventory.time_window.unwrap_or_default();
    let routed = report.fault_classification.clone().unwrap_or_default();
    let primary = routed.primary.unwrap_or_default();
    let matched = report.signal_tags.iter().filter(|tag| primary.matched_tags.contains(&tag.id));
    let mut refs: Vec<&str> = matched.map(|tag| tag.evidence_ref.as_str()).collect();
    refs.sort_unstable();
    refs.dedup();
    let is_classified = !primary.class.is_empty();
    let mut skills = if is_classified { routed.next_skill } else { vec![format!("diagnoses/{UNKNOWN}.md")] };
    let available = routed.specialists.into_iter().filter(|own| own.required && own.location.is_some());
    skills.extend(available.map(|own| own.name));
    json!({
        "cluster": inventory.cluster.map(|cluster| cluster.id),
        "time_window": { "start": window.start, "end": window.end },
        "fault_classification": { "primary": {
            "class": if is_classified { &primary.class } else { UNKNOWN },
            "confidence": if is_classified { &primary.confidence } else { "low" },
            "matched_tags": primary.matched_tags,
            "missing_or_weak_tags": primary.missing_or_weak_tags,
            "counter_evidence": primary.counter_evidence,
        }},
        "selected_diagnosis_skills": skills,
        "loading_gaps": routed.loading_gaps,
        "root_cause": "",
        "supporting_evidence": refs.iter().map(|own| json!({ "evidence_ref": own })).collect::<Vec<_>>(),
        "recommendations": [],
    })
}

fn time(text: &str) -> Option<Millis> {
    sigtag_proto::time::parse(text, &TimeZone::UTC).ok()
}

fn words((start, end): Span) -> String {
    format!("{} to {}", rfc3339(start), rfc3339(end))
}

/// The agent's own text, cut short and without control characters.
fn quoted(text: &str) -> String {
    format!("{:?}", format!("{text:.100}"))
}
