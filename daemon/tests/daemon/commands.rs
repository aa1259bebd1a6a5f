//! The command line: usage, settings, and the commands that are not about one protocol.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::Value;
use sigtag_simulator::{Cluster, ClusterSpec, Scenario, Sources, WireOutput};

use crate::support::feed::{MINUTE, ago, latencies, open_tags, rfc3339};
use crate::support::{Daemon, finish, sigtag, stdout};

#[test]
fn every_help_has_an_example_and_describes_each_argument() {
    let (mut waiting, mut seen) = (vec!["sigtag".to_owned()], Vec::new());
    while let Some(command) = waiting.pop() {
        let help = stdout(sigtag().args(command.split(' ').skip(1)).arg("-h"));
        let (usage, examples) = help.split_once("\nExample").unwrap_or_default();
        assert!(examples.contains(&command), "{help}");
        for (_, about) in usage.lines().filter_map(|line| line.trim_start().split_once("  ")) {
            assert!(!about.trim_start().starts_with('['), "{command}: only {about}");
        }
        let listed = usage.split_once("Commands:\n").unwrap_or_default().1.lines().take_while(|line| !line.is_empty());
        let names = listed.filter_map(|line| line.split_whitespace().next()).filter(|&name| name != "help");
        waiting.extend(names.map(|name| format!("{command} {name}")));
        seen.push(command);
    }
    assert!(seen.contains(&"sigtag case draft".to_owned()), "{seen:?}");
}

#[test]
fn completions_know_the_scenarios() {
    assert!(stdout(sigtag().args(["completions", "bash"])).contains("pd_disk_stall"));
}

#[test]
fn wrong_usage_is_status_2_and_failure_is_1_and_both_say_what_to_do() {
    let mut daemon = Daemon::start(&[]);
    let taken = daemon.url.trim_start_matches("http://").to_owned();
    let check = |daemon: &Daemon, arguments: &str, code, advice: &str| {
        let finished = finish(daemon.cli(&[]).current_dir(&daemon.folder).args(arguments.split(' ')));
        assert!(
            finished.code == Some(code) && finished.stderr.contains(advice),
            "{arguments}: {:?} {}",
            finished.code,
            finished.stderr
        );
    };
    check(&daemon, "run --listen 0.0.0.0:0", 2, "--allow-unauthenticated");
    check(&daemon, "run --listen 7411", 2, "a host and a port");
    check(&daemon, "run --step 1.5s", 2, "whole number");
    check(&daemon, "run --timezone Mars/Olympus", 2, "Asia/Shanghai");
    check(&daemon, "run --manifest tidbb", 2, "tidb, generic or a folder");
    check(&daemon, "silence add", 2, "--for");
    check(&daemon, "replay absent.log", 1, "Check the path");
    check(&daemon, "simulate --scenario fire --out x", 2, "--list");
    check(&daemon, &format!("run --listen {taken}"), 1, "choose another with --listen");
    check(&daemon, "run --listen 127.0.0.1:0 --state s3://bucket", 2, "must be a folder");
    check(&daemon, "explain --signal x", 1, "docs/input.md");
    check(&daemon, "silence expire x", 1, "silence list");
    assert!(daemon.process.terminate().success());
    check(&daemon, "sql SELECT", 1, "start `sigtag run`");
}

#[test]
fn a_flag_overrides_a_variable_which_overrides_the_file() {
    let mut daemon = Daemon::configured("manifest: generic\ncluster: from-file", &[]);
    for (variable, flag, expected) in
        [(None, None, "from-file"), (Some("variable"), None, "variable"), (Some("variable"), Some("flag"), "flag")]
    {
        daemon.process.kill();
        std::fs::remove_dir_all(daemon.state()).unwrap();
        let mut command = daemon.twin();
        command.envs(variable.map(|id| ("SIGTAG_CLUSTER", id))).args(flag.map(|id| format!("--cluster={id}")));
        (daemon.process, daemon.url) = Daemon::launch(command);
        daemon.send("/api/v1/write", latencies(ago(0), false));
        assert!(daemon.get("/api/v1/clusters").1.contains(&format!("\"id\":\"{expected}\"")));
    }
}

#[test]
fn the_documented_settings_load() {
    let page = std::fs::read_to_string(crate::support::repository().join("docs/reference/running.md")).unwrap();
    let yaml = page.split_once("```yaml").unwrap().1.split_once("```").unwrap().0;
    assert_eq!(Daemon::configured(yaml, &[]).get("/readyz").0, 200);
}

