//! Log lines and events.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use sigtag_proto::{Component, Level, Source, Window, non_empty};

use super::{Archived, Selection, records};
use crate::records::StoredRecord;
use crate::snapshot::Snapshot;

/// The lines of one template.
#[derive(Debug)]
pub struct LogGroup<'a> {
    pub latest: &'a StoredRecord,
    pub count: u64,
    pub span: Window,
    pub nodes: BTreeSet<&'a str>,
}

impl<'a> LogGroup<'a> {
    /// The worst and most frequent first.
    pub fn all(lines: impl IntoIterator<Item = &'a StoredRecord>) -> Vec<Self> {
        let mut groups: BTreeMap<(&str, &str), Self> = BTreeMap::new();
        for line in lines {
            let first = || Self { latest: line, count: 0, span: Window::at(line.at), nodes: BTreeSet::new() };
            // Lines whose templates were too many to keep are grouped by their pattern.
            let template = (&*line.record.variant, if line.is_mixed() { &*line.record.name } else { "" });
            let group = groups.entry(template).or_insert_with(first);
            if line.at >= group.latest.at {
                group.latest = line;
            }
            group.count += line.count();
            group.span = group.span.hull(line.span());
            group.nodes.insert(line.instance_name());
        }
        groups.into_values().sorted_by_key(|group| Reverse((group.latest.record.level, group.count))).collect()
    }
}

/// A subject may have its namespace before it in some places, as `default/orders`, and be `orders` in others.
pub fn is_same_subject(left: &str, right: &str) -> bool {
    left == right || left.rsplit('/').next() == Some(right) || right.rsplit('/').next() == Some(left)
}

/// The lines of at least this level. With a subject, lines that name another are left out, and lines that name none
/// stay.
pub fn log_lines<'a>(
    cluster: &'a Snapshot,
    archived: &'a Archived,
    window: Window,
    (component, level): (Option<Component>, Level),
    Selection { node, subject, signal }: Selection,
) -> Vec<&'a StoredRecord> {
    let is_selected = |line: &&StoredRecord| {
        component.is_none_or(|component| component == line.component)
            && line.record.level >= Some(level)
            && node.is_none_or(|node| line.instance_name() == node)
            && subject.zip(non_empty(&line.record.subject)).is_none_or(|(wanted, named)| is_same_subject(named, wanted))
            && signal.is_none_or(|signal| signal.counts(line))
    };
    records(cluster, archived, Source::Logs, window).filter(is_selected).collect()
}

/// Given and derived events, oldest first.
pub fn events(cluster: &Snapshot, window: Window) -> Vec<&StoredRecord> {
    cluster.records.buffer(Source::Events).within(window).sorted_by_key(|event| event.at).collect()
}
