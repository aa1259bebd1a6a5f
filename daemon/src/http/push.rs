//! The paths that take telemetry. Each answers in its sender's protocol, and only once the journal has the data.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Query, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use prost::Message;
use serde::Deserialize;
use serde_json::json;
use sigtag_evidence::api::{ApiError, ErrorKind};
use sigtag_formats::decode::Format;
use sigtag_proto::{Components, Origin, Reason};

use super::app::{App, HttpError, HttpResult, Shared};
use crate::access::Caller;
use crate::ingest::Receipt;
use crate::{remote, telemetry};

const PROTOBUF: &str = "application/x-protobuf";

pub fn routes() -> Router<Arc<App>> {
    let plain = |format| post(move |app, caller, request| plain(app, caller, format, request));
    let otlp = |format| post(move |app, caller, request| otlp(app, caller, format, request));
    Router::new()
        .route("/api/v1/write", post(remote_write))
        .route("/v1/metrics", otlp(Format::OtlpMetrics))
        .route("/v1/logs", otlp(Format::OtlpLogs))
        .route("/api/v1/ingest", plain(Format::Lines))
        .route("/api/v1/alertmanager", plain(Format::Alertmanager))
}

async fn remote_write(State(app): Shared, caller: Caller, request: Request) -> HttpResult {
    let mut parameters = content_type(request.headers()).split(';').filter_map(|parameter| parameter.split_once('='));
    let message = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("proto"));
    let format = match message.map(|(_, value)| value.trim().trim_matches('"')) {
        None | Some("prometheus.WriteRequest") => Format::RemoteWrite1,
        Some("io.prometheus.write.v2.Request") => Format::RemoteWrite2,
        _ => return Err(unsupported("send proto=prometheus.WriteRequest or io.prometheus.write.v2.Request").into()),
    };
    let receipt = take(&app, caller, format, request).await?;
    let refusal = refusal(&receipt);
    // Samples that no signal reads count as written: they were taken, and the sender must not think them lost.
    let (counts, rejected) = (receipt.counts, rejected(&receipt));
    let share = u64::from(refusal.is_none() || receipt.kept > 0);
    let written = (format == Format::RemoteWrite2).then(|| {
        [
            ("x-prometheus-remote-write-samples-written", counts.samples.saturating_sub(rejected) * share),
            ("x-prometheus-remote-write-histograms-written", counts.histograms * share),
            ("x-prometheus-remote-write-exemplars-written", counts.exemplars * share),
        ]
    });
    Ok((written, refusal.map_or(Ok(StatusCode::NO_CONTENT), |error| Err(HttpError(error)))).into_response())
}

async fn plain(State(app): Shared, caller: Caller, format: Format, request: Request) -> HttpResult {
    let receipt = take(&app, caller, format, request).await?;
    match refusal(&receipt) {
        Some(error) => Err(error.into()),
        None => Ok(Json(json!({ "kept": receipt.kept })).into_response()),
    }
}

/// `ExportMetricsServiceResponse` and `ExportLogsServiceResponse` have this one shape.
#[derive(Message)]
struct ExportResponse {
    #[prost(message, optional, tag = "1")]
    partial_success: Option<Numbered>,
}

/// A partial success (how many were rejected, and why) or a `google.rpc.Status` (its code, and why).
#[derive(Message)]
struct Numbered {
    #[prost(uint64, tag = "1")]
    number: u64,
    #[prost(string, tag = "2")]
    message: String,
}

/// OTLP answers in the request's encoding, and reports bad items beside good ones as a partial success.
async fn otlp(State(app): Shared, caller: Caller, format: Format, request: Request) -> Response {
    const INVALID_ARGUMENT: u64 = 3;
    const UNAVAILABLE: u64 = 14;
    let rejected_field = if format == Format::OtlpLogs { "rejectedLogRecords" } else { "rejectedDataPoints" };
    let is_json = content_type(request.headers()).contains("json");
    let outcome = take(&app, caller, format, request).await.and_then(|receipt| match refusal(&receipt) {
        Some(refusal) if receipt.kept == 0 => Err(refusal),
        refusal => Ok(refusal.map(|ApiError { message, .. }| Numbered { number: rejected(&receipt), message })),
    });
    let (status, json, protobuf) = match outcome {
        Ok(partial_success) => {
            let json = partial_success.as_ref().map_or(json!({}), |Numbered { number, message }| {
                json!({ "partialSuccess": { rejected_field: number.to_string(), "errorMessage": message } })
            });
            (StatusCode::OK, json, ExportResponse { partial_success }.encode_to_vec())
        }
        Err(ApiError { kind, message }) => {
            let status = remote::status(kind);
            let number = if status.is_server_error() { UNAVAILABLE } else { INVALID_ARGUMENT };
            (status, json!({ "code": number, "message": message }), Numbered { number, message }.encode_to_vec())
        }
    };
    if is_json {
        (status, Json(json)).into_response()
    } else {
        (status, [(header::CONTENT_TYPE, PROTOBUF)], protobuf).into_response()
    }
}

