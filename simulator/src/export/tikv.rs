//! What a TiKV node exports.

use super::page::{Page, doubling};
use super::{FROM_1_MILLI, FROM_500_MICROS, process_families, server_info, tikv_threads};
use crate::MIB;
use crate::model::store::{BLOCK_BYTES, CAPACITY, LEVEL0_LIMIT, ROW_BYTES, Store};
use crate::model::work::Reads;
use crate::model::{MixturePart, World, tso};

const FROM_400_MICROS: &[f64] = &doubling::<13>(0.00005 * 8.0);
const FROM_320_MICROS: &[f64] = &doubling::<13>(0.00001 * 32.0);
const POOL_WAITS: &[f64] = &doubling::<13>(0.00001 * 8.0);
const KEYS: &[f64] = &doubling::<12>(64.0);
const FILE_SIZES: &[f64] = &doubling::<10>(MIB);
const KV: (&str, &str) = ("db", "kv");
/// The size of an ingested file.
const FILE_BYTES: f64 = 64.0 * MIB;

pub(super) fn export(page: &mut Page<'_>, world: &World, store: &Store) {
    let (process, recent) = (&store.process, world.spec.is_recent());
    process_families(page, process, recent);
    server_info(page, "tikv_server_info", world, process);
    page.gauge("tikv_server_cpu_cores_quota", &[], process.cores);
    if recent {
        page.level("tikv_server_memory_quota_bytes", &[], process.memory);
    }
    let raftstore_memory = 80.0 * MIB + store.demand.replicated_rows * 2000.0;
    page.level("tikv_server_mem_trace_sum", &[("name", "raftstore")], raftstore_memory);
    for (name, size) in [("store_pool_size", 2.0), ("apply_pool_size", 2.0), ("store_io_pool_size", recent.into())] {
        page.gauge("tikv_config_raftstore", &[("name", name)], size);
    }
    tikv_threads::export(page, world, store);
    let (requests, stages) =
        if recent { (FROM_400_MICROS, FROM_320_MICROS) } else { (FROM_500_MICROS, FROM_500_MICROS) };
    grpc(page, world, store, requests);
    read_path(page, world, store, stages);
    write_path(page, store, stages);
    rocksdb(page, store);
    locks(page, world, store);
    membership(page, world, store);
}

/// Lock requests that wait on `store`: the everyday ones, and those for contended rows.
fn lock_waits(world: &World, store: &Store) -> [MixturePart; 2] {
    let contention = world.causes.contention;
    let blocked = world.contended_rate();
    let here = if contention.store == store.process.ordinal { blocked } else { 0.0 };
    // A waiter gives up after a second and asks again.
    let contended = MixturePart::new(here * contention.wait.max(1.0), contention.wait.min(0.8));
    [MixturePart::new((world.obstacles.blocked - blocked) * store.share, 0.004), contended]
}

/// ANALYZE's tasks, which take about a third of a second each.
fn analyze_tasks(store: &Store) -> MixturePart {
    MixturePart::new(store.causes.analyze / 0.3, 0.3 + store.read_wait)
}

fn grpc(page: &mut Page<'_>, world: &World, store: &Store, bounds: &[f64]) {
    const NAME: &str = "tikv_grpc_msg_duration_seconds";
    let demand = &store.demand;
    let priority = ("priority", if world.spec.is_recent() { "medium" } else { "" });
    let timed = |reads: Reads| MixturePart::new(reads.tasks, store.read_time(reads) + 0.00004);
    let index = MixturePart::new(demand.lookups.tasks, store.read_wait + 0.0002);
    let coprocessor = demand.coprocessor().map(timed).into_iter().chain([index, analyze_tasks(store)]);
    page.histogram(NAME, &[("type", "coprocessor"), priority], bounds, coprocessor);
    page.histogram(NAME, &[("type", "kv_get"), priority], bounds, [timed(demand.gets)]);
    page.lazy_histogram(NAME, &[("type", "kv_batch_get"), priority], bounds, [timed(demand.batch_gets)]);
    let writes = |share: f64| [MixturePart::new(demand.transactions, share * store.write.command())];
    page.histogram(NAME, &[("type", "kv_prewrite"), priority], bounds, writes(1.05));
    page.histogram(NAME, &[("type", "kv_commit"), priority], bounds, writes(0.95));
    let locks =
        lock_waits(world, store).into_iter().chain([MixturePart::new(demand.locks, 0.0002 + store.write.latch)]);
    page.histogram(NAME, &[("type", "kv_pessimistic_lock"), priority], bounds, locks);
}

