//! Checks a run against its case, one layer at a time. Each check says what it found, in numbers where it has any.

mod classification;
mod collection;
mod conclusion;
mod routing;
mod tagging;

use serde::{Deserialize, Serialize};
use sigtag_proto::words;
use sigtag_tagger::verify::Conclusion;

pub(crate) use self::collection::request;
pub(crate) use self::conclusion::{citations, primary_class};
use crate::{Case, Run};

words!(
    /// In the order in which a fault in one spoils the next. The last four are an agent's.
    Layer {
        Collection = "collection",
        Tagging = "tagging",
        Classification = "classification",
        Routing = "routing",
        SkillsRead = "skills_read",
        EvidenceChain = "evidence_chain",
        CrossCheck = "cross_check",
        Recommendation = "recommendation",
    }
);

words!(
    /// From worst to best. An error is a case that could not be run.
    Outcome { Error = "error", Failed = "failed", NotJudged = "not_judged", Passed = "passed" }
);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub layer: Layer,
    /// What the case asks for. It names the check from one result to the next.
    pub expected: String,
    pub outcome: Outcome,
    pub found: String,
}

struct Checks {
    layer: Layer,
    all: Vec<Check>,
}

impl Checks {
    fn add(&mut self, expected: String, holds: bool, found: String) {
        let outcome = if holds { Outcome::Passed } else { Outcome::Failed };
        self.all.push(Check { layer: self.layer, expected, outcome, found });
    }

    fn not_judged(&mut self, expected: String, why: &str) {
        self.all.push(Check { layer: self.layer, expected, outcome: Outcome::NotJudged, found: why.into() });
    }

    fn at(&mut self, layer: Layer) -> &mut Self {
        self.layer = layer;
        self
    }
}

fn list<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let names: Vec<String> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

/// Every check, by layer.
pub fn score(case: &Case, run: &Run, conclusion: Option<&Conclusion>) -> Vec<Check> {
    let mut checks = Checks { layer: Layer::Collection, all: Vec::new() };
    collection::check(case, run, checks.at(Layer::Collection));
    tagging::check(case, run, checks.at(Layer::Tagging));
    classification::check(case, run, checks.at(Layer::Classification));
    routing::check(case, run, checks.at(Layer::Routing));
    if let Some(conclusion) = conclusion {
        conclusion::check(case, run, conclusion, &mut checks);
    }
    checks.all.sort_by_key(|check| check.layer);
    checks.all
}

pub fn first_failed_layer(checks: &[Check]) -> Option<Layer> {
    checks.iter().filter(|check| check.outcome == Outcome::Failed).map(|check| check.layer).min()
}
