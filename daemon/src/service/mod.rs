//! All that a running daemon does for a caller: the fleet's answers, SQL, silences, and reports for subscribers.

mod silences;

use std::sync::Arc;

use sigtag_evidence::api::calls::{GetReport, GetWindow};
use sigtag_evidence::api::{
    AnsweredBy, Api, ApiError, Call, DaemonApi, ErrorKind, ListedCluster, NewSilence, ShownSilence, Span,
};
use sigtag_evidence::skill::{self, DEFAULT_NAME, Pack};
use sigtag_proto::{ClusterId, Report};
use sigtag_sql::Sql;
use sigtag_tagger::routes::Routes;
use sigtag_tagger::{Manifest, Settings};
use tokio::runtime::Handle;

use crate::access::{Caller, Role};
use crate::fleet::{Fleet, FleetApi};
use crate::ingest::{Ingest, Unavailable};

pub struct Service {
    pub fleet: Arc<Fleet>,
    pub ingest: Ingest,
    pub sql: Arc<Sql>,
}

/// The service as one caller may use it.
#[derive(Clone)]
pub struct LocalApi {
    service: Arc<Service>,
    pub reader: FleetApi,
    /// SQL and the journal are asynchronous, and the blocking methods wait for them on this runtime.
    runtime: Handle,
}

impl From<Unavailable> for ApiError {
    fn from(cause: Unavailable) -> Self {
        // Not `Busy`, whose 429 Prometheus does not retry by default.
        Self::unavailable(format!("{cause}; send it again"))
    }
}

impl LocalApi {
    pub fn new(service: Arc<Service>, reader: FleetApi) -> Self {
        Self { service, reader, runtime: Handle::current() }
    }

    pub fn caller(&self) -> &Caller {
        &self.reader.caller
    }

    pub fn manifest(&self) -> &Arc<Manifest> {
        self.service.fleet.empty.manifest()
    }

    pub fn settings(&self) -> &Settings {
        self.service.fleet.empty.settings()
    }

    /// The last published report of each of the caller's clusters that `is_wanted`. No other replica is asked.
    pub fn last_reports(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Arc<Report>> {
        self.service.fleet.reports.latest(|cluster| self.caller().may_see(cluster) && is_wanted(cluster))
    }

    /// [`DaemonApi::sql`] as a future. Dropping it stops the query.
    pub async fn run_sql(&self, statement: String) -> Result<Vec<u8>, ApiError> {
        self.caller().require(Role::Read)?;
        self.service.sql.json(&statement, &self.reader).await.map_err(|error| {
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
        self.reader.ask(cluster, call)
    }

    fn cluster_ids(&self) -> Result<Vec<ClusterId>, ApiError> {
        self.reader.cluster_ids()
    }
}

impl DaemonApi for LocalApi {
    fn clusters(&self) -> Result<Vec<ListedCluster>, ApiError> {
        self.reader.clusters()
    }

    fn present_report(&self, cluster: &str) -> Result<(Report, AnsweredBy), ApiError> {
        match self.ask(cluster, GetReport(Span::default())) {
            Err(error) if error.kind == ErrorKind::Unavailable => {
                let last = self.last_reports(|id| id == cluster).pop().ok_or(error)?;
                Ok((Arc::unwrap_or_clone(last), AnsweredBy::LastReport))
            }
            outcome => Ok((outcome?, AnsweredBy::Owner)),
        }
    }

    fn publish(&self, cluster: &str, span: Span) -> Result<Report, ApiError> {
        self.caller().require(Role::Ingest)?;
        let window = self.ask(cluster, GetWindow(span))?;
        let report = self.ask(cluster, GetReport(window.into()))?;
        self.service.fleet.publish(&report).map_err(|error| ApiError::unavailable(format!("{error:#}; ask again")))?;
        Ok(report)
    }

    fn skill(&self) -> Result<Pack, ApiError> {
        self.caller().require(Role::Read)?;
        Ok(skill::pack(Routes::new(self.manifest(), self.settings()), DEFAULT_NAME))
    }

    fn sql(&self, statement: String) -> Result<Vec<u8>, ApiError> {
        self.runtime.block_on(self.run_sql(statement))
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
