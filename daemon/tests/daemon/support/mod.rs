//! Starts the real binary and real servers, on loopback and free ports, and stops them when a test ends.

pub mod feed;
pub mod kafka;
pub mod metrics_server;
pub mod s3;
pub mod server;

use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(480);

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The binary, deaf to the developer's own `SIGTAG_*` variables.
pub fn sigtag() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sigtag"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("SIGTAG_")) {
        command.env_remove(name);
    }
    command
}

/// A script of the repository, in the Python environment that scripts/setup makes.
pub fn python(script: &str) -> Command {
    let cache = std::env::var_os("XDG_CACHE_HOME").map_or(std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let mut command = Command::new(cache.join("sigtag/venv/bin/python"));
    command.arg(repository().join(script)).env("no_proxy", "127.0.0.1").env("NO_PROXY", "127.0.0.1");
    command
}

pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `command` to its end.
pub fn finish(command: &mut Command) -> Finished {
    let Output { status, stdout, stderr } = command.output().unwrap_or_else(|error| missing(command, error));
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    Finished { code: status.code(), stdout: text(stdout), stderr: text(stderr) }
}

/// What `command` prints. It must succeed.
#[track_caller]
pub fn stdout(command: &mut Command) -> String {
    let finished = finish(command);
    assert_eq!(finished.code, Some(0), "{command:?}: {}", finished.stderr);
    finished.stdout
}

fn missing(command: &Command, error: std::io::Error) -> ! {
    panic!("cannot start {:?}: {error}; run scripts/setup --tests", command.get_program())
}

/// Asks until there is an answer.
#[track_caller]
pub fn eventually<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50).max(started.elapsed() / 20));
    }
}

/// Its port is below those that the kernel hands out, so no connection takes it before its server starts.
pub fn free_address() -> String {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || 10_000 + (std::process::id() % 100 * 200 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000;
    let mut addresses = std::iter::repeat_with(|| format!("127.0.0.1:{}", next()));
    addresses.find(|address| TcpListener::bind(address).is_ok()).unwrap()
}

pub fn http() -> Client {
    Client::builder().no_proxy().tls_built_in_root_certs(false).timeout(PATIENCE).build().unwrap()
}

/// The status and body of the answer to `request`.
pub fn answer(request: RequestBuilder) -> (u16, String) {
    let response = request.send().unwrap();
    (response.status().as_u16(), String::from_utf8_lossy(&response.bytes().unwrap()).into_owned())
}

/// A running program. It is killed when dropped, and a failing test shows what it wrote.
pub struct Process {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let file = || File::options().append(true).open(log.path()).unwrap();
        let child = command.stdin(Stdio::null()).stdout(file()).stderr(file()).spawn();
        Self { child: child.unwrap_or_else(|error| missing(command, error)), log }
    }

    /// Its stdout and stderr so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap()).into_owned()
    }

    /// The rest of the first line that holds `text`, once there is one.
    pub fn after(&mut self, text: &str) -> String {
        eventually(text, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let found = self.log().split_once(text).and_then(|(_, rest)| Some(rest.split_once('\n')?.0.to_owned()));
            assert!(found.is_some() || !has_ended, "it ended without saying {text:?}");
            found
        })
    }

    pub fn signal(&self, name: &str) {
        stdout(Command::new("bash").arg("-c").arg(format!("kill -{name} {}", self.child.id())));
    }

    pub fn terminate(&mut self) -> ExitStatus {
        self.signal("TERM");
        eventually("the process to end", || self.child.try_wait().unwrap())
    }

    pub fn kill(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("---- output of process {} ----\n{:.8000}", self.child.id(), self.log());
        }
    }
}

/// `sigtag run`, in a folder of its own.
pub struct Daemon {
    pub process: Process,
    /// With the scheme, and without a final slash.
    pub url: String,
    pub folder: TempDir,
    arguments: Vec<String>,
    client: Client,
}

impl Daemon {
    pub fn start(arguments: &[&str]) -> Self {
        Self::configured("", arguments)
    }

