//! SQL over the PostgreSQL protocol, for psql, Grafana and drivers. Every query goes through [`Sql`], as from HTTP.
//!
//! pgwire supplies the messages and SCRAM's arithmetic. The loop is ours, because the library's takes messages of a
//! gigabyte, does not see a client leave during a query, and goes on without TLS when a client asks it to.

mod commands;
mod error;
mod host;
mod login;
mod session;
mod sessions;
mod values;
mod wire;

use std::collections::VecDeque;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use tokio::net::TcpStream;
use tokio::sync::{oneshot, watch};

pub use self::host::Host;
use self::session::Session;
use self::sessions::Sessions;
use crate::Sql;

/// Connections that have not logged in have places of their own, so that a cancel gets through to a full server. They
/// have this many more than the sessions, and past that the oldest is closed.
const MORE_LOGGING_IN: usize = 64;
const LOGIN_WITHIN: Duration = Duration::from_secs(10);

pub struct Server {
    host: Box<dyn Host>,
    sql: Arc<Sql>,
    sessions: Mutex<Sessions>,
}

impl Server {
    pub fn new(host: impl Host + 'static, sql: Arc<Sql>) -> Self {
        Self { host: Box::new(host), sql, sessions: Mutex::default() }
    }

    /// Returns once `stopping` is set. Queries change nothing, so their connections are simply closed.
    pub fn serve(self, listener: TcpListener, mut stopping: watch::Receiver<bool>) -> Result<()> {
        let most_arriving = usize::from(self.sql.limits.max_connections) + MORE_LOGGING_IN;
        let (server, mut arriving) = (Arc::new(self), VecDeque::<oneshot::Sender<()>>::new());
        listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener)?;
            loop {
                let (stream, peer) = tokio::select! {
                    connection = accept(&listener) => connection,
                    _ = stopping.wait_for(|&stopping| stopping) => return Ok(()),
                };
                arriving.retain(|place| !place.is_closed());
                if arriving.len() >= most_arriving {
                    arriving.pop_front();
                }
                let (place, displaced) = oneshot::channel();
                arriving.push_back(place);
                tokio::spawn(server.clone().handle(stream, peer, displaced));
                // The connections that are here get on before the next can displace one.
                tokio::task::yield_now().await;
            }
        })
    }

    async fn handle(self: Arc<Self>, stream: TcpStream, peer: SocketAddr, displaced: oneshot::Receiver<()>) {
        stream.set_nodelay(true).ok();
        let admitted = tokio::select! {
            admitted = tokio::time::timeout(LOGIN_WITHIN, login::admit(&self, stream, peer)) => admitted,
            _ = displaced => return,
        };
        if let Ok(Some((wire, login))) = admitted {
            Session::new(&self.sql, wire, login).run().await;
        }
    }

    fn sessions(&self) -> MutexGuard<'_, Sessions> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Waits and tries again when the process is out of descriptors.
async fn accept(listener: &tokio::net::TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(connection) => return connection,
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}
