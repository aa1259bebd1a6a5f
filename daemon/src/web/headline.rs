//! An incident in one sentence. The fleet page and the incident's own page must agree on it.

use sigtag_proto::{FaultClass, SignalTag};
use sigtag_tagger::Manifest;

/// The position of the tag that says most. Of those that the primary class matched, that is one that meets a key
/// requirement, can open an incident and names a node, and then the weightiest.
pub fn lead_tag(manifest: &Manifest, primary: Option<&FaultClass>, tags: &[SignalTag]) -> Option<usize> {
    let can_open = |tag: &SignalTag| {
        tag.is_actionable() && manifest.tag_definition(&tag.id).is_some_and(|(_, spec)| spec.opens_incident)
    };
    let by_class = primary.and_then(|class| {
        let mut requirements: Vec<_> = manifest.classes.get(&class.class)?.requires.iter().collect();
        requirements.sort_by(|left, right| right.weight.total_cmp(&left.weight));
        let ids = requirements.iter().flat_map(|requirement| requirement.tags().iter().map(|id| (id, requirement.key)));
        let matched = ids.filter(|(id, _)| class.matched_tags.iter().any(|matched| *id == matched));
        let placed = matched.filter_map(|(id, is_key)| Some((tags.iter().position(|tag| tag.id == *id)?, is_key)));
        let (best, _) =
            placed.min_by_key(|&(at, is_key)| (!is_key, !can_open(&tags[at]), tags[at].instances.is_empty()))?;
        Some(best)
    });
    by_class.or_else(|| tags.iter().position(can_open))
}

/// What the lead tag saw. A class's sentence lists everything that it covers, most of which is not happening.
pub fn headline(manifest: &Manifest, primary: Option<&FaultClass>, lead: Option<&str>) -> String {
    let sentences = match lead.and_then(|id| manifest.tag_definition(id)) {
        Some((_, spec)) if !spec.about.is_empty() => &spec.about,
        _ => about_class(manifest, primary),
    };
    sentences.split(". ").next().unwrap_or_default().trim_end_matches('.').replace('`', "")
}

pub fn about_class<'a>(manifest: &'a Manifest, class: Option<&FaultClass>) -> &'a str {
    let spec = class.and_then(|class| manifest.classes.get(&class.class));
    spec.map_or("Something is abnormal, and no known kind of fault fits.", |spec| &spec.about)
}
