//! What the handlers share: the daemon's parts, the caller's `Api`, and errors as responses.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use sigtag_evidence::api::{ApiError, ErrorKind};
use tokio::sync::watch;

use super::body::Budget;
use crate::access::Caller;
use crate::remote::{ErrorBody, FORWARDED, status};
use crate::service::{LocalApi, Service};

pub struct App {
    pub service: Arc<Service>,
    pub bodies: Budget,
    /// Whether the journal has been read to its end.
    pub caught_up: Arc<AtomicBool>,
    pub stopping: watch::Receiver<bool>,
}

pub type Shared = State<Arc<App>>;
pub type HttpResult = Result<Response, HttpError>;

impl App {
    pub async fn stopped(self: Arc<Self>) {
        self.stopping.clone().wait_for(|&stopping| stopping).await.ok();
    }
}

pub fn unguarded() -> ApiError {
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
        let authorization = head.headers.get(header::AUTHORIZATION).cloned();
        let is_forwarded = head.headers.contains_key(FORWARDED);
        Ok(Self { service: app.service.clone(), caller, authorization, is_forwarded })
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
