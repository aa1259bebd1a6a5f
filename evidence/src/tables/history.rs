//! The tables of values and comparisons, from the detector's history.

use std::sync::Arc;

use arrow_array::builder::{Float64Builder, StringBuilder};
use arrow_array::{Float64Array, RecordBatch, TimestampMillisecondArray};
use sigtag_baselines::{Baseline, Calendar, Comparison, Seconds, Watch};
use sigtag_proto::Millis;

use super::columns::Columns;
use super::{CLUSTER, Filter};
use crate::cluster::View;
use crate::cluster::signals::SignalState;
use crate::time::Window;

/// A page ends with the series that takes it to this many rows. It bounds how long input waits for a reader.
pub(super) const PAGE_ROWS: usize = 16_384;

#[derive(Clone, Copy)]
pub(super) struct History {
    /// Five rows for each value, and not one.
    pub compared: bool,
    /// Only each signal's latest step.
    pub latest: bool,
}

impl History {
    pub fn rows(self) -> Rows {
        Rows { compared: self.compared, ..Rows::default() }
    }

    /// The series that follow `filter.after`, in order of signal and instance.
    pub fn page(self, view: View, filter: &Filter) -> RecordBatch {
        let (mut rows, window) = (self.rows(), filter.window());
        let mut baselines = Baseline::COMPARED.to_vec();
        baselines.retain(|own| filter.baseline.as_deref().is_none_or(|only| only == own.as_str()));
        let after = filter.after.as_ref().map(|(signal, instance)| (signal.as_str(), instance.as_str()));
        for state in view.cluster.signals.iter().filter(|state| filter.admits_signal(&state.name)) {
            let (mut from, to) = seconds(&window);
            if self.latest {
                from = from.max(state.watch.latest().unwrap_or(Seconds::MAX));
            }
            let is_wanted = |subject: &&Arc<str>| {
                after.is_none_or(|after| after < (&*state.name, &***subject))
                    && filter.instance.as_deref().is_none_or(|own| *own == ***subject)
            };
            for subject in state.watch.subjects().filter(is_wanted) {
                rows.add(view, state, subject, &[(from, to)], &baselines);
                if rows.time.len() >= PAGE_ROWS {
                    return rows.finish();
                }
            }
        }
        rows.finish()
    }

    /// One signal's rows in `windows`.
    pub fn within(self, view: View, state: &SignalState, windows: &[Window]) -> RecordBatch {
        let (mut rows, spans) = (self.rows(), windows.iter().map(seconds).collect::<Vec<_>>());
        state.watch.subjects().for_each(|subject| rows.add(view, state, subject, &spans, &Baseline::COMPARED));
        rows.finish()
    }
}

fn seconds(window: &Window) -> (Seconds, Seconds) {
    ((window.start + 999).div_euclid(1000), window.end.div_euclid(1000))
}

#[derive(Default)]
pub(super) struct Rows {
    compared: bool,
    /// Cluster, signal and instance.
    names: [StringBuilder; 3],
    time: Vec<Millis>,
    value: Vec<f64>,
    baseline: StringBuilder,
    /// Expected, low and high.
    band: [Float64Builder; 3],
    change: StringBuilder,
}

impl Rows {
    fn add(
        &mut self,
        view: View,
        state: &SignalState,
        subject: &str,
        spans: &[(Seconds, Seconds)],
        baselines: &[Baseline],
    ) {
        let before = self.time.len();
        self.add_steps(&state.watch, &view.setup.profile.calendar, subject, spans, baselines);
        for (column, name) in self.names.iter_mut().zip([&view.cluster.id, &*state.name, subject]) {
            column.append_value_n(name, self.time.len() - before);
        }
    }

    fn add_steps(
        &mut self,
        watch: &Watch,
        calendar: &Calendar,
        subject: &str,
        spans: &[(Seconds, Seconds)],
        baselines: &[Baseline],
    ) {
        if !self.compared {
            return watch.each_value(calendar, subject, spans, |at, value| self.push(at, value));
        }
        watch.each_comparison(calendar, subject, spans, baselines, |at, value, comparison| {
            let Comparison { baseline, expected, low, high, change } = comparison;
            self.push(at, value);
            self.baseline.append_value(baseline.as_str());
            self.band.iter_mut().zip([expected, low, high]).for_each(|(column, own)| column.append_option(own));
            self.change.append_value(change.as_str());
        });
    }

    fn push(&mut self, at: Seconds, value: f64) {
        self.time.push(at * 1000);
        self.value.push(value);
    }

    pub fn finish(mut self) -> RecordBatch {
        let [cluster, signal, instance] = self.names.each_mut().map(|column| Arc::new(column.finish()));
        let time = TimestampMillisecondArray::from(self.time).with_timezone("UTC");
        let columns = Columns::<()>::of(&[])
            .array("cluster", CLUSTER, cluster)
            .array("signal", "The signal's name in the manifest", signal)
            .array("instance", "The node, changefeed or statement; empty for the whole cluster", instance)
            .array("time", "The end of the step", Arc::new(time))
            .array(
                "value",
                "The signal's value, in its unit; null where it was undefined",
                Arc::new(defined(self.value)),
            );
        if !self.compared {
            return columns.finish();
        }
        let [expected, low, high] = self.band.each_mut().map(|column| Arc::new(column.finish()));
        let baseline = "absolute, peer_nodes, previous_day_same_time, previous_week_same_time or historical_p95";
        let change = "higher_than_baseline, lower_than_baseline, same_as_baseline, periodic_pattern or unknown";
        columns
            .array("baseline", baseline, Arc::new(self.baseline.finish()))
            .array("expected", "What that baseline expected; null without enough data", expected)
            .array("low", "The lower edge of the normal band", low)
            .array("high", "The upper edge of the normal band", high)
            .array("change", change, Arc::new(self.change.finish()))
            .finish()
    }
}

/// In SQL a NaN is greater than every number and spoils every mean, so `value > high` would hold for it.
fn defined(values: Vec<f64>) -> Float64Array {
    let validity = values.iter().any(|value| value.is_nan()).then(|| values.iter().map(|own| !own.is_nan()).collect());
    Float64Array::new(values.into(), validity)
}
