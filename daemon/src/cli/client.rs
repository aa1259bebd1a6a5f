//! Talks to a running daemon over HTTP.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::{Method, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::config::Usage;
use crate::http::{DEFAULT_ADDRESS, is_loopback_name};

#[derive(clap::Args)]
pub struct Server {
    /// The daemon's address
    #[arg(long, env = "SIGTAG_URL", default_value = DEFAULT_ADDRESS, value_parser = url, global = true, hide_env_values = true)]
    url: Url,
}

pub fn url(text: &str) -> Result<Url, String> {
    let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") });
    url.ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()))
        .ok_or(format!("write it like http://{DEFAULT_ADDRESS}"))
}

impl Server {
    pub fn client(&self) -> Result<Client> {
        Client::new(self.url.clone())
    }
}

pub struct Client {
    url: Url,
    http: reqwest::blocking::Client,
}

impl Client {
    pub fn new(url: Url) -> Result<Self> {
        // The daemon bounds its queries, and says something on a stream every 15 seconds.
        let mut builder = reqwest::blocking::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(600));
        builder = builder.tls_built_in_root_certs(url.scheme() == "https");
        if url.host_str().is_some_and(is_loopback_name) {
            builder = builder.no_proxy();
        }
        Ok(Self { url, http: builder.build()? })
    }

    /// A request for `/api/v1/` followed by `path`, whose parts may hold any character.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("HTTP addresses have paths").pop_if_empty().extend(["api", "v1"]).extend(path);
        self.http.request(method, url)
    }

    /// The answer if it is a success, or else the daemon's reason.
    pub fn send(&self, request: RequestBuilder) -> Result<Response> {
        let place = self.url.origin().ascii_serialization();
        let Ok(response) = request.send().inspect_err(|error| tracing::debug!(?error)) else {
            bail!("no answer from {place}: start `sigtag run`, or give its address with --url");
        };
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.text().unwrap_or_default();
        match serde_json::from_str::<Value>(&body).unwrap_or_default()["error"].as_str() {
            Some(cause) => bail!("{cause}"),
            None => bail!("{place} answered {status}; check --url: {body:.200}"),
        }
    }

    pub fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.send(request)?.json().context("the answer is not sigtag's; check --url")
    }

    /// `named`, or else the daemon's only cluster.
    pub fn cluster(&self, named: Option<String>) -> Result<String> {
        if let Some(cluster) = named {
            return Ok(cluster);
        }
        let answer: Value = self.json(self.request(Method::GET, &["clusters"]))?;
        let clusters = answer["clusters"].as_array().into_iter().flatten();
        only_cluster(clusters.filter_map(|cluster| cluster["id"].as_str().map(String::from)).collect())
    }
}

pub fn only_cluster(mut ids: Vec<String>) -> Result<String> {
    match ids.len() {
        0 => bail!("there is no cluster yet: docs/sending.md says how to send data"),
        1 => Ok(ids.remove(0)),
        count => bail!(Usage(format!(
            "choose one of the {count} clusters with --cluster: {}",
            ids[..count.min(10)].join(", ")
        ))),
    }
}
