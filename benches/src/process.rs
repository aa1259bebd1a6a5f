//! Starts the programs under test, and reads what they cost from /proc.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use reqwest::blocking::Client;
use sigtag_formats::decode::Format;
use sigtag_proto::{Collected, Labels};

/// The unit of CPU time in /proc, which Linux fixes whatever its own tick.
const TICKS_PER_SECOND: f64 = 100.0;
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy)]
pub enum Cpu {
    ThisProcess,
    /// Of the children that have been waited for.
    Children,
    Of(u32),
}

impl Cpu {
    /// User and system time so far, over all threads.
    pub fn seconds(self) -> Result<f64> {
        let (process, user_field) = match self {
            Self::ThisProcess => (std::process::id(), 14),
            Self::Children => (std::process::id(), 16),
            Self::Of(process) => (process, 14),
        };
        let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
        let from_third_field = stat.rsplit_once(')').context("/proc has an unknown format")?.1.split_whitespace();
        let ticks: Result<f64, _> = from_third_field.skip(user_field - 3).take(2).map(str::parse::<f64>).sum();
        Ok(ticks? / TICKS_PER_SECOND)
    }

    /// The CPU seconds of one `work`, repeated until the clock's resolution is under 2% of the total.
    pub fn per_run(self, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
        let (start, mut runs, mut batch) = (self.seconds()?, 0u32, 1);
        loop {
            (0..batch).try_for_each(|_| work())?;
            runs += batch;
            batch = runs.div_ceil(4);
            let spent = self.seconds()? - start;
            if spent > 50.0 / TICKS_PER_SECOND {
                return Ok(spent / f64::from(runs));
            }
        }
    }
}

/// One line of a process's status, such as `VmRSS:`.
pub fn mebibytes(process: u32, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let size = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    Ok(size.with_context(|| format!("/proc gives no {field}"))?.trim().parse::<f64>()? / 1024.0)
}

/// A server on loopback with a folder of its own. Dropping it removes both.
pub struct Server {
    child: Child,
    address: SocketAddr,
    client: Client,
    folder: tempfile::TempDir,
}

impl Server {
    /// `command` is given the address to listen on and the folder for data.
    pub fn start(under: &Path, ready_path: &str, command: impl FnOnce(SocketAddr, &Path) -> Command) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("sigtag-bench").tempdir_in(under)?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let log = std::fs::File::create(folder.path().join("log"))?;
        let mut command = command(address, &folder.path().join("data"));
        let client = Client::builder().no_proxy().no_gzip().timeout(PATIENCE).build()?;
        let child = command.stdout(log.try_clone()?).stderr(log).spawn();
        let child = child.with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let mut server = Self { child, address, client, folder };
        server.wait("start", Duration::from_millis(50), |server| Ok(server.get(ready_path).is_ok()))?;
        Ok(server)
    }

    pub fn wait(&mut self, aim: &str, pause: Duration, mut done: impl FnMut(&Self) -> Result<bool>) -> Result<()> {
        let start = Instant::now();
        loop {
            std::thread::sleep(pause);
            if self.child.try_wait()?.is_some() || start.elapsed() > PATIENCE {
                bail!("the server did not {aim}:\n{}", std::fs::read_to_string(self.folder.path().join("log"))?);
            } else if done(self)? {
                return Ok(());
            }
        }
    }

    /// Its CPU seconds so far, once it has used next to none for a second.
    pub fn cpu_when_idle(&mut self) -> Result<f64> {
        let cpu = self.cpu();
        let mut last = cpu.seconds()?;
        self.wait("come to rest", Duration::from_secs(1), |_| {
            let before = std::mem::replace(&mut last, cpu.seconds()?);
            Ok(last - before < 0.025)
        })?;
        Ok(last)
    }

    pub fn peak_mebibytes(&self) -> Result<f64> {
        mebibytes(self.child.id(), "VmHWM:")
    }

    pub fn cpu(&self) -> Cpu {
        Cpu::Of(self.child.id())
    }

    /// Sends SIGTERM, and waits for an orderly end.
    pub fn terminate(mut self) -> Result<()> {
        Command::new("bash").arg("-c").arg(format!("kill -TERM {}", self.child.id())).status()?;
        let is_orderly = self.child.wait()?.success();
        ensure!(is_orderly, "the server failed to stop:\n{}", std::fs::read_to_string(self.folder.path().join("log"))?);
        Ok(())
    }

    pub fn get(&self, path: &str) -> Result<String> {
        Ok(self.client.get(format!("http://{}{path}", self.address)).send()?.error_for_status()?.text()?)
    }

    pub fn write(&self, body: &[u8]) -> Result<()> {
        self.post("/api/v1/write", "snappy", body)
    }

    pub fn write_for(&self, cluster: &str, body: &[u8]) -> Result<()> {
        self.post(&format!("/api/v1/write?cluster={cluster}"), "snappy", body)
    }

    pub fn post(&self, path: &str, encoding: &str, body: &[u8]) -> Result<()> {
        let request = self.client.post(format!("http://{}{path}", self.address)).body(body.to_vec());
        let answer =
            request.header("content-encoding", encoding).header("content-type", "application/x-protobuf").send()?;
        ensure!(answer.status().is_success(), "the server answered {}: {}", answer.status(), answer.text()?);
        Ok(())
    }

    pub fn metrics(&self) -> Result<Metrics> {
        let mut scrape = Collected::default();
        sigtag_tidb::decoder(sigtag_tidb::options()).message(
            Format::Scrape(0),
            self.get("/metrics")?.as_bytes(),
            &mut scrape,
        )?;
        Ok(Metrics(
            scrape.samples.iter().map(|&(slot, _, value)| (scrape.series[slot.0 as usize].clone(), value)).collect(),
        ))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub struct Metrics(Vec<(Labels, f64)>);

impl Metrics {
    pub fn total(&self, metric: &str) -> Result<u64> {
        let values = self.0.iter().filter(|(labels, _)| labels.metric() == metric).map(|(_, value)| *value as u64);
        values.reduce(|sum, value| sum + value).with_context(|| format!("/metrics has no {metric}"))
    }
}
