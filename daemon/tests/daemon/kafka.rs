//! The daemon on a real broker, with `kcat` on both sides of it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use sigtag_proto::{Labels, Report};
use sigtag_simulator::{Cluster, ClusterSpec, Output, Scenario, Scrape, Sources, Text, WireOutput};

use crate::support::feed::{MINUTE, ago, latencies, log_line, open_tags, rfc3339, write_request};
use crate::support::kafka::{Topics, brokers};
use crate::support::{Daemon, Process, eventually, finish, sigtag, stdout};

const GENERIC: &[&str] = &["--manifest", "generic"];

#[test]
fn a_read_hotspot_goes_in_on_kafka_and_its_report_comes_out() {
    let topics = Topics("hotspot");
    let daemon = topics.daemon("", &[]);
    let mut cluster =
        Cluster::new(ClusterSpec { tikv: 4, scrape_seconds: 30, ..ClusterSpec::new("prod-1", 1) }, ago(30));
    let hot = cluster.inject(Scenario::HotRangeScan, ago(10), 1).instances.remove(0);
    let mut output = WireOutput::default();
    cluster.advance(ago(0), &mut output);
    let mut texts: BTreeMap<_, Vec<_>> = BTreeMap::new();
    output.texts.into_iter().for_each(|text| texts.entry(text.origin.instance).or_default().push(text.text));
    for (instance, texts) in texts {
        topics.produce(
            "logs",
            &["-H", "cluster=prod-1", "-H", &format!("instance={}", instance.unwrap_or_default())],
            texts,
        );
    }
    topics.produce("metrics", &[], output.bodies);

    let sequence = daemon.report_through("prod-1", cluster.now() - 2 * MINUTE)["sequence"].clone();
    let report = eventually("the report", || {
        topics.reports("tags", "prod-1").into_iter().find(|report| report["sequence"] == sequence)
    });
    assert_eq!(report["fault_classification"]["primary"]["class"], "read_path_hotspot", "{report}");
    assert!(open_tags(&report, &hot).contains(&"tikv_cpu_hot_node"), "{report}");
    assert_eq!(report["evidence_inventory"]["data_sources"]["logs"], "available");
    let peers = format!("FROM baselines WHERE signal = 'tikv_cpu' AND instance = '{hot}' AND baseline = 'peer_nodes'");
    let behind = daemon.sql(&format!("SELECT value / expected AS ratio {peers} ORDER BY time DESC LIMIT 1"));
    assert!(behind[0]["ratio"].as_f64().unwrap() > 1.5, "{behind:?}");

    let mut tail = Process::start(sigtag().current_dir(&daemon.folder).args(["tail", "--config", "sigtag.yaml"]));
    tail.after("read_path_hotspot");
}

/// Each sample as prometheus-kafka-adapter writes it, for two replicas, and the same once as remote write.
#[derive(Default)]
struct BothWays {
    scattered: Vec<String>,
    clean: Vec<Vec<u8>>,
}

impl Output for BothWays {
    fn scrape(&mut self, scrape: &Scrape<'_>) {
        // The adapter cuts times to whole seconds. Two families keep the test short, and one is a histogram.
        let at = scrape.at / 1000 * 1000;
        let is_kept =
            |metric: &str| metric == "tikv_thread_cpu_seconds_total" || metric.starts_with("tikv_grpc_msg_duration");
        let samples: Vec<_> = scrape.samples().filter(|(series, _)| is_kept(&series.metric)).collect();
        self.clean.push(write_request(
            &samples.iter().map(|(series, value)| (series.labels.clone(), [(at, *value)])).collect::<Vec<_>>(),
        ));
        for (replica, (series, value)) in
            ["a", "b"].into_iter().flat_map(|replica| samples.iter().map(move |sample| (replica, sample)))
        {
            let labels: BTreeMap<_, _> = series.labels.iter().chain([("prometheus_replica", replica)]).collect();
            let message = json!({ "timestamp": rfc3339(at), "value": value.to_string(), "name": series.metric, "labels": labels });
            self.scattered.push(message.to_string());
        }
    }

