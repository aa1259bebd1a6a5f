//! A real Prometheus or VictoriaMetrics, empty, on loopback.

use std::process::Command;

use tempfile::TempDir;

use super::{Process, answer, eventually, free_address, http};

pub struct MetricsServer {
    pub url: String,
    _process: Process,
    _folder: TempDir,
}

impl MetricsServer {
    fn start(program: &str, arguments: &[&str], listen: &str) -> Self {
        let (folder, address) = (tempfile::tempdir().unwrap(), free_address());
        std::fs::write(folder.path().join("prometheus.yml"), "").unwrap();
        let process = Process::start(
            Command::new(program).current_dir(&folder).args(arguments).arg(format!("{listen}={address}")),
        );
        let url = format!("http://{address}");
        eventually(program, || {
            http().get(format!("{url}/-/ready")).send().ok().filter(|answer| answer.status().is_success())
        });
        Self { url, _process: process, _folder: folder }
    }

    pub fn prometheus() -> Self {
        let arguments =
            ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.enable-remote-write-receiver"];
        Self::start("prometheus", &arguments, "--web.listen-address")
    }

    pub fn victoria_metrics() -> Self {
        Self::start("victoria-metrics", &["-storageDataPath=data"], "-httpListenAddr")
    }

    pub fn load(&self, bodies: &[Vec<u8>]) {
        let client = http();
        for body in bodies {
            let (status, text) = answer(client.post(format!("{}/api/v1/write", self.url)).body(body.clone()));
            assert_eq!(status, 204, "{text}");
        }
    }
}
