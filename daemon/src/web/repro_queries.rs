//! The SQL and PromQL that give a plot's numbers again. Names in them are always string literals.

use serde::{Deserialize, Serialize};
use sigtag_proto::Window;
use sigtag_tagger::Snapshot;

#[derive(Serialize, Deserialize)]
pub struct ReproQueries {
    /// The subject's values and what they were compared with.
    comparisons_sql: String,
    /// Every subject's values.
    values_sql: String,
    promql: Option<String>,
    /// For a Prometheus that holds several clusters.
    scoped_promql: Option<String>,
}

impl ReproQueries {
    pub fn new(cluster: &Snapshot, signal: &str, subject: &str, window: Window) -> Self {
        let (manifest, times) = (cluster.manifest(), between(window));
        let rows = format!("WHERE cluster = {} AND signal = {}", literal(&cluster.id), literal(signal));
        let query = manifest.signal(signal).and_then(|signal| signal.query.as_ref());
        // A JSON string is also a PromQL string.
        let is_metric = manifest.is_generic() && manifest.signal(signal).is_none();
        let metric = is_metric.then(|| format!("{{__name__={}}}", serde_json::Value::from(signal)));
        let label = cluster.settings().cluster_labels(manifest).first();
        Self {
            comparisons_sql: format!(
                "SELECT time, baseline, value, expected, low, high FROM baselines\n{rows} AND instance = {}\n  \
                 AND {times}\nORDER BY time, baseline",
                literal(subject)
            ),
            values_sql: format!(
                "SELECT time, instance, value FROM signals\n{rows}\n  AND {times}\nORDER BY time, instance"
            ),
            promql: query.map(|query| query.text().to_owned()).or(metric),
            scoped_promql: query.zip(label).map(|(query, label)| query.scoped(&[(label, &cluster.id)])),
        }
    }
}

/// The statements that took the most time in the slow log, if the catalogue has one.
pub fn statements(cluster: &Snapshot, window: Window) -> Option<String> {
    cluster.manifest().records.get(&sigtag_tidb::SLOW_QUERY)?;
    Some(format!(
        "SELECT digest, sum(count) AS runs, sum(count * query_time) AS seconds, min(excerpt) AS statement FROM slow_queries\n\
         WHERE cluster = {} AND {}\nGROUP BY digest ORDER BY seconds DESC LIMIT 20",
        literal(&cluster.id),
        between(window)
    ))
}

fn between(window: Window) -> String {
    format!("time BETWEEN '{}' AND '{}'", window.start, window.end)
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
