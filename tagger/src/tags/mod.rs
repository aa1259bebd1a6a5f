//! A cluster's tags as episodes: each opens, may widen or gain confidence, and closes.

mod inhibit;

use std::collections::{BTreeMap, VecDeque};
use std::hash::Hash;

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use sigtag_proto::{RETENTION, Source, Tag, TagId, Timestamp, Transition, Window};

pub(crate) use self::inhibit::Inhibitors;

const MAX_CLOSED: usize = 2_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TagSet {
    open: BTreeMap<TagId, Tag>,
    /// In the order in which they closed.
    closed: VecDeque<Tag>,
}

/// What one judgement changed.
pub(crate) type TagChanges = BTreeMap<TagId, Transition>;

impl TagSet {
    pub fn open(&self) -> impl Iterator<Item = &Tag> + Clone {
        self.open.values()
    }

    /// The open tags, then those that closed at or after `since`, latest first.
    pub fn since(&self, since: Timestamp) -> impl Iterator<Item = &Tag> + Clone {
        self.open().chain(self.closed.iter().rev().take_while(move |tag| tag.ended_at >= Some(since)))
    }

    /// The episodes that were open at some time in the window, in the order of [`Self::since`].
    pub fn within(&self, window: Window) -> impl Iterator<Item = &Tag> + Clone {
        self.since(window.start).filter(move |tag| tag.started_at <= window.end)
    }

    /// Whether an episode, open or closed, has said as much about the same nodes at the time when `tag` last held.
    pub(crate) fn has_told(&self, tag: &Tag) -> bool {
        self.within(Window::new(tag.started_at, tag.last_seen))
            .any(|told| told.id == tag.id && without(&tag.instances, &told.all_instances).next().is_none())
    }

    /// Whether tags that ended at or after `since` may have made room for later ones.
    pub fn has_forgotten(&self, since: Timestamp) -> bool {
        self.closed.len() >= MAX_CLOSED && self.closed.front().is_some_and(|oldest| oldest.ended_at >= Some(since))
    }

    /// `firing` is every tag whose condition holds now.
    pub(crate) fn update(&mut self, mut firing: Vec<Tag>, inhibitors: Inhibitors, now: Timestamp) -> TagChanges {
        for tag in &mut firing {
            tag.all_instances.clone_from(&tag.instances);
            if let Some(before) = self.open.get(&tag.id) {
                continue_episode(tag, before);
            }
        }
        inhibitors.apply(&mut firing, self, now);

        let (mut changes, mut previous) = (TagChanges::new(), std::mem::take(&mut self.open));
        for mut tag in firing {
            let before = previous.remove(&tag.id);
            tag.actionable_at =
                if tag.is_actionable() { Some(now) } else { before.as_ref().and_then(|tag| tag.actionable_at) };
            let transition = match before {
                Some(before) => differs_materially(&tag, &before).then_some(Transition::Updated),
                None => Some(Transition::Opened),
            };
            changes.extend(transition.map(|transition| (tag.id.clone(), transition)));
            self.open.insert(tag.id.clone(), tag);
        }
        for (id, tag) in previous {
            changes.insert(id, Transition::Closed);
            self.closed.push_back(Tag { ended_at: Some(now), instances: tag.all_instances.clone(), ..tag });
        }
        self.closed.drain(..self.closed.len().saturating_sub(MAX_CLOSED));
        changes
    }

    pub(crate) fn expire(&mut self, now: Timestamp) {
        while self.closed.pop_front_if(|tag| tag.ended_at < Some(now - RETENTION)).is_some() {}
    }
}

/// Carries over what an episode keeps from step to step.
fn continue_episode(tag: &mut Tag, before: &Tag) {
    tag.opened_at = before.opened_at;
    if before.change.is_usual() && !tag.change.is_usual() {
        // The tag has left its usual pattern. It is dated from there, and not from where the pattern began.
        if tag.started_at <= before.started_at {
            tag.started_at = tag.last_seen;
        }
        return;
    }
    tag.started_at = before.started_at;
    tag.confidence = tag.confidence.max(before.confidence);
    tag.all_instances.extend(without(&before.all_instances, &tag.instances).cloned());
}

/// The names that are not among the `others`. A tag may name every node, so no list is searched for each name.
pub(crate) fn without<'a, T: Eq + Hash>(names: &'a [T], others: &'a [T]) -> impl Iterator<Item = &'a T> {
    let others: HashSet<&T> = others.iter().collect();
    names.iter().filter(move |name| !others.contains(name))
}

fn is_same_set<T: Eq + Hash>(left: &[T], right: &[T]) -> bool {
    left.len() == right.len() && without(left, right).next().is_none()
}

fn differs_materially(tag: &Tag, before: &Tag) -> bool {
    let verdict = |tag: &Tag| (tag.change.is_usual(), tag.confidence, tag.severity, tag.silenced_by.is_some());
    // The nodes and statements behind a count of records shift with every record, so only a metric's count.
    let members_differ = tag.source == Source::Metrics
        && !(is_same_set(&tag.instances, &before.instances) && is_same_set(&tag.subjects, &before.subjects));
    verdict(tag) != verdict(before) || members_differ || tag.all_instances.len() > before.all_instances.len()
}
