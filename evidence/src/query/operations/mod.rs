//! Everything that a query can ask. Each operation has a file with its options, its row and its `run`; this file lists
//! them. To add one, give it a variant of [`Operation`] with its arm in `run`, a variant of [`RowData`] with its arm in
//! `span`, and a line of [`OPERATORS`].

mod changefeeds;
mod collection;
mod context;
mod events;
mod history;
mod logs;
mod plans;
mod records;
mod series;
mod statements;
mod topology;

use std::mem::discriminant;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sigtag_proto::{Source, TimeScope, Window};
use sigtag_tagger::Snapshot;

use self::collection::CollectionRow;
pub(super) use self::context::{Context, MAX_ROWS, QueryResult, Target, component_named, scope_of, tags_in};
pub(super) use self::events::is_of_kind;
pub(super) use self::logs::LogSlice;
pub(super) use self::series::Ranking;
use self::series::SeriesKey;
use super::contract::{Channel, Operator, ReturnShape, Scope};
use super::error::QueryError;
use super::written::Query;

/// What a query does, with the options that only this operation has. Whom it asks about is its [`Target`].
#[derive(Debug, Clone)]
pub(super) enum Operation {
    Series(Ranking),
    Ranks(Ranking),
    Statements,
    StatementDetail,
    Plans,
    LogSlice(LogSlice),
    /// Without `kinds`, every event.
    Events {
        kinds: Vec<String>,
    },
    /// The records of a declared kind that ranks no statements. Only a signal's `evidence_ref` asks for them.
    Records(Source),
    Topology,
    Changefeeds,
    Collection,
    /// sigtag receives no profiles, so this finds nothing.
    Profile,
}

impl Operation {
    /// The first line of [`OPERATORS`] that has this operation. Records have none, and pass for a slice of a log.
    pub fn spec(&self) -> &'static OperatorSpec {
        let listed = if matches!(self, Self::Records(_)) { &Self::LogSlice(LogSlice::ALL) } else { self };
        let found = OPERATORS.iter().find(|spec| discriminant(&spec.operation) == discriminant(listed));
        found.expect("every operation is listed")
    }

    /// Sets the options that the query gives.
    pub fn read_options(&mut self, cluster: &Snapshot, query: &Query) -> Result<(), QueryError> {
        match self {
            Self::Series(ranking) | Self::Ranks(ranking) => *ranking = Ranking::of(query),
            Self::LogSlice(slice) => slice.read_options(cluster, query)?,
            Self::Events { kinds } => *kinds = query.kinds.clone().unwrap_or_default(),
            _ => {}
        }
        Ok(())
    }

    pub fn run(&self, context: &Context) -> Result<QueryResult<RowData>, QueryError> {
        Ok(match self {
            Self::Series(ranking) => series::with_points(context, ranking)?.map(RowData::Series),
            Self::Ranks(ranking) => series::ranks(context, ranking)?.map(RowData::Series),
            Self::Statements => statements::heaviest(context)?.map(RowData::Statement),
            Self::StatementDetail => statements::detail(context)?.map(RowData::Statement),
            Self::Plans => plans::run(context).map(RowData::Plan),
            Self::LogSlice(slice) => logs::run(context, slice)?.map(RowData::Line),
            Self::Events { kinds } => events::run(context, kinds)?.map(RowData::Event),
            Self::Records(source) => records::run(context, *source).map(RowData::Record),
            Self::Topology => topology::run(context).map(RowData::Node),
            Self::Changefeeds => changefeeds::run(context)?.map(RowData::Changefeed),
            Self::Collection => collection::run(context).map(RowData::Collection),
            Self::Profile => QueryResult::nothing(None),
        })
    }

    /// Whether it reads the values of signals, and not records or the cluster's state.
    pub fn reads_signals(&self) -> bool {
        matches!(self, Self::Series(_) | Self::Ranks(_) | Self::Changefeeds)
    }
}

/// An operator on a channel.
#[derive(Debug)]
pub struct OperatorSpec {
    pub channel: Channel,
    pub operator: Operator,
    pub return_shape: ReturnShape,
    /// The first is the default, unless the query's filters say otherwise.
    pub scopes: &'static [Scope],
    /// The fields that it takes, beside facets, times and `limit`.
    pub fields: &'static [&'static str],
    /// With its default options.
    pub(super) operation: Operation,
}

