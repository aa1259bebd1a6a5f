//! The causal model. In each tick scenarios set causes, and [`World::settle`] finds the load and latency at which
//! clients and servers agree.

pub(crate) mod changefeed;
pub(crate) mod placement;
pub(crate) mod process;
pub(crate) mod sql_server;
pub(crate) mod store;
mod traffic;
pub(crate) mod work;
pub(crate) mod workload;

use std::f64::consts::TAU;

use sigtag_proto::{DAY, HOUR, MINUTE, Millis, SECOND, Timestamp};

use self::changefeed::Changefeed;
use self::placement::PdGroup;
use self::process::{NodeKind, Process};
use self::sql_server::SqlServer;
use self::store::Store;
pub(crate) use self::traffic::{NETWORK, ObstacleRates};
use self::workload::Flow;
use crate::GIB;
use crate::random::{CorrelatedNoise, Random};
use crate::spec::ClusterSpec;

/// TiKV's CPU seconds, on all replicas, for one statement of the ordinary mix.
const STORE_CPU_PER_STATEMENT: f64 = 480e-6;
/// The defaults of `tidb_gc_run_interval` and `tidb_gc_life_time`.
pub(crate) const GC_INTERVAL: Millis = 10 * MINUTE;

/// One scrape interval.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Tick {
    /// The time at which causes are read. Nothing of this tick is stamped earlier.
    pub moment: Millis,
    /// The moment of the tick before.
    pub previous: Millis,
    pub end: Millis,
    pub seconds: f64,
}

impl Tick {
    /// True in exactly one tick for any `at`.
    pub fn reaches(self, at: Millis) -> bool {
        self.previous < at && at <= self.moment
    }

    /// True once in each `period`.
    pub fn every(self, period: Millis) -> bool {
        self.previous.div_euclid(period) != self.moment.div_euclid(period)
    }
}

/// One part of a mixed distribution: `rate` observations per second with one mean. They follow a log-logistic law of
/// shape 3, which has the long tail of real latencies and a distribution function that costs only one division.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct MixturePart {
    pub rate: f64,
    pub mean: f64,
}

impl MixturePart {
    const MEDIAN_OVER_MEAN: f64 = 0.827;

    pub fn new(rate: f64, mean: f64) -> Self {
        Self { rate, mean }
    }

    #[inline]
    pub fn share_below(self, bound: f64) -> f64 {
        let (bound, median) = (bound.powi(3), (self.mean * Self::MEDIAN_OVER_MEAN).powi(3));
        bound / (bound + median)
    }

    /// Observations per second that exceed `bound`.
    pub fn rate_above(self, bound: f64) -> f64 {
        self.rate * (1.0 - self.share_below(bound))
    }

    pub fn quantile(self, share: f64) -> f64 {
        self.mean * Self::MEDIAN_OVER_MEAN * (share / (1.0 - share)).cbrt()
    }
}

/// Waiting time, in service times, when `asked` times the capacity is asked for. Near saturation it grows in a
/// straight line, because there are only so many clients to wait.
pub(crate) fn queue(asked: f64) -> f64 {
    let stable = asked.min(0.9);
    stable.powi(3) / (1.0 - stable) + 60.0 * (asked - stable).min(2.0)
}

/// Moves `value` towards `target`, most of the way in `lag` seconds.
pub(crate) fn approach(value: &mut f64, target: f64, elapsed: f64, lag: f64) {
    *value += (target - *value) * elapsed / (elapsed + lag);
}

/// Transactions that want the same rows.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Contention {
    /// The store that leads those rows.
    pub store: usize,
    /// Mean seconds that a blocked statement waits.
    pub wait: f64,
    /// The shares of blocked statements that end in a deadlock and in a write conflict.
    pub deadlocks: f64,
    pub conflicts: f64,
}

/// Causes that belong to no one node.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Causes {
    pub contention: Contention,
    /// Mean seconds that a request waits for its resource group's tokens.
    pub quota_wait: f64,
    pub gc_blocked: bool,
    pub adding_index: bool,
    pub logs_lost: bool,
    /// A seed and the share of metric families that the collector loses.
    pub families_lost: Option<(u64, f64)>,
    /// The server whose crash the Go runtime reports, because an allocation failed before the kernel stepped in.
    pub allocation_fails: Option<usize>,
}

/// Something done to the cluster in this tick.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Action {
    Event { name: &'static str, instance: Option<String>, detail: String },
    AnalyzeStarted,
    AnalyzeFinished,
    IndexStarted,
    IndexFinished,
    QueryKilled,
}

