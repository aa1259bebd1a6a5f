//! SQL over a live fleet with weeks of Parquet, beside DuckDB. This makes the fleet, and benches/sql.py asks.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatch;
use serde_json::{Value, json};
use sigtag_evidence::tables::spans::{self, Span};
use sigtag_evidence::tables::{self, Filter, Table};
use sigtag_proto::{Batch, DAY, Entry, HOUR, MINUTE, Millis, Timestamp, Window};
use sigtag_simulator::{Cluster, ClusterSpec, Scenario, Sources, WireOutput};
use sigtag_tagger::Snapshot;

use crate::process::Server;
use crate::size::{CLUSTER_LABEL, Pipeline, id, renamed};
use crate::summary::{Bound, Summary};
use crate::{data, history};

const SCRAPE: Duration = Duration::from_secs(15);
const FAULT_AGE: Millis = 10 * MINUTE;

#[derive(clap::Parser)]
pub struct Args {
    /// Copies of one simulated cluster of eight nodes, which send at the real rate
    #[arg(long, default_value_t = 100)]
    clusters: usize,
    /// How many of them have history in Parquet
    #[arg(long, default_value_t = 20)]
    stored: usize,
    #[arg(long, default_value_t = 28)]
    days: i64,
}

pub fn run(args: &Args, binary: &Path, summary: &mut Summary) -> Result<()> {
    let now = data::now() / MINUTE * MINUTE;
    let begin = now - 4 * HOUR;
    let (mut cluster, mut pipeline) = (Cluster::new(ClusterSpec::new("prod", 1), begin), Pipeline::new());
    cluster.inject(Scenario::HotRangeScan, now - FAULT_AGE, 1);
    pipeline.play(&mut cluster, begin + 3 * HOUR, |_| ());
    let young = RefCell::new(pipeline.engine.clone());
    history::backfill(&mut pipeline.engine, begin - args.days * DAY..begin, 0.1);
    // The same input for both engines: each batch is applied to the young one on its way to the other.
    pipeline.play(&mut cluster, now, |batch| {
        let batch = Batch { cluster: id(0).into(), ..batch.clone() };
        young.borrow_mut().apply(Entry::Batch(batch), &mut Vec::new());
    });
    let (old, young) = (pipeline.engine, young.into_inner());
    let [old_cluster, young_cluster] = [&old, &young].map(|engine| engine.cluster(&id(0)).expect("it was fed"));

    let folder = tempfile::Builder::new().prefix("sigtag-sql").tempdir()?;
    let (state, config) = (folder.path().join("state"), folder.path().join("sigtag.yaml"));
    let archived = now - 3 * HOUR;
    let catalog = write_history(&state, old_cluster, args.stored, (begin - args.days * DAY) / DAY * DAY, archived)?;
    write_memory(folder.path(), old_cluster, 0..args.stored, Some(Timestamp::from_millis(archived + 1)))?;
    write_memory(folder.path(), young_cluster, args.stored..args.clusters, None)?;
    let parts = [old.checkpoint(), young.checkpoint()];
    let parts = (0..args.clusters).map(|number| renamed(&parts[usize::from(number >= args.stored)], number));
    history::write_store(&state, &old, parts, now, catalog)?;

    std::fs::write(&config, format!("{{cluster_labels: [{CLUSTER_LABEL}], checkpoint_interval: 1h}}"))?;
    let sql_address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
    let mut http_address = String::new();
    let server = Server::start(folder.path(), "/readyz", |address, _| {
        http_address = address.to_string();
        let mut command = Command::new(binary);
        command.args(["run", "--listen", &http_address, "--sql-listen", &sql_address, "--state"]).arg(&state);
        command.arg("--config").arg(&config);
        command
    })?;

    let ask = |task: &str| {
        let cache = std::env::var_os("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or(std::env::home_dir().map(|home| home.join(".cache")));
        let mut python = Command::new(cache.context("there is no home folder")?.join("sigtag/venv/bin/python"));
        python.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("sql.py")).args([task, &http_address, &sql_address]);
        python.arg(folder.path()).args([id(0), (now / 1000).to_string()]);
        python.stdin(Stdio::null()).spawn().context("cannot start Python: run scripts/setup --tests")
    };
    // Before the feed goes on, both sides have the same rows.
    ensure!(ask("compare")?.wait()?.success(), "sigtag and DuckDB do not give the same answers");
    let mut timing = ask("time")?;
    cluster.set_sources(Sources::METRICS);
    let (began, mut sent, mut output) = (Instant::now(), 0, WireOutput::default());
    while timing.try_wait()?.is_none() {
        if sent % args.clusters == 0 {
            output = WireOutput::default();
            cluster.advance(cluster.now() + SCRAPE.as_millis() as Millis, &mut output);
        }
        output.bodies.iter().try_for_each(|body| server.write_for(&id(sent % args.clusters), body))?;
        sent += 1;
        std::thread::sleep(SCRAPE.mul_f64(sent as f64 / args.clusters as f64).saturating_sub(began.elapsed()));
    }
    ensure!(timing.wait()?.success(), "the queries could not be timed");
    let targets: Vec<(String, String, f64, f64, String)> =
        serde_json::from_slice(&std::fs::read(folder.path().join("targets.json"))?)?;
    for (what, beside, measured, limit, unit) in targets {
        summary.add(what, &beside, measured, Bound::AtMost(limit), &unit);
    }
    Ok(())
}