    fn text(&mut self, _: &Text<'_>) {}
}

#[test]
fn scattered_samples_from_two_replicas_give_the_tags_of_a_clean_feed() {
    let (topics, end) = (Topics("scattered"), ago(0));
    let (scattered, clean) = (topics.daemon("", &[]), Daemon::start(&[]));
    let spec = ClusterSpec { sources: Sources::METRICS, scrape_seconds: 30, ..ClusterSpec::new("prod-1", 1) };
    let (mut cluster, mut feeds) = (Cluster::new(spec, end - 16 * MINUTE), BothWays::default());
    cluster.inject(Scenario::HotRangeScan, end - 10 * MINUTE, 1);
    cluster.advance(end, &mut feeds);
    topics.produce("metrics", &[], feeds.scattered);
    feeds.clean.into_iter().for_each(|body| clean.send("/api/v1/write", body));

    let through = rfc3339(end - 2 * MINUTE);
    let [scattered, clean] = [scattered, clean].map(|daemon| {
        daemon.report_through("prod-1", end - 2 * MINUTE);
        let tags =
            format!("SELECT tag, instance, started_at FROM tags WHERE started_at < '{}'", rfc3339(end - 5 * MINUTE));
        let values = format!("SELECT signal, instance, time, round(value, 6) FROM signals WHERE time <= '{through}'");
        [tags, values].map(|sql| daemon.sql(&format!("{sql} ORDER BY 1, 2, 3")))
    });
    assert!(clean[0].iter().any(|row| row["tag"] == "tikv_grpc_latency_skew"), "{:?}", clean[0]);
    assert_eq!(scattered[0], clean[0]);
    assert_eq!(scattered[1].len(), clean[1].len());
    scattered[1].iter().zip(&clean[1]).for_each(|(scattered, clean)| assert_eq!(scattered, clean));
}

#[test]
fn kills_lose_nothing_and_count_nothing_twice() {
    let (topics, start) = (Topics("kills"), ago(40));
    let mut daemon = topics.daemon("checkpoint_interval: 500ms", GENERIC);
    for minutes in [0..10, 10..20, 20..31] {
        let times = || minutes.clone().map(|minute| (start + minute * MINUTE, minute > 20));
        topics.produce("metrics", &["-H", "cluster=by-topic"], times().map(|(at, slow)| latencies(at, slow)));
        topics.produce("logs", &["-H", "cluster=by-topic"], times().map(|(at, _)| log_line(at, "ERROR", "[oops]")));
        times().for_each(|(at, slow)| daemon.send("/api/v1/write?cluster=by-http", latencies(at, slow)));
        // Long enough for routing, and seldom for the commit that follows it.
        eventually("the routing", || (daemon.metric("sigtag_journalled_total") >= 90.0).then_some(()));
        daemon.restart();
    }
    let count = |table: &str, cluster: &str| {
        let through = rfc3339(start + 29 * MINUTE);
        daemon.sql(&format!("SELECT count(*) n FROM {table} WHERE cluster = '{cluster}' AND time <= '{through}'"))[0]["n"].clone()
    };
    for cluster in ["by-topic", "by-http"] {
        daemon.report_through(cluster, start + 29 * MINUTE);
        assert_eq!(count("signals", cluster), 4 * 30);
        assert!(open_tags(&daemon.report(cluster), "node-2").contains(&"latency_above_peers"));
    }
    assert_eq!(count("log_events", "by-topic"), 30);

    let published = |topics: Topics| topics.reports("tags", "by-topic");
    eventually("the tag", || published(topics).into_iter().find(|report| !open_tags(report, "node-2").is_empty()));
    daemon.restart();
    assert!(daemon.process.terminate().success());
    let ids: BTreeSet<_> =
        published(topics).iter().map(|report| (report["sequence"].as_u64(), report["id"].to_string())).collect();
    let sequences: BTreeSet<_> = ids.iter().map(|(sequence, _)| sequence).collect();
    assert_eq!(ids.len(), sequences.len(), "a report that is sent again has the same id: {ids:?}");
}

#[test]
fn a_malformed_message_is_counted_and_logged_with_its_place_and_stops_nothing() {
    let topics = Topics("malformed");
    let mut daemon = topics.daemon("", GENERIC);
    let good = latencies(ago(0), false);
    let messages = [&good[..]].into_iter().chain([&b"{\"cut\": "[..]; 50]).chain([&good[..]]);
    topics.produce("events", &["-p", "2", "-H", "cluster=c"], messages);
    eventually("both good messages", || (daemon.metric("sigtag_journalled_total") == 8.0).then_some(()));
    assert_eq!(daemon.metric("sigtag_dropped_total{reason=\"malformed\"}"), 50.0);
    let log = daemon.process.log();
    assert!(
        log.contains("topic malformed.events partition 2 offset 1:") && log.matches("dropped input").count() == 1,
        "{log}"
    );
    topics.produce("metrics", &["-H", "cluster=d"], [latencies(ago(3), false), latencies(ago(0), false)]);
    topics.produce("metrics", &["-H", "cluster=d", "-H", "instance=db-1"], ["<html>502 Bad Gateway</html>"]);
    let inventory = eventually("the report of it", || {
        Some(daemon.report("d")["evidence_inventory"].take())
            .filter(|found| found["data_sources"]["metrics"] == "partial")
    });
    assert!(inventory["collection_errors"].to_string().contains("from db-1 that could not be read: 1"), "{inventory}");

    // The offsets were committed at the stop, so the next daemon reads only what is new.
    assert!(daemon.process.terminate().success());
    daemon.restart();
    topics.produce("events", &["-p", "2", "-H", "cluster=c"], [good]);
    eventually("the new message", || (daemon.metric("sigtag_journalled_total") == 4.0).then_some(()));
    assert_eq!(daemon.metric("sigtag_dropped_total{reason=\"malformed\"}"), 0.0);
}

#[test]
fn the_journal_is_partitioned_as_java_clients_would_and_takes_requests_larger_than_a_message() {
    let topics = Topics("large");
    let daemon = topics.daemon("", GENERIC);
    let clusters = ["a", "ab", "abc", "abcd", "prod-1", "prod-22", "集群", "a-rather-long-cluster-name"];
    clusters
        .iter()
        .for_each(|cluster| daemon.send(&format!("/api/v1/write?cluster={cluster}"), latencies(ago(0), false)));
    topics.produce(
        "evidence",
        &["-K", ":", "-X", "partitioner=murmur2"],
        clusters.map(|cluster| format!("{cluster}:x")),
    );
    let places = |topic| {
        topics
            .read(topic, "%k:%p\n")
            .lines()
            .filter(|line| !line.starts_with(':'))
            .map(String::from)
            .collect::<BTreeSet<_>>()
    };
    assert_eq!(places("journal"), places("evidence"));

    let start = ago(10);
    let samples: Vec<_> = (0..100_000).map(|index| (start + index, 1.0)).collect();
    daemon.send("/api/v1/write?cluster=big", write_request(&[(Labels::new([("__name__", "m")]), samples)]));
    eventually("every sample", || (daemon.metric("sigtag_engine_samples_total") == 100_032.0).then_some(()));
}

#[test]
fn reports_can_be_protobuf() {
    let topics = Topics("protobuf");
    let daemon = topics.daemon("report_encoding: protobuf", GENERIC);
    let alert = json!({ "status": "firing", "labels": { "alertname": "Slow" }, "startsAt": rfc3339(ago(1)) });
    daemon.send(
        "/api/v1/alertmanager?cluster=c",
        json!({ "version": "4", "receiver": "r", "alerts": [alert] }).to_string(),
    );
    let bytes = eventually("the report", || {
        Some(topics.kcat("evidence").args(["-C", "-e", "-f", "%s"]).output().unwrap().stdout)
            .filter(|bytes| !bytes.is_empty())
    });
    assert_ne!(bytes[0], b'{', "it is no JSON");
    let report = Report::decode(&bytes[..]).unwrap();
    assert_eq!((report.schema.as_str(), report.cluster().as_str()), ("sigtag.v1", "c"));
}

#[test]
fn a_journal_that_no_longer_reaches_back_to_the_checkpoint_is_a_gap() {
    let topics = Topics("expired");
    let mut daemon = topics.daemon("", GENERIC);
    daemon.send("/api/v1/write?cluster=c", latencies(ago(0), false));
    daemon.process.kill();
    topics.expire("journal");
    daemon.restart();
    eventually("the gap", || (daemon.metric("sigtag_gaps_total") > 0.0).then_some(()));
    assert!(daemon.process.log().contains("input was lost: expired.journal partition"));
}

/// How many samples the engines hold of the cluster `c`, or null while its partition changes hands.
fn held_samples(daemon: &Daemon) -> Value {
    let (_, answer) = daemon.try_sql("SELECT sum(items) n FROM sources WHERE cluster = 'c' AND source = 'metrics'");
    serde_json::from_str::<Value>(&answer).unwrap()["rows"][0]["n"].clone()
}

#[test]
fn an_input_topic_that_is_created_anew_is_read_from_its_beginning() {
    let (topics, start) = (Topics("input-anew"), ago(20));
    let daemon = topics.daemon("", GENERIC);
    let produce = |minutes: std::ops::Range<i64>, partition| {
        let messages = minutes.map(|minute| latencies(start + minute * MINUTE, false));
        topics.produce("metrics", &["-p", partition, "-H", "cluster=c"], messages);
    };
    produce(0..1, "2");
    produce(1..4, "0");
    eventually("the first messages", || (held_samples(&daemon) == 16).then_some(()));

    // It comes back with one partition, which is past the old offset before the daemon can look.
    daemon.process.signal("STOP");
    topics.delete_and_wait("metrics");
    produce(4..12, "0");
    daemon.process.signal("CONT");
    eventually("every message", || (held_samples(&daemon) == 48).then_some(()));
    let report = daemon.report_through("c", start + 10 * MINUTE);
    assert_eq!(report["evidence_inventory"]["collection_errors"][0]["tool"], "journal");
}

#[test]
fn a_partition_that_was_unknown_at_the_last_lookup_is_read_with_the_others() {
    let (topics, start) = (Topics("input-grows"), ago(20));
    // The group learns of the partition when its client next asks for the topics.
    let settings = topics
        .settings()
        .replace("kafka: {", "kafka: {topic.metadata.refresh.interval.ms: '1000', metadata.max.age.ms: '3600000', ");
    let daemon = Daemon::configured(&settings, GENERIC);
    let produce = |minute: i64, partition| {
        topics.produce("metrics", &["-p", partition, "-H", "cluster=c"], [latencies(start + minute * MINUTE, false)]);
        eventually("the message", || (held_samples(&daemon) == 4 * (minute + 1)).then_some(()));
    };
    produce(0, "0");
    topics.grow("metrics", 4);
    produce(1, "3");
    produce(2, "0");
    assert_eq!(daemon.metric("sigtag_gaps_total"), 0.0);
}

#[test]
fn a_deleted_journal_is_created_again_and_is_a_gap_whether_or_not_the_daemon_runs() {
    let (topics, start) = (Topics("journal-anew"), ago(20));
    let mut daemon = topics.daemon("", GENERIC);
    let send = |daemon: &Daemon, minute: i64| {
        let body = latencies(start + minute * MINUTE, false);
        eventually("the journal", || (daemon.post("/api/v1/write?cluster=c", &*body).0 == 204).then_some(()));
        eventually("the samples", || (held_samples(daemon) == 4 * (minute + 1)).then_some(()));
    };
    send(&daemon, 0);
    ["journal", "tags"].into_iter().for_each(|topic| topics.delete(topic));
    eventually("the gap", || (daemon.metric("sigtag_gaps_total") > 0.0).then_some(()));
    send(&daemon, 1);
    topics.produce("metrics", &["-H", "cluster=c"], [latencies(start + 2 * MINUTE, false)]);
    eventually("input from a topic", || (held_samples(&daemon) == 12).then_some(()));

    assert!(daemon.process.terminate().success());
    topics.delete_and_wait("journal");
    // The brokers create it with one partition, which outgrows the checkpoint's position.
    topics.produce("journal", &[], ["no entry"; 200]);
    daemon.restart();
    assert!(daemon.process.log().contains("partition 0 was created anew"));
    send(&daemon, 3);
}

#[test]
fn settings_that_cannot_work_are_refused_without_showing_secrets() {
    let mut daemon = Topics("refused").daemon("", &[]);
    assert!(daemon.process.terminate().success());
    let refusal = |yaml: &str| {
        std::fs::write(daemon.folder.path().join("sigtag.yaml"), yaml).unwrap();
        let finished = finish(&mut daemon.twin());
        assert!(finished.code == Some(1) && !finished.stderr.contains("hunter2"), "{}", finished.stderr);
        finished.stderr
    };
    assert!(refusal("").contains("ran on the topic refused.journal"));
    std::fs::remove_dir_all(daemon.state()).unwrap();
    let brokers = format!("brokers: {}", brokers());
    assert!(refusal(&format!("{brokers}\nkafka: {{sasl.pasword: hunter2}}")).contains("sasl.pasword"));
    assert!(refusal(&format!("{brokers}\nkafka: {{sasl.password: hunter2}}\nlisen: x")).contains("lisen"));
    let compacted = "topics: {inputs: [], journal: refused.tags, tags: refused.logs, evidence: refused.evidence}";
    assert!(refusal(&format!("{brokers}\n{compacted}")).contains("refused.tags is compacted"));
    let listed: Value = serde_json::from_str(&stdout(Topics("refused").kcat("journal").args(["-L", "-J"]))).unwrap();
    assert_eq!(listed["topics"][0]["partitions"].as_array().unwrap().len(), 3);
}
