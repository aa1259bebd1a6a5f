//! The HTTP interface as a tool reaches it: inside the daemon, or across the network from `sigtag mcp`.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{Method, Request, header};
use reqwest::Url;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sigtag_tagger::skill::Pack;
use tower_service::Service;

use crate::client::Client;
use crate::fleet::Credentials;

#[derive(Clone)]
pub enum Api {
    /// The daemon's own routes, behind their guard.
    Routes(Router, Credentials),
    Remote(Arc<Client>),
}

/// A request below `/api/v1/`. With a body it is a POST.
#[derive(Default)]
pub(super) struct Ask<'a> {
    pub path: &'a [&'a str],
    pub query: &'a [(&'a str, Option<String>)],
    pub body: Option<String>,
}

impl Api {
    /// The answer's body, or the reason for its refusal.
    pub(super) async fn bytes(&self, ask: Ask<'_>) -> Result<Bytes, String> {
        let method = if ask.body.is_some() { Method::POST } else { Method::GET };
        let query: Vec<_> = ask.query.iter().filter_map(|(name, value)| Some((*name, value.as_ref()?))).collect();
        let body = ask.body.unwrap_or_default();
        match self {
            Self::Remote(client) => {
                let (request, client) = (client.request(method, ask.path).query(&query).body(body), client.clone());
                let answer = tokio::task::spawn_blocking(move || anyhow::Ok(client.send(request)?.bytes()?)).await;
                answer.map_err(text)?.map_err(text)
            }
            Self::Routes(routes, credentials) => {
                let mut url = Url::parse("http://localhost/api/v1").expect("a valid address");
                url.path_segments_mut().expect("HTTP addresses have paths").extend(ask.path);
                url.query_pairs_mut().extend_pairs(query);
                let mut request = Request::builder().method(method).uri(url.as_str());
                if let Some(authorization) = &credentials.0 {
                    request = request.header(header::AUTHORIZATION, authorization);
                }
                let request = request.body(Body::from(body)).map_err(text)?;
                let Ok(response) = routes.clone().call(request).await;
                let status = response.status();
                let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.map_err(text)?;
                if status.is_success() {
                    return Ok(body);
                }
                let refusal = serde_json::from_slice::<Value>(&body).unwrap_or_default();
                Err(refusal["error"]
                    .as_str()
                    .map_or_else(|| format!("{status}: {}", String::from_utf8_lossy(&body)), text))
            }
        }
    }

    pub(super) async fn json<T: DeserializeOwned>(&self, ask: Ask<'_>) -> Result<T, String> {
        serde_json::from_slice(&self.bytes(ask).await?).map_err(|error| format!("the answer is not sigtag's: {error}"))
    }

    pub(super) async fn pack(&self) -> Result<Pack, String> {
        self.json(Ask { path: &["skill"], ..Ask::default() }).await
    }

    pub(super) async fn fleet(&self) -> Result<Value, String> {
        self.json(Ask { path: &["clusters"], ..Ask::default() }).await
    }

    /// Asks the path `what` of a cluster.
    pub(super) async fn about(
        &self,
        cluster: Option<String>,
        what: &str,
        query: &[(&str, Option<String>)],
        body: Option<String>,
    ) -> Result<Value, String> {
        self.json(Ask { path: &["clusters", &self.cluster(cluster).await?, what], query, body }).await
    }

    /// `named`, or else the only cluster that the caller sees.
    async fn cluster(&self, named: Option<String>) -> Result<String, String> {
        if let Some(cluster) = named.filter(|cluster| !cluster.is_empty()) {
            return Ok(cluster);
        }
        let fleet = self.fleet().await?;
        let ids: Vec<_> =
            fleet["clusters"].as_array().into_iter().flatten().filter_map(|own| own["id"].as_str()).collect();
        match ids[..] {
            [] => Err("there is no cluster yet: no data has arrived".into()),
            [only] => Ok(only.into()),
            _ => Err(format!(
                "give `cluster`, such as one of {}; `fleet` lists all",
                ids[..ids.len().min(10)].join(", ")
            )),
        }
    }
}

fn text(cause: impl ToString) -> String {
    cause.to_string()
}
