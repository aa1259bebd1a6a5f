//! Gives SQL a table's rows for the whole fleet: cluster by cluster, first from its Parquet files and then from its
//! engine. It also joins the PostgreSQL server to the daemon's tokens and certificate.

use std::collections::btree_map::{BTreeMap, Entry};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::http::StatusCode;
use datafusion::arrow::array::RecordBatch;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use sigtag_evidence::api::Api;
use sigtag_evidence::tables::Filter;
use sigtag_proto::ClusterId;
use sigtag_sql::{RowSource, Selection, Sql, User, postgres};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio_rustls::TlsAcceptor;

use crate::access::{Access, Role};
use crate::fleet::{Credentials, Fleet, FleetApi};
use crate::history::{self, Catalog, File};
use crate::telemetry;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7432";

/// Files that one scan fetches and decodes at once.
const FILES_AHEAD: usize = 3;
/// Of such a file, so many batches are decoded ahead: all of it for a narrow query, and bounded memory for a wide one.
const BATCHES_AHEAD: usize = 4;

impl User for FleetApi {
    fn name(&self) -> &str {
        self.caller.name()
    }

    fn row_source(&self) -> Arc<dyn RowSource> {
        Arc::new(FleetRows { api: self.clone(), catalogs: Mutex::default() })
    }
}

/// The rows for one query.
struct FleetRows {
    api: FleetApi,
    /// By partition. Read once, so that every table of the query sees the same files.
    catalogs: Mutex<BTreeMap<usize, Arc<Catalog>>>,
}

impl RowSource for FleetRows {
    fn scan(self: Arc<Self>, selection: Arc<Selection>) -> BoxStream<'static, Result<RecordBatch>> {
        let clusters = stream::once(self.clone().clusters(selection.clone())).try_flatten();
        clusters.and_then(move |cluster| self.clone().cluster_rows(cluster, selection.clone())).try_flatten().boxed()
    }
}

impl FleetRows {
    async fn clusters(self: Arc<Self>, selection: Arc<Selection>) -> Result<impl Stream<Item = Result<ClusterId>>> {
        let clusters: Vec<ClusterId> = match &selection.clusters {
            Some(named) => named.iter().filter(|id| self.api.caller.may_see(id)).map(|id| id.as_str().into()).collect(),
            None => spawn_blocking(move || self.api.cluster_ids()).await??,
        };
        Ok(stream::iter(clusters).map(Ok))
    }

    async fn catalog(&self, cluster: &str) -> Result<Arc<Catalog>> {
        let (partition, state) = (self.api.fleet.partition_of(cluster), self.api.fleet.state.clone());
        let mut catalogs = self.catalogs.lock().await;
        Ok(match catalogs.entry(partition) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(spawn_blocking(move || state.catalog(partition)).await??).clone(),
        })
    }

    async fn cluster_rows(
        self: Arc<Self>,
        cluster: ClusterId,
        selection: Arc<Selection>,
    ) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let Selection { table, signals, filter, .. } = &*selection;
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
        let (source, shared) = (self.clone(), selection.clone());
        let stored = stream::iter(files).map(move |file| source.clone().file_rows(file, shared.clone()));
        let held = stream::iter(parts)
            .flat_map(move |part| self.clone().memory_rows(cluster.clone(), part, selection.clone()));
        Ok(stored.buffered(FILES_AHEAD).try_flatten().chain(held))
    }

    async fn file_rows(
        self: Arc<Self>,
        file: File,
        selection: Arc<Selection>,
    ) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let open = move || {
            let Selection { columns, signals, .. } = &*selection;
            let mut rest = history::stored_rows(&self.api.fleet.state.storage, &file, columns, signals.as_ref())?;
            let first: Vec<_> = rest.by_ref().take(BATCHES_AHEAD).collect();
            Ok(stream::iter(first.into_iter().chain(rest)))
        };
        spawn_blocking(open).await?
    }

    /// Page by page, so that a wide query needs little memory.
    fn memory_rows(
        self: Arc<Self>,
        cluster: ClusterId,
        part: Filter,
        selection: Arc<Selection>,
    ) -> impl Stream<Item = Result<RecordBatch>> {
        stream::try_unfold(Some(part), move |filter| {
            let (source, cluster, selection) = (self.clone(), cluster.clone(), selection.clone());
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

/// Binds `--sql-listen`. Without one, a daemon whose HTTP port is left to chance leaves this one to chance too, and
/// one that finds the default taken picks another and says so: a second daemon on a machine must still start.
pub fn listen(
    access: &Access,
    chosen: Option<&str>,
    http: &str,
    allow_unauthenticated: bool,
) -> Result<Option<TcpListener>> {
    let any = || TcpListener::bind("127.0.0.1:0").context("cannot listen on loopback; try --sql-listen off");
    Ok(Some(match chosen {
        Some("off") => return Ok(None),
        Some(address) => access.listen("--sql-listen", address, allow_unauthenticated)?,
        None if http.ends_with(":0") => any()?,
        None => TcpListener::bind(DEFAULT_ADDRESS).or_else(|_| {
            let other = any()?;
            let address = other.local_addr()?;
            tracing::warn!("another program has {DEFAULT_ADDRESS}, so SQL is at {address}; choose with --sql-listen");
            anyhow::Ok(other)
        })?,
    }))
}

pub fn postgres_server(access: Arc<Access>, fleet: Arc<Fleet>, sql: Arc<Sql>) -> postgres::Server {
    postgres::Server::new(PostgresHost { access, fleet }, sql)
}

/// A token's name is the user, and its secret the password.
struct PostgresHost {
    access: Arc<Access>,
    fleet: Arc<Fleet>,
}

impl postgres::Host for PostgresHost {
    fn tls(&self) -> Option<TlsAcceptor> {
        self.access.tls()
    }

    fn is_open(&self) -> bool {
        self.access.is_open()
    }

    fn password_of(&self, user: &str) -> Option<&str> {
        self.access.secret_of(user)
    }

    fn log_in(&self, password: Option<&str>) -> Result<Arc<dyn User>, String> {
        // Other replicas are asked over HTTP, with the same token.
        let credentials = Credentials(password.and_then(|secret| format!("Bearer {secret}").try_into().ok()));
        let caller = self.access.authenticate(credentials.0.as_ref()).ok_or("there is no such token")?;
        caller.require(Role::Read).map_err(|cause| cause.to_string())?;
        Ok(Arc::new(FleetApi::new(self.fleet.clone(), caller, credentials)))
    }

    fn note_denied(&self, cause: &str) {
        telemetry::denied(StatusCode::UNAUTHORIZED, "the PostgreSQL protocol", cause);
    }

    fn note_failed_handshake(&self, peer: SocketAddr, error: &std::io::Error) {
        telemetry::handshake_failed(peer, error);
    }
}
