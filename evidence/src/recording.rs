//! Completes a recording with the steps and records that only the files still have.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, TimestampMillisecondType};
use arrow_array::{Array, RecordBatch};
use hashbrown::HashMap;
use sigtag_proto::Millis;

use super::Recording;
use crate::query::Data;
use crate::records::DETAIL_RETENTION;
use crate::records::Stored;
use crate::tables::{Filter, Table};
use crate::time::LONGEST_WINDOW;
use crate::time::Window;

/// By signal and subject, with times in seconds.
type Points = HashMap<String, HashMap<String, Vec<(i64, f64)>>>;

fn take(batch: &RecordBatch, window: Window, points: &mut Points) -> Option<()> {
    let text = |name| batch.column_by_name(name)?.as_string_opt::<i32>();
    let (signals, subjects) = (text("signal")?, text("instance")?);
    let times = batch.column_by_name("time")?.as_primitive_opt::<TimestampMillisecondType>()?;
    let values = batch.column_by_name("value")?.as_primitive_opt::<Float64Type>()?;
    for row in (0..batch.num_rows()).filter(|row| window.holds(times.value(*row))) {
        let value = if values.is_valid(row) { values.value(row) } else { f64::NAN };
        let series = points.entry_ref(signals.value(row)).or_default().entry_ref(subjects.value(row)).or_default();
        series.push((times.value(row) / 1000, value));
    }
    Some(())
}

/// All that is known of the cluster from `start` to `end`. `None` if it had sent nothing by then.
pub fn collect(data: &impl Data, cluster: &str, start: Millis, end: Millis) -> Result<Option<Recording>, String> {
    let Some(mut recording) = data.with_engine(cluster, |engine| engine.recording(cluster, start, end)) else {
        return Ok(None);
    };
    let Some(until) = recording.summarised_until() else { return Ok(Some(recording)) };
    let (window, mut points) = (Window { start: recording.start + 1, end: until }, Points::new());
    let files = data.files(cluster, Table::Signals)?.into_iter().enumerate();
    for (file, _) in files.filter(|(_, span)| span.overlaps(window)) {
        for batch in data.rows(cluster, Table::Signals, file, &Filter::default())? {
            take(&batch, window, &mut points).ok_or("a stored file of signals lacks one of its columns")?;
        }
    }
    let calendar = recording.calendar();
    for signal in &mut recording.signals {
        let mut stored = points.remove(&signal.name).unwrap_or_default();
        for own in &mut signal.subjects {
            own.add_steps(&calendar, stored.remove(&*own.subject).unwrap_or_default());
        }
    }
    // One incident's records are worth having. Those of weeks would fill the memory.
    if recording.end - recording.start <= DETAIL_RETENTION + LONGEST_WINDOW {
        let (window, step) = (Window { start: recording.start, end: recording.end }, recording.step());
        recording.records.add_stored(Stored::records(data, cluster, window), step);
    }
    Ok(Some(recording))
}
