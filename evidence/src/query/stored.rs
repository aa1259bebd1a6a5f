//! Reads rows back from the files that took them over, and joins them with those that the engine still has.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, TimestampMillisecondType};
use arrow_array::{Array, RecordBatch};
use sigtag_proto::Millis;
use sigtag_proto::record::{LogEvent, PlanOperator, SlowQuery, TopSql};
use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::{Component, Level, Source};

use super::Data;
use crate::cluster::View;
use crate::records::{Gap, Kept, Log, Points, Shelf, Stored};
use crate::tables::{Filter, KEPT_STEPS, Table};
use crate::time::{QUARTER_HOUR, Window};

/// No further file is read once a table has given this many rows. They bound a query's memory, and how long the
/// engine is held for it.
const MAX_RECORDS: usize = 200_000;
const MAX_POINTS: usize = 2_000_000;

/// Rows that only files may have.
pub(super) struct Need {
    table: Table,
    signal: Option<String>,
    windows: Vec<Window>,
}

/// One row of a batch. A column that is absent reads as empty.
struct Cells<'a>(&'a RecordBatch, usize);

impl<'a> Cells<'a> {
    fn column(&self, name: &str) -> Option<&'a dyn Array> {
        self.0.column_by_name(name).map(AsRef::as_ref).filter(|column| column.is_valid(self.1))
    }

    fn optional_text(&self, name: &str) -> Option<&'a str> {
        Some(self.column(name)?.as_string_opt::<i32>()?.value(self.1))
    }

    fn text(&self, name: &str) -> &'a str {
        self.optional_text(name).unwrap_or_default()
    }

    fn number(&self, name: &str) -> Option<f64> {
        Some(self.column(name)?.as_primitive_opt::<Float64Type>()?.value(self.1))
    }

    fn flag(&self, name: &str) -> bool {
        self.column(name).and_then(AsArray::as_boolean_opt).is_some_and(|flags| flags.value(self.1))
    }

    fn time(&self) -> Option<Millis> {
        Some(self.column("time")?.as_primitive_opt::<TimestampMillisecondType>()?.value(self.1))
    }

    fn kept<T>(&self, at: Millis, item: T) -> Kept<T> {
        let component = Component::parse(self.text("component")).unwrap_or(Component::Unknown);
        Kept::new(at, at, component, self.text("instance").into(), item)
    }

    fn log(&self) -> Log {
        let event = LogEvent {
            level: Level::parse(self.text("level")).unwrap_or(Level::Error),
            pattern: self.optional_text("pattern").map(String::from),
            template: u64::from_str_radix(self.text("template"), 16).unwrap_or_default(),
            value: self.number("value"),
            subject: self.optional_text("subject").map(String::from),
            excerpt: self.text("excerpt").into(),
        };
        Log { event, is_new: self.flag("is_new") }
    }

    fn slow_query(&self) -> SlowQuery {
        let plan: Vec<sigtag_proto::report::PlanOperator> = serde_json::from_str(self.text("plan")).unwrap_or_default();
        let step = |own: sigtag_proto::report::PlanOperator| PlanOperator {
            depth: own.depth,
            operator: own.operator,
            task: own.task,
            estimated_rows: own.estimated_rows,
            actual_rows: own.actual_rows,
            info: own.excerpt.unwrap_or_default(),
        };
        SlowQuery {
            digest: self.text("digest").into(),
            plan_digest: self.text("plan_digest").into(),
            database: self.text("db").into(),
            statement: self.text("excerpt").into(),
            internal: self.flag("internal"),
            failed: self.flag("failed"),
            pseudo_statistics: self.flag("pseudo_statistics"),
            slowest_store: self.optional_text("store").map(String::from),
            backoff_types: self.text("backoff_types").split_terminator(',').map(String::from).collect(),
            numbers: serde_json::from_str(self.text("numbers")).unwrap_or_default(),
            plan: plan.into_iter().map(step).collect(),
        }
    }

    fn top_sql(&self) -> TopSql {
        let amount = |name| self.number(name).unwrap_or_default();
        TopSql {
            digest: self.text("digest").into(),
            plan_digest: self.text("plan_digest").into(),
            statement: None,
            cpu_ms: amount("cpu_ms"),
            read_keys: amount("read_keys"),
            write_keys: amount("write_keys"),
            executions: amount("executions"),
        }
    }
}

impl Stored {
    /// The window's logs, slow queries and TopSQL.
    pub(crate) fn records(data: &impl Data, cluster: &str, window: Window) -> Self {
        let tables = [Table::LogEvents, Table::SlowQueries, Table::TopSql];
        Self::load(data, cluster, &tables.map(|table| Need { table, signal: None, windows: vec![window] }))
    }

    pub(super) fn load(data: &impl Data, cluster: &str, needs: &[Need]) -> Self {
        let mut stored = Self::default();
        for need in needs {
            if let Err(gap) = stored.read(data, cluster, need) {
                stored.unread.insert(need.table.name(), gap);
            }
        }
        stored.spans.values_mut().for_each(|spans| spans.sort_by_key(|span| span.start));
        stored.logs.sort_by_key(|kept| kept.at);
        stored.slow_queries.sort_by_key(|kept| kept.at);
        stored
    }

