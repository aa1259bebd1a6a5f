//! Our tables, as DataFusion sees them.
//!
//! A scan copies a page of one cluster's rows at a time, so a wide query streams.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, SchemaRef, TimeUnit};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use sigtag_evidence::tables::{Filter, Table};
use sigtag_proto::{Baseline, Millis, Timestamp};

use super::Error;
use super::source::{RowSource, Selection};

pub fn register(context: &SessionContext, tables: &[Table]) -> Result<()> {
    for table in tables {
        let (columns, filter) = (table.schema(), Filter::default());
        let everything = Selection { table: table.clone(), columns, clusters: None, signals: None, filter };
        context.register_table(table.name(), Arc::new(Scan(Arc::new(everything))))?;
    }
    Ok(())
}

#[derive(Debug)]
struct Scan(Arc<Selection>);

#[async_trait::async_trait]
impl TableProvider for Scan {
    fn schema(&self) -> SchemaRef {
        self.0.columns.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// DataFusion applies every filter again, so the engine's need only keep too much.
    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        _session: &dyn Session,
        projection: Option<&Vec<usize>>,
        conditions: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut selection = (*self.0).clone();
        if let Some(columns) = projection {
            selection.columns = Arc::new(selection.columns.project(columns)?);
        }
        for condition in conditions {
            narrow(&mut selection, condition);
        }
        let (columns, scan) = (selection.columns.clone(), Arc::new(Scan(Arc::new(selection))));
        Ok(Arc::new(StreamingTableExec::try_new(columns, vec![scan], None, [], false, limit)?))
    }
}

impl PartitionStream for Scan {
    fn schema(&self) -> &SchemaRef {
        &self.0.columns
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let source = context.session_config().get_extension::<Arc<dyn RowSource>>().expect("every query has a source");
        let batches = Arc::clone(&*source).scan(self.0.clone());
        let batches = batches.map_err(|error| Error::Unavailable(format!("{error:#}")).into());
        Box::pin(RecordBatchStreamAdapter::new(self.0.columns.clone(), batches))
    }
}

/// Adds `condition` to `selection` if it compares a name or the time with constants. The optimiser has already split
/// conjunctions, expanded BETWEEN and folded `now()`.
fn narrow(selection: &mut Selection, condition: &Expr) {
    for (column, known) in [("cluster", &mut selection.clusters), ("signal", &mut selection.signals)] {
        if let Some(names) = names(column, condition) {
            *known = Some(known.as_ref().map_or(names.clone(), |known| known & &names));
        }
    }
    let only = |column| names(column, condition).filter(|names| names.len() == 1)?.pop_first();
    let filter = &mut selection.filter;
    filter.instance = only("instance").or(filter.instance.take());
    filter.baseline = only("baseline").and_then(|name| Baseline::parse(&name)).or(filter.baseline);
    let (from, to) = times(condition).unwrap_or_default();
    (filter.from, filter.to) = (filter.from.max(from), filter.to.into_iter().chain(to).min());
}

/// The only values of `column` for which `condition` can hold.
fn names(column: &str, condition: &Expr) -> Option<BTreeSet<String>> {
    let text = |constant: &Expr| Some(constant.as_literal()?.try_as_str()??.to_owned());
    match condition {
        Expr::InList(test) if !test.negated && column_of(&test.expr) == Some(column) => {
            test.list.iter().map(text).collect()
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::Or => Some(&names(column, left)? | &names(column, right)?),
            Operator::And => names(column, left).or_else(|| names(column, right)),
            Operator::Eq if column_of(left) == Some(column) => Some([text(right)?].into()),
            Operator::Eq if column_of(right) == Some(column) => Some([text(left)?].into()),
            _ => None,
        },
        _ => None,
    }
}

/// The earliest and the latest `time` for which `condition` can hold.
fn times(condition: &Expr) -> Option<(Option<Timestamp>, Option<Timestamp>)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return None };
    if matches!(op, Operator::And | Operator::Or) {
        let ((from, to), (other_from, other_to)) = (times(left).unwrap_or_default(), times(right).unwrap_or_default());
        return Some(match op {
            Operator::And => (from.max(other_from), to.into_iter().chain(other_to).min()),
            _ => (from.min(other_from), to.zip(other_to).map(|(one, other)| one.max(other))),
        });
    }
    let (op, at) = match millis(left, right) {
        Some(at) => (*op, at),
        None => (op.swap()?, millis(right, left)?),
    };
    let at = Timestamp::from_millis(at);
    // A millisecond to spare on each side covers rounding, and bounds that exclude their end.
    let from = matches!(op, Operator::Eq | Operator::Gt | Operator::GtEq).then(|| at - 1);
    Some((from, matches!(op, Operator::Eq | Operator::Lt | Operator::LtEq).then(|| at + 1)))
}

/// The column that `expression` is, also through a cast that only makes a time finer.
fn column_of(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Column(column) => Some(&column.name),
        Expr::Cast(cast) if matches!(cast.field.data_type(), DataType::Timestamp(unit, _) if *unit != TimeUnit::Second) => {
            cast.expr.try_as_col().map(|column| column.name.as_str()).filter(|&name| name == "time")
        }
        _ => None,
    }
}

/// The time that `constant` stands for, if `time` is that column or its `extract(epoch ...)`.
fn millis(time: &Expr, constant: &Expr) -> Option<Millis> {
    let is_time = |expression| column_of(expression) == Some("time");
    let is_epoch = |part: &Expr| Some(part.as_literal()?.try_as_str()??.eq_ignore_ascii_case("epoch"));
    match (time, constant.as_literal()?) {
        (Expr::ScalarFunction(call), ScalarValue::Float64(seconds)) => match &call.args[..] {
            [part, of] if call.name() == "date_part" && is_epoch(part)? && is_time(of) => {
                seconds.filter(|seconds| seconds.is_finite()).map(|seconds| (seconds * 1000.0) as Millis)
            }
            _ => None,
        },
        _ if !is_time(time) => None,
        (_, ScalarValue::TimestampMillisecond(at, _)) => *at,
        (_, ScalarValue::TimestampMicrosecond(at, _)) => at.map(|at| at / 1000),
        (_, ScalarValue::TimestampNanosecond(at, _)) => at.map(|at| at / 1_000_000),
        _ => None,
    }
}
