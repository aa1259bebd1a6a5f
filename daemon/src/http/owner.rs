//! Brings a request about one cluster to the replica that has its engine, and serves what replicas ask each other.

use axum::RequestExt;
use axum::body::Body;
use axum::extract::{MatchedPath, Path, Query, RawPathParams, Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::ipc::writer::StreamWriter;
use serde::Deserialize;
use sigtag_proto::Millis;
use sigtag_tagger::{Filter, Table};

use super::{App, Refusal, Shared};
use crate::fleet::{Credentials, FORWARDED, Listed, PARTITIONS, Unreachable};

const ABOUT_A_CLUSTER: &str = "/api/v1/clusters/{id}/";
const BODY_BYTES: usize = 1 << 20;

impl From<Unreachable> for Refusal {
    fn from(cause: Unreachable) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, cause.to_string())
    }
}

pub(super) fn is_forwarded(headers: &HeaderMap) -> bool {
    headers.contains_key(FORWARDED)
}

/// The middleware. Behind it, a handler below `/api/v1/clusters/{id}/` finds its cluster's engine in this process.
pub(super) async fn route(State(app): Shared, credentials: Credentials, mut request: Request, next: Next) -> Response {
    if is_forwarded(request.headers()) {
        // Only what was owned throughout counts. The asker discards an answer that does not cover its partition.
        let before = app.fleet.owned();
        let mut response = next.run(request).await;
        let owned = before.into_iter().filter(|&own| app.fleet.owns_partition(own)).map(|own| own.to_string());
        let list = HeaderValue::try_from(owned.collect::<Vec<_>>().join(",")).expect("it has only digits and commas");
        response.headers_mut().insert(PARTITIONS, list);
        return response;
    }
    let route = request.extensions().get::<MatchedPath>().map(|path| path.as_str().to_owned()).unwrap_or_default();
    if route.starts_with(ABOUT_A_CLUSTER)
        && let Ok(values) = request.extract_parts::<RawPathParams>().await
        && let Some((_, cluster)) = values.iter().next()
        && !app.fleet.owns(cluster)
    {
        let is_present_report = route.ends_with("}/report") && request.uri().query().is_none_or(str::is_empty);
        let mut values = values.iter().map(|(_, value)| value);
        let filled = |part| if str::starts_with(part, '{') { values.next().unwrap_or(part) } else { part };
        let path: Vec<_> = route.split('/').skip(3).map(filled).collect();
        return match pass_on(&app, cluster, &path, &credentials, request).await {
            Err(_) if is_present_report && let Some(last) = app.fleet.reports.latest(|id| id == cluster).pop() => {
                let headers = [("content-type", "application/json"), ("sigtag-from", "last_report")];
                (headers, last.json.clone()).into_response()
            }
            outcome => outcome.into_response(),
        };
    }
    next.run(request).await
}

async fn pass_on(
    app: &App,
    cluster: &str,
    path: &[&str],
    credentials: &Credentials,
    request: Request,
) -> Result<Response, Refusal> {
    let (parts, body) = request.into_parts();
    let query = Query::<Vec<(String, String)>>::try_from_uri(&parts.uri).map_err(Refusal::bad_request)?;
    let body = axum::body::to_bytes(body, BODY_BYTES).await.map_err(Refusal::bad_request)?;
    let complete = |request: reqwest::RequestBuilder| {
        let kinds = parts.headers.iter().filter(|(name, _)| [header::CONTENT_TYPE, header::ACCEPT].contains(name));
        kinds.fold(request.query(&query.0).body(body), |request, (name, value)| request.header(name, value))
    };
    Ok(relay(app.fleet.forward(cluster, (parts.method.clone(), path), credentials, complete).await?))
}

/// Another replica's answer as our own.
pub(super) fn relay(answer: reqwest::Response) -> Response {
    let mut response = axum::http::Response::from(answer).map(Body::new);
    response.headers_mut().remove(PARTITIONS);
    response.headers_mut().remove(header::CONNECTION);
    response
}

/// For another replica this one's clusters, and for anybody else the fleet's.
pub(super) async fn clusters(app: &App, headers: &HeaderMap) -> Vec<Listed> {
    if is_forwarded(headers) {
        return app.fleet.own_clusters().await;
    }
    app.fleet.all_clusters(&credentials(headers)).await
}

pub(super) fn credentials(headers: &HeaderMap) -> Credentials {
    Credentials(headers.get(header::AUTHORIZATION).cloned())
}

/// The other replicas' answers, and a refusal to use if a partition has none.
pub(super) async fn others(
    app: &App,
    (method, path): (Method, &[&str]),
    headers: &HeaderMap,
) -> (Vec<reqwest::Response>, Result<(), Refusal>) {
    if is_forwarded(headers) {
        return (Vec::new(), Ok(()));
    }
    let (answers, missing) = app.fleet.gather(method, path, &credentials(headers)).await;
    (answers, missing.first().map_or(Ok(()), |&partition| Err(Unreachable::new(partition, "no answer").into())))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rows {
    signal: Option<String>,
    instance: Option<String>,
    baseline: Option<String>,
    after_signal: Option<String>,
    after_instance: Option<String>,
    from: Option<Millis>,
    to: Option<Millis>,
}

/// A page of one cluster's rows as an Arrow IPC stream.
pub(super) async fn table(
    State(app): Shared,
    Path((cluster, table)): Path<(String, Table)>,
    Query(Rows { signal, instance, baseline, after_signal, after_instance, from, to }): Query<Rows>,
) -> Result<Response, Refusal> {
    app.read(move |app| {
        let filter =
            Filter { cluster: None, signal, instance, baseline, from, to, after: after_signal.zip(after_instance) };
        let batches = app.fleet.engine_of(&cluster).page(table, &cluster, &filter);
        let encode = || -> Result<_, ArrowError> {
            let mut writer = StreamWriter::try_new(Vec::new(), &table.schema())?;
            batches.into_iter().try_for_each(|batch| writer.write(&batch))?;
            writer.into_inner()
        };
        let bytes = encode().map_err(|error| Refusal(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
        Ok(([(header::CONTENT_TYPE, "application/vnd.apache.arrow.stream")], bytes).into_response())
    })
    .await
}
