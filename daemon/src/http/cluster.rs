//! The manual's paths below `/api/v1/clusters/{id}/`. Each turns its parameters into a call of the `Api`.

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::json;
use sigtag_evidence::api::calls::{Explain, GetIncidents, GetRecording, GetReport, GetWorkspace, RunQuery, Verify};
use sigtag_evidence::api::{AnsweredBy, Api, ApiError, DaemonApi, ErrorKind, Span, TablePage};
use sigtag_evidence::query::Request;
use sigtag_evidence::tables::{Filter, Table};
use sigtag_evidence::verify::{Conclusion, MAX_CONCLUSION_BYTES, ReadError};
use sigtag_proto::{Baseline, Millis, Timestamp};

use super::app::{HttpResult, Shared};
use super::calls::{answer, respond};
use crate::clock;
use crate::remote::ANSWERED_BY;
use crate::service::{LocalApi, blocking};

type Cluster = Path<String>;

/// Those of the paths `report` and `evidence`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameters {
    #[serde(alias = "from")]
    start: Option<String>,
    #[serde(alias = "to")]
    end: Option<String>,
    #[serde(rename = "ref", alias = "evidence_ref")]
    reference: Option<String>,
}

impl Parameters {
    fn span(self) -> Result<Span, ApiError> {
        match self.reference {
            Some(_) => Err(ApiError::invalid("`ref` goes with GET on the path evidence")),
            None => Ok(Span::between(self.start, self.end).or_until(clock::now())),
        }
    }
}

pub async fn report(api: LocalApi, Path(cluster): Cluster, Query(given): Query<Parameters>) -> HttpResult {
    let span = given.span()?;
    if !span.is_empty() {
        return respond(api, cluster, GetReport(span)).await;
    }
    let (report, from) = blocking(move || api.present_report(&cluster)).await?;
    Ok(((from != AnsweredBy::Owner).then_some([(ANSWERED_BY, from.as_str())]), Json(report)).into_response())
}

/// The whole workspace, or the data behind one reference.
pub async fn evidence(api: LocalApi, Path(cluster): Cluster, Query(given): Query<Parameters>) -> HttpResult {
    match given {
        Parameters { reference: Some(reference), start, end } => {
            respond(api, cluster, RunQuery::of_reference(reference, Span::between(start, end))).await
        }
        given => respond(api, cluster, GetWorkspace(given.span()?)).await,
    }
}

/// Reading sends nothing to subscribers, or one that answers a report by asking for evidence would never stop.
pub async fn publish(api: LocalApi, Path(cluster): Cluster, Query(given): Query<Parameters>) -> HttpResult {
    answer(move || api.publish(&cluster, given.span()?)).await
}

pub async fn query(State(app): Shared, api: LocalApi, Path(cluster): Cluster, body: Body) -> HttpResult {
    let text = app.bodies.text(body).await?;
    answer(move || api.ask(&cluster, RunQuery(Request::parse(&text)?))).await
}

pub async fn verify(api: LocalApi, Path(cluster): Cluster, Query(ticket): Query<Span>, body: Body) -> HttpResult {
    let too_large = |_| ApiError::new(ErrorKind::TooLarge, ReadError::TooLarge);
    let body = axum::body::to_bytes(body, MAX_CONCLUSION_BYTES).await.map_err(too_large)?;
    let conclusion = Conclusion::text(&body).map_err(ApiError::invalid)?.into_owned();
    respond(api, cluster, Verify { conclusion, ticket }).await
}

pub async fn explain(api: LocalApi, Path(cluster): Cluster, Query(call): Query<Explain>) -> HttpResult {
    answer(move || {
        let explanations = api.ask(&cluster, call)?;
        Ok(json!({ "explanations": explanations, "text": sigtag_evidence::explain::text(&explanations) }))
    })
    .await
}

pub async fn incidents(api: LocalApi, Path(cluster): Cluster) -> HttpResult {
    answer(move || Ok(json!({ "incidents": api.ask(&cluster, GetIncidents)? }))).await
}

pub async fn recording(api: LocalApi, Path(cluster): Cluster, Query(span): Query<Span>) -> HttpResult {
    respond(api, cluster, GetRecording(span)).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableParameters {
    signal: Option<String>,
    instance: Option<String>,
    baseline: Option<Baseline>,
    after_signal: Option<String>,
    after_instance: Option<String>,
    from: Option<Millis>,
    to: Option<Millis>,
}

pub async fn table(
    api: LocalApi,
    Path((cluster, name)): Path<(String, String)>,
    Query(given): Query<TableParameters>,
) -> HttpResult {
    let TableParameters { signal, instance, baseline, after_signal, after_instance, from, to } = given;
    let [from, to] = [from, to].map(|bound| bound.map(Timestamp::from_millis));
    let filter = Filter { signal, instance, baseline, from, to, after: after_signal.zip(after_instance) };
    let table = Table::named(api.manifest(), &name).ok_or_else(|| ApiError::no_table(&name))?;
    answer(move || Ok(TablePage(api.table_page(&cluster, &table, filter)?))).await
}