fn read_path(page: &mut Page<'_>, world: &World, store: &Store, bounds: &[f64]) {
    let (demand, recent) = (&store.demand, world.spec.is_recent());
    let (all, kinds) = (demand.reads(), demand.coprocessor());
    let scans = Reads::total(kinds);
    let pool = [("name", "unified-read-pool")];
    let running = (store.pools.read + all.tasks * store.read_wait) * page.random.factor(0.3);
    page.level("tikv_unified_read_pool_running_tasks", &pool, running);
    if recent {
        page.gauge("tikv_unified_read_pool_thread_count", &pool, store.read_threads);
        let waits = MixturePart::new(all.tasks, store.read_wait);
        page.histogram("tikv_yatp_pool_schedule_wait_duration", &pool, POOL_WAITS, [waits]);
    }

    const DURATION: &str = "tikv_coprocessor_request_duration_seconds";
    let (select, index) = (("req", "select"), ("req", "index"));
    let timed = |time: fn(&Store, Reads) -> f64| kinds.map(|reads| MixturePart::new(reads.tasks, time(store, reads)));
    page.histogram(DURATION, &[select], bounds, timed(Store::read_time));
    page.histogram(DURATION, &[index], bounds, [MixturePart::new(demand.lookups.tasks, store.read_wait + 0.00016)]);
    page.lazy_histogram(DURATION, &[("req", "analyze_full_sampling")], bounds, [analyze_tasks(store)]);
    page.histogram("tikv_coprocessor_request_handle_seconds", &[select], bounds, timed(Store::handle_time));
    let waits = timed(Store::wait_time);
    page.histogram("tikv_coprocessor_request_wait_seconds", &[select, ("type", "all")], bounds, waits);
    let keys = kinds.map(|reads| MixturePart::new(reads.tasks, reads.keys / reads.tasks.max(1e-9)));
    page.histogram("tikv_coprocessor_scan_keys", &[select, ("kind", "processed_keys")], KEYS, keys);

    // Every seek of a lookup stands for one index entry that was scanned.
    let looked_up = (scans.seeks - scans.tasks).max(0.0);
    for (req, tag, rate) in [
        (select, "processed_keys", scans.keys),
        (select, "next", scans.keys * world.versions()),
        (select, "seek", scans.seeks),
        (index, "processed_keys", looked_up),
        (index, "next", looked_up * world.versions()),
        (index, "seek", demand.lookups.tasks),
    ] {
        page.counter("tikv_coprocessor_scan_details", &[req, ("cf", "write"), ("tag", tag)], rate);
    }
    let gets = Reads::total([demand.gets, demand.batch_gets]);
    for (name, req, reads) in
        [("tikv_coprocessor_rocksdb_perf", select, scans), ("tikv_storage_rocksdb_perf", ("req", "get"), gets)]
    {
        page.counter(name, &[req, ("metric", "block_cache_hit_count")], reads.blocks - reads.misses);
        page.counter(name, &[req, ("metric", "block_read_count")], reads.misses);
        page.counter(name, &[req, ("metric", "block_read_byte")], reads.misses * BLOCK_BYTES);
        page.counter(name, &[req, ("metric", "block_read_time")], reads.misses * store.process.disk.read_time * 1e9);
    }
    let skipped = scans.keys * (world.versions() - 1.0) / 2.0;
    page.counter("tikv_coprocessor_rocksdb_perf", &[select, ("metric", "internal_delete_skipped_count")], skipped);
    let hot = store.hot_reads(&world.flows).cpu > 1.0;
    page.lazy_counter("tikv_load_base_split_event", &[("type", "load_fit")], if hot { 0.1 } else { 0.0 });
}

