//! The daemons under test: one embedded, or replicas on Kafka and S3.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::util::display::array_value_to_string;
use serde_json::Value;
use sigtag_proto::Millis;
use tempfile::TempDir;

use crate::support::feed::rfc3339;
use crate::support::kafka::Topics;
use crate::support::s3::Bucket;
use crate::support::{Daemon, Process, eventually, http, sigtag};

const PARTITIONS: usize = 3;

pub struct Deployment {
    pub topics: Option<Topics>,
    pub bucket: Option<Bucket>,
    pub checkpoint_interval: &'static str,
    /// As a load balancer has them: that of a frozen replica too.
    pub urls: Arc<Mutex<Vec<String>>>,
    replicas: Vec<Process>,
    /// Of the replicas that have ended.
    logs: String,
    folder: TempDir,
}

impl Deployment {
    pub fn embedded(disk: Option<PathBuf>) -> Self {
        let folder = tempfile::tempdir_in(disk.unwrap_or_else(std::env::temp_dir)).unwrap();
        let (urls, replicas, logs) = Default::default();
        Self { topics: None, bucket: None, checkpoint_interval: "2s", urls, replicas, logs, folder }
    }

    pub fn on_kafka(topics: Topics, bucket: Bucket) -> Self {
        Self { topics: Some(topics), bucket: Some(bucket), ..Self::embedded(None) }
    }

    pub fn full_size(&self) -> usize {
        if self.topics.is_some() { 3 } else { 1 }
    }

    pub fn state(&self) -> PathBuf {
        self.folder.path().join("sigtag-state")
    }

    pub fn url(&self, random: &mut fastrand::Rng) -> String {
        random.choice(self.urls.lock().unwrap().iter()).unwrap().clone()
    }

    pub fn scale_to(&mut self, size: usize) {
        while self.replicas.len() > size {
            self.terminate(0);
        }
        let settings = self.topics.map(Topics::settings).unwrap_or_default();
        let settings = format!("{settings}checkpoint_interval: {}", self.checkpoint_interval);
        std::fs::write(self.folder.path().join("sigtag.yaml"), settings).unwrap();
        while self.replicas.len() < size {
            let mut command = sigtag();
            command.current_dir(&self.folder).args(["run", "--config", "sigtag.yaml", "--listen", "127.0.0.1:0"]);
            self.bucket.iter().for_each(|bucket| bucket.attach(&mut command));
            let (process, url) = Daemon::launch(command);
            self.replicas.push(process);
            self.urls.lock().unwrap().push(url);
        }
    }

    pub fn kill(&mut self, replica: usize) {
        self.replicas[replica].kill();
        self.urls.lock().unwrap().remove(replica);
        self.logs += &self.replicas.remove(replica).log();
    }

    pub fn terminate(&mut self, replica: usize) {
        let began = Instant::now();
        let status = self.replicas[replica].terminate();
        assert!(status.success() && began.elapsed() < Duration::from_secs(20), "{status} after {:?}", began.elapsed());
        self.kill(replica);
    }

    pub fn freeze(&mut self, replica: usize, at_least: Duration) {
        self.replicas[replica].signal("STOP");
        std::thread::sleep(at_least);
        let mut others = self.urls.lock().unwrap().clone();
        others.remove(replica);
        if !others.is_empty() {
            settle(&others);
        }
        self.replicas[replica].signal("CONT");
    }

    pub fn settle(&self) {
        let urls = self.urls.lock().unwrap().clone();
        if self.topics.is_some() {
            settle(&urls);
        }
    }

    /// The sum of a metric over the replicas.
    pub fn total(&self, name: &str) -> f64 {
        let urls = self.urls.lock().unwrap().clone();
        urls.iter().filter_map(|url| metric(url, name)).sum()
    }

    pub fn assert_no_gap_and_a_bounded_store(&self) {
        let logs = self.replicas.iter().fold(self.logs.clone(), |logs, replica| logs + &replica.log());
        let lost: Vec<_> =
            logs.lines().filter(|line| line.contains("input was lost") || line.contains("panic")).collect();
        assert!(lost.is_empty(), "{lost:#?}");
        let partitions = if self.topics.is_some() { PARTITIONS } else { 1 };
        eventually("only two checkpoints and two epochs for each partition", || {
            let files =
                walkdir::WalkDir::new(self.state()).into_iter().flatten().filter(|entry| entry.file_type().is_file());
            let mut paths: Vec<_> = files.map(|file| file.path().display().to_string()).collect();
            paths.extend(self.bucket.iter().flat_map(|bucket| bucket.objects().into_keys()));
            let count = |part| paths.iter().filter(|path| path.contains(part)).count();
            let is_few = |count| (partitions..=2 * partitions).contains(&count);
            (is_few(count("/00000.part")) && is_few(count("/epochs/")) && count(".segment") <= 4).then_some(())
        });
    }
}

/// Waits until the replicas at `urls` share the partitions evenly.
fn settle(urls: &[String]) {
    eventually("the replicas to share the partitions", || {
        let owned: Vec<_> = urls.iter().map(|url| metric(url, "sigtag_partitions_owned")).collect::<Option<_>>()?;
        (owned.iter().sum::<f64>() == PARTITIONS as f64 && !owned.contains(&0.0)).then_some(())
    });
}

fn metric(url: &str, name: &str) -> Option<f64> {
    let text = http().get(format!("{url}/metrics")).send().unwrap().text().unwrap();
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
}

/// Waits until the cluster's owner has judged the step that ends at `end`.
pub fn await_steps(url: &str, cluster: &str, end: Millis) {
    eventually(&format!("the steps of {cluster} to close"), || {
        let answer = http().get(format!("{url}/api/v1/clusters/{cluster}/report")).send().ok()?;
        let report: Value = Some(answer).filter(|answer| !answer.headers().contains_key("sigtag-from"))?.json().ok()?;
        (report["data_through"].as_str()? >= rfc3339(end).as_str()).then_some(())
    });
}

/// A cluster's rows, sorted, from whichever replica is at `url`.
pub fn table(url: &str, cluster: &str, name: &str) -> Vec<String> {
    let url = format!("{url}/api/v1/clusters/{cluster}/tables/{name}");
    let bytes = eventually(&url, || http().get(&url).send().ok()?.error_for_status().ok()?.bytes().ok());
    let mut rows = Vec::new();
    for batch in StreamReader::try_new(&bytes[..], None).unwrap().map(Result::unwrap) {
        let cells = |row| batch.columns().iter().map(move |column| array_value_to_string(column, row).unwrap());
        rows.extend((0..batch.num_rows()).map(|row| cells(row).collect::<Vec<_>>().join(" | ")));
    }
    rows.sort();
    rows
}
