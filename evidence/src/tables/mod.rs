//! The engine's state as Arrow tables, for SQL. A new table is a variant here and a function that builds it.

mod archive;
mod columns;
mod encode;
mod history;
mod records;
mod verdicts;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::SchemaRef;
use sigtag_proto::Millis;

use crate::cluster::View;
use crate::engine::Engine;
use crate::time::Window;
pub(crate) use archive::KEPT_STEPS;
pub use archive::Span;
use history::History;

const CLUSTER: &str = "The cluster's id";

sigtag_proto::words!(Table {
    Signals = "signals",
    Baselines = "baselines",
    SignalsNow = "signals_now",
    BaselinesNow = "baselines_now",
    Tags = "tags",
    Incidents = "incidents",
    Reports = "reports",
    Instances = "instances",
    Sources = "sources",
    LogEvents = "log_events",
    SlowQueries = "slow_queries",
    TopSql = "top_sql",
    Events = "events",
});

/// Rows that the caller does not need. A table may still return some of them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    pub cluster: Option<String>,
    pub signal: Option<String>,
    pub instance: Option<String>,
    pub baseline: Option<String>,
    /// Bounds on the `time` column, both inside.
    pub from: Option<Millis>,
    pub to: Option<Millis>,
    /// The signal and instance with which the page before ended.
    pub after: Option<(String, String)>,
}

impl Filter {
    fn window(&self) -> Window {
        // Far enough to be no bound, and near enough that arithmetic on it cannot overflow.
        const FAR: Millis = 1 << 50;
        Window { start: self.from.unwrap_or(0).clamp(0, FAR), end: self.to.unwrap_or(FAR).clamp(0, FAR) }
    }

    fn admits_signal(&self, name: &str) -> bool {
        self.signal.as_deref().is_none_or(|own| own == name)
    }
}

enum Builder {
    History(History),
    Rows(fn(&[View], &Filter) -> RecordBatch),
}

impl Table {
    pub fn name(self) -> &'static str {
        self.as_str()
    }

    /// What one row is.
    pub fn about(self) -> &'static str {
        match self {
            Self::Signals => "A signal's value on an instance at one step",
            Self::Baselines => "One of the five comparisons of such a value, with what was expected and the band",
            Self::SignalsNow => "The rows of signals for each signal's latest step",
            Self::BaselinesNow => "The rows of baselines for each signal's latest step",
            Self::Tags => "An episode of a tag",
            Self::Incidents => "An incident",
            Self::Reports => "A report that told of a change",
            Self::Instances => "A node",
            Self::Sources => "A kind of data that a cluster may send",
            Self::LogEvents => "An error in a log, or a line that matched a pattern",
            Self::SlowQueries => "A slow-log entry",
            Self::TopSql => "A statement's use of an instance in one step",
            Self::Events => "A restart, backup, alert or other event",
        }
    }

    /// The filter for the page after `rows`, which [`Engine::page`] gave for `filter`, if there may be one.
    pub fn next_page(self, filter: &Filter, rows: &RecordBatch) -> Option<Filter> {
        let is_full = matches!(self.builder(), Builder::History(_)) && rows.num_rows() >= history::PAGE_ROWS;
        let last = |column: &str| rows[column].as_string::<i32>().value(rows.num_rows() - 1).to_owned();
        is_full.then(|| Filter { after: Some((last("signal"), last("instance"))), ..filter.clone() })
    }

    /// Each field's metadata describes it under the key `about`.
    pub fn schema(self) -> SchemaRef {
        match self.builder() {
            Builder::History(history) => history.rows().finish().schema(),
            Builder::Rows(build) => build(&[], &Filter::default()).schema(),
        }
    }

    fn builder(self) -> Builder {
        match self {
            Self::Signals => Builder::History(History { compared: false, latest: false }),
            Self::Baselines => Builder::History(History { compared: true, latest: false }),
            Self::SignalsNow => Builder::History(History { compared: false, latest: true }),
            Self::BaselinesNow => Builder::History(History { compared: true, latest: true }),
            Self::Tags => Builder::Rows(verdicts::tags),
            Self::Incidents => Builder::Rows(verdicts::incidents),
            Self::Reports => Builder::Rows(verdicts::reports),
            Self::Instances => Builder::Rows(verdicts::instances),
            Self::Sources => Builder::Rows(verdicts::sources),
            Self::LogEvents => Builder::Rows(records::log_events),
            Self::SlowQueries => Builder::Rows(records::slow_queries),
            Self::TopSql => Builder::Rows(records::top_sql),
            Self::Events => Builder::Rows(records::events),
        }
    }
}

impl Engine {
    /// All the rows at once. Where input waits meanwhile, use [`Self::page`].
    pub fn table(&self, table: Table, filter: &Filter) -> Vec<RecordBatch> {
        let views: Vec<View> = match &filter.cluster {
            Some(cluster) => self.view(cluster).into_iter().collect(),
            None => self.views().collect(),
        };
        let history = match table.builder() {
            Builder::History(history) => history,
            Builder::Rows(build) => return vec![build(&views, filter)],
        };
        let pages = views.into_iter().flat_map(|view| {
            let next = move |rows: &RecordBatch| Some(history.page(view, &table.next_page(filter, rows)?));
            std::iter::successors(Some(history.page(view, filter)), next)
        });
        pages.filter(|rows| rows.num_rows() > 0).collect()
    }

    /// As many of one cluster's rows as take a few milliseconds. [`Table::next_page`] leads to the rest.
    pub fn page(&self, table: Table, cluster: &str, filter: &Filter) -> Option<RecordBatch> {
        let view = self.view(cluster)?;
        Some(match table.builder() {
            Builder::History(history) => history.page(view, filter),
            Builder::Rows(build) => build(&[view], filter),
        })
    }
}
