//! The web page and `replay --html`. What needs a browser is in `support/browser.py`.

use std::path::Path;

use serde_json::Value;
use sigtag_proto::Labels;
use sigtag_simulator::{Cluster, ClusterSpec, Scenario, Sources, WireOutput};

use crate::support::feed::{MINUTE, ago, rfc3339, scrapes, with_hot_node, write_request};
use crate::support::{Daemon, Process, answer, eventually, finish, python, sigtag, stdout};

const MARKUP: &str = "</script><img src=x onerror=boom()>";
const SECRET: &str = "hunter2-hunter2-";

fn browser(arguments: &[&str]) -> Process {
    Process::start(python("daemon/tests/daemon/support/browser.py").args(arguments))
}

/// The values of the first line of that kind in each plot of `page`.
fn lines(page: &str, kind: &str) -> Vec<Vec<f64>> {
    let values = |rest: &str| {
        let json = rest.split('"').next().unwrap().replace("&quot;", "\"");
        let drawing: Value = serde_json::from_str(&json).unwrap();
        let lines = drawing["lines"].as_array().unwrap().iter().filter(|line| line["kind"] == kind).take(1);
        lines.flat_map(|line| line["values"].as_array().unwrap()).filter_map(Value::as_f64).collect()
    };
    page.split("data-drawing=\"").skip(1).map(values).collect()
}

/// The values of the node in each plot of `page`.
fn plotted(page: &str) -> Vec<Vec<f64>> {
    lines(page, "own")
}

#[test]
fn a_reader_follows_an_incident_with_the_rights_of_their_token() {
    let secrets = tempfile::tempdir().unwrap();
    let tokens = [("all", "[ingest, read, silence]"), ("old", "[read], clusters: [old]")].map(|(name, roles)| {
        let file = secrets.path().join(name);
        std::fs::write(&file, format!("{SECRET}{name}")).unwrap();
        format!("- {{name: {name}, secret: {{file: {}}}, roles: {roles}}}\n", file.display())
    });
    let mut daemon = Daemon::configured(&format!("tokens:\n{}", tokens.concat()), &[]);
    assert_eq!(daemon.get("/").0, 401);
    let request = |method, path| daemon.request(method, path).bearer_auth(format!("{SECRET}all"));
    let send = |request| assert!((200..300).contains(&answer(request).0));

    scrapes(&mut with_hot_node("old", ago(60)), ago(56))
        .into_iter()
        .for_each(|body| send(request("POST", "/api/v1/write").body(body)));
    let mut hot = Cluster::new(ClusterSpec { scrape_seconds: 30, ..ClusterSpec::new("hot", 1) }, ago(20));
    let node = hot.inject(Scenario::HotRangeScan, ago(8), 1).instances[0].clone();
    for until in (ago(19)..=ago(0)).step_by(MINUTE as usize) {
        let mut output = WireOutput::default();
        hot.advance(until, &mut output);
        let mut texts = std::collections::HashMap::<_, String>::new();
        for text in output.texts {
            let marked = text.text.replace("from scores", &format!("from `{MARKUP}`"));
            texts.entry((text.origin, text.stream)).or_default().extend([marked, "\n".into()]);
        }
        for ((origin, _), text) in texts {
            let component = origin.component.map(|component| component.to_string());
            let origin = [("cluster", origin.cluster), ("component", component), ("instance", origin.instance)];
            send(request("POST", "/api/v1/ingest").query(&origin).body(text));
        }
        output.bodies.into_iter().for_each(|body| send(request("POST", "/api/v1/write").body(body)));
    }
    let has_plan = || answer(request("GET", "/api/v1/clusters/hot/report")).1.contains("TableRangeScan").then_some(());
    eventually("the incident", has_plan);

    let mut browser = browser(&["incident", &daemon.url, SECRET, &node, MARKUP]);
    // On a slow machine the scene takes long enough for a cluster that sends nothing to go stale.
    for stage in ["has read", "has followed", "has shared", "now stop the daemon"] {
        scrapes(&mut hot, ago(0)).into_iter().for_each(|body| send(request("POST", "/api/v1/write").body(body)));
        browser.after(stage);
    }
    daemon.process.kill();
    browser.after("all seen");
}

#[test]
fn an_empty_page_fills_by_itself_and_names_stay_text() {
    let daemon = Daemon::start(&["--manifest", "generic"]);
    let (cluster, node) = (format!("a/b?c#d&e \\' OR ''=' \"{MARKUP}"), format!("n,1'; --\"{MARKUP}\\"));
    let mut browser = browser(&["names", &daemon.url, &cluster, &node]);
    browser.after("now send samples");
    for (minute, at) in (ago(15)..=ago(0)).step_by(MINUTE as usize).enumerate() {
        let series = (0..60).map(|number| {
            let name = if number == 0 { node.clone() } else { format!("node-{number}") };
            let value = if number == 0 && minute > 5 { 90.0 } else { 10.0 + ((minute + number) % 3) as f64 / 10.0 };
            (Labels::new([("__name__", "latency"), ("cluster", &cluster), ("instance", &name)]), [(at, value)])
        });
        daemon.send("/api/v1/write", write_request(&series.collect::<Vec<_>>()));
    }
    browser.after("all seen");
}

