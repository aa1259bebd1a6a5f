//! Seeded faults against real daemons, a real broker and a real S3 server. Simulated clusters are fed throughout, and
//! the same input goes to an undisturbed daemon: in the end both must have the same samples, tags and incidents.
//! Where senders lag, what differs must have been reported as not judged.
//!
//! `scripts/faults` runs the long schedules.

mod agents;
mod deployment;
mod feed;
mod invariant;
mod schedule;
mod scraped;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::Value;

pub use self::deployment::table;
use self::deployment::{Deployment, await_steps};
use self::feed::{Feed, SHARDED, Way};
use self::schedule::Fault::{self, *};
use crate::support::feed::MINUTE;
use crate::support::feed::rfc3339;
use crate::support::kafka::Topics;
use crate::support::s3::Bucket;
use crate::support::{Daemon, eventually};

#[test]
fn three_replicas_on_kafka_and_s3_come_through_faults() {
    let Some(bucket) = Bucket::new("faults-short") else { return };
    run(
        Deployment::on_kafka(Topics("faults-short"), bucket),
        &[Lag, Storm, Kill, Resend, Freeze, StoreOutage, Scale],
        1,
    );
}

#[test]
fn an_embedded_daemon_comes_through_faults() {
    let faults = [Lag, Storm, Kill, Resend, Freeze, Kill, DamagedCheckpoint, Terminate, Backlog, Kill];
    run(Deployment::embedded(None), &faults, 1);
}

#[test]
#[ignore = "run by scripts/faults, since it restarts the broker that all tests share"]
fn long_on_kafka() {
    let kinds = [Kill, Kill, Kill, Kill, Freeze, Freeze, Terminate, Scale, StoreOutage, StoreOutage];
    let deployment = Deployment::on_kafka(Topics("faults-long"), Bucket::new("faults-long").expect("S3 is needed"));
    run_long(deployment, &kinds, &[BrokerRestart, Backlog]);
}

#[test]
#[ignore = "run by scripts/faults, which makes a small disk for it"]
fn long_embedded() {
    let disk = std::env::var_os("FAULTS_DISK").expect("FAULTS_DISK names a small file system");
    let kinds = [Kill, Kill, Kill, Freeze, Terminate, FullDisk, DamagedCheckpoint];
    run_long(Deployment::embedded(Some(disk.into())), &kinds, &[Backlog]);
}

/// Every tenth fault is one of the `slow` ones.
fn run_long(deployment: Deployment, kinds: &[Fault], slow: &[Fault]) {
    let [count, seed] = ["FAULTS", "FAULTS_SEED"].map(|name| std::env::var(name).unwrap().parse::<usize>().unwrap());
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let kinds = [kinds, &[Lag, Lag, Resend, Resend, Storm]].concat();
    let draw = |number| if number % 10 == 4 { slow[number / 10 % slow.len()] } else { *random.choice(&kinds).unwrap() };
    run(deployment, &(0..count).map(draw).collect::<Vec<_>>(), seed as u64);
}

fn run(mut deployment: Deployment, faults: &[Fault], seed: u64) {
    let (began, calm) = (Instant::now(), Daemon::start(&[]));
    let minutes = schedule::HOUR + faults.iter().map(|fault| fault.minutes()).sum::<i64>();
    let mut feed = Feed::start(&deployment, &calm.url, minutes, seed);
    feed.release(schedule::HOUR, Duration::ZERO);
    feed.wait(Way::Topics);
    deployment.scale_to(deployment.full_size());
    let prometheus = scraped::Prometheus::start(&deployment.urls, &calm.url);

    let (mut random, mut stored) = (fastrand::Rng::with_seed(seed), BTreeMap::new());
    for (number, fault) in faults.iter().enumerate() {
        println!("{:4} s: fault {} of {}: {fault:?}", began.elapsed().as_secs(), number + 1, faults.len());
        fault.inflict(&mut deployment, &mut feed, &mut random);
        // A third of the faults come on top of the recovery from the one before.
        if random.u8(..3) > 0 {
            deployment.settle();
        }
        [Way::Topics, Way::Http].into_iter().for_each(|way| feed.wait(way));
        for (path, content) in deployment.bucket.iter().flat_map(Bucket::objects) {
            assert_eq!(*stored.entry(path.clone()).or_insert(content.clone()), content, "{path} was overwritten");
        }
    }

    prometheus.stop_scraping();
    feed.catch_up();
    [Way::Topics, Way::Http].into_iter().for_each(|way| feed.wait(way));
    let has_scraped_a_fault = began.elapsed().as_secs_f64() > scraped::PERIOD;
    let expected = judged(&calm.url, &feed);
    deployment.settle();
    compare(&judged(&deployment.url(&mut random), &feed), &expected);
    for cluster in &feed.clusters {
        let rows = |name| expected[&(cluster.clone(), name)].len();
        assert!(rows("tags") > 0 && rows("incidents") > 0, "{cluster} had no fault to find");
    }
    // What a single daemon restores after an orderly stop is the same again.
    deployment.scale_to(0);
    deployment.scale_to(1);
    deployment.settle();
    compare(&judged(&deployment.url(&mut random), &feed), &expected);
    let sharded = invariant::check(&deployment, &calm, SHARDED, Some(feed.end - MINUTE));
    let scraped = invariant::check(&deployment, &calm, scraped::CLUSTER, None);
    assert!(sharded.incidents > 0 && (scraped.incidents > 0 || !has_scraped_a_fault), "no fault to find");
    drop(prometheus);
    let (restored, newest) = (deployment.url(&mut random), rfc3339(feed.end - 2 * MINUTE));
    let sql = format!(
        "SELECT cluster, sum(count) FROM log_events WHERE time < '{newest}' AND cluster <> '{SHARDED}' GROUP BY 1 ORDER BY 1"
    );
    let request =
        crate::support::http().post(format!("{restored}/api/v1/sql")).json(&serde_json::json!({ "sql": sql }));
    let counts: Value = request.send().unwrap().json().unwrap();
    assert_eq!(counts["rows"], Value::from(calm.sql(&sql)), "the lines of the whole run, in memory and in Parquet");
    deployment.assert_no_gap_and_a_bounded_store();

    if let Some(topics) = deployment.topics {
        feed.clusters.iter().for_each(|cluster| assert_one_history(&topics.reports("tags", cluster)));
        lose_the_journal(&mut deployment, &mut feed, topics);
    }
    let total =
        |name| expected.iter().filter(|((_, table), _)| *table == name).map(|(_, rows)| rows.len()).sum::<usize>();
    let [tags, incidents, values] = ["tags", "incidents", "signals"].map(total);
    let mut counts = BTreeMap::new();
    faults.iter().for_each(|fault| *counts.entry(fault).or_insert(0) += 1);
    println!("{counts:?} over {minutes} simulated minutes, in {} s", began.elapsed().as_secs());
    println!("equal: {tags} tags, {incidents} incidents, {values} signal values");
    println!("lagging shards: {sharded:?}\nPrometheus: {scraped:?}");
}

