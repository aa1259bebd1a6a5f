//! What the handlers share: the daemon's parts, the caller's `Api`, and errors as responses.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use sigtag_evidence::api::{ApiError, ErrorKind};
use sigtag_sql::Sql;
use tokio::sync::watch;

use super::body::Budget;
use crate::access::{Access, Caller};
use crate::config::Config;
use crate::fleet::{Credentials, FORWARDED, Fleet, FleetApi};
use crate::ingest::Ingest;
use crate::remote::{ErrorBody, status};
use crate::service::{LocalApi, Service};
use crate::telemetry::Metrics;

pub struct App {
    pub service: Arc<Service>,
    pub(super) access: Arc<Access>,
    pub(super) metrics: Metrics,
    pub(super) bodies: Budget,
    pub(super) caught_up: Arc<AtomicBool>,
    stopping: watch::Receiver<bool>,
}

pub(super) type Shared = State<Arc<App>>;
pub(super) type HttpResult = Result<Response, HttpError>;

impl App {
    pub fn new(
        config: &Config,
        ingest: Ingest,
        fleet: Arc<Fleet>,
        metrics: Metrics,
        caught_up: Arc<AtomicBool>,
        stopping: watch::Receiver<bool>,
    ) -> anyhow::Result<Self> {
        let latency = metrics.sql.clone();
        let sql = Arc::new(Sql::new(&config.manifest, config.file.sql.clone(), move |took| latency.record(took)));
        let (service, bodies) = (Service { fleet, ingest, sql }, Budget::new(config.decoding.limits.body_bytes));
        Ok(Self { service: Arc::new(service), access: config.access()?, metrics, bodies, caught_up, stopping })
    }

    pub(super) fn stopped(&self) -> impl Future<Output = ()> + use<> {
        let mut stopping = self.stopping.clone();
        async move {
            stopping.wait_for(|&stopping| stopping).await.ok();
        }
    }
}

/// Runs `work` on a thread of its own, because the thread that serves requests also takes in the samples.
pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, HttpError> {
    let outcome = tokio::task::spawn_blocking(work).await;
    Ok(outcome.map_err(|_| ApiError::internal("sigtag failed: please report this"))??)
}

pub(super) fn unguarded() -> ApiError {
    ApiError::new(ErrorKind::Forbidden, "this route names no role: please report that as a bug")
}

/// The guard has put the caller there.
impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = HttpError;

    async fn from_request_parts(head: &mut Parts, _: &S) -> Result<Self, HttpError> {
        Ok(head.extensions.get().cloned().ok_or_else(unguarded)?)
    }
}

impl FromRequestParts<Arc<App>> for LocalApi {
    type Rejection = HttpError;

    async fn from_request_parts(head: &mut Parts, app: &Arc<App>) -> Result<Self, HttpError> {
        let caller = Caller::from_request_parts(head, app).await?;
        let credentials = Credentials(head.headers.get(header::AUTHORIZATION).cloned());
        let mut reader = FleetApi::new(app.service.fleet.clone(), caller, credentials);
        reader.is_forwarded = head.headers.contains_key(FORWARDED);
        Ok(Self::new(app.service.clone(), reader))
    }
}

/// An [`ApiError`] as a response.
#[derive(Debug)]
pub struct HttpError(pub ApiError);

impl<E: Into<ApiError>> From<E> for HttpError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let ApiError { kind, message } = self.0;
        let advice = match kind {
            ErrorKind::Unavailable => Some([(header::RETRY_AFTER, "1")]),
            ErrorKind::Unauthenticated => Some([(header::WWW_AUTHENTICATE, r#"Basic realm="sigtag""#)]),
            _ => None,
        };
        (status(kind), advice, Json(ErrorBody { error: message })).into_response()
    }
}
