//! The local form of the `Api`: all that a running daemon does for a caller. It checks the caller's access, and
//! answers from this replica's snapshot of a cluster or asks the replica that has one.

mod replicas;
mod rows;
mod silences;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use reqwest::header::HeaderValue;
use sigtag_evidence::api::calls::{GetReport, GetTablePage, GetWindow};
use sigtag_evidence::api::{
    AnsweredBy, Api, ApiError, Call, DaemonApi, ErrorKind, ListedCluster, NewSilence, ShownSilence, Span,
};
use sigtag_evidence::skill::{self, DEFAULT_NAME, Pack};
use sigtag_evidence::tables::{Filter, Table};
use sigtag_proto::{ClusterId, Report};
use sigtag_sql::Sql;
use sigtag_tagger::routes::Routes;
use sigtag_tagger::{Manifest, Settings};
use tokio::runtime::Handle;

use crate::access::{Access, Caller, Role};
use crate::config::Config;
use crate::fleet::Fleet;
use crate::ingest::{Ingest, Unavailable};
use crate::remote::{RemoteApi, changing_hands};
use crate::telemetry::Metrics;

pub struct Service {
    pub fleet: Arc<Fleet>,
    pub ingest: Ingest,
    pub sql: Arc<Sql>,
    pub access: Arc<Access>,
    pub metrics: Metrics,
    replica_client: reqwest::blocking::Client,
}

impl Service {
    pub fn new(config: &Config, fleet: Arc<Fleet>, ingest: Ingest, metrics: Metrics) -> anyhow::Result<Self> {
        let (access, latency) = (config.access()?, metrics.sql.clone());
        let sql = Arc::new(Sql::new(&config.manifest, config.file.sql.clone(), move |took| latency.record(took)));
        Ok(Self { replica_client: replicas::client(&access)?, fleet, ingest, sql, access, metrics })
    }
}

/// The service as one caller may use it. SQL and the journal are asynchronous, so it is asked within [`blocking`].
#[derive(Clone)]
pub struct LocalApi {
    pub service: Arc<Service>,
    pub caller: Caller,
    /// The caller's `Authorization` header, to pass on to other replicas.
    pub authorization: Option<HeaderValue>,
    /// Another replica asks, so only this one's partitions answer.
    pub is_forwarded: bool,
}

/// Runs `work` on a thread of its own. An `Api` blocks, and the thread that serves requests also takes in the samples.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(work).await.map_err(|_| ApiError::internal("sigtag failed: please report this"))?
}

impl From<Unavailable> for ApiError {
    fn from(cause: Unavailable) -> Self {
        // Not `Busy`, whose 429 Prometheus does not retry by default.
        Self::unavailable(format!("{cause}; send it again"))
    }
}

impl LocalApi {
    pub fn fleet(&self) -> &Fleet {
        &self.service.fleet
    }

    pub fn manifest(&self) -> &Arc<Manifest> {
        self.fleet().empty.manifest()
    }

    pub fn settings(&self) -> &Settings {
        self.fleet().empty.settings()
    }

    /// The cluster's last published report. Every replica has it, so it is known even while the owner is away.
    pub fn last_report(&self, cluster: &str) -> Option<Arc<Report>> {
        self.fleet().reports.latest(|id| id == cluster && self.caller.may_see(id)).pop()
    }

    /// Why this replica's engines do not have the cluster. It names only clusters that the caller may see.
    fn no_cluster(&self, cluster: &str) -> ApiError {
        if !self.fleet().owns(cluster) {
            return changing_hands(self.fleet().partition_of(cluster));
        }
        let mut known = self.fleet().own_ids();
        known.retain(|id| self.caller.may_see(id));
        let advice = match known.len() {
            0 => "no data has arrived yet".to_owned(),
            count => format!("known clusters include {}", known[..count.min(10)].join(", ")),
        };
        ApiError::not_found(format!("there is no cluster {cluster:?}: {advice}"))
    }

    /// A page of the rows that the cluster's engine holds. An unknown cluster has none.
    pub fn table_page(&self, cluster: &str, table: &Table, filter: Filter) -> Result<RecordBatch, ApiError> {
        match self.ask(cluster, GetTablePage { table: table.name().into(), filter }) {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(RecordBatch::new_empty(table.schema())),
            outcome => Ok(outcome?.0),
        }
    }

    /// [`DaemonApi::sql`] as a future. Dropping it stops the query.
    pub async fn run_sql(&self, statement: String) -> Result<Vec<u8>, ApiError> {
        self.caller.require(Role::Read)?;
        self.service.sql.json(&statement, self).await.map_err(|error| {
            let kind = match error {
                sigtag_sql::Error::Unavailable(_) => ErrorKind::Unavailable,
                sigtag_sql::Error::Busy(_) => ErrorKind::Busy,
                sigtag_sql::Error::Failed => ErrorKind::Internal,
                _ => ErrorKind::Invalid,
            };
            ApiError::new(kind, error)
        })
    }
}

impl Api for LocalApi {
    fn ask<C: Call>(&self, cluster: &str, call: C) -> Result<C::Answer, ApiError> {
        self.caller.require(Role::Read)?;
        match self.other_owner(cluster)? {
            Some(owner) => owner.ask(cluster, call),
            None => self.fleet().answer(cluster, call).unwrap_or_else(|| Err(self.no_cluster(cluster))),
        }
    }

    fn cluster_ids(&self) -> Result<Vec<ClusterId>, ApiError> {
        self.list(Fleet::own_ids, RemoteApi::cluster_ids, |report| report.cluster().clone(), |id| id)
    }
}

impl DaemonApi for LocalApi {
    fn clusters(&self) -> Result<Vec<ListedCluster>, ApiError> {
        let listed = |summary| ListedCluster { summary, from: AnsweredBy::Owner };
        let here = |fleet: &Fleet| fleet.summaries().into_iter().map(listed).collect();
        self.list(here, RemoteApi::clusters, ListedCluster::from_last_report, |listed| &listed.summary.id)
    }

    fn present_report(&self, cluster: &str) -> Result<(Report, AnsweredBy), ApiError> {
        match self.ask(cluster, GetReport(Span::default())) {
            Err(error) if error.kind == ErrorKind::Unavailable => {
                let last = self.last_report(cluster).ok_or(error)?;
                Ok((Arc::unwrap_or_clone(last), AnsweredBy::LastReport))
            }
            outcome => Ok((outcome?, AnsweredBy::Owner)),
        }
    }

    fn publish(&self, cluster: &str, span: Span) -> Result<Report, ApiError> {
        self.caller.require(Role::Ingest)?;
        let window = self.ask(cluster, GetWindow(span))?;
        let report = self.ask(cluster, GetReport(window.into()))?;
        self.fleet().publish(&report).map_err(|error| ApiError::unavailable(format!("{error:#}; ask again")))?;
        Ok(report)
    }

    fn skill(&self) -> Result<Pack, ApiError> {
        self.caller.require(Role::Read)?;
        Ok(skill::pack(Routes::new(self.manifest(), self.settings()), DEFAULT_NAME))
    }

    fn sql(&self, statement: String) -> Result<Vec<u8>, ApiError> {
        Handle::current().block_on(self.run_sql(statement))
    }

    fn silences(&self) -> Result<Vec<ShownSilence>, ApiError> {
        silences::list(self)
    }

    fn add_silence(&self, silence: NewSilence) -> Result<ShownSilence, ApiError> {
        silences::add(self, silence)
    }

    fn expire_silence(&self, id: &str) -> Result<ShownSilence, ApiError> {
        silences::expire(self, id)
    }
}