#[test]
fn a_silence_outlasts_a_restart_and_keeps_its_tags_from_opening_an_incident() {
    let (mut daemon, start) = (Daemon::start(&[]), ago(20));
    let spec = |id| ClusterSpec { sources: Sources::METRICS, scrape_seconds: 30, ..ClusterSpec::new(id, 1) };
    let mut clusters = ["muted", "loud"].map(|id| Cluster::new(spec(id), start));
    let [hot, _] = clusters
        .each_mut()
        .map(|cluster| cluster.inject(Scenario::HotRangeScan, start + 10 * MINUTE, 1).instances.remove(0));
    let mut feed = |daemon: &Daemon, minutes: i64| {
        let mut output = WireOutput::default();
        clusters.iter_mut().for_each(|cluster| cluster.advance(start + minutes * MINUTE, &mut output));
        output.bodies.into_iter().for_each(|body| daemon.send("/api/v1/write", body));
    };
    feed(&daemon, 2);
    let add = ["silence", "add", "--start", &rfc3339(start), "--for", "2h", "--tag", "*", "--output", "json"];
    assert_eq!(finish(&mut daemon.cli(&add)).code, Some(2));
    assert!(finish(daemon.cli(&add).args(["--cluster", "mute"])).stderr.contains("include loud, muted"));
    let silence: Value = serde_json::from_str(&stdout(daemon.cli(&add).args(["--cluster", "muted"]))).unwrap();
    let id = silence["id"].as_str().unwrap();
    daemon.restart();
    feed(&daemon, 20);

    let [muted, loud] = ["muted", "loud"].map(|cluster| daemon.report_through(cluster, start + 19 * MINUTE));
    assert!(open_tags(&muted, &hot).contains(&"tikv_cpu_hot_node"), "{muted}");
    assert!(muted["incident"].is_null() && muted["signal_tags"][0]["silenced_by"] == id, "{muted}");
    assert_eq!(loud["incident"]["state"], "open");
    assert!(stdout(&mut daemon.cli(&["silence", "list"])).contains(&format!("{id}  muted    active")));
    assert!(stdout(&mut daemon.cli(&["silence", "expire", id])).contains("expired"));
    assert!(!stdout(&mut daemon.cli(&["silence", "list"])).contains("active"));
}

#[test]
fn a_simulated_fault_is_explained_alike_from_files_from_a_daemon_and_from_a_replays_state() {
    let (mut daemon, end) = (Daemon::start(&[]), ago(0));
    let simulate =
        ["simulate", "--scenario", "hot-range-scan", "--history", "15m", "--duration", "10m", "--end", &rfc3339(end)];
    let truth = stdout(sigtag().args(simulate).args(["--url", &daemon.url]));
    assert_eq!(stdout(sigtag().current_dir(&daemon.folder).args(simulate).args(["--out", "files"])), truth);
    let hot = truth.rsplit_once(" on ").unwrap().1.trim_end().trim_end_matches('.');

    let explain = ["explain", "--signal", "tikv_cpu", "--instance", hot, "--at", &rfc3339(end - 2 * MINUTE)];
    daemon.report_through("simulated", end - 2 * MINUTE);
    let live = stdout(&mut daemon.cli(&explain));
    assert!(live.contains("peer") && live.contains("tikv_cpu_hot_node"), "{live}");
    // What follows "at its furthest" covers the whole episode, of which each has seen a different part.
    let verdicts =
        |text: &str| text.lines().map(|line| line.split("at its furthest").take(1).collect()).collect::<Vec<String>>();
    assert_eq!(verdicts(&stdout(sigtag().current_dir(&daemon.folder).args(explain).arg("files"))), verdicts(&live));
    assert!(finish(&mut daemon.cli(&["explain", "--signal", "tikv_cpuu"])).stderr.contains("`tikv_cpu`"));

    assert!(daemon.process.terminate().success());
    let replay = || finish(sigtag().current_dir(&daemon.folder).args(["replay", "files", "--state", "sigtag-state"]));
    assert!(replay().stderr.contains("holds a daemon's state"));
    std::fs::remove_dir_all(daemon.state()).unwrap();
    assert_eq!(replay().code, Some(0));
    daemon.restart();
    assert_eq!(verdicts(&stdout(&mut daemon.cli(&explain))), verdicts(&live));
}

#[test]
fn an_offline_check_finds_a_mistake_in_the_kafka_settings() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("sigtag.yaml"), "kafka: {sasl.mechanizm: PLAIN}").unwrap();
    let output =
        sigtag().current_dir(&folder).args(["check", "--offline", "--config", "sigtag.yaml"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("no property sasl.mechanizm"));
}

#[test]
fn a_table_is_aligned_by_the_width_that_its_text_takes_on_a_terminal() {
    let table = stdout(&mut Daemon::start(&[]).cli(&["sql", "SELECT '集群一' AS id, 1 AS n"]));
    assert_eq!(table, "id      n\n------  -\n集群一  1\n");
}

#[test]
fn a_daemon_that_lacks_a_call_is_said_to_be_of_another_version() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (stream, body) = (listener.accept().unwrap().0, r#"{"error": "no such path"}"#);
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        write!(&stream, "HTTP/1.1 404 Not Found\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
    });
    let refused = finish(sigtag().args(["explain", "--signal", "latency", "--url", &url]));
    assert!(refused.code == Some(1) && refused.stderr.contains("another version of sigtag"), "{}", refused.stderr);
}
