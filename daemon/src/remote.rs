//! The remote form of the `Api`: each method is one HTTP request, from the command line or from another replica.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Method, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sigtag_evidence::api::{
    AnsweredBy, Api, ApiError, Call, DaemonApi, ErrorKind, ListedCluster, NewSilence, Payload, ShownSilence, Span,
};
use sigtag_evidence::skill::Pack;
use sigtag_proto::{ClusterId, Report};

use crate::client;

/// On every answer of the `Api`. A 404 without it is about the path, which another version of sigtag may not have.
pub const VERSION: &str = "sigtag-version";
/// On a present report that did not come from the cluster's owner.
pub const ANSWERED_BY: &str = "sigtag-from";
/// On a request: it comes from a replica, so answer for your own partitions and pass nothing on.
pub const FORWARDED: &str = "sigtag-forwarded";
/// On the answer to such a request: the partitions that it covers.
pub const PARTITIONS: &str = "sigtag-partitions";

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

pub fn changing_hands(partition: usize) -> ApiError {
    owner_away(partition, "it is changing hands")
}

pub fn owner_away(partition: usize, cause: impl Display) -> ApiError {
    let owner = format!("the replica that holds journal partition {partition}");
    ApiError::unavailable(format!("{owner} cannot answer now ({cause}): ask again"))
}

pub struct RemoteApi {
    pub client: Client,
    pub url: Url,
    /// `None` on the command line, where the client has the credentials, and errors name the flag to correct.
    pub forwarding: Option<Forwarding>,
}

/// How one replica asks another.
pub struct Forwarding {
    /// At least one. An answer that does not cover them all is discarded.
    pub partitions: Vec<usize>,
    pub timeout: Duration,
    pub authorization: Option<HeaderValue>,
}

impl Forwarding {
    fn check_coverage(&self, response: &Response) -> Result<(), ApiError> {
        let covered = match response.headers().get(PARTITIONS) {
            // The credentials or the path were refused before any partition was looked at.
            None if response.status().is_client_error() => return Ok(()),
            list => list.and_then(|list| list.to_str().ok()).unwrap_or_default(),
        };
        let covered: Vec<usize> = covered.split(',').filter_map(|number| number.parse().ok()).collect();
        match self.partitions.iter().find(|partition| !covered.contains(partition)) {
            Some(&partition) => Err(changing_hands(partition)),
            None => Ok(()),
        }
    }
}

