//! A subject's values and comparisons over a span of time.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch, TimestampSecondArray};

use crate::Seconds;
use crate::calendar::Calendar;
use crate::pulse::Moves;
use crate::review::Review;
use crate::verdict::{Baseline, Comparison};
use crate::watch::Watch;

impl Watch {
    /// Columns `time` and `value`, from `from` to `to` inclusive: each of the last 360 steps, and before them the mean
    /// of every 15 minutes. An absent step has no row, and an undefined one is NaN.
    pub fn values(&self, calendar: &Calendar, subject: &str, from: Seconds, to: Seconds) -> RecordBatch {
        let points = self.position(subject).map(|position| self.series[position].points(calendar, from, to));
        let (at, values): (Vec<_>, Vec<_>) = points.unwrap_or_default().into_iter().unzip();
        let at: ArrayRef = Arc::new(TimestampSecondArray::from(at).with_timezone("UTC"));
        let columns = [("time", at, false), ("value", Arc::new(Float64Array::from(values)), false)];
        RecordBatch::try_from_iter_with_nullable(columns).expect("the columns have one length")
    }

    /// Visits the times and values of [`Self::values`] in each of `spans`.
    pub fn each_value(
        &self,
        calendar: &Calendar,
        subject: &str,
        spans: &[(Seconds, Seconds)],
        mut visit: impl FnMut(Seconds, f64),
    ) {
        let Ok(position) = self.position(subject) else { return };
        let points = spans.iter().flat_map(|&(from, to)| self.series[position].points(calendar, from, to));
        points.for_each(|(at, value)| visit(at, value));
    }

    /// The same with the comparison with each of `baselines`. They are worked out again from history, which costs no
    /// memory between queries.
    pub fn each_comparison(
        &self,
        calendar: &Calendar,
        subject: &str,
        spans: &[(Seconds, Seconds)],
        baselines: &[Baseline],
        mut visit: impl FnMut(Seconds, f64, Comparison),
    ) {
        let Some(mut review) = Review::new(self, calendar, subject).map(Review::resumed) else { return };
        if !baselines.contains(&Baseline::PeerNodes) {
            review.others = &[];
        }
        let (series, limit) = (review.series, self.limit.as_ref());
        self.each_value(calendar, subject, spans, |at, value| {
            let usual = series.is_usual_at(at);
            review.visit(at, value, Moves::default(), |scene| {
                baselines.iter().for_each(|&baseline| visit(at, value, scene.comparison(baseline, limit, usual)));
            });
        });
    }
}
