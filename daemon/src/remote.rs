//! The remote form of the `Api`: each method is one HTTP request, from the command line or from another replica.

use std::collections::BTreeMap;
use std::fmt::Display;

use reqwest::blocking::{RequestBuilder, Response};
use reqwest::{Method, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sigtag_evidence::api::{
    AnsweredBy, Api, ApiError, Call, DaemonApi, ErrorKind, ListedCluster, NewSilence, Payload, ShownSilence, Span,
};
use sigtag_evidence::skill::Pack;
use sigtag_proto::{ClusterId, Report};

/// On every answer of the `Api`. A 404 without it is about the path, which another version of sigtag may not have.
pub const VERSION: &str = "sigtag-version";
/// On a present report that did not come from the cluster's owner.
pub const ANSWERED_BY: &str = "sigtag-from";

const STATUSES: [(ErrorKind, StatusCode); 8] = [
    (ErrorKind::Invalid, StatusCode::BAD_REQUEST),
    (ErrorKind::Unauthenticated, StatusCode::UNAUTHORIZED),
    (ErrorKind::Forbidden, StatusCode::FORBIDDEN),
    (ErrorKind::NotFound, StatusCode::NOT_FOUND),
    (ErrorKind::TooLarge, StatusCode::PAYLOAD_TOO_LARGE),
    (ErrorKind::UnsupportedEncoding, StatusCode::UNSUPPORTED_MEDIA_TYPE),
    (ErrorKind::Busy, StatusCode::TOO_MANY_REQUESTS),
    (ErrorKind::Unavailable, StatusCode::SERVICE_UNAVAILABLE),
];

pub fn status(kind: ErrorKind) -> StatusCode {
    STATUSES.iter().find(|(listed, _)| *listed == kind).map_or(StatusCode::INTERNAL_SERVER_ERROR, |(_, status)| *status)
}

fn kind(status: StatusCode) -> ErrorKind {
    STATUSES.iter().find(|(_, listed)| *listed == status).map_or(ErrorKind::Internal, |(kind, _)| *kind)
}

#[derive(Serialize, Deserialize)]
pub struct ErrorBody {
    pub error: String,
}

#[derive(Serialize, Deserialize)]
pub struct SqlBody {
    pub sql: String,
}

/// `base` followed by `/api/v1/` and `path`, whose parts may hold any character.
pub fn api_url(mut base: Url, path: &[&str]) -> Url {
    base.path_segments_mut().expect("HTTP addresses have paths").pop_if_empty().extend(["api", "v1"]).extend(path);
    base
}

/// The way to one daemon, with the caller's credentials.
pub trait Connection {
    /// A request for the [`api_url`] of `path`.
    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder;

    /// The daemon's answer, whatever its status.
    fn send(&self, request: RequestBuilder) -> Result<Response, ApiError>;

    /// The error for an answer that cannot be used. `cause` is a sentence that begins with "it".
    fn unusable(&self, cause: impl Display) -> ApiError;
}

pub struct RemoteApi<C>(pub C);

impl<C: Connection> RemoteApi<C> {
    /// The answer if it is a success, or else the daemon's error.
    pub fn send(&self, request: RequestBuilder) -> Result<Response, ApiError> {
        let response = self.0.send(request)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let lacks_path = status == StatusCode::NOT_FOUND && !response.headers().contains_key(VERSION);
        let body = response.text().unwrap_or_default();
        Err(match serde_json::from_str(&body) {
            Ok(ErrorBody { .. }) if lacks_path => self.0.unusable("it runs another version of sigtag"),
            Ok(ErrorBody { error }) => ApiError::new(kind(status), error),
            Err(_) => self.0.unusable(format_args!("it answered {status}: {body:.200}")),
        })
    }

    fn body(&self, response: Response) -> Result<bytes::Bytes, ApiError> {
        response.bytes().map_err(|_| self.0.unusable("its answer broke off"))
    }

    fn decode<T: Payload>(&self, response: Response) -> Result<T, ApiError> {
        let misread = |error| self.0.unusable(format_args!("its answer is not sigtag's: {error}"));
        T::decode(&self.body(response)?).map_err(misread)
    }

    fn fetch<T: Payload>(&self, request: RequestBuilder) -> Result<T, ApiError> {
        self.decode(self.send(request)?)
    }

    /// A list comes as `{"name": [...]}`.
    fn list<T: Serialize + DeserializeOwned>(&self, name: &str) -> Result<Vec<T>, ApiError> {
        let mut lists: BTreeMap<String, Vec<T>> = self.fetch(self.0.request(Method::GET, &[name]))?;
        lists.remove(name).ok_or_else(|| self.0.unusable("its answer is not sigtag's"))
    }
}

impl<C: Connection> Api for RemoteApi<C> {
    fn ask<Q: Call>(&self, cluster: &str, call: Q) -> Result<Q::Answer, ApiError> {
        self.fetch(self.0.request(Method::POST, &["clusters", cluster, "calls", Q::NAME]).json(&call))
    }

    fn cluster_ids(&self) -> Result<Vec<ClusterId>, ApiError> {
        self.list("cluster_ids")
    }
}

impl<C: Connection> DaemonApi for RemoteApi<C> {
    fn clusters(&self) -> Result<Vec<ListedCluster>, ApiError> {
        self.list("clusters")
    }

    fn present_report(&self, cluster: &str) -> Result<(Report, AnsweredBy), ApiError> {
        let response = self.send(self.0.request(Method::GET, &["clusters", cluster, "report"]))?;
        let from = response.headers().get(ANSWERED_BY).and_then(|word| AnsweredBy::parse(word.to_str().ok()?));
        Ok((self.decode(response)?, from.unwrap_or(AnsweredBy::Owner)))
    }

    fn publish(&self, cluster: &str, span: Span) -> Result<Report, ApiError> {
        self.fetch(self.0.request(Method::POST, &["clusters", cluster, "evidence"]).query(&span))
    }

    fn skill(&self) -> Result<Pack, ApiError> {
        self.fetch(self.0.request(Method::GET, &["skill"]))
    }

    fn sql(&self, sql: String) -> Result<Vec<u8>, ApiError> {
        Ok(self.body(self.send(self.0.request(Method::POST, &["sql"]).json(&SqlBody { sql }))?)?.into())
    }

    fn silences(&self) -> Result<Vec<ShownSilence>, ApiError> {
        self.list("silences")
    }

    fn add_silence(&self, silence: NewSilence) -> Result<ShownSilence, ApiError> {
        self.fetch(self.0.request(Method::POST, &["silences"]).json(&silence))
    }

    fn expire_silence(&self, id: &str) -> Result<ShownSilence, ApiError> {
        self.fetch(self.0.request(Method::DELETE, &["silences", id]))
    }
}
