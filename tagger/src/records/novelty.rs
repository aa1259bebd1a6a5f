//! Remembers which error templates, statements and plans a cluster has had, to tell what is new.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::record::{SlowQuery, TopSql};

use crate::time::HOUR;

/// Until a source has been watched for this long, everything in it would look new.
const WARM_UP: Millis = HOUR;
const TEMPLATE_STAYS_NEW: Millis = HOUR / 4;
const STATEMENT_STAYS_NEW: Millis = 6 * HOUR;
const MAX_REMEMBERED: usize = 4_000;
const MAX_PLANS: usize = 8;
/// TiDB's default threshold. A plan that only TopSQL knows never took longer.
const SLOW_LOG_SECONDS: f64 = 0.3;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Novelty {
    logs_since: Option<Millis>,
    slow_log_since: Option<Millis>,
    templates: BTreeMap<u64, Seen<()>>,
    statements: BTreeMap<String, Seen<Statement>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Seen<T> {
    first: Millis,
    last: Millis,
    what: T,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Statement {
    text: String,
    first_slow_at: Option<Millis>,
    plans: BTreeMap<String, Seen<SlowRuns>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct SlowRuns {
    count: f64,
    seconds: f64,
}

/// Notes a sighting. A full map first forgets the half that it has not seen for longest.
fn see<'a, K: Ord + Clone, T: Default>(
    map: &'a mut BTreeMap<K, Seen<T>>,
    key: &K,
    at: Millis,
    capacity: usize,
) -> &'a mut Seen<T> {
    if !map.contains_key(key) {
        if map.len() >= capacity {
            let mut by_age: Vec<(Millis, K)> = map.iter().map(|(key, seen)| (seen.last, key.clone())).collect();
            by_age.sort_unstable();
            by_age[..capacity / 2].iter().for_each(|(_, old)| drop(map.remove(old)));
        }
        map.insert(key.clone(), Seen { first: at, last: at, what: T::default() });
    }
    let seen = map.get_mut(key).expect("inserted above");
    seen.last = seen.last.max(at);
    seen
}

fn is_new(first: Millis, now: Millis, watched_since: Option<Millis>, stays_new: Millis) -> bool {
    watched_since.is_some_and(|since| first - since >= WARM_UP) && now - first <= stays_new
}

impl Novelty {
    pub fn watch_logs(&mut self, at: Millis) {
        self.logs_since.get_or_insert(at);
    }

    pub fn is_new_template(&mut self, template: u64, at: Millis) -> bool {
        is_new(see(&mut self.templates, &template, at, MAX_REMEMBERED).first, at, self.logs_since, TEMPLATE_STAYS_NEW)
    }

    /// Takes the statement's text, which is kept once per digest.
    pub fn saw_top_sql(&mut self, point: &mut TopSql, at: Millis) {
        if point.digest.is_empty() {
            return;
        }
        let statement = &mut see(&mut self.statements, &point.digest, at, MAX_REMEMBERED).what;
        if let Some(text) = point.statement.take().filter(|text| !text.is_empty()) {
            statement.text = text;
        }
        if !point.plan_digest.is_empty() {
            see(&mut statement.plans, &point.plan_digest, at, MAX_PLANS);
        }
    }

    /// Adds the numbers that only memory or a flag can give: `is_new`, `plan_slowdown`, `pseudo_statistics`, `failed`.
    pub fn annotate(&mut self, query: &mut SlowQuery, at: Millis) {
        self.slow_log_since.get_or_insert(at);
        let statement = &mut see(&mut self.statements, &query.digest, at, MAX_REMEMBERED).what;
        if statement.text.is_empty() {
            statement.text.clone_from(&query.statement);
        }
        let is_new = is_new(*statement.first_slow_at.get_or_insert(at), at, self.slow_log_since, STATEMENT_STAYS_NEW);
        let flags = [("is_new", is_new), ("pseudo_statistics", query.pseudo_statistics), ("failed", query.failed)];
        flags.into_iter().filter(|(_, set)| *set).for_each(|(name, _)| query.numbers.insert(name, 1.0));
        if let Some(slowdown) = statement.slowdown(query, at) {
            query.numbers.insert("plan_slowdown", slowdown);
        }
    }

    pub fn statement(&self, digest: &str) -> Option<&str> {
        self.statements.get(digest).map(|seen| seen.what.text.as_str()).filter(|text| !text.is_empty())
    }
}

impl Statement {
    /// How many times as long this run took as runs of the plan before it, while its own plan is new.
    fn slowdown(&mut self, query: &SlowQuery, at: Millis) -> Option<f64> {
        let seconds = *query.numbers.get("query_time").filter(|_| !query.plan_digest.is_empty())?;
        let plan = see(&mut self.plans, &query.plan_digest, at, MAX_PLANS);
        plan.what.count += 1.0;
        plan.what.seconds += seconds;
        let since = Some(plan.first).filter(|first| at - first <= STATEMENT_STAYS_NEW)?;
        let before = &self.plans.values().filter(|plan| plan.first < since).max_by_key(|plan| plan.last)?.what;
        Some(seconds / if before.count > 0.0 { before.seconds / before.count } else { SLOW_LOG_SECONDS }.max(1e-3))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slowdown(novelty: &mut Novelty, plan: &str, seconds: f64, at: Millis) -> Option<f64> {
        let numbers = [("query_time", seconds)].into_iter().collect();
        let mut query = SlowQuery { digest: "d".into(), plan_digest: plan.into(), numbers, ..SlowQuery::default() };
        novelty.annotate(&mut query, at);
        query.numbers.get("plan_slowdown").copied()
    }

    #[test]
    fn a_new_plan_is_measured_against_the_one_before_it() {
        let mut novelty = Novelty::default();
        assert_eq!(slowdown(&mut novelty, "old", 0.4, 0), None);
        assert_eq!(slowdown(&mut novelty, "old", 0.6, 1), None);
        assert_eq!(slowdown(&mut novelty, "new", 5.0, HOUR), Some(10.0));
        assert_eq!(slowdown(&mut novelty, "new", 5.0, 8 * HOUR), None, "by then it is the statement's plan");
    }

    #[test]
    fn a_plan_that_was_never_slow_counts_at_the_slow_log_threshold() {
        let mut novelty = Novelty::default();
        novelty.saw_top_sql(&mut TopSql { digest: "d".into(), plan_digest: "old".into(), ..TopSql::default() }, 0);
        assert_eq!(slowdown(&mut novelty, "new", 3.0, HOUR), Some(10.0));
    }

    #[test]
    fn a_template_is_new_only_after_the_warm_up_and_only_at_first() {
        let mut novelty = Novelty::default();
        novelty.watch_logs(0);
        assert!(!novelty.is_new_template(1, HOUR / 2));
        assert!(novelty.is_new_template(2, 2 * HOUR));
        assert!(!novelty.is_new_template(1, 2 * HOUR));
        assert!(!novelty.is_new_template(2, 3 * HOUR));
    }
}
