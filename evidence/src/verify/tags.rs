//! What the evidence says of each tag, and the check of those that a conclusion lists.

use sigtag_baselines::Change;
use sigtag_proto::report::SignalTag;
use sigtag_proto::vocabulary::{Locality, Source, TimeScope};

use super::citations::Support;
use super::{Review, Rule, Span, quoted, time};
use crate::evidence::Workspace;
use crate::manifest::spec::Fact;
use crate::manifest::{Manifest, suggestion};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    Background,
    /// In the window, but usual at this hour or silenced.
    Weak,
    Counts,
}

struct Seen<'a> {
    id: &'a str,
    /// The manifest's entry, which differs for a history variant and a tool's status.
    definition: &'a str,
    standing: Standing,
    /// Its own first.
    refs: Vec<String>,
    /// The node, if it is on one alone.
    node: Option<&'a str>,
}

pub(super) struct Tags<'a>(Vec<Seen<'a>>);

impl<'a> Tags<'a> {
    pub fn new(manifest: &'a Manifest, workspace: &'a Workspace, window: Span) -> Self {
        let report = &workspace.report;
        let classes = report.fault_classification.iter().flat_map(|own| own.primary.iter().chain(&own.secondary));
        let matched: Vec<&String> = classes.flat_map(|class| &class.matched_tags).collect();
        let standing = |tag: &SignalTag| {
            let is_over = tag.ended_at.as_deref().and_then(time).is_some_and(|end| end < window.0);
            let is_usual = [Change::Same, Change::Periodic].iter().any(|own| own.as_str() == tag.change);
            if tag.time_scope == TimeScope::Background.as_str() || is_over || time(&tag.started_at) > Some(window.1) {
                Standing::Background
            } else if (is_usual || tag.silenced_by.is_some()) && !matched.contains(&&tag.id) {
                Standing::Weak
            } else {
                Standing::Counts
            }
        };
        let seen = |tag: &'a SignalTag| {
            let definition = definition(manifest, &tag.id);
            // Another of the tag's signals may lead by now than in the report that the agent read.
            let conditions = manifest.tags.get(definition).into_iter().flat_map(|tag| &tag.when);
            let signals = conditions.filter_map(|condition| manifest.signal(&condition.signal));
            let others = signals.map(|signal| format!("{}/{}", signal.source(), signal.name));
            let refs = [tag.evidence_ref.clone()].into_iter().chain(others).collect();
            let node = tag.instances.first().filter(|_| tag.locality == Locality::SingleNode.as_str());
            Seen { id: &tag.id, definition, standing: standing(tag), refs, node: node.map(String::as_str) }
        };
        Self(report.signal_tags.iter().chain(&workspace.omitted_tags).map(seen).collect())
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Seen<'a>> {
        self.0.iter().filter(move |tag| tag.id.eq_ignore_ascii_case(name) || tag.definition == name)
    }

    fn counting(&self, name: &str) -> impl Iterator<Item = &Seen<'a>> {
        self.named(name).filter(|tag| tag.standing == Standing::Counts)
    }

    pub fn standing(&self, name: &str) -> Option<Standing> {
        self.named(name).map(|tag| tag.standing).max()
    }

    pub fn counts(&self, name: &str) -> bool {
        self.counting(name).next().is_some()
    }

    /// The manifest's entries of the tags that count.
    pub fn news(&self) -> Vec<&'a str> {
        self.0.iter().filter(|tag| tag.standing == Standing::Counts).map(|tag| tag.definition).collect()
    }

    /// Whether the tag counts and its data is among the support.
    pub fn is_cited(&self, name: &str, support: &Support) -> bool {
        self.counting(name).any(|tag| tag.refs.iter().any(|own| support.shows(own, tag.node)))
    }

    /// Whether a tag that counts is on this item of events, lines or statements.
    pub fn counts_records(&self, evidence_ref: &str) -> bool {
        let is_metric = evidence_ref.split('/').next() == Some(Source::Metrics.as_str());
        !is_metric && self.0.iter().any(|tag| tag.standing == Standing::Counts && tag.refs[0] == evidence_ref)
    }

    /// What to cite for those of `names` that count.
    pub fn refs_of<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> Vec<String> {
        let mut refs: Vec<_> =
            names.into_iter().filter_map(|name| self.counting(name).next()?.refs.first().cloned()).collect();
        refs.sort_unstable();
        refs.dedup();
        refs
    }

    /// A tag on this item, if all of them are background.
    pub fn only_background(&self, evidence_ref: &str) -> Option<&'a str> {
        let on_it = || self.0.iter().filter(|tag| tag.refs.iter().any(|own| own == evidence_ref));
        let led = on_it().find(|tag| tag.refs[0] == evidence_ref)?;
        on_it().all(|tag| tag.standing == Standing::Background).then_some(led.id)
    }
}

pub(super) fn definition<'a>(manifest: &'a Manifest, id: &'a str) -> &'a str {
    if manifest.tags.contains_key(id) {
        return id;
    }
    let mut tags = manifest.tags.iter();
    let base = tags.find(|(_, tag)| {
        tag.variants.ids().any(|own| own == id) || (tag.fact == Some(Fact::ToolTrouble) && id.starts_with("tool_"))
    });
    base.map_or(id, |(name, _)| name)
}

impl Review<'_> {
    pub(super) fn check_listed_tags(&mut self) {
        for (index, tag) in self.conclusion.signal_tags.iter().enumerate() {
            let is_marked = tag.time_scope.as_deref() == Some(TimeScope::Background.as_str());
            let least = if is_marked { Standing::Background } else { Standing::Weak };
            self.check_tag(&format!("signal_tags[{index}]"), &tag.id, self.tags.standing(&tag.id), least);
        }
    }

    pub(super) fn check_tag(&mut self, field: &str, name: &str, standing: Option<Standing>, least: Standing) {
        let (rule, cause) = match standing {
            Some(standing) if standing >= least => return,
            Some(Standing::Background) => {
                (Rule::Background, format!("is background, outside {}, and supports no class", self.bounds))
            }
            Some(_) => (Rule::Tag, "is usual at this hour or silenced: list it in `missing_or_weak_tags`".into()),
            None => (
                Rule::Tag,
                format!("is no tag of this evidence{}", suggestion(name, self.tags.0.iter().map(|tag| tag.id))),
            ),
        };
        self.fail(rule, field, format!("{} {cause}", quoted(name)));
    }
}
