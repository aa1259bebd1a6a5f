//! The HTTP interface: the paths that take telemetry, and adapters from the manual's other paths to the `Api`.

mod app;
mod body;
mod calls;
mod cluster;
mod connections;
mod fleet;
mod guard;
mod pages;
mod push;
mod room;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{any, delete, get, post};
use itertools::Itertools;
use sigtag_proto::wire::JSON_SCHEMA;

pub use self::app::App;
use self::app::Shared;
pub use self::body::Budget;
use crate::remote::{FORWARDED, PARTITIONS, VERSION};

/// How long the requests under way may take once the daemon is told to stop.
const DRAIN: Duration = Duration::from_secs(8);

/// The guard refuses a route for which it has no role.
fn routes(app: &Arc<App>) -> Router<Arc<App>> {
    let api = Router::new()
        .route("/api/v1/clusters", get(fleet::clusters))
        .route("/api/v1/cluster_ids", get(fleet::cluster_ids))
        .route("/api/v1/clusters/{id}/report", get(cluster::report))
        .route("/api/v1/clusters/{id}/evidence", get(cluster::evidence).post(cluster::publish))
        .route("/api/v1/clusters/{id}/query", post(cluster::query))
        .route("/api/v1/clusters/{id}/verify", post(cluster::verify))
        .route("/api/v1/clusters/{id}/explain", get(cluster::explain))
        .route("/api/v1/clusters/{id}/incidents", get(cluster::incidents))
        .route("/api/v1/clusters/{id}/recording", get(cluster::recording))
        .route("/api/v1/clusters/{id}/tables/{table}", get(cluster::table))
        .route("/api/v1/silences", get(fleet::silences).post(fleet::add_silence))
        .route("/api/v1/silences/{id}", delete(fleet::expire_silence))
        .route("/api/v1/sql", post(fleet::sql))
        .route("/api/v1/skill", get(fleet::skill))
        .merge(calls::routes())
        .merge(pages::routes())
        .route_layer(middleware::from_fn_with_state(app.clone(), say_who_answers));
    push::routes()
        .route("/api/v1/schemas/report", get(([(header::CONTENT_TYPE, "application/schema+json")], JSON_SCHEMA)))
        .route("/api/v1/reports/stream", get(fleet::stream))
        .route("/mcp", any(fleet::mcp))
        .route("/metrics", get(fleet::metrics))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(fleet::ready))
        .merge(api)
}

/// Adds sigtag's version to an answer and, for another replica, the partitions that were owned while it was made.
async fn say_who_answers(State(app): Shared, request: Request, next: Next) -> Response {
    let fleet = &app.service.fleet;
    let owned_before = request.headers().contains_key(FORWARDED).then(|| fleet.owned());
    let mut response = next.run(request).await;
    response.headers_mut().insert(VERSION, HeaderValue::from_static(env!("CARGO_PKG_VERSION")));
    if let Some(mut owned) = owned_before {
        owned.retain(|&partition| fleet.owns_partition(partition));
        let list = owned.iter().join(",");
        response.headers_mut().insert(PARTITIONS, list.try_into().expect("it has only digits and commas"));
    }
    response
}

pub async fn serve(listener: TcpListener, app: App) -> anyhow::Result<()> {
    let app = Arc::new(app);
    let access = &app.service.access;
    let guard = guard::Guard { access: access.clone(), is_loopback: listener.local_addr()?.ip().is_loopback() };
    let routes = routes(&app).layer(middleware::map_request_with_state(guard, guard::check)).with_state(app.clone());

    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let overdue = async {
        app.clone().stopped().await;
        tokio::time::sleep(DRAIN).await;
    };
    tokio::select! {
        () = connections::serve(listener, access.tls(), routes, app.stopping.clone()) => Ok(()),
        () = overdue => Ok(()),
    }
}
