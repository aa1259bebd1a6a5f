//! Bound parameters. Each enters the parsed query as a constant, so it is never read as SQL, and the guard and the
//! scans treat it like any other.

use std::ops::ControlFlow;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{self as logical, LogicalPlan, Operator};
use datafusion::sql::sqlparser::ast::{self, Expr, TimezoneInfo, Value};

use super::Error;
use super::statement::position;

/// Of all parameters, counting each at every use.
const BOUND_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Boolean,
    Integer,
    Number,
    Date,
    Timestamp,
    Interval,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    One(Kind),
    List(Kind),
}

/// Values are written as in SQL, without quotes. `None` is null.
#[derive(Debug, Clone, PartialEq)]
pub enum Parameter {
    One(Kind, Option<String>),
    List(Kind, Vec<Option<String>>),
}

impl Kind {
    fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Boolean => Self::Boolean,
            DataType::Date32 | DataType::Date64 => Self::Date,
            DataType::Timestamp(..) => Self::Timestamp,
            DataType::Interval(_) | DataType::Duration(_) => Self::Interval,
            other if other.is_integer() => Self::Integer,
            other if other.is_numeric() => Self::Number,
            _ => Self::Text,
        }
    }

    fn constant(self, text: &Option<String>) -> Expr {
        let value = match (self, text) {
            // Bare, because LIMIT and some functions take nothing else.
            (Self::Integer, Some(text)) if let Ok(number) = text.trim().parse::<i64>() => {
                return Expr::value(Value::Number(number.to_string(), false));
            }
            (Self::Text, Some(text)) => return Expr::value(Value::SingleQuotedString(text.clone())),
            (_, Some(text)) => Value::SingleQuotedString(text.clone()),
            (_, None) => Value::Null,
        };
        let data_type = match self {
            Self::Text => ast::DataType::Text,
            Self::Boolean => ast::DataType::Boolean,
            Self::Integer => ast::DataType::BigInt(None),
            Self::Number => ast::DataType::DoublePrecision,
            Self::Date => ast::DataType::Date,
            Self::Timestamp => ast::DataType::Timestamp(None, TimezoneInfo::Tz),
            Self::Interval => ast::DataType::Interval { fields: None, precision: None },
        };
        cast(Expr::value(value), data_type)
    }
}

impl Shape {
    /// Any value of this shape, for learning a query's columns before its values are known.
    pub(super) fn example(self) -> Parameter {
        let text = |kind| match kind {
            Kind::Text | Kind::Boolean | Kind::Integer | Kind::Number => Some("1".to_owned()),
            Kind::Date | Kind::Timestamp => Some("2000-01-01".to_owned()),
            Kind::Interval => Some("1 day".to_owned()),
        };
        match self {
            Self::One(kind) => Parameter::One(kind, text(kind)),
            Self::List(kind) => Parameter::List(kind, vec![text(kind)]),
        }
    }
}

impl Parameter {
    pub(super) fn constant(&self) -> Expr {
        match self {
            Self::One(kind, text) => kind.constant(text),
            Self::List(kind, items) => {
                Expr::Array(ast::Array { elem: items.iter().map(|text| kind.constant(text)).collect(), named: true })
            }
        }
    }

    fn bytes(&self) -> usize {
        let bytes = |text: &Option<String>| 8 + text.as_ref().map_or(0, String::len);
        match self {
            Self::One(_, text) => bytes(text),
            Self::List(_, items) => items.iter().map(bytes).sum(),
        }
    }

