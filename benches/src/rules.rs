//! Prometheus takes the same feed as sigtag, and runs the signals' expressions as recording rules.
//!
//! Rules run by the wall clock. So they are loaded after the feed, whose last samples lie a little ahead of now, and
//! run every second. Prometheus is charged one evaluation of them all for each minute of the feed.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::data::{self, Data};
use crate::feed::{Feed, ROUNDS_PER_MINUTE, Shape, cluster_id, samples};
use crate::process::Server;
use crate::receivers::{self, Args, Cost};
use crate::summary::{Bound, Summary, heading};

const WATCHED: Duration = Duration::from_secs(6);

pub fn run(args: &Args, binary: &Path, data: &Data, summary: &mut Summary) -> Result<()> {
    let columns = ["Shape", "Minutes", "sigtag, CPU-seconds", "Prometheus, ingest", "Prometheus, rules"];
    heading("Signals beside recording rules", &columns);
    for shape in [Shape::WITH_HISTORY, Shape::SIMULATED] {
        let feed = Feed::new(shape, data, args.minutes, 3)?;
        let (ingest, per_evaluation) = prometheus(&feed, args)?;
        let (ours, minutes) =
            (receivers::sigtag(binary, &feed, args)?.cpu_seconds, feed.timed.len() / ROUNDS_PER_MINUTE);
        let rules = per_evaluation * minutes as f64;
        println!("| {} | {minutes} | {ours:.2} | {ingest:.2} | {rules:.2} |", shape.name);
        let what = format_args!("Signals, baselines and tags, {}: speed", shape.name);
        summary.add(what, "Prometheus with recording rules", (ingest + rules) / ours, Bound::AtLeast(20.0), "x");
    }
    Ok(())
}

/// The CPU seconds of taking the timed rounds, and of one evaluation of every rule.
fn prometheus(feed: &Feed, args: &Args) -> Result<(f64, f64)> {
    let folder = tempfile::tempdir()?;
    let (config, rules_file) = (folder.path().join("prometheus.yml"), folder.path().join("rules.yml"));
    std::fs::write(&config, json!({"global": {"evaluation_interval": "1s"}, "rule_files": [rules_file]}).to_string())?;
    std::fs::write(&rules_file, "groups: []")?;
    let mut server = Server::start(&args.folder, "/-/ready", |address, data| {
        let mut command = Command::new("prometheus");
        command.args(["--web.enable-remote-write-receiver", "--web.enable-lifecycle"]);
        command.args(["--web.listen-address", &address.to_string()]).arg("--config.file").arg(&config);
        command.arg("--storage.tsdb.path").arg(data);
        command
    })?;
    let ingest = Cost::of(feed, &mut server, |server, rounds| receivers::post(server, feed.shape, rounds))?;
    let (sent, stored) = (
        samples(&feed.warm_up) + ingest.samples,
        server.metrics()?.total("prometheus_tsdb_head_samples_appended_total")?,
    );
    ensure!(stored == sent as u64, "Prometheus stored {stored} of {sent} samples");

    let rules = rules(feed.shape);
    std::fs::write(&rules_file, json!({"groups": [{"name": "signals", "rules": rules}]}).to_string())?;
    server.post("/-/reload", "identity", &[])?;
    let look = |server: &Server| anyhow::Ok((server.metrics()?, server.cpu().seconds()?));
    server.wait("evaluate its rules", Duration::from_secs(1), |server| {
        Ok(server.metrics()?.total("prometheus_rule_evaluations_total")? > rules.len() as u64)
    })?;
    let (before, cpu_before) = look(&server)?;
    std::thread::sleep(WATCHED);
    let (after, cpu_after) = look(&server)?;
    let risen = |name| anyhow::Ok(after.total(name)? - before.total(name)?);
    let evaluations = risen("prometheus_rule_evaluations_total")? as f64 / rules.len() as f64;
    let (failures, written) = (
        after.total("prometheus_rule_evaluation_failures_total")?,
        risen("prometheus_tsdb_head_samples_appended_total")?,
    );
    ensure!(failures == 0 && written > 0, "Prometheus's rules failed {failures} times and wrote {written} samples");
    Ok((ingest.cpu_seconds, (cpu_after - cpu_before) / evaluations))
}

/// Each signal for each cluster: an expression knows nothing of clusters, and would add them up.
fn rules(shape: Shape) -> Vec<Value> {
    let (manifest, mut rules) = (data::manifest(), Vec::new());
    for cluster in (0..shape.clusters).map(cluster_id) {
        rules.extend(manifest.queries().map(|(name, query)| {
            let expression = query.scoped(&[("cluster", &cluster)]);
            json!({"record": format!("signal:{name}"), "expr": expression, "labels": {"cluster": cluster}})
        }));
    }
    rules
}
