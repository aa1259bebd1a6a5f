//! HTTP requests to one server. No secret leaves this module except in a request to that server.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Url, redirect};
use serde::de::DeserializeOwned;
use sigtag_formats::redact::Vocabulary;
use sigtag_proto::MINUTE;

use crate::client;
use crate::config::pull::{Server, span_or};
use crate::secret::Value;

/// Longer queries go in a body, as servers and proxies limit the length of a URL.
const LONGEST_GET: usize = 2000;
const ERROR_BYTES: u64 = 4096;

/// Why a request gave no answer to use.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{detail}")]
pub struct RequestError {
    pub retry: RetryClass,
    pub code: Option<u16>,
    /// Redacted.
    pub detail: String,
    pub retry_after: Option<Duration>,
}

/// Whether, and how, to try again. The gravest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RetryClass {
    /// No other request would fare better just now.
    Server,
    /// The server failed or ran out of time. A smaller request, or a later one, may succeed.
    Load,
    /// The server refuses this request, or its answer is too large.
    Request,
}

impl RequestError {
    pub fn new(retry: RetryClass, detail: impl std::fmt::Display) -> Self {
        Self { retry, code: None, detail: detail.to_string(), retry_after: None }
    }
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::blocking::Client,
    /// Without its user and password.
    base: Url,
    basic: Option<(String, Value)>,
    token: Option<Value>,
    headers: Vec<(HeaderName, Value)>,
    answer_bytes: usize,
}