#[test]
fn a_link_still_shows_an_incident_once_memory_has_let_go_of_its_steps() {
    let mut daemon = Daemon::start(&[]);
    let start = ago(450);
    let spec = ClusterSpec { sources: Sources::METRICS, scrape_seconds: 60, ..ClusterSpec::new("past", 1) };
    let mut cluster = Cluster::new(spec, start);
    cluster.inject(Scenario::HotRangeScan, start + 20 * MINUTE, 1);
    let mut advance = |daemon: &Daemon, minutes| {
        scrapes(&mut cluster, start + minutes * MINUTE).into_iter().for_each(|body| daemon.send("/api/v1/write", body));
        daemon.report_through("past", start + (minutes - 2) * MINUTE)
    };
    let link = format!("/incident?id={}", advance(&daemon, 30)["incident"]["id"].as_str().unwrap());
    assert!(daemon.get(&link).1.contains("Open incident"));
    advance(&daemon, 270);
    let in_memory = plotted(&daemon.get(&link).1).remove(0);
    assert!(daemon.process.terminate().success());
    daemon.restart();
    advance(&daemon, 450);

    let (status, page) = daemon.get(&link);
    assert_eq!(status, 200, "{page}");
    assert!(
        ["Closed incident", "read path hotspot", "tidb_cpu_not_high"].iter().all(|words| page.contains(words)),
        "{page}"
    );
    let high = |values: &[f64]| values.iter().copied().filter(|value| *value > 0.4).collect::<Vec<_>>();
    assert!(high(&in_memory).len() > 10, "{in_memory:?}");
    assert_eq!(high(&plotted(&page)[0]), high(&in_memory));
    assert!(daemon.get("/incidents?class=read_path_hotspot").1.contains("/incident?id=past"));
    assert!(!daemon.get("/incidents?class=transaction_contention").1.contains("/incident?id=past"));
    assert!(daemon.get("/signal?cluster=past&signal=CPU").1.contains("tikv_cpu, "));
}

fn replayed(folder: &Path, arguments: &[&str]) -> String {
    stdout(sigtag().current_dir(folder).args(["replay", "--html", "page.html"]).args(arguments));
    std::fs::read_to_string(folder.join("page.html")).unwrap()
}

#[test]
fn a_replay_is_saved_as_one_file_with_every_incident_of_every_cluster() {
    let folder = tempfile::tempdir().unwrap();
    let simulate = |name: &str, arguments: &str| {
        let mut command = sigtag();
        stdout(
            command
                .current_dir(&folder)
                .args(["simulate", "--history", "12m", "--out", name])
                .args(arguments.split(' ')),
        )
    };
    let said = simulate("late", "--cluster a --scenario hot_range_scan --duration 8m --end 2026-05-21T11:20:00Z");
    simulate("early", "--cluster a --scenario hot_range_scan --duration 68m --end 2026-05-21T10:59:00Z");
    simulate("calm", "--cluster b --duration 1m --end 2026-05-21T10:00:00Z");

    replayed(folder.path(), &["late"]);
    let node = said.trim_end().trim_end_matches('.').rsplit(' ').next().unwrap();
    browser(&["saved", &format!("file://{}/page.html", folder.path().display()), node]).after("all seen");

    let page = replayed(folder.path(), &["early", "late", "calm"]);
    let counts = ["Closed incident in", "Open incident in", "<bdi>b</bdi>: no incident"]
        .map(|words| page.matches(words).count());
    assert_eq!(counts, [1, 1, 1]);
    let page = replayed(folder.path(), &["calm"]);
    assert!(page.contains("<h1>No incident in") && page.contains("last week: under a day of samples"));

    let refused = finish(sigtag().current_dir(&folder).args(["replay", "calm", "--html", "absent/page.html"]));
    assert!(refused.code == Some(2) && refused.stderr.contains("a folder that exists"), "{}", refused.stderr);
}

#[test]
fn a_short_spike_early_in_a_long_replay_keeps_its_height() {
    let folder = tempfile::tempdir().unwrap();
    let row = |(minute, node): (i64, i64)| {
        let value =
            if node == 2 && (100..105).contains(&minute) { 90.0 } else { 10.0 + ((minute + node) % 3) as f64 / 10.0 };
        format!("{},node-{node},{value}\n", rfc3339(1_779_321_600_000 + minute * MINUTE))
    };
    let rows: String = (0..900).flat_map(|minute| (0..4).map(move |node| (minute, node))).map(row).collect();
    std::fs::write(folder.path().join("latency.csv"), format!("time,instance,latency\n{rows}")).unwrap();
    let page = replayed(folder.path(), &["--manifest", "generic", "latency.csv"]);
    let plots = plotted(&page);
    assert_eq!(plots[0].iter().filter(|value| **value == 90.0).count(), 5, "{plots:?}");
    assert!(page.contains(" opened</h1>"));
}

