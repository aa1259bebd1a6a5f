//! SQL over the PostgreSQL protocol, for psql, Grafana and drivers. Every query goes through [`Sql`], as from HTTP.
//!
//! pgwire supplies the messages and SCRAM's arithmetic. The loop is ours, because the library's takes messages of a
//! gigabyte, does not see a client leave during a query, and goes on without TLS when a client asks it to.

mod commands;
mod login;
mod session;
mod values;
mod wire;

use std::collections::HashMap;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use datafusion_postgres::pgwire::error::ErrorInfo;
use datafusion_postgres::pgwire::messages::PgWireBackendMessage;
use tokio::net::TcpStream;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, watch};

use self::session::Session;
use crate::access::Access;
use crate::config::sql::Limits;
use crate::sql::{self, Sql};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7432";

/// Connections that have not logged in have places of their own, so that a cancel gets through to a full server.
const ARRIVING: usize = 64;
const LOGIN_WITHIN: Duration = Duration::from_secs(10);

/// Binds `--sql-listen`. Without one, a daemon whose HTTP port is left to chance leaves this one to chance too, and
/// one that finds the default taken picks another and says so: a second daemon on a machine must still start.
pub fn listen(
    access: &Access,
    chosen: Option<&str>,
    http: &str,
    allow_unauthenticated: bool,
) -> Result<Option<TcpListener>> {
    let any = || TcpListener::bind("127.0.0.1:0").context("cannot listen on loopback; try --sql-listen off");
    Ok(Some(match chosen {
        Some("off") => return Ok(None),
        Some(address) => access.listen("--sql-listen", address, allow_unauthenticated)?,
        None if http.ends_with(":0") => any()?,
        None => TcpListener::bind(DEFAULT_ADDRESS).or_else(|_| {
            let other = any()?;
            let address = other.local_addr()?;
            tracing::warn!("another program has {DEFAULT_ADDRESS}, so SQL is at {address}; choose with --sql-listen");
            anyhow::Ok(other)
        })?,
    }))
}

pub struct Server {
    access: Arc<Access>,
    sql: Arc<Sql>,
    max_connections: usize,
    /// What stops each session's query, by the process id and the secret that its client was given.
    sessions: Mutex<HashMap<(i32, i32), Arc<Notify>>>,
}

impl Server {
    pub fn new(access: Arc<Access>, sql: Arc<Sql>, limits: &Limits) -> Self {
        Self { access, sql, max_connections: limits.max_connections.into(), sessions: Mutex::default() }
    }

    /// Returns once `stopping` is set. Queries change nothing, so their connections are simply closed.
    pub fn serve(self, listener: TcpListener, mut stopping: watch::Receiver<bool>) -> Result<()> {
        let (server, arriving) = (Arc::new(self), Arc::new(Semaphore::new(ARRIVING)));
        listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let mut listener = tokio::net::TcpListener::from_std(listener)?;
            loop {
                let next = async {
                    // axum's `accept` waits and tries again when the process is out of descriptors.
                    (arriving.clone().acquire_owned().await, axum::serve::Listener::accept(&mut listener).await)
                };
                tokio::select! {
                    (place, (stream, peer)) = next => drop(tokio::spawn(server.clone().attend(stream, peer, place?))),
                    _ = stopping.wait_for(|&stopping| stopping) => return Ok(()),
                }
            }
        })
    }

    async fn attend(self: Arc<Self>, stream: TcpStream, peer: SocketAddr, place: OwnedSemaphorePermit) {
        stream.set_nodelay(true).ok();
        let admitted = tokio::time::timeout(LOGIN_WITHIN, login::admit(&self, stream, peer)).await;
        drop(place);
        if let Ok(Some((wire, login))) = admitted {
            Session::new(&self.sql, wire, login).run().await;
        }
    }

    fn sessions(&self) -> MutexGuard<'_, HashMap<(i32, i32), Arc<Notify>>> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An error for the client, with PostgreSQL's code for its kind.
#[derive(Debug)]
struct Refusal {
    code: &'static str,
    message: String,
    /// The connection ends with it.
    is_fatal: bool,
}

impl Refusal {
    fn new(code: &'static str, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), is_fatal: false }
    }

    fn fatal(code: &'static str, message: impl ToString) -> Self {
        Self { is_fatal: true, ..Self::new(code, message) }
    }

    fn violation(cause: impl std::fmt::Display) -> Self {
        Self::fatal("08P01", format!("{cause}: this port speaks version 3 of the PostgreSQL protocol"))
    }

    fn message(&self) -> PgWireBackendMessage {
        let severity = if self.is_fatal { "FATAL" } else { "ERROR" };
        // An error may quote the query, and the protocol bounds its length and ends it at a zero.
        let text = self.message.chars().filter(|&letter| letter != '\0').take(4000).collect();
        PgWireBackendMessage::ErrorResponse(ErrorInfo::new(severity.into(), self.code.into(), text).into())
    }
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        Self::fatal("08006", error)
    }
}

impl From<sql::Error> for Refusal {
    fn from(error: sql::Error) -> Self {
        use sql::Error::*;
        let code = match error {
            NotReadOnly => "25006",
            Syntax(_) | NotSingle => "42601",
            Invalid(_) => "42000",
            TooComplex => "54001",
            HugeValues | LongSeries | TooManyRows(_) => "54000",
            Timeout(_) => "57014",
            Memory => "53200",
            Busy(_) => "53000",
            Unavailable(_) => "58000",
            Failed => "XX000",
        };
        Self::new(code, error)
    }
}
