//! A TiKV node: thread pools, a block cache, an LSM tree and a disk.

use sigtag_proto::Millis;

use super::process::{Disk, NodeKind, Process};
use super::work::{Demand, Pools, Reads, WritePath};
use super::workload::{APPLY_PER_ROW, Access, Flow};
use super::{Tick, approach, queue};
use crate::random::{CorrelatedNoise, Random};
use crate::spec::ClusterSpec;
use crate::{GIB, MIB};

pub(crate) const ROW_BYTES: f64 = 400.0;
pub(crate) const BLOCK_BYTES: f64 = 16384.0;
pub(crate) const CAPACITY: f64 = 2048.0 * GIB;
/// The defaults of `storage.flow-control`, which RocksDB's own slowdown triggers share.
pub(crate) const LEVEL0_LIMIT: f64 = 20.0;
pub(crate) const SOFT_DEBT_LIMIT: f64 = 192.0 * GIB;
const HARD_DEBT_LIMIT: f64 = 1024.0 * GIB;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct StoreCauses {
    pub evicted: bool,
    /// Leaders beyond its usual number, as a share of it.
    pub extra_leaders: f64,
    /// Cores that backup and ANALYZE ask for.
    pub backup: f64,
    pub analyze: f64,
    /// Bytes per second of SST files.
    pub ingest: f64,
    pub compaction_debt: f64,
    pub level0_files: f64,
    pub flow_control_off: bool,
    /// Seconds added to each disk operation.
    pub disk_write_delay: f64,
    pub disk_read_delay: f64,
    pub cache_misses: f64,
    /// The share of the free space that something else has taken.
    pub space_taken: f64,
    pub resolved_ts_stuck: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Store {
    pub process: Process,
    pub id: String,
    pub causes: StoreCauses,
    pub read_threads: f64,
    /// A fixed random factor on how many leaders it gets, and on how busy they are.
    weight: f64,
    traffic: CorrelatedNoise,
    speed: CorrelatedNoise,
    disk_speed: CorrelatedNoise,
    background: CorrelatedNoise,
    /// The leaders and the replicas that it holds, each as a fraction of its fair share.
    pub leading: f64,
    pub filled: f64,
    /// Its shares of the cluster's leaders and requests.
    pub leader_share: f64,
    pub share: f64,
    /// The share of its leaders that moves per second.
    pub leader_churn: f64,
    pub down_seconds: f64,
    pub cache_fill: f64,
    pub compaction_debt: f64,
    pub level0_files: f64,
    pub slow_score: f64,
    pub evicted_as_slow: bool,
    pub resolved_ts_lag: f64,
    used: f64,
    pub demand: Demand,
    pub pools: Pools,
    /// Tasks that wait for each one that the read pool runs.
    pub read_queue: f64,
    pub read_wait: f64,
    /// Wall seconds for a second of CPU work.
    slowdown: f64,
    pub write: WritePath,
    /// The share of time in which RocksDB holds writes back.
    pub stalled: f64,
    /// The share of writes that is answered with "server is busy".
    pub rejected: f64,
}

impl Store {
    pub fn new(spec: &ClusterSpec, ordinal: usize, started_at: Millis) -> Self {
        let mut random = Random::new(spec.seed.wrapping_add(ordinal as u64), "store");
        Self {
            process: Process::new(spec, NodeKind::Tikv, ordinal, started_at),
            id: if ordinal == 0 { 1 } else { ordinal + 3 }.to_string(),
            read_threads: (0.8 * spec.cores as f64).floor().max(4.0),
            weight: random.between(0.87, 1.13),
            leading: 1.0,
            filled: 1.0,
            cache_fill: 1.0,
            compaction_debt: 2.0 * GIB,
            level0_files: 2.0,
            slow_score: 1.0,
            resolved_ts_lag: 1.0,
            used: Random::new(spec.seed, "data").between(0.25, 0.55) * random.between(0.96, 1.04),
            slowdown: 1.0,
            ..Self::default()
        }
    }

    /// Updates the state that is carried from tick to tick.
    pub fn advance(&mut self, tick: Tick, evicts_slow_stores: bool, random: &mut Random) {
        let (elapsed, causes) = (tick.seconds, self.causes);
        self.traffic.step(random, elapsed, 1800.0);
        self.speed.step(random, elapsed, 120.0);
        self.disk_speed.step(random, elapsed, 90.0);
        self.background.step(random, elapsed, 150.0);
        let up = self.process.up;
        self.down_seconds = if up || !self.process.deployed { 0.0 } else { self.down_seconds + elapsed };
        if self.process.has_just_started() {
            self.cache_fill = 0.0;
        }
        approach(&mut self.cache_fill, 1.0, elapsed, 200.0);
        if up {
            self.filled = (self.filled + elapsed / 3000.0).min(1.0);
        }

        let timeouts = ((self.process.disk.write_time - 0.04) / 0.1).clamp(0.0, 1.0);
        let score = if timeouts > 0.0 {
            self.slow_score * (1.0 + timeouts * elapsed / 75.0)
        } else {
            self.slow_score - elapsed / 3.0
        };
        self.slow_score = score.clamp(1.0, 100.0);
        self.evicted_as_slow = evicts_slow_stores && self.slow_score > if self.evicted_as_slow { 1.0 } else { 99.0 };

        let before = self.leading;
        if !up || causes.evicted || self.evicted_as_slow {
            self.leading = (self.leading - elapsed / if up { 45.0 } else { 25.0 }).max(0.0);
        } else {
            approach(&mut self.leading, self.filled * (1.0 + causes.extra_leaders), elapsed, 70.0);
        }
        self.leader_churn = (self.leading - before).abs() / elapsed;

        let busy = self.background.factor(0.5);
        let debt = (0.5 + self.demand.replicated_rows / 3000.0) * GIB * busy + causes.compaction_debt;
        let pace = if debt > self.compaction_debt { 30.0 } else { 60.0 };
        approach(&mut self.compaction_debt, debt, elapsed, pace);
        let level0_files = random.between(0.5, 4.0) + causes.level0_files * random.factor(0.08);
        approach(&mut self.level0_files, level0_files, elapsed, 15.0);
        self.resolved_ts_lag =
            if causes.resolved_ts_stuck { self.resolved_ts_lag + elapsed } else { random.between(0.6, 1.8) };
    }

    pub fn leader_weight(&self) -> f64 {
        self.leading * (2.0 + self.weight) / 3.0
    }

    pub fn traffic_weight(&self) -> f64 {
        self.leading * self.weight * self.traffic.factor(0.05)
    }

    pub fn available(&self) -> f64 {
        CAPACITY * (1.0 - self.used * self.filled) * (1.0 - self.causes.space_taken)
    }

    /// TiKV refuses writes once only its reserve is left.
    pub fn is_full(&self) -> bool {
        self.available() < 0.05 * CAPACITY
    }

    /// What `executions` per second of `flow` read here.
    pub fn reads_of(&self, flow: &Flow, executions: f64) -> Reads {
        let cold = 1.0 - self.cache_fill;
        let unpopular = if flow.access == Access::FullScan { 0.06 } else { 0.0 };
        let missed = 0.015 * self.traffic.factor(0.15) + 0.2 * cold + self.causes.cache_misses + unpopular;
        let blocks = executions * flow.blocks();
        Reads {
            tasks: executions * flow.tasks(),
            cpu: executions * flow.read_cpu(),
            keys: executions * flow.read_keys(),
            seeks: executions * flow.seeks(),
            blocks,
            misses: blocks * missed,
        }
    }

    /// The reads that crowd on a few of its regions.
    pub fn hot_reads(&self, flows: &[Flow]) -> Reads {
        Reads::total(self.hot_flows(flows).map(|(flow, executions)| self.reads_of(flow, executions)))
    }

    /// The flows that focus on it, and their executions per second that do.
    pub fn hot_flows<'a>(&self, flows: &'a [Flow]) -> impl Iterator<Item = (&'a Flow, f64)> {
        flows.iter().filter_map(|flow| {
            let (store, share) = flow.focus?;
            (store == self.process.ordinal).then_some((flow, flow.rate * share))
        })
    }

    /// Takes on `executions` per second of `flow` as leader.
    pub fn lead(&mut self, flow: &Flow, executions: f64) {
        let reads = self.reads_of(flow, executions);
        let demand = &mut self.demand;
        match flow.access {
            Access::Point | Access::Update | Access::Insert => demand.gets.add(reads),
            Access::BatchPoint => demand.batch_gets.add(reads),
            _ if reads.cpu > 0.005 * reads.tasks => demand.heavy.add(reads),
            Access::Lookup => demand.lookups.add(reads),
            _ => demand.ranges.add(reads),
        }
        if flow.access.writes() {
            demand.transactions += executions;
            demand.scheduler_cpu += executions * flow.scheduler_cpu();
            demand.rows += executions * flow.keys;
            demand.locks += if flow.access == Access::Update { executions } else { 0.0 };
        }
    }

    /// Turns the demand into CPU, disk use and waiting. `quorum` is how long a typical follower takes to append.
    pub fn serve(&mut self, quorum: f64, collecting_garbage: bool) {
        let (demand, causes, cores) = (self.demand, self.causes, self.process.cores);
        let reads = demand.reads();
        let speed = self.speed.factor(0.04);
        let receiving = if self.filled < 1.0 { 80.0 * MIB } else { 0.0 };
        let backlog = (self.compaction_debt / SOFT_DEBT_LIMIT).max((self.level0_files - 4.0) / LEVEL0_LIMIT).min(1.0);
        let compacting = demand.replicated_rows * 18e-6 * self.background.factor(0.35) + 0.15 * cores * backlog;

        let read_asked = reads.cpu * speed + causes.analyze;
        let apply_asked = (demand.replicated_transactions * 30e-6 + demand.replicated_rows * APPLY_PER_ROW) * speed;
        let raft_asked = 0.04 + (demand.replicated_transactions * 55e-6 + demand.replicated_rows * 5e-6) * speed;
        let mut pools = Pools {
            read: read_asked.min(0.985 * self.read_threads),
            grpc: 0.02 + (reads.tasks + 2.0 * demand.transactions + demand.replicated_transactions) * 35e-6 * speed,
            scheduler: (demand.scheduler_cpu * speed).min(3.9),
            raftstore: raft_asked.min(1.95),
            apply: apply_asked.min(1.97),
            compaction: compacting.min(2.9),
            import: (causes.ingest / (120.0 * MIB)).min(1.9),
            backup: 0.0,
            gc: if collecting_garbage { 0.12 } else { 0.002 },
            snapshot: receiving / (400.0 * MIB),
        };
        let Pools { grpc, scheduler, raftstore, apply, compaction, import, gc, snapshot, .. } = pools;
        let others = 0.05 + grpc + scheduler + raftstore + apply + compaction + import + gc + snapshot;
        pools.read = pools.read.min((0.985 * cores - others).max(0.3 * cores));
        // Backup tunes itself to leave a core or so to the foreground.
        pools.backup = (causes.backup * speed).min(0.9 * cores - others - pools.read).max(0.0);
        self.process.cpu = (others + pools.read + pools.backup).min(cores);
        self.process.resident =
            self.process.memory * (0.1 + 0.47 * self.cache_fill + 0.01 * self.background.factor(0.2));
        self.pools = pools;
        self.slowdown = speed * (1.0 + 0.04 * queue(self.process.cpu / cores).min(10.0));

        let streamed = self.compaction_bytes() * 2.0 + self.backup_bytes() + causes.ingest + receiving;
        let load = streamed / (900.0 * MIB) + reads.misses / 40_000.0 + demand.replicated_transactions / 40_000.0;
        let device = self.disk_speed.factor(0.12) * (1.0 + queue(load.min(0.85)));
        let jitter = self.disk_speed.factor(0.25);
        let write_time = 0.0004 * device + causes.disk_write_delay * jitter;
        self.process.disk = Disk {
            reads: reads.misses + (self.compaction_bytes() + self.backup_bytes()) / (0.25 * MIB),
            read_time: 0.0002 * device + causes.disk_read_delay * jitter,
            writes: (20.0 + demand.replicated_transactions * 0.6).min(4.0 / write_time) + streamed / MIB,
            write_time,
            busy: (0.03 + load + 100.0 * (causes.disk_write_delay + causes.disk_read_delay)).min(0.995),
        };

        // A thread that waits for the disk is as unavailable as one that computes.
        let blocked = (reads.misses * self.process.disk.read_time).min(0.75 * self.read_threads);
        let threads = if read_asked > pools.read { pools.read } else { self.read_threads };
        self.read_queue = queue((read_asked + blocked) / threads);
        let turn = 0.0003 + (reads.cpu / reads.tasks.max(1.0)).min(0.002);
        self.read_wait = 0.00003 + turn * self.read_queue;
        self.serve_writes(queue(raft_asked / 2.0), queue(apply_asked / 2.0), quorum);
    }

    fn serve_writes(&mut self, raft_queue: f64, apply_queue: f64, quorum: f64) {
        let over_level0 = (self.level0_files / LEVEL0_LIMIT - 1.0).max(0.0);
        let over_debt =
            ((self.compaction_debt - SOFT_DEBT_LIMIT) / (HARD_DEBT_LIMIT - SOFT_DEBT_LIMIT)).clamp(0.0, 1.0);
        let pressure = over_level0 + 3.0 * over_debt;
        // Flow control holds writes in the scheduler so that RocksDB never has to stall.
        let (throttle, stall) = if self.causes.flow_control_off { (0.0, pressure) } else { (pressure, 0.0) };
        self.stalled = stall / (stall + 0.6);
        let append = self.process.disk.write_time + 0.0001 * self.slowdown;
        // Ingesting a file blocks writes to its range while the memtable is flushed.
        let ingest_pause = self.causes.ingest / (100.0 * MIB) * 0.006;
        let batch = self.demand.replicated_rows / self.demand.replicated_transactions.max(1.0);
        let apply = (0.00012 + batch * APPLY_PER_ROW) * self.slowdown
            + 0.08 * stall
            + ingest_pause
            + 0.1 * self.causes.disk_write_delay;
        self.write = WritePath {
            latch: 0.0,
            throttle: 0.08 * throttle,
            propose_wait: 0.00008 * self.slowdown + 0.0004 * raft_queue + 0.4 * append,
            append,
            commit: append.max(quorum) + 0.0004 * self.slowdown,
            apply_wait: 0.00005 + apply * (0.3 + 2.0 * apply_queue.min(if stall > 0.0 { 1.0 } else { 60.0 })),
            apply,
        };
        self.write.latch = 0.00002 + 0.03 * self.write.raft();
        self.rejected = if self.causes.flow_control_off { 0.03 * self.stalled } else { 0.5 * over_debt };
    }

    pub fn compaction_bytes(&self) -> f64 {
        self.pools.compaction * 60.0 * MIB
    }

    pub fn backup_bytes(&self) -> f64 {
        self.pools.backup / self.process.cores * 300.0 * MIB
    }

    /// Mean seconds that one of `reads` runs.
    pub fn handle_time(&self, reads: Reads) -> f64 {
        (reads.cpu * self.slowdown + reads.misses * self.process.disk.read_time) / reads.tasks.max(1e-9)
    }

    /// Mean seconds that one of `reads` queues. A long task yields, and queues again each time.
    pub fn wait_time(&self, reads: Reads) -> f64 {
        self.read_wait + self.snapshot_time() + reads.cpu / reads.tasks.max(1e-9) * self.read_queue.min(30.0) / 6.0
    }

    pub fn read_time(&self, reads: Reads) -> f64 {
        self.handle_time(reads) + self.wait_time(reads)
    }

    /// Most reads are served under the leader's lease; a few go through raftstore.
    pub fn snapshot_time(&self) -> f64 {
        0.00002 + 0.02 * self.write.propose_wait
    }

    /// Mean seconds that a request spends backing off and retrying.
    pub fn backoff_time(&self, writes: bool) -> f64 {
        match (self.process.up, writes) {
            (false, _) => 5.0,
            (true, true) if self.is_full() => 8.0,
            (true, true) => self.rejected * 2.0,
            (true, false) => 0.0,
        }
    }
}
