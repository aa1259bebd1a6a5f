//! A real Prometheus that scrapes three TiDB nodes in real time, and writes to the deployment and to the calm daemon.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::json;
use tempfile::TempDir;

use crate::support::{Process, free_address};

pub const CLUSTER: &str = "scraped-1";
/// In each period of so many seconds, half of the statements fail during the second half.
pub const PERIOD: f64 = 1200.0;

pub struct Prometheus {
    _process: Process,
    folder: TempDir,
}

impl Prometheus {
    pub fn start(urls: &Arc<Mutex<Vec<String>>>, calm: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let queue = json!({ "min_shards": 3, "batch_send_deadline": "500ms", "max_backoff": "500ms" });
        let writes = [&balancer(urls.clone()), calm]
            .map(|url| json!({ "url": format!("{url}/api/v1/write"), "remote_timeout": "2s", "queue_config": queue }));
        let configuration = json!({
            "global": { "scrape_interval": "2s", "external_labels": { "cluster": CLUSTER } },
            "scrape_configs": [{ "job_name": "tidb", "file_sd_configs": [{ "files": ["targets.json"] }] }],
            "remote_write": writes,
        });
        std::fs::write(folder.path().join("prometheus.yml"), configuration.to_string()).unwrap();
        let targets = json!([{ "targets": [target(), target(), target()] }]);
        std::fs::write(folder.path().join("targets.json"), targets.to_string()).unwrap();
        let mut command = Command::new("prometheus");
        // Debian's build would otherwise read the system's configuration, and write to the system's data folder.
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command.arg("--log.level=error").current_dir(&folder).arg(format!("--web.listen-address={}", free_address()));
        Self { _process: Process::start(&mut command), folder }
    }

    /// It goes on sending what it has scraped.
    pub fn stop_scraping(&self) {
        std::fs::write(self.folder.path().join("targets.json"), "[]").unwrap();
    }
}

/// Calls `answer` with each connection to the address that it returns.
fn serve(answer: impl Fn(TcpStream) -> std::io::Result<()> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(answer(stream))));
    address
}

fn target() -> String {
    let started = Instant::now();
    serve(move |mut stream| {
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        let seconds = started.elapsed().as_secs_f64();
        let failing = (seconds / PERIOD).floor() * PERIOD / 2.0 + (seconds % PERIOD - PERIOD / 2.0).max(0.0);
        let body = format!(
            "tidb_server_connections 20\ntidb_executor_statement_total{{type=\"Select\"}} {}\n\
             tidb_server_execute_error_total{{type=\"tikv:9005\"}} {}\n",
            100.0 * seconds,
            50.0 * failing
        );
        write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
    })
}

/// One address for replicas that come and go, as a Kubernetes Service gives.
fn balancer(urls: Arc<Mutex<Vec<String>>>) -> String {
    let address = serve(move |client| {
        let Some(url) = fastrand::choice(urls.lock().unwrap().clone()) else { return Ok(()) };
        let replica = TcpStream::connect(url.trim_start_matches("http://"))?;
        for (mut from, mut to) in [(client.try_clone()?, replica.try_clone()?), (replica, client)] {
            std::thread::spawn(move || {
                std::io::copy(&mut from, &mut to).ok();
                to.shutdown(Shutdown::Both).ok();
            });
        }
        Ok(())
    });
    format!("http://{address}")
}
