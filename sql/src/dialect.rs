//! Turns PostgreSQL's idioms into what DataFusion plans, and refuses those that would make planning itself explode.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, DataType, ExactNumberInfo, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident,
    ObjectName, Query, SelectItem, SetExpr, TableAliasColumnDef, TableFactor, Value, VisitMut, VisitorMut,
};

use super::parameters::{cast, position_of};
use super::times::{spell_out_clock, to_strftime, with_seconds};
use super::{Error, Kind, Parameter, Statement};

/// The planner copies a common table expression at each use, also within another.
const MOST_COPIES: usize = 256;
/// A `CUBE` groups by every subset of its columns.
const MOST_CUBED: usize = 8;

pub fn adapt(statement: &mut ast::Statement, user: &str) -> Result<(), Error> {
    let mut adapter = Adapter { user, common: BTreeSet::new(), uses: BTreeMap::new(), cubed: 0 };
    if let ControlFlow::Break(error) = statement.visit(&mut adapter) {
        return Err(error);
    }
    let uses = adapter.common.iter().filter_map(|name| adapter.uses.get(name));
    let copies = uses.fold(1, |copies: usize, &uses| copies.saturating_mul(uses));
    if copies > MOST_COPIES || adapter.cubed > MOST_CUBED { Err(Error::TooComplex) } else { Ok(()) }
}

struct Adapter<'a> {
    user: &'a str,
    /// The names of common table expressions, and how often each relation is named.
    common: BTreeSet<String>,
    uses: BTreeMap<String, usize>,
    cubed: usize,
}