async fn take(app: &App, caller: Caller, format: Format, request: Request) -> Result<Receipt, ApiError> {
    let started = Instant::now();
    let (head, body) = request.into_parts();
    let body = app.bodies.telemetry(body).await?;
    // The decoder recognises each of these by its content.
    let encoding = head.headers.get(header::CONTENT_ENCODING).map_or(&b""[..], |encoding| encoding.as_bytes());
    let snappy = matches!(format, Format::RemoteWrite1 | Format::RemoteWrite2).then_some("snappy");
    let mut known = ["", "identity", "gzip", "zstd"].into_iter().chain(snappy);
    if !known.any(|known| encoding.eq_ignore_ascii_case(known.as_bytes())) {
        return Err(unsupported("compress with gzip or zstd, or for remote write with snappy"));
    }
    let origin = origin(&head, &app.service.fleet.empty.manifest().components)?;
    let receipt = app.service.ingest.message(caller, origin, format, body).journalled().await?;
    telemetry::log_rejections(head.uri.path(), &receipt.rejections);
    app.service.metrics.ingest.record(started.elapsed());
    Ok(receipt)
}

fn unsupported(advice: &str) -> ApiError {
    telemetry::dropped(Reason::Unsupported, 1);
    ApiError::new(ErrorKind::UnsupportedEncoding, format!("sigtag does not read this encoding: {advice}"))
}

fn content_type(headers: &HeaderMap) -> &str {
    headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

#[derive(Default, Deserialize)]
struct OriginParameters {
    cluster: Option<String>,
    component: Option<String>,
    instance: Option<String>,
}

fn origin(head: &Parts, components: &Components) -> Result<Origin, ApiError> {
    let malformed = |cause: String| {
        telemetry::dropped(Reason::Malformed, 1);
        ApiError::invalid(cause)
    };
    let Query(query) =
        Query::<OriginParameters>::try_from_uri(&head.uri).map_err(|error| malformed(error.body_text()))?;
    let either = |parameter: Option<String>, header: &str| {
        let header = || head.headers.get(header).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        parameter.or_else(header).filter(|value| !value.is_empty())
    };
    let unknown_component = || {
        let names: Vec<_> = components.all().map(|component| component.to_string()).collect();
        malformed(match names.split_last() {
            Some((last, others @ [_, ..])) => format!("component: give {} or {last}", others.join(", ")),
            _ => format!("component: the catalogue has only [{}]", names.concat()),
        })
    };
    let component = either(query.component, "x-sigtag-component");
    let component = component.map(|name| components.get(&name).ok_or_else(unknown_component));
    Ok(Origin {
        cluster: either(query.cluster, "x-sigtag-cluster"),
        component: component.transpose()?,
        instance: either(query.instance, "x-sigtag-instance"),
    })
}

fn rejected(receipt: &Receipt) -> u64 {
    receipt.rejections.iter().map(|(_, count)| count).sum()
}

/// A 4xx tells senders not to retry, which is right: the good items are in, and the bad ones would fail again.
fn refusal(receipt: &Receipt) -> Option<ApiError> {
    let (first, _) = receipt.rejections.first()?;
    let causes = receipt.rejections.iter().take(5).map(|(rejection, _)| format!("{}: {rejection}", rejection.reason));
    let mut message =
        format!("refused {} and kept {}: ", rejected(receipt), receipt.kept) + &causes.collect::<Vec<_>>().join("; ");
    if receipt.rejections.iter().any(|(rejection, _)| rejection.reason == Reason::NoCluster) {
        message += ". Add ?cluster=ID to the URL, or start sigtag with --cluster";
    }
    let kind = match first.reason {
        Reason::Forbidden => ErrorKind::Forbidden,
        Reason::OverLimit if receipt.kept == 0 => ErrorKind::TooLarge,
        _ => ErrorKind::Invalid,
    };
    Some(ApiError { kind, message })
}
