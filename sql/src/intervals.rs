//! Lengths of time. PostgreSQL has one type for them. Arrow has durations, which a subtraction of times gives, and
//! intervals, which it orders by months, then days, then the rest: to Arrow, a week in hours is less than `1 day`.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::binary;
use datafusion::arrow::datatypes::{
    DataType, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit,
};
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{ColumnarValue, Expr, ExprSchemable, Volatility, cast, create_udf, lit};
use datafusion::sql::sqlparser::ast::BinaryOperator::{Divide, Eq, Gt, GtEq, Lt, LtEq, Multiply, NotEq};

use super::times::spell_out_clock;

const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
const DAY_NANOS: i64 = 86_400_000_000_000;
/// As in PostgreSQL.
const MONTH_DAYS: i32 = 30;

pub fn is_length(expression: &Expr, schema: &DFSchema) -> bool {
    matches!(expression.get_type(schema), Ok(DataType::Interval(_) | DataType::Duration(_)))
}

/// The same length as whole days and less than a day, in which form Arrow's order is right.
pub fn in_days(length: Expr) -> Expr {
    let carry = |interval: IntervalMonthDayNano| {
        let days = interval.months.saturating_mul(MONTH_DAYS).saturating_add(interval.days);
        let days = days.saturating_add((interval.nanoseconds / DAY_NANOS) as i32);
        // Both parts get one sign.
        let rest = interval.nanoseconds % DAY_NANOS;
        let borrowed = if i64::from(days.signum()) * rest < 0 { days.signum() } else { 0 };
        IntervalMonthDayNano::new(0, days - borrowed, rest + i64::from(borrowed) * DAY_NANOS)
    };
    let call = move |arguments: &[ColumnarValue]| {
        let columns = ColumnarValue::values_to_arrays(arguments)?;
        let intervals = columns[0].as_primitive::<IntervalMonthDayNanoType>();
        Ok(ColumnarValue::Array(Arc::new(intervals.unary::<_, IntervalMonthDayNanoType>(carry))))
    };
    let function = create_udf("in_days", vec![INTERVAL], INTERVAL, Volatility::Immutable, Arc::new(call));
    function.call(vec![cast(length, INTERVAL)])
}

fn scaled(length: Expr, factor: Expr) -> Expr {
    let multiply = |interval: IntervalMonthDayNano, factor: f64| {
        let months = f64::from(interval.months) * factor;
        let days = f64::from(interval.days) * factor + months.fract() * f64::from(MONTH_DAYS);
        let nanoseconds = interval.nanoseconds as f64 * factor + days.fract() * DAY_NANOS as f64;
        IntervalMonthDayNano::new(months as i32, days as i32, nanoseconds.round() as i64)
    };
    let call = move |arguments: &[ColumnarValue]| {
        let columns = ColumnarValue::values_to_arrays(arguments)?;
        let (intervals, factors) =
            (columns[0].as_primitive::<IntervalMonthDayNanoType>(), columns[1].as_primitive::<Float64Type>());
        Ok(ColumnarValue::Array(Arc::new(binary::<_, _, _, IntervalMonthDayNanoType>(intervals, factors, multiply)?)))
    };
    let function =
        create_udf("interval_mul", vec![INTERVAL, DataType::Float64], INTERVAL, Volatility::Immutable, Arc::new(call));
    function.call(vec![cast(length, INTERVAL), factor])
}

/// Plans a length times or over a number, and a length against text such as `'10 minutes'`.
#[derive(Debug)]
pub struct Operators;

impl ExprPlanner for Operators {
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        let RawBinaryExpr { op, left, right } = raw;
        let number = |factor| cast(factor, DataType::Float64);
        let text = right.as_literal().and_then(|constant| constant.try_as_str().flatten()).map(str::to_owned);
        Ok(match (&op, text) {
            (Multiply, _) if is_length(&right, schema) => PlannerResult::Planned(scaled(right, number(left))),
            (Multiply, _) if is_length(&left, schema) => PlannerResult::Planned(scaled(left, number(right))),
            (Divide, _) if is_length(&left, schema) && !is_length(&right, schema) => {
                PlannerResult::Planned(scaled(left, lit(1.0) / number(right)))
            }
            (Eq | NotEq | Lt | LtEq | Gt | GtEq, Some(mut text)) if is_length(&left, schema) => {
                spell_out_clock(&mut text);
                PlannerResult::Original(RawBinaryExpr { op, left, right: cast(lit(text), INTERVAL) })
            }
            _ => PlannerResult::Original(RawBinaryExpr { op, left, right }),
        })
    }
}
