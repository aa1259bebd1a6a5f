//! Polling, `backfill` and `check`: against real metrics servers, and against small servers of our own for the rest.

mod metrics;
mod records;
mod requests;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Daemon, Finished, eventually, finish, sigtag};

#[derive(Clone)]
struct Request {
    path: String,
    parameters: BTreeMap<String, String>,
    /// With names in lower case.
    headers: BTreeMap<String, String>,
    body: String,
}

impl Request {
    fn number(&self, name: &str) -> i64 {
        self.parameters[name].parse().unwrap()
    }

    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let mut url = reqwest::Url::parse(&format!("http://mock{}", lines.next()?.split(' ').nth(1)?)).ok()?;
        let pairs =
            lines.filter_map(|line| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into())));
        let headers: BTreeMap<String, String> = pairs.collect();
        let mut body = String::new();
        reader
            .take(headers.get("content-length").map_or(0, |length| length.parse().unwrap()))
            .read_to_string(&mut body)
            .ok()?;
        if headers.get("content-type").is_some_and(|kind| kind.contains("form")) {
            url.set_query(Some(&body));
        }
        Some(Self { path: url.path().into(), parameters: url.query_pairs().into_owned().collect(), headers, body })
    }
}

/// A status, with any headers after it, and a body.
type Reply = (String, String);

fn ok(body: Value) -> Reply {
    ("200 OK".into(), body.to_string())
}

/// A server on loopback that remembers what it was asked.
struct Mock {
    url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    fn start(reply: impl Fn(&Request) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = mock.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(request) = Request::read(&stream) else { continue };
                let (status, body) = reply(&request);
                requests.lock().unwrap().push(request);
                let answer =
                    format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
                stream.write_all(answer.as_bytes()).ok();
            }
        });
        mock
    }

    fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

/// What a Prometheus answers that scrapes one TiKV of the cluster `mock`, which is up and otherwise all zeros.
fn matrix(request: &Request) -> Value {
    let times = (request.number("start")..=request.number("end")).step_by(request.number("step") as usize);
    let query = &request.parameters["query"];
    let value = |at: i64| if query.contains("timestamp(up") { at } else { query.contains("(up{").into() };
    let values: Vec<_> = times.map(|at| json!([at, value(at).to_string()])).collect();
    let series = json!({"metric": {"cluster": "mock", "job": "tikv", "instance": "tikv-0"}, "values": values});
    json!({"status": "success", "data": {"resultType": "matrix", "result": [series]}})
}

/// Runs a command in a folder that holds `yaml` as its configuration.
fn configured(yaml: &str, arguments: &[&str], variables: &[(&str, &str)]) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("sigtag.yaml"), yaml).unwrap();
    finish(
        sigtag().current_dir(&folder).args(arguments).args(["--config", "sigtag.yaml"]).envs(variables.iter().copied()),
    )
}

/// Waits until the cluster's report gives `source` this state, and returns its collection errors.
#[track_caller]
fn await_source(daemon: &Daemon, cluster: &str, source: &str, state: &str) -> String {
    eventually(&format!("{source} to be {state}"), || {
        let inventory = daemon.report(cluster)["evidence_inventory"].take();
        (inventory["data_sources"][source] == state).then(|| inventory["collection_errors"].to_string())
    })
}

#[track_caller]
fn await_rows(daemon: &Daemon, sql: &str, count: usize) -> Vec<Value> {
    eventually(sql, || Some(daemon.sql(sql)).filter(|rows| rows.len() >= count))
}
