//! Watches a running plan where DataFusion does not: it neither yields within a join, nor counts what a window holds,
//! nor bounds a series or a collected value.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{ColumnarValue, JoinType, Volatility, create_udf};
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, TryStreamExt, stream};

use super::cost::{Cost, is_fixed};
use super::functions::{ITEM_BYTES, VALUE_BYTES};
use super::limits::SERIES_ROWS;
use super::{Error, stopping};

pub fn paced(plan: Arc<dyn ExecutionPlan>, cost: Cost) -> Result<Arc<dyn ExecutionPlan>> {
    let watch = |input, check| Arc::new(Paced { input, check }) as Arc<dyn ExecutionPlan>;
    let watched = plan.transform_up(|node| {
        let node = stoppable(node)?;
        let is_window = node.name().ends_with("WindowAggExec");
        let check = match node.name() {
            "LazyMemoryExec" => Check::Series,
            "AggregateExec" => Check::Values,
            name if is_window || name == "UnnestExec" || node.children().len() != 1 => Check::Nothing,
            _ => return Ok(Transformed::no(node)),
        };
        if !is_window {
            return Ok(Transformed::yes(watch(node, check)));
        }
        let (schema, held) = (node.schema(), node.children()[0].schema().fields().len());
        let bytes = |data_type| if is_fixed(data_type) { ITEM_BYTES } else { cost.widest.max(256) };
        let added = schema.fields().iter().skip(held).map(|field| bytes(field.data_type())).sum();
        let node = node.map_children(|input| Ok(Transformed::yes(watch(input, Check::Held { added }))))?;
        Ok(Transformed::yes(watch(node.data, check)))
    });
    Ok(watched?.data)
}

/// A join that keeps few pairs tries billions of them between two batches. All that it calls meanwhile is its
/// condition, so that is made to fail once the client has gone.
fn stoppable(node: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    let checked = |filter: &JoinFilter| -> Result<_> {
        let pass = |condition: &[ColumnarValue]| stopping::check().map(|()| condition[0].clone());
        let kind = filter.expression().data_type(filter.schema())?;
        let pass = create_udf("while_wanted", vec![kind.clone()], kind, Volatility::Volatile, Arc::new(pass));
        let condition = vec![filter.expression().clone()];
        let call = ScalarFunctionExpr::try_new(Arc::new(pass), condition, filter.schema(), Arc::default())?;
        Ok(Some(JoinFilter::new(Arc::new(call), filter.column_indices().to_vec(), filter.schema().clone())))
    };
    if let Some(join) = node.downcast_ref::<HashJoinExec>() {
        // `EXISTS` and `IN` drop pairs without any condition.
        let kind = join.join_type();
        let drops_pairs = *kind != JoinType::Inner && !kind.is_outer() && !join.null_aware;
        let always = drops_pairs.then(|| JoinFilter::new(lit(true), Vec::new(), Arc::new(Schema::empty())));
        if let Some(filter) = join.filter().or(always.as_ref()) {
            return join.builder().with_filter(checked(filter)?).build_exec();
        }
    } else if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>()
        && let Some(filter) = join.filter()
    {
        let (left, right) = (join.left().clone(), join.right().clone());
        let columns = join.projection().as_deref().map(<[usize]>::to_vec);
        return Ok(Arc::new(NestedLoopJoinExec::try_new(left, right, checked(filter)?, join.join_type(), columns)?));
    }
    Ok(node)
}

#[derive(Debug, Clone, Copy)]
enum Check {
    Nothing,
    Series,
    Values,
    /// The rows go to a window, which may keep them all, and adds so many bytes to each.
    Held {
        added: usize,
    },
}

/// Passes on its input in batches of the query's size, and lets the query be stopped before each.
#[derive(Debug)]
struct Paced {
    input: Arc<dyn ExecutionPlan>,
    check: Check,
}

impl DisplayAs for Paced {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}

impl ExecutionPlan for Paced {
    fn name(&self) -> &str {
        "Paced"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { input: children.remove(0), check: self.check }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (check, length, mut rows) = (self.check, context.session_config().batch_size(), 0);
        let held = MemoryConsumer::new("window").register(context.memory_pool());
        let checked = move |batch: Result<RecordBatch>| -> Result<_> {
            let batch = batch?;
            rows += batch.num_rows();
            match check {
                Check::Series if rows > SERIES_ROWS => return Err(Error::LongSeries.into()),
                Check::Values if batch.columns().iter().any(has_huge_value) => return Err(Error::HugeValues.into()),
                Check::Held { added } => {
                    // Twice, because the window joins its batches into one.
                    held.try_grow(2 * batch.columns().iter().map(bytes).sum::<usize>() + added * batch.num_rows())?;
                }
                _ => {}
            }
            let starts = (0..batch.num_rows().max(1)).step_by(length);
            let slices = starts.map(move |start| batch.slice(start, length.min(batch.num_rows() - start)));
            Ok(stream::iter(slices).then(|slice| async {
                tokio::task::yield_now().await;
                Ok(slice)
            }))
        };
        let batches = self.input.execute(partition, context)?.map(checked).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

fn bytes(column: &ArrayRef) -> usize {
    column.to_data().get_slice_memory_size().unwrap_or_else(|_| column.get_array_memory_size())
}

fn has_huge_value(column: &ArrayRef) -> bool {
    match column.data_type() {
        DataType::Utf8 => column.as_string::<i32>().offsets().lengths().any(|length| length > VALUE_BYTES),
        DataType::LargeUtf8 => column.as_string::<i64>().offsets().lengths().any(|length| length > VALUE_BYTES),
        DataType::List(_) => {
            column.as_list::<i32>().iter().flatten().any(|list| bytes(&list).max(list.len() * ITEM_BYTES) > VALUE_BYTES)
        }
        _ => false,
    }
}
