//! How much memory one row takes on its way through a plan.
//!
//! DataFusion's memory limit covers sorts, joins and groups, but not the values that expressions build for a batch.
//! So their size is bounded here, before the query runs, and a query with large values gets short batches.

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, WindowFrame, WindowFrameBound, WindowFrameUnits};

use super::functions::{self, ITEM_BYTES, JOINING, VALUE_BYTES};
use super::{Error, work};

const BATCH_BYTES: usize = 64 << 20;
const FEWEST_BATCH_ROWS: usize = 4;
const MOST_BATCH_ROWS: usize = 8192;
/// Plan and expression nodes, counting a common table expression at each use.
const MOST_NODES: usize = 10_000;
/// What a stored text is taken to need, and a whole report.
const STORED_BYTES: usize = 256;
const REPORT_BYTES: usize = 16 << 10;
const LONGEST_SEPARATOR: usize = 32;
const COLLECTING: [&str; 2] = ["array_agg", "string_agg"];
/// A quantile goes through its whole frame for each row, and cannot be stopped meanwhile.
const LONGEST_SORTED_FRAME: u64 = 500;

#[derive(Debug, Clone, Copy)]
pub struct Cost {
    row_bytes: usize,
    /// Of any one value.
    pub widest: usize,
    /// Of the searches that cannot be stopped within a batch. See [`work`].
    row_work: usize,
    nodes: usize,
}

#[derive(Clone, Copy)]
struct Size {
    bytes: usize,
    /// Of the expression once the optimiser has replaced each column by its definition, as it does to move a filter.
    nodes: usize,
}

impl Size {
    const SMALL: Self = Self { bytes: ITEM_BYTES, nodes: 1 };

    fn max(self, other: Self) -> Self {
        Self { bytes: self.bytes.max(other.bytes), nodes: self.nodes.max(other.nodes) }
    }
}

pub fn is_fixed(data_type: &DataType) -> bool {
    data_type.is_primitive() || matches!(data_type, DataType::Boolean | DataType::Null)
}

pub fn sorts(function: &str) -> bool {
    function.contains("median") || function.contains("percentile")
}

fn is_short_or_whole(frame: &WindowFrame) -> bool {
    let bounds = [&frame.start_bound, &frame.end_bound];
    let is_near = |bound: &&WindowFrameBound| match bound {
        WindowFrameBound::CurrentRow => true,
        WindowFrameBound::Preceding(rows) | WindowFrameBound::Following(rows) => {
            matches!(rows, ScalarValue::UInt64(Some(..=LONGEST_SORTED_FRAME)))
        }
    };
    bounds.iter().all(|bound| bound.is_unbounded())
        || (frame.units == WindowFrameUnits::Rows && bounds.iter().all(is_near))
}

/// A plan's inputs, each with the sizes of its columns.
struct Inputs<'a>(Vec<(&'a LogicalPlan, Vec<Size>)>);

impl Inputs<'_> {
    fn find(&self, column: &Column) -> Option<Size> {
        self.0.iter().find_map(|(input, sizes)| sizes.get(input.schema().maybe_index_of_column(column)?).copied())
    }

    fn largest(&self) -> Size {
        self.0.iter().flat_map(|(_, sizes)| sizes).copied().fold(Size::SMALL, Size::max)
    }
}

impl Cost {
    pub fn of(plan: &LogicalPlan) -> Result<Self, Error> {
        let mut cost = Self { row_bytes: 1, widest: 0, row_work: 1, nodes: 0 };
        cost.columns(plan)?;
        Ok(cost)
    }

    pub fn batch_rows(&self) -> usize {
        (BATCH_BYTES / self.row_bytes).min(work::BETWEEN_CHECKS / self.row_work).clamp(1, MOST_BATCH_ROWS)
    }

    fn add(&mut self, bytes: usize) -> Result<(), Error> {
        (self.nodes, self.row_bytes) = (self.nodes + 1, self.row_bytes.saturating_add(bytes));
        if self.nodes > MOST_NODES {
            return Err(Error::TooComplex);
        }
        if BATCH_BYTES / self.row_bytes < FEWEST_BATCH_ROWS { Err(Error::HugeValues) } else { Ok(()) }
    }

