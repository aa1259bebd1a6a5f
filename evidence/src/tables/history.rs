//! The tables of values and comparisons, from the detector's history.

use arrow_array::builder::{Float64Builder, StringBuilder};
use arrow_array::{Float64Array, RecordBatch};
use sigtag_proto::{Baseline, Timestamp, Window};
use sigtag_tagger::Snapshot;
use sigtag_tagger::signals::SignalState;

use super::columns::Columns;
use super::filter::Filter;

/// A page ends with the series that takes it to this many rows. It bounds the memory that a scan needs.
pub(super) const PAGE_ROWS: usize = 16_384;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum History {
    /// One row for each value.
    #[default]
    Values,
    /// One row for each value and baseline.
    Comparisons,
}

/// Which of each signal's steps a page has.
pub(super) enum Steps {
    All,
    Latest,
}

impl History {
    /// The series that follow `filter.after`, in order of signal and instance.
    pub fn page(self, steps: Steps, cluster: Option<&Snapshot>, filter: &Filter) -> RecordBatch {
        let mut rows = Rows { history: self, baselines: Baseline::COMPARED.into(), ..Rows::default() };
        let Some(cluster) = cluster else { return rows.finish(None) };
        rows.baselines.retain(|baseline| filter.baseline.is_none_or(|wanted| wanted == *baseline));
        let after = filter.after.as_ref().map(|(signal, instance)| (signal.as_str(), instance.as_str()));
        for state in cluster.signals.iter().filter(|state| filter.admits_signal(&state.name)) {
            let window = match (&steps, state.detector.latest()) {
                (Steps::All, _) => filter.window(),
                (Steps::Latest, Some(latest)) => filter.window().intersection(Window::new(latest, Timestamp::MAX)),
                (Steps::Latest, None) => continue,
            };
            let is_wanted = |subject: &&str| {
                after.is_none_or(|after| after < (&state.name, subject))
                    && filter.instance.as_deref().is_none_or(|wanted| wanted == *subject)
            };
            for subject in state.detector.subjects().map(AsRef::as_ref).filter(is_wanted) {
                rows.add(cluster, state, subject, &[window]);
                if rows.times.len() >= PAGE_ROWS {
                    return rows.finish(Some(cluster));
                }
            }
        }
        rows.finish(Some(cluster))
    }

    /// One signal's rows in `windows`.
    pub fn within(self, cluster: &Snapshot, state: &SignalState, windows: &[Window]) -> RecordBatch {
        let mut rows = Rows { history: self, baselines: Baseline::COMPARED.into(), ..Rows::default() };
        for subject in state.detector.subjects() {
            rows.add(cluster, state, subject, windows);
        }
        rows.finish(Some(cluster))
    }
}

#[derive(Default)]
struct Rows {
    history: History,
    /// Those whose comparisons are wanted.
    baselines: Vec<Baseline>,
    signal: StringBuilder,
    instance: StringBuilder,
    times: Vec<Timestamp>,
    values: Vec<f64>,
    baseline: StringBuilder,
    expected: Float64Builder,
    low: Float64Builder,
    high: Float64Builder,
    change: StringBuilder,
}

impl Rows {
    fn add(&mut self, cluster: &Snapshot, state: &SignalState, subject: &str, windows: &[Window]) {
        let (before, detector, calendar) = (self.times.len(), &state.detector, cluster.calendar());
        let mut push = |at, value| {
            self.times.push(at);
            self.values.push(value);
        };
        match self.history {
            History::Values => detector.each_value(calendar, subject, windows, push),
            History::Comparisons => {
                detector.each_comparison(calendar, subject, windows, &self.baselines, |at, value, comparison| {
                    push(at, value);
                    self.baseline.append_value(comparison.baseline.as_str());
                    self.expected.append_option(comparison.expected);
                    self.low.append_option(comparison.low);
                    self.high.append_option(comparison.high);
                    self.change.append_value(comparison.change.as_str());
                })
            }
        }
        self.signal.append_value_n(&state.name, self.times.len() - before);
        self.instance.append_value_n(subject, self.times.len() - before);
    }

    fn finish(mut self, cluster: Option<&Snapshot>) -> RecordBatch {
        let instance = "The node, changefeed or statement; empty for the whole cluster";
        let value = "The signal's value, in its unit; null where it was undefined";
        let columns = Columns::of(cluster, &self.times)
            .array("signal", "The signal's name in the manifest", self.signal.finish())
            .array("instance", instance, self.instance.finish())
            .time("time", "The end of the step", |at| *at)
            .array("value", value, nan_as_null(self.values));
        if self.history == History::Values {
            return columns.finish();
        }
        let baseline = "absolute, peer_nodes, previous_day_same_time, previous_week_same_time or historical_p95";
        let change = "higher_than_baseline, lower_than_baseline, same_as_baseline, periodic_pattern or unknown";
        columns
            .array("baseline", baseline, self.baseline.finish())
            .array("expected", "What that baseline expected; null without enough data", self.expected.finish())
            .array("low", "The lower edge of the normal band", self.low.finish())
            .array("high", "The upper edge of the normal band", self.high.finish())
            .array("change", change, self.change.finish())
            .finish()
    }
}

/// In SQL a NaN is greater than every number and spoils every mean, so `value > high` would hold for it.
fn nan_as_null(values: Vec<f64>) -> Float64Array {
    let has_nan = values.iter().any(|value| value.is_nan());
    let validity = has_nan.then(|| values.iter().map(|value| !value.is_nan()).collect());
    Float64Array::new(values.into(), validity)
}
