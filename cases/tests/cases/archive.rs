//! Keeps in memory what a daemon writes to files.

use arrow_array::RecordBatch;
use sigtag_evidence::archive::Archive;
use sigtag_evidence::tables::spans::{self, Span};
use sigtag_evidence::tables::{Filter, Table};
use sigtag_proto::Window;
use sigtag_tagger::Snapshot;

#[derive(Default)]
pub struct MemoryArchive(Vec<(Span, Vec<RecordBatch>)>);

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
