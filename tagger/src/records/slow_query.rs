//! A slow query's numbers and plan, as tables, queries and reports show them.

use sigtag_proto::record::{PlanOperator, SlowQuery};
use sigtag_proto::report;

use crate::units::significant;

pub(crate) fn number(query: &SlowQuery, name: &str) -> f64 {
    query.numbers.get(name).copied().unwrap_or_default()
}

/// A plan's operator in its published form.
pub(crate) fn operator(step: &PlanOperator) -> report::PlanOperator {
    report::PlanOperator {
        depth: step.depth,
        operator: step.operator.clone(),
        task: step.task.clone(),
        estimated_rows: step.estimated_rows.filter(|rows| rows.is_finite()).map(|rows| significant(rows, 6)),
        actual_rows: step.actual_rows.filter(|rows| rows.is_finite()),
        excerpt: Some(step.info.clone()).filter(|info| !info.is_empty()),
    }
}
