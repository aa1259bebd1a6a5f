//! Tokens, their roles and clusters, and TLS.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};
use sigtag_proto::Labels;
use tempfile::TempDir;

use crate::support::feed::{ago, latencies, log_line, rfc3339, scrapes, with_hot_node, write_request};
use crate::support::kafka::Topics;
use crate::support::{Daemon, Process, answer, eventually, finish, repository, sigtag, stdout};

const GENERIC: &[&str] = &["--manifest", "generic"];
const SECRET: &str = "hunter2-hunter2-";

pub fn secret(name: &str) -> String {
    format!("{SECRET}{name}")
}

/// `tokens:` for a sender, a reader, a silencer, and `team`, which has every role on the clusters `team-*`.
fn tokens(folder: &TempDir) -> String {
    let roles = ["[ingest]", "[read]", "[silence]", "[ingest, read, silence], clusters: [team-*]"];
    let entries = ["sender", "reader", "silencer", "team"].into_iter().zip(roles).map(|(name, roles)| {
        let file = folder.path().join(name);
        std::fs::write(&file, secret(name) + "\r\n").unwrap();
        format!("- {{name: {name}, secret: {{file: {}}}, roles: {roles}}}\n", file.display())
    });
    "tokens:\n".to_owned() + &entries.collect::<String>()
}

pub fn guarded(arguments: &[&str]) -> (Daemon, TempDir) {
    let secrets = tempfile::tempdir().unwrap();
    (Daemon::configured(&tokens(&secrets), arguments), secrets)
}

fn request(daemon: &Daemon, token: &str, line: &str) -> RequestBuilder {
    let (method, path) = line.split_once(' ').unwrap();
    daemon.request(method, path).bearer_auth(secret(token))
}

pub fn certificate() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    stdout(Command::new(repository().join("scripts/certificate")).arg(folder.path()));
    folder
}

pub fn tls(certificate: &Path, key: &Path) -> String {
    format!("tls: {{certificate: {0}/server.pem, key: {1}/key.pem}}\n", certificate.display(), key.display())
}

fn trusting(folder: &TempDir) -> Client {
    let authority = reqwest::Certificate::from_pem(&std::fs::read(folder.path().join("ca.pem")).unwrap()).unwrap();
    Client::builder().no_proxy().tls_built_in_root_certs(false).add_root_certificate(authority).build().unwrap()
}

