//! The paths that give a report, the evidence behind it, and answers to queries.

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use sigtag_proto::Millis;
use sigtag_proto::report::Report;
use sigtag_tagger::evidence;
use sigtag_tagger::query::{self, QueryError, Reply, Request};

use super::{App, Refusal, Shared};
use crate::access::Caller;
use crate::fleet::Archive;
use crate::{clock, reports};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Asked {
    #[serde(alias = "from")]
    start: Option<String>,
    #[serde(alias = "to")]
    end: Option<String>,
    #[serde(rename = "ref", alias = "evidence_ref")]
    reference: Option<String>,
}

impl App {
    /// `None` if no time is given.
    fn window(&self, asked: &Asked) -> Result<Option<(Millis, Millis)>, Refusal> {
        match (self.time("start", asked.start.as_deref())?, self.time("end", asked.end.as_deref())?) {
            (None, None) => Ok(None),
            (Some(start), end) => Ok(Some((start, end.unwrap_or_else(clock::now)))),
            (None, Some(_)) => Err(Refusal::bad_request("give a start that is before the end")),
        }
    }

    fn window_or_present(&self, caller: &Caller, cluster: &str, asked: &Asked) -> Result<(Millis, Millis), Refusal> {
        let present = || self.ask(caller, cluster, |data| query::present_window(data, cluster));
        self.window(asked)?.map_or_else(|| present().map(|window| (window.start, window.end)), Ok)
    }

    pub(super) fn ask<T>(
        &self,
        caller: &Caller,
        cluster: &str,
        ask: impl FnOnce(&Archive) -> Result<T, QueryError>,
    ) -> Result<T, Refusal> {
        ask(&Archive::new(&self.fleet)).map_err(|error| match error {
            QueryError::Invalid(cause) => Refusal::bad_request(cause),
            // The engine's own advice could name a cluster that the caller may not see.
            QueryError::Cluster(..) => self.nothing_about(caller, cluster),
        })
    }

    /// The cluster is unknown, or has not been judged yet.
    fn nothing_about(&self, caller: &Caller, cluster: &str) -> Refusal {
        let not_yet = "there is no report yet: ask again once a step has closed";
        self.check_known(caller, cluster).err().unwrap_or_else(|| Refusal(StatusCode::NOT_FOUND, not_yet.into()))
    }
}

fn refuse_reference(asked: &Asked) -> Result<(), Refusal> {
    asked.reference.as_ref().map_or(Ok(()), |_| Err(Refusal::bad_request("`ref` goes with GET on the path evidence")))
}

pub(super) async fn report(
    State(app): Shared,
    caller: Caller,
    Path(cluster): Path<String>,
    Query(asked): Query<Asked>,
) -> Result<Json<Report>, Refusal> {
    refuse_reference(&asked)?;
    let read = move |app: &App| match app.window(&asked)? {
        Some((start, end)) => app.ask(&caller, &cluster, |data| query::report(data, &cluster, start, end)),
        None => {
            let report = app.fleet.engine_of(&cluster).report(&cluster);
            report.ok_or_else(|| app.nothing_about(&caller, &cluster))
        }
    };
    app.read(read).await.map(Json)
}

/// The whole workspace, or the data behind one reference.
pub(super) async fn workspace(
    State(app): Shared,
    caller: Caller,
    Path(cluster): Path<String>,
    Query(asked): Query<Asked>,
) -> Result<Response, Refusal> {
    app.read(move |app| {
        if asked.reference.is_some() {
            let Asked { start, end, reference: evidence_ref } = asked;
            let one = query::Query { evidence_ref, start, end, ..Default::default() };
            return Ok(Json(app.ask(&caller, &cluster, |data| query::ask(data, &cluster, &one))?).into_response());
        }
        let (start, end) = app.window_or_present(&caller, &cluster, &asked)?;
        Ok(Json(app.ask(&caller, &cluster, |data| evidence::collect(data, &cluster, start, end))?).into_response())
    })
    .await
}

/// Reading sends nothing to subscribers, or one that answers a report by asking for evidence would never stop.
pub(super) async fn publish(
    State(app): Shared,
    caller: Caller,
    Path(cluster): Path<String>,
    Query(asked): Query<Asked>,
) -> Result<Json<Report>, Refusal> {
    refuse_reference(&asked)?;
    caller.require(crate::access::Role::Read)?;
    app.read(move |app| {
        let (start, end) = app.window_or_present(&caller, &cluster, &asked)?;
        let report = app.ask(&caller, &cluster, |data| query::report(data, &cluster, start, end))?;
        let failed = |error| Refusal(StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}; ask again"));
        app.fleet.publish(&report).map_err(failed)?;
        Ok(Json(report))
    })
    .await
}

pub(super) async fn query(
    State(app): Shared,
    caller: Caller,
    Path(cluster): Path<String>,
    body: Body,
) -> Result<Json<Reply>, Refusal> {
    let text = app.bodies.text(body).await?;
    app.read(move |app| {
        app.ask(&caller, &cluster, |data| query::run(data, &cluster, &Request::parse(&text)?)).map(Json)
    })
    .await
}

pub(super) async fn schema() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/schema+json")], reports::SCHEMA)
}
