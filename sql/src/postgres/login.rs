//! From a new connection to a user: TLS where there is a certificate, then SCRAM where there are tokens.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use datafusion_postgres::pgwire::api::auth::Password;
use datafusion_postgres::pgwire::api::auth::sasl::SCRAM_SHA_256_METHOD;
use datafusion_postgres::pgwire::api::auth::sasl::scram::{
    SCRAM_ITERATIONS, ScramServerAuth, gen_salted_password, random_nonce,
};
use datafusion_postgres::pgwire::messages::response::{GssEncResponse, SslResponse};
use datafusion_postgres::pgwire::messages::startup::{
    Authentication, BackendKeyData, NegotiateProtocolVersion, ParameterStatus, PasswordMessageFamily, SecretKey,
    Startup,
};
use datafusion_postgres::pgwire::messages::{
    PgWireBackendMessage as Backend, PgWireFrontendMessage as Frontend, ProtocolVersion, SslNegotiationMetaMessage,
};
use tokio::net::TcpStream;

use super::Server;
use super::error::PgError;
use super::sessions::{Handle, Key};
use super::wire::Wire;
use crate::User;
use crate::catalog::{DATABASE, SETTINGS};

/// Holds one of the server's connections until it is dropped.
pub struct Login {
    pub user: Arc<dyn User>,
    /// What the client said on connecting.
    pub parameters: BTreeMap<String, String>,
    pub handle: Arc<Handle>,
    server: Arc<Server>,
    key: Key,
}

impl Login {
    /// Waits for the client, unless another needs its place meanwhile.
    pub async fn idle<T>(&self, wait: impl Future<Output = T>) -> Result<T, PgError> {
        self.server.sessions().set_idle_since(self.key, Some(Instant::now()));
        let outcome = tokio::select! {
            biased;
            () = self.handle.displaced.notified() => Err(PgError::fatal("57P05", "the connection was idle and another client needed its place: connect again")),
            value = wait => Ok(value),
        };
        self.server.sessions().set_idle_since(self.key, None);
        outcome
    }
}

impl Drop for Login {
    fn drop(&mut self) {
        self.server.sessions().remove(self.key);
    }
}

pub async fn admit(server: &Arc<Server>, stream: TcpStream, peer: SocketAddr) -> Option<(Wire, Login)> {
    let (mut wire, mut is_encrypted) = (Wire::new(stream), false);
    let outcome = loop {
        let reply = match wire.receive_opening().await {
            Ok(Frontend::SslNegotiation(SslNegotiationMetaMessage::PostgresSsl(_))) => {
                if let Some(tls) = server.host.tls()
                    && !is_encrypted
                {
                    wire.queue(Backend::SslResponse(SslResponse::Accept)).ok()?;
                    wire.flush().await.ok()?;
                    match tls.accept(wire.into_socket()?).await {
                        Ok(encrypted) => wire = Wire::new(encrypted),
                        Err(error) => {
                            server.host.note_failed_handshake(peer, &error);
                            return None;
                        }
                    }
                    is_encrypted = true;
                    continue;
                }
                Backend::SslResponse(SslResponse::Refuse)
            }
            Ok(Frontend::SslNegotiation(_)) => Backend::GssEncResponse(GssEncResponse::Refuse),
            // libpq sends this one in the clear whatever the session uses. It can only stop a query whose secret it has.
            Ok(Frontend::CancelRequest(request)) => {
                let SecretKey::I32(secret) = request.secret_key else { return None };
                server.sessions().cancel((request.pid, secret));
                return None;
            }
            Ok(Frontend::Startup(_)) if server.host.tls().is_some() && !is_encrypted => {
                let advice = "sigtag takes only TLS here: connect with sslmode=require or verify-full";
                break Err(denied(server, "28000", advice));
            }
            Ok(Frontend::Startup(startup)) => break log_in(server, &mut wire, startup).await,
            Ok(_) => break Err(PgError::violation("the first message is no startup")),
            Err(error) => break Err(error),
        };
        wire.queue(reply).ok()?;
        wire.flush().await.ok()?;
    };
    match outcome {
        Ok(login) => return Some((wire, login)),
        Err(error) => wire.end(&error).await,
    }
    None
}

