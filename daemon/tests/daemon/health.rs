//! The metrics on which the alert rules rely.

use std::fs;
use std::process::Command;

use crate::support::feed::{MINUTE, ago, scrapes, with_hot_node};
use crate::support::{Daemon, eventually, repository, stdout};

#[test]
fn an_incident_is_a_series_while_it_is_open_and_only_a_recent_ones_first_report_is_timed() {
    let (daemon, long_ago, lately) = (Daemon::start(&[]), ago(100), ago(20));
    let (mut old, mut new) = (with_hot_node(r#"a"b\"#, long_ago), with_hot_node("new", lately));
    let send = |bodies: Vec<Vec<u8>>| bodies.into_iter().for_each(|body| daemon.send("/api/v1/write", body));
    assert_eq!(daemon.metric("sigtag_onset_to_report_seconds_count"), 0.0);
    send(scrapes(&mut new, lately + 20 * MINUTE));
    send(scrapes(&mut old, long_ago + 20 * MINUTE));

    let report = daemon.report_through("a%22b%5C", long_ago + 19 * MINUTE);
    let (class, severity) = (&report["fault_classification"]["primary"]["class"], &report["incident"]["severity"]);
    let open = r#"sigtag_incident_open{cluster="a\"b\\""#;
    assert_eq!(daemon.metric(&format!("{open},class={class},severity={severity}}}")), 1.0);
    let through = daemon.metric(r#"sigtag_data_through_timestamp_seconds{cluster="a\"b\\"}"#) as i64 * 1000;
    assert!((long_ago + 19 * MINUTE..=long_ago + 20 * MINUTE).contains(&through));
    let path = daemon.folder.path().join("metrics");
    fs::write(&path, daemon.get("/metrics").1).unwrap();
    stdout(Command::new("promtool").args(["check", "metrics"]).stdin(fs::File::open(path).unwrap()));

    daemon.report_through("new", lately + 19 * MINUTE);
    assert_eq!(daemon.metric("sigtag_onset_to_report_seconds_count"), 1.0);
    let minutes = daemon.metric("sigtag_onset_to_report_seconds_sum") / 60.0;
    assert!((7.0..15.0).contains(&minutes), "the fault began ten minutes before it was sent, not {minutes}");

    send(scrapes(&mut old, long_ago + 90 * MINUTE));
    eventually("the incident to close", || (!daemon.get("/metrics").1.contains(open)).then_some(()));

    let read = |path| fs::read_to_string(repository().join(path)).unwrap();
    let (metrics, manual) = (daemon.get("/metrics").1, read("docs/operations.md"));
    for word in read("deploy/alerts/rules.yml").split(|letter: char| !letter.is_alphanumeric() && letter != '_') {
        if word.starts_with("sigtag_") && !word.starts_with("sigtag_kafka_") {
            assert!(metrics.contains(&format!("\n{word}")), "the rules read {word}, which is no metric");
        } else if word.starts_with("Sigtag") {
            assert!(manual.contains(&format!("| `{word}` |")), "the manual has no advice for {word}");
        }
    }
}
