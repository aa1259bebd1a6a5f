//! What began when.

use sigtag_proto::{InstanceId, MINUTE, Record, Source, Tag, TimeScope, TimelineItem, Timestamp};

use super::scope::ReportScope;
use crate::lookup;

const MAX_EVENTS: usize = 200;
/// A report names so many of a tag's nodes on its timeline.
const NAMED_NODES: usize = 3;

pub struct TimelineEntry<'a> {
    pub at: Timestamp,
    pub origin: Origin<'a>,
    pub instances: Vec<InstanceId>,
    pub time_scope: TimeScope,
}

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// The first of the events of one kind that lie close together.
    Event(&'a Record),
    Onset(&'a Tag),
}

impl TimelineEntry<'_> {
    pub(super) fn published(mut self) -> TimelineItem {
        let (what, source) = match self.origin {
            Origin::Event(event) => (event.name.to_string(), Source::Events),
            Origin::Onset(tag) => {
                self.instances.truncate(NAMED_NODES);
                (tag.id.to_string(), tag.source)
            }
        };
        TimelineItem { at: self.at, what, source, instances: self.instances, time_scope: self.time_scope }
    }
}

/// The scope's events, and the onsets of those `tags` that are actionable, oldest first. Events of one kind within a
/// step, or a minute if that is less, are one entry. Also gives the number of older events that were left out.
pub fn timeline<'a>(scope: &ReportScope<'a>, tags: &[&'a Tag]) -> (Vec<TimelineEntry<'a>>, usize) {
    let (events, together) = (lookup::events(scope.cluster, scope.with_background()), scope.cluster.step().min(MINUTE));
    let skipped = events.len().saturating_sub(MAX_EVENTS);
    let mut entries: Vec<TimelineEntry> = Vec::new();
    for event in &events[skipped..] {
        let mut near = entries.iter_mut().rev().take_while(|entry| event.at - entry.at < together);
        match near.find(|entry| matches!(entry.origin, Origin::Event(first) if first.name == event.record.name)) {
            Some(same) => same.instances.extend(event.instance.clone().filter(|name| !same.instances.contains(name))),
            None => entries.push(TimelineEntry {
                at: event.at,
                origin: Origin::Event(&event.record),
                instances: Vec::from_iter(event.instance.clone()),
                time_scope: scope.time_scope_at(event.at),
            }),
        }
    }
    // A tag of events would repeat them.
    let onsets = tags.iter().filter(|tag| tag.is_actionable() && !tag.is_variant && tag.source != Source::Events);
    entries.extend(onsets.map(|tag| TimelineEntry {
        at: tag.started_at,
        origin: Origin::Onset(tag),
        instances: tag.instances.clone(),
        time_scope: scope.time_scope(tag),
    }));
    entries.sort_by_key(|entry| entry.at);
    (entries, skipped)
}
