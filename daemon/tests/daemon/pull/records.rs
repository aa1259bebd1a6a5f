//! Loki, ng-monitoring and Clinic, as servers of our own that follow their documented or observed protocols.

use super::*;
use crate::support::feed::{ago, log_line};

const NANOS: i64 = 1_000_000;

/// Loki's answer for `lines` of time, pod and text: the oldest in the range, up to a limit that it caps.
fn loki(request: &Request, lines: &[(i64, &str, String)]) -> Reply {
    if request.number("limit") > 5000 || request.parameters["direction"] != "forward" {
        return ("400 Bad Request".into(), "max entries limit per query exceeded".into());
    }
    let range = request.number("start")..request.number("end");
    let mut streams: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
    for (at, pod, text) in lines.iter().filter(|(at, ..)| range.contains(at)).take(request.number("limit") as usize) {
        streams.entry(pod).or_default().push(json!([at.to_string(), text]));
    }
    let stream = |(pod, values)| json!({"stream": {"namespace": "prod", "pod": pod}, "values": values});
    ok(
        json!({"status": "success", "data": {"resultType": "streams", "result": streams.into_iter().map(stream).collect::<Vec<_>>()}}),
    )
}

/// Numbered lines of two pods, in runs that share a timestamp.
fn runs(lengths: &[usize]) -> Vec<(i64, &'static str, String)> {
    let start = ago(5);
    let times = lengths.iter().zip(0..).flat_map(|(&length, run)| std::iter::repeat_n(start * NANOS + run, length));
    let line = |(at, number): (i64, usize)| {
        let text = log_line(start + number as i64, "WARN", "[\"slow fdatasync\"] [took=1ms]");
        (at, ["main-pd-0", "main-pd-1"][number % 2], text)
    };
    times.zip(0..).map(line).collect()
}

fn journalled(daemon: &Daemon) -> f64 {
    daemon.metric("sigtag_journalled_total")
}

#[test]
fn loki_is_paged_through_equal_timestamps_without_loss_or_repeat_also_across_a_restart() {
    let lines = runs(&[1990, 20, 1, 2500, 2000, 3]);
    let total = lines.len();
    let server = Mock::start(move |request| loki(request, &lines));
    let yaml = format!("step: 5s\npull: {{loki: [{{url: '{}', query: '{{namespace=\"prod\"}}'}}]}}", server.url);
    let mut daemon = Daemon::configured(&yaml, &[]);
    // Each line is a record, and so is the first `ok`.
    eventually("the lines", || (journalled(&daemon) > total as f64).then_some(()));
    assert_eq!(journalled(&daemon), (total + 1) as f64);

    daemon.restart();
    eventually("a poll", || (journalled(&daemon) > 0.0).then_some(()));
    assert_eq!(journalled(&daemon), 1.0);
    assert_eq!(await_source(&daemon, "prod-main", "logs", "available"), "[]");
}

#[test]
fn lines_that_reach_loki_late_are_judged_and_the_others_count_once() {
    let (mut lines, is_first) = (runs(&[3]), std::sync::atomic::AtomicBool::new(true));
    lines.push((ago(4) * NANOS, "main-pd-2", log_line(ago(4), "FATAL", "[late]")));
    // The last line appears only once its time has been read.
    let server = Mock::start(move |request| {
        loki(request, &lines[..if is_first.swap(false, std::sync::atomic::Ordering::Relaxed) { 3 } else { 4 }])
    });
    let yaml = format!("step: 2s\npull: {{loki: [{{url: '{}', query: '{{a=\"b\"}}'}}]}}", server.url);
    let daemon = Daemon::configured(&yaml, &[]);
    await_rows(&daemon, "select 1 from log_events where instance = 'main-pd-2'", 1);
    assert_eq!(daemon.sql("select sum(count) as lines from log_events"), [json!({"lines": 4})]);
}

