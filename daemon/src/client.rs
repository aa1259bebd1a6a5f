//! Talks to a running daemon over HTTP.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Certificate, Method, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::address::{DEFAULT_ADDRESS, is_loopback_name};
use crate::secret;
use crate::usage::Usage;

#[derive(clap::Args)]
pub struct Server {
    /// The daemon's address
    #[arg(long, env = "SIGTAG_URL", default_value = DEFAULT_ADDRESS, value_parser = url, global = true, hide_env_values = true)]
    url: Url,
    #[command(flatten)]
    login: Login,
}

/// A secret has no flag of its own, because other users can read a command line.
#[derive(clap::Args)]
pub struct Login {
    /// A file that holds a token's secret [default: the variable SIGTAG_TOKEN holds the secret]
    #[arg(long, env = "SIGTAG_TOKEN_FILE", value_name = "FILE", global = true)]
    token_file: Option<PathBuf>,
    /// Trust these PEM certificates for an https address, in place of the system's
    #[arg(long, env = "SIGTAG_CA_FILE", value_name = "FILE", global = true)]
    ca_file: Option<PathBuf>,
}

impl Login {
    fn headers(&self) -> Result<HeaderMap> {
        let secret = match self.token_file.clone() {
            Some(file) => secret::Value::File { file }.read()?,
            None => std::env::var("SIGTAG_TOKEN").unwrap_or_default(),
        };
        let mut headers = HeaderMap::new();
        if !secret.trim().is_empty() {
            let header = HeaderValue::try_from(format!("Bearer {}", secret.trim()));
            let mut header = header.map_err(|_| anyhow!("a token's secret is one line of ASCII"))?;
            header.set_sensitive(true);
            headers.insert(AUTHORIZATION, header);
        }
        Ok(headers)
    }

    fn authorities(&self) -> Result<Vec<Certificate>> {
        let Some(path) = &self.ca_file else { return Ok(Vec::new()) };
        let pem = std::fs::read(path).with_context(|| format!("cannot read --ca-file {}", path.display()))?;
        let found = Certificate::from_pem_bundle(&pem).unwrap_or_default();
        ensure!(!found.is_empty(), "--ca-file {} holds no PEM certificate", path.display());
        Ok(found)
    }
}

pub fn url(text: &str) -> Result<Url, String> {
    let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") });
    url.ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()))
        .ok_or(format!("write it like http://{DEFAULT_ADDRESS}"))
}

impl Server {
    pub fn client(&self) -> Result<Client> {
        Client::new(self.url.clone(), &self.login)
    }
}

/// The daemon's reason for an answer that is no success.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub struct Refused(pub StatusCode, pub String);

pub struct Client {
    url: Url,
    http: reqwest::blocking::Client,
}

impl Client {
    pub fn new(url: Url, login: &Login) -> Result<Self> {
        // The daemon bounds its queries, and says something on a stream every 15 seconds.
        let mut builder = reqwest::blocking::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(600));
        builder = builder.tls_built_in_root_certs(url.scheme() == "https" && login.ca_file.is_none());
        // Who names an authority expects TLS, and a forgotten scheme must not send the secret in the clear.
        ensure!(
            url.scheme() == "https" || login.ca_file.is_none(),
            Usage("--ca-file needs a --url that begins with https://".into())
        );
        builder = login.authorities()?.into_iter().fold(builder, |builder, root| builder.add_root_certificate(root));
        builder = builder.default_headers(login.headers()?);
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
        let response = request.send().map_err(|error| {
            let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
            let advice = if cause.contains("certificate") {
                "give the authority that signed its certificate with --ca-file"
            } else {
                "start `sigtag run`, or give its address with --url, with https:// if it has `tls:`"
            };
            anyhow!("no answer from {place}: {advice} ({cause})")
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        ensure!(
            status != StatusCode::UNAUTHORIZED,
            "{place} did not get a secret that it knows: set SIGTAG_TOKEN, or give --token-file"
        );
        let body = response.text().unwrap_or_default();
        match serde_json::from_str::<Value>(&body).unwrap_or_default()["error"].as_str() {
            Some(cause) => bail!(Refused(status, cause.into())),
            None => bail!("{place} answered {status}; check --url: {body:.200}"),
        }
    }

    pub fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.send(request)?.json().context("the answer is not sigtag's; check --url")
    }

    /// `named`, or else the daemon's only cluster.
    pub fn cluster(&self, named: Option<String>) -> Result<String> {
        named.map_or_else(|| only_cluster(self.clusters()?), Ok)
    }

    pub fn clusters(&self) -> Result<Vec<String>> {
        let answer: Value = self.json(self.request(Method::GET, &["clusters"]))?;
        let clusters = answer["clusters"].as_array().into_iter().flatten();
        Ok(clusters.filter_map(|cluster| cluster["id"].as_str().map(String::from)).collect())
    }
}

pub fn only_cluster(mut ids: Vec<String>) -> Result<String> {
    match ids.len() {
        0 => bail!("there is no cluster yet: docs/input.md says how to send data"),
        1 => Ok(ids.remove(0)),
        count => bail!(Usage(format!(
            "choose one of the {count} clusters with --cluster: {}",
            ids[..count.min(10)].join(", ")
        ))),
    }
}
