//! A recording's records. They keep what only memory could say of them, such as that a plan was new.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::record::{Event, SlowQuery, TopSql};
use sigtag_proto::vocabulary::Source;

use super::Stored;
use super::{DETAIL_RETENTION, Kept, Log, Records, Shelf};
use crate::time::RETENTION;
use crate::time::step_end;

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Part<T> {
    /// Every record that was counted after this is here.
    whole_after: Millis,
    kept: Vec<Kept<T>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Recorded {
    logs: Part<Log>,
    slow_queries: Part<SlowQuery>,
    top_sql: Part<TopSql>,
    events: Part<Event>,
    /// Redacted text by digest.
    statements: BTreeMap<String, String>,
}

impl<T: Clone> Part<T> {
    fn of<const N: usize>(shelf: &Shelf<T, N>, expired_through: Millis, after: Millis, end: Millis) -> Self {
        let overflowed = shelf.0.front().filter(|_| shelf.0.len() == N).map(|oldest| oldest.counted_at);
        Self {
            whole_after: after.max(expired_through).max(overflowed.unwrap_or(Millis::MIN)),
            kept: shelf.counted_after(after).filter(|kept| kept.counted_at <= end).cloned().collect(),
        }
    }

    fn play<const N: usize>(&self, shelf: &mut Shelf<T, N>, after: Millis, end: Millis) -> usize {
        let later = &self.kept[self.kept.partition_point(|kept| kept.counted_at <= after)..];
        let due = &later[..later.partition_point(|kept| kept.counted_at <= end)];
        due.iter().for_each(|kept| shelf.push(kept.clone()));
        due.len()
    }

    /// Files know only a record's own time, so it counts in that step.
    fn add_stored(&mut self, mut stored: Vec<Kept<T>>, step: Millis) {
        let held_from = self.kept.first().map_or(Millis::MAX, |first| first.counted_at).min(self.whole_after + 1);
        stored.iter_mut().for_each(|kept| kept.counted_at = step_end(kept.at, step));
        stored.retain(|kept| kept.counted_at < held_from);
        stored.sort_by_key(|kept| kept.counted_at);
        self.kept.splice(..0, stored);
    }

    fn forget_through(&mut self, through: Millis) {
        self.kept.retain(|kept| kept.counted_at > through);
        self.whole_after = self.whole_after.max(through);
    }

    fn sample(&mut self, most: usize) {
        let every = self.kept.len().div_ceil(most);
        if every > 1 {
            self.kept = self.kept.iter().step_by(every).cloned().collect();
            self.whole_after = Millis::MAX;
        }
    }
}

impl Recorded {
    pub fn whole_after(&self, source: Source) -> Millis {
        match source {
            Source::Logs => self.logs.whole_after,
            Source::SlowQuery => self.slow_queries.whole_after,
            Source::TopSql => self.top_sql.whole_after,
            Source::Events | Source::Metrics | Source::ToolStatus => self.events.whole_after,
        }
    }

    pub fn has_pattern(&self, name: &str) -> bool {
        self.logs.kept.iter().any(|kept| kept.item.event.pattern.as_deref() == Some(name))
    }

    /// Adds older records, which give tags their nodes and statements. Signals still go by their recorded values.
    pub fn add_stored(&mut self, stored: Stored, step: Millis) {
        self.logs.add_stored(stored.logs, step);
        self.slow_queries.add_stored(stored.slow_queries, step);
        self.top_sql.add_stored(stored.top_sql, step);
        self.statements.extend(stored.statements);
    }

    /// Events are few, and stay.
    pub fn forget_through(&mut self, through: Millis) {
        self.logs.forget_through(through);
        self.slow_queries.forget_through(through);
        self.top_sql.forget_through(through);
    }

    /// Keeps an even sample of each kind. Signals then go by their recorded values.
    pub fn sample(&mut self, most: usize) {
        self.logs.sample(most);
        self.slow_queries.sample(most);
        self.top_sql.sample(4 * most);
    }
}

impl Records {
    /// The records that were counted after `after` and up to `end`.
    pub fn recorded(&self, now: Millis, after: Millis, end: Millis) -> Recorded {
        let expired = now - DETAIL_RETENTION;
        let (slow_queries, top_sql) =
            (Part::of(&self.slow_queries, expired, after, end), Part::of(&self.top_sql, expired, after, end));
        let digests = slow_queries.kept.iter().map(|kept| &kept.item.digest);
        let digests = digests.chain(top_sql.kept.iter().map(|kept| &kept.item.digest));
        Recorded {
            statements: digests.filter_map(|digest| Some((digest.clone(), self.statement(digest)?.into()))).collect(),
            logs: Part::of(&self.logs, expired, after, end),
            events: Part::of(&self.events, now - RETENTION, after, end),
            slow_queries,
            top_sql,
        }
    }

    pub fn recall(&mut self, recorded: &Recorded, at: Millis) {
        for (digest, text) in &recorded.statements {
            let mut point = TopSql { digest: digest.clone(), statement: Some(text.clone()), ..TopSql::default() };
            self.novelty.saw_top_sql(&mut point, at);
        }
    }

    /// Takes in the records that were counted after `after` and up to `end`.
    pub fn play(&mut self, recorded: &Recorded, after: Millis, end: Millis) {
        recorded.logs.play(&mut self.logs, after, end);
        recorded.slow_queries.play(&mut self.slow_queries, after, end);
        recorded.top_sql.play(&mut self.top_sql, after, end);
        self.event_count += recorded.events.play(&mut self.events, after, end) as u64;
    }
}