impl VisitorMut for Adapter<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        let common = query.with.iter().flat_map(|with| &with.cte_tables);
        self.common.extend(common.map(|table| table.alias.name.value.to_lowercase()));
        if let Some(ast::LimitClause::LimitOffset { limit, offset, .. }) = &mut query.limit_clause {
            // Drivers send these as text of no declared type.
            for count in limit.iter_mut().chain(offset.as_mut().map(|offset| &mut offset.value)) {
                *count = cast(count.clone(), DataType::BigInt(None));
            }
        }
        series_as_rows(&mut query.body);
        name_columns(&mut query.body);
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Error> {
        let function_alias = match factor {
            TableFactor::Table { name, args: None, .. } => {
                *self.uses.entry(last_name(name)).or_default() += 1;
                None
            }
            TableFactor::Table { alias, args: Some(arguments), .. } => {
                arguments.args.iter_mut().enumerate().for_each(read_series_bound);
                alias.as_mut()
            }
            TableFactor::UNNEST { alias, array_exprs, .. } if array_exprs.len() == 1 => alias.as_mut(),
            _ => None,
        };
        // In `generate_series(1, 3) AS n`, the column is `n` too.
        if let Some(alias) = function_alias.filter(|alias| alias.columns.is_empty()) {
            alias.columns.push(TableAliasColumnDef { name: alias.name.clone(), data_type: None });
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Error> {
        match expression {
            Expr::Cube(sets) | Expr::Rollup(sets) => self.cubed += sets.len(),
            Expr::GroupingSets(sets) => self.cubed += sets.len().max(1).ilog2() as usize,
            // A null of `INT[2000000000]` has that many places.
            Expr::Cast { data_type, .. } | Expr::TypedString(ast::TypedString { data_type, .. })
                if data_type.to_string().replace("[]", "").contains('[') =>
            {
                return ControlFlow::Break(Error::HugeValues);
            }
            Expr::Cast { expr, data_type: DataType::Interval { .. }, .. }
            | Expr::Interval(ast::Interval { value: expr, .. }) => {
                text_of(expr).into_iter().for_each(spell_out_clock);
            }
            Expr::Cast { expr, data_type: DataType::Array(_), .. } => read_list(expr),
            // DataFusion's has ten decimals, and its quotients fewer.
            Expr::Cast {
                data_type: kind @ (DataType::Numeric(ExactNumberInfo::None) | DataType::Decimal(ExactNumberInfo::None)),
                ..
            } => *kind = DataType::DoublePrecision,
            Expr::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => {
                if let Some(test) = membership(left, right, false) {
                    *expression = test;
                }
            }
            Expr::AllOp { left, compare_op: BinaryOperator::NotEq, right } => {
                if let Some(test) = membership(left, right, true) {
                    *expression = test;
                }
            }
            // DataFusion would read the pattern as a regular expression, and find the wrong rows.
            Expr::SimilarTo { .. } => {
                return ControlFlow::Break(Error::Invalid("there is no SIMILAR TO: use LIKE or ~".into()));
            }
            // Grafana asks whether a schema is on the search path with a subquery that DataFusion cannot plan.
            Expr::InSubquery { expr, subquery, negated }
                if subquery.to_string().contains("string_to_array(current_setting('search_path')") =>
            {
                *expression = Expr::InList { expr: expr.clone(), list: vec![text("public")], negated: *negated };
            }
            Expr::Function(call) => match (last_name(&call.name).as_str(), &mut call.args) {
                ("current_user" | "session_user" | "user", FunctionArguments::None) => *expression = text(self.user),
                // A parameter of no declared type is a number here.
                ("to_timestamp" | "percentile_cont", FunctionArguments::List(list)) if list.args.len() == 1 => {
                    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(only)) = &mut list.args[0]
                        && position_of(only).is_some()
                    {
                        *only = cast(only.clone(), DataType::DoublePrecision);
                    }
                }
                ("to_char" | "to_date" | "to_timestamp", FunctionArguments::List(list)) => {
                    if let [_, FunctionArg::Unnamed(FunctionArgExpr::Expr(format))] = &mut list.args[..] {
                        text_of(format).into_iter().for_each(to_strftime);
                    }
                }
                _ => {}
            },
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

pub fn last_name(name: &ObjectName) -> String {
    name.0.last().and_then(|part| part.as_ident()).map(|part| part.value.to_lowercase()).unwrap_or_default()
}

pub fn text(text: &str) -> Expr {
    Expr::value(Value::SingleQuotedString(text.to_owned()))
}

fn text_of(expression: &mut Expr) -> Option<&mut String> {
    match expression {
        Expr::Value(ast::ValueWithSpan { value: Value::SingleQuotedString(text), .. }) => Some(text),
        _ => None,
    }
}

/// A piece of our own SQL, to fill in.
fn select(sql: &str) -> ast::Select {
    let Ok(ast::Statement::Query(query)) = Statement::single(sql).and_then(|statement| statement.parse_query()) else {
        unreachable!("{sql}")
    };
    query.body.as_select().expect("it is one").clone()
}

/// `SELECT generate_series(1, 3)` becomes `SELECT value FROM generate_series(1, 3)`.
fn series_as_rows(body: &mut SetExpr) {
    let SetExpr::Select(query) = body else { return };
    let (call, name) = match &query.projection[..] {
        [SelectItem::UnnamedExpr(Expr::Function(call))] => (call, Ident::new("generate_series")),
        [SelectItem::ExprWithAlias { expr: Expr::Function(call), alias }] => (call, alias.clone()),
        _ => return,
    };
    let FunctionArguments::List(list) = &call.args else { return };
    if !query.from.is_empty() || last_name(&call.name) != "generate_series" {
        return;
    }
    let mut from = select("SELECT value FROM generate_series(1)").from;
    if let TableFactor::Table { args: Some(arguments), .. } = &mut from[0].relation {
        arguments.args = list.args.clone();
    }
    query.projection = vec![SelectItem::ExprWithAlias { expr: Expr::Identifier("value".into()), alias: name }];
    query.from = from;
}

/// Plain text given to `generate_series` is a number, a time, or in third place an interval.
fn read_series_bound((position, argument): (usize, &mut FunctionArg)) {
    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(bound)) = argument
        && let Some(text) = text_of(bound)
    {
        let other = if position < 2 { Kind::Timestamp } else { Kind::Interval };
        let kind = if text.parse::<i64>().is_ok() { Kind::Integer } else { other };
        *bound = Parameter::One(kind, with_seconds(text).or(Some(text.clone()))).constant();
    }
}

/// `'{a,b}'` becomes `ARRAY['a', 'b']`.
fn read_list(expression: &mut Expr) {
    if let Some(list) = text_of(expression).and_then(|text| Parameter::list(Kind::Text, text)) {
        *expression = list.constant();
    }
}

/// `= ANY` of a list of constants as `IN`, which a scan can use.
fn membership(item: &Expr, list: &mut Expr, negated: bool) -> Option<Expr> {
    read_list(list);
    match list {
        Expr::Cast { expr, data_type: DataType::Array(_), .. } => membership(item, expr, negated),
        Expr::Array(array) if array.elem.is_empty() => Some(Expr::value(Value::Boolean(negated))),
        Expr::Array(array) => Some(Expr::InList { expr: Box::new(item.clone()), list: array.elem.clone(), negated }),
        _ => None,
    }
}

/// Names computed columns as PostgreSQL does. DataFusion takes no name twice, so a repeated one gets a number.
fn name_columns(body: &mut SetExpr) {
    let select = match body {
        SetExpr::Select(select) => select,
        SetExpr::SetOperation { left, right, .. } => {
            return [left, right].into_iter().for_each(|side| name_columns(side));
        }
        _ => return,
    };
    let is_column = |expression: &Expr| matches!(expression, Expr::Identifier(_) | Expr::CompoundIdentifier(_));
    let plain = select.projection.iter().filter_map(|item| match item {
        SelectItem::UnnamedExpr(column) if is_column(column) => Some(default_name(column)),
        _ => None,
    });
    let (mut taken, mut columns): (BTreeSet<_>, _) = (plain.collect(), BTreeSet::new());
    for item in &mut select.projection {
        let (expr, name) = match &*item {
            SelectItem::UnnamedExpr(column) if is_column(column) && columns.insert(column.to_string()) => continue,
            SelectItem::UnnamedExpr(expr) => (expr, default_name(expr)),
            SelectItem::ExprWithAlias { expr, alias } => (expr, spelling(alias)),
            _ => continue,
        };
        let alias = Ident::with_quote('"', unused_name(&name, &mut taken));
        *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
    }
}

/// `name`, or else `name_2` and so on.
pub fn unused_name(name: &str, taken: &mut BTreeSet<String>) -> String {
    let mut names = std::iter::once(name.to_owned()).chain((2..).map(|number| format!("{name}_{number}")));
    names.find(|name| taken.insert(name.clone())).expect("there is always another number")
}

fn spelling(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_ascii_lowercase() }
}

fn default_name(expression: &Expr) -> String {
    match expression {
        Expr::Identifier(name) => spelling(name),
        Expr::CompoundIdentifier(names) => names.last().map(spelling).unwrap_or_default(),
        Expr::Function(call) => last_name(&call.name),
        Expr::Cast { expr, .. } | Expr::Nested(expr) => default_name(expr),
        _ => "?column?".to_owned(),
    }
}
