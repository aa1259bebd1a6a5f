//! Tables' older rows as Parquet files in the state: one run of files per cluster and table.
//!
//! The engine keeps detail for hours. A file takes over a span of it before it goes, and from then on that file
//! alone answers for the span. A checkpoint's index names the files, so they commit together with the state.

mod files;
mod read;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use datafusion::arrow::array::RecordBatch;
use object_store::path::Path;
use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_tagger::{Engine, RETENTION, Span, Table};

pub use self::files::in_schema;
pub use self::read::{stored_rows, unstored};
use crate::store::{Claim, Place};

const DAY: Millis = 24 * 3_600_000;
/// A day that is still filling is merged when it has this many files.
const MERGED_AT: usize = 8;
/// The engine waits while files are exported, so one checkpoint writes only this many, or one for two clusters.
const FILES_AT_ONCE: usize = 64;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Catalog {
    /// By cluster and table, oldest first.
    #[serde(default)]
    clusters: BTreeMap<String, BTreeMap<Table, Vec<File>>>,
}

/// Holds all of one cluster's rows of one table from `from` through `through`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct File {
    pub from: Millis,
    pub through: Millis,
    path: String,
}

impl Catalog {
    pub fn files(&self) -> impl Iterator<Item = Path> {
        self.clusters.values().flat_map(BTreeMap::values).flatten().map(|file| file.path.as_str().into())
    }

    pub fn of(&self, cluster: &str, table: Table) -> &[File] {
        self.clusters.get(cluster).and_then(|tables| tables.get(&table)).map_or(&[], Vec::as_slice)
    }

    fn stored_through(&self, cluster: &str, table: Table) -> Option<Millis> {
        self.of(cluster, table).last().map(|file| file.through)
    }

    /// The records that `engine` would lose before a checkpoint is due: of one cluster, or else of all.
    pub fn overdue(&self, engine: &Engine, cluster: Option<&str>) -> Vec<Span> {
        engine.overdue_spans(cluster, |cluster, table| self.stored_through(cluster, table))
    }

    /// Says whether there were rows to write.
    pub fn add(&mut self, store: &Place, claim: &Claim, span: Span, rows: Vec<RecordBatch>) -> Result<bool> {
        if rows.iter().all(|batch| batch.num_rows() == 0) {
            return Ok(false);
        }
        let file = files::write(store, claim, &span, rows.into_iter().map(Ok))?;
        self.clusters.entry(span.cluster).or_default().entry(span.table).or_default().push(file);
        Ok(true)
    }

    fn budget(&self) -> usize {
        FILES_AT_ONCE.max(self.clusters.len() / 2)
    }
}

/// Writes the spans that are due, those that have waited longest first.
pub fn export(store: &Place, claim: &Claim, engine: &Mutex<Engine>, catalog: &mut Catalog) -> Result<()> {
    let locked = || engine.lock().unwrap_or_else(PoisonError::into_inner);
    let mut due = locked().spans_to_archive(|cluster, table| catalog.stored_through(cluster, table));
    due.sort_by_key(|span| span.from);
    let mut budget = catalog.budget();
    for span in due {
        let rows = locked().archive(&span);
        budget -= usize::from(catalog.add(store, claim, span, rows)?);
        if budget == 0 {
            break;
        }
    }
    Ok(())
}

/// Forgets files past retention, and merges each day's files into one. The caller removes what is no longer named.
pub fn compact(store: &Place, claim: &Claim, catalog: &mut Catalog) -> Result<()> {
    let all = catalog.clusters.values().flat_map(BTreeMap::values).flatten();
    let Some(newest) = all.map(|file| file.through).max() else { return Ok(()) };
    let mut budget = catalog.budget();
    for (cluster, tables) in &mut catalog.clusters {
        for (&table, files) in tables.iter_mut() {
            files.retain(|file| newest - file.through < RETENTION);
            let today = files.last().map(|file| file.through / DAY);
            let mut kept = Vec::new();
            // Memory answers for a gap between two files, which a backfill may yet fill, so no file may span one.
            for run in files.chunk_by(|a, b| a.through / DAY == b.through / DAY && a.through + 1 == b.from) {
                let (from, through) = (run[0].from, run[run.len() - 1].through);
                if budget == 0 || run.len() < if Some(through / DAY) == today { MERGED_AT } else { 2 } {
                    kept.extend_from_slice(run);
                    continue;
                }
                budget -= 1;
                let span = Span { cluster: cluster.clone(), table, from, through };
                match files::merge(store, claim, &span, run) {
                    Ok(merged) => kept.push(merged),
                    // One damaged file must not stop retention and merging for all the others.
                    Err(error) => {
                        tracing::warn!("cannot merge the {table} history of {cluster}: {error:#}");
                        kept.extend_from_slice(run);
                    }
                }
            }
            *files = kept;
        }
        tables.retain(|_, files| !files.is_empty());
    }
    catalog.clusters.retain(|_, tables| !tables.is_empty());
    Ok(())
}

#[cfg(test)]
mod tests;
