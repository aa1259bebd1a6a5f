//! The web page's routes. Each asks the [`Api`](sigtag_evidence::api::Api) with its caller's rights.

mod views;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use minijinja::{Value, context};
use sigtag_evidence::api::ApiError;

use self::views::PageRequest;
use super::app::{App, HttpResult, Shared};
use super::calls;
use crate::address::DEFAULT_ADDRESS;
use crate::service::{LocalApi, blocking};
use crate::web::calls::{GetClusterView, GetIncidentRows, GetIncidentView, GetSignalView, GetSourceRows};
use crate::web::{self, assets};
use crate::{clock, remote};

#[derive(Clone, Copy)]
struct Page {
    route: &'static str,
    template: &'static str,
    content: fn(&PageRequest) -> Result<Value, ApiError>,
}

const PAGES: [Page; 8] = [
    Page { route: "/", template: "fleet.html", content: PageRequest::fleet },
    Page { route: "/incident", template: "incident.html", content: PageRequest::incident },
    Page { route: "/incidents", template: "incidents.html", content: PageRequest::incidents },
    Page { route: "/cluster", template: "cluster.html", content: PageRequest::cluster },
    Page { route: "/signal", template: "signal.html", content: PageRequest::signal },
    Page { route: "/sources", template: "sources.html", content: PageRequest::sources },
    Page { route: "/silences", template: "silences.html", content: PageRequest::silences },
    Page { route: "/sql", template: "sql.html", content: PageRequest::sql },
];
const ASSETS: &str = "/assets/{name}";

pub(super) fn is_route(route: &str) -> bool {
    route == ASSETS || PAGES.iter().any(|page| page.route == route)
}

pub(super) fn routes() -> Router<Arc<App>> {
    let mut routes = Router::new()
        .route(ASSETS, get(asset))
        .merge(calls::route::<GetClusterView>())
        .merge(calls::route::<GetIncidentRows>())
        .merge(calls::route::<GetIncidentView>())
        .merge(calls::route::<GetSignalView>())
        .merge(calls::route::<GetSourceRows>());
    for page in PAGES {
        routes = routes.route(page.route, get(move |app, api, headers, uri| serve(page, app, api, headers, uri)));
    }
    routes
}

async fn serve(page: Page, State(app): Shared, api: LocalApi, headers: HeaderMap, uri: Uri) -> HttpResult {
    let Query(asked) = Query::try_from_uri(&uri).map_err(|error| ApiError::invalid(error.body_text()))?;
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or(DEFAULT_ADDRESS);
    let request =
        PageRequest { api, asked, address: format!("{}://{host}", app.service.access.scheme()), now: clock::now() };
    let (status, html) = blocking(move || render(page, &app, &request)).await?;
    let headers = [
        (header::CONTENT_SECURITY_POLICY, assets::SERVED_POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((status, headers, Html(html)).into_response())
}

/// The page, or one that says why it cannot be shown.
fn render(page: Page, app: &App, request: &PageRequest) -> Result<(StatusCode, String), ApiError> {
    let (status, template, content) = match (page.content)(request) {
        Ok(content) => (StatusCode::OK, page.template, content),
        Err(ApiError { kind, message }) => {
            let status = remote::status(kind);
            (status, "error.html", context! { cause => message, code => status.as_u16() })
        }
    };
    let frame = context! {
        route => page.route,
        asked => request.asked,
        served => true,
        now => request.now,
        version => *assets::VERSION,
        is_behind => !app.caught_up.load(Ordering::Relaxed),
        is_failing => app.service.ingest.is_failing(),
        ..content
    };
    let html =
        web::render(template, frame).map_err(|cause| ApiError::internal(format!("{cause:#}: please report this")))?;
    Ok((status, html))
}

async fn asset(Path(name): Path<String>) -> HttpResult {
    let (kind, content) = assets::named(&name).ok_or_else(|| ApiError::not_found("no such file: try /"))?;
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, "private, max-age=31536000, immutable"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, content).into_response())
}
