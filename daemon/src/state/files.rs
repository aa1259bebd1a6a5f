//! Gives queries the history's Parquet files. Every call blocks.

use std::cell::OnceCell;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use sigtag_evidence::archive::Archive;
use sigtag_evidence::tables::{Filter, Table};
use sigtag_proto::Window;

use super::saved::SavedState;
use crate::history::{Catalog, File, stored_rows};

/// One partition's files, for one request.
pub struct StoredFiles<'a> {
    state: &'a SavedState,
    partition: usize,
    /// Read when a file is first needed, which for a recent window is never.
    catalog: OnceCell<Result<Arc<Catalog>, String>>,
}

impl<'a> StoredFiles<'a> {
    pub fn new(state: &'a SavedState, partition: usize) -> Self {
        Self { state, partition, catalog: OnceCell::new() }
    }

    fn of(&self, cluster: &str, table: &Table) -> Result<&[File], String> {
        let read = || self.state.catalog(self.partition).map_err(|error| format!("{error:#}"));
        self.catalog.get_or_init(read).as_ref().map(|catalog| catalog.of(cluster, table)).map_err(String::clone)
    }
}

impl Archive for StoredFiles<'_> {
    fn files(&self, cluster: &str, table: &Table) -> Result<Vec<Window>, String> {
        Ok(self.of(cluster, table)?.iter().map(File::window).collect())
    }

    fn rows(&self, cluster: &str, table: &Table, file: usize, filter: &Filter) -> Result<Vec<RecordBatch>, String> {
        let signals = filter.signal.clone().map(|signal| [signal].into());
        stored_rows(&self.state.storage, &self.of(cluster, table)?[file], &table.schema(), signals.as_ref())
            .and_then(Iterator::collect)
            .map_err(|error| format!("{error:#}"))
    }
}
