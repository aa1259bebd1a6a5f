//! What a check of a conclusion says.

use serde::{Deserialize, Serialize};
use sigtag_proto::{Timestamp, Window};

sigtag_proto::words!(Rule {
    Format,
    Cluster,
    Window,
    Citation,
    Background,
    Tag,
    Class,
    RequiredEvidence,
    Confidence,
    Guard,
    Override,
    Skill,
});

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub passed: bool,
    pub failures: Vec<Failure>,
    pub not_judged: Vec<String>,
    /// The window that support had to lie in, unless there was no evidence to check against.
    pub window: Option<[Timestamp; 2]>,
}

impl Verdict {
    pub(super) fn without_window(mistakes: &[Failure], why: Failure) -> Self {
        let not_judged = vec!["anything else: without a window there is no evidence to check against".into()];
        Self { passed: false, failures: [mistakes, &[why]].concat(), not_judged, window: None }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub rule: Rule,
    /// Where in the conclusion.
    pub field: String,
    pub message: String,
}

impl Failure {
    pub(super) fn new(rule: Rule, field: &str, message: String) -> Self {
        Self { rule, field: field.into(), message }
    }
}

pub(super) fn in_words(window: Window) -> String {
    format!("{} to {}", window.start, window.end)
}

/// The agent's own text, cut short and without control characters.
pub(super) fn quoted(text: &str) -> String {
    format!("{:?}", format!("{text:.100}"))
}
