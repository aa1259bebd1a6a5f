//! Reads rows back from the files that took them over from the engine.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use sigtag_proto::{KEPT_STEPS, SLOT, Source, Timestamp, Window};
use sigtag_tagger::Snapshot;
use sigtag_tagger::lookup::{Archived, Gap, GapCode, needs_files};

use crate::tables::{Cells, Filter, Table};

/// No further file is read once a table has given this many rows. They bound a query's memory.
const MAX_RECORDS: usize = 200_000;
const MAX_POINTS: usize = 2_000_000;

/// The files of older rows. Calls may block.
pub trait Archive {
    /// The time that each of the table's files covers, oldest first.
    fn files(&self, cluster: &str, table: &Table) -> Result<Vec<Window>, String>;

    /// The rows of the file at this position in [`Self::files`]: at least those that `filter` wants.
    fn rows(&self, cluster: &str, table: &Table, file: usize, filter: &Filter) -> Result<Vec<RecordBatch>, String>;
}

/// For questions to the memory alone.
pub struct NoArchive;

impl Archive for NoArchive {
    fn files(&self, _: &str, _: &Table) -> Result<Vec<Window>, String> {
        Ok(Vec::new())
    }

    fn rows(&self, _: &str, _: &Table, _: usize, _: &Filter) -> Result<Vec<RecordBatch>, String> {
        Ok(Vec::new())
    }
}

/// The window's records, of those sources that have lost some of them from memory.
pub fn records(cluster: &Snapshot, archive: &dyn Archive, sources: &[Source], window: Window) -> Archived {
    let needed = sources.iter().copied().filter(|source| needs_files(cluster, *source, window));
    records_in_files(cluster, archive, needed, window)
}

/// The window's records that files have, whether or not the memory has them too.
pub(crate) fn records_in_files(
    cluster: &Snapshot,
    archive: &dyn Archive,
    sources: impl Iterator<Item = Source>,
    window: Window,
) -> Archived {
    let mut archived = Archived::default();
    for source in sources {
        let Some(table) = Table::of_records(cluster.manifest(), source).filter(Table::is_archived) else { continue };
        let Table::Records(kind) = &table else { continue };
        let (is_summed, mut records) = (cluster.manifest().records[&source].summed, Vec::new());
        let scan = Scan { archive, cluster, table: &table, signal: None, windows: &[window] };
        scan.run(source, MAX_RECORDS, &mut archived, |cells, _| records.extend(kind.read(cells)));
        if is_summed {
            // As in memory, a sum's text is kept once for its subject.
            for record in records.iter_mut().map(|stored| &mut stored.record).filter(|sum| !sum.excerpt.is_empty()) {
                archived.statements.entry(record.subject.clone()).or_insert(std::mem::take(&mut record.excerpt));
            }
        }
        records.sort_by_key(|stored| stored.at);
        archived.records.insert(source, records);
    }
    archived
}

/// The time from which the engine has every step of every signal.
pub fn exact_since(cluster: &Snapshot) -> Timestamp {
    cluster.data_through().unwrap_or_default() - (KEPT_STEPS - 1) * cluster.step()
}

/// The signal's stored values in the windows by instance, or none if the engine still has every step of them. What was
/// read, and what could not be, is noted in `archived` under [`Source::Metrics`].
pub fn signal_points(
    cluster: &Snapshot,
    archive: &dyn Archive,
    signal: &str,
    windows: &[Window],
    archived: &mut Archived,
) -> BTreeMap<Arc<str>, Vec<(Timestamp, f64)>> {
    let mut points: BTreeMap<Arc<str>, Vec<_>> = BTreeMap::new();
    if windows.iter().all(|window| window.start >= exact_since(cluster)) {
        return points;
    }
    // In quiet times a file has only the step that ends each slot, which may lie after a short window.
    let reach = SLOT.max(cluster.step());
    let windows = &Vec::from_iter(windows.iter().map(|window| Window::new(window.start, window.end + reach)));
    let scan = Scan { archive, cluster, table: &Table::Signals, signal: Some(signal), windows };
    scan.run(Source::Metrics, MAX_POINTS, archived, |cells, at| {
        let series = points.entry(cells.text("instance").unwrap_or_default().into()).or_default();
        series.extend(cells.number("value").map(|value| (at, value)));
    });
    points
}

/// One reading of a table's files: the rows in any of `windows`, of one signal if that is given.
pub(crate) struct Scan<'a> {
    pub archive: &'a dyn Archive,
    pub cluster: &'a Snapshot,
    pub table: &'a Table,
    pub signal: Option<&'a str>,
    pub windows: &'a [Window],
}

impl Scan<'_> {
    /// The position and the time of each file that may have such rows, oldest first.
    pub fn files(&self) -> Result<Vec<(usize, Window)>, String> {
        let files = self.archive.files(&self.cluster.id, self.table)?.into_iter().enumerate();
        Ok(files.filter(|(_, span)| self.windows.iter().any(|window| window.overlaps(*span))).collect())
    }

    /// Visits each of the file's wanted rows with its time, and counts them.
    pub fn read(&self, file: usize, mut visit: impl FnMut(&Cells, Timestamp)) -> Result<usize, String> {
        let (filter, mut count) = (Filter { signal: self.signal.map(String::from), ..Filter::default() }, 0);
        for cells in self.archive.rows(&self.cluster.id, self.table, file, &filter)?.iter().flat_map(Cells::each) {
            if let Some(at) = cells.time()
                && self.windows.iter().any(|window| window.holds(at))
                && self.signal.is_none_or(|wanted| cells.text("signal") == Some(wanted))
            {
                visit(&cells, at);
                count += 1;
            }
        }
        Ok(count)
    }

    /// The newest file comes first, so that what is left out is the oldest. A file that cannot be read hides no other.
    fn run(&self, source: Source, max_rows: usize, archived: &mut Archived, mut visit: impl FnMut(&Cells, Timestamp)) {
        let (table, mut count) = (self.table, 0);
        let unreadable = |cause| Gap::total(GapCode::StorageFailed, format!("cannot read the stored {table}: {cause}"));
        let files = self.files().unwrap_or_else(|cause| {
            archived.unread.insert(source, unreadable(cause));
            Vec::new()
        });
        for (file, span) in files.into_iter().rev() {
            if count >= max_rows {
                let cause = format!("too many {table}: none up to {} were read; ask in parts", span.end);
                archived.unread.insert(source, Gap::partial(GapCode::TooManyRows, cause));
                break;
            }
            match self.read(file, &mut visit) {
                Ok(rows) => {
                    count += rows;
                    archived.spans.entry(source).or_default().push(span);
                }
                Err(cause) => _ = archived.unread.insert(source, unreadable(cause)),
            }
        }
        archived.spans.values_mut().for_each(|spans| spans.sort_by_key(|span| span.start));
    }
}
