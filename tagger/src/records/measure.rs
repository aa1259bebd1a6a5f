//! Turns the records in a signal's window into one number per subject.

use std::sync::Arc;

use hashbrown::HashMap;
use hdrhistogram::Histogram;
use sigtag_proto::Millis;
use sigtag_proto::record::{Event, SlowQuery, TopSql};
use sigtag_proto::vocabulary::{Component, Source};
use wildmatch::WildMatch;

use super::{Kept, Log, Records};
use crate::manifest::spec::{Measure, Signal, Take};

/// Statements and other open-ended subjects are judged only while they are among the largest.
const MAX_SUBJECTS: usize = 10;
const MAX_RELATED: usize = 5;

pub(crate) trait Measurable {
    fn is_selected(&self, measure: &Measure) -> bool;

    fn number(&self, name: &str) -> Option<f64>;

    /// The statement, or the thing that a log line is about.
    fn subject(&self) -> &str;

    fn store(&self) -> &str {
        ""
    }

    fn excerpt(&self) -> &str;
}

impl Measurable for Log {
    fn is_selected(&self, measure: &Measure) -> bool {
        self.event.pattern.as_ref().map_or(measure.named.is_empty(), |pattern| measure.named.contains(pattern))
    }

    fn number(&self, name: &str) -> Option<f64> {
        if name == "is_new" { self.is_new.then_some(1.0) } else { self.event.value }
    }

    fn subject(&self) -> &str {
        self.event.subject.as_deref().unwrap_or_default()
    }

    fn excerpt(&self) -> &str {
        &self.event.excerpt
    }
}

impl Measurable for SlowQuery {
    fn is_selected(&self, measure: &Measure) -> bool {
        // TiDB's own statements say nothing of the workload, but a store that turns them away turns away all.
        (!self.internal || !measure.backoffs.is_empty())
            && (measure.operators.is_empty() || self.plan.iter().any(|step| measure.operators.contains(&step.operator)))
            && (measure.backoffs.is_empty() || self.backoff_types.iter().any(|kind| measure.backoffs.contains(kind)))
    }

    fn number(&self, name: &str) -> Option<f64> {
        self.numbers.get(name).copied()
    }

    fn subject(&self) -> &str {
        &self.digest
    }

    fn store(&self) -> &str {
        self.slowest_store.as_deref().unwrap_or_default()
    }

    fn excerpt(&self) -> &str {
        &self.statement
    }
}

impl Measurable for TopSql {
    fn is_selected(&self, _: &Measure) -> bool {
        true
    }

    fn number(&self, name: &str) -> Option<f64> {
        Some(match name {
            "read_keys" => self.read_keys,
            "write_keys" => self.write_keys,
            "executions" => self.executions,
            _ => self.cpu_ms,
        })
    }

    fn subject(&self) -> &str {
        &self.digest
    }

    fn excerpt(&self) -> &str {
        ""
    }
}

impl Measurable for Event {
    fn is_selected(&self, measure: &Measure) -> bool {
        // Compiling a pattern costs far more than seeing that the kind lacks its longest fixed part.
        let is_kind = |pattern: &String| {
            let longest = pattern.split(['*', '?']).max_by_key(|part| part.len()).unwrap_or_default();
            self.kind.contains(longest) && WildMatch::new(pattern).matches(&self.kind)
        };
        measure.named.is_empty() || measure.named.iter().any(is_kind)
    }

    fn number(&self, _: &str) -> Option<f64> {
        None
    }

    fn subject(&self) -> &str {
        ""
    }

    fn excerpt(&self) -> &str {
        &self.detail
    }
}

/// One selected record.
struct Row<'a> {
    at: Millis,
    /// `None` for the whole cluster. Comparing two empty strings is many times slower than it looks.
    key: Option<&'a str>,
    value: f64,
    /// The node that did the work: a slow query's slowest store where it names one.
    node: &'a str,
    subject: &'a str,
    excerpt: &'a str,
}

/// The records behind one subject's value.
#[derive(Debug)]
pub(crate) struct Context {
    pub first_at: Millis,
    pub last_at: Millis,
    /// Heaviest first.
    pub nodes: Vec<Arc<str>>,
    pub subjects: Vec<Arc<str>>,
    pub excerpt: Option<String>,
}

fn is_counted<T: Measurable>(kept: &Kept<T>, signal: &Signal, measure: &Measure) -> bool {
    // A slow log is TiDB's, whichever component its signal is about.
    let any_component = signal.component == Component::Unknown || measure.from == Source::SlowQuery;
    (any_component || [signal.component, Component::Unknown].contains(&kept.component))
        && kept.item.is_selected(measure)
        && measure.at_least.iter().all(|(name, least)| kept.item.number(name).unwrap_or(0.0) >= *least)
}

impl crate::manifest::Signal {
    /// Whether a record from `source` goes into this signal's value.
    pub(crate) fn counts<T: Measurable>(&self, source: Source, kept: &Kept<T>) -> bool {
        self.spec.records.as_ref().is_some_and(|own| own.from == source && is_counted(kept, &self.spec, own))
    }
}

