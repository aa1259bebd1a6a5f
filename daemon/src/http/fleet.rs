//! The manual's paths about the whole fleet and about the daemon itself.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::StreamExt;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde_json::json;
use sigtag_evidence::api::{Api, ApiError, DaemonApi};

use super::app::{HttpError, HttpResult, Shared};
use super::calls::answer;
use crate::access::Caller;
use crate::remote::SqlBody;
use crate::service::{LocalApi, blocking};
use crate::{mcp, telemetry};

pub async fn clusters(api: LocalApi) -> HttpResult {
    answer(move || Ok(json!({ "clusters": api.clusters()? }))).await
}

pub async fn cluster_ids(api: LocalApi) -> HttpResult {
    answer(move || Ok(json!({ "cluster_ids": api.cluster_ids()? }))).await
}

pub async fn silences(api: LocalApi) -> HttpResult {
    answer(move || Ok(json!({ "silences": api.silences()? }))).await
}

pub async fn add_silence(State(app): Shared, api: LocalApi, body: Body) -> HttpResult {
    let wanted = app.bodies.json(body, r#"{"cluster": "prod-1", "duration": "2h", "tags": ["tikv_*"]}"#).await?;
    Ok((StatusCode::CREATED, Json(blocking(move || api.add_silence(wanted)).await?)).into_response())
}

pub async fn expire_silence(api: LocalApi, Path(id): Path<String>) -> HttpResult {
    answer(move || api.expire_silence(&id)).await
}

pub async fn sql(State(app): Shared, api: LocalApi, body: Body) -> HttpResult {
    let SqlBody { sql } = app.bodies.json(body, r#"{"sql": "SHOW TABLES"}"#).await?;
    Ok(([(header::CONTENT_TYPE, "application/json")], api.run_sql(sql).await?).into_response())
}

pub async fn skill(api: LocalApi) -> HttpResult {
    answer(move || api.skill()).await
}

pub async fn mcp(State(app): Shared, api: LocalApi, request: Request) -> HttpResult {
    let api = Arc::new(api);
    // Our guard has checked the host and the origin. rmcp's own list would refuse every name but loopback.
    let config = StreamableHttpServerConfig::default().disable_allowed_hosts();
    let config = config.with_legacy_session_mode(false).with_json_response(true);
    let (head, body) = request.into_parts();
    let body = app.bodies.read(body, config.max_request_body_bytes, "the limit for this path").await?;
    let request = Request::from_parts(head, Body::from(Bytes::from_owner(body)));
    let server = move || Ok(mcp::Server(api.clone()));
    let service = StreamableHttpService::new(server, Arc::new(NeverSessionManager::default()), config);
    Ok(service.handle(request).await.into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StreamFilter {
    cluster: Option<String>,
}

pub async fn stream(State(app): Shared, caller: Caller, query: Query<StreamFilter>, headers: HeaderMap) -> HttpResult {
    let Query(StreamFilter { cluster }) = query;
    if let Some(cluster) = &cluster {
        caller.require_cluster(cluster)?;
    }
    let position = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let reports = futures::stream::unfold(app.service.fleet.reports.follow(position), async |mut follower| {
        follower.next().await.map(|next| (next, follower))
    });
    let events = reports.filter_map(move |(report, position)| {
        let is_wanted = caller.may_see(report.cluster()) && cluster.as_ref().is_none_or(|id| report.cluster() == id);
        let kind = if report.is_on_request() { "evidence" } else { "report" };
        let event = || Event::default().event(kind).id(position.to_string()).data(report.to_json());
        std::future::ready(is_wanted.then(event).map(Ok::<_, Infallible>))
    });
    Ok(Sse::new(events.take_until(app.stopped())).keep_alive(KeepAlive::default()).into_response())
}

/// Only this replica's, because each replica is scraped.
pub async fn metrics(State(app): Shared, caller: Caller) -> HttpResult {
    let text = blocking(move || {
        let fleet = &app.service.fleet;
        // The process's own figures speak of all clusters, so only a caller who sees all gets them.
        let mut text = if caller.sees_all() { app.service.metrics.render(&fleet.count()) } else { String::new() };
        let mut visible = fleet.summaries();
        visible.retain(|cluster| caller.may_see(&cluster.id));
        telemetry::render_clusters(&visible, &mut text);
        Ok(text)
    });
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.await?).into_response())
}

pub async fn ready(State(app): Shared) -> Result<&'static str, HttpError> {
    let cause = if app.service.ingest.is_failing() {
        "the journal cannot take data: see the log"
    } else if !app.caught_up.load(Ordering::Relaxed) {
        "still reading the journal"
    } else {
        return Ok("ready\n");
    };
    Err(ApiError::unavailable(cause).into())
}
