//! The web page's routes. Each reads the fleet with its caller's rights, on whichever replica was asked.

mod views;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use futures::TryStreamExt;
use minijinja::{Value, context};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;
use sigtag_proto::report::Report;
use sigtag_proto::time::rfc3339;
use sigtag_tagger::Explanation;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};

use super::{App, Refusal, Shared, owner};
use crate::access::Caller;
use crate::clock;
use crate::sql::Reader;
use crate::web::fleet::Standing;
use crate::web::rows::Tables;
use crate::web::{self, assets};

type Page = fn(&Visit) -> Result<Value, Refusal>;

const PAGES: [(&str, &str, Page); 8] = [
    ("/", "fleet.html", Visit::fleet),
    ("/incident", "incident.html", Visit::incident),
    ("/incidents", "incidents.html", Visit::incidents),
    ("/cluster", "cluster.html", Visit::cluster),
    ("/signal", "signal.html", Visit::signal),
    ("/sources", "sources.html", Visit::sources),
    ("/silences", "silences.html", Visit::silences),
    ("/sql", "sql.html", Visit::sql),
];
const ASSETS: &str = "/assets/{name}";

/// Pages are made on threads of their own, because the thread that serves requests also takes in the samples.
static TURNS: Semaphore = Semaphore::const_new(4);

/// Unknown parameters are ignored: mail and ticket systems add their own to a link.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Asked {
    id: String,
    cluster: String,
    class: String,
    before: String,
    signal: String,
    instance: String,
    at: String,
    span: String,
    q: String,
}

struct Visit {
    app: Arc<App>,
    caller: Caller,
    headers: HeaderMap,
    asked: Asked,
    runtime: Handle,
    now: Millis,
}

pub(super) fn is_route(route: &str) -> bool {
    route == ASSETS || PAGES.iter().any(|(own, ..)| *own == route)
}

pub(super) fn routes() -> Router<Arc<App>> {
    PAGES.into_iter().fold(Router::new().route(ASSETS, get(asset)), |routes, (route, template, page)| {
        let handler = move |State(app): Shared, caller: Caller, headers: HeaderMap, uri: Uri| async move {
            let asked = Query::try_from_uri(&uri).map_err(|error| Refusal::bad_request(error.body_text()))?.0;
            let (turn, (answer, answered)) = (TURNS.acquire().await, oneshot::channel());
            let visit = Visit { app, caller, headers, asked, runtime: Handle::current(), now: clock::now() };
            let work = move || {
                answer.send(visit.answer(route, template, page(&visit))).ok();
                drop(turn);
            };
            std::thread::Builder::new().name("page".into()).spawn(work).map_err(failed)?;
            answered.await.map_err(|_| failed("the page could not be made"))
        };
        routes.route(route, get(handler))
    })
}

async fn asset(Path(name): Path<String>) -> Result<Response, Refusal> {
    let (kind, content) = assets::named(&name).ok_or(Refusal(StatusCode::NOT_FOUND, "no such file: try /".into()))?;
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, "private, max-age=31536000, immutable"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, content).into_response())
}

fn failed(cause: impl std::fmt::Display) -> Refusal {
    Refusal(StatusCode::INTERNAL_SERVER_ERROR, format!("{cause:#}: please report this"))
}

fn unavailable(cause: impl std::fmt::Display) -> Refusal {
    Refusal(StatusCode::SERVICE_UNAVAILABLE, format!("some data cannot be read now: {cause:#}"))
}

fn not_found(cause: String) -> Refusal {
    Refusal(StatusCode::NOT_FOUND, cause)
}

