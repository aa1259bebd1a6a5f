//! Completes a recording with the steps and records that only the files still have.

use hashbrown::HashMap;
use sigtag_proto::{LONGEST_WINDOW, Timestamp, Window};
use sigtag_tagger::Snapshot;
use sigtag_tagger::recording::Recording;
use sigtag_tagger::records::DETAIL_RETENTION;

use crate::archive::{Archive, records_in_files};
use crate::tables::{Cells, Filter, Table};

/// By signal and subject.
type Steps = HashMap<String, HashMap<String, Vec<(Timestamp, f64)>>>;

/// All that is known of the cluster in the window. `None` if it had sent nothing by then.
pub fn collect(cluster: &Snapshot, archive: &dyn Archive, window: Window) -> Result<Option<Recording>, String> {
    let Some(mut recording) = Recording::of(cluster, window) else { return Ok(None) };
    let Some(until) = recording.summarised_until() else { return Ok(Some(recording)) };
    let mut steps = stored_steps(cluster, archive, Window::new(recording.start + 1, until))?;
    recording
        .add_steps(|signal, subject| steps.get_mut(signal).and_then(|all| all.remove(subject)).unwrap_or_default());
    // One incident's records are worth having. Those of weeks would fill the memory.
    let window = Window::new(recording.start, recording.end);
    if window.length() <= DETAIL_RETENTION + LONGEST_WINDOW {
        recording.add_records(records_in_files(cluster, archive, cluster.manifest().records.keys().copied(), window));
    }
    Ok(Some(recording))
}

/// Unlike a query, a recording fails where a file cannot be read: it would be kept with the hole in it.
fn stored_steps(cluster: &Snapshot, archive: &dyn Archive, window: Window) -> Result<Steps, String> {
    let (files, mut steps) = (archive.files(&cluster.id, &Table::Signals)?, Steps::new());
    for (file, _) in files.iter().enumerate().filter(|(_, span)| span.overlaps(window)) {
        for cells in archive.rows(&cluster.id, &Table::Signals, file, &Filter::default())?.iter().flat_map(Cells::each)
        {
            let (Some(signal), Some(subject), Some(at)) = (cells.text("signal"), cells.text("instance"), cells.time())
            else {
                return Err("a stored file of signals lacks one of its columns".into());
            };
            if window.holds(at) {
                let series = steps.entry_ref(signal).or_default().entry_ref(subject).or_default();
                series.push((at, cells.number("value").unwrap_or(f64::NAN)));
            }
        }
    }
    Ok(steps)
}
