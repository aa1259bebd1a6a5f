//! The faults, and the harmless look-alikes, that can be injected.

mod background;
mod effects;
mod injection;

use sigtag_proto::{HOUR, MINUTE, Millis};

pub(crate) use self::background::BackgroundActivity;
pub(crate) use self::injection::Injection;

/// Declares [`Scenario`], with each description as both its documentation and its text for users.
macro_rules! scenarios {
    ($($variant:ident $description:literal;)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr)]
        #[strum(serialize_all = "snake_case", ascii_case_insensitive)]
        pub enum Scenario {
            $(#[doc = $description] $variant),+
        }

        impl Scenario {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn description(self) -> &'static str {
                match self { $(Self::$variant => $description),+ }
            }
        }
    };
}

scenarios! {
    HotRangeScan "Clients scan one key range over and over.";
    HotPointReads "Batches of point reads hit the rows of one small table.";
    IndexLookupImbalance "Index lookups seek into a table whose leaders gather on one store.";
    FlowControl "Compaction debt passes its soft limit and the scheduler throttles writes.";
    WriteStall "With flow control off, level-0 files pile up until RocksDB stalls.";
    HotWrites "Batched inserts at the end of one table saturate the apply threads.";
    SstIngest "An index build ingests SST files faster than compaction absorbs them.";
    PlanRegression "A regular report changes from an index lookup to a full scan.";
    NewHeavyQuery "A statement never seen before scans a large table on every store.";
    PseudoStatistics "A table loses its statistics and its report is planned blind.";
    ResourceThrottling "A heavy statement uses up the resource group's quota and all others queue.";
    StalledGc "An open transaction holds the MVCC safe point back for hours.";
    MemoryGrowth "TiDB's heap and collector CPU grow for days under a steady load, until a restart.";
    TidbCpuSaturation "The plan cache stops matching and compiling takes all of TiDB's CPU.";
    OomCrashLoop "A retried export fills one TiDB's memory, which is killed again and again.";
    ConnectionStorm "Thousands of new connections use up TiDB's tokens.";
    PdDiskStall "The PD leader's fsync takes up to seconds, and timestamps wait for it.";
    SlowTikvDisk "One store's disk takes tens of milliseconds or more for each write.";
    StorageReadWait "Reads miss the block cache and wait for the disk. A query was killed long before.";
    StoreDown "One TiKV dies without warning and stays away.";
    DiskFull "One store runs out of space and refuses writes.";
    ScrapeOutage "Prometheus cannot reach any node of one healthy component.";
    CollectionFailure "Log collection fails and most metric families go missing.";
    SkewedClock "One node stamps its telemetry minutes ahead.";
    ConcurrentUpserts "Many sessions upsert the same rows, wait, retry and fail.";
    Deadlocks "Transfers hold locks for seconds and take them in opposite orders.";
    SlowSinkCatchUp "A resumed changefeed's sink takes no more than arrives, so its backlog stays.";
    ResolvedTsStuck "A leftover lock on one store holds every changefeed back.";
    Backup "Backup threads make one store, or all, hot.";
    Analyze "ANALYZE samples a large table.";
    RollingUpgrade "Every node in turn gives up its leaders, stops and starts cold on a new version.";
    ScaleOut "A new, empty store joins and fills.";
    TrafficRise "Clients send up to twice as much, within capacity.";
    TrafficFall "Clients send much less, for reasons of their own.";
}

impl Scenario {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The scenario of this name, in any letter case and with `-` or `_`.
    pub fn parse(name: &str) -> Option<Self> {
        name.replace('-', "_").parse().ok()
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

    pub(crate) fn needs_ticdc(self) -> bool {
        matches!(self, Self::SlowSinkCatchUp | Self::ResolvedTsStuck)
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
