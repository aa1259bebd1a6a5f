//! Serves the real scrapes as a running cluster of three TiKV, two TiDB and one PD. The scrapes are of an idle cluster,
//! so a steady read load is added to every TiKV, and after a delay a heavy one to the last.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;
use sigtag_proto::{Component, Labels};
use sigtag_tidb::{PD, TIDB, TIKV};

use crate::data::{Data, Series};

const NODES: [(Component, usize); 3] = [(TIKV, 3), (TIDB, 2), (PD, 1)];
const HOT_NODE: &str = "tikv-2";
const CORES: f64 = 8.0;

#[derive(clap::Parser)]
pub struct Args {
    /// Seconds until tikv-2 turns hot on the read path
    #[arg(long, default_value_t = 180)]
    hot_after: u32,
}

struct Load {
    cores: f64,
    cores_per_read_thread: f64,
    requests_per_second: f64,
    seconds_per_request: f64,
    keys_per_request: f64,
}

const USUAL: Load = Load {
    cores: 2.0,
    cores_per_read_thread: 0.2,
    requests_per_second: 800.0,
    seconds_per_request: 0.002,
    keys_per_request: 150.0,
};
const HOT: Load = Load {
    cores: 7.3,
    cores_per_read_thread: 0.95,
    requests_per_second: 1500.0,
    seconds_per_request: 0.12,
    keys_per_request: 4000.0,
};

impl Load {
    /// What it adds to a TiKV's series each second.
    fn rate(&self, labels: &Labels) -> f64 {
        let label = |name| labels.get(name).unwrap_or_default();
        let (family, part) = labels.metric().rsplit_once('_').unwrap_or_default();
        let mean = match family {
            "process_cpu_seconds" => return self.cores,
            "tikv_thread_cpu_seconds" if label("name") == "unified_read_po" => return self.cores_per_read_thread,
            "tikv_grpc_msg_duration_seconds" if label("type") == "coprocessor" => self.seconds_per_request,
            "tikv_coprocessor_request_duration_seconds" if label("req") == "select" => self.seconds_per_request,
            "tikv_coprocessor_scan_keys" if label("req") == "select" => self.keys_per_request,
            _ => return 0.0,
        };
        // Observations are spread exponentially about their mean.
        let bucket_share = |bound: f64| 1.0 - (-bound / mean).exp();
        self.requests_per_second * if part == "sum" { mean } else { label("le").parse().map_or(1.0, bucket_share) }
    }
}

/// Prints the targets as one line of Prometheus's file-based discovery, then serves them until it is stopped.
pub fn run(args: &Args, data: &Data) -> Result<()> {
    let (start, mut targets, mut servers) = (Instant::now(), Vec::new(), Vec::new());
    for (component, count) in NODES {
        let scrape = data.scrape(component)?;
        for instance in (0..count).map(|number| format!("{component}-{number}")) {
            let (listener, scrape) = (TcpListener::bind("127.0.0.1:0")?, scrape.clone());
            let labels = json!({"job": component.as_str(), "instance": instance});
            targets.push(json!({"targets": [listener.local_addr()?], "labels": labels}));
            let hot_after = if instance == HOT_NODE { args.hot_after.into() } else { f64::INFINITY };
            servers.push(std::thread::spawn(move || {
                for stream in listener.incoming() {
                    let page = || page(&scrape, component, start.elapsed().as_secs_f64(), hot_after);
                    if let Err(error) = stream.and_then(|stream| answer(&stream, page)) {
                        eprintln!("{instance}: {error}");
                    }
                }
            }));
        }
    }
    println!("{}", json!(targets));
    servers.into_iter().for_each(|server| server.join().expect("a target does not panic"));
    Ok(())
}

fn page(scrape: &[Series], component: Component, seconds: f64, hot_after: f64) -> String {
    let mut text = String::new();
    for series in scrape {
        let added = |load: &Load, seconds: f64| (load.rate(&series.labels) * seconds).floor();
        let value = match component {
            TIKV if series.labels.metric() == "tikv_server_cpu_cores_quota" => CORES,
            TIKV => {
                series.after(seconds)
                    + added(&USUAL, seconds.min(hot_after))
                    + added(&HOT, (seconds - hot_after).max(0.0))
            }
            _ => series.after(seconds),
        };
        writeln!(text, "{} {value}", series.selector()).ok();
    }
    text
}

fn answer(mut stream: &TcpStream, page: impl FnOnce() -> String) -> std::io::Result<()> {
    stream.set_read_timeout(Some(Duration::from_secs(5)))?;
    for line in BufReader::new(stream).lines() {
        if line?.is_empty() {
            break;
        }
    }
    let page = page();
    let head = "HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\nConnection: close";
    write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n{page}", page.len())
}