type Tables = BTreeMap<(String, &'static str), Vec<String>>;

/// What the daemon at `url` says of each cluster, once it has judged all but the last minute.
fn judged(url: &str, feed: &Feed) -> Tables {
    let mut tables = Tables::new();
    for cluster in &feed.clusters {
        await_steps(url, cluster, feed.end - MINUTE);
        for name in ["tags", "incidents", "signals", "log_events", "sources"] {
            let mut rows = table(url, cluster, name);
            // Of the sources, the count of metric samples. That of logs includes a router's notes that logs arrive.
            rows.retain(|row| name != "sources" || row.contains("metrics"));
            // Memory holds six hours of lines, back from a moment that two daemons need not share.
            let oldest = rfc3339(feed.end - 350 * MINUTE);
            rows.retain(|row| name != "log_events" || row.split(" | ").nth(1) > Some(&oldest));
            tables.insert((cluster.clone(), name), rows);
        }
    }
    tables
}

#[track_caller]
fn compare(found: &Tables, expected: &Tables) {
    let mut differences = String::new();
    for ((place, found), expected) in
        found.iter().zip(expected.values()).filter(|((_, found), expected)| found != expected)
    {
        differences += &format!("{place:?}: {} rows, not {}\n", found.len(), expected.len());
        let [found, expected] = [found, expected].map(BTreeSet::from_iter);
        found.difference(&expected).take(6).for_each(|row| differences += &format!("  + {row}\n"));
        expected.difference(&found).take(6).for_each(|row| differences += &format!("  - {row}\n"));
    }
    assert!(differences.is_empty(), "against the undisturbed run:\n{differences}");
}

/// However often and by whichever replica a report was sent, it is the same, and none is left out.
fn assert_one_history(reports: &[Value]) {
    let mut ids = BTreeMap::new();
    for report in reports {
        assert_eq!(*ids.entry(report["sequence"].as_u64().unwrap()).or_insert(&report["id"]), &report["id"]);
    }
    assert!(!ids.is_empty() && ids.keys().copied().eq(1..=ids.len() as u64), "{:?}", ids.keys());
}

/// The journal's retention passes the checkpoint. A consumer that keeps the highest sequence must hear of it.
fn lose_the_journal(deployment: &mut Deployment, feed: &mut Feed, topics: Topics) {
    deployment.kill(0);
    // Input is acknowledged, but no checkpoint covers it.
    deployment.checkpoint_interval = "1h";
    deployment.scale_to(1);
    deployment.settle();
    feed.release(1, Duration::ZERO);
    feed.wait(Way::Http);
    deployment.kill(0);
    topics.expire("journal");
    deployment.scale_to(1);
    deployment.settle();
    eventually("the gap in the latest report", || {
        feed.release(1, Duration::ZERO);
        feed.wait(Way::Http);
        let reports = topics.reports("tags", &feed.clusters[0]);
        let latest = reports.iter().rev().max_by_key(|report| report["sequence"].as_u64())?;
        let errors = latest["evidence_inventory"]["collection_errors"].as_array()?;
        errors.iter().any(|error| error["tool"] == "journal").then_some(())
    });
}
