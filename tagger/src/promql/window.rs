//! The functions of a range of one series' samples.

use sigtag_proto::Millis;

use super::ABSENT;
use super::arithmetic::Aggregation;

sigtag_proto::words!(RangeFunction {
    Rate,
    Increase,
    Delta,
    Irate,
    Deriv,
    Changes,
    Resets,
    SumOverTime,
    LastOverTime,
    AvgOverTime,
    MinOverTime,
    MaxOverTime,
    CountOverTime,
});

impl RangeFunction {
    /// Whether two or more samples of one finite value give zero.
    pub fn measures_change(self) -> bool {
        matches!(
            self,
            Self::Rate | Self::Increase | Self::Delta | Self::Irate | Self::Deriv | Self::Changes | Self::Resets
        )
    }

    pub fn reads_a_counter(self) -> bool {
        matches!(self, Self::Rate | Self::Increase | Self::Irate)
    }

    /// `samples` lie in `start..=end`, in order and without staleness markers.
    pub fn apply(self, samples: &[(Millis, f64)], start: Millis, end: Millis) -> f64 {
        let values = samples.iter().map(|&(_, value)| value);
        let pairs = samples.windows(2).map(|pair| (pair[0].1, pair[1].1));
        let fold = |by: Aggregation| {
            values.clone().zip(1u32..).fold(ABSENT, |so_far, (value, count)| by.fold(so_far, value, count.into()))
        };
        match (self, samples) {
            (_, []) => ABSENT,
            (Self::LastOverTime, [.., (_, last)]) => *last,
            (Self::SumOverTime, _) => compensated_sum(values),
            (Self::AvgOverTime, _) => fold(Aggregation::Avg),
            (Self::MinOverTime, _) => fold(Aggregation::Min),
            (Self::MaxOverTime, _) => fold(Aggregation::Max),
            (Self::CountOverTime, _) => samples.len() as f64,
            (Self::Changes, _) => {
                pairs.filter(|(old, new)| old != new && !(old.is_nan() && new.is_nan())).count() as f64
            }
            (Self::Resets, _) => pairs.filter(|(old, new)| new < old).count() as f64,
            (_, [_]) => ABSENT,
            (Self::Irate, [.., (earlier, old), (later, new)]) => {
                (if new < old { *new } else { new - old }) / seconds(later - earlier)
            }
            (Self::Deriv, _) => slope(samples),
            (Self::Rate | Self::Increase | Self::Delta, _) => self.extrapolate(samples, start, end),
        }
    }

    /// The change over the samples, stretched to each end of the range that they come close to.
    fn extrapolate(self, samples: &[(Millis, f64)], start: Millis, end: Millis) -> f64 {
        let ((first_at, first), (last_at, last)) = (samples[0], samples[samples.len() - 1]);
        let sampled = seconds(last_at - first_at);
        let mut change = last - first;
        let mut before = seconds(first_at - start);
        if self != Self::Delta {
            change = samples.windows(2).filter(|pair| pair[1].1 < pair[0].1).fold(change, |sum, pair| sum + pair[0].1);
            if change > 0.0 && first >= 0.0 {
                // A counter was never below zero.
                before = before.min(sampled * (first / change));
            }
        }
        let spacing = sampled / (samples.len() - 1) as f64;
        let stretch = |gap: f64| if gap < spacing * 1.1 { gap } else { spacing / 2.0 };
        let factor = (sampled + stretch(before) + stretch(seconds(end - last_at))) / sampled;
        change * if self == Self::Rate { factor / seconds(end - start) } else { factor }
    }
}

pub fn seconds(span: Millis) -> f64 {
    span as f64 / 1000.0
}

/// Least squares, per second.
fn slope(samples: &[(Millis, f64)]) -> f64 {
    let (origin, first) = samples[0];
    if samples.iter().all(|&(_, value)| value == first) {
        return if first.is_finite() { 0.0 } else { f64::NAN };
    }
    let sum = |term: fn(f64, f64) -> f64| compensated_sum(samples.iter().map(|&(at, y)| term(seconds(at - origin), y)));
    let (count, sum_x) = (samples.len() as f64, sum(|x, _| x));
    let slope = (sum(|x, y| x * y) - sum_x * sum(|_, y| y) / count) / (sum(|x, _| x * x) - sum_x * sum_x / count);
    if slope.is_finite() { slope } else { f64::NAN }
}

/// Neumaier's summation.
fn compensated_sum(values: impl Iterator<Item = f64>) -> f64 {
    let (mut sum, mut lost) = (0.0f64, 0.0);
    for value in values {
        let next = sum + value;
        lost += if sum.abs() >= value.abs() { (sum - next) + value } else { (value - next) + sum };
        sum = next;
    }
    if sum.is_infinite() { sum } else { sum + lost }
}
