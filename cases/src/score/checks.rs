//! The checks that have been made, and how each came out.

use serde::{Deserialize, Serialize};

use crate::case::Layer;

sigtag_proto::words!(
    /// From worst to best. An error is a case that could not be run.
    Outcome { Error, Failed, NotJudged, Passed }
);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub layer: Layer,
    /// What the case asks for. It names the check from one result to the next.
    pub expected: String,
    pub outcome: Outcome,
    pub found: String,
}

pub struct Checks {
    /// The layer to which checks are added.
    pub layer: Layer,
    pub all: Vec<Check>,
}

impl Checks {
    pub fn add(&mut self, expected: impl Into<String>, holds: bool, found: impl Into<String>) {
        self.push(expected.into(), if holds { Outcome::Passed } else { Outcome::Failed }, found.into());
    }

    /// A check that holds if there is no fault. It then says `otherwise`, or else has a line for each fault.
    pub fn add_faults(&mut self, expected: impl Into<String>, faults: &[String], otherwise: &str) {
        self.add(expected, faults.is_empty(), if faults.is_empty() { otherwise.into() } else { faults.join("\n") });
    }

    pub fn not_judged(&mut self, expected: impl Into<String>, why: &str) {
        self.push(expected.into(), Outcome::NotJudged, why.into());
    }

    fn push(&mut self, expected: String, outcome: Outcome, found: String) {
        self.all.push(Check { layer: self.layer, expected, outcome, found });
    }

    pub fn at(&mut self, layer: Layer) -> &mut Self {
        self.layer = layer;
        self
    }
}

pub fn list<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let names: Vec<String> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
