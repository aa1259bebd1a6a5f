//! Serves the `Api`'s calls to its remote form, which the command line and the other replicas use.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use sigtag_evidence::api::calls::{
    Explain, GetIncidents, GetRecording, GetReport, GetTablePage, GetWindow, GetWorkspace, RunQuery, Verify,
};
use sigtag_evidence::api::{Api, ApiError, Call, Payload};
use tokio::sync::Semaphore;

use super::app::{App, HttpResult, Shared};
use crate::service::{LocalApi, blocking};

/// Room for the longest conclusion or query, with every character escaped.
const CALL_BYTES: usize = 8 << 20;

/// Held while a large answer is made and encoded.
static LARGE_ANSWER: Semaphore = Semaphore::const_new(1);

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .merge(route::<GetReport>())
        .merge(route::<GetWindow>())
        .merge(route::<GetWorkspace>())
        .merge(route::<RunQuery>())
        .merge(route::<Explain>())
        .merge(route::<Verify>())
        .merge(route::<GetIncidents>())
        .merge(route::<GetRecording>())
        .merge(route::<GetTablePage>())
}

pub fn route<C: Call>() -> Router<Arc<App>> {
    Router::new().route(&format!("/api/v1/clusters/{{id}}/calls/{}", C::NAME), post(serve::<C>))
}

async fn serve<C: Call>(State(app): Shared, api: LocalApi, Path(cluster): Path<String>, body: Body) -> HttpResult {
    let body = app.bodies.read(body, CALL_BYTES, "the limit for this path").await?;
    let misread = |error| ApiError::invalid(format!("this version of sigtag cannot read the call: {error}"));
    respond(api, cluster, serde_json::from_slice::<C>(body.as_ref()).map_err(misread)?).await
}

/// The call's answer as the body of a response.
pub async fn respond<C: Call>(api: LocalApi, cluster: String, call: C) -> HttpResult {
    // Only the owner takes the turn, or two replicas that ask each other would each wait for the other's.
    let takes_turn = C::IS_LARGE && api.fleet().owns(&cluster);
    let turn = if takes_turn { LARGE_ANSWER.acquire().await.ok() } else { None };
    let encode = move || {
        let _turn = turn;
        encoded(&api.ask(&cluster, call)?)
    };
    Ok(blocking(encode).await?)
}

/// What `ask` gives as the body of a response. It may block.
pub async fn answer<T: Payload>(ask: impl FnOnce() -> Result<T, ApiError> + Send + 'static) -> HttpResult {
    Ok(blocking(move || encoded(&ask()?)).await?)
}

fn encoded<T: Payload>(answer: &T) -> Result<Response, ApiError> {
    Ok(([(header::CONTENT_TYPE, T::MEDIA_TYPE)], answer.encode().map_err(ApiError::internal)?).into_response())
}
