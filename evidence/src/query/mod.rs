//! Typed questions about a window of one cluster, and plans that chain them.
//!
//! A [`Query`] is the form that people and agents write. `validate` checks it against its cluster and parses it, once,
//! into one of the `operations`, which reads the snapshot and the archive and gives typed [`Row`]s.

mod answer;
mod contract;
mod error;
mod operations;
mod plan;
mod reference;
mod request;
mod validate;
mod window;
mod written;

use sigtag_proto::{Report, Source, Window};
use sigtag_tagger::Snapshot;
use sigtag_tagger::report::{ReportScope, on_window};

pub use self::answer::{Answer, QueryIssue, Status, ask};
pub use self::contract::{Channel, Contract, Operator, ReturnShape, Scope, TimeContract};
pub use self::error::QueryError;
pub use self::operations::{OPERATORS, OperatorSpec, Row, RowData};
pub use self::plan::{Call, QueryPlan, Relation, Step, StepTrace, TimePropagation, Trace};
pub use self::reference::{NODES_REF, PLANS_REF, STANDING_REFS};
pub use self::request::{MAX_REQUEST_BYTES, Reply, Request};
pub use self::window::checked;
pub use self::written::{Aggregate, Compare, Order, Query, Time, templates};
use crate::archive::{self, Archive};

/// Answers a query, or runs a plan.
pub fn run(cluster: &Snapshot, archive: &dyn Archive, request: &Request) -> Result<Reply, QueryError> {
    match request {
        Request::Query(query) => ask(cluster, archive, query).map(Reply::Answer),
        Request::Plan(plan) => plan.run(cluster, archive).map(Reply::Trace),
    }
}

/// The report on a window, with drill-downs from archived records where the memory no longer has them.
pub fn report(cluster: &Snapshot, archive: &dyn Archive, window: Window) -> Result<Report, QueryError> {
    let looked_at = ReportScope::requested(cluster, checked(window)?).looked_at();
    let mut sources = cluster.manifest().statement_sources();
    sources.push(Source::Logs);
    Ok(on_window(cluster, window, &archive::records(cluster, archive, &sources, looked_at)))
}
