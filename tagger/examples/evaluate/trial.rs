//! A simulated cluster wired to an engine, and what the engine makes of an injected scenario.

use sigtag_proto::Millis;
use sigtag_proto::journal::{Entry, Feed};
use sigtag_proto::report::Report;
use sigtag_proto::sink::Origin;
use sigtag_simulator::{Cluster, ClusterSpec, HOUR, Injected, MINUTE, SECOND, Scenario, SinkOutput};
use sigtag_tagger::{Engine, Router};

/// A Monday at midnight, UTC.
pub const START: Millis = 1_779_062_400_000;
/// Long stretches are scraped once a minute and sent in batches of this length.
const BATCH: Millis = 2 * MINUTE;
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

/// When the verdict counts: ten minutes after a fault is at full strength, or after a look-alike is over.
fn judged_at(injected: &Injected) -> Millis {
    match injected.scenario {
        // MVCC GC runs every ten minutes, and one run may take an hour.
        Scenario::StalledGc => injected.peak + 2 * HOUR,
        scenario if scenario.is_fault() => injected.peak + 10 * MINUTE,
        _ => injected.end + 10 * MINUTE,
    }
}

/// The primary class, then the secondary ones.
pub fn classes(report: &Report) -> Vec<&str> {
    let ranked = report.fault_classification.iter().flat_map(|own| own.primary.iter().chain(&own.secondary));
    ranked.map(|class| class.class.as_str()).collect()
}

pub struct Bench {
    pub cluster: Cluster,
    engine: Engine,
    router: Router,
    /// Each with the time at which it was sent.
    pub reports: Vec<(Millis, Report)>,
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

    fn of(cluster: Cluster, engine: Engine) -> Self {
        Self { router: Router::new(engine.manifest().clone(), engine.settings()), cluster, engine, reports: Vec::new() }
    }

    /// Lets the cluster live, cheaply.
    pub fn live_until(&mut self, until: Millis) {
        self.run(until, 60, BATCH);
    }

    fn run(&mut self, until: Millis, scrape_seconds: u32, batch: Millis) {
        self.cluster.set_scrape_seconds(scrape_seconds);
        let mut reports = Vec::new();
        while self.cluster.now() + batch <= until {
            let arrival = self.cluster.now() + batch;
            self.cluster.advance(arrival, &mut SinkOutput::new(&mut self.router.intake(&Origin::default())));
            for batch in self.router.drain(&Feed::Direct, None, arrival) {
                self.engine.apply(Entry::Batch(batch), &mut reports);
            }
            self.engine.apply(Entry::Progress { feed: Feed::Direct, arrival }, &mut reports);
            self.reports.extend(reports.drain(..).map(|report| (arrival, report)));
        }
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
        copy.run(end, 15, 15 * SECOND);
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
