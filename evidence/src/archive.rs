//! Reads rows back from the files that took them over from the engine.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use sigtag_proto::{KEPT_STEPS, SLOT, Source, Timestamp, Window};
use sigtag_tagger::Snapshot;
use sigtag_tagger::lookup::{Archived, Gap, GapCode, needs_files};

use crate::tables::spans::{self, Span};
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

/// Keeps in memory what a daemon writes to files.
#[derive(Default)]
pub struct MemoryArchive(pub Vec<(Span, Vec<RecordBatch>)>);

impl MemoryArchive {
    /// Takes over the spans that are due.
    pub fn keep(&mut self, cluster: &Snapshot) {
        for table in Table::all(cluster.manifest()) {
            let archived = self.of(&cluster.id, &table).last().map(|(span, _)| span.window.end);
            if let Some(span) = spans::due(cluster, &table, archived) {
                let rows = spans::rows(cluster, &span);
                self.0.push((span, rows));
            }
        }
    }

    fn of(&self, cluster: &str, table: &Table) -> impl Iterator<Item = &(Span, Vec<RecordBatch>)> {
        self.0.iter().filter(move |(span, _)| span.cluster == cluster && span.table == *table)
    }
}

impl Archive for MemoryArchive {
    fn files(&self, cluster: &str, table: &Table) -> Result<Vec<Window>, String> {
        Ok(self.of(cluster, table).map(|(span, _)| span.window).collect())
    }

    fn rows(&self, cluster: &str, table: &Table, file: usize, _: &Filter) -> Result<Vec<RecordBatch>, String> {
        Ok(self.of(cluster, table).nth(file).map(|(_, rows)| rows.clone()).unwrap_or_default())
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
        let scan = Scan { archive, cluster, table: &table, signal: None, windows: &[window], max_rows: MAX_RECORDS };
        scan.run(source, &mut archived, |cells, _| records.extend(kind.read(cells)));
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
    let scan = Scan { archive, cluster, table: &Table::Signals, signal: Some(signal), windows, max_rows: MAX_POINTS };
    scan.run(Source::Metrics, archived, |cells, at| {
        let series = points.entry(cells.text("instance").unwrap_or_default().into()).or_default();
        series.extend(cells.number("value").map(|value| (at, value)));
    });
    points
}

/// One reading of a table's files.
struct Scan<'a> {
    archive: &'a dyn Archive,
    cluster: &'a Snapshot,
    table: &'a Table,
    signal: Option<&'a str>,
    windows: &'a [Window],
    max_rows: usize,
}

impl Scan<'_> {
    /// Visits each wanted row with its time. The newest file comes first, so that what is left out is the oldest. A
    /// file that cannot be read hides no other.
    fn run(&self, source: Source, archived: &mut Archived, mut visit: impl FnMut(&Cells, Timestamp)) {
        let Self { archive, cluster, table, signal, windows, max_rows } = *self;
        let unreadable = |cause| Gap::total(GapCode::StorageFailed, format!("cannot read the stored {table}: {cause}"));
        let files = archive.files(&cluster.id, table).unwrap_or_else(|cause| {
            archived.unread.insert(source, unreadable(cause));
            Vec::new()
        });
        let (filter, mut count) = (Filter { signal: signal.map(String::from), ..Filter::default() }, 0);
        let newest_first = files.into_iter().enumerate().rev();
        for (file, span) in newest_first.filter(|(_, span)| windows.iter().any(|window| window.overlaps(*span))) {
            if count >= max_rows {
                let cause = format!("too many {table}: none up to {} were read; ask in parts", span.end);
                archived.unread.insert(source, Gap::partial(GapCode::TooManyRows, cause));
                break;
            }
            let batches = match archive.rows(&cluster.id, table, file, &filter) {
                Ok(batches) => batches,
                Err(cause) => {
                    archived.unread.insert(source, unreadable(cause));
                    continue;
                }
            };
            for cells in batches.iter().flat_map(Cells::each) {
                if let Some(at) = cells.time()
                    && windows.iter().any(|window| window.holds(at))
                    && signal.is_none_or(|wanted| cells.text("signal") == Some(wanted))
                {
                    visit(&cells, at);
                    count += 1;
                }
            }
            archived.spans.entry(source).or_default().push(span);
        }
        archived.spans.values_mut().for_each(|spans| spans.sort_by_key(|span| span.start));
    }
}
