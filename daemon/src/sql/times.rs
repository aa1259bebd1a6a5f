//! Times and intervals as people write them for PostgreSQL, where Arrow reads less.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::binary;
use datafusion::arrow::datatypes::{
    DataType, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit,
};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{ColumnarValue, Expr, LogicalPlan, ScalarUDF, Volatility, create_udf, lit};
use datafusion::optimizer::AnalyzerRule;

/// PostgreSQL's patterns for `to_char`, longer ones first, and strftime's.
const TIME_PATTERNS: [(&str, &str); 15] = [
    ("YYYY", "%Y"),
    ("HH24", "%H"),
    ("HH12", "%I"),
    ("Month", "%B"),
    ("Mon", "%b"),
    ("Day", "%A"),
    ("Dy", "%a"),
    ("YY", "%y"),
    ("MM", "%m"),
    ("DD", "%d"),
    ("HH", "%I"),
    ("MI", "%M"),
    ("SS", "%S"),
    ("MS", "%3f"),
    ("AM", "%p"),
];

/// `1 day 2:30:00` becomes `1 day 2 hours 30 minutes 00 seconds`.
pub fn spell_out_clock(interval: &mut String) {
    let spell = |word: &str| {
        let (sign, clock) = word.strip_prefix('-').map_or(("", word), |rest| ("-", rest));
        let parts =
            clock.split(':').zip(["hours", "minutes", "seconds"]).map(|(count, unit)| format!("{sign}{count} {unit}"));
        if (1..=2).contains(&word.matches(':').count()) { parts.collect::<Vec<_>>().join(" ") } else { word.to_owned() }
    };
    *interval = interval.split(' ').map(spell).collect::<Vec<_>>().join(" ");
}

pub fn to_strftime(format: &mut String) {
    if format.contains('%') {
        return;
    }
    let (mut rest, mut translated, mut is_quoted) = (format.as_str(), String::new(), false);
    while let Some(letter) = rest.chars().next() {
        let starts = |pattern: &str| rest.get(..pattern.len()).is_some_and(|own| own.eq_ignore_ascii_case(pattern));
        let (read, written) = match TIME_PATTERNS.iter().find(|(pattern, _)| !is_quoted && starts(pattern)) {
            Some((pattern, strftime)) => (pattern.len(), *strftime),
            None if letter == '"' => (1, ""),
            None => (letter.len_utf8(), &rest[..letter.len_utf8()]),
        };
        is_quoted ^= letter == '"';
        translated.push_str(written);
        rest = &rest[read..];
    }
    *format = translated;
}

/// Arrow takes no time without seconds, such as `2026-05-21 14:00` or `2026-05-21 14:00+08`.
pub fn with_seconds(time: &str) -> Option<String> {
    let (start, rest) = time.split_at_checked(16)?;
    (start.as_bytes()[13] == b':' && !rest.starts_with(':')).then(|| format!("{start}:00{rest}"))
}

/// Applies [`with_seconds`] to each text that has turned out to stand for a time.
#[derive(Debug)]
pub struct Seconds;

impl AnalyzerRule for Seconds {
    fn name(&self) -> &str {
        "seconds"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let complete = |mut expression: Expr| {
            if let Expr::Cast(cast) = &mut expression
                && matches!(cast.field.data_type(), DataType::Timestamp(..))
                && let Some(time) = cast.expr.as_literal().and_then(|text| with_seconds(text.try_as_str()??))
            {
                *cast.expr = lit(time);
                return Ok(Transformed::yes(expression));
            }
            Ok(Transformed::no(expression))
        };
        let completed = plan.transform_up_with_subqueries(|node| {
            let names = NamePreserver::new(&node);
            node.map_expressions(|expression| {
                let name = names.save(&expression);
                Ok(expression.transform_up(complete)?.update_data(|expression| name.restore(expression)))
            })
        });
        Ok(completed?.data)
    }
}

/// `interval_mul(interval, number)`. As in PostgreSQL, a fraction of a month is of 30 days.
pub fn interval_mul() -> ScalarUDF {
    let multiply = |interval: IntervalMonthDayNano, factor: f64| {
        let months = f64::from(interval.months) * factor;
        let days = f64::from(interval.days) * factor + months.fract() * 30.0;
        let nanoseconds = interval.nanoseconds as f64 * factor + days.fract() * 86_400e9;
        IntervalMonthDayNano::new(months as i32, days as i32, nanoseconds.round() as i64)
    };
    let call = move |arguments: &[ColumnarValue]| {
        let columns = ColumnarValue::values_to_arrays(arguments)?;
        let (intervals, factors) =
            (columns[0].as_primitive::<IntervalMonthDayNanoType>(), columns[1].as_primitive::<Float64Type>());
        Ok(ColumnarValue::Array(Arc::new(binary::<_, _, _, IntervalMonthDayNanoType>(intervals, factors, multiply)?)))
    };
    let interval = DataType::Interval(IntervalUnit::MonthDayNano);
    create_udf(
        "interval_mul",
        vec![interval.clone(), DataType::Float64],
        interval,
        Volatility::Immutable,
        Arc::new(call),
    )
}