fn parquet(table: &Table, rows: Vec<RecordBatch>) -> Result<Vec<u8>> {
    table.parquet(rows.into_iter().map(anyhow::Ok))
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    std::fs::create_dir_all(path.parent().expect("it is in a folder"))?;
    Ok(std::fs::write(path, bytes)?)
}

/// A file a day for each cluster and table, as compaction leaves them. Returns the catalog.
fn write_history(state: &Path, cluster: &Snapshot, clusters: usize, from: Millis, until: Millis) -> Result<Value> {
    let mut files = vec![[Vec::new(), Vec::new()]; clusters];
    for (position, table) in [Table::Signals, Table::Baselines].iter().enumerate() {
        for from in (from..=until).step_by(DAY as usize) {
            let through = until.min(from + DAY - 1);
            let window = Window::new(Timestamp::from_millis(from), Timestamp::from_millis(through));
            let span = Span { cluster: cluster.id.clone(), table: table.clone(), window };
            let first = parquet(table, spans::rows(cluster, &span))?;
            for (number, files) in files.iter_mut().enumerate() {
                let bytes = renamed(&first, number);
                let path = format!(
                    "history/0000/0000000000/{table}/{through}-{:016x}.parquet",
                    xxhash_rust::xxh3::xxh3_64(&bytes)
                );
                write(&state.join(&path), &bytes)?;
                files[position].push(json!({ "from": from, "through": through, "path": path }));
            }
        }
    }
    let tables = |(number, [signals, baselines]): (usize, [Vec<Value>; 2])| {
        (id(number), json!({ "signals": signals, "baselines": baselines }))
    };
    Ok(json!({ "clusters": files.into_iter().enumerate().map(tables).collect::<serde_json::Map<_, _>>() }))
}

/// What sigtag answers from memory, DuckDB gets ready made, in a file for each cluster and table.
fn write_memory(
    folder: &Path,
    cluster: &Snapshot,
    clusters: std::ops::Range<usize>,
    after_files: Option<Timestamp>,
) -> Result<()> {
    for table in &Table::all(cluster.manifest()) {
        let from = if matches!(table, Table::Signals | Table::Baselines) { after_files } else { None };
        // No query asks for the earlier comparisons of a cluster without history.
        if *table == Table::Baselines && after_files.is_none() {
            continue;
        }
        let first = parquet(table, tables::rows(cluster, table, &Filter { from, ..Filter::default() }))?;
        for number in clusters.clone() {
            write(&folder.join(format!("memory/{table}/{number}.parquet")), &renamed(&first, number))?;
        }
    }
    Ok(())
}
