//! A cluster's recent logs, slow queries, TopSQL and events, and the numbers that signals take from them.

mod measure;
mod novelty;
mod recorded;
mod restarts;
mod slow_query;
mod stored;

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::record::{Event, LogEvent, SlowQuery, TopSql};
use sigtag_proto::vocabulary::{Component, Source};

use crate::runs::Runs;
use crate::time::{HOUR, RETENTION};
use crate::time::{QUARTER_HOUR, Window};
pub(crate) use measure::Context;
use novelty::Novelty;
pub(crate) use recorded::Recorded;
use restarts::Restarts;
pub(crate) use restarts::Witness;
pub(crate) use slow_query::{number, operator};
pub(crate) use stored::{Gap, Points, Stored};

pub(crate) const DETAIL_RETENTION: Millis = 6 * HOUR;
/// By this age a record is in a file, where there is a state to write to.
pub(crate) const STORED_WITHIN: Millis = 3 * HOUR;

/// A record, placed on a node.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Kept<T> {
    /// Its own time.
    pub at: Millis,
    /// The step that first counted it. Signals go by this, so a record that comes minutes late is still judged.
    counted_at: Millis,
    pub component: Component,
    /// Empty for the whole cluster.
    pub instance: Arc<str>,
    pub item: T,
}

impl<T> Kept<T> {
    pub(crate) fn new(at: Millis, counted_at: Millis, component: Component, instance: Arc<str>, item: T) -> Self {
        Self { at, counted_at, component, instance, item }
    }

    pub(crate) fn with<U>(&self, item: U) -> Kept<U> {
        Kept::new(self.at, self.counted_at, self.component, self.instance.clone(), item)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Log {
    pub event: LogEvent,
    /// No line of this template had come before the last minutes.
    pub is_new: bool,
}

/// Records in the order counted, with a bound on their number.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Shelf<T, const CAPACITY: usize>(VecDeque<Kept<T>>, #[serde(default)] Losses);

/// The own times of the records that have left a shelf.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Losses {
    pub gone: Option<Window>,
    /// Those that had to make room before a file could take them over.
    pub crowded_out: Runs,
}

impl Losses {
    fn note(&mut self, at: Millis) {
        self.gone = Some(self.gone.map_or(Window::at(at), |gone| gone.hull(Window::at(at))));
    }
}

impl<T, const CAPACITY: usize> Default for Shelf<T, CAPACITY> {
    fn default() -> Self {
        Self(VecDeque::new(), Losses::default())
    }
}

impl<T, const CAPACITY: usize> Shelf<T, CAPACITY> {
    fn push(&mut self, mut kept: Kept<T>) {
        kept.counted_at = self.0.back().map_or(kept.counted_at, |last| last.counted_at.max(kept.counted_at));
        if self.0.len() == CAPACITY
            && let Some(oldest) = self.0.pop_front()
        {
            self.1.note(oldest.at);
            if kept.counted_at - oldest.at < STORED_WITHIN {
                self.1.crowded_out.note(oldest.at, QUARTER_HOUR);
            }
        }
        self.0.push_back(kept);
    }

    fn expire(&mut self, through: Millis) {
        while let Some(old) = self.0.pop_front_if(|kept| kept.counted_at <= through) {
            self.1.note(old.at);
        }
    }

    fn counted_after(&self, after: Millis) -> impl DoubleEndedIterator<Item = &Kept<T>> {
        self.0.range(self.0.partition_point(|kept| kept.counted_at <= after)..)
    }

    /// The own time of the first record to be counted of those after `after`.
    pub fn first_after(&self, after: Millis) -> Option<Millis> {
        self.counted_after(after).map(|kept| kept.at).find(|at| *at > after)
    }

    pub fn oldest(&self) -> Option<Millis> {
        self.0.iter().map(|kept| kept.at).min()
    }

