//! Hands out rows for long-term storage while the engine still has their detail.

use arrow_array::RecordBatch;
use sigtag_proto::Millis;
use sigtag_proto::vocabulary::Source;

use super::{Builder, Filter, Table};
use crate::cluster::View;
use crate::cluster::signals::SignalState;
use crate::engine::Engine;
use crate::records::{DETAIL_RETENTION, STORED_WITHIN};
use crate::time::HOUR;
use crate::time::LONGEST_WINDOW;
use crate::time::{QUARTER_HOUR, Window};

/// The detector keeps 360 single steps. Those that have been there for this many are archived.
const SETTLED_STEPS: Millis = 180;
pub(crate) const KEPT_STEPS: Millis = 360;
/// Of a tag that stays open for days, only the beginning is kept step by step.
const LONGEST_DETAIL: Millis = 3 * HOUR;

/// One cluster's rows of one table, from `from` through `through`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    pub cluster: String,
    pub table: Table,
    pub from: Millis,
    pub through: Millis,
}

impl Table {
    /// The engine itself keeps the other tables for the whole retention. Of these it returns exactly the rows
    /// between a filter's times.
    pub fn is_archived(self) -> bool {
        matches!(
            self,
            Self::Signals | Self::Baselines | Self::Reports | Self::LogEvents | Self::SlowQueries | Self::TopSql
        )
    }
}

impl View<'_> {
    /// The next span whose rows can no longer change, once it is long enough to be worth a file.
    fn span_to_archive(&self, table: Table, archived: Option<Millis>) -> Option<Span> {
        let (now, step) = (self.cluster.now?, self.step());
        let after_archived = archived.map(|through| through + 1);
        let (from, through, shortest) = match table {
            Table::Signals | Table::Baselines => {
                let now = self.cluster.data_through()?;
                // What is older than the single steps stays with the engine, where a backfill can still reach it.
                let oldest = now - (KEPT_STEPS * step).max(DETAIL_RETENTION) + 1;
                (after_archived.map_or(oldest, |from| from.max(oldest)), now - SETTLED_STEPS * step, HOUR)
            }
            Table::Reports => (after_archived.unwrap_or(0), now - 1, 2 * QUARTER_HOUR),
            _ => return self.records_to_archive(table, archived),
        };
        (through - from + 1 >= shortest).then(|| Span { cluster: self.cluster.id.clone(), table, from, through })
    }

    fn records_to_archive(&self, table: Table, archived: Option<Millis>) -> Option<Span> {
        let (now, records) = (self.cluster.now?, &self.cluster.records);
        let (source, oldest): (_, &dyn Fn() -> Option<Millis>) = match table {
            Table::LogEvents => (Source::Logs, &|| records.logs.oldest()),
            Table::SlowQueries => (Source::SlowQuery, &|| records.slow_queries.oldest()),
            _ => (Source::TopSql, &|| records.top_sql.oldest()),
        };
        let first = || oldest().unwrap_or(now).min(now - DETAIL_RETENTION);
        // A record may come an hour late.
        let (from, through) = (archived.map_or_else(first, |end| end + 1), now - LONGEST_WINDOW - self.step());
        // A file vouches for its whole span, so it begins after what was lost.
        let kept = records.losses(source)?.gone.map_or(from, |gone| from.max(gone.end + 1));
        let span = || Span { cluster: self.cluster.id.clone(), table, from: kept, through };
        (through - from + 1 >= HOUR && kept <= through).then(span)
    }

    /// Of the tables of records, those with one that should be in a file by now.
    fn overdue(self, archived: impl Fn(Table) -> Option<Millis>) -> impl Iterator<Item = Span> {
        [Table::LogEvents, Table::SlowQueries, Table::TopSql].into_iter().filter_map(move |table| {
            let (through, records) = (archived(table), &self.cluster.records);
            let first = match (table, through.unwrap_or(Millis::MIN)) {
                (Table::LogEvents, after) => records.logs.first_after(after),
                (Table::SlowQueries, after) => records.slow_queries.first_after(after),
                (_, after) => records.top_sql.first_after(after),
            };
            let is_overdue = self.cluster.now? - first? >= STORED_WITHIN;
            is_overdue.then(|| self.records_to_archive(table, through))?
        })
    }

    /// Every step around the signal's tags, and otherwise the steps that end a quarter of an hour.
    fn archived_windows(&self, state: &SignalState, span: &Span) -> Vec<Window> {
        let tags = self.cluster.tags.since(span.from - QUARTER_HOUR).filter(|tag| *tag.signal == *state.name);
        let episodes = tags.filter(|tag| !tag.change.is_usual()).map(|tag| Window {
            start: tag.started_at - QUARTER_HOUR,
            end: tag.ended_at.unwrap_or(span.through).min(tag.started_at + LONGEST_DETAIL) + QUARTER_HOUR,
        });
        // An incident can become a case only if every signal is whole around it.
        let incidents = self.cluster.incidents.iter().filter(|_| span.table == Table::Signals).map(|own| Window {
            start: own.started_at - 3 * QUARTER_HOUR,
            end: own.ended_at.unwrap_or(span.through).min(own.started_at + LONGEST_DETAIL),
        });
        let every = QUARTER_HOUR.max(self.step());
        let quarters = (span.from / every..=span.through / every + 1).map(|number| number * every);
        let quarters = quarters.map(|at| Window { start: at - self.step() + 1, end: at });
        let within = |own: Window| Window { start: own.start.max(span.from), end: own.end.min(span.through) };
        let mut windows: Vec<Window> =
            episodes.chain(incidents).chain(quarters).map(within).filter(|own| own.start <= own.end).collect();
        windows.sort_by_key(|window| window.start);
        windows.dedup_by(|later, kept| {
            let overlaps = later.start <= kept.end;
            kept.end = if overlaps { kept.end.max(later.end) } else { kept.end };
            overlaps
        });
        windows
    }
}

impl Engine {
    /// `archived` gives the time through which a cluster's table is stored already.
    pub fn spans_to_archive(&self, archived: impl Fn(&str, Table) -> Option<Millis>) -> Vec<Span> {
        let tables = self
            .views()
            .flat_map(|view| Table::ALL.iter().filter(|table| table.is_archived()).map(move |&table| (view, table)));
        tables.filter_map(|(view, table)| view.span_to_archive(table, archived(&view.cluster.id, table))).collect()
    }

    /// The spans of records that cannot wait for a checkpoint, as in a backlog: of one cluster, or else of all.
    pub fn overdue_spans(&self, cluster: Option<&str>, archived: impl Fn(&str, Table) -> Option<Millis>) -> Vec<Span> {
        let all = cluster.is_none().then(|| self.views()).into_iter().flatten();
        let (views, archived) = (all.chain(cluster.and_then(|id| self.view(id))), &archived);
        views.flat_map(|view| view.overdue(move |table| archived(&view.cluster.id, table))).collect()
    }

    pub fn archive(&self, span: &Span) -> Vec<RecordBatch> {
        let Some(view) = self.view(&span.cluster) else { return Vec::new() };
        match span.table.builder() {
            Builder::History(history) => {
                let of = |state| history.within(view, state, &view.archived_windows(state, span));
                view.cluster.signals.iter().map(of).collect()
            }
            Builder::Rows(build) => {
                vec![build(&[view], &Filter { from: Some(span.from), to: Some(span.through), ..Filter::default() })]
            }
        }
    }
}