fn write_path(page: &mut Page<'_>, store: &Store, bounds: &[f64]) {
    let (demand, write) = (&store.demand, store.write);
    let (proposals, batches) = (2.0 * demand.transactions, demand.replicated_transactions + 1.0);
    const ASYNC: &str = "tikv_storage_engine_async_request_duration_seconds";
    page.histogram(ASYNC, &[("type", "write")], bounds, [MixturePart::new(proposals, write.raft())]);
    let snapshots = MixturePart::new(demand.reads().tasks + proposals, store.snapshot_time());
    page.histogram(ASYNC, &[("type", "snapshot")], bounds, [snapshots]);
    for (name, bounds, rate, mean) in [
        ("tikv_raftstore_store_duration_secs", FROM_320_MICROS, proposals, write.propose_wait + write.commit),
        ("tikv_raftstore_apply_duration_secs", FROM_320_MICROS, proposals, write.apply_wait + write.apply),
        ("tikv_raftstore_append_log_duration_seconds", bounds, batches.min(1.0 / write.append), write.append),
        ("tikv_raftstore_commit_log_duration_seconds", bounds, proposals, write.commit),
        ("tikv_raftstore_apply_log_duration_seconds", bounds, batches.min(2.0 / write.apply), write.apply),
        ("tikv_raftstore_request_wait_time_duration_secs", bounds, proposals, write.propose_wait),
        ("tikv_raftstore_apply_wait_time_duration_secs", bounds, batches, write.apply_wait),
    ] {
        page.histogram(name, &[], bounds, [MixturePart::new(rate, mean)]);
    }
    let prewrite = [("type", "prewrite")];
    let commands = MixturePart::new(demand.transactions, write.command());
    page.histogram("tikv_scheduler_command_duration_seconds", &prewrite, bounds, [commands]);
    let pending = proposals * write.command() * page.random.factor(0.25);
    page.level("tikv_scheduler_contex_total", &[], pending);
    page.lazy_counter("tikv_scheduler_too_busy_total", &prewrite, demand.transactions * store.rejected);

    let throttled = MixturePart::new(if write.throttle > 0.0 { proposals } else { 0.0 }, write.throttle);
    page.lazy_histogram("tikv_scheduler_throttle_duration_seconds", &[], FROM_1_MILLI, [throttled]);
    let flow_control = !store.causes.flow_control_off;
    let limited = flow_control && store.level0_files > LEVEL0_LIMIT;
    page.level("tikv_scheduler_throttle_flow", &[], if limited { demand.replicated_rows * ROW_BYTES } else { 0.0 });
    // The ratio is exported times ten million.
    page.level("tikv_scheduler_discard_ratio", &[], if flow_control { store.rejected * 1e7 } else { 0.0 });
    page.level("tikv_scheduler_l0_avg", &[("cf", "default")], store.level0_files);

    let files = store.causes.ingest / FILE_BYTES;
    page.lazy_histogram("tikv_import_ingest_bytes", &[], FILE_SIZES, [MixturePart::new(files, FILE_BYTES)]);
    let ingests = MixturePart::new(files, 0.02 + 4.0 * write.apply);
    page.lazy_histogram("tikv_import_ingest_duration", &[("type", "ingest")], FROM_1_MILLI, [ingests]);
}

fn rocksdb(page: &mut Page<'_>, store: &Store) {
    let (demand, disk) = (&store.demand, store.process.disk);
    let (all, scans) = (demand.reads(), Reads::total(demand.coprocessor()));
    let written = demand.replicated_rows * ROW_BYTES;
    let sampled = store.causes.analyze * 100.0 * MIB;
    for (kind, rate) in [
        ("bytes_read", (all.keys - scans.keys).max(0.0) * ROW_BYTES),
        ("iter_bytes_read", scans.keys * ROW_BYTES / 4.0 + sampled + store.backup_bytes()),
        ("wal_file_bytes", written),
    ] {
        page.counter("tikv_engine_flow_bytes", &[KV, ("type", kind)], rate);
    }
    for kind in ["bytes_read", "bytes_written"] {
        page.counter("tikv_engine_compaction_flow_bytes", &[KV, ("type", kind)], store.compaction_bytes());
    }
    for (op, kind, rate) in [
        ("read", "foreground_read", all.misses * BLOCK_BYTES),
        ("read", "export", store.backup_bytes()),
        ("write", "compaction", store.compaction_bytes()),
        ("write", "import", store.causes.ingest),
    ] {
        page.counter("tikv_io_bytes", &[("op", op), ("type", kind)], rate);
    }
    for (cf, share) in [("default", 1.0), ("write", 0.3)] {
        page.level("tikv_engine_pending_compaction_bytes", &[KV, ("cf", cf)], share * store.compaction_debt);
        page.level("tikv_engine_num_files_at_level", &[KV, ("cf", cf), ("level", "0")], share * store.level0_files);
    }
    let flushing = page.random.count((written / (60.0 * MIB)).min(1.0) + 2.0 * store.stalled);
    page.gauge("tikv_engine_num_immutable_mem_table", &[KV, ("cf", "default")], flushing.into());
    page.counter("tikv_engine_stall_micro_seconds", &[KV], store.stalled * 1e6);
    for (kind, rate) in [("level0_file_limit_slowdown", store.stalled), ("level0_file_limit_stop", store.stalled - 0.5)]
    {
        page.counter("tikv_engine_write_stall_reason", &[KV, ("type", kind)], 0.5 * rate.max(0.0));
    }

    // Scans for backup and ANALYZE read past the cache, and count as misses.
    let misses = all.misses + (store.backup_bytes() + sampled) / (4.0 * BLOCK_BYTES);
    let hits = all.blocks - all.misses;
    for (kind, rate) in [
        ("block_cache_data_hit", hits),
        ("block_cache_data_miss", misses),
        ("block_cache_index_hit", all.seeks),
        ("block_cache_index_miss", 0.02 * all.misses),
        ("block_cache_filter_hit", all.seeks),
        ("block_cache_filter_miss", 0.02 * all.misses),
        ("block_cache_hit", hits + 2.0 * all.seeks),
        ("block_cache_miss", misses + 0.04 * all.misses),
    ] {
        page.counter("tikv_engine_cache_efficiency", &[KV, ("type", kind)], rate);
    }
    let cached = 0.45 * store.process.memory * store.cache_fill;
    page.level("tikv_engine_block_cache_size_bytes", &[KV, ("cf", "all")], cached);

    let lookup = 8e-6 + 2.0 * all.misses / all.blocks.max(1.0) * disk.read_time;
    let stall = if store.stalled > 0.0 { store.write.apply } else { 0.0 };
    for (name, prefix, mean) in [
        ("tikv_engine_write_stall", "write_stall", stall),
        ("tikv_engine_sst_read_micros", "sst_read_micros", disk.read_time),
        ("tikv_engine_get_micro_seconds", "get", lookup),
        ("tikv_engine_seek_micro_seconds", "seek", 2.0 * lookup),
        ("tikv_engine_wal_file_sync_micro_seconds", "wal_file_sync", disk.write_time),
    ] {
        let worst = if mean > 0.0 { 12.0 * mean.max(disk.read_time) * page.random.factor(0.5) } else { 0.0 };
        for (statistic, time) in [("average", mean), ("percentile99", 3.8 * mean), ("max", worst)] {
            let kind = page.lazy_labels(|| format!("{prefix}_{statistic}"));
            page.gauge(name, &[KV, ("type", &kind)], time * 1e6);
        }
    }
}