impl Client {
    pub fn new(server: &Server, answer_bytes: usize) -> Result<Self> {
        let base = Url::parse(&server.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut base = base.context("the URL must begin with http:// or https://, like http://127.0.0.1:9090")?;
        for (key, secret) in [("password", &server.password), ("token", &server.token)] {
            let is_inline = secret.as_ref().is_some_and(Value::is_inline);
            ensure!(!is_inline, "{key}: keep it out of this file, with {{file: PATH}} or {{env: NAME}}");
        }
        let decoded = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let username = server.username.clone().or(Some(decoded(base.username())).filter(|name| !name.is_empty()));
        let password = server.password.clone().or(base.password().map(|text| Value::Text(decoded(text))));
        let basic = match (username, password) {
            (None, Some(_)) => bail!("a password needs a username"),
            (username, password) => username.map(|name| (name, password.unwrap_or(Value::Text(String::new())))),
        };
        ensure!(basic.is_none() || server.token.is_none(), "give a token or a username, not both");
        base.set_username("").and(base.set_password(None)).map_err(|()| anyhow!("the URL has no host"))?;
        let header = |(name, value): (&String, &Value)| {
            Ok((name.parse().map_err(|_| anyhow!("headers: a name is not a valid header name"))?, value.clone()))
        };
        let headers = server.headers.iter().map(header).collect::<Result<_>>()?;
        let client =
            Self { http: connect(server, &base)?, base, basic, token: server.token.clone(), headers, answer_bytes };
        client.credentials()?;
        Ok(client)
    }

    /// The server's host and port.
    pub fn address(&self) -> String {
        let port = self.base.port_or_known_default().unwrap_or_default();
        format!("{}:{port}", self.base.host_str().unwrap_or_default())
    }

    /// The URL without what may be secret.
    pub fn shown(&self) -> String {
        format!("{}{}", self.base.origin().ascii_serialization(), self.base.path().trim_end_matches('/'))
    }

    /// Tells this source from another tenant of the same server.
    pub fn key(&self) -> String {
        let written =
            self.headers.iter().filter(|(_, value)| value.is_inline()).filter_map(|(_, value)| value.read().ok());
        let tenant: String = written.chain(self.base.query().map(String::from)).collect();
        format!("{} {:08x}", self.shown(), crc32fast::hash(tenant.as_bytes()))
    }

    pub fn get(&self, path: &str, parameters: &[(&str, &str)]) -> Result<Vec<u8>, RequestError> {
        if parameters.iter().map(|(_, value)| value.len()).sum::<usize>() > LONGEST_GET {
            return self.send(self.http.post(self.url(path)).form(parameters));
        }
        self.send(self.http.get(self.url(path)).query(parameters))
    }

    pub fn get_json<T: DeserializeOwned>(&self, path: &str, parameters: &[(&str, &str)]) -> Result<T, RequestError> {
        serde_json::from_slice(&self.get(path, parameters)?).map_err(|error| self.unreadable(error))
    }

    pub fn post(&self, path: &str, body: &serde_json::Value) -> Result<Vec<u8>, RequestError> {
        self.send(self.http.post(self.url(path)).json(body))
    }

    /// The error for an answer that is not of the expected form.
    pub fn unreadable(&self, cause: impl std::fmt::Display) -> RequestError {
        let cause = self.quote(&cause.to_string());
        RequestError::new(RetryClass::Server, format_args!("the answer of {} cannot be read: {cause}", self.address()))
    }

    /// A server's own words, which may repeat what we sent it, made safe to show.
    pub fn quote(&self, text: &str) -> String {
        let secrets = self.credentials().map(|(_, secrets)| secrets).unwrap_or_default();
        let secrets = secrets.iter().filter(|secret| !secret.is_empty());
        Vocabulary::general().note(&secrets.fold(text.trim().to_owned(), |text, secret| text.replace(secret, "?")))
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        url
    }

    /// The headers to send, and the texts in them that no message may show.
    fn credentials(&self) -> Result<(HeaderMap, Vec<String>)> {
        let (mut headers, mut secrets) = (HeaderMap::new(), Vec::new());
        let mut add = |name: &HeaderName, text: &str| {
            let mut value =
                HeaderValue::from_str(text).map_err(|_| anyhow!("the value for {name} has a control character"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
            anyhow::Ok(())
        };
        if let Some((username, password)) = &self.basic {
            let password = password.read().context("password")?;
            let encoded = base64::engine::general_purpose::STANDARD.encode(format!("{username}:{password}"));
            add(&AUTHORIZATION, &format!("Basic {encoded}"))?;
            secrets.extend([encoded, password]);
        }
        if let Some(token) = &self.token {
            let token = token.read().context("token")?;
            add(&AUTHORIZATION, &format!("Bearer {token}"))?;
            secrets.push(token);
        }
        for (name, value) in &self.headers {
            let text = value.read().with_context(|| format!("header {name}"))?;
            add(name, &text)?;
            // A tenant called `1` is no secret, and hiding it would garble every message.
            if text.len() >= 8 || !value.is_inline() {
                secrets.push(text);
            }
        }
        secrets.extend(self.base.query_pairs().map(|(_, value)| value.into_owned()).filter(|value| value.len() >= 8));
        Ok((headers, secrets))
    }

    fn send(&self, request: RequestBuilder) -> Result<Vec<u8>, RequestError> {
        let (headers, _) =
            self.credentials().map_err(|error| RequestError::new(RetryClass::Server, format_args!("{error:#}")))?;
        let response = request.headers(headers).send().map_err(|error| {
            let retry = if error.is_timeout() && !error.is_connect() { RetryClass::Load } else { RetryClass::Server };
            self.no_answer(retry, &error.without_url())
        })?;
        if !response.status().is_success() {
            return Err(self.error_status(response));
        }
        let (mut body, limit) = (Vec::new(), self.answer_bytes);
        let read = response.take(limit as u64 + 1).read_to_end(&mut body);
        if read.map_err(|error| self.no_answer(RetryClass::Load, &error))? > limit {
            let detail = format!("the answer is past the limit body_bytes of {limit} bytes");
            return Err(RequestError::new(RetryClass::Request, detail));
        }
        Ok(body)
    }

    fn no_answer(&self, retry: RetryClass, error: &(dyn std::error::Error + 'static)) -> RequestError {
        let root = client::root_cause(error);
        let hint = if client::is_about_certificate(&root) { "; ca_file names a private CA" } else { "" };
        RequestError::new(retry, format_args!("no answer from {}: {}{hint}", self.address(), self.quote(&root)))
    }

    fn error_status(&self, response: Response) -> RequestError {
        let status = response.status();
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let mut body = Vec::new();
        response.take(ERROR_BYTES).read_to_end(&mut body).ok();
        let json = serde_json::from_slice::<serde_json::Value>(&body).unwrap_or_default();
        let text = String::from_utf8_lossy(&body);
        let said = || self.quote(json["error"].as_str().or(json["message"].as_str()).unwrap_or(&text));
        let (retry, cause) = match status.as_u16() {
            300..=399 => (RetryClass::Server, "it redirects to another server, which sigtag does not follow".into()),
            401 | 403 | 407 => (RetryClass::Server, "check the credentials".into()),
            404 => (RetryClass::Server, "check the path of the URL".into()),
            429 => (RetryClass::Server, said()),
            500.. => (if seconds.is_some() { RetryClass::Server } else { RetryClass::Load }, said()),
            _ => (RetryClass::Request, said()),
        };
        let detail = format!("{} answered {status}: {cause}", self.address());
        RequestError { retry, code: Some(status.as_u16()), detail, retry_after: seconds.map(Duration::from_secs) }
    }
}

fn connect(server: &Server, base: &Url) -> Result<reqwest::blocking::Client> {
    let timeout = span_or("timeout", server.timeout.as_deref(), MINUTE)?;
    ensure!(timeout > 0, "timeout: it must be above 0");
    // Another server must get neither our headers nor the say over what we take for this one's data.
    let origin = base.origin();
    let redirects = redirect::Policy::custom(move |next| {
        if next.url().origin() == origin && next.previous().len() < 5 { next.follow() } else { next.stop() }
    });
    client::builder(base, server.ca_file.as_deref())
        .context("ca_file")?
        .user_agent(concat!("sigtag/", env!("CARGO_PKG_VERSION")))
        .redirect(redirects)
        .referer(false)
        .timeout(Duration::from_millis(timeout as u64))
        .build()
        .context("cannot set up an HTTP client")
}
