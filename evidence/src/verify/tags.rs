//! What the evidence says of each tag, and which tags a conclusion's citations show.

use itertools::Itertools;
use sigtag_proto::{EvidenceRef, Locality, SignalTag, Source, TagId, TimeScope, Window, signal_ref};
use sigtag_tagger::Manifest;
use sigtag_tagger::manifest::Signal;

use crate::query::Row;
use crate::workspace::Workspace;

/// What the citations that passed hold.
#[derive(Default)]
pub(super) struct Support<'a> {
    /// Each citation's item, with the node whose series alone it points at.
    pub items: Vec<(&'a str, Option<&'a str>)>,
    pub rows: Vec<&'a Row>,
}

impl Support<'_> {
    /// A healthy peer's series does not show a tag that is on `node`.
    pub fn shows(&self, evidence_ref: &str, node: Option<&str>) -> bool {
        let is_on_node = |cited: Option<&str>| cited.is_none() || node.is_none() || cited == node;
        self.items.iter().any(|(item, cited_node)| *item == evidence_ref && is_on_node(*cited_node))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Relevance {
    Background,
    /// In the window, but usual at this hour or silenced.
    Weak,
    Counts,
}

struct EvidenceTag<'a> {
    tag: &'a SignalTag,
    /// The manifest's entry, which differs for a history variant and a tool's status.
    definition: &'a str,
    relevance: Relevance,
    /// The data of all its signals. Another of them may lead by now than in the report that the agent read.
    refs: Vec<EvidenceRef>,
}

pub(super) struct Tags<'a>(Vec<EvidenceTag<'a>>);

/// The id of the manifest's entry for a tag, or else the tag's own.
pub(super) fn definition<'a>(manifest: &'a Manifest, id: &'a str) -> &'a str {
    manifest.tag_definition(id).map_or(id, |(definition, _)| definition)
}

/// The signals that the manifest's entry reads.
pub(super) fn signals_of<'a>(manifest: &'a Manifest, definition: &str) -> Vec<&'a Signal> {
    let conditions = manifest.tags.get(definition).into_iter().flat_map(|tag| &tag.when);
    conditions.filter_map(|condition| manifest.signal(&condition.signal)).collect()
}

impl<'a> Tags<'a> {
    pub fn new(manifest: &'a Manifest, workspace: &'a Workspace, window: Window) -> Self {
        let report = &workspace.report;
        let matched = Vec::from_iter(report.fault_classification.ranked().flat_map(|class| &class.matched_tags));
        let relevance = |tag: &SignalTag| {
            let is_outside = tag.started_at > window.end || tag.ended_at.is_some_and(|end| end < window.start);
            if tag.time_scope == TimeScope::Background || is_outside {
                Relevance::Background
            } else if tag.is_actionable() || matched.iter().any(|name| tag.id == **name) {
                Relevance::Counts
            } else {
                Relevance::Weak
            }
        };
        let describe = |tag: &'a SignalTag| {
            let definition = definition(manifest, &tag.id);
            let refs =
                signals_of(manifest, definition).into_iter().map(|signal| signal_ref(signal.source(), &signal.name));
            let refs = refs.chain([tag.evidence_ref.clone()]).collect();
            EvidenceTag { tag, definition, relevance: relevance(tag), refs }
        };
        Self(report.signal_tags.iter().chain(&workspace.omitted_tags).map(describe).collect())
    }

    pub fn ids(&self) -> impl Iterator<Item = &TagId> {
        self.0.iter().map(|found| &found.tag.id)
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &EvidenceTag<'a>> {
        self.0.iter().filter(move |found| found.tag.id.eq_ignore_ascii_case(name) || found.definition == name)
    }

    fn counting(&self, name: &str) -> impl Iterator<Item = &EvidenceTag<'a>> {
        self.named(name).filter(|found| found.relevance == Relevance::Counts)
    }

    pub fn relevance(&self, name: &str) -> Option<Relevance> {
        self.named(name).map(|found| found.relevance).max()
    }

    pub fn counts(&self, name: &str) -> bool {
        self.relevance(name) == Some(Relevance::Counts)
    }

    /// The manifest's entries of the tags that count.
    pub fn counting_definitions(&self) -> Vec<&'a str> {
        self.0.iter().filter(|found| found.relevance == Relevance::Counts).map(|found| found.definition).collect()
    }

    /// Whether the tag counts and its data is among the support.
    pub fn is_cited(&self, name: &str, support: &Support) -> bool {
        self.counting(name).any(|EvidenceTag { tag, refs, .. }| {
            let only_node = if tag.locality == Locality::SingleNode { tag.instances.first() } else { None };
            refs.iter().any(|evidence_ref| support.shows(evidence_ref, only_node.map(|node| node.as_str())))
        })
    }

    /// Whether a tag that counts is on this item of events, lines or statements.
    pub fn counts_records(&self, evidence_ref: &str) -> bool {
        self.0.iter().any(|EvidenceTag { tag, relevance, .. }| {
            *relevance == Relevance::Counts && tag.source != Source::Metrics && tag.evidence_ref == evidence_ref
        })
    }

    /// What to cite for those of `names` that count.
    pub fn refs_of<'n>(&self, names: impl IntoIterator<Item = &'n TagId>) -> Vec<&'a str> {
        let refs = names.into_iter().filter_map(|name| Some(self.counting(name).next()?.tag.evidence_ref.as_str()));
        refs.sorted().dedup().collect()
    }

    /// A tag on this item, if all of them are background.
    pub fn only_background(&self, evidence_ref: &str) -> Option<&'a TagId> {
        let mut on_item = self.0.iter().filter(|found| found.refs.iter().any(|listed| listed == evidence_ref));
        let first = on_item.clone().find(|found| found.tag.evidence_ref == evidence_ref)?;
        on_item.all(|found| found.relevance == Relevance::Background).then_some(&first.tag.id)
    }
}
