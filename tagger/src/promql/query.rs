//! One expression: parsed, checked against what we can evaluate, and rewritten for a server.

use promql_parser::label::{MatchOp, Matcher};
use promql_parser::parser::{self, Expr};

use super::plan::{MAX_DEPTH, Plan};

const MAX_BYTES: usize = 8192;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    #[error("not valid PromQL: {0}")]
    Syntax(String),
    #[error("{0} is not in the subset of PromQL that sigtag evaluates")]
    Unsupported(String),
    #[error("the selector `{0}` needs one literal metric name")]
    Nameless(String),
    #[error("the expression gives a range or a string, and a signal needs one number per series")]
    NotInstant,
    #[error("a range and its offset may reach back one day at most")]
    TooFarBack,
    #[error("the expression is longer than {MAX_BYTES} bytes or nested deeper than {MAX_DEPTH} levels")]
    TooLarge,
}

/// An expression that a [`SampleStore`](super::SampleStore) can evaluate.
#[derive(Debug, Clone)]
pub struct Query {
    text: String,
    syntax: Expr,
    pub(super) plan: Plan,
}

impl Query {
    pub fn parse(text: &str) -> Result<Self, QueryError> {
        if text.len() > MAX_BYTES {
            return Err(QueryError::TooLarge);
        }
        let syntax = parser::parse(text).map_err(QueryError::Syntax)?;
        let plan = Plan::new(&syntax)?;
        Ok(Self { text: text.to_owned(), syntax, plan })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The names of the metrics that it reads, sorted, each once.
    pub fn metrics(&self) -> impl Iterator<Item = &str> {
        self.plan.metrics().into_iter()
    }

    /// The expression with `label="value"` added to every selector, for sending to a server.
    pub fn scoped(&self, equal: &[(&str, &str)]) -> String {
        let mut syntax = self.syntax.clone();
        scope(&mut syntax, equal);
        syntax.to_string()
    }

    /// Whether its outermost part is an operator, and no call, selector or pair of parentheses.
    pub(crate) fn is_operation(&self) -> bool {
        matches!(self.syntax, Expr::Binary(_) | Expr::Unary(_))
    }

    /// Whether results can carry `label`.
    pub fn keeps_label(&self, label: &str) -> bool {
        self.plan.keeps_label(label)
    }
}

fn scope(expr: &mut Expr, equal: &[(&str, &str)]) {
    let added = equal.iter().map(|(label, value)| Matcher::new(MatchOp::Equal, label, value));
    match expr {
        Expr::VectorSelector(selector) => selector.matchers.matchers.extend(added),
        Expr::MatrixSelector(range) => range.vs.matchers.matchers.extend(added),
        Expr::Aggregate(aggregate) => scope(&mut aggregate.expr, equal),
        Expr::Unary(unary) => scope(&mut unary.expr, equal),
        Expr::Paren(paren) => scope(&mut paren.expr, equal),
        Expr::Binary(binary) => {
            scope(&mut binary.lhs, equal);
            scope(&mut binary.rhs, equal);
        }
        Expr::Call(call) => call.args.args.iter_mut().for_each(|argument| scope(argument, equal)),
        Expr::NumberLiteral(_) | Expr::StringLiteral(_) | Expr::Subquery(_) | Expr::Extension(_) => {}
    }
}
