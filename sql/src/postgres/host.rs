//! What the server needs of the program that runs it: certificates, tokens, and somewhere to count refusals.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;

use crate::User;

pub trait Host: Send + Sync {
    /// With one, no connection is taken without TLS.
    fn tls(&self) -> Option<TlsAcceptor>;

    /// Whether anyone may connect without a password.
    fn is_open(&self) -> bool;

    fn password_of(&self, user: &str) -> Option<&str>;

    /// The user who has proved to know `password`, or why they may not read. It is `None` only if the host is open.
    fn log_in(&self, password: Option<&str>) -> Result<Arc<dyn User>, String>;

    fn note_denied(&self, cause: &str);

    fn note_failed_handshake(&self, peer: SocketAddr, error: &std::io::Error);
}
