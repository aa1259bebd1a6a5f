//! A TiDB node: CPU, a Go heap and a limit on concurrent statements.

use sigtag_proto::{Millis, SECOND};

use super::process::{NodeKind, Process};
use super::workload::Flow;
use super::{MixturePart, Tick, approach, queue};
use crate::random::{CorrelatedNoise, Random};
use crate::spec::ClusterSpec;
use crate::{GIB, MIB, seconds};

const TOKEN_LIMIT: f64 = 1000.0;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct SqlCauses {
    /// Cores asked for by work that never reaches TiKV.
    pub extra_cpu: f64,
    /// Bytes per second that stay reachable until the process ends.
    pub leak: f64,
    /// Bytes per second that running statements pile up.
    pub statement_growth: f64,
    pub extra_connections: f64,
    pub plan_cache_misses: f64,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct SqlServer {
    pub process: Process,
    pub causes: SqlCauses,
    weight: f64,
    speed: CorrelatedNoise,
    heap_size: CorrelatedNoise,
    /// The pool's connections that it holds, as a fraction of its fair share.
    connected: f64,
    /// Its share of the cluster's statements.
    pub share: f64,
    leaked: f64,
    pub statement_memory: f64,
    /// How far the heap is on its way to the next collection.
    phase: f64,
    pub live_heap: f64,
    pub heap: f64,
    pub allocation: f64,
    pub collections: f64,
    pub collector_cpu: f64,
    /// The collector's CPU seconds since the start.
    pub collector_total: f64,
    pub connections: f64,
    pub tokens: f64,
    pub token_wait: f64,
    /// Wall seconds for a second of CPU work.
    pub slowdown: f64,
}

impl SqlServer {
    pub fn new(spec: &ClusterSpec, ordinal: usize, started_at: Millis, now: Millis) -> Self {
        Self {
            process: Process::new(spec, NodeKind::Tidb, ordinal, started_at),
            collector_total: seconds(now - started_at) * 0.008 * spec.cores as f64,
            weight: Random::new(spec.seed.wrapping_add(ordinal as u64), "server").between(0.92, 1.08),
            connected: 1.0,
            slowdown: 1.0,
            ..Self::default()
        }
    }

    /// Updates the state that is carried from tick to tick.
    pub fn advance(&mut self, tick: Tick, random: &mut Random) {
        self.speed.step(random, tick.seconds, 180.0);
        self.heap_size.step(random, tick.seconds, 1200.0);
        if !self.process.up {
            (self.connected, self.leaked, self.statement_memory, self.collector_total) = (0.0, 0.0, 0.0, 0.0);
            return;
        }
        approach(&mut self.connected, 1.0, tick.seconds, 45.0);
        self.leaked += self.causes.leak * tick.seconds;
        if self.causes.statement_growth > 0.0 {
            self.statement_memory += self.causes.statement_growth * tick.seconds;
        } else {
            approach(&mut self.statement_memory, 0.0, tick.seconds, 30.0);
        }
        self.phase = (self.phase + self.collections * tick.seconds).fract();
        self.collector_total += self.collector_cpu * tick.seconds;
        if self.live_heap + self.causes.statement_growth * tick.seconds > 0.97 * self.process.memory {
            self.process.down_until = tick.moment + (tick.seconds as Millis + 20 + random.index(40) as Millis) * SECOND;
        }
    }

    pub fn traffic_weight(&self) -> f64 {
        self.connected * self.weight
    }

    /// `asked` is in cores; `running` counts the statements in flight.
    pub fn serve(&mut self, asked: f64, connections: f64, running: f64) {
        let (causes, cores, memory) = (self.causes, self.process.cores, self.process.memory);
        self.connections = connections + causes.extra_connections;
        let handshakes = causes.extra_connections * 0.00004 * cores;
        let work = (0.08 + asked + causes.extra_cpu + handshakes) * self.speed.factor(0.04)
            + causes.statement_growth / (40.0 * MIB);

        let ordinary = 0.07 * memory * self.heap_size.factor(0.06) + self.connections * 0.4 * MIB;
        self.live_heap = (ordinary + self.leaked + self.statement_memory).min(0.98 * memory);
        // The heap may double between collections, until the memory limit leaves it less room than that.
        let headroom = self.live_heap.min(0.8 * memory - self.live_heap).max(0.02 * memory);
        self.allocation = work.min(cores) * 150.0 * MIB;
        self.collections = self.allocation / headroom;
        // What leaks is maps full of pointers, which take longer to mark than rows do.
        let marking = (0.25 * (ordinary + self.statement_memory) + self.leaked) / GIB;
        self.collector_cpu = (self.collections * marking).min(0.45 * cores);
        self.heap = (self.live_heap + headroom * self.phase).min(0.98 * memory);
        self.process.resident = (self.live_heap + 0.9 * headroom + 0.015 * memory).min(0.995 * memory);

        let utilisation = (work + self.collector_cpu) / cores;
        self.process.cpu = utilisation.min(0.985) * cores;
        self.slowdown =
            self.speed.factor(0.04) * (1.0 + 1.5 * queue(utilisation)) * (1.0 + 12.0 * self.collector_cpu / cores);

        let wanted = running + 0.4 * causes.extra_connections;
        self.tokens = wanted.min(TOKEN_LIMIT);
        self.token_wait = 1.5e-6 + 0.05 * (wanted / TOKEN_LIMIT - 1.0).clamp(0.0, 4.0);
    }

    /// Mean seconds that a statement of `cost` ordinary ones spends in this process.
    pub fn processing_time(&self, cost: f64) -> f64 {
        0.00035 * cost * self.slowdown + self.token_wait
    }

    /// Its share of the outcomes of `flow`, as clients feel them.
    pub fn latencies(&self, flow: &Flow) -> [MixturePart; 4] {
        let processing = self.processing_time(flow.sql_cost);
        flow.outcomes.map(|part| MixturePart::new(part.rate * self.share, part.mean + processing))
    }

    /// How late a goroutine runs once its answer is there.
    pub fn scheduling_delay(&self) -> f64 {
        0.00004 * self.slowdown
    }
}
