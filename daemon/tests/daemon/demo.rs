//! The demo, and all that the manual says to try on it. One demo serves them all, since it takes a while to start.

use std::process::Command;

use crate::support::feed::{ago, rfc3339};
use crate::support::{Process, sigtag, stdout};
use crate::{cookbook, manual};

#[test]
fn the_demo_finds_its_fault_and_all_that_it_and_the_manual_suggest_works() {
    // The fault begins eight minutes before the demo starts.
    let (temporary, fault) = (tempfile::tempdir().unwrap(), rfc3339(ago(8)));
    let mut demo = Process::start(sigtag().args(["demo", "--listen", "127.0.0.1:0"]).env("TMPDIR", temporary.path()));
    demo.after("Ctrl-C");
    let printed = demo.log();
    assert!(printed.contains("read_path_hotspot"), "{printed}");
    let commands = printed.lines().filter(|line| line.contains(" --url "));
    let answers: Vec<_> = commands.map(|line| stdout(Command::new("bash").args(["-c", line]))).collect();
    let [explanation, baselines, incidents] = &answers[..] else { panic!("{printed}") };
    assert!(
        explanation.contains("previous_week_same_time") && baselines.contains("higher_than_baseline"),
        "{answers:?}"
    );
    let open: Vec<_> = incidents.lines().filter(|line| line.contains(" open ")).collect();
    assert!(matches!(open[..], [only] if only.contains("read_path_hotspot")), "{incidents}");
    let psql = format!("psql {}", demo.after("  psql "));
    assert!(stdout(Command::new("bash").args(["-c", &psql])).contains("tikv_cpu_hot_node"));

    let host = |rest: String| rest.split([' ', '/']).next().unwrap().to_owned();
    let (sql, http) = (host(demo.after("psql postgresql://")), host(demo.after("curl http://")));
    std::thread::scope(|scope| {
        scope.spawn(|| cookbook::finds_the_hot_node(&http, &sql, &fault));
        manual::commands_work(&http, &sql);
    });
    assert!(demo.terminate().success());
    assert_eq!(std::fs::read_dir(temporary.path()).unwrap().count(), 0);
}