fn locks(page: &mut Page<'_>, world: &World, store: &Store) {
    let waits @ [_, contended] = lock_waits(world, store);
    page.histogram("tikv_lock_manager_waiter_lifetime_duration", &[], FROM_500_MICROS, waits);
    let waiting = page.random.count(waits.iter().map(|part| part.rate * part.mean).sum()).into();
    if world.spec.is_recent() {
        page.gauge("tikv_lock_wait_queue_entries_gauge_vec", &[("type", "waiters")], waiting);
    } else {
        page.gauge("tikv_lock_manager_wait_table_status", &[("type", "txns")], waiting);
    }
    // Waiters that are woken together fight over the key's latch.
    let woken = MixturePart::new(contended.rate, 0.03 * contended.mean);
    let latches = [MixturePart::new(store.demand.transactions, store.write.latch), woken];
    page.histogram("tikv_scheduler_latch_wait_duration_seconds", &[("type", "prewrite")], FROM_500_MICROS, latches);
    let detector = world.stores.iter().position(|store| store.process.up) == Some(store.process.ordinal);
    let deadlocks = if detector { world.obstacles.deadlocks } else { 0.0 };
    page.lazy_counter("tikv_lock_manager_error_counter", &[("type", "deadlock")], deadlocks);
}

fn membership(page: &mut Page<'_>, world: &World, store: &Store) {
    page.level("tikv_raftstore_region_count", &[("type", "leader")], world.regions() * store.leader_share);
    page.level("tikv_raftstore_region_count", &[("type", "region")], world.replicas_on(store));
    page.level("tikv_raftstore_slow_score", &[], store.slow_score);
    page.level("tikv_store_size_bytes", &[("type", "capacity")], CAPACITY);
    page.level("tikv_store_size_bytes", &[("type", "available")], store.available());
    page.gauge("tikv_gcworker_autogc_safe_point", &[], tso(world.safe_point) as f64);
    for peer in world.stores.iter().filter(|peer| peer.process.ordinal != store.process.ordinal) {
        let failures = if peer.down_seconds > 0.0 { 12.0 + 60.0 * peer.leading } else { 0.0 };
        let labels = [("type", "unreachable"), ("store_id", &peer.id)];
        page.lazy_counter("tikv_server_report_failure_msg_total", &labels, failures);
    }
    if world.spec.is_recent() {
        let disk = store.process.disk;
        let syncs = MixturePart::new(disk.writes, disk.write_time);
        page.histogram("raft_engine_sync_log_duration_seconds", &[], FROM_320_MICROS, [syncs]);
        let lag = store.resolved_ts_lag * 1000.0;
        page.when(!world.captures.is_empty(), |page| page.level("tikv_cdc_min_resolved_ts_lag", &[], lag));
    }
}