#[test]
fn each_route_takes_its_own_role_and_no_other() {
    let (daemon, secrets) = guarded(GENERIC);
    for (line, owner) in [
        ("POST /api/v1/write", "sender"),
        ("POST /v1/metrics", "sender"),
        ("POST /v1/logs", "sender"),
        ("POST /api/v1/ingest", "sender"),
        ("POST /api/v1/alertmanager", "sender"),
        ("POST /api/v1/sql", "reader"),
        ("GET /api/v1/clusters", "reader"),
        ("GET /api/v1/clusters/c/report", "reader"),
        ("GET /api/v1/clusters/c/explain?signal=x", "reader"),
        ("GET /api/v1/reports/stream", "reader"),
        ("GET /api/v1/silences", "reader"),
        ("GET /metrics", "reader"),
        ("POST /api/v1/silences", "silencer"),
        ("DELETE /api/v1/silences/1", "silencer"),
    ] {
        let (method, path) = line.split_once(' ').unwrap();
        let anonymous = daemon.request(method, path).send().unwrap();
        assert_eq!(anonymous.status(), 401, "{line}");
        assert_eq!(anonymous.headers()["www-authenticate"], r#"Basic realm="sigtag""#);
        for token in ["sender", "reader", "silencer", "stranger"] {
            let status = request(&daemon, token, line).send().unwrap().status().as_u16();
            let expected = if token == "stranger" { Some(401) } else { (token != owner).then_some(403) };
            assert_eq!([401, 403].contains(&status).then_some(status), expected, "{token}: {line}");
        }
    }
    assert_eq!((daemon.get("/healthz").0, daemon.get("/readyz").0), (200, 200));

    let basic = |user, password: &str| answer(daemon.request("GET", "/metrics").basic_auth(user, Some(password))).0;
    assert_eq!(basic("reader", &secret("reader")), 200);
    assert_eq!([basic("sender", &secret("reader")), basic("reader", SECRET), basic("reader", "")], [401; 3]);
    assert_eq!(answer(request(&daemon, "reader", "GET /metrics").header("origin", "https://page.example")).0, 403);
    assert_eq!(answer(request(&daemon, "reader", "GET /metrics").header("host", "rebound.example")).0, 403);
    assert!(answer(request(&daemon, "reader", "GET /metrics")).1.contains("\nsigtag_denied_total 61\n"));

    let refused = finish(&mut daemon.cli(&["silence", "list"]));
    assert!(refused.code == Some(1) && refused.stderr.contains("SIGTAG_TOKEN"), "{}", refused.stderr);
    stdout(daemon.cli(&["silence", "list"]).env("SIGTAG_TOKEN", secret("reader")));
    stdout(daemon.cli(&["sql", "SELECT 1", "--token-file"]).arg(secrets.path().join("reader")));
    assert!(!daemon.process.log().contains("hunter2"), "{}", daemon.process.log());
}

#[test]
fn a_limited_token_writes_only_to_its_clusters() {
    let (daemon, _secrets) = guarded(GENERIC);
    let post = |token, path: &str, body: Vec<u8>| answer(request(&daemon, token, &format!("POST {path}")).body(body));
    let series = |cluster| (Labels::new([("__name__", "latency"), ("cluster", cluster)]), [(ago(0), 1.0)]);
    // The router now knows this series, so the next sender's copy would not be parsed.
    assert_eq!(post("sender", "/api/v1/write", write_request(&[series("other")])).0, 204);
    let (status, cause) = post("team", "/api/v1/write", write_request(&[series("other"), series("team-a")]));
    assert!(status == 403 && cause.contains("refused 1 and kept 1"), "{status} {cause}");

    let (line, time) = (log_line(ago(0), "ERROR", r#"["failed"]"#), rfc3339(ago(0)));
    let alert = json!({ "version": "4", "status": "firing", "alerts": [
        { "status": "firing", "labels": { "alertname": "Slow", "cluster": "new" }, "startsAt": time }] });
    for (path, body) in [
        ("/api/v1/write?cluster=new", latencies(ago(0), false)),
        ("/api/v1/write?cluster=team-a", write_request(&[series("new")])),
        ("/api/v1/ingest?cluster=new", line.clone().into()),
        ("/api/v1/ingest?cluster=team-a", json!({ "cluster": "new", "message": line }).to_string().into()),
        ("/api/v1/alertmanager?cluster=team-a", alert.to_string().into()),
    ] {
        let (status, cause) = post("team", path, body);
        assert!(status == 403 && cause.contains("kept 0"), "{path}: {status} {cause}");
    }
    assert_eq!(post("team", "/api/v1/write?cluster=team-b", latencies(ago(0), false)).0, 204);

    // A bad item that names another's cluster counts in the report of the sender's own.
    let bad = json!({ "cluster": "other", "event": "backup" });
    assert_eq!(post("team", "/api/v1/ingest?cluster=team-a", format!("{line}\n{bad}").into()).0, 400);
    let listed: Value = eventually("the count", || {
        let listed: Value = request(&daemon, "reader", "GET /api/v1/clusters").send().unwrap().json().unwrap();
        listed.to_string().contains("partial").then_some(listed)
    });
    assert!(!listed["clusters"][0].to_string().contains("partial"), "{listed}");
    let ids: Vec<_> = listed["clusters"].as_array().unwrap().iter().map(|cluster| &cluster["id"]).collect();
    assert_eq!(ids, ["other", "team-a", "team-b"]);
    let metrics = answer(request(&daemon, "reader", "GET /metrics")).1;
    assert!(metrics.contains("\nsigtag_dropped_total{reason=\"forbidden\"} 9\n"), "{metrics}");
}

#[test]
fn a_limited_token_reads_and_silences_only_its_clusters() {
    let ((daemon, _secrets), start) = (guarded(&[]), ago(20));
    let ask = |token, line: &str, body: Value| answer(request(&daemon, token, line).body(body.to_string()));
    for id in ["hidden", "team-a"] {
        for body in scrapes(&mut with_hot_node(id, start), ago(0)) {
            assert_eq!(answer(request(&daemon, "sender", "POST /api/v1/write").body(body)).0, 204);
        }
    }
    eventually("both incidents", || {
        (ask("reader", "GET /metrics", json!({})).1.matches("\nsigtag_incident_open{").count() == 2).then_some(())
    });
    let silence = |token, cluster| {
        ask(token, "POST /api/v1/silences", json!({ "cluster": cluster, "duration": "1h", "tags": ["tool_none"] }))
    };
    let hidden: Value = serde_json::from_str(&silence("silencer", "hidden").1).unwrap();
    assert_eq!(
        [silence("team", "hidden").0, silence("team", "absent").0, silence("team", "team-a").0],
        [403, 403, 201]
    );
    let expire = format!("DELETE /api/v1/silences/{}", hidden["id"].as_str().unwrap());
    assert_eq!(ask("team", &expire, json!({})).0, 404);

    let mut reads = [
        "/api/v1/clusters",
        "/api/v1/cluster_ids",
        "/api/v1/silences",
        "/metrics",
        "/api/v1/clusters/team-typo/report",
    ]
    .map(|path| (format!("GET {path}"), json!({})))
    .to_vec();
    for table in ["signals", "tags", "incidents", "reports", "sources"] {
        reads.push(("POST /api/v1/sql".into(), json!({ "sql": format!("SELECT DISTINCT cluster FROM {table}") })));
    }
    for (line, body) in reads {
        let [all, limited] = ["reader", "team"].map(|token| ask(token, &line, body.clone()).1);
        assert!(all.contains("hidden"), "{line} {body}: {all}");
        assert!(limited.contains("team-a") && !limited.contains("hidden"), "{line} {body}: {limited}");
    }
    let named = ask("team", "POST /api/v1/sql", json!({ "sql": "SELECT * FROM signals WHERE cluster = 'hidden'" }));
    assert!(named.0 == 200 && !named.1.contains("hidden"), "{named:?}");
    for path in ["clusters/hidden/report", "clusters/%68idden/explain?signal=latency", "reports/stream?cluster=hidden"]
    {
        assert_eq!(request(&daemon, "team", &format!("GET /api/v1/{path}")).send().unwrap().status(), 403, "{path}");
    }
    assert_eq!(ask("team", "GET /api/v1/clusters/team%2Da/report", json!({})).0, 200);

    let call = |token, cluster| ask(token, &format!("POST /api/v1/clusters/{cluster}/calls/report"), json!({})).0;
    assert_eq!([call("team", "team-a"), call("team", "hidden"), call("sender", "team-a")], [200, 403, 403]);

    // The stream begins with each cluster's present state, in order of id.
    let first = |token| {
        let stream = request(&daemon, token, "GET /api/v1/reports/stream").send().unwrap();
        BufReader::new(stream).lines().map(Result::unwrap).find(|line| line.starts_with("data:")).unwrap()
    };
    assert!(first("reader").contains("hidden") && !first("team").contains("hidden"));
}

#[test]
fn mistakes_in_tokens_and_tls_stop_the_start_and_show_no_secret() {
    let (folder, other) = (certificate(), certificate());
    let token = |rest: &str| format!("tokens: [{{name: a, {rest}}}]");
    std::fs::write(other.path().join("server.pem"), "-----BEGIN hunter2\n").unwrap();
    for (yaml, cause) in [
        (token("secret: hunter2-hunter2-hunter2, roles: [read]"), "{file: PATH}"),
        (token("secret: [hunter2], roles: [read]"), "{file: PATH}"),
        (token("secret: {env: SHORT}, roles: [read]"), "16 or more"),
        (token("secret: {env: UNSET}, roles: [read]"), "UNSET is not set"),
        (token("secret: {file: absent}, roles: [read]"), "cannot read absent"),
        (token("secret: {env: LONG}, roles: [admin]"), "admin"),
        (token("secret: {env: LONG}, roles: [read], clusters: []"), "clusters"),
        ("tokens:\n- name: a\n  secret: {env: LONG}\n  roles: [read]\n  clusters:\n".into(), "line 5"),
        (token("secret: {env: LONG}, roles: [read]}, {name: b, secret: {env: LONG}, roles: [read]"), "share a secret"),
        ("tls:\n".into(), "line 1"),
        ("tls: {certificate: absent, key: key.pem}".into(), "cannot read absent"),
        ("tls: {certificate: server.pem, key: server.pem}".into(), "no PEM private key"),
        (tls(other.path(), other.path()), "no PEM certificate"),
        (tls(folder.path(), other.path()), "no usable pair"),
    ] {
        std::fs::write(folder.path().join("sigtag.yaml"), &yaml).unwrap();
        let mut run = sigtag();
        run.args(["run", "--config", "sigtag.yaml", "--listen", "127.0.0.1:0"]).current_dir(&folder);
        let mut process = Process::start(run.env("SHORT", "hunter2").env("LONG", SECRET));
        process.after("sigtag: ");
        assert!(process.log().contains(cause) && !process.log().contains("hunter2"), "{yaml}: {}", process.log());
        assert!(!folder.path().join("sigtag-state").exists());
    }
}

#[test]
fn tls_takes_no_plain_request_and_follows_a_renewed_certificate() {
    let (folder, renewed) = (certificate(), certificate());
    let daemon = Daemon::configured(&tls(folder.path(), folder.path()), GENERIC);
    let address = daemon.url.strip_prefix("https://").unwrap();
    let _stalled_handshake = TcpStream::connect(address).unwrap();
    let is_trusted_by = |folder| trusting(folder).get(format!("{}/healthz", daemon.url)).send().is_ok();
    assert!(is_trusted_by(&folder) && !is_trusted_by(&renewed));
    assert!(trusting(&folder).get(format!("http://{address}/healthz")).send().is_err());

    stdout(daemon.cli(&["silence", "list", "--ca-file"]).arg(folder.path().join("ca.pem")));
    let untrusted = finish(daemon.cli(&["silence", "list", "--ca-file"]).arg(renewed.path().join("ca.pem")));
    assert!(untrusted.code == Some(1) && untrusted.stderr.contains("--ca-file"), "{}", untrusted.stderr);

    let renew = |file| std::fs::copy(renewed.path().join(file), folder.path().join(file)).unwrap();
    renew("server.pem");
    assert!(is_trusted_by(&folder), "half a renewal keeps the old pair");
    renew("key.pem");
    assert!(is_trusted_by(&renewed) && !is_trusted_by(&folder));
}

#[test]
fn replicas_pass_on_a_callers_limits_over_tls_and_only_to_holders_of_their_certificate() {
    let ([shared, foreign], state) = ([certificate(), certificate()], tempfile::tempdir().unwrap());
    let swapped = tempfile::tempdir().unwrap();
    let show = |folder: &TempDir| {
        ["server.pem", "key.pem"]
            .map(|file| std::fs::copy(folder.path().join(file), swapped.path().join(file)).unwrap())
    };
    show(&shared);
    let arguments = ["--manifest", "generic", "--state", state.path().to_str().unwrap()];
    let replica = |folder: &TempDir| {
        let yaml = Topics("guarded").settings() + &tokens(&shared) + &tls(folder.path(), folder.path());
        Daemon::configured(&yaml, &arguments)
    };
    let (near, _far, client) = (replica(&shared), replica(&swapped), trusting(&shared));
    let ask = |token, method: &str, path: &str, body: Vec<u8>| {
        let request = client.request(method.parse().unwrap(), format!("{}/api/v1/{path}", near.url));
        answer(request.basic_auth(token, Some(secret(token))).body(body))
    };
    let ids: Vec<_> = (0..12).map(|number| format!("{}-{number}", ["team", "hidden"][number % 2])).collect();
    for id in &ids {
        assert_eq!(ask("sender", "POST", &format!("write?cluster={id}"), latencies(ago(1), false)).0, 204);
    }
    let from_owners = || ask("reader", "GET", "clusters", vec![]).1.matches(r#""from":"owner""#).count();
    eventually("the replicas to share the clusters", || {
        let metrics = answer(client.get(format!("{}/metrics", near.url)).bearer_auth(secret("reader"))).1;
        let is_shared = (1..3).any(|owned| metrics.contains(&format!("\nsigtag_partitions_owned {owned}\n")));
        (is_shared && from_owners() == ids.len()).then_some(())
    });
    let done = |token, method, path: &str, body: Value| {
        let attempt = || Some(ask(token, method, path, body.to_string().into())).filter(|(status, _)| *status != 503);
        eventually("the owner's answer", attempt)
    };
    for id in &ids {
        let silence = json!({ "cluster": id, "duration": "1h" });
        let is_own = id.starts_with("team");
        assert_eq!(done("team", "POST", "silences", silence.clone()).0, if is_own { 201 } else { 403 });
        // A token that may not read can still silence on another replica.
        let (status, created) = done("silencer", "POST", "silences", silence);
        assert_eq!(status, 201, "{created}");
        let path = format!("silences/{}", serde_json::from_str::<Value>(&created).unwrap()["id"].as_str().unwrap());
        assert_eq!(done("team", "DELETE", &path, json!({})).0, if is_own { 200 } else { 404 });
        let rows = done("team", "GET", &format!("clusters/{id}/tables/signals"), json!({}));
        assert_eq!(rows.0, if is_own { 200 } else { 403 });
    }
    for path in ["clusters", "silences", "clusters/team-typo/report", "clusters/team-slip/report"] {
        let text = done("team", "GET", path, json!({})).1;
        assert!(!text.contains("hidden") && (path.contains('/') || text.contains("team-10")), "{path}: {text}");
    }
    let sql = |token| done(token, "POST", "sql", json!({ "sql": "SELECT DISTINCT cluster FROM sources" })).1;
    eventually("every cluster's rows", || (sql("reader").matches("hidden-").count() == 6).then_some(()));
    let rows = eventually("its own rows", || Some(sql("team")).filter(|rows| rows.matches("team-").count() == 6));
    assert!(!rows.contains("hidden"), "{rows}");

    show(&foreign);
    assert!(from_owners() < ids.len());
    show(&shared);
    eventually("the other replica to be trusted again", || (from_owners() == ids.len()).then_some(()));
}

#[test]
fn kafka_works_over_tls_with_scram_and_refuses_a_wrong_password_or_authority() {
    let (folder, other) = (certificate(), certificate());
    std::fs::write(folder.path().join("password"), SECRET).unwrap();
    let mut script = Command::new(repository().join("scripts/kafka"));
    script.env("KAFKA_STOP_WITH_STDIN", "1").env("KAFKA_SECURE", folder.path());
    let mut broker = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let address = BufReader::new(broker.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let yaml = |authority: &TempDir, password: &str| {
        format!(
            "brokers: {address}\ntopics: {{partitions: 1}}\nkafka: {{security.protocol: SASL_SSL, \
             sasl.mechanism: SCRAM-SHA-512, sasl.username: sigtag, sasl.password: {password}, \
             ssl.ca.location: {}/ca.pem, enable.ssl.certificate.verification: true}}",
            authority.path().display()
        )
    };
    let password = format!("{{file: {}/password}}", folder.path().display());
    let refusals = [
        (yaml(&folder, "{env: WRONG}"), "Authentication failed"),
        (yaml(&other, &password), "certificate verify failed"),
        (yaml(&folder, SECRET), "may not stand in the configuration"),
    ];
    let refusals = refusals.map(|(yaml, cause)| {
        let (home, mut run) = (tempfile::tempdir().unwrap(), sigtag());
        std::fs::write(home.path().join("sigtag.yaml"), yaml).unwrap();
        run.args(["run", "--config", "sigtag.yaml", "--listen", "127.0.0.1:0"]).current_dir(&home);
        (Process::start(run.env("WRONG", secret("wrong"))), cause, home)
    });

    let daemon = Daemon::configured(&yaml(&folder, &password), GENERIC);
    eventually("readiness", || (daemon.get("/readyz").0 == 200).then_some(()));
    (1..4).rev().for_each(|minutes| daemon.send("/api/v1/write?cluster=secured", latencies(ago(minutes), false)));
    let mut tail = sigtag();
    Process::start(tail.args(["tail", "--config", "sigtag.yaml", "-o", "json"]).current_dir(&daemon.folder))
        .after("secured");
    assert!(!daemon.process.log().contains("hunter2"));
    for (mut process, cause, _folder) in refusals {
        process.after("sigtag: ");
        assert!(process.log().contains(cause) && !process.log().contains("hunter2"), "{}", process.log());
    }
    // Waiting closes its stdin, which stops it.
    broker.wait().unwrap();
}
