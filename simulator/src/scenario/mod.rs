//! The faults, and the harmless look-alikes, that can be injected.

mod background;
mod effects;
mod injection;

use sigtag_proto::{HOUR, MINUTE, Millis};

pub(crate) use self::background::BackgroundActivity;
pub(crate) use self::injection::Injection;

macro_rules! scenarios {
    ($($variant:ident $name:literal $mechanism:literal $description:literal;)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Scenario {
            $(#[doc = $description] $variant),+
        }

        impl Scenario {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),+ }
            }

            /// The cause that the simulator changes, in a few words.
            pub fn mechanism(self) -> &'static str {
                match self { $(Self::$variant => $mechanism),+ }
            }

            pub fn description(self) -> &'static str {
                match self { $(Self::$variant => $description),+ }
            }
        }
    };
}

scenarios! {
    HotRangeScan "hot_range_scan" "reads on one store" "Clients scan one key range over and over.";
    HotPointReads "hot_point_reads" "reads on one store" "Batches of point reads hit the rows of one small table.";
    IndexLookupImbalance "index_lookup_imbalance" "reads on one store" "Index lookups seek into a table whose leaders gather on one store.";
    FlowControl "flow_control" "compaction behind writes" "Compaction debt passes its soft limit and the scheduler throttles writes.";
    WriteStall "write_stall" "compaction behind writes" "With flow control off, level-0 files pile up until RocksDB stalls.";
    HotWrites "hot_writes" "writes on one store" "Batched inserts at the end of one table saturate the apply threads.";
    SstIngest "sst_ingest" "ingested files" "An index build ingests SST files faster than compaction absorbs them.";
    PlanRegression "plan_regression" "costlier statements" "A regular report changes from an index lookup to a full scan.";
    NewHeavyQuery "new_heavy_query" "costlier statements" "A statement never seen before scans a large table on every store.";
    PseudoStatistics "pseudo_statistics" "costlier statements" "A table loses its statistics and its report is planned blind.";
    ResourceThrottling "resource_throttling" "exhausted quota" "A heavy statement uses up the resource group's quota and all others queue.";
    StalledGc "stalled_gc" "pinned safe point" "An open transaction holds the MVCC safe point back for hours.";
    MemoryGrowth "memory_growth" "retained heap" "TiDB's heap and collector CPU grow for days under a steady load, until a restart.";
    TidbCpuSaturation "tidb_cpu_saturation" "TiDB compute" "The plan cache stops matching and compiling takes all of TiDB's CPU.";
    OomCrashLoop "oom_crash_loop" "retained heap" "A retried export fills one TiDB's memory, which is killed again and again.";
    ConnectionStorm "connection_storm" "TiDB concurrency" "Thousands of new connections use up TiDB's tokens.";
    PdDiskStall "pd_disk_stall" "slow disk" "The PD leader's fsync takes up to seconds, and timestamps wait for it.";
    SlowTikvDisk "slow_tikv_disk" "slow disk" "One store's disk takes tens of milliseconds or more for each write.";
    StorageReadWait "storage_read_wait" "slow disk" "Reads miss the block cache and wait for the disk. A query was killed long before.";
    StoreDown "store_down" "lost store" "One TiKV dies without warning and stays away.";
    DiskFull "disk_full" "full disk" "One store runs out of space and refuses writes.";
    ScrapeOutage "scrape_outage" "broken collection" "Prometheus cannot reach any node of one healthy component.";
    CollectionFailure "collection_failure" "broken collection" "Log collection fails and most metric families go missing.";
    SkewedClock "skewed_clock" "broken collection" "One node stamps its telemetry minutes ahead.";
    ConcurrentUpserts "concurrent_upserts" "contended rows" "Many sessions upsert the same rows, wait, retry and fail.";
    Deadlocks "deadlocks" "contended rows" "Transfers hold locks for seconds and take them in opposite orders.";
    SlowSinkCatchUp "slow_sink_catch_up" "slow changefeed sink" "A resumed changefeed's sink takes no more than arrives, so its backlog stays.";
    ResolvedTsStuck "resolved_ts_stuck" "stuck resolved timestamp" "A leftover lock on one store holds every changefeed back.";
    Backup "backup" "planned work" "Backup threads make one store, or all, hot.";
    Analyze "analyze" "planned work" "ANALYZE samples a large table.";
    RollingUpgrade "rolling_upgrade" "planned work" "Every node in turn gives up its leaders, stops and starts cold on a new version.";
    ScaleOut "scale_out" "planned work" "A new, empty store joins and fills.";
    TrafficRise "traffic_rise" "client demand" "Clients send up to twice as much, within capacity.";
    TrafficFall "traffic_fall" "client demand" "Clients send much less, for reasons of their own.";
}

impl Scenario {
    /// The scenario of this name, in any letter case and with `-` or `_`.
    pub fn parse(name: &str) -> Option<Self> {
        let name = name.replace('-', "_");
        Self::ALL.iter().copied().find(|scenario| scenario.name().eq_ignore_ascii_case(&name))
    }

    /// False for the look-alikes, in which nothing is wrong.
    pub fn is_fault(self) -> bool {
        use Scenario::*;
        !matches!(self, Backup | Analyze | RollingUpgrade | ScaleOut | TrafficRise | TrafficFall)
    }

    /// How long before the onset its first effect shows.
    pub fn lead(self) -> Millis {
        match self {
            Self::StorageReadWait => 45 * MINUTE,
            Self::SlowSinkCatchUp => 25 * MINUTE,
            _ => 0,
        }
    }

    pub fn needs_ticdc(self) -> bool {
        matches!(self, Self::SlowSinkCatchUp | Self::ResolvedTsStuck)
    }
}

impl std::fmt::Display for Scenario {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.name())
    }
}

/// The truth about an injected scenario.
#[derive(Debug, Clone, PartialEq)]
pub struct Injected {
    pub scenario: Scenario,
    /// The nodes whose causes change, as their metrics name them. Empty when the cause lies with the clients.
    pub instances: Vec<String>,
    /// The digest of the statement, or the name of the changefeed, that is at the centre.
    pub subject: Option<String>,
    pub onset: Millis,
    /// When the cause has reached its full strength.
    pub peak: Millis,
    /// When the cause is gone. Backlogs and cold caches last some minutes longer.
    pub end: Millis,
}

impl Injected {
    /// When a report should have told the truth: ten minutes after a fault is at full strength, or after a
    /// look-alike is over.
    pub fn judged_at(&self) -> Millis {
        match self.scenario {
            // MVCC GC runs every ten minutes, and one run may take an hour.
            Scenario::StalledGc => self.peak + 2 * HOUR,
            scenario if scenario.is_fault() => self.peak + 10 * MINUTE,
            _ => self.end + 10 * MINUTE,
        }
    }
}