fn denied(server: &Server, code: &'static str, cause: &str) -> PgError {
    server.host.note_denied(cause);
    PgError::fatal(code, cause)
}

async fn log_in(server: &Arc<Server>, wire: &mut Wire, startup: Startup) -> Result<Login, PgError> {
    let Startup { protocol_number_minor, parameters, .. } = startup;
    let extensions: Vec<_> = parameters.keys().filter(|name| name.starts_with("_pq_.")).cloned().collect();
    if protocol_number_minor > 0 || !extensions.is_empty() {
        let ours = NegotiateProtocolVersion::new(ProtocolVersion::PROTOCOL3_0.into(), extensions);
        wire.queue(Backend::NegotiateProtocolVersion(ours))?;
    }
    let name = parameters.get("user").map_or("", String::as_str);
    let password = if server.host.is_open() { None } else { Some(prove(server, wire, name).await?) };
    let user = server.host.log_in(password).map_err(|cause| denied(server, "42501", &cause))?;
    if let Some(other) = parameters.get("database").filter(|name| *name != DATABASE) {
        return Err(PgError::fatal("3D000", format!("database {other:?} does not exist: connect to {DATABASE}")));
    }

    let random = xxhash_rust::xxh3::xxh3_64(random_nonce().as_bytes());
    let (key, most) = (((random >> 33) as i32, random as i32), usize::from(server.sql.limits.max_connections));
    let full = || PgError::fatal("53300", format!("sql.max_connections, {most}, are open: close one and try again"));
    let handle = server.sessions().add(key, most, Instant::now()).ok_or_else(full)?;
    let login = Login { user, parameters, handle, server: server.clone(), key };
    wire.queue(Backend::Authentication(Authentication::Ok))?;
    for (name, value) in SETTINGS {
        wire.queue(Backend::ParameterStatus(ParameterStatus::new(name.into(), value.into())))?;
    }
    wire.queue(Backend::BackendKeyData(BackendKeyData::new(key.0, SecretKey::I32(key.1))))?;
    Ok(login)
}

/// SCRAM with the token's name as the user. An unknown name goes through the same steps, so it looks like any other.
/// Returns the password that the client has proved to know.
async fn prove<'a>(server: &'a Server, wire: &mut Wire, user: &str) -> Result<&'a str, PgError> {
    let first = ask(wire, Authentication::SASL(vec![SCRAM_SHA_256_METHOD.into()])).await?;
    // The mechanism's name, of which one was offered, and the length of the rest.
    let first = first.strip_prefix(SCRAM_SHA_256_METHOD.as_bytes()).and_then(|rest| rest.get(1 + 4..));
    let first = first.ok_or_else(|| PgError::violation("only SCRAM-SHA-256 is taken"))?;
    let password = server.host.password_of(user);
    let salt = random_nonce().into_bytes();
    let salted = gen_salted_password(&password.map_or_else(random_nonce, String::from), &salt, SCRAM_ITERATIONS);
    let (challenge, waiting) = ScramServerAuth::new()
        .on_client_first_message(first, Password::new(Some(salt), salted))
        .map_err(PgError::violation)?;
    let proof = ask(wire, Authentication::SASLContinue(challenge.into())).await?;

    let proven = waiting.on_client_final_message(&proof).ok().zip(password);
    let advice = "password authentication failed: give a token's name as the user, and its secret as the password";
    let (signature, password) = proven.ok_or_else(|| denied(server, "28P01", advice))?;
    wire.queue(Backend::Authentication(Authentication::SASLFinal(signature.into())))?;
    Ok(password)
}

async fn ask(wire: &mut Wire, question: Authentication) -> Result<bytes::BytesMut, PgError> {
    wire.queue(Backend::Authentication(question))?;
    wire.flush().await?;
    match wire.receive().await? {
        Frontend::PasswordMessageFamily(PasswordMessageFamily::Raw(answer)) => Ok(answer),
        _ => Err(PgError::violation("a password must come first")),
    }
}
