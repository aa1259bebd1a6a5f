//! Bounds the searches whose time is the product of two lengths, such as a text's and a pattern's.
//!
//! All other work on a batch is bounded by its bytes. Work is counted in steps of about a nanosecond.

use std::cell::OnceCell;

use datafusion::logical_expr::{Expr, Operator};
use regex_syntax::hir::{Hir, HirKind};

use super::Error;
use super::functions::{ITEM_BYTES, VALUE_BYTES};

/// The work after which a query looks whether its client still waits.
pub const BETWEEN_CHECKS: usize = 1 << 26;
/// The most for one row, within which nothing can stop it.
const MOST: usize = 1 << 30;

/// The functions that are given their batch in parts, by the lengths of the values in it.
pub const SEARCHING: [&str; 9] =
    ["btrim", "ltrim", "regexp_count", "regexp_like", "regexp_match", "regexp_replace", "rtrim", "strpos", "translate"];

/// A plan knows only that a function's result is at most 64 KiB, and two such results must still be comparable.
fn product(left: usize, right: usize) -> Result<usize, Error> {
    left.checked_mul(right).filter(|steps| *steps <= MOST + VALUE_BYTES * VALUE_BYTES).ok_or(Error::HugeSearch)
}

/// The length of a regular expression with its counted repetitions written out.
fn written_out(pattern: &str) -> usize {
    fn length(part: &Hir) -> usize {
        match part.kind() {
            HirKind::Literal(literal) => literal.0.len(),
            HirKind::Repetition(repeat) => {
                length(&repeat.sub).saturating_mul(repeat.max.unwrap_or(repeat.min).max(1) as usize)
            }
            other => other.subs().iter().map(length).fold(1, usize::saturating_add),
        }
    }
    regex_syntax::parse(pattern).map_or(pattern.len(), |parsed| length(&parsed))
}

/// A row's work, from its arguments as text.
pub fn of_function(name: &str) -> impl Fn(&[&str]) -> usize {
    // A regular expression is a constant.
    let pattern = OnceCell::new();
    move |row| match row {
        [text, second, ..] if name.starts_with("regexp_") => {
            // The search for each further match may read the rest of the text again.
            let again = if matches!(name, "regexp_count" | "regexp_replace") { text.len() / 8 } else { 0 };
            text.len().saturating_mul(again.max(*pattern.get_or_init(|| written_out(second))))
        }
        [text, second, ..] if SEARCHING.contains(&name) => text.len().saturating_mul(second.len()),
        _ => 0,
    }
}

/// How many rows a function may be given at once, if this is the work of each.
pub fn rows_between_checks(rows: impl Iterator<Item = usize>) -> Result<usize, Error> {
    let longest = rows.max().unwrap_or(0).max(1);
    if longest > MOST { Err(Error::HugeSearch) } else { Ok((BETWEEN_CHECKS / longest).max(1)) }
}

/// A row's work for a search that takes its batch whole, from the most bytes that its two operands can have.
pub fn of_operator(expression: &Expr, text: usize, (pattern, bytes): (&Expr, usize)) -> Result<usize, Error> {
    use Operator::{ArrowAt, AtArrow, ILikeMatch, LikeMatch, NotILikeMatch, NotLikeMatch};
    use Operator::{RegexIMatch, RegexMatch, RegexNotIMatch, RegexNotMatch};
    let regular =
        || product(text, pattern.as_literal().and_then(|value| value.try_as_str()?).map_or(bytes, written_out));
    let lists = || product(text / ITEM_BYTES, bytes / ITEM_BYTES);
    match expression {
        Expr::Like(_) => product(text, bytes),
        Expr::SimilarTo(_) => regular(),
        Expr::BinaryExpr(binary) => match binary.op {
            LikeMatch | ILikeMatch | NotLikeMatch | NotILikeMatch => product(text, bytes),
            RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch => regular(),
            AtArrow | ArrowAt => lists(),
            _ => Ok(0),
        },
        Expr::ScalarFunction(call) if matches!(call.name(), "array_has_all" | "array_has_any") => lists(),
        _ => Ok(0),
    }
}
