//! What sigtag sends to a metrics server, and what it makes of the server's troubles.

use std::sync::atomic::{AtomicU8, Ordering};

use super::*;
use crate::support::free_address;

const SECRET: &str = "plain words";

#[test]
fn credentials_reach_their_server_and_no_other_nor_any_message() {
    let other = Mock::start(|request| ok(matrix(request)));
    let elsewhere = format!("302 Found\r\nLocation: {}/api/v1/query_range", other.url);
    let server = Mock::start(move |request| match request.path.split('/').nth(1).unwrap() {
        "moved" => (elsewhere.clone(), String::new()),
        "echo" => ("500 Oops".into(), format!("{} {SECRET}", request.headers["authorization"].replace(' ', "_"))),
        _ => ok(matrix(request)),
    });
    let check = |path: &str, settings: &str| {
        let yaml = format!("pull: {{prometheus: [{{url: '{}/{path}', {settings}}}]}}", server.url);
        let finished = configured(&yaml, &["check"], &[("THE_SECRET", SECRET)]);
        let said = finished.stdout + &finished.stderr;
        assert!(!said.contains(SECRET) && !said.contains("bWU6"), "{said}");
        (finished.code, said)
    };
    let last = |name: &str| server.requests().pop().unwrap().headers[name].clone();

    assert_eq!(check("prom", "token: {env: THE_SECRET}, headers: {X-Scope-OrgID: 7}").0, Some(0));
    assert_eq!([last("authorization"), last("x-scope-orgid")], [format!("Bearer {SECRET}"), "7".into()]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{SECRET}\n")).unwrap();
    let basic = format!("username: me, password: {{file: {}}}", file.path().display());
    assert_eq!(check("prom", &basic).0, Some(0));
    assert_eq!(last("authorization"), "Basic bWU6cGxhaW4gd29yZHM=");

    assert!(check("echo", &basic).1.contains("answered 500"));
    assert!(check("moved", "headers: {X-Key: {env: THE_SECRET}}").1.contains("redirects"));
    assert!(other.requests().is_empty());
    assert!(check("prom", &format!("token: {SECRET}")).1.contains("keep it out of this file"));

    let in_url = finish(sigtag().args(["check", "--prometheus", &server.url.replace("//", "//me:plain%20words@")]));
    assert!(in_url.code == Some(0) && !in_url.stdout.contains("plain"), "{}", in_url.stdout);
    assert_eq!(last("authorization"), "Basic bWU6cGxhaW4gd29yZHM=");
}

#[test]
fn check_names_every_mistake_and_fails() {
    let yaml = "pull: {prometheus: [{url: 'localhost:9090'}], loki: [{url: 'http://127.0.0.1:1', history: 1d}], \
        topsql: [{url: 'http://127.0.0.1:1'}], clinic: [{url: 'http://127.0.0.1:1', org_id: 1}]}";
    let sources = configured(yaml, &["check", "--offline"], &[]);
    assert_eq!(sources.code, Some(1));
    for expected in
        ["prometheus, entry 1: the URL must", "no setting history", "cluster is missing", "cluster_id is missing"]
    {
        assert!(sources.stderr.contains(expected), "{}", sources.stderr);
    }

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("mine.yaml"),
        "tags:\n  mine:\n    symptom: skew\n    when: [{signal: tikv_cpo, above: 1}]\n",
    )
    .unwrap();
    let manifest = finish(sigtag().arg("check").arg("--manifest").arg(folder.path()));
    assert!(manifest.code == Some(1) && manifest.stderr.contains("mine.yaml:4"), "{}", manifest.stderr);

    let unreachable = finish(sigtag().args(["check", "--prometheus", &format!("http://{}", free_address())]));
    assert!(unreachable.code == Some(1) && unreachable.stdout.contains("no answer from"), "{}", unreachable.stdout);
    assert_eq!(finish(sigtag().arg("backfill")).code, Some(2));
}

#[test]
fn a_range_is_cut_to_what_the_server_allows_and_no_step_is_lost() {
    const ALLOWED: i64 = 2000;
    let points = |request: &Request| (request.number("end") - request.number("start")) / request.number("step") + 1;
    let server = Mock::start(move |request| match request.parameters["query"].starts_with("count(up") {
        true if points(request) > ALLOWED => ("422 Unprocessable".into(), r#"{"error":"too many samples"}"#.into()),
        true => ok(json!({"data": {"resultType": "matrix", "result": []}})),
        false => ok(matrix(request)),
    });
    let finished = configured("step: 1s", &["backfill", "--history", "8h", "--prometheus", &server.url], &[]);
    assert_eq!(finished.code, Some(0), "{}", finished.stderr);

    let mut ranges = server.requests().split_off(1);
    assert!(ranges.iter().all(|request| points(request) <= 11_000));
    ranges.retain(|request| points(request) <= ALLOWED);
    assert!(ranges.windows(2).all(|pair| pair[0].number("end") + 1 == pair[1].number("start")));
    assert!(ranges.iter().map(points).sum::<i64>() >= 8 * 3600);
}

#[test]
fn partial_and_failed_pulls_are_reported_until_one_succeeds_and_a_restart_resumes() {
    let mood = Arc::new(AtomicU8::new(0));
    let shared_mood = mood.clone();
    let server = Mock::start(move |request| {
        let mut answer = matrix(request);
        match shared_mood.load(Ordering::Relaxed) {
            0 => answer["isPartial"] = true.into(),
            1 => answer["warnings"] = json!(["store gateway is down"]),
            2 => return ("503 Unavailable".into(), "starting up".into()),
            _ => answer["warnings"] = json!(["PromQL info: metric might not be a counter"]),
        }
        ok(answer)
    });
    let yaml = format!("step: 5s\npull: {{prometheus: [{{url: '{}', history: 0, delay: 0}}]}}", server.url);
    let mut daemon = Daemon::configured(&yaml, &[]);
    assert!(await_source(&daemon, "mock", "metrics", "partial").contains("marked its answer as partial"));
    mood.store(1, Ordering::Relaxed);
    eventually("the warning", || await_source(&daemon, "mock", "metrics", "partial").contains("gateway").then_some(()));
    mood.store(3, Ordering::Relaxed);
    assert_eq!(await_source(&daemon, "mock", "metrics", "available"), "[]");

    daemon.process.kill();
    let signals =
        || server.requests().into_iter().filter(|request| !request.parameters["query"].contains("timestamp(up"));
    let (asked, last) = (signals().count(), signals().map(|request| request.number("end")).max().unwrap());
    daemon.restart();
    let resumed = eventually("a poll", || signals().nth(asked));
    assert!((last - 30..=last + 5).contains(&resumed.number("start")), "{last} {:?}", resumed.parameters);

    mood.store(2, Ordering::Relaxed);
    assert!(await_source(&daemon, "mock", "metrics", "failed").contains("503"));
}