impl Visit {
    fn answer(&self, route: &str, template: &str, page: Result<Value, Refusal>) -> Response {
        let (status, template, page) = match page {
            Ok(page) => (StatusCode::OK, template, page),
            Err(Refusal(status, cause)) => (status, "error.html", context! { cause, status => status.as_u16() }),
        };
        let frame = context! {
            route,
            asked => self.asked,
            served => true,
            now => rfc3339(self.now),
            version => *assets::VERSION,
            is_behind => !self.app.caught_up.load(Ordering::Relaxed),
            is_failing => self.app.ingest.is_failing(),
            ..page
        };
        let headers = [
            (header::CONTENT_SECURITY_POLICY, assets::SERVED_POLICY),
            (header::CACHE_CONTROL, "no-store"),
            (header::REFERRER_POLICY, "same-origin"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        web::render(template, frame).map(|page| (status, headers, Html(page))).map_err(failed).into_response()
    }

    fn tables<T>(&self, cluster: Option<&str>, read: impl FnOnce(Tables) -> anyhow::Result<T>) -> Result<T, Refusal> {
        let reader =
            Arc::new(Reader::new(self.app.fleet.clone(), self.caller.clone(), owner::credentials(&self.headers)));
        let rows = |table, filter| self.runtime.block_on(reader.clone().rows(table, filter).try_collect());
        read(Tables { engine: &self.app.fleet.empty, cluster, read: &rows }).map_err(unavailable)
    }

    /// The caller's clusters, in order of id.
    fn standings(&self) -> Vec<Standing> {
        let (fleet, credentials) = (&self.app.fleet, owner::credentials(&self.headers));
        let listed = self.runtime.block_on(fleet.all_clusters(&credentials)).into_iter();
        let step = fleet.empty.settings().step_seconds * 1000;
        listed
            .filter(|own| self.caller.may_see(&own.summary.id))
            .map(|own| Standing::new(own, step, self.now))
            .collect()
    }

    fn cluster_ids(&self) -> Vec<String> {
        self.standings().into_iter().map(|own| own.summary.id).collect()
    }

    fn standing(&self, cluster: &str) -> Result<Standing, Refusal> {
        self.caller.require_cluster(cluster)?;
        let found = self.standings().into_iter().find(|own| own.summary.id == cluster);
        found.ok_or_else(|| not_found(format!("there is no cluster {cluster:?}: the fleet page lists them")))
    }

    fn last_reports(&self, wanted: impl Fn(&str) -> bool) -> Vec<Report> {
        let published = self.app.fleet.reports.latest(|cluster| self.caller.may_see(cluster) && wanted(cluster));
        published.iter().filter_map(|own| serde_json::from_str(&own.json).ok()).collect()
    }

    /// What the API of the replica that holds `cluster` says, or its words for why there is no such thing.
    fn ask_owner<T: DeserializeOwned>(
        &self,
        cluster: &str,
        what: &str,
        query: &[(&str, &str)],
    ) -> Result<Result<T, String>, Refusal> {
        self.runtime.block_on(async {
            let (route, credentials) =
                ((Method::GET, &["clusters", cluster, what][..]), owner::credentials(&self.headers));
            let answer = self.app.fleet.forward(cluster, route, &credentials, |request| request.query(query)).await?;
            let is_found = answer.status().is_success();
            let body: serde_json::Value = answer.json().await.map_err(|error| unavailable(error.without_url()))?;
            let cause = body["error"].as_str().unwrap_or_default().to_owned();
            Ok(if is_found { Ok(serde_json::from_value(body).map_err(unavailable)?) } else { Err(cause) })
        })
    }

    /// Empty before the cluster's first step.
    fn present_report(&self, cluster: &str) -> Result<Report, Refusal> {
        let fleet = &self.app.fleet;
        let report = if fleet.owns(cluster) {
            fleet.engine_of(cluster).report(cluster)
        } else {
            self.ask_owner(cluster, "report", &[])?.ok()
        };
        Ok(report.unwrap_or_default())
    }

    fn explain(&self, instance: &str, at: Millis) -> Result<Result<Vec<Explanation>, String>, Refusal> {
        #[derive(Deserialize)]
        struct Answer {
            explanations: Vec<Explanation>,
        }
        let (fleet, Asked { cluster, signal, .. }) = (&self.app.fleet, &self.asked);
        let instance = Some(instance).filter(|name| !name.is_empty());
        if fleet.owns(cluster) {
            return Ok(fleet
                .engine_of(cluster)
                .explain(cluster, signal, instance, Some(at))
                .map_err(|error| error.to_string()));
        }
        let at = rfc3339(at);
        let query: Vec<_> = [("signal", signal.as_str()), ("at", &at)]
            .into_iter()
            .chain(instance.map(|own| ("instance", own)))
            .collect();
        Ok(self.ask_owner(cluster, "explain", &query)?.map(|answer: Answer| answer.explanations))
    }
}
