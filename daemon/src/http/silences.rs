//! Creating, listing and expiring silences. They reach the engine through the journal, like all its input.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use sigtag_proto::journal::{Batch, Silence};
use sigtag_proto::redact;
use sigtag_proto::time::rfc3339;

use super::{App, Refusal, Shared, owner};
use crate::access::Caller;
use crate::clock;

const MOST_PATTERNS: usize = 100;
const PATTERN_BYTES: usize = 256;
const COMMENT_CHARACTERS: usize = 300;

/// A request for a silence. It needs either `end` or `duration`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wanted {
    pub cluster: String,
    pub start: Option<String>,
    pub end: Option<String>,
    pub duration: Option<String>,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default)]
    pub instances: Vec<String>,
    #[serde(default)]
    pub comment: String,
}

#[derive(Serialize, Deserialize)]
pub struct Shown {
    pub id: String,
    pub cluster: String,
    /// `pending`, `active` or `expired`.
    pub state: String,
    pub start: String,
    pub end: String,
    pub tags: Vec<String>,
    pub instances: Vec<String>,
    pub comment: String,
}

#[derive(Serialize, Deserialize)]
pub struct List {
    pub silences: Vec<Shown>,
}

impl Shown {
    fn new((cluster, Silence { id, start, end, tags, instances, comment }): (String, Silence)) -> Self {
        let state = match clock::now() {
            now if end <= now => "expired",
            now if start <= now => "active",
            _ => "pending",
        };
        Self { id, cluster, state: state.into(), start: rfc3339(start), end: rfc3339(end), tags, instances, comment }
    }
}

async fn all(app: &Arc<App>) -> Result<Vec<(String, Silence)>, Refusal> {
    app.read(|app| Ok(app.fleet.engines().flat_map(|engine| engine.silences()).collect())).await
}

pub(super) async fn list(State(app): Shared, caller: Caller, headers: HeaderMap) -> Result<Json<List>, Refusal> {
    let (answers, complete) = owner::others(&app, (Method::GET, &["silences"]), &headers).await;
    complete?;
    let mut silences: Vec<_> = all(&app).await?.into_iter().map(Shown::new).collect();
    for answer in answers {
        let cut_off = |_| Refusal(StatusCode::SERVICE_UNAVAILABLE, "a replica's answer broke off: ask again".into());
        silences.extend(answer.json::<List>().await.map_err(cut_off)?.silences);
    }
    silences.retain(|silence| caller.may_see(&silence.cluster));
    silences.sort_by(|left, right| (&left.cluster, &left.id).cmp(&(&right.cluster, &right.id)));
    silences.dedup_by(|later, earlier| later.id == earlier.id);
    Ok(Json(List { silences }))
}

pub(super) async fn create(
    State(app): Shared,
    caller: Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    let wanted: Wanted =
        app.bodies.json(body, r#"{"cluster": "prod-1", "duration": "2h", "tags": ["tikv_*"]}"#).await?;
    caller.require_cluster(&wanted.cluster)?;
    if !app.fleet.owns(&wanted.cluster) && !owner::is_forwarded(&headers) {
        let (route, credentials) = ((Method::POST, &["silences"][..]), owner::credentials(&headers));
        let answer = app.fleet.forward(&wanted.cluster, route, &credentials, |request| request.json(&wanted));
        return Ok(owner::relay(answer.await?));
    }
    let start = app.time("start", wanted.start.as_deref())?.unwrap_or_else(clock::now);
    let end = match (app.time("end", wanted.end.as_deref())?, &wanted.duration) {
        (Some(end), None) if end > start => end,
        (None, Some(duration)) => start + clock::span_with_unit(duration).map_err(Refusal::bad_request)?,
        _ => return Err(Refusal::bad_request("give either a duration, or an end that is after the start")),
    };
    if end - start > 366 * 24 * 60 * clock::MINUTE {
        return Err(Refusal::bad_request("a silence lasts a year at most: give an earlier end"));
    }
    let patterns = || wanted.tags.iter().chain(&wanted.instances);
    if patterns().count() > MOST_PATTERNS
        || patterns().any(|pattern| pattern.is_empty() || pattern.len() > PATTERN_BYTES)
    {
        return Err(Refusal::bad_request(format!(
            "give at most {MOST_PATTERNS} tags and instances of 1 to {PATTERN_BYTES} bytes"
        )));
    }
    // A misspelt tag or cluster would be silenced to no effect.
    if let Some(mistake) = wanted.tags.iter().find_map(|tag| app.fleet.empty.manifest().unknown_tag(tag)) {
        return Err(Refusal::bad_request(mistake));
    }
    let cluster = wanted.cluster.clone();
    app.read(move |app| app.check_known(&caller, &cluster)).await?;

    let id = format!("{:012x}", RandomState::new().hash_one(start) >> 16);
    let comment = redact::text(&wanted.comment).chars().take(COMMENT_CHARACTERS).collect();
    let silence = Silence { id, start, end, tags: wanted.tags, instances: wanted.instances, comment };
    Ok((StatusCode::CREATED, store(&app, wanted.cluster, silence).await?).into_response())
}

pub(super) async fn expire(
    State(app): Shared,
    caller: Caller,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let found = all(&app).await?.into_iter().find(|(cluster, silence)| silence.id == id && caller.may_see(cluster));
    if found.is_none() {
        let (answers, complete) = owner::others(&app, (Method::DELETE, &["silences", &id]), &headers).await;
        if let Some(answer) = answers.into_iter().find(|answer| answer.status() != StatusCode::NOT_FOUND) {
            return Ok(owner::relay(answer));
        }
        complete?;
    }
    let unknown =
        || Refusal(StatusCode::NOT_FOUND, format!("there is no silence {id:?}: `sigtag silence list` shows them"));
    let (cluster, silence) = found.ok_or_else(unknown)?;
    let end = silence.end.min(clock::now());
    Ok(store(&app, cluster, Silence { start: silence.start.min(end), end, ..silence }).await?.into_response())
}

async fn store(app: &Arc<App>, cluster: String, silence: Silence) -> Result<Json<Shown>, Refusal> {
    let batch = Batch { cluster: cluster.clone(), silences: vec![silence.clone()], ..Batch::default() };
    app.ingest.submit(vec![batch]).journalled().await?;
    // On Kafka the engine reads it a moment later, and a caller that lists next should see it.
    let stored = (cluster, silence);
    for _ in 0..20 {
        let listed = all(app).await?.into_iter().find(|(_, silence)| silence.id == stored.1.id);
        if listed.map_or(stored.1.end <= clock::now(), |listed| listed == stored) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(Json(Shown::new(stored)))
}
