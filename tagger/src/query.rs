//! Typed, pure questions about a window of a cluster's records. Drill-downs are made of them.

use std::collections::BTreeMap;

use sigtag_proto::Millis;
use sigtag_proto::record::{Event, SlowQuery};
use sigtag_proto::vocabulary::{Component, Level, Source, SourceState};

use crate::cluster::View;
use crate::records::{Kept, Log};

/// Both ends are inside it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    pub start: Millis,
    pub end: Millis,
}

/// Finding nothing and being unable to look are different answers.
#[derive(Debug)]
pub(crate) enum Answer<T> {
    Rows(Vec<T>),
    NotCheckable,
}

/// What one statement used during a window.
#[derive(Debug, Default)]
pub(crate) struct Statement<'a> {
    pub digest: &'a str,
    pub text: Option<&'a str>,
    /// Its part of the CPU time in TopSQL.
    pub cpu_share: Option<f64>,
    pub slow_runs: u64,
    pub slow_seconds: f64,
    pub keys_scanned: f64,
    pub slowest: Option<&'a SlowQuery>,
}

/// The lines of one template.
#[derive(Debug)]
pub(crate) struct LogGroup<'a> {
    pub latest: &'a Kept<Log>,
    pub count: u64,
}

pub(crate) fn number(query: &SlowQuery, name: &str) -> f64 {
    query.numbers.get(name).copied().unwrap_or_default()
}

impl<'a> View<'a> {
    fn answer<T>(&self, rows: Vec<T>, sources: &[Source]) -> Answer<T> {
        let could_look = sources.iter().any(|source| self.source_state(*source) == SourceState::Available);
        if rows.is_empty() && !could_look { Answer::NotCheckable } else { Answer::Rows(rows) }
    }

    /// The heaviest statements in the cluster, or on one node: those that it ran, or whose slowest task it held.
    pub(crate) fn top_statements(&self, window: Window, node: Option<&str>, limit: usize) -> Answer<Statement<'a>> {
        let records = &self.cluster.records;
        let is_there = |instance: &str| node.is_none_or(|node| node == instance);
        let mut statements: BTreeMap<&str, Statement> = BTreeMap::new();
        let points = || records.top_sql.between(window.start, window.end).filter(|kept| is_there(&kept.instance));
        let all_cpu: f64 = points().map(|kept| kept.item.cpu_ms).sum();
        for point in points().map(|kept| &kept.item).filter(|point| !point.digest.is_empty() && all_cpu > 0.0) {
            *statements.entry(&point.digest).or_default().cpu_share.get_or_insert(0.0) += point.cpu_ms / all_cpu;
        }
        let slow = records.slow_queries.between(window.start, window.end).filter(|kept| !kept.item.internal);
        let slow =
            slow.filter(|kept| is_there(&kept.instance) || kept.item.slowest_store.as_deref().is_some_and(is_there));
        for query in slow.map(|kept| &kept.item) {
            let (statement, seconds) = (statements.entry(&query.digest).or_default(), number(query, "query_time"));
            statement.slow_runs += 1;
            statement.slow_seconds += seconds;
            statement.keys_scanned += number(query, "total_keys");
            statement.slowest = statement.slowest.filter(|own| number(own, "query_time") >= seconds).or(Some(query));
        }
        // TopSQL and the slow log each give a statement a share. Either may be absent, so the shares add up.
        let all_slow = statements.values().map(|statement| statement.slow_seconds).sum::<f64>().max(f64::MIN_POSITIVE);
        let weight =
            |statement: &Statement| statement.cpu_share.unwrap_or_default() + statement.slow_seconds / all_slow;
        let named =
            statements.into_iter().map(|(digest, own)| Statement { digest, text: records.statement(digest), ..own });
        let mut rows: Vec<Statement> = named.collect();
        rows.sort_by(|left, right| weight(right).total_cmp(&weight(left)));
        rows.truncate(limit);
        self.answer(rows, &[Source::TopSql, Source::SlowQuery])
    }

    /// A component's warnings and errors by template, the worst and most frequent first.
    ///
    /// With `about`, lines that name another subject or come from another node are left out.
    pub(crate) fn log_slice(
        &self,
        window: Window,
        component: Component,
        about: Option<&str>,
        limit: usize,
    ) -> Answer<LogGroup<'a>> {
        let nodes = &self.cluster.nodes;
        let is_about = |kept: &Kept<Log>| match about {
            Some(name) if nodes.get(name).is_some() => *kept.instance == *name,
            // A changefeed is `default/orders` in some places and `orders` in others.
            Some(name) => kept.item.event.subject.as_deref().is_none_or(|own| own.rsplit('/').next() == Some(name)),
            None => true,
        };
        let lines = self.cluster.records.logs.between(window.start, window.end);
        let mut groups: BTreeMap<u64, LogGroup> = BTreeMap::new();
        for kept in
            lines.filter(|kept| kept.component == component && kept.item.event.level >= Level::Warn && is_about(kept))
        {
            let group = groups.entry(kept.item.event.template).or_insert(LogGroup { latest: kept, count: 0 });
            *group = LogGroup { latest: kept, count: group.count + 1 };
        }
        let mut rows: Vec<LogGroup> = groups.into_values().collect();
        rows.sort_by_key(|group| std::cmp::Reverse((group.latest.item.event.level, group.count)));
        rows.truncate(limit);
        let has_logs = nodes.iter().any(|(_, node)| node.component == component && node.logged_at.is_some());
        self.answer(rows, if has_logs { &[Source::Logs] } else { &[] })
    }

    /// Given and derived events, oldest first.
    pub(crate) fn event_list(&self, window: Window) -> Vec<&'a Kept<Event>> {
        let mut events: Vec<_> = self.cluster.records.events.between(window.start, window.end).collect();
        events.sort_by_key(|kept| kept.at);
        events
    }
}
