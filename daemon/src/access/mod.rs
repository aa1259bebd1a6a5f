//! Who may do what. Every interface gets a [`Caller`] from here, and shows only the clusters that it may see.

mod caller;
mod filter;
mod tls;

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::http::HeaderValue;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::blocking::ClientBuilder;
use serde::Deserialize;
use subtle::ConstantTimeEq;
use tokio_rustls::TlsAcceptor;
use wildmatch::WildMatch;

use self::caller::Token;
pub use self::caller::{Caller, Role};
pub use self::filter::ClusterFilter;
pub use self::tls::TlsFiles;
use crate::secret::Value;
use crate::usage::Usage;

/// Nothing slows guessing down, so a secret must be too long to guess.
const SHORTEST_SECRET: usize = 16;

/// One entry of `tokens:`, as docs/reference/access.md describes it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TokenSettings {
    name: String,
    secret: Value,
    roles: Vec<Role>,
    /// A key without a value must not mean every cluster.
    #[serde(default = "every_cluster")]
    clusters: Vec<String>,
}

fn every_cluster() -> Vec<String> {
    vec!["*".into()]
}

impl TokenSettings {
    fn load(&self) -> Result<Token> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte);
        ensure!(
            (1..=63).contains(&self.name.len()) && self.name.bytes().all(is_plain),
            "a name is 1 to 63 letters, digits and - _ . @"
        );
        ensure!(!self.roles.is_empty(), "give at least one of the roles ingest, read and silence");
        ensure!(!self.clusters.is_empty(), "`clusters` is empty: name some, or leave it out for all");
        let secret = self.secret.read_secret()?.trim().to_owned();
        ensure!(
            secret.len() >= SHORTEST_SECRET && secret.bytes().all(|byte| byte.is_ascii_graphic()),
            "a secret is {SHORTEST_SECRET} or more ASCII characters without spaces: make one with `openssl rand -hex 24`"
        );
        let is_limited = self.clusters.iter().all(|pattern| pattern != "*");
        let clusters = is_limited.then(|| self.clusters.iter().map(|pattern| WildMatch::new(pattern)).collect());
        Ok(Token { name: self.name.clone(), secret, roles: self.roles.clone(), clusters })
    }
}

pub struct Access {
    tokens: Vec<Arc<Token>>,
    certificate: Option<Arc<tls::ServerCertificate>>,
}

impl Access {
    /// Reads the secrets and the certificate. Whatever is wrong with them keeps the daemon from starting.
    pub fn load(settings: &[TokenSettings], tls: Option<&TlsFiles>) -> Result<Self> {
        let mut tokens: Vec<Arc<Token>> = Vec::new();
        for (index, settings) in settings.iter().enumerate() {
            let token = settings.load().with_context(|| format!("tokens: entry {}", index + 1))?;
            for other in &tokens {
                ensure!(other.name != token.name, "tokens: two are named {}", token.name);
                ensure!(other.secret != token.secret, "tokens: {} and {} share a secret", other.name, token.name);
            }
            tokens.push(Arc::new(token));
        }
        let certificate = tls.map(tls::ServerCertificate::load).transpose().context("tls")?.map(Arc::new);
        Ok(Self { tokens, certificate })
    }

    /// Whether no credentials are asked for.
    pub fn is_open(&self) -> bool {
        self.tokens.is_empty()
    }

    /// The caller behind an `Authorization` header: Bearer, or Basic with the token's name as the user.
    pub fn authenticate(&self, authorization: Option<&HeaderValue>) -> Option<Caller> {
        if self.is_open() {
            return Some(Caller(None));
        }
        let (scheme, value) = authorization?.to_str().ok()?.split_once(' ')?;
        if scheme.eq_ignore_ascii_case("bearer") {
            return self.holder_of(value.trim());
        } else if !scheme.eq_ignore_ascii_case("basic") {
            return None;
        }
        let pair = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
        let (user, password) = pair.split_once(':')?;
        self.holder_of(password).filter(|caller| caller.name() == user)
    }

    /// For a protocol in which the client proves that it has the secret without sending it.
    pub fn secret_of(&self, name: &str) -> Option<&str> {
        self.tokens.iter().find(|token| token.name == name).map(|token| token.secret.as_str())
    }

    fn holder_of(&self, secret: &str) -> Option<Caller> {
        let token = self.tokens.iter().find(|token| token.secret.as_bytes().ct_eq(secret.as_bytes()).into())?;
        Some(Caller(Some(token.clone())))
    }

    /// Where there is one, a listener must refuse plain connections.
    pub fn tls(&self) -> Option<TlsAcceptor> {
        self.certificate.clone().map(tls::acceptor)
    }

    pub fn scheme(&self) -> &'static str {
        if self.certificate.is_some() { "https" } else { "http" }
    }

    /// Makes a client trust the other replicas, and no one else.
    pub fn replica_client(&self, builder: ClientBuilder) -> ClientBuilder {
        match self.certificate.clone() {
            Some(certificate) => builder.use_preconfigured_tls(tls::trusting_only(certificate)).https_only(true),
            None => builder,
        }
    }

    /// Binds `address`, which `flag` gave, unless that would let strangers in by accident.
    pub fn listen(&self, flag: &str, address: &str, allow_unauthenticated: bool) -> Result<TcpListener> {
        let unreadable =
            |error| Usage(format!("{flag} {address}: {error}; write a host and a port, like 127.0.0.1:7411"));
        let resolved: Vec<SocketAddr> = address.to_socket_addrs().map_err(unreadable)?.collect();
        let is_loopback = resolved.iter().all(|address| address.ip().is_loopback());
        ensure!(
            is_loopback || !self.is_open() || allow_unauthenticated,
            Usage(format!(
                "{flag} {address} is not loopback, and there are no credentials to ask for. Configure `tokens:` \
                 (docs/reference/access.md) or, if the network keeps others out, add --allow-unauthenticated"
            ))
        );
        if !is_loopback && !self.is_open() && self.certificate.is_none() {
            tracing::warn!("{flag} {address} has no `tls:`, so whoever sees its traffic can read it, secrets included");
        }
        TcpListener::bind(&resolved[..])
            .with_context(|| format!("cannot listen on {address}; choose another with {flag}"))
    }
}