/// A query that leaves out its channel or its operator gets the first line that fits.
#[rustfmt::skip]
pub static OPERATORS: &[OperatorSpec] = {
    use {Channel::*, Operator::*, ReturnShape::*, Scope::*};
    const ANY: &[Scope] = &[Instance, Store, Node, Cluster, SqlDigest, Changefeed];
    const PLACES: &[Scope] = &[Cluster, Instance, Store, Node];
    const OF_SIGNAL: &[&str] = &["signal", "instance_id", "changefeed_id", "sql_digest", "aggregate", "order", "compare"];
    const OF_STATEMENT: &[&str] = &["sql_digest", "plan_digest", "instance_id"];
    const OF_LINES: &[&str] = &["instance_id", "changefeed_id", "component", "level", "pattern", "signal", "group"];
    const OF_EVENTS: &[&str] = &["kinds", "instance_id", "signal"];
    const OF_NODES: &[&str] = &["instance_id", "component"];
    const SERIES: Operation = Operation::Series(Ranking::DEFAULT);
    const RANKS: Operation = Operation::Ranks(Ranking::DEFAULT);
    const LINES: Operation = Operation::LogSlice(logs::LogSlice::ALL);
    const EVENTS: Operation = Operation::Events { kinds: Vec::new() };
    const fn spec(
        channel: Channel, operator: Operator, return_shape: ReturnShape, operation: Operation,
        fields: &'static [&'static str], scopes: &'static [Scope],
    ) -> OperatorSpec {
        OperatorSpec { channel, operator, return_shape, scopes, fields, operation }
    }
    &[
        spec(Metrics, SeriesWindow, Timeseries, SERIES, OF_SIGNAL, ANY),
        spec(Metrics, TopkRank, TableRows, RANKS, OF_SIGNAL, ANY),
        spec(WorkloadQuery, TopkRank, TableRows, Operation::Statements, &["instance_id", "signal"],
            &[SqlDigest, Cluster, Instance, Store]),
        spec(WorkloadQuery, DetailLookup, TableRows, Operation::StatementDetail, OF_STATEMENT, &[SqlDigest, PlanDigest]),
        spec(WorkloadQuery, DecodePlan, StructuredBlob, Operation::Plans, OF_STATEMENT, &[PlanDigest, SqlDigest]),
        spec(Logs, Operator::LogSlice, LogRecords, LINES, OF_LINES, &[Cluster, Instance, Store, Node, Changefeed]),
        spec(ChangeEvent, EventList, TableRows, EVENTS, OF_EVENTS, PLACES),
        spec(TopologyState, DetailLookup, TableRows, Operation::Topology, OF_NODES, PLACES),
        spec(TaskState, DetailLookup, TableRows, Operation::Changefeeds, &["changefeed_id"], &[Changefeed, Cluster]),
        spec(TaskState, TopkRank, TableRows, RANKS, OF_SIGNAL, &[Changefeed]),
        spec(CollectionState, DetailLookup, TableRows, Operation::Collection, &[], &[Cluster]),
        spec(SystemInfra, SeriesWindow, Timeseries, SERIES, OF_SIGNAL, ANY),
        spec(SystemInfra, TopkRank, TableRows, RANKS, OF_SIGNAL, ANY),
        spec(SystemInfra, EventList, TableRows, EVENTS, OF_EVENTS, PLACES),
        spec(Profile, ProfileSnapshot, ArtifactLink, Operation::Profile, OF_NODES, &[Instance, Node, Store, Cluster]),
    ]
};

/// A row carries its own time, as `at` or as `start` and `end`. Users' text is only in fields named `excerpt`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Row {
    #[serde(flatten)]
    pub data: RowData,
    /// Set on rows from before the window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_scope: Option<TimeScope>,
}

/// JSON does not name the variant, so each kind of row needs a required field that those before it lack.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum RowData {
    Series(series::SeriesRow),
    Statement(statements::StatementRow),
    Plan(plans::PlanRow),
    Line(logs::LineRow),
    Event(events::EventRow),
    Record(records::RecordRow),
    Node(topology::NodeRow),
    Changefeed(changefeeds::ChangefeedRow),
    Collection(CollectionRow),
}

impl Row {
    /// The times of the first and the last sample or record behind the row. A node that was never heard has none.
    pub fn span(&self) -> Option<Window> {
        Some(match &self.data {
            RowData::Series(row) => row.span,
            RowData::Statement(row) => row.span,
            RowData::Plan(row) => Window::at(row.at),
            RowData::Line(row) => row.group.as_ref().map_or(Window::at(row.at), |group| group.span),
            RowData::Event(row) => Window::at(row.at),
            RowData::Record(row) => Window::at(row.at),
            RowData::Node(row) => Window::at(row.at?),
            RowData::Changefeed(row) => row.span,
            RowData::Collection(CollectionRow::Trouble(row)) => row.span,
            RowData::Collection(CollectionRow::Source(row)) => row.span,
        })
    }

    /// The row's `instance_id`, if it has one.
    pub fn instance(&self) -> Option<&str> {
        match &self.data {
            RowData::Series(series::SeriesRow { key: SeriesKey::InstanceId(name), .. }) => name.as_deref(),
            RowData::Plan(row) => Some(&row.instance_id),
            RowData::Line(row) => Some(&row.instance_id),
            RowData::Event(row) => row.instance_id.as_deref(),
            RowData::Record(row) => row.instance_id.as_deref(),
            RowData::Node(row) => Some(&row.instance_id),
            _ => None,
        }
    }

    pub fn is_background(&self) -> bool {
        self.time_scope == Some(TimeScope::Background)
    }

    pub(super) fn is_source_state(&self) -> bool {
        matches!(self.data, RowData::Collection(CollectionRow::Source(_)))
    }

    /// The fields in their order, for callers that are given a field's name.
    pub fn fields(&self) -> Map<String, Value> {
        match serde_json::json!(self) {
            Value::Object(fields) => fields,
            _ => unreachable!("a struct is an object"),
        }
    }
}
