//! Whether a case adds anything to those that exist. Its mechanism decides; no name of a node can make it new.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;
use sigtag_proto::ClassId;
use sigtag_tagger::Manifest;

use crate::case::Case;
use crate::names;

/// The share of the smaller mechanism that two cases must have in common to have the same one.
const SAME_MECHANISM: f64 = 0.6;
/// The share of all their tags that they must have in common to have the same evidence.
const SAME_EVIDENCE: f64 = 0.8;

sigtag_proto::words!(SimilarityVerdict { New, Variant, Duplicate });

#[derive(Debug, Clone, Serialize)]
pub struct Similarity {
    pub verdict: SimilarityVerdict,
    /// The nearest case, unless this one is new.
    pub of: Option<String>,
    pub why: String,
}

struct Signature<'a> {
    class: BTreeSet<&'a ClassId>,
    /// The expected tags, each under the name of its base tag.
    evidence: BTreeSet<&'a str>,
    /// Those of them that meet a key requirement of the class, or all of them if none is.
    mechanism: BTreeSet<&'a str>,
}

impl<'a> Signature<'a> {
    fn of(case: &'a Case, manifest: &'a Manifest) -> Self {
        let expected = &case.expected_fault_class;
        let included = case.expected_signal_tags.must_include.iter().map(|expected| &expected.tag);
        let tags = included.chain(&expected.matched_tags).chain(&case.rubric_entities.alarm_tags);
        let evidence: BTreeSet<&str> = tags.map(|id| names::base_tag(id, manifest)).collect();
        let class: BTreeSet<_> = expected.leading().collect();
        let requirements = class.iter().filter_map(|name| manifest.classes.get(*name)).flat_map(|spec| &spec.requires);
        let keys = requirements.filter(|requirement| requirement.key).flat_map(|requirement| requirement.tags());
        let key_evidence = &evidence & &keys.map(AsRef::as_ref).collect();
        let mechanism = if key_evidence.is_empty() { evidence.clone() } else { key_evidence };
        Self { class, evidence, mechanism }
    }
}

/// What makes one case of a mechanism differ from another, besides its tags.
fn particulars(case: &Case) -> impl PartialEq {
    let negative: BTreeSet<_> = case.negative_assertions.iter().map(|item| &item.id).collect();
    let placed = case.expected_signal_tags.members();
    let entities = &case.rubric_entities;
    let entities: BTreeSet<_> =
        placed.chain(&entities.instances).chain(&entities.digests).chain(&entities.subjects).collect();
    (negative, entities, &case.input.scenario, &case.input.cluster, &case.input.planted)
}

fn named(tags: &BTreeSet<&str>) -> String {
    if tags.is_empty() { "no tag".into() } else { tags.iter().join(", ") }
}

pub fn similarity<'a>(case: &Case, others: impl IntoIterator<Item = &'a Case>, manifest: &Manifest) -> Similarity {
    let ours = Signature::of(case, manifest);
    let share = |common: usize, all: usize| if all == 0 { 1.0 } else { common as f64 / all as f64 };
    let alike = others.into_iter().filter_map(|other| {
        let theirs = Signature::of(other, manifest);
        let common = &ours.mechanism & &theirs.mechanism;
        let smaller = ours.mechanism.len().min(theirs.mechanism.len());
        let is_comparable = ours.class == theirs.class && ours.mechanism.is_empty() == theirs.mechanism.is_empty();
        if !is_comparable || share(common.len(), smaller) < SAME_MECHANISM {
            return None;
        }
        let (both, either) = ((&ours.evidence & &theirs.evidence).len(), (&ours.evidence | &theirs.evidence).len());
        let (verdict, rest) = match (share(both, either) >= SAME_EVIDENCE, particulars(case) == particulars(other)) {
            (true, true) => (SimilarityVerdict::Duplicate, "the same entities and negative assertions"),
            (true, false) => (SimilarityVerdict::Variant, "other entities, input or negative assertions"),
            (false, _) => (SimilarityVerdict::Variant, "other evidence"),
        };
        let why =
            format!("the same class and mechanism ({}), {both} of {either} tags in common, {rest}", named(&common));
        let closeness = share(common.len(), (&ours.mechanism | &theirs.mechanism).len()) + share(both, either);
        Some((closeness, Similarity { verdict, of: Some(other.id.clone()), why }))
    });
    let nearest = alike.max_by(|left, right| left.1.verdict.cmp(&right.1.verdict).then(left.0.total_cmp(&right.0)));
    let why = format!("no case of its class has its mechanism ({})", named(&ours.mechanism));
    nearest.map_or(Similarity { verdict: SimilarityVerdict::New, of: None, why }, |(_, similarity)| similarity)
}

impl std::fmt::Display for Similarity {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.of {
            Some(other) => write!(out, "{} of {other}: {}", self.verdict, self.why),
            None => write!(out, "{}: {}", self.verdict, self.why),
        }
    }
}
