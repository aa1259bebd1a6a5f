//! Gives SQL a table's rows for the whole fleet: cluster by cluster, first from its Parquet files and then from its
//! engine.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

use anyhow::Result;
use datafusion::arrow::array::RecordBatch;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use sigtag_evidence::api::Api;
use sigtag_evidence::tables::Filter;
use sigtag_proto::ClusterId;
use sigtag_sql::{RowSource, Selection, User};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::LocalApi;
use crate::history::{self, Catalog, File};

/// Files that one scan fetches and decodes at once.
const FILES_AHEAD: usize = 3;
/// Of such a file, so many batches are decoded ahead: all of it for a narrow query, and bounded memory for a wide one.
const BATCHES_AHEAD: usize = 4;

impl User for LocalApi {
    fn name(&self) -> &str {
        self.caller.name()
    }

    fn row_source(&self) -> Arc<dyn RowSource> {
        Arc::new(FleetRows { api: self.clone(), catalogs: Mutex::default() })
    }
}

/// The rows for one query.
struct FleetRows {
    api: LocalApi,
    /// By partition. Read once, so that every table of the query sees the same files.
    catalogs: Mutex<BTreeMap<usize, Arc<Catalog>>>,
}

impl RowSource for FleetRows {
    fn scan(self: Arc<Self>, selection: Arc<Selection>) -> BoxStream<'static, Result<RecordBatch>> {
        let scan = Scan { source: self, selection };
        let clusters = stream::once(scan.clone().clusters()).try_flatten();
        clusters.and_then(move |cluster| scan.clone().cluster_rows(cluster)).try_flatten().boxed()
    }
}

/// One of the query's scans of a table.
#[derive(Clone)]
struct Scan {
    source: Arc<FleetRows>,
    selection: Arc<Selection>,
}

impl Scan {
    async fn clusters(self) -> Result<impl Stream<Item = Result<ClusterId>>> {
        let api = self.source.api.clone();
        let clusters: Vec<ClusterId> = match &self.selection.clusters {
            Some(named) => named.iter().filter(|id| api.caller.may_see(id)).map(|id| id.as_str().into()).collect(),
            None => spawn_blocking(move || api.cluster_ids()).await??,
        };
        Ok(stream::iter(clusters).map(Ok))
    }

    async fn catalog(&self, cluster: &str) -> Result<Arc<Catalog>> {
        let fleet = self.source.api.fleet();
        let (partition, state) = (fleet.partition_of(cluster), fleet.state.clone());
        Ok(match self.source.catalogs.lock().await.entry(partition) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(spawn_blocking(move || state.catalog(partition)).await??).clone(),
        })
    }

    async fn cluster_rows(self, cluster: ClusterId) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let Selection { table, signals, filter, .. } = &*self.selection;
        let catalog = if table.is_archived() { self.catalog(&cluster).await? } else { Arc::default() };
        let files = catalog.of(&cluster, table);
        let mut parts = history::unstored(files, filter);
        if let Some(signals) = signals {
            let each = |part: Filter| {
                signals.iter().map(move |signal| Filter { signal: Some(signal.clone()), ..part.clone() })
            };
            parts = parts.into_iter().flat_map(each).collect();
        }
        let files: Vec<File> = files.iter().filter(|file| file.window().overlaps(filter.window())).cloned().collect();
        let scan = self.clone();
        let stored = stream::iter(files).map(move |file| scan.clone().file_rows(file));
        let held = stream::iter(parts).flat_map(move |part| self.clone().memory_rows(cluster.clone(), part));
        Ok(stored.buffered(FILES_AHEAD).try_flatten().chain(held))
    }

    async fn file_rows(self, file: File) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let open = move || {
            let Selection { columns, signals, .. } = &*self.selection;
            let storage = &self.source.api.fleet().state.storage;
            let mut rest = history::stored_rows(storage, &file, columns, signals.as_ref())?;
            let first: Vec<_> = rest.by_ref().take(BATCHES_AHEAD).collect();
            Ok(stream::iter(first.into_iter().chain(rest)))
        };
        spawn_blocking(open).await?
    }

    /// Page by page, so that a wide query needs little memory.
    fn memory_rows(self, cluster: ClusterId, part: Filter) -> impl Stream<Item = Result<RecordBatch>> {
        stream::try_unfold(Some(part), move |filter| {
            let (Self { source, selection }, cluster) = (self.clone(), cluster.clone());
            let read_page = move |filter: Filter| {
                let rows = source.api.table_page(&cluster, &selection.table, filter.clone())?;
                anyhow::Ok((history::in_schema(&selection.columns, &rows)?, selection.table.next_page(&filter, &rows)))
            };
            async move {
                let Some(filter) = filter else { return Ok(None) };
                spawn_blocking(move || read_page(filter)).await?.map(Some)
            }
        })
    }
}
