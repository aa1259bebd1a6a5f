//! What must hold however a cluster's senders behave: nothing is lost unsaid, and no incident is missed unsaid.

use serde_json::{Value, json};
use sigtag_proto::Millis;

use super::deployment::{Deployment, await_steps};
use crate::support::{Daemon, eventually, http};

#[derive(Debug)]
#[expect(dead_code, reason = "the run prints them")]
pub struct Figures {
    samples: u64,
    not_judged: u64,
    pub incidents: usize,
    /// The incidents in whose place the deployment said that it could not check.
    unchecked: usize,
}

/// Compares the deployment's only replica with the calm daemon, once both have judged through `end`.
pub fn check(deployment: &Deployment, calm: &Daemon, cluster: &str, end: Option<Millis>) -> Figures {
    let url = deployment.url(&mut fastrand::Rng::new());
    end.into_iter().for_each(|end| [&url, &calm.url].into_iter().for_each(|url| await_steps(url, cluster, end)));
    let sql = |url: &str, select: &str, condition: &str| -> Vec<Value> {
        let sql = format!("SELECT {select} WHERE cluster = '{cluster}' AND {condition}");
        let answer = http().post(format!("{url}/api/v1/sql")).json(&json!({ "sql": sql })).send().unwrap();
        let answer: Value = answer.json().unwrap();
        answer["rows"].as_array().unwrap_or_else(|| panic!("{sql}: {answer}")).clone()
    };
    let count = |url: &str| sql(url, "items FROM sources", "source = 'metrics'").first()?["items"].as_u64();

    let (samples, not_judged) = eventually(&format!("each sample of {cluster} to be judged or counted"), || {
        let (sent, judged) = (count(&calm.url)?, count(&url)?);
        let is_reported = || !sql(&url, "tag FROM tags", "tag = 'input_not_judged'").is_empty();
        (judged == sent || (judged < sent && is_reported())).then(|| (sent, sent - judged))
    });

    let incidents = sql(&calm.url, "started_at, ended_at FROM incidents", "true");
    let mut unchecked = 0;
    for incident in &incidents {
        let (start, end) =
            (incident["started_at"].as_str().unwrap(), incident["ended_at"].as_str().unwrap_or("2100-01-01"));
        let overlaps = format!("started_at <= '{end}' AND (ended_at IS NULL OR ended_at >= '{start}')");
        if sql(&url, "id FROM incidents", &overlaps).is_empty() {
            let gaps = "tag IN ('input_not_judged', 'metrics_node_lagging', 'metrics_node_missing', 'metrics_component_missing')";
            assert!(!sql(&url, "tag FROM tags", &format!("{gaps} AND {overlaps}")).is_empty(), "missed: {incident}");
            unchecked += 1;
        }
    }
    Figures { samples, not_judged, incidents: incidents.len(), unchecked }
}
