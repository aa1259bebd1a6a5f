//! A real Prometheus on loopback, with an empty database.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use sigtag_formats::decode::Limits;
use sigtag_formats::metrics::{answer, remote_write};
use sigtag_proto::Millis;

use super::samples::Samples;
use super::{Results, skip};

pub struct Prometheus {
    process: Child,
    address: SocketAddr,
    folder: PathBuf,
}

impl Prometheus {
    /// `None` where it is not installed, which in CI is a failure.
    pub fn start() -> Option<Self> {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!(
            "prometheus-{}-{}",
            std::process::id(),
            address.port()
        ));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("empty.yml"), "").unwrap();
        let started = Command::new("prometheus")
            .current_dir(&folder)
            .args(["--config.file=empty.yml", "--storage.tsdb.path=data", "--web.enable-remote-write-receiver"])
            .arg(format!("--web.listen-address={address}"))
            .stderr(std::fs::File::create(folder.join("log")).unwrap())
            .spawn();
        if started.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) && std::env::var_os("CI").is_none()
        {
            skip("prometheus is not installed");
            return None;
        }
        let mut server = Self { process: started.expect("prometheus starts"), address, folder };
        while !matches!(server.request("GET /-/ready", &[]), Ok((true, _))) {
            let log = std::fs::read_to_string(server.folder.join("log")).unwrap();
            assert!(server.process.try_wait().unwrap().is_none(), "prometheus stopped:\n{log}");
            std::thread::sleep(Duration::from_millis(20));
        }
        Some(server)
    }

    /// Whether it succeeded, and the answer. HTTP/1.0 has no chunks, so that the engine's tests need no HTTP stack.
    fn request(&self, line: &str, body: &[u8]) -> std::io::Result<(bool, String)> {
        let mut stream = TcpStream::connect(self.address)?;
        stream.set_read_timeout(Some(Duration::from_secs(120)))?;
        let head = format!("{line} HTTP/1.0\r\nContent-Length: {}\r\n\r\n", body.len());
        stream.write_all(&[head.as_bytes(), body].concat())?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer)?;
        let (head, body) = answer.split_once("\r\n\r\n").ok_or(ErrorKind::UnexpectedEof)?;
        Ok((head.starts_with("HTTP/1.0 2"), body.to_owned()))
    }

    pub fn write(&self, samples: &Samples) {
        let series: Vec<_> = samples.iter().map(|(labels, points)| (labels, &points[..])).collect();
        for chunk in series.chunks(500) {
            let (accepted, answer) = self.request("POST /api/v1/write", &remote_write::encode(chunk.to_vec())).unwrap();
            assert!(accepted, "{answer}");
        }
    }

    pub fn range(&self, query: &str, start: Millis, end: Millis, step: Millis) -> Result<Results, String> {
        let query: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let [start, end, step] = [start, end, step].map(|millis| millis / 1000);
        let line = format!("GET /api/v1/query_range?start={start}&end={end}&step={step}&query={query}");
        let (_, body) = self.request(&line, &[]).unwrap();
        let answer = answer::parse(body.as_bytes(), &Limits::default()).unwrap();
        assert_eq!(answer.rejections, []);
        let points = answer.series.iter().flat_map(|(labels, points)| points.iter().map(move |point| (labels, point)));
        answer
            .status
            .error
            .map_or(Ok(points.map(|(labels, &(at, value))| ((labels.clone(), at), value)).collect()), Err)
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
        std::fs::remove_dir_all(&self.folder).ok();
    }
}