/// PD nodes' logs, in which every disk takes 4.8 s to sync once on each of `days`.
fn slow_syncs(days: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let day = |day: &&str| {
        let line = |minute| {
            let message = match minute {
                5 => r#"[WARN] [wal.go:805] ["slow fdatasync"] [took=4.8s] [expected-duration=1s]"#,
                _ => r#"[INFO] [server.go:1] ["alive"]"#,
            };
            format!("[{day} 10:{minute:02}:10.000 +00:00] {message}\n")
        };
        (0..40).map(line).collect::<String>()
    };
    for node in 0..3 {
        std::fs::write(folder.path().join(format!("pd{node}.log")), days.iter().map(day).collect::<String>()).unwrap();
    }
    folder
}

#[test]
fn a_plot_draws_the_limit_that_its_note_names_and_no_band_of_peers_that_all_pass_it() {
    let page = replayed(slow_syncs(&["2026/05/21"]).path(), &["."]);
    assert!(page.contains("4.8 s against a limit of 3 s"));
    let ends = |kind| lines(&page, kind)[0].iter().copied().reduce(f64::max);
    assert_eq!([ends("limit"), ends("high")], [Some(3.0), Some(1.0)]);
}

const QUEUES: &str = "
extends: none
components: {broker: {}}
signals: {depth: {component: broker, what: queue depth, expr: 'max by (instance) (queue_depth)'}}
tags:
  queue_deep: {about: A queue is deep., symptom: stall, opens_incident: true, when: [{signal: depth, above: 100}]}
";

#[test]
fn pages_speak_only_of_what_the_catalogue_has() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("queues.yaml"), QUEUES).unwrap();
    let daemon = Daemon::start(&["--manifest", folder.path().to_str().unwrap()]);
    let labels = Labels::new([("__name__", "queue_depth"), ("cluster", "mq"), ("job", "broker"), ("instance", "b-0")]);
    for at in (ago(10)..=ago(0)).step_by(MINUTE as usize) {
        daemon.send("/api/v1/write", write_request(&[(labels.clone(), [(at, 500.0)])]));
    }
    let incident = daemon.report_through("mq", ago(2))["incident"]["id"].as_str().unwrap().to_owned();
    for (link, words) in [
        ("/", "A queue is deep"),
        (&format!("/incident?id={incident}"), "limit of 100"),
        ("/incidents", "still open"),
        ("/cluster?id=mq", "<td>broker</td>"),
        ("/signal?cluster=mq&signal=depth", "Queue depth"),
        ("/sources", "<th>Logs</th><th>Events</th>"),
        ("/sql", "log_events"),
    ] {
        let (status, page) = daemon.get(link);
        assert!(status == 200 && page.contains(words), "{link}: {page}");
        let foreign =
            ["topsql", "top_sql", "slow quer", "slow_quer", "tikv"].map(|word| page.to_lowercase().contains(word));
        assert_eq!(foreign, [false; 5], "{link}: {page}");
    }
}

#[test]
fn a_saved_file_lists_incidents_that_the_engine_has_forgotten() {
    let page = replayed(slow_syncs(&["2026/01/21", "2026/05/21"]).path(), &["."]);
    assert!(page.contains("<h1>2 incidents in"));
    assert_eq!(page.matches("<tr id=\"row-").count(), 2);
}

#[test]
fn a_saved_file_replaces_only_a_web_page() {
    let folder = slow_syncs(&["2026/05/21"]);
    let replay = |page| finish(sigtag().current_dir(&folder).args(["replay", "--html", page, "pd1.log"]));
    let log = || std::fs::read(folder.path().join("pd0.log")).unwrap();
    let (before, refused) = (log(), replay("pd0.log"));
    assert!(refused.code == Some(2) && refused.stderr.contains("would overwrite"), "{}", refused.stderr);
    assert_eq!(log(), before);
    assert_eq!([replay("page").code, replay("page").code], [Some(0); 2]);
}

#[test]
fn a_replay_names_the_node_whose_clock_may_be_ahead() {
    let folder = tempfile::tempdir().unwrap();
    let arguments =
        "simulate --scenario skewed_clock --history 12m --duration 15m --end 2026-05-21T10:00:00Z --out feed";
    let said = stdout(sigtag().current_dir(&folder).args(arguments.split(' ')));
    let node = said.trim_end().trim_end_matches('.').rsplit(' ').next().unwrap();
    let page = replayed(folder.path(), &["feed"]);
    let hero = page.split("Candidate classes").next().unwrap();
    assert!(hero.contains("clock is ahead, or") && hero.contains(&format!("the clock of {node} may be ahead")));
    assert!(hero.split("<dt>Since").next().unwrap().contains(node));
}