    /// The records whose own time is from `start` through `end`.
    pub fn between(&self, start: Millis, end: Millis) -> impl DoubleEndedIterator<Item = &Kept<T>> {
        self.counted_after(start.saturating_sub(1)).filter(move |kept| (start..=end).contains(&kept.at))
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Records {
    pub logs: Shelf<Log, 20_000>,
    pub slow_queries: Shelf<SlowQuery, 10_000>,
    /// Summed per step, instance and statement.
    pub top_sql: Shelf<TopSql, 50_000>,
    pub events: Shelf<Event, 5_000>,
    /// Where the step being filled keeps each instance and statement's TopSQL sums, counted from its first row.
    #[serde(skip)]
    top_sql_rows: hashbrown::HashMap<(Arc<str>, String, String), usize>,
    event_count: u64,
    novelty: Novelty,
    restarts: Restarts,
}

impl Records {
    pub fn add_log(&mut self, kept: Kept<LogEvent>) {
        let is_new = kept.item.pattern.is_none() && self.novelty.is_new_template(kept.item.template, kept.at);
        let Kept { at, counted_at, component, instance, item: event } = kept;
        self.logs.push(Kept::new(at, counted_at, component, instance, Log { event, is_new }));
    }

    /// Notes that a node wrote a log line.
    pub fn saw_logs(&mut self, instance: &Arc<str>, at: Millis) {
        self.novelty.watch_logs(at);
        self.restarts.saw_logs(instance, at);
    }

    pub fn add_slow_query(&mut self, mut kept: Kept<SlowQuery>) {
        self.novelty.annotate(&mut kept.item, kept.at);
        self.slow_queries.push(kept);
    }

    pub fn add_top_sql(&mut self, mut kept: Kept<TopSql>) {
        self.novelty.saw_top_sql(&mut kept.item, kept.at);
        let rows = &mut self.top_sql.0;
        if rows.back().is_none_or(|last| last.counted_at != kept.counted_at) {
            self.top_sql_rows.clear();
        }
        let key = (kept.instance.clone(), kept.item.digest.clone(), kept.item.plan_digest.clone());
        let filled = self.top_sql_rows.len();
        let row = *self.top_sql_rows.entry(key).or_insert(filled);
        match (rows.len() + row).checked_sub(filled).and_then(|position| rows.get_mut(position)) {
            Some(sum) => {
                sum.at = sum.at.max(kept.at);
                sum.item.cpu_ms += kept.item.cpu_ms;
                sum.item.read_keys += kept.item.read_keys;
                sum.item.write_keys += kept.item.write_keys;
                sum.item.executions += kept.item.executions;
            }
            None if row == filled => self.top_sql.push(kept),
            None => {}
        }
    }

    pub fn add_event(&mut self, mut kept: Kept<Event>, witness: Witness) {
        if let Some(kind) = self.restarts.classify(&kept, witness) {
            kept.item.kind = kind;
            self.events.push(kept);
            self.event_count += 1;
        }
    }

    pub fn losses(&self, source: Source) -> Option<&Losses> {
        match source {
            Source::Logs => Some(&self.logs.1),
            Source::SlowQuery => Some(&self.slow_queries.1),
            Source::TopSql => Some(&self.top_sql.1),
            Source::Events => Some(&self.events.1),
            Source::Metrics | Source::ToolStatus => None,
        }
    }

    /// How many events there have ever been.
    pub fn event_count(&self) -> u64 {
        self.event_count
    }

    /// A statement's redacted text, from whichever source gave it.
    pub fn statement(&self, digest: &str) -> Option<&str> {
        self.novelty.statement(digest)
    }

    /// Called before an entry moves the clock: however far one does, a file can take its records over until the next.
    pub fn expire(&mut self, now: Option<Millis>) {
        let Some(now) = now else { return };
        self.logs.expire(now - DETAIL_RETENTION);
        self.slow_queries.expire(now - DETAIL_RETENTION);
        self.top_sql.expire(now - DETAIL_RETENTION);
        self.events.expire(now - RETENTION);
    }
}
