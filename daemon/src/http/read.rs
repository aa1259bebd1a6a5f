//! The paths that only read.

use std::convert::Infallible;
use std::sync::atomic::Ordering;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Refusal, Shared};
use crate::access::Caller;
use crate::fleet::Credentials;
use crate::sql;

pub(super) async fn clusters(State(app): Shared, caller: Caller, headers: HeaderMap) -> Json<Value> {
    let mut clusters = super::owner::clusters(&app, &headers).await;
    clusters.retain(|cluster| caller.may_see(&cluster.summary.id));
    Json(json!({ "clusters": clusters }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Question {
    signal: String,
    instance: Option<String>,
    at: Option<String>,
}

pub(super) async fn explain(
    State(app): Shared,
    caller: Caller,
    Path(cluster): Path<String>,
    Query(question): Query<Question>,
) -> Result<Json<Value>, Refusal> {
    let at = app.time("at", question.at.as_deref())?;
    app.read(move |app| {
        app.check_known(&caller, &cluster)?;
        let found = app.fleet.engine_of(&cluster).explain(&cluster, &question.signal, question.instance.as_deref(), at);
        let found = found.map_err(|error| Refusal(StatusCode::NOT_FOUND, error.to_string()))?;
        Ok(Json(explained(&found)))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Following {
    cluster: Option<String>,
}

pub(super) async fn stream(
    State(app): Shared,
    caller: Caller,
    Query(following): Query<Following>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    following.cluster.iter().try_for_each(|cluster| caller.require_cluster(cluster))?;
    let position = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let reports = futures::stream::unfold(app.fleet.reports.follow(position), async |mut follower| {
        follower.next().await.map(|next| (next, follower))
    });
    let events = reports.filter_map(move |(report, position)| {
        let is_wanted = caller.may_see(&report.cluster)
            && following.cluster.as_ref().is_none_or(|cluster| *cluster == report.cluster);
        let kind = if report.is_evidence { "evidence" } else { "report" };
        let event = || Ok::<_, Infallible>(Event::default().event(kind).id(position.to_string()).data(&report.json));
        std::future::ready(is_wanted.then(event))
    });
    Ok(Sse::new(events.take_until(app.stopped())).keep_alive(KeepAlive::default()).into_response())
}

#[derive(Deserialize)]
struct Statement {
    sql: String,
}

pub(super) async fn sql(
    State(app): Shared,
    caller: Caller,
    credentials: Credentials,
    body: Body,
) -> Result<Response, Refusal> {
    let statement: Statement = app.bodies.json(body, r#"{"sql": "SHOW TABLES"}"#).await?;
    let json = app.sql.json(statement.sql, caller, credentials).await.map_err(|error| {
        let status = match error {
            sql::Error::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            sql::Error::Busy(_) => StatusCode::TOO_MANY_REQUESTS,
            sql::Error::Failed => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::BAD_REQUEST,
        };
        Refusal(status, error.to_string())
    })?;
    Ok(([(header::CONTENT_TYPE, "application/json")], json).into_response())
}

pub(super) async fn metrics(State(app): Shared, caller: Caller) -> Result<Response, Refusal> {
    let render = move |app: &super::App| {
        // The process's own figures speak of all clusters, so only a caller who sees all gets them.
        let mut text = if caller.sees_all() { app.metrics.render(&app.fleet.count()) } else { String::new() };
        let mut visible = app.fleet.clusters();
        visible.retain(|cluster| caller.may_see(&cluster.id));
        crate::telemetry::render_clusters(&visible, &mut text);
        Ok(text)
    };
    let text = app.read(render).await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}

pub(super) async fn ready(State(app): Shared) -> Result<&'static str, Refusal> {
    let cause = if app.ingest.is_failing() {
        "the journal cannot take data: see the log"
    } else if !app.caught_up.load(Ordering::Relaxed) {
        "still reading the journal"
    } else {
        return Ok("ready\n");
    };
    Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, cause.into()))
}

/// The body of the explain endpoint.
pub fn explained(explanations: &[sigtag_tagger::Explanation]) -> serde_json::Value {
    let texts: Vec<_> = explanations.iter().map(|explanation| explanation.to_string().trim_end().to_owned()).collect();
    json!({ "explanations": explanations, "text": texts.join("\n\n") })
}
