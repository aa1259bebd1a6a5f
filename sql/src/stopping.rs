//! Stops a query from inside DataFusion's long loops, which do not yield, once its client has gone.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Weak};

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::common::runtime::{JoinSetTracer, set_join_set_tracer};
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, ExpressionArgs, PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawWindowExpr};
use datafusion::logical_expr::window_state::WindowAggState;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, PartitionEvaluator, ReversedUDWF, Signature, WindowFunctionDefinition,
    WindowUDF, WindowUDFImpl,
};
use datafusion::physical_expr::PhysicalExpr;
use futures::future::BoxFuture;

use super::Error;
use super::cost::sorts;

tokio::task_local! {
    /// Lives for as long as someone waits for the answer.
    static CLIENT: Weak<()>;
}

pub fn on_behalf_of<F: Future>(client: Weak<()>, query: F) -> impl Future<Output = F::Output> {
    CLIENT.scope(client, query)
}

/// Fails if nobody waits for the running query any more.
pub fn check() -> Result<()> {
    if CLIENT.try_with(Weak::strong_count).is_ok_and(|waiting| waiting == 0) {
        Err(Error::Failed.into())
    } else {
        Ok(())
    }
}

/// Gives a query's client to the tasks that DataFusion starts for it, as it does for the branches of a UNION.
pub fn follow_spawned_tasks() {
    type Output = Box<dyn Any + Send>;
    struct Inherit;
    impl JoinSetTracer for Inherit {
        fn trace_future(&self, task: BoxFuture<'static, Output>) -> BoxFuture<'static, Output> {
            match CLIENT.try_with(Weak::clone) {
                Ok(client) => Box::pin(on_behalf_of(client, task)),
                Err(_) => task,
            }
        }

        fn trace_block(&self, task: Box<dyn FnOnce() -> Output + Send>) -> Box<dyn FnOnce() -> Output + Send> {
            task
        }
    }
    // It fails only if it is set already.
    set_join_set_tracer(&Inherit).ok();
}

/// Makes a window function check before each row, if it may read its whole frame for each. The others take a time
/// that the memory limit bounds.
#[derive(Debug)]
pub struct Windows;

impl ExprPlanner for Windows {
    fn plan_window(&self, mut call: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        match &mut call.func_def {
            WindowFunctionDefinition::WindowUDF(function) if call.null_treatment.is_some() => {
                *function = Arc::new(Checked(function.clone()).into());
            }
            WindowFunctionDefinition::AggregateUDF(function) if call.distinct || sorts(function.name()) => {
                *function = Arc::new(Checked(function.clone()).into());
            }
            _ => {}
        }
        Ok(PlannerResult::Original(call))
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Checked<T>(T);

impl WindowUDFImpl for Checked<Arc<WindowUDF>> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn expressions(&self, arguments: ExpressionArgs) -> Vec<Arc<dyn PhysicalExpr>> {
        self.0.expressions(arguments)
    }

    fn field(&self, arguments: WindowUDFFieldArgs) -> Result<FieldRef> {
        self.0.field(arguments)
    }

    fn reverse_expr(&self) -> ReversedUDWF {
        match self.0.reverse_expr() {
            ReversedUDWF::Reversed(other) => ReversedUDWF::Reversed(Arc::new(Self(other).into())),
            same => same,
        }
    }

    fn partition_evaluator(&self, arguments: PartitionEvaluatorArgs) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(Checked(self.0.partition_evaluator_factory(arguments)?)))
    }
}

impl PartitionEvaluator for Checked<Box<dyn PartitionEvaluator>> {
    fn evaluate(&mut self, values: &[ArrayRef], frame: &Range<usize>) -> Result<ScalarValue> {
        check().and_then(|()| self.0.evaluate(values, frame))
    }

    fn evaluate_all(&mut self, values: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        check().and_then(|()| self.0.evaluate_all(values, rows))
    }

    fn evaluate_all_with_rank(&self, rows: usize, ranks: &[Range<usize>]) -> Result<ArrayRef> {
        self.0.evaluate_all_with_rank(rows, ranks)
    }

    fn memoize(&mut self, state: &mut WindowAggState) -> Result<()> {
        self.0.memoize(state)
    }

    fn get_range(&self, row: usize, rows: usize) -> Result<Range<usize>> {
        self.0.get_range(row, rows)
    }

    fn is_causal(&self) -> bool {
        self.0.is_causal()
    }

    fn supports_bounded_execution(&self) -> bool {
        self.0.supports_bounded_execution()
    }

    fn uses_window_frame(&self) -> bool {
        self.0.uses_window_frame()
    }

    fn include_rank(&self) -> bool {
        self.0.include_rank()
    }
}

impl AggregateUDFImpl for Checked<Arc<AggregateUDF>> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn default_value(&self, data_type: &DataType) -> Result<ScalarValue> {
        self.0.default_value(data_type)
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Checked(self.0.accumulator(arguments)?)))
    }

    fn create_sliding_accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Checked(self.0.create_sliding_accumulator(arguments)?)))
    }
}

impl Accumulator for Checked<Box<dyn Accumulator>> {
    fn evaluate(&mut self) -> Result<ScalarValue> {
        check().and_then(|()| self.0.evaluate())
    }

    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.0.update_batch(values)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.0.retract_batch(values)
    }

    fn supports_retract_batch(&self) -> bool {
        self.0.supports_retract_batch()
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.0.state()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.0.merge_batch(states)
    }
}