#[derive(Debug, Clone)]
pub(crate) struct World {
    pub spec: ClusterSpec,
    pub tick: Tick,
    /// The tick's moment on the clients' wall clock.
    pub local: Millis,
    pub servers: Vec<SqlServer>,
    pub stores: Vec<Store>,
    pub placement: PdGroup,
    pub tiflash: Vec<Process>,
    /// The TiCDC nodes.
    pub captures: Vec<Process>,
    pub changefeeds: [Changefeed; 2],
    pub flows: Vec<Flow>,
    pub causes: Causes,
    pub actions: Vec<Action>,
    /// Statements per second at a weekday's peak.
    pub peak_rate: f64,
    /// The load that clients would like to send, as a share of the peak.
    pub activity: f64,
    /// The share of that load which the connection pool gets through.
    admitted: f64,
    /// The mean latency of the pool's statements.
    pub latency: f64,
    pub obstacles: ObstacleRates,
    pub safe_point: Millis,
    peak_hour: f64,
    night_level: f64,
    weekend_level: f64,
    load_noise: [CorrelatedNoise; 2],
}

impl World {
    pub fn new(spec: ClusterSpec, start: Millis) -> Self {
        let mut random = Random::new(spec.seed, "world");
        let started_at = start - 3 * DAY - random.index(500_000) as Millis * SECOND;
        let processes =
            |kind, count| (0..count).map(|ordinal| Process::new(&spec, kind, ordinal, started_at)).collect();
        Self {
            tick: Tick { moment: start - 1, previous: start - 1, end: start, seconds: 0.0 },
            local: start,
            servers: (0..spec.tidb).map(|ordinal| SqlServer::new(&spec, ordinal, started_at, start)).collect(),
            stores: (0..spec.tikv).map(|ordinal| Store::new(&spec, ordinal, started_at)).collect(),
            placement: PdGroup::new(&spec, started_at),
            tiflash: processes(NodeKind::Tiflash, spec.tiflash),
            captures: processes(NodeKind::Ticdc, spec.ticdc),
            changefeeds: [Changefeed::new("orders-to-s3", true), Changefeed::new("shop-to-mysql", false)],
            flows: Vec::new(),
            causes: Causes::default(),
            actions: Vec::new(),
            peak_rate: spec.load * (spec.tikv * spec.cores) as f64 / STORE_CPU_PER_STATEMENT,
            activity: 0.0,
            admitted: 1.0,
            latency: 0.0,
            obstacles: ObstacleRates::default(),
            safe_point: start - start.rem_euclid(GC_INTERVAL) - GC_INTERVAL,
            peak_hour: random.between(13.0, 17.0),
            night_level: random.between(0.3, 0.55),
            weekend_level: random.between(0.65, 0.95),
            load_noise: Default::default(),
            spec,
        }
    }

    /// Adds an empty store that starts at `at`, and returns its index.
    pub fn add_store(&mut self, at: Millis) -> usize {
        let mut store = Store::new(&self.spec, self.stores.len(), at);
        (store.leading, store.filled) = (0.0, 0.0);
        (store.process.up, store.process.deployed, store.process.down_until) = (false, false, at);
        self.stores.push(store);
        self.stores.len() - 1
    }

