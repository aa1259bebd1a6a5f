//! Gives evidence queries a cluster's engine and its Parquet files. Every call blocks.

use std::cell::OnceCell;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use sigtag_tagger::query::{Data, Window};
use sigtag_tagger::{Engine, Filter, Table};

use super::Fleet;
use crate::history::{Catalog, File, stored_rows};

/// For one request, about one cluster that this replica owns.
pub struct Archive<'a> {
    fleet: &'a Fleet,
    /// Read when a file is first needed, which for a recent window is never.
    catalog: OnceCell<Result<Arc<Catalog>, String>>,
}

impl<'a> Archive<'a> {
    pub fn new(fleet: &'a Fleet) -> Self {
        Self { fleet, catalog: OnceCell::new() }
    }

    fn of(&self, cluster: &str, table: Table) -> Result<&[File], String> {
        let read = || self.fleet.store.catalog(self.fleet.partition_of(cluster)).map_err(|error| format!("{error:#}"));
        self.catalog.get_or_init(read).as_ref().map(|catalog| catalog.of(cluster, table)).map_err(String::clone)
    }
}

impl Data for Archive<'_> {
    fn with_engine<T>(&self, cluster: &str, read: impl FnOnce(&Engine) -> T) -> T {
        read(&self.fleet.engine_of(cluster))
    }

    fn files(&self, cluster: &str, table: Table) -> Result<Vec<Window>, String> {
        Ok(self.of(cluster, table)?.iter().map(|file| Window { start: file.from, end: file.through }).collect())
    }

    fn rows(&self, cluster: &str, table: Table, file: usize, filter: &Filter) -> Result<Vec<RecordBatch>, String> {
        let signals = filter.signal.clone().map(|signal| [signal].into());
        stored_rows(&self.fleet.store, &self.of(cluster, table)?[file], &table.schema(), signals.as_ref())
            .and_then(Iterator::collect)
            .map_err(|error| format!("{error:#}"))
    }
}
