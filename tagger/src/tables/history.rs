//! The `signals` and `baselines` tables, from the detector's Arrow history.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMillisecondType, TimestampSecondType};
use arrow_array::{ArrayRef, RecordBatch};
use sigtag_baselines::{Calendar, Watch};

use super::columns::Columns;
use crate::cluster::View;
use crate::cluster::signals::SignalState;
use crate::query::Window;

const ABOUT: [(&str, &str); 6] = [
    ("value", "The signal's value, in its unit"),
    ("baseline", "What it is compared with"),
    ("expected", "What that baseline expected; null without enough data"),
    ("low", "The lower edge of the normal band"),
    ("high", "The upper edge of the normal band"),
    ("change", "The comparison's verdict"),
];

/// Reads one subject's history between two times in seconds.
pub(super) type Read = fn(&Watch, &Calendar, &str, i64, i64) -> RecordBatch;

fn labelled(cluster: &str, signal: &str, instance: &str, history: &RecordBatch) -> RecordBatch {
    let seconds = history.column(0).as_primitive::<TimestampSecondType>();
    let times: ArrayRef = Arc::new(seconds.unary::<_, TimestampMillisecondType>(|at| at * 1000).with_timezone("UTC"));
    let rows = vec![(); history.num_rows()];
    let columns = Columns::of(&rows)
        .text("cluster", "The cluster's id", |_| cluster)
        .text("signal", "The signal's name in the manifest", |_| signal)
        .text("instance", "The node, changefeed or statement; empty for the whole cluster", |_| instance)
        .array("time", "The end of the step", times);
    let own = ABOUT.iter().filter_map(|(name, about)| Some((name, about, history.column_by_name(name)?)));
    own.fold(columns, |columns, (name, about, array)| columns.array(name, about, array.clone())).finish()
}

pub(super) fn empty(read: Read) -> RecordBatch {
    labelled("", "", "", &read(&Watch::default(), &Calendar::new(60, jiff::tz::TimeZone::UTC), "", 0, 0))
}

/// The signal's rows in the windows, a batch for each subject and window.
pub(super) fn batches(view: View, state: &SignalState, windows: &[Window], read: Read) -> Vec<RecordBatch> {
    let parts = state.watch.subjects().flat_map(|subject| windows.iter().map(move |window| (subject, window)));
    let batch = |(subject, window): (&Arc<str>, &Window)| {
        let (from, to) = ((window.start + 999).div_euclid(1000), window.end.div_euclid(1000));
        let history = read(&state.watch, &view.setup.profile.calendar, subject, from, to);
        (history.num_rows() > 0).then(|| labelled(&view.cluster.id, &state.name, subject, &history))
    };
    parts.filter_map(batch).collect()
}
