//! A table's rows for the whole fleet: cluster by cluster, first from its Parquet files and then from its engine.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

use anyhow::Result;
use datafusion::arrow::array::RecordBatch;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use sigtag_tagger::{Filter, Table};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use crate::access::Caller;
use crate::fleet::{Credentials, Fleet};
use crate::history::{self, Catalog};

/// Who asks, and what one query has learnt so far.
pub struct Reader {
    fleet: Arc<Fleet>,
    caller: Caller,
    credentials: Credentials,
    /// By partition. Read once, so that every table of the query sees the same files.
    catalogs: Mutex<BTreeMap<usize, Arc<Catalog>>>,
}

impl Reader {
    pub fn new(fleet: Arc<Fleet>, caller: Caller, credentials: Credentials) -> Self {
        Self { fleet, caller, credentials, catalogs: Mutex::default() }
    }

    pub fn rows(self: Arc<Self>, table: Table, filter: Filter) -> impl Stream<Item = Result<RecordBatch>> {
        let (reader, named) = (self.clone(), filter.cluster.clone());
        let clusters = stream::once(async move { stream::iter(reader.clusters(named).await) }).flatten();
        clusters.then(move |cluster| self.clone().cluster_rows(table, cluster, filter.clone())).try_flatten()
    }

    async fn clusters(&self, named: Option<String>) -> Vec<String> {
        let mut clusters = match named {
            Some(cluster) => vec![cluster],
            None => self.fleet.all_clusters(&self.credentials).await.into_iter().map(|own| own.summary.id).collect(),
        };
        clusters.retain(|cluster| self.caller.may_see(cluster));
        clusters
    }

    async fn catalog(&self, cluster: &str) -> Result<Arc<Catalog>> {
        let (partition, store) = (self.fleet.partition_of(cluster), self.fleet.store.clone());
        let mut catalogs = self.catalogs.lock().await;
        Ok(match catalogs.entry(partition) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(spawn_blocking(move || store.catalog(partition)).await??.into()).clone(),
        })
    }

    async fn cluster_rows(
        self: Arc<Self>,
        table: Table,
        cluster: String,
        filter: Filter,
    ) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let files =
            if table.is_archived() { self.catalog(&cluster).await?.of(&cluster, table).to_vec() } else { Vec::new() };
        let mut held = Vec::new();
        for part in history::unstored(&files, &filter) {
            held.extend(self.fleet.table(table, &cluster, &part, &self.credentials).await?);
        }
        let stored = stream::iter(files).then(move |file| {
            let (store, filter) = (self.fleet.store.clone(), filter.clone());
            async move { spawn_blocking(move || history::stored_rows(&store, table, &file, &filter)).await? }
        });
        let parts = stored.chain(stream::iter([Ok(held)]));
        Ok(parts.map_ok(|batches| stream::iter(batches).map(Ok)).try_flatten())
    }
}
