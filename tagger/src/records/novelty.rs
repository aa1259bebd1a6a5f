//! Remembers which error templates, statements and plans a cluster has had, to tell what is new.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sigtag_formats::redact::TextKind;
use sigtag_proto::{HOUR, IS_NEW, Millis, PLAN_SLOWDOWN, Record, SmolStr, Source, Timestamp, non_empty};

use crate::manifest::record_kind::{self, RecordKind};

/// Until a source has been watched for this long, everything in it would look new.
const WARM_UP: Millis = HOUR;
const TEMPLATE_STAYS_NEW: Millis = HOUR / 4;
const STATEMENT_STAYS_NEW: Millis = 6 * HOUR;
const MAX_REMEMBERED: usize = 4_000;
const MAX_PLANS: usize = 8;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Novelty {
    watched_since: BTreeMap<Source, Timestamp>,
    templates: BTreeMap<SmolStr, Seen<()>>,
    /// By digest. Every kind of record that holds statements adds to the same entries.
    statements: BTreeMap<SmolStr, Seen<Statement>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Seen<T> {
    first: Timestamp,
    last: Timestamp,
    what: T,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Statement {
    text: String,
    first_slow_at: Option<Timestamp>,
    plans: BTreeMap<SmolStr, Seen<SlowRuns>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct SlowRuns {
    count: f64,
    seconds: f64,
}

/// The numbers that memory adds to a record.
#[derive(Default)]
pub(super) struct Outlook {
    pub is_new: bool,
    pub slowdown: Option<f64>,
}

impl Outlook {
    pub fn write(self, record: &mut Record) {
        if self.is_new {
            record.numbers.insert(IS_NEW, 1.0);
        }
        if let Some(slowdown) = self.slowdown {
            record.numbers.insert(PLAN_SLOWDOWN, slowdown);
        }
    }
}

/// Notes a sighting. A full map first forgets the half that it has not seen for longest.
///
/// `key` is replaced by the map's own copy, so that all records of one digest share its bytes.
fn see<'a, T: Default>(
    map: &'a mut BTreeMap<SmolStr, Seen<T>>,
    key: &mut SmolStr,
    at: Timestamp,
    capacity: usize,
) -> &'a mut Seen<T> {
    if let Some((known, _)) = map.get_key_value(key) {
        *key = known.clone();
    } else if map.len() >= capacity {
        for (_, old) in map.iter().map(|(key, seen)| (seen.last, key.clone())).sorted().take(capacity / 2) {
            map.remove(&old);
        }
    }
    let seen = map.entry(key.clone()).or_insert_with(|| Seen { first: at, last: at, what: T::default() });
    seen.last = seen.last.max(at);
    seen
}

fn is_new(first: Timestamp, now: Timestamp, watched_since: Timestamp, stays_new: Millis) -> bool {
    first - watched_since >= WARM_UP && now - first <= stays_new
}

impl Novelty {
    /// Returns the time of the source's first record.
    pub fn watch(&mut self, source: Source, at: Timestamp) -> Timestamp {
        *self.watched_since.entry(source).or_insert(at)
    }

    pub fn is_new_template(&mut self, template: &SmolStr, at: Timestamp) -> bool {
        let first = see(&mut self.templates, &mut template.clone(), at, MAX_REMEMBERED).first;
        is_new(first, at, self.watch(Source::Logs, at), TEMPLATE_STAYS_NEW)
    }

    /// What would be added to the record if it were taken in now.
    pub fn outlook(&self, record: &Record, kind: &RecordKind, at: Timestamp) -> Outlook {
        let watched_since = self.watched_since.get(&record.source).copied().unwrap_or(at);
        if record.source == Source::Logs && record.name.is_empty() {
            let first = self.templates.get(&record.variant).map_or(at, |seen| seen.first);
            return Outlook { is_new: is_new(first, at, watched_since, TEMPLATE_STAYS_NEW), slowdown: None };
        }
        let Some(novelty) = &kind.novelty else { return Outlook::default() };
        let statement = self.statements.get(&record.subject).map(|seen| &seen.what);
        let first = statement.and_then(|statement| statement.first_slow_at).unwrap_or(at);
        Outlook {
            is_new: is_new(first, at, watched_since, STATEMENT_STAYS_NEW),
            slowdown: statement.and_then(|statement| statement.slowdown(record, novelty, at)),
        }
    }

    /// Adds the numbers that only memory can give, and remembers the statement and plan of `count` such records.
    pub fn annotate(&mut self, record: &mut Record, count: u64, kind: &RecordKind, at: Timestamp) {
        if let Some(novelty) = &kind.novelty {
            let watched_since = self.watch(record.source, at);
            let statement = &mut see(&mut self.statements, &mut record.subject, at, MAX_REMEMBERED).what;
            if statement.text.is_empty() {
                statement.text.clone_from(&record.excerpt);
            }
            let is_new = is_new(*statement.first_slow_at.get_or_insert(at), at, watched_since, STATEMENT_STAYS_NEW);
            if let Some(seconds) = record.numbers.get(&novelty.duration).filter(|_| !record.variant.is_empty()) {
                let runs = &mut see(&mut statement.plans, &mut record.variant, at, MAX_PLANS).what;
                runs.count += count as f64;
                runs.seconds += seconds * count as f64;
            }
            Outlook { is_new, slowdown: statement.slowdown(record, novelty, at) }.write(record);
        } else if kind.summed && kind.text == TextKind::Sql {
            // A sum stands for many records, so the text is kept once for its digest and not in each row.
            let text = std::mem::take(&mut record.excerpt);
            self.remember(&mut record.subject, &mut record.variant, text, at);
        }
    }

    /// Any of the three may be empty.
    pub fn remember(&mut self, digest: &mut SmolStr, plan: &mut SmolStr, text: String, at: Timestamp) {
        if digest.is_empty() {
            return;
        }
        let statement = &mut see(&mut self.statements, digest, at, MAX_REMEMBERED).what;
        if !text.is_empty() {
            statement.text = text;
        }
        if !plan.is_empty() {
            see(&mut statement.plans, plan, at, MAX_PLANS);
        }
    }

    pub fn statement(&self, digest: &str) -> Option<&str> {
        non_empty(&self.statements.get(digest)?.what.text)
    }
}

impl Statement {
    /// How many times as long this run took as runs of the plan before it, while its own plan is new.
    fn slowdown(&self, record: &Record, novelty: &record_kind::Novelty, at: Timestamp) -> Option<f64> {
        non_empty(&record.variant)?;
        let seconds = record.numbers.get(&novelty.duration)?;
        let since = self.plans.get(&record.variant).map_or(at, |plan| plan.first);
        if at - since > STATEMENT_STAYS_NEW {
            return None;
        }
        let before = &self.plans.values().filter(|plan| plan.first < since).max_by_key(|plan| plan.last)?.what;
        let usual = if before.count > 0.0 { before.seconds / before.count } else { novelty.threshold };
        Some(seconds / usual.max(1e-3))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(millis: Millis) -> Timestamp {
        Timestamp::from_millis(millis)
    }

    fn slowdown(novelty: &mut Novelty, plan: &str, seconds: f64, millis: Millis) -> Option<f64> {
        let kind =
            serde_saphyr::from_str("{about: Slow, text: sql, novelty: {duration: took, threshold: 0.3}}").unwrap();
        let numbers = [("took", seconds)].into_iter().collect();
        let mut record =
            Record { subject: "d".into(), variant: plan.into(), numbers, ..Record::new(Source::declared("slow")) };
        novelty.annotate(&mut record, 1, &kind, at(millis));
        record.numbers.get(PLAN_SLOWDOWN)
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
    fn a_plan_that_was_never_slow_counts_at_the_threshold() {
        let mut novelty = Novelty::default();
        novelty.remember(&mut "d".into(), &mut "old".into(), String::new(), at(0));
        assert_eq!(slowdown(&mut novelty, "new", 3.0, HOUR), Some(10.0));
    }

    #[test]
    fn a_template_is_new_only_after_the_warm_up_and_only_at_first() {
        let mut novelty = Novelty::default();
        novelty.watch(Source::Logs, at(0));
        assert!(!novelty.is_new_template(&"1".into(), at(HOUR / 2)));
        assert!(novelty.is_new_template(&"2".into(), at(2 * HOUR)));
        assert!(!novelty.is_new_template(&"1".into(), at(2 * HOUR)));
        assert!(!novelty.is_new_template(&"2".into(), at(3 * HOUR)));
    }
}
