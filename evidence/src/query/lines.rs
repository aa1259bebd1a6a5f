//! Log lines and events.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use sigtag_proto::record::Event;
use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::{Component, Level, Source};
use wildmatch::WildMatch;

use super::answer::{Found, Row, rounded, row, timed};
use super::asked::Asked;
use super::request::advice;
use super::series::is_same_subject;
use super::{QueryError, Selection, invalid};
use crate::cluster::View;
use crate::records::Gap;
use crate::records::{Kept, Log};
use crate::time::Window;

const LONGEST_NAME: usize = 128;

/// The lines of one template.
#[derive(Debug)]
pub(crate) struct LogGroup<'a> {
    pub latest: &'a Kept<Log>,
    pub count: u64,
    span: Window,
    nodes: BTreeSet<&'a str>,
}

impl<'a> LogGroup<'a> {
    /// The worst and most frequent first.
    pub fn all(lines: impl Iterator<Item = &'a Kept<Log>>) -> Vec<Self> {
        let mut groups: BTreeMap<u64, Self> = BTreeMap::new();
        for kept in lines {
            let first = || Self { latest: kept, count: 0, span: Window::at(kept.at), nodes: BTreeSet::new() };
            let group = groups.entry(kept.item.event.template).or_insert_with(first);
            group.latest = if kept.at >= group.latest.at { kept } else { group.latest };
            group.count += 1;
            group.span = group.span.hull(Window::at(kept.at));
            group.nodes.insert(&kept.instance);
        }
        let mut groups: Vec<Self> = groups.into_values().collect();
        groups.sort_by_key(|group| Reverse((group.latest.item.event.level, group.count)));
        groups
    }
}

/// `restart` also names `crash_restart`, and `*` stands for any text.
pub(super) fn is_of_kind(kind: &str, wanted: &str) -> bool {
    WildMatch::new_case_insensitive(wanted).matches(kind)
        || kind.split('_').any(|word| word.eq_ignore_ascii_case(wanted))
}

fn line(kept: &Kept<Log>) -> Row {
    let event = &kept.item.event;
    // A subject is cut from the line, so only what looks like a name may stand outside the excerpt.
    let is_name = |text: &&String| {
        text.len() <= LONGEST_NAME && text.bytes().all(|own| own.is_ascii_alphanumeric() || b"-_./:".contains(&own))
    };
    row! {
        "at": rfc3339(kept.at), "instance_id": kept.instance, "component": kept.component, "level": event.level,
        "pattern": event.pattern, "subject": event.subject.as_ref().filter(is_name), "value": event.value.map(rounded),
        "excerpt": event.excerpt,
    }
}

impl<'a> View<'a> {
    /// With a subject, lines that name another are left out, and lines that name none stay.
    pub(crate) fn log_lines(
        &self,
        window: Window,
        (component, level): (Option<Component>, Level),
        Selection { node, subject, signal }: Selection,
    ) -> impl Iterator<Item = &'a Kept<Log>> {
        self.logs(window).filter(move |kept| {
            let event = &kept.item.event;
            component.is_none_or(|own| own == kept.component)
                && event.level >= level
                && node.is_none_or(|node| *kept.instance == *node)
                && subject.zip(event.subject.as_deref()).is_none_or(|(wanted, own)| is_same_subject(own, wanted))
                && signal.is_none_or(|signal| signal.counts(Source::Logs, kept))
        })
    }

    /// Why no line of this component or node shows nothing.
    pub(crate) fn log_gap(&self, window: Window, component: Option<Component>, node: Option<&str>) -> Option<Gap> {
        let is_heard = self.cluster.nodes.iter().any(|(name, own)| {
            own.logged_at.is_some()
                && component.is_none_or(|it| it == own.component)
                && node.is_none_or(|it| it == &**name)
        });
        let sender = node.or(component.map(Component::as_str)).filter(|_| !is_heard);
        let gap = self.gap(&[Source::Logs], window);
        gap.or_else(|| Some(Gap::new(false, "not_configured", format!("no logs come from {}", sender?))))
    }

    /// Given and derived events, oldest first.
    pub(crate) fn event_list(&self, window: Window) -> Vec<&'a Kept<Event>> {
        let mut events: Vec<_> = self.cluster.records.events.between(window.start, window.end).collect();
        events.sort_by_key(|kept| kept.at);
        events
    }
}

