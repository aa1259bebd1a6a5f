//! What `case draft` and `try` read from a running daemon.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use sigtag_proto::Millis;
use sigtag_tagger::recording;
use tokio::sync::Semaphore;

use super::{Refusal, Shared};
use crate::access::Caller;
use crate::fleet::Archive;

/// A recording holds weeks of a cluster's history, so requests for one take turns.
static TURN: Semaphore = Semaphore::const_new(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Span {
    start: Option<String>,
    end: Option<String>,
}

pub(super) async fn incidents(
    State(app): Shared,
    caller: Caller,
    Path(cluster): Path<String>,
) -> Result<Json<Value>, Refusal> {
    app.read(move |app| {
        app.check_known(&caller, &cluster)?;
        Ok(Json(json!({ "incidents": app.fleet.engine_of(&cluster).verdicts(&cluster, 0, Millis::MAX).incidents })))
    })
    .await
}

pub(super) async fn recording(
    State(app): Shared,
    caller: Caller,
    Path(cluster): Path<String>,
    Query(span): Query<Span>,
) -> Result<Response, Refusal> {
    let (start, end) = (app.time("start", span.start.as_deref())?, app.time("end", span.end.as_deref())?);
    let turn = TURN.acquire().await;
    app.read(move |app| {
        let _turn = turn;
        app.check_known(&caller, &cluster)?;
        let found =
            recording::collect(&Archive::new(&app.fleet), &cluster, start.unwrap_or(0), end.unwrap_or(Millis::MAX));
        let nothing =
            || Refusal(StatusCode::NOT_FOUND, format!("{cluster} had sent nothing by then: choose a later end"));
        let whole = found.map_err(|cause| Refusal(StatusCode::SERVICE_UNAVAILABLE, cause))?.ok_or_else(nothing)?;
        Ok(([(header::CONTENT_TYPE, "application/gzip")], whole.encode()).into_response())
    })
    .await
}
