//! Decides which tags stay visible but open no incident: those under a silence, and those that planned work explains.

use std::collections::BTreeMap;

use sigtag_proto::{HOUR, MINUTE, Millis, SECOND, Severity, Silence, Tag, Timestamp, members};
use wildmatch::WildMatch;

use super::TagSet;
use crate::manifest::spec::InhibitRule;
use crate::nodes::Nodes;
use crate::settings::ClusterConfig;

/// No rule inhibits for longer after its tag has closed.
const LONGEST_INHIBITION: Millis = 6 * HOUR;
/// Work is seen some steps after its effects begin, so it also explains what began this long before it.
const REACHES_BACK: Millis = 5 * MINUTE;

/// All that decides whether a tag is silenced, beside the other tags.
#[derive(Clone, Copy)]
pub(crate) struct Inhibitors<'a> {
    pub config: &'a ClusterConfig,
    pub silences: &'a BTreeMap<String, Silence>,
    pub nodes: &'a Nodes,
}

fn matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name))
}

/// A silence for some nodes does not cover a tag that has spread to another.
fn covers(silence: &Silence, tag: &Tag) -> bool {
    let members = tag.members();
    let names_tag =
        silence.tags.is_empty() || matches(&silence.tags, &tag.id) || matches(&silence.tags, &tag.definition);
    let names_members = !members.is_empty() && members.iter().all(|name| matches(&silence.instances, name));
    names_tag && (silence.instances.is_empty() || names_members)
}

impl Inhibitors<'_> {
    /// Sets each firing tag's `silenced_by`. `previous` is the set before this judgement.
    pub(super) fn apply(self, firing: &mut [Tag], previous: &TagSet, now: Timestamp) {
        let is_replaced = |tag: &Tag| tag.ended_at.is_none() && firing.iter().any(|current| current.id == tag.id);
        let recent = firing.iter().chain(previous.since(now - LONGEST_INHIBITION).filter(|tag| !is_replaced(tag)));
        let rules: Vec<_> = recent.filter_map(|work| Some((work, self.running_rule(work, now)?))).collect();

        let reason = |tag: &Tag| {
            let before = previous.open.get(&tag.id);
            let silence = self.silences.values().find(|silence| self.is_running(silence, now) && covers(silence, tag));
            let work = rules.iter().find(|(work, rule)| self.inhibits(work, rule, tag, before));
            // A tag stays open for some steps after its condition last held, and stays silenced for those.
            let running_out = before.filter(|before| tag.last_seen <= before.last_seen && tag.last_seen < now);
            let reason = silence.map(|silence| &*silence.id).or(work.map(|(work, _)| &*work.id));
            reason.or(running_out.and_then(|before| before.silenced_by.as_deref())).map(String::from)
        };
        let reasons: Vec<_> = firing.iter().map(reason).collect();
        firing.iter_mut().zip(reasons).for_each(|(tag, reason)| tag.silenced_by = reason);
    }

    /// Steps are judged a little after they end, and a silence is meant from the moment that it is made.
    fn is_running(&self, silence: &Silence, now: Timestamp) -> bool {
        silence.start <= (now + 2 * self.config.step()).millis() && now.millis() < silence.end
    }

    /// The tag's inhibit rule, if it has one that still applies.
    fn running_rule(&self, tag: &Tag, now: Timestamp) -> Option<&InhibitRule> {
        let rule = self.config.manifest.tags.get(&tag.definition)?.excuses.as_ref()?;
        let lingers = rule.lingers.as_secs().saturating_mul(SECOND);
        (!tag.is_variant && now - tag.ended_at.unwrap_or(now) <= lingers).then_some(rule)
    }

    /// Whether the planned `work` explains `tag`, which was `before` at the last judgement.
    fn inhibits(&self, work: &Tag, rule: &InhibitRule, tag: &Tag, before: Option<&Tag>) -> bool {
        let is_there = || {
            let (worked_on, affected) =
                (self.nodes.places(members(&work.all_instances, &work.subjects)), tag.members());
            !affected.is_empty() && affected.iter().all(|name| worked_on.has(name))
        };
        let is_named = matches(&rule.anywhere, &tag.definition)
            || (matches(&rule.tags, &tag.definition) && (!rule.same_node || is_there()));
        // A restart that is meant to cure a fault does not explain it.
        let came_first = before.is_some_and(Tag::is_actionable)
            && (tag.started_at < work.started_at - REACHES_BACK || tag.last_seen < work.started_at);
        let is_too_grave = tag.severity == Some(Severity::Critical) && !rule.even_critical;
        work.id != tag.id && is_named && !came_first && !is_too_grave
    }
}
