//! Joins the PostgreSQL server to the daemon: its address, the tokens and the certificate.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::http::StatusCode;
use sigtag_sql::User;
use tokio_rustls::TlsAcceptor;

use crate::access::{Access, Role};
use crate::service::{LocalApi, Service};
use crate::telemetry;

const DEFAULT_ADDRESS: &str = "127.0.0.1:7432";

/// Binds `--sql-listen`. Without one, a daemon whose HTTP port is left to chance leaves this one to chance too, and
/// one that finds the default taken picks another and says so: a second daemon on a machine must still start.
pub fn listen(
    access: &Access,
    chosen: Option<&str>,
    http: &str,
    allow_unauthenticated: bool,
) -> Result<Option<TcpListener>> {
    let any = || TcpListener::bind("127.0.0.1:0").context("cannot listen on loopback; try --sql-listen off");
    match chosen {
        Some("off") => Ok(None),
        Some(address) => access.listen("--sql-listen", address, allow_unauthenticated).map(Some),
        None if http.ends_with(":0") => any().map(Some),
        None => TcpListener::bind(DEFAULT_ADDRESS).map(Some).or_else(|_| {
            let other = any()?;
            let address = other.local_addr()?;
            tracing::warn!("another program has {DEFAULT_ADDRESS}, so SQL is at {address}; choose with --sql-listen");
            Ok(Some(other))
        }),
    }
}

/// A token's name is the user, and its secret the password.
pub struct Host(pub Arc<Service>);

impl sigtag_sql::postgres::Host for Host {
    fn tls(&self) -> Option<TlsAcceptor> {
        self.0.access.tls()
    }

    fn is_open(&self) -> bool {
        self.0.access.is_open()
    }

    fn password_of(&self, user: &str) -> Option<&str> {
        self.0.access.secret_of(user)
    }

    fn log_in(&self, password: Option<&str>) -> Result<Arc<dyn User>, String> {
        // Other replicas are asked over HTTP, with the same token.
        let authorization = password.and_then(|secret| format!("Bearer {secret}").try_into().ok());
        let caller = self.0.access.authenticate(authorization.as_ref()).ok_or("there is no such token")?;
        caller.require(Role::Read).map_err(|denied| denied.message)?;
        Ok(Arc::new(LocalApi { service: self.0.clone(), caller, authorization, is_forwarded: false }))
    }

    fn note_denied(&self, cause: &str) {
        telemetry::denied(StatusCode::UNAUTHORIZED, "the PostgreSQL protocol", cause);
    }

    fn note_failed_handshake(&self, peer: SocketAddr, error: &std::io::Error) {
        telemetry::handshake_failed(peer, error);
    }
}
