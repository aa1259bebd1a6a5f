//! Where DataFusion would answer otherwise than PostgreSQL, and only an expression's types show it.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::functions::math::expr_fn::round;
use datafusion::logical_expr::Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, lit};
use datafusion::optimizer::AnalyzerRule;

use super::intervals::{in_days, is_length};
use super::times::with_seconds;

/// It runs after DataFusion has cast operands to one type.
#[derive(Debug)]
pub struct AsInPostgres;

impl AnalyzerRule for AsInPostgres {
    fn name(&self) -> &str {
        "as_in_postgres"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let corrected = plan.transform_up_with_subqueries(|node| {
            let (names, schema) = (NamePreserver::new(&node), merge_schema(&node.inputs()));
            node.map_expressions(|expression| {
                let name = names.save(&expression);
                let expression = expression.transform_up(|part| correct(part, &schema))?;
                Ok(expression.update_data(|expression| name.restore(expression)))
            })
        });
        Ok(corrected?.data)
    }
}

fn correct(mut expression: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let is_duration = |operand: &Expr| matches!(operand.get_type(schema), Ok(DataType::Duration(_)));
    if compared(&expression).is_some_and(|operand| is_length(operand, schema) && !is_duration(operand)) {
        return expression.map_children(|operand| Ok(Transformed::yes(in_days(operand))));
    }
    match &mut expression {
        Expr::Cast(cast) => match (cast.expr.get_type(schema), cast.field.data_type()) {
            (Ok(DataType::Duration(_)), DataType::Interval(_)) => *cast.expr = in_days(std::mem::take(&mut *cast.expr)),
            // Arrow cuts the fraction off.
            (Ok(from), to) if to.is_integer() && from.is_numeric() && !from.is_integer() => {
                *cast.expr = round(vec![std::mem::take(&mut *cast.expr)]);
            }
            (_, DataType::Timestamp(..))
                if let Some(time) = cast.expr.as_literal().and_then(|text| with_seconds(text.try_as_str()??)) =>
            {
                *cast.expr = lit(time);
            }
            _ => return Ok(Transformed::no(expression)),
        },
        // Of a duration, Arrow gives all its hours, and no fraction of its seconds.
        Expr::ScalarFunction(call) if call.name() == "date_part" && call.args.get(1).is_some_and(is_duration) => {
            call.args[1] = in_days(std::mem::take(&mut call.args[1]));
        }
        _ => return Ok(Transformed::no(expression)),
    }
    Ok(Transformed::yes(expression))
}

/// One operand of an expression that compares all of its own.
fn compared(expression: &Expr) -> Option<&Expr> {
    match expression {
        Expr::BinaryExpr(test)
            if [Eq, NotEq, Lt, LtEq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom].contains(&test.op) =>
        {
            Some(&test.right)
        }
        Expr::Between(test) => Some(&test.expr),
        Expr::InList(test) => Some(&test.expr),
        Expr::ScalarFunction(call) if ["greatest", "least", "nullif"].contains(&call.name()) => call.args.first(),
        _ => None,
    }
}
