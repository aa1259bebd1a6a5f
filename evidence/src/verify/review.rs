//! One conclusion's check while it runs. Its rules are in `citations`, `classes` and `guards`.

use sigtag_proto::{FaultClassification, TimeScope, Window, suggestion};
use sigtag_tagger::Manifest;
use sigtag_tagger::routes::Routes;

use super::conclusion::Conclusion;
use super::tags::{Relevance, Tags};
use super::verdict::{Failure, Rule, quoted};
use crate::workspace::Workspace;

pub(super) const PRIMARY: &str = "fault_classification.primary";

pub(super) struct Review<'a> {
    pub manifest: &'a Manifest,
    pub routes: Routes<'a>,
    pub conclusion: &'a Conclusion,
    pub workspace: &'a Workspace,
    /// Support must lie in it.
    pub window: Window,
    pub window_in_words: String,
    pub tags: Tags<'a>,
    pub failures: Vec<Failure>,
    pub not_judged: Vec<String>,
}

impl<'a> Review<'a> {
    pub fn fail(&mut self, rule: Rule, field: &str, message: String) {
        self.failures.push(Failure::new(rule, field, message));
    }

    pub fn cannot_judge(&mut self, what: String) {
        if !self.not_judged.contains(&what) {
            self.not_judged.push(what);
        }
    }

    /// The classes of the evidence's own report.
    pub fn reported(&self) -> &'a FaultClassification {
        &self.workspace.report.fault_classification
    }

    pub fn check_listed_tags(&mut self) {
        for (index, tag) in self.conclusion.signal_tags.iter().enumerate() {
            let is_marked = tag.time_scope.as_deref() == Some(TimeScope::Background.as_str());
            let least = if is_marked { Relevance::Background } else { Relevance::Weak };
            self.check_tag(&format!("signal_tags[{index}]"), &tag.id, self.tags.relevance(&tag.id), least);
        }
    }

    pub fn check_tag(&mut self, field: &str, name: &str, relevance: Option<Relevance>, least: Relevance) {
        let (rule, cause) = match relevance {
            Some(relevance) if relevance >= least => return,
            Some(Relevance::Background) => {
                (Rule::Background, format!("is background, outside {}, and supports no class", self.window_in_words))
            }
            Some(_) => (Rule::Tag, "is usual at this hour or silenced: list it in `missing_or_weak_tags`".into()),
            None => (Rule::Tag, format!("is no tag of this evidence{}", suggestion(name, self.tags.ids()))),
        };
        self.fail(rule, field, format!("{} {cause}", quoted(name)));
    }
}
