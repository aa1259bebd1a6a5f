//! Decides which tags stay visible but open no incident: those under a silence, and those that planned work explains.

use std::collections::BTreeMap;
use std::sync::Arc;

use sigtag_proto::Millis;
use sigtag_proto::journal::Silence;
use sigtag_proto::vocabulary::Severity;
use wildmatch::WildMatch;

use super::{Board, Tag};
use crate::nodes::{Nodes, is_same_place};
use crate::settings::Setup;

/// No excuse lingers for longer.
const LONGEST_EXCUSE: Millis = 6 * 3_600_000;
/// Work is seen some steps after its effects begin.
const EXCUSE_REACHES_BACK: Millis = 5 * 60_000;

fn matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name))
}

/// The tag's nodes or, if it has none, its other subjects.
fn members<'a>(nodes: &'a [Arc<str>], tag: &'a Tag) -> &'a [Arc<str>] {
    if nodes.is_empty() { &tag.subjects } else { nodes }
}

/// A silence for some nodes does not cover a tag that has spread to another.
fn covers(silence: &Silence, tag: &Tag) -> bool {
    let own = members(&tag.instances, tag);
    (silence.tags.is_empty() || matches(&silence.tags, &tag.id) || matches(&silence.tags, &tag.definition))
        && (silence.instances.is_empty() || !own.is_empty() && own.iter().all(|name| matches(&silence.instances, name)))
}

pub(super) fn apply(
    holding: &mut [Tag],
    board: &Board,
    silences: &BTreeMap<String, Silence>,
    setup: Setup,
    nodes: &Nodes,
    now: Millis,
) {
    let earlier = board
        .since(now - LONGEST_EXCUSE)
        .filter(|tag| holding.iter().all(|own| own.id != tag.id) || tag.ended_at.is_some());
    let candidates = holding.iter().map(|tag| (tag, now)).chain(earlier.map(|tag| (tag, tag.ended_at.unwrap_or(now))));
    let excuses: Vec<_> = candidates
        .filter(|(tag, _)| !tag.is_variant)
        .filter_map(|(tag, ended_at)| {
            let excuse = setup.manifest.tags.get(&tag.definition)?.excuses.as_ref()?;
            let is_running = now - ended_at <= excuse.lingers.as_secs() * 1000;
            is_running.then(|| (excuse, tag.id.clone(), members(&tag.all_instances, tag).to_vec(), tag.started_at))
        })
        .collect();
    // Steps are judged a little after they end, and a silence is meant from the moment that it is made.
    let step = setup.settings.step();
    let running = || silences.values().filter(|silence| silence.start <= now + 2 * step && now < silence.end);

    for tag in holding {
        let before = board.open.get(&tag.id);
        let excuse = excuses.iter().find(|(excuse, id, excused_nodes, since)| {
            let is_excused = |node: &str| excused_nodes.iter().any(|own| is_same_place(own, node, nodes));
            let own = members(&tag.instances, tag);
            let is_there = !own.is_empty() && own.iter().all(|node| is_excused(node));
            let is_named = matches(&excuse.anywhere, &tag.definition)
                || (is_there || !excuse.same_node) && matches(&excuse.tags, &tag.definition);
            // A restart that is meant to cure a fault does not explain it.
            let came_first = before.is_some_and(Tag::is_news)
                && (tag.started_at < since - EXCUSE_REACHES_BACK || tag.last_seen < *since);
            let is_too_grave = tag.severity == Some(Severity::Critical) && !excuse.even_critical;
            *id != tag.id && is_named && !came_first && !is_too_grave
        });
        let silence = running().find(|silence| covers(silence, tag));
        // A tag stays open for some steps after its condition last held. That tail is no news.
        let tail = before.filter(|before| tag.last_seen <= before.last_seen && tag.last_seen < now);
        let reason = silence.map(|silence| &silence.id).or(excuse.map(|(_, id, ..)| id));
        tag.silenced_by = reason.or(tail.and_then(|before| before.silenced_by.as_ref())).cloned();
    }
}
