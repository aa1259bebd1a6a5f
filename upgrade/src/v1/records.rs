//! Version 1 had a type for each kind of record. They are frozen here, and each becomes a [`Record`].

use serde::Deserialize;
use serde_with::{As, Map, Same};
use sigtag_proto::{
    BACKOFF_TYPES, Component, IS_NEW, Labels, Level, PlanOperator, Record, Source, Timestamp, VALUE, non_empty,
};
use sigtag_tagger::records::StoredRecord;

/// A record that the engine had taken in, as checkpoints and recordings hold it.
#[derive(Deserialize)]
pub struct Kept<T> {
    at: Timestamp,
    counted_at: Timestamp,
    component: Component,
    instance: String,
    item: T,
}

pub fn upgrade<T: Into<Record>>(records: Vec<Kept<T>>) -> Vec<StoredRecord> {
    let stored = |Kept { at, counted_at, component, instance, item }: Kept<T>| StoredRecord {
        counted_at,
        ..StoredRecord::new(at, component, non_empty(&instance).map(Into::into), Box::new(item.into()))
    };
    records.into_iter().map(stored).collect()
}

/// The hash of a log line's template was a number.
pub fn template_text(hash: u64) -> String {
    format!("{hash:016x}")
}

#[derive(Deserialize)]
pub struct LogLine {
    level: Level,
    pattern: Option<String>,
    template: u64,
    value: Option<f64>,
    subject: Option<String>,
    excerpt: String,
}

impl From<LogLine> for Record {
    fn from(line: LogLine) -> Self {
        Self {
            name: line.pattern.unwrap_or_default().into(),
            subject: line.subject.unwrap_or_default().into(),
            variant: template_text(line.template).into(),
            level: Some(line.level),
            numbers: line.value.map(|value| (VALUE, value)).into_iter().collect(),
            excerpt: line.excerpt,
            ..Self::new(Source::Logs)
        }
    }
}

#[derive(Deserialize)]
pub struct StoredLogLine {
    event: LogLine,
    is_new: bool,
}

impl From<StoredLogLine> for Record {
    fn from(line: StoredLogLine) -> Self {
        let mut record = Self::from(line.event);
        if line.is_new {
            record.numbers.insert(IS_NEW, 1.0);
        }
        record
    }
}

#[derive(Deserialize)]
pub struct SlowQuery {
    digest: String,
    plan_digest: String,
    database: String,
    statement: String,
    internal: bool,
    failed: bool,
    pseudo_statistics: bool,
    slowest_store: Option<String>,
    backoff_types: Vec<String>,
    #[serde(with = "As::<Map<Same, Same>>")]
    numbers: Vec<(String, f64)>,
    plan: Vec<PlanOperator>,
}

impl From<SlowQuery> for Record {
    fn from(query: SlowQuery) -> Self {
        let flag = |is_set| if is_set { "1" } else { "" };
        Self {
            subject: query.digest.into(),
            variant: query.plan_digest.into(),
            peer: query.slowest_store.unwrap_or_default().into(),
            is_internal: query.internal,
            numbers: query.numbers.into_iter().collect(),
            labels: Labels::new([
                (BACKOFF_TYPES, query.backoff_types.join(",").as_str()),
                ("db", &query.database),
                ("failed", flag(query.failed)),
                ("pseudo_statistics", flag(query.pseudo_statistics)),
            ]),
            plan: query.plan,
            excerpt: query.statement,
            ..Self::new(sigtag_tidb::SLOW_QUERY)
        }
    }
}

#[derive(Deserialize)]
pub struct TopSql {
    digest: String,
    plan_digest: String,
    statement: Option<String>,
    cpu_ms: f64,
    read_keys: f64,
    write_keys: f64,
    executions: f64,
}

impl From<TopSql> for Record {
    fn from(point: TopSql) -> Self {
        let amounts = [
            ("cpu_ms", point.cpu_ms),
            ("read_keys", point.read_keys),
            ("write_keys", point.write_keys),
            ("executions", point.executions),
        ];
        Self {
            subject: point.digest.into(),
            variant: point.plan_digest.into(),
            numbers: amounts.into_iter().filter(|(_, amount)| *amount != 0.0).collect(),
            excerpt: point.statement.unwrap_or_default(),
            ..Self::new(sigtag_tidb::TOP_SQL)
        }
    }
}

#[derive(Deserialize)]
pub struct Event {
    kind: String,
    detail: String,
}

impl From<Event> for Record {
    fn from(event: Event) -> Self {
        Self::event(event.kind, event.detail)
    }
}