    /// In the order in which TiUP upgrades them.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        let members = self.placement.members.iter().map(|member| &member.process);
        let stores = self.stores.iter().map(|store| &store.process);
        let servers = self.servers.iter().map(|server| &server.process);
        self.tiflash.iter().chain(members).chain(stores).chain(servers).chain(&self.captures)
    }

    pub fn processes_mut(&mut self) -> impl Iterator<Item = &mut Process> {
        let members = self.placement.members.iter_mut().map(|member| &mut member.process);
        let stores = self.stores.iter_mut().map(|store| &mut store.process);
        let servers = self.servers.iter_mut().map(|server| &mut server.process);
        self.tiflash.iter_mut().chain(members).chain(stores).chain(servers).chain(&mut self.captures)
    }

    pub fn deployed_stores(&self) -> impl Iterator<Item = &Store> + Clone {
        self.stores.iter().filter(|store| store.process.deployed)
    }

    /// The TiDB node that runs DDL, ANALYZE and MVCC GC.
    pub fn owner(&self) -> Option<&SqlServer> {
        self.servers.iter().find(|server| server.process.up)
    }

    pub fn owns_changefeeds(&self, process: &Process) -> bool {
        self.captures.iter().position(|capture| capture.up) == Some(process.ordinal)
    }

    pub fn regions(&self) -> f64 {
        2400.0 * self.spec.tikv as f64
    }

    pub fn replicas_on(&self, store: &Store) -> f64 {
        3.0 * self.regions() * store.filled / self.stores.iter().map(|store| store.filled).sum::<f64>()
    }

    /// Executions per second that wait for contended rows.
    pub fn contended_rate(&self) -> f64 {
        self.flows.iter().map(|flow| flow.rate * flow.blocked).sum()
    }

    /// Versions that a scan steps over for each key that it returns. They pile up while MVCC GC stands still.
    pub fn versions(&self) -> f64 {
        1.1 + 0.15 * (self.tick.moment - self.safe_point) as f64 / HOUR as f64
    }

    /// Clears the causes and sets the ordinary load for `tick`.
    pub fn begin(&mut self, tick: Tick) {
        self.tick = tick;
        let offset = self.spec.zone.to_offset(Timestamp::from_millis(tick.moment).to_jiff());
        self.local = tick.moment + Millis::from(offset.seconds()) * SECOND;
        self.causes = Causes::default();
        self.actions.clear();
        self.processes_mut().for_each(|process| process.causes = Default::default());
        self.stores.iter_mut().for_each(|store| store.causes = Default::default());
        self.servers.iter_mut().for_each(|server| server.causes = Default::default());
        self.placement.members.iter_mut().for_each(|member| member.disk_delay = 0.0);
        self.changefeeds.iter_mut().for_each(|changefeed| changefeed.causes = Default::default());

        let angle = TAU * (self.local.rem_euclid(DAY) as f64 / HOUR as f64 - self.peak_hour) / 24.0;
        let daylight = 0.5 + 0.5 * angle.cos() - 0.08 * (2.0 * angle).cos() + 0.08;
        // The epoch fell on a Thursday. Days turn over at the quietest hour, when the weekend makes no difference.
        let weekday =
            ((self.local - ((self.peak_hour - 12.0) * HOUR as f64) as Millis).div_euclid(DAY) + 3).rem_euclid(7);
        let top = if weekday >= 5 { self.weekend_level } else { 1.0 };
        let [minutes, hours] = self.load_noise;
        self.activity =
            (self.night_level + (top - self.night_level) * daylight) * minutes.factor(0.03) * hours.factor(0.04);
        self.flows.clear();
        self.flows.extend(Flow::ordinary(self.peak_rate * self.activity, 0.4 * self.spec.tikv as f64 * self.activity));
    }

    /// Makes the application send `factor` times as much.
    pub fn scale_traffic(&mut self, factor: f64) {
        self.activity *= factor;
        self.flows.iter_mut().filter(|flow| flow.pooled).for_each(|flow| flow.offered *= factor);
    }

    /// Lets the causes take effect.
    pub fn settle(&mut self, random: &mut Random) {
        let tick = self.tick;
        self.load_noise[0].step(random, tick.seconds, 180.0);
        self.load_noise[1].step(random, tick.seconds, 4.0 * 3600.0);
        self.processes_mut().for_each(|process| process.start_or_stop(tick));
        self.stores.iter_mut().for_each(|store| store.advance(tick, self.spec.is_recent(), random));
        self.servers.iter_mut().for_each(|server| server.advance(tick, random));
        self.placement.step(tick, self.activity, random);
        if tick.every(GC_INTERVAL) && !self.causes.gc_blocked {
            self.safe_point = tick.moment - GC_INTERVAL;
        }
        self.balance_traffic(random);

        let upstream_lag = self.stores.iter().map(|store| store.resolved_ts_lag).fold(0.0, f64::max);
        let rows: f64 = self.stores.iter().map(|store| store.demand.rows).sum();
        for changefeed in &mut self.changefeeds {
            changefeed.step(tick, upstream_lag, rows / 2.0, random);
        }
        let replicated: f64 = self.changefeeds.iter().map(|changefeed| changefeed.rows).sum();
        let backlog: f64 = self.changefeeds.iter().map(|changefeed| changefeed.backlog).sum();
        for capture in &mut self.captures {
            capture.cpu = (0.1 + 0.8 * replicated / self.peak_rate.max(rows)).min(3.8) * random.factor(0.04);
            capture.resident = (1.5 + (backlog / 600.0).min(2.0)) * GIB * random.factor(0.02);
        }
        for node in &mut self.tiflash {
            node.cpu = (0.3 + 1.5 * self.activity) * random.factor(0.15);
            node.resident = 0.25 * node.memory * random.factor(0.03);
        }
    }
}

/// The timestamp that PD would hand out at `at`.
pub(crate) fn tso(at: Millis) -> Millis {
    at << 18
}
