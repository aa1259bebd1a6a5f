//! Typed questions about a window of one cluster, and plans that chain them. A report's drill-downs and an evidence
//! workspace are made of the same look-ups.
//!
//! A query runs in three moves, so that no engine waits for a file: the engine checks it and names the stored rows
//! that it needs, the caller's [`Data`] fetches those, and the engine answers from both.

mod answer;
mod asked;
mod contract;
mod gaps;
mod lines;
mod plan;
mod refs;
mod request;
mod series;
mod state;
mod statements;
mod stored;

use arrow_array::RecordBatch;
use sigtag_proto::Millis;
use sigtag_proto::report::Report;

pub use answer::{Answer, Reply, Row, Status, Trouble, row_span};
pub use contract::{CONTRACTS, Channel, Contract, Offer, Operator, ReturnShape, Scope, TimeContract};
pub(crate) use lines::LogGroup;
pub use plan::{Call, Plan, Relation, Step, StepTrace, TimePropagation, Trace};
pub(crate) use refs::{STANDING_REFS, lines_ref, statements_ref};
pub use request::{Aggregate, Compare, MAX_REQUEST_BYTES, Order, Query, Request, templates};
pub(crate) use statements::{STATEMENT_SOURCES, Statement};

use crate::cluster::View;
use crate::engine::Engine;
use crate::manifest::{Signal, suggestion};
use crate::records::Stored;
use crate::tables::{Filter, Table};
pub use crate::time::Window;
use asked::Asked;

/// Which records a look-up is about.
#[derive(Default, Clone, Copy)]
pub(crate) struct Selection<'a> {
    pub node: Option<&'a str>,
    /// A statement's digest, or what a log line names.
    pub subject: Option<&'a str>,
    /// Only the records that this signal counts.
    pub signal: Option<&'a Signal>,
}

/// The question cannot be asked. The message says how to correct it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    #[error("there is no cluster `{0}`{1}")]
    Cluster(String, String),
    #[error("{0}")]
    Invalid(String),
}

fn invalid<T>(message: impl Into<String>) -> Result<T, QueryError> {
    Err(QueryError::Invalid(message.into()))
}

/// Where a cluster's data is: its engine, and the files that took over the engine's older rows.
pub trait Data {
    fn with_engine<T>(&self, cluster: &str, read: impl FnOnce(&Engine) -> T) -> T;

    /// The time that each of the table's files covers, oldest first.
    fn files(&self, _cluster: &str, _table: Table) -> Result<Vec<Window>, String> {
        Ok(Vec::new())
    }

    /// At least the rows that `filter` wants of the file at this position in [`Self::files`].
    fn rows(&self, _cluster: &str, _table: Table, _file: usize, _filter: &Filter) -> Result<Vec<RecordBatch>, String> {
        Ok(Vec::new())
    }
}

impl Data for Engine {
    fn with_engine<T>(&self, _: &str, read: impl FnOnce(&Engine) -> T) -> T {
        read(self)
    }
}

impl Engine {
    /// Answers from memory alone. Where records have left it, the answer says so.
    pub fn query(&self, cluster: &str, request: &Request) -> Result<Reply, QueryError> {
        run(self, cluster, request)
    }
}

pub(crate) fn with_view<T>(
    data: &impl Data,
    cluster: &str,
    read: impl FnOnce(View) -> Result<T, QueryError>,
) -> Result<T, QueryError> {
    data.with_engine(cluster, |engine| match engine.view(cluster) {
        Some(view) => read(view),
        None => Err(QueryError::Cluster(cluster.into(), suggestion(cluster, engine.clusters.keys()))),
    })
}

pub fn run(data: &impl Data, cluster: &str, request: &Request) -> Result<Reply, QueryError> {
    match request {
        Request::Query(query) => ask(data, cluster, query).map(Reply::Answer),
        Request::Plan(plan) => plan.run(data, cluster).map(Reply::Trace),
    }
}

pub fn ask(data: &impl Data, cluster: &str, query: &Query) -> Result<Answer, QueryError> {
    if query.evidence_ref.is_some() {
        return refs::resolve(data, cluster, query);
    }
    let query = query.with_template()?;
    let (asked, needs) = with_view(data, cluster, |view| {
        let asked = Asked::new(view, query)?;
        let needs = asked.needs(view);
        Ok((asked, needs))
    })?;
    let stored = Stored::load(data, cluster, &needs);
    with_view(data, cluster, |view| asked.answer(View { stored: &stored, ..view }))
}

/// The report on a window, with drill-downs from stored records where the engine no longer has them.
pub fn report(data: &impl Data, cluster: &str, start: Millis, end: Millis) -> Result<Report, QueryError> {
    let window = asked::checked(Window { start, end })?;
    let needs = with_view(data, cluster, |view| {
        Ok(view.record_needs(&[Table::LogEvents, Table::SlowQueries, Table::TopSql], view.looked_at(window)))
    })?;
    let stored = Stored::load(data, cluster, &needs);
    with_view(data, cluster, |view| Ok(View { stored: &stored, ..view }.window_report(start, end)))
}

/// The window of the cluster's present report: its open incident, or else the last steps.
pub fn present_window(data: &impl Data, cluster: &str) -> Result<Window, QueryError> {
    with_view(data, cluster, |view| Ok(view.present_window()))
}
