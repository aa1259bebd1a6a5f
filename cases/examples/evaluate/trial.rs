//! What the engine makes of a scenario that is injected into a simulated cluster.

#[path = "../../../cases/src/bench.rs"]
mod bench;

use sigtag_proto::Millis;
use sigtag_proto::report::Report;
use sigtag_simulator::{Cluster, ClusterSpec, HOUR, Injected, MINUTE, SECOND, Scenario};
use sigtag_tagger::Engine;

pub use self::bench::Bench;
use self::bench::{CLOSELY, judged_at};

/// A Monday at midnight, UTC.
pub const START: Millis = 1_779_062_400_000;
/// The last stretch before a verdict is scraped and sent every 15 seconds.
const WATCHED: Millis = HOUR;

/// The class that a support engineer would file the scenario under. `None` for a look-alike.
pub fn true_class(scenario: Scenario) -> Option<&'static str> {
    use Scenario::*;
    Some(match scenario {
        HotRangeScan | HotPointReads | IndexLookupImbalance => "read_path_hotspot",
        FlowControl | WriteStall | HotWrites | SstIngest => "write_ingest_bottleneck",
        PlanRegression | NewHeavyQuery | PseudoStatistics | ResourceThrottling | StalledGc => {
            "sql_plan_or_query_workload"
        }
        MemoryGrowth | TidbCpuSaturation | OomCrashLoop | ConnectionStorm => "tidb_runtime_or_compute",
        PdDiskStall | SlowTikvDisk | StorageReadWait | StoreDown | DiskFull => "control_plane_or_storage_io_stall",
        ScrapeOutage | CollectionFailure | SkewedClock => "evidence_unreliable_or_missing",
        ConcurrentUpserts | Deadlocks => "transaction_contention",
        SlowSinkCatchUp | ResolvedTsStuck => "cdc_replication_lag",
        Backup | Analyze | RollingUpgrade | ScaleOut | TrafficRise | TrafficFall => return None,
    })
}

/// The primary class, then the secondary ones.
pub fn classes(report: &Report) -> Vec<&str> {
    let ranked = report.fault_classification.iter().flat_map(|own| own.primary.iter().chain(&own.secondary));
    ranked.map(|class| class.class.as_str()).collect()
}

pub struct Trial {
    pub injected: Vec<Injected>,
    /// From the first onset on.
    pub reports: Vec<(Millis, Report)>,
    pub verdict: Report,
}

impl Bench {
    pub fn new(spec: ClusterSpec, start: Millis, engine: &Engine) -> Self {
        Self::of(Cluster::new(spec, start), engine.clone())
    }

    /// Runs the scenarios together on a copy, from ten minutes ahead.
    pub fn trial(&self, scenarios: &[Scenario], seed: u64) -> Trial {
        self.trial_with_engine(scenarios, seed).0
    }

    /// Also gives the copy's engine, as it is at the verdict.
    pub fn trial_with_engine(&self, scenarios: &[Scenario], seed: u64) -> (Trial, Engine) {
        let mut copy = Self::of(self.cluster.clone(), self.engine.clone());
        copy.cluster.reseed(seed);
        let lead = scenarios.iter().map(|scenario| scenario.lead()).fold(10 * MINUTE, Millis::max);
        let onset = copy.cluster.now() + lead + fastrand::Rng::with_seed(seed).i64(0..60) * SECOND;
        let injected: Vec<_> = scenarios.iter().map(|scenario| copy.cluster.inject(*scenario, onset, seed)).collect();
        let end = injected.iter().map(judged_at).max().unwrap_or(onset);
        if end - onset > 2 * WATCHED {
            copy.live_until(end - WATCHED);
        }
        copy.run(end, CLOSELY, |_, _| ());
        copy.reports.retain(|(sent_at, _)| *sent_at >= onset);
        let verdict = copy.engine.report(&copy.cluster.spec().id).expect("the cluster has been judged");
        (Trial { injected, reports: copy.reports, verdict }, copy.engine)
    }
}

impl Trial {
    /// The place of the first scenario's class in the verdict, from 0.
    pub fn rank(&self) -> Option<usize> {
        classes(&self.verdict).into_iter().position(|class| Some(class) == true_class(self.injected[0].scenario))
    }

    /// From the onset until the report from which on the right class was the primary one.
    pub fn delay(&self) -> Option<Millis> {
        let is_right = |report: &Report| classes(report).first().copied() == true_class(self.injected[0].scenario);
        let (sent_at, _) = self.reports.iter().rev().take_while(|(_, report)| is_right(report)).last()?;
        Some(sent_at - self.injected[0].onset)
    }

    pub fn has_incident(&self) -> bool {
        self.reports.iter().any(|(_, report)| report.incident.is_some())
    }
}
