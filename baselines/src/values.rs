//! A subject's values and comparisons over a span of time.

use sigtag_proto::{Baseline, Comparison, Timestamp, Window};

use crate::calendar::Calendar;
use crate::delta::Deltas;
use crate::detector::SignalDetector;
use crate::past_steps::PastStepEvaluator;
use crate::time::seconds_in;

impl SignalDetector {
    /// The subject's values in the window: each of the last 360 steps, and before them the mean of every 15 minutes.
    /// An absent step is left out, and an undefined one is NaN.
    pub fn values(&self, calendar: &Calendar, subject: &str, window: Window) -> Vec<(Timestamp, f64)> {
        let mut values = Vec::new();
        self.each_value(calendar, subject, &[window], |at, value| values.push((at, value)));
        values
    }

    /// Visits the times and values of [`Self::values`] in each of `windows`.
    pub fn each_value(
        &self,
        calendar: &Calendar,
        subject: &str,
        windows: &[Window],
        mut visit: impl FnMut(Timestamp, f64),
    ) {
        let Some(series) = self.series_of(subject) else { return };
        for &window in windows {
            let (from, to) = seconds_in(window).into_inner();
            for (at, value) in series.points(calendar, from, to) {
                visit(Timestamp::from_seconds(at), value);
            }
        }
    }

    /// Visits the same values, once with the comparison with each of `baselines`. Comparisons are worked out again
    /// from history, so they cost no memory between queries.
    pub fn each_comparison(
        &self,
        calendar: &Calendar,
        subject: &str,
        windows: &[Window],
        baselines: &[Baseline],
        mut visit: impl FnMut(Timestamp, f64, Comparison),
    ) {
        let Some(series) = self.series_of(subject) else { return };
        let mut evaluator = PastStepEvaluator::new(self, calendar, series, &[]);
        evaluator.reuse_live_forecast();
        if !baselines.contains(&Baseline::PeerNodes) {
            evaluator.ignore_peers();
        }
        let limit = self.limit.as_ref();
        self.each_value(calendar, subject, windows, |at, value| {
            let is_usual = series.is_usual_at(at.seconds());
            evaluator.visit(at.seconds(), value, Deltas::default(), |context| {
                baselines.iter().for_each(|&baseline| visit(at, value, context.comparison(baseline, limit, is_usual)));
            });
        });
    }
}
