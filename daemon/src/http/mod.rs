//! The HTTP interface: its routes, and what its handlers share.

mod agents;
mod body;
mod evidence;
mod guard;
mod owner;
mod pages;
mod push;
mod read;
mod recording;
pub mod silences;

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, delete, get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router, middleware};
use jiff::tz::TimeZone;
use sigtag_proto::Millis;
use sigtag_tagger::{Manifest, Settings};
use tokio::sync::watch;

pub use self::read::explained;
use crate::access::{Access, Caller, TlsListener};
use crate::config::Config;
use crate::fleet::Fleet;
use crate::ingest::{Ingest, Unavailable};
use crate::sql::Sql;
use crate::telemetry::Metrics;

/// How long the requests under way may take once the daemon is told to stop.
const DRAIN: Duration = Duration::from_secs(8);

pub struct App {
    access: Arc<Access>,
    ingest: Ingest,
    fleet: Arc<Fleet>,
    pub sql: Arc<Sql>,
    metrics: Metrics,
    bodies: body::Budget,
    zone: TimeZone,
    manifest: Arc<Manifest>,
    settings: Settings,
    caught_up: Arc<AtomicBool>,
    stopping: watch::Receiver<bool>,
}

type Shared = axum::extract::State<Arc<App>>;

impl App {
    pub fn new(
        config: &Config,
        ingest: Ingest,
        fleet: Arc<Fleet>,
        metrics: Metrics,
        caught_up: Arc<AtomicBool>,
        stopping: watch::Receiver<bool>,
    ) -> anyhow::Result<Self> {
        let access = config.access()?;
        let sql = Arc::new(Sql::new(fleet.clone(), config.file.sql.clone(), metrics.sql.clone()));
        let bodies = body::Budget::new(config.decoding.limits.body_bytes);
        Ok(Self {
            access,
            ingest,
            fleet,
            sql,
            metrics,
            bodies,
            zone: config.decoding.zone.clone(),
            manifest: config.manifest.clone(),
            settings: config.settings.clone(),
            caught_up,
            stopping,
        })
    }

    /// Runs `read` where waiting for an engine holds up no other request.
    async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Self) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let app = self.clone();
        let outcome = tokio::task::spawn_blocking(move || read(&app)).await;
        outcome.map_err(|_| Refusal(StatusCode::INTERNAL_SERVER_ERROR, "sigtag failed: please report this".into()))?
    }

    fn time(&self, name: &str, text: Option<&str>) -> Result<Option<Millis>, Refusal> {
        let parse = |text| sigtag_proto::time::parse(text, &self.zone);
        let advice = "write it like 2026-05-21T10:04:00Z, and in a URL write + as %2B";
        text.map(parse).transpose().map_err(|error| Refusal::bad_request(format!("{name}: {error}; {advice}")))
    }

    fn check_known(&self, caller: &Caller, cluster: &str) -> Result<(), Refusal> {
        caller.require_cluster(cluster)?;
        let mut known = self.fleet.own_ids();
        known.retain(|id| caller.may_see(id));
        let advice = match &known[..] {
            known if known.iter().any(|id| id == cluster) => return Ok(()),
            [] => "no data has arrived yet".to_owned(),
            known => format!("known clusters include {}", known[..known.len().min(10)].join(", ")),
        };
        Err(Refusal(StatusCode::NOT_FOUND, format!("there is no cluster {cluster:?}: {advice}")))
    }

    fn stopped(&self) -> impl Future<Output = ()> + use<> {
        let mut stopping = self.stopping.clone();
        async move { drop(stopping.wait_for(|&stopping| stopping).await) }
    }
}

pub async fn serve(listener: TcpListener, app: App) -> anyhow::Result<()> {
    let app = Arc::new(app);
    let guard = guard::Guard { access: app.access.clone(), is_loopback: listener.local_addr()?.ip().is_loopback() };
    let routes = Router::new()
        .route("/api/v1/write", post(push::remote_write))
        .route("/v1/metrics", post(push::otlp_metrics))
        .route("/v1/logs", post(push::otlp_logs))
        .route("/api/v1/ingest", post(push::lines))
        .route("/api/v1/alertmanager", post(push::alertmanager))
        .route("/api/v1/sql", post(read::sql))
        .route("/api/v1/clusters", get(read::clusters))
        .route("/api/v1/clusters/{id}/report", get(evidence::report))
        .route("/api/v1/clusters/{id}/evidence", get(evidence::workspace).post(evidence::publish))
        .route("/api/v1/clusters/{id}/query", post(evidence::query))
        .route("/api/v1/clusters/{id}/verify", post(agents::verify))
        .route("/api/v1/skill", get(agents::skill))
        .route("/api/v1/clusters/{id}/explain", get(read::explain))
        .route("/api/v1/clusters/{id}/incidents", get(recording::incidents))
        .route("/api/v1/clusters/{id}/recording", get(recording::recording))
        .route("/api/v1/clusters/{id}/tables/{table}", get(owner::table))
        .route("/api/v1/schemas/report", get(evidence::schema))
        .route("/api/v1/reports/stream", get(read::stream))
        .route("/api/v1/silences", get(silences::list).post(silences::create))
        .route("/api/v1/silences/{id}", delete(silences::expire))
        .route("/metrics", get(read::metrics))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(read::ready))
        .merge(pages::routes())
        .layer(middleware::from_fn_with_state(app.clone(), owner::route))
        .layer(middleware::map_request_with_state(guard.clone(), guard::check))
        .with_state(app.clone());
    // The tools call the routes above as their own caller.
    let mcp = any(agents::mcp).layer(middleware::map_request_with_state(guard, guard::check));
    let routes = routes.clone().route("/mcp", mcp.with_state(routes));

    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
    let overdue = async {
        app.stopped().await;
        tokio::time::sleep(DRAIN).await;
    };
    let serving = async {
        match app.access.tls() {
            Some(tls) => {
                axum::serve(TlsListener::new(listener, tls), routes).with_graceful_shutdown(app.stopped()).await
            }
            None => axum::serve(listener, routes).with_graceful_shutdown(app.stopped()).await,
        }
    };
    tokio::select! {
        served = serving => Ok(served?),
        () = overdue => Ok(()),
    }
}

/// An answer that is no success, with its cause.
#[derive(Debug)]
struct Refusal(StatusCode, String);

impl Refusal {
    fn bad_request(cause: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, cause.to_string())
    }
}

impl From<Unavailable> for Refusal {
    fn from(cause: Unavailable) -> Self {
        // Not 429, which Prometheus does not retry by default.
        Self(StatusCode::SERVICE_UNAVAILABLE, format!("{cause}; send it again"))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let retry = (self.0 == StatusCode::SERVICE_UNAVAILABLE).then_some([(header::RETRY_AFTER, "1")]);
        let challenge = [(header::WWW_AUTHENTICATE, r#"Basic realm="sigtag""#)];
        (
            self.0,
            retry,
            (self.0 == StatusCode::UNAUTHORIZED).then_some(challenge),
            Json(serde_json::json!({ "error": self.1 })),
        )
            .into_response()
    }
}
