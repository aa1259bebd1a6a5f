//! The SQL and PromQL that give a plot's numbers again. Names in them are always string literals.

use serde::Serialize;
use sigtag_proto::time::rfc3339;

use super::rows::{Tables, Window};

#[derive(Serialize)]
pub struct Recipe {
    /// The subject's values and what they were compared with.
    comparisons_sql: String,
    /// Every subject's values.
    values_sql: String,
    promql: Option<String>,
    /// For a Prometheus that holds several clusters.
    scoped_promql: Option<String>,
}

impl Recipe {
    pub fn new(tables: Tables, signal: &str, subject: &str, window: Window) -> Self {
        let cluster = tables.cluster.unwrap_or_default();
        let rows = format!("WHERE cluster = {} AND signal = {}", literal(cluster), literal(signal));
        let times = between(window);
        let query = tables.manifest().queries().find(|(name, _)| *name == signal).map(|(_, query)| query);
        // A JSON string is also a PromQL string.
        let is_metric = tables.manifest().is_generic() && tables.manifest().signal(signal).is_none();
        let metric = is_metric.then(|| format!("{{__name__={}}}", serde_json::Value::from(signal)));
        let label = tables.engine.settings().cluster_labels.first();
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
            scoped_promql: query.zip(label).map(|(query, label)| query.scoped(&[(label, cluster)])),
        }
    }
}

/// The statements that took the most time in the slow log.
pub fn statements(cluster: &str, window: Window) -> String {
    format!(
        "SELECT digest, count(*) AS runs, sum(query_time) AS seconds, min(excerpt) AS statement FROM slow_queries\n\
         WHERE cluster = {} AND {}\nGROUP BY digest ORDER BY seconds DESC LIMIT 20",
        literal(cluster),
        between(window)
    )
}

fn between(window: Window) -> String {
    format!("time BETWEEN '{}' AND '{}'", rfc3339(window.from), rfc3339(window.to))
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
