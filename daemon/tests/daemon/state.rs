//! The store: what it refuses, and what it can start without.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::feed::{ago, latencies};
use crate::support::{Daemon, finish, sigtag};

/// The folder of an embedded daemon's newest checkpoint.
pub fn newest_checkpoint(state: &Path) -> PathBuf {
    let folders = fs::read_dir(state.join("checkpoints/0000")).unwrap().map(|entry| entry.unwrap().path());
    folders.filter(|folder| folder.join("index").exists()).max().unwrap()
}

/// Each file below `folder`, by its path from there.
pub fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: PathBuf| (path.strip_prefix(folder).unwrap().to_owned(), fs::read(&path).unwrap());
    paths.filter(|path| path.is_file()).map(read).collect()
}

#[test]
fn a_store_that_is_in_use_newer_or_beyond_repair_is_refused_untouched() {
    let mut daemon = Daemon::start(&[]);
    let refusal = |daemon: &Daemon, arguments: &[&str]| {
        let finished = finish(daemon.twin().args(arguments));
        assert_eq!(finished.code, Some(1), "{}", finished.stderr);
        finished.stderr
    };
    assert!(refusal(&daemon, &[]).contains("another sigtag is using"));
    for _ in 0..2 {
        assert!(daemon.process.terminate().success());
        daemon.restart();
    }
    assert!(daemon.process.terminate().success());

    let (state, whole) = (daemon.state(), files(&daemon.state()));
    assert!(refusal(&daemon, &["--step", "5m"]).contains("has steps of 60 s"));
    for (name, from, to, cause) in [
        ("store.json", "\"version\":2", "\"version\":3", "format version 3"),
        ("index", "SIGTAGCP 2", "SIGTAGCP 3", "format version 3"),
        ("index", "position", "posi-ion", "is whole: restore a backup"),
        ("store.json", "}", "", "store.json is damaged"),
    ] {
        let chosen = || whole.iter().filter(|(path, _)| path.ends_with(name));
        let changed = |bytes| String::from_utf8_lossy(bytes).replace(from, to);
        chosen().for_each(|(path, bytes)| fs::write(state.join(path), changed(bytes)).unwrap());
        let before = files(&state);
        let said = refusal(&daemon, &[]);
        assert!(said.contains(cause), "{said}");
        assert!(files(&state) == before, "{cause}: the store was changed");
        chosen().for_each(|(path, bytes)| fs::write(state.join(path), bytes).unwrap());
    }
    assert!(files(&state) == whole);

    whole.keys().filter(|path| path.ends_with("index")).for_each(|path| fs::remove_file(state.join(path)).unwrap());
    let before = files(&state);
    assert!(refusal(&daemon, &[]).contains("is whole: restore a backup"));
    assert!(files(&state) == before);
}

#[test]
fn without_its_first_checkpoint_a_daemon_starts_from_the_journal() {
    let mut daemon = Daemon::start(&["--manifest", "generic", "--cluster", "c"]);
    daemon.send("/api/v1/write", latencies(ago(0), false));
    assert!(daemon.process.terminate().success());
    fs::remove_file(newest_checkpoint(&daemon.state()).join("index")).unwrap();
    daemon.restart();
    assert_eq!((daemon.metric("sigtag_series"), daemon.metric("sigtag_gaps_total")), (4.0, 0.0));
}

#[test]
fn s3_needs_brokers_and_credentials_that_were_asked_for() {
    let refusal = |arguments: &[&str]| {
        let mut command = sigtag();
        command.env_clear().env("AWS_ENDPOINT_URL", "http://127.0.0.1:1").env("AWS_ACCESS_KEY_ID", "test");
        // Should the check fail, the client stops at this one half of a key, before it asks anybody.
        finish(command.args(["run", "--listen", "127.0.0.1:0"]).args(arguments)).stderr
    };
    assert!(refusal(&["--state", "s3://sigtag/a"]).contains("without --brokers"));
    let on_kafka = |state| refusal(&["--brokers", "127.0.0.1:1", "--state", state]);
    assert!(on_kafka("s3://sigtag/a").contains("set AWS_SECRET_ACCESS_KEY"));
    for other in ["gs://sigtag/a", "s3://", "s3://user:hunter2@sigtag/a"] {
        let said = on_kafka(other);
        assert!(said.contains("s3://BUCKET/PREFIX") && !said.contains("hunter2"), "{said}");
    }
}
