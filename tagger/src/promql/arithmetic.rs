//! What operators, aggregations and `histogram_quantile` do to numbers, NaN and infinity included.

use std::cmp::Ordering;

use super::{ABSENT, present};

/// A binary operator, or a function of one element and at most one scalar.
#[derive(Debug, Clone, Copy)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    /// Holds for the orderings that are set. A filter keeps or drops the element; otherwise the result is 1 or 0.
    Compare {
        less: bool,
        equal: bool,
        greater: bool,
        filter: bool,
    },
    Abs,
    Ceil,
    Floor,
    Round,
    AtLeast,
    AtMost,
}

impl Operator {
    pub fn filters(self) -> bool {
        matches!(self, Self::Compare { filter: true, .. })
    }

    /// A filter that holds gives `element`, which is `left` or `right`.
    #[inline]
    pub fn apply(self, left: f64, right: f64, element: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Remainder => left % right,
            Self::Power => left.powf(right),
            Self::Compare { less, equal, greater, filter } => {
                let holds = match left.partial_cmp(&right) {
                    Some(Ordering::Less) => less,
                    Some(Ordering::Equal) => equal,
                    Some(Ordering::Greater) => greater,
                    None => less && greater,
                };
                match (filter, holds) {
                    (true, true) => element,
                    (true, false) => ABSENT,
                    (false, _) => f64::from(holds),
                }
            }
            Self::Abs => left.abs(),
            Self::Ceil => left.ceil(),
            Self::Floor => left.floor(),
            Self::Round => (left * right.recip() + 0.5).floor() / right.recip(),
            Self::AtLeast | Self::AtMost if left.is_nan() || right.is_nan() => f64::NAN,
            Self::AtLeast => left.max(right),
            Self::AtMost => left.min(right),
        }
    }
}

sigtag_proto::words!(Aggregation { Sum, Min, Max, Avg, Count });

impl Aggregation {
    /// Folds in `value`, the `count`th of its group. `so_far` starts absent.
    #[inline]
    pub fn fold(self, so_far: f64, value: f64, count: f64) -> f64 {
        match self {
            Self::Count => count,
            _ if !present(so_far) => value,
            Self::Sum => so_far + value,
            Self::Min if value < so_far || so_far.is_nan() => value,
            Self::Max if value > so_far || so_far.is_nan() => value,
            Self::Min | Self::Max => so_far,
            Self::Avg if so_far.is_infinite() => so_far + value,
            Self::Avg => so_far + (value / count - so_far / count),
        }
    }
}

/// The quantile of one histogram, from cumulative `(upper bound, count)` pairs with ascending, distinct bounds.
pub fn quantile(fraction: f64, buckets: &mut [(f64, f64)]) -> f64 {
    if !(0.0..=1.0).contains(&fraction) {
        return fraction * f64::INFINITY;
    }
    // Buckets are not scraped atomically, so a count may dip.
    let mut total = f64::NEG_INFINITY;
    for (_, count) in buckets.iter_mut() {
        total = total.max(*count);
        *count = total;
    }
    let [finite @ .., (f64::INFINITY, _)] = &*buckets else { return f64::NAN };
    let Some(&(highest, _)) = finite.last().filter(|_| total != 0.0) else { return f64::NAN };
    let rank = fraction * total;
    let index = finite.partition_point(|&(_, count)| count < rank);
    let Some(&(end, count)) = finite.get(index) else { return highest };
    let (start, below) = match index.checked_sub(1) {
        Some(previous) => finite[previous],
        None if end <= 0.0 => return end,
        None => (0.0, 0.0),
    };
    start + (end - start) * ((rank - below) / (count - below))
}