    fn columns(&mut self, plan: &LogicalPlan) -> Result<Vec<Size>, Error> {
        let inputs = plan.inputs().into_iter().map(|input| Ok((input, self.columns(input)?)));
        let inputs = Inputs(inputs.collect::<Result<_, Error>>()?);
        let computed = plan.expressions().into_iter().map(|expression| self.size(&expression, &inputs));
        let computed = computed.collect::<Result<Vec<_>, _>>()?;
        let largest = computed.iter().copied().fold(Size::SMALL, Size::max);
        let column = |(position, (column, field)): (usize, (Column, &std::sync::Arc<Field>))| {
            let size = match plan {
                LogicalPlan::TableScan(_) if field.name() == "report" => Size { bytes: REPORT_BYTES, nodes: 1 },
                LogicalPlan::TableScan(_) => Size { bytes: STORED_BYTES, nodes: 1 },
                LogicalPlan::Projection(_) => computed.get(position).copied().unwrap_or(largest),
                LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => {
                    inputs.0.iter().filter_map(|(_, sizes)| sizes.get(position).copied()).fold(Size::SMALL, Size::max)
                }
                LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) | LogicalPlan::Values(_) => {
                    inputs.find(&column).unwrap_or(largest)
                }
                LogicalPlan::Distinct(_) | LogicalPlan::Unnest(_) => {
                    largest.max(inputs.find(&column).unwrap_or(inputs.largest()))
                }
                _ => inputs.find(&column).unwrap_or_else(|| largest.max(inputs.largest())),
            };
            if is_fixed(field.data_type()) { Size { bytes: ITEM_BYTES, ..size } } else { size }
        };
        let schema = plan.schema();
        let sizes: Vec<Size> = schema.columns().into_iter().zip(schema.fields()).enumerate().map(column).collect();
        let row: usize = sizes.iter().map(|size| size.bytes).sum();
        self.add(match plan {
            LogicalPlan::Join(_) | LogicalPlan::Projection(_) => row,
            // The other columns are repeated for each item of the list.
            LogicalPlan::Unnest(unnest) => {
                let others = schema.columns().into_iter().filter(|column| !unnest.exec_columns.contains(column));
                let repeated: usize = others.filter_map(|column| inputs.find(&column)).map(|size| size.bytes).sum();
                row + repeated.saturating_mul(inputs.largest().bytes / ITEM_BYTES)
            }
            _ => 0,
        })?;
        Ok(sizes)
    }

    fn size(&mut self, expression: &Expr, inputs: &Inputs) -> Result<Size, Error> {
        let mut children = Vec::new();
        expression.apply_children(|child| {
            children.push(child);
            Ok(TreeNodeRecursion::Continue)
        })?;
        let mut parts = children.iter().map(|child| self.size(child, inputs)).collect::<Result<Vec<_>, _>>()?;
        match expression {
            Expr::Column(column) => return Ok(inputs.find(column).unwrap_or(inputs.largest())),
            Expr::Alias(_) => return Ok(parts[0]),
            Expr::ScalarSubquery(query) => parts.extend(self.columns(&query.subquery)?),
            Expr::Exists(test) => drop(self.columns(&test.subquery.subquery)?),
            Expr::InSubquery(test) => drop(self.columns(&test.subquery.subquery)?),
            Expr::SetComparison(test) => drop(self.columns(&test.subquery.subquery)?),
            _ => {}
        }
        check_pattern(expression, &children)?;
        if let ([text, pattern, ..], [_, written, ..]) = (&parts[..], &children[..]) {
            self.row_work += work::of_operator(expression, text.bytes, (written, pattern.bytes))?;
        }
        let together = parts.iter().map(|part| part.bytes).sum();
        let bytes = match expression {
            // Its value comes from a plan that has been measured already.
            Expr::OuterReferenceColumn(field, _) if !is_fixed(field.data_type()) => self.widest.max(REPORT_BYTES),
            Expr::Literal(value, _) => value.try_as_str().flatten().map_or(0, str::len),
            Expr::BinaryExpr(binary) if binary.op == Operator::StringConcat => together,
            Expr::BinaryExpr(_) | Expr::InList(_) | Expr::Between(_) | Expr::Like(_) => 0,
            Expr::ScalarFunction(call) if JOINING.contains(&call.name()) => together,
            Expr::ScalarFunction(call) if functions::estimate(call.name()).is_some() => VALUE_BYTES,
            Expr::AggregateFunction(call) if COLLECTING.contains(&call.func.name()) => {
                let is_separator_long = call.params.args.len() > 1 && parts[1].bytes > LONGEST_SEPARATOR;
                if is_separator_long { return Err(Error::HugeValues) } else { VALUE_BYTES }
            }
            Expr::WindowFunction(call) if COLLECTING.contains(&call.fun.name()) => {
                return Err(Error::Invalid(format!("{} takes no OVER: use GROUP BY", call.fun.name())));
            }
            Expr::WindowFunction(call) if sorts(call.fun.name()) && !is_short_or_whole(&call.params.window_frame) => {
                let frames = format!("the whole partition, or ROWS of at most {LONGEST_SORTED_FRAME} on each side");
                return Err(Error::Invalid(format!("a moving {} takes {frames}", call.fun.name())));
            }
            _ => parts.iter().map(|part| part.bytes).max().unwrap_or(0),
        };
        let nodes: usize = parts.iter().map(|part| part.nodes).sum();
        // The optimiser writes these out with their first operand, or with each, more than once.
        let nodes = 1 + match expression {
            Expr::Between(_) | Expr::InList(_) => nodes + 2 * parts[0].nodes,
            Expr::Case(_) => 2 * nodes,
            Expr::ScalarFunction(call) if ["coalesce", "nvl", "nvl2"].contains(&call.name()) => 2 * nodes,
            _ => nodes,
        };
        if nodes > MOST_NODES {
            return Err(Error::TooComplex);
        }
        let bytes = bytes.max(ITEM_BYTES);
        self.widest = self.widest.max(bytes);
        self.add(bytes)?;
        Ok(Size { bytes, nodes })
    }
}

/// A batch keeps every regular expression that it has compiled, and one can take megabytes.
fn check_pattern(expression: &Expr, children: &[&Expr]) -> Result<(), Error> {
    use Operator::{RegexIMatch, RegexMatch, RegexNotIMatch, RegexNotMatch};
    let has_pattern = match expression {
        Expr::BinaryExpr(binary) => [RegexMatch, RegexIMatch, RegexNotMatch, RegexNotIMatch].contains(&binary.op),
        Expr::ScalarFunction(call) => call.name().starts_with("regexp_"),
        _ => false,
    };
    let varies = |pattern: &&Expr| pattern.any_column_refs() || pattern.contains_outer() || pattern.is_volatile();
    if has_pattern && children.get(1).is_some_and(varies) {
        return Err(Error::Invalid("a regular expression must be a constant".into()));
    }
    Ok(())
}