impl Asked {
    pub(super) fn check_signal_source(&self, view: View, sources: &[Source]) -> Result<(), QueryError> {
        match self.selection(view).signal.filter(|signal| !sources.contains(&signal.source())) {
            Some(own) => {
                invalid(format!("{} comes from {}: ask for it on the channel metrics", own.name, own.source()))
            }
            None => Ok(()),
        }
    }

    pub(super) fn log_slice(&self, view: View) -> Result<Found, QueryError> {
        self.check_signal_source(view, &[Source::Logs])?;
        let (query, patterns) = (&self.query, &view.setup.manifest.patterns);
        let level = query.level.as_ref().map(|own| own.to_lowercase().replace("warning", "warn"));
        let Some(level) = level.as_deref().map_or(Some(Level::Debug), Level::parse) else {
            return invalid("`level` is debug, info, warn, error or fatal");
        };
        if let Some(name) = query.pattern.as_ref().filter(|name| !patterns.contains_key(*name)) {
            return invalid(format!("there is no log pattern `{name}`{}", advice(name, patterns.keys())));
        }
        let component = self.component.or(query.changefeed_id.as_ref().map(|_| Component::Ticdc));
        let lines = view.log_lines(self.window, (component, level), self.selection(view));
        let mut lines: Vec<_> =
            lines.filter(|kept| query.pattern.is_none() || kept.item.event.pattern == query.pattern).collect();
        let gap = match lines.is_empty() {
            true => view.log_gap(self.window, component, self.node.as_deref()),
            false => view.gap(&[Source::Logs], self.window),
        };
        let found = if query.group == Some(true) {
            Found::of(LogGroup::all(lines.into_iter()), self.limit(20), gap, |group| {
                row! { "count": group.count, "instance_count": group.nodes.len(); timed(group.span), line(group.latest) }
            })
        } else {
            // The limit keeps the worst and the newest, which are then shown in order.
            lines.sort_by_key(|kept| Reverse((kept.item.event.level, kept.at)));
            let shown = lines.len().min(self.limit(20));
            lines[..shown].sort_by_key(|kept| kept.at);
            Found::of(lines, shown, gap, line)
        };
        let names_nothing = found.rows.is_empty() && query.changefeed_id.is_some();
        Ok(found
            .noting(true, "only errors, and lines that match a pattern of the manifest, are kept")
            .noting(names_nothing, "no line names this changefeed: check its id against the channel task_state"))
    }

    pub(super) fn events(&self, view: View) -> Result<Found, QueryError> {
        self.check_signal_source(view, &[Source::Events])?;
        let (window, Selection { node, signal, .. }) = (self.window, self.selection(view));
        let kinds = self.query.kinds.as_deref().unwrap_or_default();
        let mut events = view.event_list(window);
        let others: BTreeSet<&str> = events.iter().map(|kept| &*kept.item.kind).collect();
        events.retain(|kept| {
            (kinds.is_empty() || kinds.iter().any(|kind| is_of_kind(&kept.item.kind, kind)))
                && node.is_none_or(|node| *kept.instance == *node)
                && signal.is_none_or(|signal| signal.counts(Source::Events, kept))
        });
        // Logs and metrics tell of events too, so any one source that covers the window will do.
        let sources = [Source::Events, Source::Logs, Source::Metrics];
        let gaps = sources.iter().filter(|own| view.cluster.sources.is_configured(**own));
        let gaps: Option<Vec<Gap>> = gaps.map(|source| view.source_gap(*source, window)).collect();
        let gap = gaps.and_then(|gaps| gaps.into_iter().min_by_key(|gap| gap.is_total));
        let gap = gap.or_else(|| view.storage_gap(Source::Events, window));
        let is_filtered_out = events.is_empty() && !others.is_empty();
        let found = Found::of(events, self.limit(50), gap, |kept| {
            row! {
                "at": rfc3339(kept.at), "kind": kept.item.kind, "component": kept.component,
                "instance_id": Some(&kept.instance).filter(|name| !name.is_empty()),
                "excerpt": Some(&kept.item.detail).filter(|detail| !detail.is_empty()),
            }
        });
        let is_derived = view.source_gap(Source::Events, window).is_some();
        let others = Vec::from_iter(others.into_iter().take(20)).join(", ");
        Ok(found
            .noting(is_derived, "no feed of events covers the window: these are the ones that logs and metrics show")
            .noting(is_filtered_out, format!("the window has other events: {others}")))
    }
}
