//! PingCAP Clinic: the other pollers under its paths and headers, and its own APIs for slow queries and events.
//!
//! Clinic has no public specification. The paths are those that public clients call.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use serde_json::{Value as Json, json};
use sigtag_proto::{MINUTE, Source};
use sigtag_tidb::{SLOW_QUERY, TOP_SQL};

use super::client::{Client, RequestError};
use super::prometheus::Prometheus;
use super::records::{Nanos, Page, Protocol, RecordSource, seconds};
use super::status::PollOutcome;
use super::{Sources, loki, top_sql};
use crate::config::Config;
use crate::config::pull::Server;
use crate::secret::Value;

pub const SETTINGS: &[&str] = &["org_id", "cluster_id", "cloud", "sources", "query", "history", "poll", "concurrency"];
const ALL: [Source; 5] = [Source::Metrics, Source::Logs, SLOW_QUERY, TOP_SQL, Source::Events];
const LOG_QUERY: &str = r#"{container=~"tidb|tikv|pd|tiflash|ticdc"}"#;
const MAX_ROWS: usize = 2000;

pub fn add(server: &Server, config: &Config, sources: &mut Sources) -> Result<()> {
    let id = |key: &str, value: &Option<String>| {
        let id = value.clone().with_context(|| format!("{key} is missing"))?;
        let is_plain = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        ensure!(is_plain, "{key}: it may hold only letters, digits and dashes");
        Ok(id)
    };
    let (org, id) = (id("org_id", &server.org_id)?, id("cluster_id", &server.cluster_id)?);
    let is_cloud = server.cloud.unwrap_or(false);
    let mut server = server.clone();
    server.cluster.get_or_insert(id.clone());
    for (name, value) in
        [("X-OrgID", &*org), ("X-ClusterID", &id), ("X-OrgType", if is_cloud { "cloud" } else { "op" })]
    {
        if !server.headers.keys().any(|given| given.eq_ignore_ascii_case(name)) {
            server.headers.insert(name.into(), Value::Text(value.into()));
        }
    }
    for &source in server.sources.as_deref().unwrap_or(&ALL) {
        let protocol: Protocol = match source {
            Source::Metrics => {
                let mut metrics = Prometheus::new(&server, config)?;
                metrics.path = match is_cloud {
                    true => format!("data-proxy/metrics/{id}/api/v1/query_range"),
                    false => "clinic/api/v1/data/metrics".into(),
                };
                // The path or a header selects the cluster, whatever its series call it.
                (metrics.tool, metrics.cluster_labels) = ("clinic", Vec::new());
                sources.metrics.push(metrics);
                continue;
            }
            Source::Logs => {
                let query = server.query.clone().unwrap_or(LOG_QUERY.into());
                loki::protocol(format!("data-proxy/loki/{id}/api/v1/query_range"), query)
            }
            SLOW_QUERY => {
                let cloud_cluster = is_cloud.then(|| id.clone());
                Box::new(move |client, span| slow_queries(client, cloud_cluster.as_deref(), span))
            }
            TOP_SQL => top_sql::protocol("ngm/api/v1/topsql", config.settings.step_seconds),
            Source::Events => {
                let path = format!("clinic/api/v1/activityhub/applications/{org}/targets/{id}/activities");
                Box::new(move |client, span| activities(client, &path, span))
            }
            _ => anyhow::bail!("sources: Clinic has no {source}"),
        };
        let mut records = RecordSource::new("clinic", source, protocol, &server, config, 2 * MINUTE)?;
        records.is_pinned = true;
        sources.records.push(records);
    }
    Ok(())
}

/// The answer, unless it is no JSON or reports an error under a status of success.
fn parse(client: &Client, body: &[u8]) -> Result<Json, RequestError> {
    let answer: Json = serde_json::from_slice(body).map_err(|error| client.unreadable(error))?;
    match answer["error"].as_str() {
        None | Some("") => Ok(answer),
        Some(error) => Err(client.unreadable(error)),
    }
}

/// TiDB Cloud keeps them in a table of the data proxy, and other clusters behind the dashboard's API.
fn slow_queries(client: &Client, cloud_cluster: Option<&str>, span: Range<Nanos>) -> Result<Page, RequestError> {
    let (begin, end) = (seconds(span.start), seconds(span.end));
    let body = if let Some(cluster) = cloud_cluster {
        let day = |second| jiff::Timestamp::from_second(second).unwrap_or_default().strftime("%Y%m%d");
        let (first, last) = (day(begin), day(end));
        let sql = format!(
            "SELECT * FROM clinic_data_proxy.slow_query_logs WHERE date IN ('{first}', '{last}') \
             AND time >= {begin} AND time < {end} ORDER BY query_time DESC LIMIT {MAX_ROWS}"
        );
        client.post("data-proxy/query", &json!({"sql": sql, "clusterId": cluster, "timeout": 50}))?
    } else {
        let [begin, end, limit] = [begin, end, MAX_ROWS as i64].map(|number| number.to_string());
        let range = [("begin_time", &*begin), ("end_time", &end), ("limit", &limit)];
        let slowest_first = [("fields", "*"), ("orderBy", "query_time"), ("desc", "true")];
        client.get("ngm/api/v1/slow_query/list", &[range, slowest_first].concat())?
    };
    let answer = parse(client, &body)?;
    let rows = [&answer, &answer["rows"], &answer["data"]].into_iter().find_map(Json::as_array).map_or(0, Vec::len);
    let outcome = match rows {
        MAX_ROWS.. => PollOutcome::partial(format!("only the slowest {MAX_ROWS} queries of a poll were read")),
        _ => PollOutcome::OK,
    };
    Ok(Page { documents: Vec::from_iter((rows > 0).then_some(body)), next: span.end, outcome, overlaps: true })
}

/// A cluster's events.
fn activities(client: &Client, path: &str, span: Range<Nanos>) -> Result<Page, RequestError> {
    let [begin, end] = [span.start, span.end].map(|time| seconds(time).to_string());
    let body = client.get(path, &[("begin_ts", &begin), ("end_ts", &end)])?;
    let answer = parse(client, &body)?;
    let given = answer["activities"].as_array().map_or(0, Vec::len) as u64;
    let outcome = match answer["total"].as_u64().filter(|total| *total > given) {
        Some(total) => PollOutcome::partial(format!("only {given} of {total} events were given")),
        None => PollOutcome::OK,
    };
    Ok(Page { documents: Vec::from_iter((given > 0).then_some(body)), next: span.end, outcome, overlaps: true })
}
