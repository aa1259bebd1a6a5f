//! What TiCDC, TiFlash and node_exporter export.

use super::page::{Page, doubling};
use super::{FROM_1_MILLI, process_families, quiet_go_runtime};
use crate::model::changefeed::Changefeed;
use crate::model::process::Process;
use crate::model::store::ROW_BYTES;
use crate::model::{MixturePart, World};

const BATCH_ROWS: &[f64] = &doubling::<12>(4.0);
/// The most events that a storage sink takes at once.
const BATCH_LIMIT: f64 = 4096.0;

pub(super) fn ticdc(page: &mut Page<'_>, world: &World, process: &Process) {
    let owns = world.owns_changefeeds(process);
    process_families(page, process, false);
    quiet_go_runtime(page, process);
    page.timer("ticdc_owner_ownership_counter", &[], owns.into());
    let namespace = ("namespace", if world.spec.is_recent() { "default" } else { "" });
    let share = 1.0 / world.captures.len() as f64;
    for changefeed @ &Changefeed { name, rows, backlog, flush_time, .. } in &world.changefeeds {
        let labels = [namespace, ("changefeed", name)];
        page.when(owns, |page| {
            page.gauge("ticdc_owner_checkpoint_ts_lag", &labels, changefeed.checkpoint_lag);
            page.gauge("ticdc_owner_resolved_ts_lag", &labels, changefeed.resolved_lag);
            page.gauge("ticdc_owner_status", &labels, changefeed.status());
        });
        let batch = if backlog > 1.0 { BATCH_LIMIT } else { (share * rows / 10.0).clamp(1.0, BATCH_LIMIT) };
        let batches = share * rows / batch;
        page.histogram("ticdc_sink_batch_row_count", &labels, BATCH_ROWS, [MixturePart::new(batches, batch)]);
        let flushes = if changefeed.to_storage {
            "ticdc_sink_cloud_storage_flush_duration_seconds"
        } else {
            "ticdc_sink_txn_worker_flush_duration"
        };
        page.histogram(flushes, &labels, FROM_1_MILLI, [MixturePart::new(batches, flush_time)]);
    }
    let waiting: f64 = world.changefeeds.iter().map(|changefeed| changefeed.checkpoint_lag).sum();
    let sorted_bytes = share * waiting * 0.1 * world.peak_rate * ROW_BYTES;
    page.level("ticdc_sorter_on_disk_data_size_gauge", &[("id", "0")], sorted_bytes);
}

pub(super) fn tiflash(page: &mut Page<'_>, world: &World, process: &Process) {
    page.gauge("tiflash_system_current_metric_LogicalCPUCores", &[], process.cores);
    page.level("tiflash_system_current_metric_MemoryCapacity", &[], process.memory);
    let tasks = 2.0 * world.activity;
    let running = MixturePart::new(tasks, 0.08 * page.random.factor(0.2));
    let mpp = [("type", "run_mpp_task")];
    page.histogram("tiflash_coprocessor_request_duration_seconds", &mpp, FROM_1_MILLI, [running]);
    // A learner asks each leader for its commit index, then waits to have applied as much.
    let stores = || world.stores.iter().map(|store| (tasks * store.share, store.write));
    let asking = stores().map(|(rate, write)| MixturePart::new(rate, 0.001 + write.propose_wait));
    page.histogram("tiflash_raft_read_index_duration_seconds", &[], FROM_1_MILLI, asking);
    let waiting = stores().map(|(rate, write)| MixturePart::new(rate, 0.001 + write.commit));
    page.histogram("tiflash_raft_wait_index_duration_seconds", &[], FROM_1_MILLI, waiting);
    let stalls = MixturePart::new(world.stores[0].causes.ingest / 4e9, 0.05);
    page.histogram("tiflash_storage_write_stall_duration_seconds", &[("type", "write")], FROM_1_MILLI, [stalls]);
    page.counter("tiflash_coprocessor_request_error", &[("reason", "meet_lock")], 1e-4 * world.obstacles.blocked);
    page.counter("tiflash_memory_exceed_quota_count", &[], 0.0);
    let queued = page.random.count(0.02 * tasks);
    page.gauge("tiflash_task_scheduler", &[("type", "waiting_queries_count")], queued.into());
    page.gauge("tiflash_task_scheduler", &[("type", "hard_limit_exceeded_count")], 0.0);
}

pub(super) fn tiflash_proxy(page: &mut Page<'_>, process: &Process) {
    page.timer("tiflash_proxy_process_cpu_seconds_total", &[], process.cpu);
    page.level("tiflash_proxy_process_resident_memory_bytes", &[], process.resident);
}

/// Each process has a host to itself.
pub(super) fn host(page: &mut Page<'_>, process: &Process) {
    let alive = f64::from(process.up);
    let busy = (0.01 + alive * process.cpu / process.cores).min(1.0);
    for cpu in 0..process.cores as usize {
        let cpu = page.lazy_labels(|| cpu.to_string());
        page.timer("node_cpu_seconds_total", &[("cpu", &cpu), ("mode", "user")], busy);
        page.timer("node_cpu_seconds_total", &[("cpu", &cpu), ("mode", "idle")], 1.0 - busy);
    }
    let (disk, device) = (process.disk, [("device", "nvme1n1")]);
    page.counter("node_disk_reads_completed_total", &device, alive * disk.reads);
    page.timer("node_disk_read_time_seconds_total", &device, alive * disk.reads * disk.read_time);
    page.counter("node_disk_writes_completed_total", &device, alive * disk.writes);
    page.timer("node_disk_write_time_seconds_total", &device, alive * disk.writes * disk.write_time);
    page.timer("node_disk_io_time_seconds_total", &device, alive * disk.busy);
}
