//! What agents call: the skill pack, the check of a conclusion, and the same over MCP.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Query, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use sigtag_tagger::skill::{DEFAULT_NAME, Pack, Routes};
use sigtag_tagger::verify::{Conclusion, MAX_CONCLUSION_BYTES, ReadError, Verdict, Verifier};

use super::{Refusal, Shared};
use crate::access::Caller;
use crate::fleet::Credentials;
use crate::mcp;

pub(super) async fn skill(State(app): Shared) -> Json<Pack> {
    Json(Routes::new(&app.manifest, &app.settings).pack(DEFAULT_NAME))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Ticket {
    #[serde(alias = "from")]
    start: Option<String>,
    #[serde(alias = "to")]
    end: Option<String>,
}

pub(super) async fn verify(
    State(app): Shared,
    caller: Caller,
    Path(cluster): Path<String>,
    Query(ticket): Query<Ticket>,
    body: Body,
) -> Result<Json<Verdict>, Refusal> {
    let ticket = match (app.time("start", ticket.start.as_deref())?, app.time("end", ticket.end.as_deref())?) {
        (None, None) => None,
        (Some(start), Some(end)) if start < end => Some((start, end)),
        _ => return Err(Refusal::bad_request("give both a start and a later end, or neither")),
    };
    let too_large = |_| Refusal(StatusCode::PAYLOAD_TOO_LARGE, ReadError::TooLarge.to_string());
    let body = axum::body::to_bytes(body, MAX_CONCLUSION_BYTES).await.map_err(too_large)?;
    app.read(move |app| {
        let conclusion = Conclusion::decode(&body).map_err(Refusal::bad_request)?;
        let verifier = Verifier::new(&app.manifest, &app.settings);
        app.check_known(&caller, &cluster)?;
        app.ask(&caller, &cluster, |data| verifier.verify_live(&conclusion, data, &cluster, ticket)).map(Json)
    })
    .await
}

pub(super) async fn mcp(State(routes): State<Router>, credentials: Credentials, request: Request) -> Response {
    let server = mcp::Server(mcp::Api::Routes(routes, credentials));
    // Our guard has checked the host and the origin. rmcp's own list would refuse every name but loopback.
    let config = StreamableHttpServerConfig::default().disable_allowed_hosts();
    let config = config.with_legacy_session_mode(false).with_json_response(true);
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
    service.handle(request).await.into_response()
}