    /// Reads PostgreSQL's text for an array of one dimension: `{a,"b c",NULL}`.
    pub fn list(kind: Kind, text: &str) -> Option<Self> {
        let inside = text.trim().strip_prefix('{')?.strip_suffix('}')?.trim();
        let (mut items, mut letters) = (Vec::new(), inside.chars().chain((!inside.is_empty()).then_some(',')));
        let (mut item, mut is_inside_quotes, mut had_quotes) = (String::new(), false, false);
        while let Some(letter) = letters.next() {
            match letter {
                '\\' => item.push(letters.next()?),
                '"' => (is_inside_quotes, had_quotes) = (!is_inside_quotes, true),
                _ if is_inside_quotes => item.push(letter),
                '{' | '}' => return None,
                ',' if std::mem::take(&mut had_quotes) => items.push(Some(std::mem::take(&mut item))),
                ',' => {
                    let bare = std::mem::take(&mut item).trim_end().to_owned();
                    items.push(Some(bare).filter(|bare| !bare.eq_ignore_ascii_case("null")));
                }
                _ if letter.is_whitespace() && (item.is_empty() || had_quotes) => {}
                _ => item.push(letter),
            }
        }
        (item.is_empty() && !is_inside_quotes).then_some(Self::List(kind, items))
    }
}

pub(super) fn cast(expression: Expr, data_type: ast::DataType) -> Expr {
    Expr::Cast { kind: ast::CastKind::Cast, expr: Box::new(expression), data_type, array: false, format: None }
}

pub(super) fn position_of(expression: &Expr) -> Option<usize> {
    match expression {
        Expr::Value(value) if let Value::Placeholder(name) = &value.value => position(name),
        _ => None,
    }
}

/// Replaces the placeholders that have a value.
pub(super) fn bind(statement: &mut ast::Statement, values: &[Option<Parameter>]) -> Result<(), Error> {
    let mut bytes = 0;
    let visited = ast::visit_expressions_mut(statement, |expression| {
        if let Some(Some(value)) = position_of(expression).and_then(|position| values.get(position)) {
            bytes += value.bytes();
            if bytes > BOUND_BYTES {
                return ControlFlow::Break(Error::TooComplex);
            }
            *expression = value.constant();
        }
        ControlFlow::Continue(())
    });
    visited.break_value().map_or(Ok(()), Err)
}

/// A parameter of `ANY` or `ALL` is a list.
pub(super) fn find_lists(statement: &ast::Statement, shapes: &mut [Option<Shape>]) {
    let _ = ast::visit_expressions(statement, |expression| {
        if let Expr::AnyOp { right, .. } | Expr::AllOp { right, .. } = expression
            && let Some(shape) = position_of(right).and_then(|position| shapes.get_mut(position))
        {
            shape.get_or_insert(Shape::List(Kind::Text));
        }
        ControlFlow::<()>::Continue(())
    });
}

/// Gives each parameter that has no shape yet the one of what `plan` casts it to or compares it with.
pub(super) fn infer(plan: &LogicalPlan, shapes: &mut [Option<Shape>]) {
    use logical::Expr::{BinaryExpr, Cast, Placeholder};
    let mut note = |expression: &logical::Expr, data_type: &DataType| {
        if let Placeholder(placeholder) = expression
            && let Some(shape) = position(&placeholder.id).and_then(|position| shapes.get_mut(position))
        {
            shape.get_or_insert(match data_type {
                DataType::List(item) => Shape::List(Kind::of(item.data_type())),
                other => Shape::One(Kind::of(other)),
            });
        }
    };
    let placeholder_type = |expression: &logical::Expr| match expression {
        Placeholder(placeholder) => placeholder.field.as_ref().map(|field| field.data_type().clone()),
        _ => None,
    };
    let mut visit = |expression: &logical::Expr| {
        match expression {
            Cast(cast) => note(&cast.expr, cast.field.data_type()),
            // As in `now() - $1`.
            BinaryExpr(sum)
                if [Operator::Plus, Operator::Minus].contains(&sum.op)
                    && matches!(placeholder_type(&sum.right), Some(DataType::Timestamp(..))) =>
            {
                note(&sum.right, &DataType::Duration(datafusion::arrow::datatypes::TimeUnit::Second));
            }
            _ => placeholder_type(expression).iter().for_each(|data_type| note(expression, data_type)),
        }
        Ok(TreeNodeRecursion::Continue)
    };
    let walked = plan.apply_with_subqueries(|node| node.apply_expressions(|expression| expression.apply(&mut visit)));
    walked.expect("the visitor does not fail");
}
