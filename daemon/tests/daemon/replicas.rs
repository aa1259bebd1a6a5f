//! Any replica answers for the whole fleet.

use serde_json::{Value, json};

use crate::support::feed::{MINUTE, ago, latencies, open_tags};
use crate::support::kafka::Topics;
use crate::support::{Daemon, Process, eventually, finish};

const CLUSTERS: [&str; 6] = ["a", "b", "c", "d", "e/1 ?", "集群"];

fn json(daemon: &Daemon, path: &str) -> Option<Value> {
    let (status, text) = daemon.get(path);
    (status == 200).then(|| serde_json::from_str(&text).unwrap())
}

#[test]
fn either_replica_answers_for_every_cluster_and_says_when_the_owner_is_away() {
    let (topics, state) = (Topics("replicas"), tempfile::tempdir().unwrap());
    let arguments = ["--manifest", "generic", "--state", state.path().to_str().unwrap()];
    let patient = topics.settings().replace("session.timeout.ms: '3000'", "session.timeout.ms: '120000'");
    let (near, mut far) = (topics.daemon("", &arguments), Daemon::configured(&patient, &arguments));
    let encoded =
        |cluster| percent_encoding::utf8_percent_encode(cluster, percent_encoding::NON_ALPHANUMERIC).to_string();
    let start = ago(15);
    for (cluster, minute) in CLUSTERS.into_iter().flat_map(|cluster| (0..15).map(move |minute| (cluster, minute))) {
        let body = latencies(start + minute * MINUTE, minute > 5);
        [&near, &far][minute as usize % 2].send(&format!("/api/v1/write?cluster={}", encoded(cluster)), body);
    }
    let stream = Process::start(&mut near.cli(&["tail", "--output", "json"]));
    let sources = |daemon: &Daemon| -> Option<Vec<Value>> {
        let listed = json(daemon, "/api/v1/clusters")?["clusters"].as_array()?.clone();
        let is_whole = listed.iter().map(|entry| &entry["id"]).eq(CLUSTERS.iter())
            && listed.iter().all(|entry| entry["open_tags"] != 0);
        is_whole.then(|| listed.iter().map(|entry| entry["from"].clone()).collect())
    };
    for daemon in [&near, &far] {
        eventually("every cluster", || sources(daemon).filter(|from| from.iter().all(|from| from == "owner")));
        assert!((1.0..6.0).contains(&daemon.metric("sigtag_clusters")), "each replica has some of the clusters");
        let slow = daemon.sql("SELECT DISTINCT cluster FROM signals WHERE value = 90 ORDER BY 1");
        assert_eq!(slow, CLUSTERS.map(|cluster| json!({ "cluster": cluster })));
        for cluster in CLUSTERS.map(encoded) {
            assert!(!open_tags(&daemon.report(&cluster), "node-2").is_empty());
            let explained = json(daemon, &format!("/api/v1/clusters/{cluster}/explain?signal=latency&instance=node-2"));
            assert_eq!(explained.unwrap()["explanations"].as_array().unwrap().len(), 1);
            let page = daemon.get(&format!("/signal?cluster={cluster}&signal=latency")).1;
            assert!(page.contains("data-drawing") && page.contains("The value was <strong>90<"), "{page}");
        }
        for cluster in CLUSTERS {
            let call = json!({ "name": "report", "arguments": { "cluster": cluster } });
            let request = daemon.request("POST", "/mcp").header("accept", "application/json, text/event-stream");
            let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call });
            let reply: Value = request.json(&call).send().unwrap().json().unwrap();
            assert!(!reply["result"]["structuredContent"]["signal_tags"][0].is_null(), "{reply}");
        }
        assert!(["x", "y", "z", "w"].iter().all(|id| daemon.get(&format!("/api/v1/clusters/{id}/report")).0 == 404));
    }
    let is_streamed = |cluster| stream.log().contains(&format!("\"id\":\"{cluster}/"));
    eventually("every cluster on the stream", || CLUSTERS.into_iter().all(is_streamed).then_some(()));

    let silences = |daemon| json(daemon, "/api/v1/silences").unwrap()["silences"].as_array().unwrap().clone();
    for cluster in CLUSTERS {
        near.send("/api/v1/silences", json!({ "cluster": cluster, "duration": "1h" }).to_string());
    }
    for silence in eventually("the silences", || Some(silences(&far)).filter(|listed| listed.len() == CLUSTERS.len())) {
        let path = format!("/api/v1/silences/{}", silence["id"].as_str().unwrap());
        assert_eq!(far.request("DELETE", &path).send().unwrap().status(), 200);
    }
    eventually("the silences to end", || silences(&near).is_empty().then_some(()));

    far.process.kill();
    let from = sources(&near).unwrap();
    let orphan = encoded(CLUSTERS[from.iter().position(|from| from == "last_report").unwrap()]);
    let answer = near.request("GET", &format!("/api/v1/clusters/{orphan}/report")).send().unwrap();
    assert_eq!(answer.headers()["sigtag-from"], "last_report");
    assert!(!open_tags(&answer.json().unwrap(), "node-2").is_empty());
    assert_eq!(near.get(&format!("/api/v1/clusters/{orphan}/explain?signal=latency")).0, 503);
    assert_eq!(near.get("/api/v1/silences").0, 503);
    assert!(near.get("/").1.contains("The replica that holds it does not answer"));
}

#[test]
fn a_replica_with_another_state_is_refused() {
    let first = Topics("stranger").daemon("", &[]);
    let second = finish(first.twin().env("SIGTAG_STATE", "elsewhere"));
    assert!(
        second.code == Some(1) && second.stderr.contains("give all replicas the same --state"),
        "{}",
        second.stderr
    );
}
