//! A table's rows for the whole fleet: cluster by cluster, first from its Parquet files and then from its engine.

use std::collections::BTreeSet;
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

use anyhow::Result;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use sigtag_tagger::{Filter, Table};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use crate::access::Caller;
use crate::fleet::{Credentials, Fleet};
use crate::history::{self, Catalog, File};

/// Files that one scan fetches and decodes at once.
const FILES_AHEAD: usize = 3;
/// Of such a file, so many batches are decoded ahead: all of it for a narrow query, and bounded memory for a wide one.
const BATCHES_AHEAD: usize = 4;

/// Who asks, and what one query has learnt so far.
pub struct Reader {
    fleet: Arc<Fleet>,
    caller: Caller,
    credentials: Credentials,
    /// By partition. Read once, so that every table of the query sees the same files.
    catalogs: Mutex<BTreeMap<usize, Arc<Catalog>>>,
}

/// What a scan needs. It may get more rows.
#[derive(Debug, Clone)]
pub(super) struct Selection {
    pub table: Table,
    pub columns: SchemaRef,
    pub clusters: Option<BTreeSet<String>>,
    pub signals: Option<BTreeSet<String>>,
    /// The other conditions.
    pub filter: Filter,
}

impl Reader {
    pub fn new(fleet: Arc<Fleet>, caller: Caller, credentials: Credentials) -> Self {
        Self { fleet, caller, credentials, catalogs: Mutex::default() }
    }

    /// Every column of the rows that `filter` wants, and perhaps of others.
    pub fn rows(self: Arc<Self>, table: Table, mut filter: Filter) -> impl Stream<Item = Result<RecordBatch>> {
        let [clusters, signals] = [filter.cluster.take(), filter.signal.take()].map(|name| Some([name?].into()));
        self.select(Arc::new(Selection { table, columns: table.schema(), clusters, signals, filter }))
    }

    pub(super) fn select(self: Arc<Self>, selection: Arc<Selection>) -> impl Stream<Item = Result<RecordBatch>> {
        let (reader, named) = (self.clone(), selection.clusters.clone());
        let clusters = stream::once(async move { stream::iter(reader.clusters(named).await) }).flatten();
        clusters.then(move |cluster| self.clone().cluster_rows(cluster, selection.clone())).try_flatten().boxed()
    }

    async fn clusters(&self, named: Option<BTreeSet<String>>) -> Vec<String> {
        let mut clusters: Vec<_> = match named {
            Some(clusters) => clusters.into_iter().collect(),
            None => self.fleet.all_ids(&self.credentials).await,
        };
        clusters.retain(|cluster| self.caller.may_see(cluster));
        clusters
    }

    async fn catalog(&self, cluster: &str) -> Result<Arc<Catalog>> {
        let (partition, store) = (self.fleet.partition_of(cluster), self.fleet.store.clone());
        let mut catalogs = self.catalogs.lock().await;
        Ok(match catalogs.entry(partition) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(spawn_blocking(move || store.catalog(partition)).await??).clone(),
        })
    }

    async fn cluster_rows(
        self: Arc<Self>,
        cluster: String,
        selection: Arc<Selection>,
    ) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let Selection { table, signals, filter, .. } = &*selection;
        let catalog = if table.is_archived() { self.catalog(&cluster).await? } else { Arc::default() };
        let files = catalog.of(&cluster, *table);
        let mut parts = history::unstored(files, filter);
        if let Some(signals) = signals {
            let each =
                |part: Filter| signals.iter().map(move |own| Filter { signal: Some(own.clone()), ..part.clone() });
            parts = parts.into_iter().flat_map(each).collect();
        }
        let files: Vec<File> = files.iter().filter(|file| file.overlaps(filter)).cloned().collect();
        let (reader, shared) = (self.clone(), selection.clone());
        let stored = stream::iter(files).map(move |file| reader.clone().stored(file, shared.clone()));
        let held =
            stream::iter(parts).flat_map(move |part| self.clone().held(cluster.clone(), part, selection.clone()));
        Ok(stored.buffered(FILES_AHEAD).try_flatten().chain(held))
    }

    async fn stored(
        self: Arc<Self>,
        file: File,
        selection: Arc<Selection>,
    ) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let open = move || {
            let Selection { columns, signals, .. } = &*selection;
            let mut rest = history::stored_rows(&self.fleet.store, &file, columns, signals.as_ref())?;
            let first: Vec<_> = rest.by_ref().take(BATCHES_AHEAD).collect();
            Ok(stream::iter(first.into_iter().chain(rest)))
        };
        spawn_blocking(open).await?
    }

    /// Page by page, so that input never waits long for the engine.
    fn held(
        self: Arc<Self>,
        cluster: String,
        part: Filter,
        selection: Arc<Selection>,
    ) -> impl Stream<Item = Result<RecordBatch>> {
        let pages = stream::try_unfold(Some(part), move |filter| {
            let (reader, cluster, selection) = (self.clone(), cluster.clone(), selection.clone());
            async move {
                let Some(filter) = filter else { return anyhow::Ok(None) };
                let page = reader.fleet.table(selection.table, &cluster, &filter, &reader.credentials).await?;
                let next = page.last().and_then(|rows| selection.table.next_page(&filter, rows));
                Ok(Some((stream::iter(page).map(move |rows| history::in_schema(&selection.columns, &rows)), next)))
            }
        });
        pages.try_flatten()
    }
}