    /// With `yaml` as its configuration file.
    pub fn configured(yaml: &str, arguments: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("sigtag.yaml"), yaml).unwrap();
        let arguments: Vec<_> = arguments.iter().map(ToString::to_string).collect();
        let (process, url) = Self::launch(Self::command_in(&folder, &arguments, "127.0.0.1:0"));
        Self { process, url, folder, arguments, client: http() }
    }

    fn command_in(folder: &TempDir, arguments: &[String], listen: &str) -> Command {
        let mut command = sigtag();
        command.current_dir(folder).args(["run", "--config", "sigtag.yaml", "--listen", listen]).args(arguments);
        command
    }

    pub fn launch(mut command: Command) -> (Process, String) {
        let mut process = Process::start(&mut command);
        let url = process.after("listening on ").split(' ').next().unwrap().to_owned();
        (process, url)
    }

    /// The command that starts another daemon on this one's state.
    pub fn twin(&self) -> Command {
        Self::command_in(&self.folder, &self.arguments, "127.0.0.1:0")
    }

    /// Kills it with SIGKILL, unless it has ended, and starts it on the same state at a new address.
    pub fn restart(&mut self) {
        self.process.kill();
        (self.process, self.url) = Self::launch(self.twin());
        eventually("readiness", || (self.get("/readyz").0 == 200).then_some(()));
    }

    /// The host and port of the PostgreSQL protocol. With `--listen` on a free port, it is on one too.
    pub fn sql_address(&self) -> String {
        self.process.log().split_once("postgresql://").unwrap().1.split('/').next().unwrap().to_owned()
    }

    pub fn state(&self) -> PathBuf {
        self.folder.path().join("sigtag-state")
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.client.request(method.parse().unwrap(), format!("{}{path}", self.url))
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        answer(self.request("GET", path))
    }

    pub fn post(&self, path: &str, body: impl Into<Vec<u8>>) -> (u16, String) {
        answer(self.request("POST", path).body(body.into()))
    }

    /// Posts input that must be accepted.
    #[track_caller]
    pub fn send(&self, path: &str, body: impl Into<Vec<u8>>) {
        let (status, text) = self.post(path, body);
        assert!((200..300).contains(&status), "{status} {text}");
    }

    /// The cluster's present report, or null.
    pub fn report(&self, cluster: &str) -> Value {
        let (status, text) = self.get(&format!("/api/v1/clusters/{cluster}/report"));
        if status == 200 { serde_json::from_str(&text).unwrap() } else { Value::Null }
    }

    /// The cluster's report, once its steps have closed through `at`.
    pub fn report_through(&self, cluster: &str, at: sigtag_proto::Millis) -> Value {
        let at = feed::rfc3339(at);
        let is_through = |report: &Value| report["data_through"].as_str().is_some_and(|through| *through >= *at);
        eventually("the steps to close", || Some(self.report(cluster)).filter(is_through))
    }

    pub fn try_sql(&self, sql: &str) -> (u16, String) {
        self.post("/api/v1/sql", json!({ "sql": sql }).to_string())
    }

    /// The rows of a query that must succeed.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> Vec<Value> {
        // A busy broker can make the group move its partitions at any time.
        let (status, text) = eventually("an owner", || {
            Some(self.try_sql(sql)).filter(|(status, text)| *status != 503 || !text.contains("ask again"))
        });
        assert_eq!(status, 200, "{sql}: {text}");
        serde_json::from_value(serde_json::from_str::<Value>(&text).unwrap()["rows"].take()).unwrap()
    }

    /// The value of one of the daemon's own series, written as `/metrics` writes it.
    pub fn metric(&self, series: &str) -> f64 {
        let text = self.get("/metrics").1;
        let value = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {series} in {text}")).parse().unwrap()
    }

    /// A `sigtag` command that talks to this daemon.
    pub fn cli(&self, arguments: &[&str]) -> Command {
        let mut command = sigtag();
        command.env("SIGTAG_URL", &self.url).args(arguments);
        command
    }
}
