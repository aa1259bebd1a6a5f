//! The state of a cluster's nodes, of its changefeeds, and of the collection of its data.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::{Component, Source};

use super::answer::{Found, Row, rounded, row, timed};
use super::asked::{Asked, MAX_ROWS, scope_of};
use super::contract::Scope;
use super::request::{Aggregate, advice};
use super::series::{aggregate, is_same_subject, span};
use super::{QueryError, invalid};
use crate::cluster::View;
use crate::cluster::signals::SignalState;
use crate::cluster::sources::DATA_SOURCES;
use crate::nodes::RETIRE_AFTER;
use crate::records::Gap;
use crate::tags::Tag;
use crate::time::Window;

const MAX_NAMES: usize = 20;

impl<'a> View<'a> {
    /// The episodes that were open at some time in the window.
    pub(super) fn tags_in(&self, window: Window) -> impl Iterator<Item = &'a Tag> + use<'a> {
        self.cluster.tags.since(window.start).filter(move |tag| tag.started_at <= window.end && !tag.is_variant)
    }

    /// The ids of the window's tags, by each node and subject that they are about.
    fn tags_by_member(&self, window: Window) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
        let mut all: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for tag in self.tags_in(window) {
            for member in tag.all_instances.iter().chain(&tag.subjects) {
                all.entry(member).or_default().insert(&tag.id);
            }
        }
        all
    }

    pub(super) fn task_signals(&self) -> impl Iterator<Item = &'a SignalState> {
        self.cluster.signals.iter().filter(|state| scope_of(self.definition(state)) == Scope::Changefeed)
    }
}

impl Asked {
    pub(super) fn topology(&self, view: View) -> Found {
        let (nodes, tags) = (&view.cluster.nodes, view.tags_by_member(self.window));
        let wanted = nodes.iter().filter(|(name, node)| {
            self.node.as_deref().is_none_or(|own| own == &***name)
                && self.component.is_none_or(|own| own == node.component)
        });
        let mut wanted: Vec<_> = wanted.collect();
        wanted.sort_by_key(|(name, node)| {
            (std::cmp::Reverse(tags.get(&***name).map_or(0, BTreeSet::len)), node.component)
        });
        let gap = match view.outside_the_data(&DATA_SOURCES, self.window) {
            Some(outside) => Some(Gap::new(false, "incomplete", outside)),
            None if self.window.start < view.now() - RETIRE_AFTER => {
                Some(Gap::new(false, "not_kept", "a node that left over a day ago is not listed; its series are kept"))
            }
            None => None,
        };
        let aliases = nodes.aliases_by_node();
        let found = Found::of(wanted, self.limit(100), gap, |(name, node)| {
            row! {
                "instance_id": name, "component": node.component, "node_group": view.setup.profile.node_group(name),
                "aliases": aliases.get(name).map_or(&[][..], Vec::as_slice),
                "tags": tags.get(&**name).cloned().unwrap_or_default(),
                "at": node.measured_at.max(node.logged_at).map(rfc3339),
                "last_metric": node.measured_at.map(rfc3339), "last_log": node.logged_at.map(rfc3339),
            }
        });
        found.noting(
            true,
            "the nodes are those known now, and `at` is when each was last heard; `tags` are the window's",
        )
    }

    pub(super) fn changefeeds(&self, view: View) -> Result<Found, QueryError> {
        let mut feeds: BTreeMap<Arc<str>, (Window, Row)> = BTreeMap::new();
        for state in view.task_signals() {
            for (name, points) in view.points(state, self.window) {
                let (all, signals) = feeds.entry(name).or_insert((span(&points), Row::new()));
                let values = row! {
                    "last": rounded(aggregate(&points, Aggregate::Last)), "max": rounded(aggregate(&points, Aggregate::Max)),
                    "unit": view.definition(state).spec.unit,
                };
                *all = all.hull(span(&points));
                signals.insert(state.name.to_string(), values.into());
            }
        }
        let oldest = feeds.values().map(|(span, _)| span.start).min();
        let known = view.task_signals().flat_map(|state| state.watch.subjects()).chain(feeds.keys());
        let known: BTreeSet<Arc<str>> = known.cloned().collect();
        let gap = view.signal_gap(Source::Metrics, self.window, oldest).or_else(|| {
            let message =
                "no metrics come from TiCDC: that is no proof that a changefeed is well, or that there is none";
            (known.is_empty() && !view.cluster.nodes.has(Component::Ticdc))
                .then(|| Gap::new(false, "not_configured", message))
        });
        if let Some(name) = &self.query.changefeed_id {
            if !known.is_empty() && !known.iter().any(|own| is_same_subject(own, name)) {
                return invalid(format!("there is no changefeed `{name}`{}", advice(name, known)));
            }
            feeds.retain(|own, _| is_same_subject(own, name));
        }
        let tags = view.tags_by_member(self.window);
        let mut feeds: Vec<_> = feeds.into_iter().collect();
        feeds.sort_by_key(|(name, _)| !tags.contains_key(&**name));
        Ok(Found::of(feeds, self.limit(20), gap, |(name, (span, signals))| {
            let tags = tags.get(&*name).cloned().unwrap_or_default();
            row! { "changefeed_id": name, "tags": tags; timed(span), row! { "signals": signals } }
        }))
    }

    /// A row for each trouble with the input, then one for each source.
    pub(super) fn collection(&self, view: View) -> Found {
        let is_fact = |tag: &&Tag| view.setup.manifest.tags.get(&tag.definition).is_some_and(|own| own.fact.is_some());
        let troubles = view.tags_in(self.window).filter(is_fact).map(|tag| {
            row! {
                "source": tag.source, "tag": tag.id, "summary": tag.notes, "instance_count": tag.all_instances.len(),
                "instances": tag.all_instances[..tag.all_instances.len().min(MAX_NAMES)];
                timed(Window { start: tag.started_at, end: tag.last_seen.max(tag.started_at) }),
                row! { "excerpt": tag.excerpt },
            }
        });
        let sources = DATA_SOURCES.map(|source| {
            let flow = view.cluster.sources.flow(source);
            row! {
                "source": source, "state": view.source_state_in(source, self.window),
                "summary": view.source_gap(source, self.window).map(|gap| gap.message),
                "first_seen": flow.map(|flow| rfc3339(flow.oldest)), "last_seen": flow.map(|flow| rfc3339(flow.newest));
                timed(self.window),
            }
        });
        Found::of(troubles.chain(sources).collect(), self.limit(MAX_ROWS), None, |row| row)
    }
}
