//! The one layer that every request passes: it keeps web pages out, finds the caller, and checks its role.

use std::sync::Arc;

use axum::extract::{FromRequestParts, MatchedPath, RawPathParams, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, header};
use sigtag_evidence::api::{ApiError, ErrorKind};

use super::app::{HttpError, unguarded};
use crate::access::{Access, Role};
use crate::address::is_loopback_name;
use crate::{remote, telemetry};

/// They need no credentials.
const OPEN_ROUTES: [&str; 2] = ["/healthz", "/readyz"];
const CLUSTER_ROUTES: &str = "/api/v1/clusters/{id}/";
const CALL_ROUTES: &str = "/api/v1/clusters/{id}/calls/";

/// A route that is not listed here is refused to everyone.
fn role_for(method: &Method, route: &str) -> Option<Role> {
    let is_get = [Method::GET, Method::HEAD].contains(method);
    Some(match route {
        "/api/v1/write" | "/v1/metrics" | "/v1/logs" | "/api/v1/ingest" | "/api/v1/alertmanager" => Role::Ingest,
        "/api/v1/silences" if is_get => Role::Read,
        "/api/v1/silences" | "/api/v1/silences/{id}" => Role::Silence,
        "/api/v1/clusters" | "/api/v1/cluster_ids" | "/api/v1/reports/stream" | "/api/v1/sql" => Role::Read,
        "/api/v1/clusters/{id}/query" | "/api/v1/clusters/{id}/verify" => Role::Read,
        "/api/v1/schemas/report" | "/api/v1/skill" | "/mcp" | "/metrics" => Role::Read,
        "/api/v1/clusters/{id}/evidence" if !is_get => Role::Ingest,
        _ if route.starts_with(CALL_ROUTES) => Role::Read,
        _ if is_get && route.starts_with(CLUSTER_ROUTES) => Role::Read,
        _ if is_get && super::pages::is_route(route) => Role::Read,
        _ => return None,
    })
}

#[derive(Clone)]
pub struct Guard {
    pub access: Arc<Access>,
    pub is_loopback: bool,
}

pub async fn check(State(guard): State<Guard>, request: Request) -> Result<Request, HttpError> {
    let (mut head, body) = request.into_parts();
    if let Err(error) = guard.admit(&mut head).await {
        let route = head.extensions.get::<MatchedPath>().map_or("an unknown path", MatchedPath::as_str);
        telemetry::denied(remote::status(error.kind), route, &error.message);
        return Err(error.into());
    }
    Ok(Request::from_parts(head, body))
}

impl Guard {
    async fn admit(&self, head: &mut Parts) -> Result<(), ApiError> {
        self.keep_pages_out(&head.headers)?;
        let Some(route) = head.extensions.get::<MatchedPath>().cloned() else {
            return Err(ApiError::not_found("no such path: try /api/v1/clusters, or the web page at /"));
        };
        if OPEN_ROUTES.contains(&route.as_str()) {
            return Ok(());
        }
        let role = role_for(&head.method, route.as_str()).ok_or_else(unguarded)?;
        let caller = self.access.authenticate(head.headers.get(header::AUTHORIZATION)).ok_or_else(|| {
            let advice = "send a token's secret as Bearer, or its name and secret as Basic";
            ApiError::new(ErrorKind::Unauthenticated, format!("the credentials are missing or wrong: {advice}"))
        })?;
        caller.require(role)?;
        if route.as_str().starts_with(CLUSTER_ROUTES) {
            let parameters = RawPathParams::from_request_parts(head, &()).await;
            for (name, value) in &parameters.map_err(|error| ApiError::invalid(error.body_text()))? {
                if name == "id" {
                    caller.require_cluster(value)?;
                }
            }
        }
        head.extensions.insert(caller);
        Ok(())
    }

    /// A page can make a browser post here, with any password that it remembers, and by DNS rebinding read loopback.
    fn keep_pages_out(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(header::HOST);
        let is_foreign = |host: &str| !host.parse::<Authority>().is_ok_and(|host| is_loopback_name(host.host()));
        let is_other_site = |origin: &str| origin.split_once("://").is_none_or(|(_, site)| Some(site) != host);
        let cause = if self.is_loopback && host.is_some_and(is_foreign) {
            "the Host header is not loopback: use localhost or 127.0.0.1"
        } else if text(header::ORIGIN).is_some_and(is_other_site) {
            "pages of other sites may not call sigtag: send no Origin header"
        } else {
            return Ok(());
        };
        Err(ApiError::new(ErrorKind::Forbidden, cause))
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use axum::{Router, middleware};

    use super::*;

    #[tokio::test]
    async fn a_route_that_names_no_role_is_refused_even_without_tokens() {
        let guard = Guard { access: Arc::new(Access::load(&[], None).unwrap()), is_loopback: true };
        let routes = Router::new().route("/metrics", get("listed")).route("/forgotten", get("not listed"));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(
            axum::serve(listener, routes.layer(middleware::map_request_with_state(guard, check))).into_future(),
        );
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        for (path, status) in [("/metrics", 200), ("/forgotten", 403)] {
            assert_eq!(client.get(format!("http://{address}{path}")).send().await.unwrap().status(), status);
        }
    }
}