fn select<'a, T: Measurable + 'a>(
    kept: impl Iterator<Item = &'a Kept<T>>,
    signal: &Signal,
    measure: &Measure,
) -> Vec<Row<'a>> {
    let row = |kept: &'a Kept<T>| {
        let item = &kept.item;
        let amount = match measure.take {
            _ if !is_counted(kept, signal, measure) => return None,
            Take::Count => 1.0,
            _ => item.number(measure.field.as_deref().unwrap_or("value"))?,
        };
        let divisor = measure.per.as_ref().and_then(|name| item.number(name)).unwrap_or(1.0).max(1.0);
        let key = match signal.by.as_str() {
            "cluster" => "",
            "instance" => &kept.instance,
            "store" => Some(item.store()).filter(|store| !store.is_empty())?,
            _ => item.subject(),
        };
        let key = Some(key).filter(|key| !key.is_empty());
        let node = Some(item.store()).filter(|store| !store.is_empty()).unwrap_or(&kept.instance);
        Some(Row { at: kept.at, key, value: amount / divisor, node, subject: item.subject(), excerpt: item.excerpt() })
    };
    kept.filter_map(row).collect()
}

/// The non-empty names with their summed values, largest first.
fn ranked<'a>(rows: &[Row<'a>], name: impl Fn(&Row<'a>) -> &'a str) -> Vec<(&'a str, f64)> {
    let mut sums = HashMap::new();
    rows.iter().filter(|row| !name(row).is_empty()).for_each(|row| *sums.entry(name(row)).or_default() += row.value);
    let mut sums: Vec<(&str, f64)> = sums.into_iter().collect();
    sums.sort_unstable_by(|left, right| right.1.total_cmp(&left.1).then(left.0.cmp(right.0)));
    sums
}

/// The rows of each key, in the order of the keys.
fn grouped(rows: Vec<Row<'_>>) -> Vec<Vec<Row<'_>>> {
    if rows.iter().all(|row| row.key == rows[0].key) {
        return Vec::from_iter(Some(rows).filter(|rows| !rows.is_empty()));
    }
    let mut groups: HashMap<_, Vec<_>> = HashMap::new();
    rows.into_iter().for_each(|row| groups.entry(row.key).or_default().push(row));
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_unstable_by_key(|own| own[0].key);
    groups
}

fn sum(rows: &[Row]) -> f64 {
    rows.iter().map(|row| row.value).sum()
}

fn p99(rows: &[Row]) -> f64 {
    const MILLIONTHS: f64 = 1e6;
    let mut histogram = Histogram::<u32>::new(2).expect("two digits are a valid precision");
    for row in rows {
        let millionths = (row.value * MILLIONTHS).min(1e18) as u64;
        histogram.record(millionths).expect("the histogram grows to any value below 2^62");
    }
    histogram.value_at_quantile(0.99) as f64 / MILLIONTHS
}

impl Records {
    fn rows(&self, signal: &Signal, measure: &Measure, now: Millis) -> Vec<Row<'_>> {
        let after = now - measure.window.as_secs() * 1000;
        match measure.from {
            Source::Logs => select(self.logs.counted_after(after), signal, measure),
            Source::SlowQuery => select(self.slow_queries.counted_after(after), signal, measure),
            Source::TopSql => select(self.top_sql.counted_after(after), signal, measure),
            Source::Events => select(self.events.counted_after(after), signal, measure),
            Source::Metrics | Source::ToolStatus => Vec::new(),
        }
    }

    /// The value of each subject that has records in the window.
    pub(crate) fn measure(&self, signal: &Signal, measure: &Measure, now: Millis) -> Vec<(&str, f64)> {
        let groups = grouped(self.rows(signal, measure, now));
        let total: f64 = groups.iter().flatten().map(|row| row.value).sum();
        let value = |own: &[Row]| match measure.take {
            Take::Count | Take::Sum => sum(own),
            Take::Max => own.iter().map(|row| row.value).fold(f64::MIN, f64::max),
            Take::P99 => p99(own),
            Take::Share if total <= measure.least_sum => 0.0,
            Take::TopShare if sum(own) <= measure.least_sum => 0.0,
            Take::Share => sum(own) / total,
            Take::TopShare => ranked(own, |row| row.subject).first().map_or(0.0, |top| top.1) / sum(own),
        };
        let mut values: Vec<_> = groups.iter().map(|own| (own[0].key.unwrap_or_default(), value(own))).collect();
        if matches!(signal.by.as_str(), "digest" | "subject") {
            values.retain(|(key, _)| !key.is_empty());
            values.sort_by(|left, right| right.1.total_cmp(&left.1));
            values.truncate(MAX_SUBJECTS);
        }
        values
    }

    pub(crate) fn context(&self, signal: &Signal, measure: &Measure, key: &str, now: Millis) -> Option<Context> {
        let mut rows = self.rows(signal, measure, now);
        let key = Some(key).filter(|key| !key.is_empty());
        rows.retain(|row| row.key == key);
        let largest = rows.iter().rev().max_by(|left, right| left.value.total_cmp(&right.value))?;
        // What holds a small part of the work is not what the tag is about.
        let heavy = |sums: Vec<(&str, f64)>| -> Vec<Arc<str>> {
            let least = sums.first().map_or(0.0, |top| top.1 / 3.0);
            sums.into_iter().take(MAX_RELATED).filter(|own| own.1 >= least).map(|own| own.0.into()).collect()
        };
        let subjects = heavy(ranked(&rows, |row| row.subject));
        let statement = subjects.first().and_then(|digest| self.statement(digest));
        Some(Context {
            first_at: rows.iter().map(|row| row.at).min()?,
            last_at: rows.iter().map(|row| row.at).max()?,
            nodes: heavy(ranked(&rows, |row| row.node)),
            excerpt: statement.or(Some(largest.excerpt)).filter(|text| !text.is_empty()).map(String::from),
            subjects,
        })
    }
}
