//! TiKV's CPU by thread.

use super::page::Page;
use crate::model::World;
use crate::model::store::Store;
use crate::random::Random;

pub(super) fn export(page: &mut Page<'_>, world: &World, store: &Store) {
    let (pools, recent) = (store.pools, world.spec.is_recent());
    let (raftstore, writer) =
        page.lazy_labels(|| (format!("raftstore_{}_", store.id), format!("store_writer_{}_", store.id)));
    let (raft_io, writers) = if recent { (0.25, 1) } else { (0.0, 0) };
    let backup = if recent { "bkwkr_" } else { "backup_worker_" };
    let threads = [
        ("unified_read_pool_", store.read_threads as usize, pools.read),
        ("grpc_server_", 5, pools.grpc),
        ("sched_worker_pool_", 4, pools.scheduler),
        (&raftstore, 2, pools.raftstore * (1.0 - raft_io)),
        (&writer, writers, pools.raftstore * raft_io),
        ("apply_", 2, pools.apply),
        ("rocksdb:low", 3, 0.85 * pools.compaction),
        ("rocksdb:high", 1, 0.15 * pools.compaction),
        ("sst_importer", 2, pools.import),
        ("gc_worker_", 1, pools.gc),
        ("snap_handler_", 1, pools.snapshot),
        (backup, world.spec.cores * 3 / 4, pools.backup),
    ];
    let mut tid = page.lazy_labels(|| 30 + Random::new(store.process.started_at as u64, &store.id).index(30_000));
    for (prefix, count, cores) in threads {
        for number in 0..count {
            tid += 1;
            let (name, tid) = page.lazy_labels(|| {
                let name = format!("{prefix}{number}");
                // The kernel cuts a thread's name at 15 bytes, and old versions report what the kernel says.
                (if recent { name } else { name.chars().take(15).collect() }, tid.to_string())
            });
            let labels = [("name", &*name), ("tid", &*tid)];
            // Backup's threads are made when the first backup runs.
            if prefix == backup {
                page.lazy_timer("tikv_thread_cpu_seconds_total", &labels, cores / count as f64);
            } else {
                page.timer("tikv_thread_cpu_seconds_total", &labels, cores / count as f64);
            }
        }
    }
}