impl RemoteApi {
    /// A request for `/api/v1/` followed by `path`, whose parts may hold any character.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("HTTP addresses have paths").pop_if_empty().extend(["api", "v1"]).extend(path);
        let request = self.client.request(method, url);
        let Some(Forwarding { timeout, authorization, .. }) = &self.forwarding else { return request };
        let credentials = authorization.iter().map(|value| (AUTHORIZATION, value.clone())).collect();
        request.timeout(*timeout).header(FORWARDED, "1").headers(credentials)
    }

    /// Without any password that the URL holds.
    fn address(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// The error for an answer that cannot be used. `cause` is a sentence that begins with "it".
    fn unusable(&self, cause: impl Display) -> ApiError {
        match &self.forwarding {
            Some(forwarding) => owner_away(forwarding.partitions[0], cause),
            None => ApiError::unavailable(format!("cannot use {}; check --url: {cause}", self.address())),
        }
    }

    fn no_answer(&self, error: reqwest::Error) -> ApiError {
        let no_answer = format!("no answer from {}", self.address());
        if self.forwarding.is_some() {
            tracing::debug!(?error);
            return self.unusable(no_answer);
        }
        let cause = client::root_cause(&error.without_url());
        let advice = if client::is_about_certificate(&cause) {
            "give the authority that signed its certificate with --ca-file"
        } else {
            "start `sigtag run`, or give its address with --url, with https:// if it has `tls:`"
        };
        ApiError::unavailable(format!("{no_answer}: {advice} ({cause})"))
    }

    /// The answer if it is a success, or else the daemon's error.
    pub fn send(&self, request: RequestBuilder) -> Result<Response, ApiError> {
        let response = request.send().map_err(|error| self.no_answer(error))?;
        let status = response.status();
        if let Some(forwarding) = &self.forwarding {
            forwarding.check_coverage(&response)?;
        } else if status == StatusCode::UNAUTHORIZED {
            let cause = "did not get a secret that it knows: set SIGTAG_TOKEN, or give --token-file";
            return Err(ApiError::new(ErrorKind::Unauthenticated, format!("{} {cause}", self.address())));
        }
        if status.is_success() {
            return Ok(response);
        }
        let lacks_path = status == StatusCode::NOT_FOUND && !response.headers().contains_key(VERSION);
        let body = response.text().unwrap_or_default();
        Err(match serde_json::from_str(&body) {
            Ok(ErrorBody { .. }) if lacks_path => self.unusable("it runs another version of sigtag"),
            Ok(ErrorBody { error }) => ApiError::new(kind(status), error),
            Err(_) => self.unusable(format_args!("it answered {status}: {body:.200}")),
        })
    }

    fn body(&self, response: Response) -> Result<bytes::Bytes, ApiError> {
        response.bytes().map_err(|_| self.unusable("its answer broke off"))
    }

    fn decode<T: Payload>(&self, response: Response) -> Result<T, ApiError> {
        let misread = |error| self.unusable(format_args!("its answer is not sigtag's: {error}"));
        T::decode(&self.body(response)?).map_err(misread)
    }

    fn fetch<T: Payload>(&self, request: RequestBuilder) -> Result<T, ApiError> {
        self.decode(self.send(request)?)
    }

    /// A list comes as `{"name": [...]}`.
    fn list<T: Serialize + DeserializeOwned>(&self, name: &str) -> Result<Vec<T>, ApiError> {
        let mut lists: BTreeMap<String, Vec<T>> = self.fetch(self.request(Method::GET, &[name]))?;
        lists.remove(name).ok_or_else(|| self.unusable("its answer is not sigtag's"))
    }
}

impl Api for RemoteApi {
    fn ask<C: Call>(&self, cluster: &str, call: C) -> Result<C::Answer, ApiError> {
        self.fetch(self.request(Method::POST, &["clusters", cluster, "calls", C::NAME]).json(&call))
    }

    fn cluster_ids(&self) -> Result<Vec<ClusterId>, ApiError> {
        self.list("cluster_ids")
    }
}

impl DaemonApi for RemoteApi {
    fn clusters(&self) -> Result<Vec<ListedCluster>, ApiError> {
        self.list("clusters")
    }

    fn present_report(&self, cluster: &str) -> Result<(Report, AnsweredBy), ApiError> {
        let response = self.send(self.request(Method::GET, &["clusters", cluster, "report"]))?;
        let from = response.headers().get(ANSWERED_BY).and_then(|word| AnsweredBy::parse(word.to_str().ok()?));
        Ok((self.decode(response)?, from.unwrap_or(AnsweredBy::Owner)))
    }

    fn publish(&self, cluster: &str, span: Span) -> Result<Report, ApiError> {
        self.fetch(self.request(Method::POST, &["clusters", cluster, "evidence"]).query(&span))
    }

    fn skill(&self) -> Result<Pack, ApiError> {
        self.fetch(self.request(Method::GET, &["skill"]))
    }

    fn sql(&self, sql: String) -> Result<Vec<u8>, ApiError> {
        Ok(self.body(self.send(self.request(Method::POST, &["sql"]).json(&SqlBody { sql }))?)?.into())
    }

    fn silences(&self) -> Result<Vec<ShownSilence>, ApiError> {
        self.list("silences")
    }

    fn add_silence(&self, silence: NewSilence) -> Result<ShownSilence, ApiError> {
        self.fetch(self.request(Method::POST, &["silences"]).json(&silence))
    }

    fn expire_silence(&self, id: &str) -> Result<ShownSilence, ApiError> {
        self.fetch(self.request(Method::DELETE, &["silences", id]))
    }
}