    /// Newest file first, so that what is left out is the oldest. One file that cannot be read does not hide others.
    fn read(&mut self, data: &impl Data, cluster: &str, need: &Need) -> Result<(), Gap> {
        let table = need.table;
        let unreadable = |cause| Gap::new(true, "storage_failed", format!("cannot read the stored {table}: {cause}"));
        let filter = Filter { signal: need.signal.clone(), ..Filter::default() };
        let (mut count, mut outcome) = (0, Ok(()));
        let files = data.files(cluster, table).map_err(unreadable)?.into_iter().enumerate().rev();
        for (file, span) in files.filter(|(_, span)| need.windows.iter().any(|window| window.overlaps(*span))) {
            if count >= if table == Table::Signals { MAX_POINTS } else { MAX_RECORDS } {
                let cause = format!("too many {table}: none up to {} were read; ask in parts", rfc3339(span.end));
                return Err(Gap::new(false, "too_many_rows", cause));
            }
            match data.rows(cluster, table, file, &filter) {
                Ok(batches) => {
                    count += batches.iter().map(|batch| self.take(batch, need)).sum::<usize>();
                    self.spans.entry(table.name()).or_default().push(span);
                }
                Err(cause) => outcome = Err(unreadable(cause)),
            }
        }
        outcome
    }

    /// Returns how many of the batch's rows were needed.
    fn take(&mut self, batch: &RecordBatch, need: &Need) -> usize {
        let mut count = 0;
        for cells in (0..batch.num_rows()).map(|row| Cells(batch, row)) {
            let Some(at) = cells.time().filter(|at| need.windows.iter().any(|own| own.holds(*at))) else { continue };
            match (need.table, &need.signal) {
                (Table::LogEvents, _) => self.logs.push(cells.kept(at, cells.log())),
                (Table::SlowQueries, _) => self.slow_queries.push(cells.kept(at, cells.slow_query())),
                (Table::TopSql, _) => {
                    if let Some(text) = cells.optional_text("excerpt") {
                        self.statements.entry(cells.text("digest").into()).or_insert_with(|| text.into());
                    }
                    self.top_sql.push(cells.kept(at, cells.top_sql()));
                }
                (_, Some(signal)) if signal == cells.text("signal") => {
                    let series = self.points.entry(signal.clone()).or_default().entry(cells.text("instance").into());
                    series.or_default().extend(cells.number("value").map(|value| (at, value)));
                }
                _ => continue,
            }
            count += 1;
        }
        count
    }

    pub(super) fn spans(&self, table: Table) -> &[Window] {
        self.spans.get(table.name()).map_or(&[], Vec::as_slice)
    }

    pub(super) fn unread(&self, table: Table) -> Option<&Gap> {
        self.unread.get(table.name())
    }

    pub(super) fn points(&self, signal: &str) -> impl Iterator<Item = (&Arc<str>, &Points)> {
        self.points.get(signal).into_iter().flatten()
    }
}

fn joined<'a, T, const N: usize>(
    (stored, spans): (&'a [Kept<T>], &'a [Window]),
    shelf: &'a Shelf<T, N>,
    window: Window,
) -> impl Iterator<Item = &'a Kept<T>> {
    let held = shelf.between(window.start, window.end).filter(|kept| !spans.iter().any(|span| span.holds(kept.at)));
    stored.iter().filter(move |kept| window.holds(kept.at)).chain(held)
}

impl<'a> View<'a> {
    pub(super) fn record_needs(&self, tables: &[Table], window: Window) -> Vec<Need> {
        let has_left = |table: &&Table| {
            let source = match table {
                Table::LogEvents => Source::Logs,
                Table::TopSql => Source::TopSql,
                _ => Source::SlowQuery,
            };
            self.cluster.records.losses(source).and_then(|own| own.gone).is_some_and(|gone| gone.overlaps(window))
        };
        tables.iter().filter(has_left).map(|&table| Need { table, signal: None, windows: vec![window] }).collect()
    }

    /// The time from which the engine has every step.
    pub(super) fn exact_since(&self) -> Millis {
        self.cluster.data_through().unwrap_or_default() - (KEPT_STEPS - 1) * self.step()
    }

    pub(super) fn signal_need(&self, signal: &str, windows: &[Window]) -> Option<Need> {
        let is_old = windows.iter().any(|window| window.start < self.exact_since());
        let windows = windows.iter().map(|own| Window { end: own.end + QUARTER_HOUR.max(self.step()), ..*own });
        is_old.then(|| Need { table: Table::Signals, signal: Some(signal.into()), windows: windows.collect() })
    }

    pub(super) fn logs(&self, window: Window) -> impl Iterator<Item = &'a Kept<Log>> + use<'a> {
        joined((&self.stored.logs, self.stored.spans(Table::LogEvents)), &self.cluster.records.logs, window)
    }

    pub(super) fn slow_queries(&self, window: Window) -> impl Iterator<Item = &'a Kept<SlowQuery>> + use<'a> {
        let stored = (&*self.stored.slow_queries, self.stored.spans(Table::SlowQueries));
        joined(stored, &self.cluster.records.slow_queries, window)
    }

    pub(super) fn top_sql(&self, window: Window) -> impl Iterator<Item = &'a Kept<TopSql>> + use<'a> {
        joined((&self.stored.top_sql, self.stored.spans(Table::TopSql)), &self.cluster.records.top_sql, window)
    }

    pub(super) fn statement_text(&self, digest: &str) -> Option<&'a str> {
        self.cluster.records.statement(digest).or_else(|| self.stored.statements.get(digest).map(String::as_str))
    }
}