#[test]
fn loki_says_when_it_cannot_give_all_lines_or_has_none() {
    let check = |lengths: &[usize]| {
        let lines = runs(lengths);
        let server = Mock::start(move |request| loki(request, &lines));
        let yaml = format!("pull: {{loki: [{{url: '{}', query: '{{a=\"b\"}}', cluster: prod-main}}]}}", server.url);
        Daemon::configured(&yaml, &[])
    };
    check(&[5001]).process.after("pull partial: over 5000 lines share one timestamp");
    check(&[]).process.after("pull empty");
}

/// ng-monitoring's answers, with a point at each window's end.
fn top_sql(request: &Request) -> Reply {
    if request.path.ends_with("/instances") {
        return ok(json!({"status": "ok", "data": [{"instance": "tikv-0", "instance_type": "tikv"}]}));
    }
    assert_eq!([&request.parameters["window"], &request.parameters["instance"]], ["60s", "tikv-0"]);
    let times: Vec<_> = (request.number("start")..=request.number("end")).rev().step_by(60).collect();
    let plan = json!({"timestamp_sec": times, "cpu_time_ms": vec![500; times.len()], "exec_count_per_sec": 2});
    ok(json!({"status": "ok", "data": [{"sql_digest": "ab".repeat(32), "sql_text": "select ?", "plans": [plan]}]}))
}

#[test]
fn top_sql_is_polled_for_each_instance_and_step() {
    let server =
        Mock::start(|request| if request.path.starts_with("/topsql/v1/") { top_sql(request) } else { ok(json!({})) });
    let daemon = Daemon::configured(&format!("pull: {{topsql: [{{url: '{}', cluster: main}}]}}", server.url), &[]);
    let rows = await_rows(&daemon, "select cluster, instance, cpu_ms, round(executions) as executions from top_sql", 5);
    let expected = json!({"cluster": "main", "instance": "tikv-0", "cpu_ms": 500.0, "executions": 120.0});
    assert!(rows.iter().all(|row| *row == expected), "{rows:?}");
}

#[test]
fn clinic_gives_five_sources_to_one_cluster() {
    for is_cloud in [false, true] {
        let (lines, at) = (runs(&[2]), ago(6) / 1000);
        let server = Mock::start(move |request| match (request.path.as_str(), is_cloud) {
            _ if request.headers["x-orgid"] != "11" || request.headers["x-clusterid"] != "22" => {
                ("403 No".into(), "".into())
            }
            ("/clinic/api/v1/data/metrics", false) | ("/data-proxy/metrics/22/api/v1/query_range", true) => {
                ok(matrix(request))
            }
            ("/data-proxy/loki/22/api/v1/query_range", _) => loki(request, &lines),
            ("/ngm/api/v1/topsql/instances" | "/ngm/api/v1/topsql/summary", _) => top_sql(request),
            ("/ngm/api/v1/slow_query/list", false) => {
                ok(json!([at, at - 1800].map(|at| json!({"timestamp": at, "query_time": 2, "query": "select 'kit'"}))))
            }
            ("/data-proxy/query", true) if request.body.contains("slow_query_logs") => {
                ok(json!({"columns": ["time", "query_time", "query"], "rows": [[at.to_string(), "2", "select 'kit'"]]}))
            }
            ("/clinic/api/v1/activityhub/applications/11/targets/22/activities", _) => {
                ok(json!({"total": 1, "activities": [{"name": "BackupCluster", "calibration_time": at}]}))
            }
            _ => ("404 Not Found".into(), String::new()),
        });
        let settings =
            format!("url: '{}', org_id: 11, cluster_id: 22, cloud: {is_cloud}, cluster: mine, history: 0", server.url);
        let yaml = format!("pull: {{clinic: [{{{settings}}}]}}");
        let check = configured(&yaml, &["check"], &[]);
        assert!(check.stdout.contains("sources: metrics, logs, topsql, slow_query, events"), "{}", check.stdout);
        assert_eq!((check.code, check.stdout.matches("Cluster ").count()), (Some(0), 1), "{}", check.stdout);

        let daemon = Daemon::configured(&yaml, &[]);
        let queries = await_rows(&daemon, "select cluster, excerpt from slow_queries", 1);
        assert_eq!(queries, [json!({"cluster": "mine", "excerpt": "select ?"})]);
    }
}
