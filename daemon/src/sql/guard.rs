//! What a query may do. DataFusion's memory limit covers sorts, joins and groups but not single values, so
//! functions that can build a huge one are absent, and concatenation is bounded before the query runs.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::{SessionState, SessionStateDefaults};
use datafusion::logical_expr::{AggregateUDF, Expr, LogicalPlan, Operator, ScalarUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::prelude::SQLOptions;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use super::Error;

const SQL_BYTES: usize = 16 << 10;
/// Planning cannot be interrupted, and its time grows with the square of the length of a chain of operators.
const MOST_OPERATORS: usize = 1000;
/// Plan and expression nodes, counting a common table expression at each use.
const MOST_NODES: usize = 5000;
/// The size that a stored value is taken to have, and the most that a query may make of such values.
const STORED_BYTES: usize = 256;
const BUILT_BYTES: usize = 16 << 10;

/// Functions whose result is no larger than their largest argument, give or take a small constant. It is a list of
/// what is allowed, so that a new DataFusion adds nothing unseen.
const BOUNDED: &str = "abs acos asin atan atan2 cbrt ceil cos degrees exp floor gcd isnan iszero lcm ln log log10 log2 \
    nanvl pi power radians random round signum sin sqrt tan trunc \
    arrow_typeof coalesce get_field greatest least nullif nvl nvl2 version \
    current_date current_time date_bin date_part date_trunc from_unixtime make_date now to_date to_local_time \
    to_timestamp to_timestamp_micros to_timestamp_millis to_timestamp_nanos to_timestamp_seconds to_unixtime \
    ascii btrim character_length chr contains ends_with initcap left lower ltrim octet_length regexp_count \
    regexp_like reverse right rtrim split_part starts_with strpos substr substr_index to_hex upper \
    array_element array_has array_has_all array_has_any array_length array_position cardinality empty";

/// Functions whose result is about as large as their arguments together.
const JOINING: [&str; 2] = ["concat", "make_array"];

pub fn scalar_functions() -> Vec<Arc<ScalarUDF>> {
    let mut functions = SessionStateDefaults::default_scalar_functions();
    functions
        .retain(|function| BOUNDED.split(' ').chain(JOINING).chain(["to_char"]).any(|name| name == function.name()));
    functions
}

pub fn aggregate_functions() -> Vec<Arc<AggregateUDF>> {
    let mut functions = SessionStateDefaults::default_aggregate_functions();
    functions.retain(|function| !["array_agg", "string_agg"].contains(&function.name()));
    functions
}

/// Plans `sql` if it only reads.
pub async fn plan(state: &SessionState, sql: &str) -> Result<LogicalPlan, Error> {
    if sql.len() > SQL_BYTES || operators(sql) > MOST_OPERATORS {
        return Err(Error::TooComplex);
    }
    let statement = state.sql_to_statement(sql, &state.config_options().sql_parser.dialect)?;
    if !only_reads(&statement) {
        return Err(Error::NotReadOnly);
    }
    let plan = state.statement_to_plan(statement).await?;
    widest_value(&plan, &mut { MOST_NODES })?;
    // `SELECT INTO` reads like a query, and only its plan shows that it writes.
    let read_only = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    read_only.verify_plan(&plan).map_err(|_| Error::NotReadOnly)?;
    Ok(plan)
}

/// DataFusion yields, and so can be stopped, only where it reads a table. A join can work for hours between reads.
pub fn stoppable(plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>, Error> {
    let yielding = plan.transform_up(|node| {
        let is_join = node.children().len() > 1;
        Ok(if is_join { Transformed::yes(Arc::new(CooperativeExec::new(node)) as _) } else { Transformed::no(node) })
    });
    Ok(yielding?.data)
}

/// An upper bound on the operators in `sql`: its words and signs, without the constants and commas of long lists.
fn operators(sql: &str) -> usize {
    let is_operator = |token: &&Token| {
        !matches!(token, Token::Whitespace(_) | Token::Comma | Token::Number(..) | Token::SingleQuotedString(_))
    };
    Tokenizer::new(&GenericDialect, sql).tokenize().map_or(0, |tokens| tokens.iter().filter(is_operator).count())
}

fn only_reads(statement: &Statement) -> bool {
    use ast::Statement::{ExplainTable, Query, ShowColumns, ShowTables};
    match statement {
        Statement::Statement(inner) => {
            matches!(**inner, Query(_) | ShowTables { .. } | ShowColumns { .. } | ExplainTable { .. })
        }
        Statement::Explain(explain) => only_reads(&explain.statement),
        _ => false,
    }
}

/// An upper estimate of the bytes in any one value that `plan` makes.
fn widest_value(plan: &LogicalPlan, nodes_left: &mut usize) -> Result<usize, Error> {
    *nodes_left = nodes_left.checked_sub(1).ok_or(Error::TooComplex)?;
    let mut column = STORED_BYTES;
    for input in plan.inputs() {
        column = column.max(widest_value(input, nodes_left)?);
    }
    plan.expressions()
        .iter()
        .try_fold(column, |widest, expression| Ok(widest.max(width(expression, column, nodes_left)?)))
}

fn width(expression: &Expr, column: usize, nodes_left: &mut usize) -> Result<usize, Error> {
    *nodes_left = nodes_left.checked_sub(1).ok_or(Error::TooComplex)?;
    let mut children = Vec::new();
    expression.apply_children(|child| {
        children.push(child);
        Ok(TreeNodeRecursion::Continue)
    })?;
    let mut parts =
        children.into_iter().map(|child| width(child, column, nodes_left)).collect::<Result<Vec<_>, _>>()?;
    match expression {
        Expr::Column(_) => parts.push(column),
        // Its value comes from another plan, whose width is not known here.
        Expr::OuterReferenceColumn(..) => parts.push(BUILT_BYTES),
        Expr::Literal(value, _) => parts.push(value.try_as_str().flatten().map_or(8, str::len)),
        Expr::ScalarSubquery(query) => parts.push(widest_value(&query.subquery, nodes_left)?),
        Expr::Exists(exists) => drop(widest_value(&exists.subquery.subquery, nodes_left)?),
        Expr::InSubquery(test) => drop(widest_value(&test.subquery.subquery, nodes_left)?),
        Expr::SetComparison(test) => drop(widest_value(&test.subquery.subquery, nodes_left)?),
        _ => {}
    }
    let bytes = match expression {
        Expr::BinaryExpr(binary) if binary.op == Operator::StringConcat => parts.iter().sum(),
        Expr::BinaryExpr(_) => 8,
        Expr::ScalarFunction(call) if JOINING.contains(&call.name()) => parts.iter().sum(),
        // Two characters of a format can stand for a whole date.
        Expr::ScalarFunction(call) if call.name() == "to_char" => parts.last().map_or(0, |format| format * 20),
        _ => parts.into_iter().max().unwrap_or(0),
    };
    if bytes > BUILT_BYTES { Err(Error::HugeValues) } else { Ok(bytes) }
}
