//! Tables' older rows as Parquet files in the state: one run of files per cluster and table.
//!
//! The engine keeps detail for hours. A file takes over a span of it before it goes, and from then on that file
//! alone answers for the span. A checkpoint's index names the files, so they commit together with the state.

mod files;
mod read;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sigtag_evidence::tables::Table;
use sigtag_evidence::tables::spans::{self, Span};
use sigtag_proto::{ClusterId, DAY, RETENTION, Timestamp};
use sigtag_tagger::{Engine, Manifest, Snapshot};

pub use self::files::{File, in_schema};
pub use self::read::{stored_rows, unstored};
use crate::storage::Claim;
use crate::telemetry::contained;

/// A day that is still filling is merged when it has this many files.
const MERGED_AT: usize = 8;
/// The engine waits while files are exported, so one checkpoint writes only this many, or one for two clusters.
const FILES_AT_ONCE: usize = 64;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Catalog {
    /// By cluster and table name, oldest first. The present catalogue may lack a table: its files stay until they
    /// expire, so that a mistake in a catalogue loses no history.
    #[serde(default)]
    clusters: BTreeMap<ClusterId, BTreeMap<String, Vec<File>>>,
}

impl Catalog {
    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.clusters.values().flat_map(BTreeMap::values).flatten()
    }

    pub fn of(&self, cluster: &str, table: &Table) -> &[File] {
        self.clusters.get(cluster).and_then(|tables| tables.get(table.name())).map_or(&[], Vec::as_slice)
    }

    fn stored_through(&self, cluster: &str, table: &str) -> Option<Timestamp> {
        Some(self.clusters.get(cluster)?.get(table)?.last()?.window().end)
    }

    /// The records that the cluster would lose before a checkpoint is due.
    pub fn overdue(&self, cluster: &Snapshot) -> Vec<Span> {
        let overdue = || spans::overdue(cluster, |table| self.stored_through(&cluster.id, table));
        contained(&cluster.id, "history", overdue).unwrap_or_default()
    }

    /// Writes the span's file, and says whether there were rows for one.
    pub fn add(&mut self, claim: &Claim, cluster: &Snapshot, span: Span) -> Result<bool> {
        let rows = contained(&cluster.id, "history", || spans::rows(cluster, &span)).unwrap_or_default();
        if rows.iter().all(|batch| batch.num_rows() == 0) {
            return Ok(false);
        }
        let file = files::write(claim, &span, rows.into_iter().map(Ok))?;
        self.clusters.entry(span.cluster).or_default().entry(span.table.name().into()).or_default().push(file);
        Ok(true)
    }

    fn budget(&self) -> usize {
        FILES_AT_ONCE.max(self.clusters.len() / 2)
    }
}

/// Writes the spans that are due, those that have waited longest first.
pub fn export(claim: &Claim, engine: &Mutex<Engine>, catalog: &mut Catalog) -> Result<()> {
    let locked = || engine.lock().unwrap_or_else(PoisonError::into_inner);
    let (tables, mut due) = (Table::all(locked().manifest()), Vec::new());
    for cluster in locked().clusters() {
        let span = |table: &Table| spans::due(cluster, table, catalog.stored_through(&cluster.id, table.name()));
        contained(&cluster.id, "history", || due.extend(tables.iter().filter_map(span)));
    }
    due.sort_by_key(|span| span.window.start);
    let mut budget = catalog.budget();
    for span in due {
        let Some(cluster) = locked().cluster(&span.cluster).cloned() else { continue };
        budget -= usize::from(catalog.add(claim, &cluster, span)?);
        if budget == 0 {
            break;
        }
    }
    Ok(())
}

/// Forgets files past retention, and merges each day's files into one. The caller removes what is no longer named.
pub fn compact(claim: &Claim, manifest: &Manifest, catalog: &mut Catalog) {
    let Some(newest) = catalog.files().map(|file| file.window().end).max() else { return };
    let (declared, mut budget) = (Table::all(manifest), catalog.budget());
    let day = |file: &File| file.window().end.floor(DAY);
    for (cluster, tables) in &mut catalog.clusters {
        for (name, files) in tables.iter_mut() {
            files.retain(|file| newest - file.window().end < RETENTION);
            let Some(table) = declared.iter().find(|table| table.name() == name) else { continue };
            let (today, mut kept) = (files.last().map(day), Vec::new());
            // Memory answers for a gap between two files, which a backfill may yet fill, so no file may span one.
            for run in files.chunk_by(|a, b| day(a) == day(b) && a.window().end + 1 == b.window().start) {
                let fewest = if Some(day(&run[0])) == today { MERGED_AT } else { 2 };
                if budget == 0 || run.len() < fewest {
                    kept.extend_from_slice(run);
                    continue;
                }
                budget -= 1;
                let window = run[0].window().hull(run[run.len() - 1].window());
                let span = Span { cluster: cluster.clone(), table: table.clone(), window };
                match files::merge(claim, &span, run) {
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
}

#[cfg(test)]
mod tests;
