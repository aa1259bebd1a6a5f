//! Our tables, as DataFusion sees them.
//!
//! A scan copies one cluster's rows at a time, so an engine is held only briefly and a wide query streams.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, SchemaRef, TimeUnit};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::prelude::SessionContext;
use futures::TryStreamExt;
use sigtag_proto::Millis;
use sigtag_tagger::{Filter, Table};

use super::Error;
use super::rows::Reader;

pub fn register(context: &SessionContext) -> Result<()> {
    for &table in Table::ALL {
        let scan = Scan { table, schema: table.schema(), filter: Filter::default() };
        context.register_table(table.name(), Arc::new(scan))?;
    }
    Ok(())
}

#[derive(Debug, Clone)]
struct Scan {
    table: Table,
    schema: SchemaRef,
    filter: Filter,
}

#[async_trait::async_trait]
impl TableProvider for Scan {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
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
        let mut scan = self.clone();
        for condition in conditions {
            narrow(&mut scan.filter, condition);
        }
        Ok(Arc::new(StreamingTableExec::try_new(
            self.schema.clone(),
            vec![Arc::new(scan)],
            projection,
            [],
            false,
            limit,
        )?))
    }
}

impl PartitionStream for Scan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let reader = context.session_config().get_extension::<Reader>().expect("every query has a reader");
        let rows = context.session_config().batch_size();
        let sliced = move |batch: RecordBatch| {
            let starts = (0..batch.num_rows()).step_by(rows);
            futures::stream::iter(starts.map(move |start| Ok(batch.slice(start, rows.min(batch.num_rows() - start)))))
        };
        let failed =
            |error: anyhow::Error| DataFusionError::External(Box::new(Error::Unavailable(format!("{error:#}"))));
        let batches = reader.rows(self.table, self.filter.clone()).map_err(failed).map_ok(sliced).try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

/// Adds `condition` to `filter` if it compares cluster, signal or time with a constant. The optimiser has already
/// split conjunctions, expanded BETWEEN and folded `now()`.
fn narrow(filter: &mut Filter, condition: &Expr) -> Option<()> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return None };
    let (column, op, value) = match (column_of(left), column_of(right)) {
        (Some(column), None) => (column, *op, right.as_literal()?),
        (None, Some(column)) => (column, op.swap()?, left.as_literal()?),
        _ => return None,
    };
    match (column, op) {
        ("cluster", Operator::Eq) => filter.cluster = Some(value.try_as_str()??.to_owned()),
        ("signal", Operator::Eq) => filter.signal = Some(value.try_as_str()??.to_owned()),
        ("time", _) => {
            // A millisecond to spare on each side covers rounding, and bounds that exclude their end.
            let at = millis(value)?;
            if matches!(op, Operator::Eq | Operator::Gt | Operator::GtEq) {
                filter.from = filter.from.max(Some(at.saturating_sub(1)));
            }
            if matches!(op, Operator::Eq | Operator::Lt | Operator::LtEq) {
                filter.to = Some(filter.to.unwrap_or(Millis::MAX).min(at.saturating_add(1)));
            }
        }
        _ => {}
    }
    Some(())
}

/// The column that `expression` is, also through a cast that only makes a time finer.
fn column_of(expression: &Expr) -> Option<&str> {
    match expression {
        Expr::Column(column) => Some(&column.name),
        Expr::Cast(cast) if matches!(cast.field.data_type(), DataType::Timestamp(unit, _) if *unit != TimeUnit::Second) => {
            column_of(&cast.expr).filter(|&name| name == "time")
        }
        _ => None,
    }
}

fn millis(value: &ScalarValue) -> Option<Millis> {
    match *value {
        ScalarValue::TimestampMillisecond(at, _) => at,
        ScalarValue::TimestampMicrosecond(at, _) => at.map(|at| at / 1000),
        ScalarValue::TimestampNanosecond(at, _) => at.map(|at| at / 1_000_000),
        _ => None,
    }
}
