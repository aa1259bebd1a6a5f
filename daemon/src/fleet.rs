//! The engines, one for each journal partition, as the rest of the daemon reads them.
//!
//! The methods here see this replica's partitions. The module `service` answers for the whole fleet.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use reqwest::Url;
use sigtag_evidence::api::{ApiError, Call};
use sigtag_evidence::coverage::{self, ClusterSummary};
use sigtag_proto::{ClusterId, RETENTION, Report, SeriesId};
use sigtag_tagger::{Engine, Holdings, Snapshot, Stats};
use tokio::sync::Semaphore;

use crate::clock;
use crate::config::Config;
use crate::reports::Reports;
use crate::state::{SavedState, StoredFiles};
use crate::telemetry;

const PUBLISHED_WITHIN: Duration = Duration::from_secs(10);
/// So many calls are answered at a time, and the others wait. Each takes a core, and holds a snapshot.
const CONCURRENT_CALLS: usize = 4;

/// Returns once the brokers have the reports, or the last argument says to give up.
pub type Deliver = dyn Fn(&Fleet, &[Report], &dyn Fn() -> bool) -> Result<()> + Send + Sync;

/// A cluster lives in one partition, and each partition has its own engine, so the result does not depend on how
/// partitions interleave.
pub struct Fleet {
    partitions: Vec<Partition>,
    /// An engine without clusters, with the manifest and the settings.
    pub empty: Engine,
    pub state: Arc<SavedState>,
    pub reports: Reports,
    /// Set on Kafka, where followers get their reports from the topics.
    pub publisher: OnceLock<Box<Deliver>>,
    /// The address of each partition that another replica owns.
    owners: Mutex<BTreeMap<usize, Url>>,
    call_turns: Semaphore,
}

struct Partition {
    /// Empty unless this replica owns the partition.
    engine: Mutex<Engine>,
    is_owned: AtomicBool,
    /// The engine's counters as last exported, or as they came from its checkpoint.
    counted: Mutex<Stats>,
}

impl Fleet {
    /// It owns nothing yet. A state that this sigtag cannot go on from is refused.
    pub fn new(config: &Config, state: SavedState) -> Result<Self> {
        let empty = Engine::new(config.manifest.clone(), config.settings.clone());
        state.check(&empty)?;
        let partition = |_| Partition {
            engine: Mutex::new(empty.clone()),
            is_owned: AtomicBool::new(false),
            counted: Mutex::default(),
        };
        Ok(Self {
            partitions: (0..state.partitions).map(partition).collect(),
            owners: Mutex::default(),
            call_turns: Semaphore::new(CONCURRENT_CALLS),
            reports: Reports::new(),
            publisher: OnceLock::new(),
            state: Arc::new(state),
            empty,
        })
    }

    /// Sends subscribers a report that was asked for. Returns once the brokers, if there are any, have it.
    pub fn publish(&self, report: &Report) -> Result<()> {
        let (reports, began) = (std::slice::from_ref(report), Instant::now());
        if let Some(deliver) = self.publisher.get() {
            return deliver(self, reports, &|| began.elapsed() > PUBLISHED_WITHIN);
        }
        self.reports.made(reports);
        self.reports.relay(reports);
        Ok(())
    }

    pub fn take(&self, partition: usize, engine: Engine) {
        let mut slot = self.engine(partition);
        *lock(&self.partitions[partition].counted) = engine.stats();
        *slot = engine;
        self.partitions[partition].is_owned.store(true, Ordering::SeqCst);
    }

    pub fn release(&self, partition: usize) {
        self.partitions[partition].is_owned.store(false, Ordering::SeqCst);
        *self.engine(partition) = self.empty.clone();
    }

    pub fn set_owners(&self, owners: BTreeMap<usize, Url>) {
        *lock(&self.owners) = owners;
    }

    /// The address of the other replica that owns the partition.
    pub fn owner(&self, partition: usize) -> Option<Url> {
        lock(&self.owners).get(&partition).cloned()
    }

    pub fn owns_partition(&self, partition: usize) -> bool {
        self.partitions[partition].is_owned.load(Ordering::SeqCst)
    }

    pub fn owned(&self) -> Vec<usize> {
        (0..self.partitions.len()).filter(|&partition| self.owns_partition(partition)).collect()
    }

    pub fn partition_of(&self, cluster: &str) -> usize {
        partition_of(cluster, self.partitions.len())
    }

    /// Whether this replica has the cluster's engine, or would have if there were such a cluster.
    pub fn owns(&self, cluster: &str) -> bool {
        self.owns_partition(self.partition_of(cluster))
    }

    pub fn slot(&self, partition: usize) -> &Mutex<Engine> {
        &self.partitions[partition].engine
    }

    /// Input waits while this is held: copy out what is needed and let go.
    pub fn engine(&self, partition: usize) -> MutexGuard<'_, Engine> {
        lock(self.slot(partition))
    }

    /// The cluster as it is now. The engine goes on while it is read.
    pub fn snapshot(&self, cluster: &str) -> Option<Snapshot> {
        self.engine(self.partition_of(cluster)).cluster(cluster).cloned()
    }

    /// Answers from the cluster's snapshot and its files. `None` if no engine here has the cluster.
    pub fn answer<C: Call>(&self, cluster: &str, call: C) -> Option<Result<C::Answer, ApiError>> {
        let _turn = futures::executor::block_on(self.call_turns.acquire());
        let snapshot = self.snapshot(cluster)?;
        Some(call.answer(&snapshot, &StoredFiles::new(&self.state, self.partition_of(cluster))))
    }

    /// Locks each engine in turn.
    pub fn engines(&self) -> impl Iterator<Item = MutexGuard<'_, Engine>> {
        (0..self.partitions.len()).map(|partition| self.engine(partition))
    }

    /// In order. Far cheaper than [`Self::summaries`], which works out what each can decide.
    pub fn own_ids(&self) -> Vec<ClusterId> {
        let mut ids = Vec::new();
        self.engines().for_each(|engine| ids.extend(engine.clusters().map(|cluster| cluster.id.clone())));
        ids.sort();
        ids
    }

    /// Each engine's counters at the last call, and now. They travel with a partition, and this process's must not.
    pub fn count(&self) -> Vec<(Stats, Stats)> {
        let count = |(engine, partition): (MutexGuard<'_, Engine>, &Partition)| {
            let now = engine.stats();
            (std::mem::replace(&mut *lock(&partition.counted), now.clone()), now)
        };
        self.engines().zip(&self.partitions).map(count).collect()
    }

    /// In order of id.
    pub fn summaries(&self) -> Vec<ClusterSummary> {
        let summary =
            |id: &ClusterId| telemetry::contained(id, "summary", || Some(coverage::summary(&self.snapshot(id)?)))?;
        self.own_ids().iter().filter_map(summary).collect()
    }
}

/// What the fleet holds, as far as this replica knows.
pub struct FleetHoldings(pub Arc<Fleet>);

impl Holdings for FleetHoldings {
    fn clusters(&self) -> Vec<ClusterId> {
        // The tag topic keeps a cluster's last report after the cluster has retired.
        let elsewhere = self.0.reports.latest(|cluster| !self.0.owns(cluster));
        let present = elsewhere.iter().filter(|report| clock::now() - report.at < RETENTION);
        present.map(|report| report.cluster().clone()).chain(self.0.own_ids()).collect()
    }

    fn series(&self, cluster: &str) -> Option<Vec<SeriesId>> {
        self.0.owns(cluster).then(|| self.0.engine(self.0.partition_of(cluster)).series_of(cluster))
    }
}

/// A reader that panicked changed nothing, and the engine contains its own panics.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The partition that Kafka's Java client would choose for this key. librdkafka can do the same, but only with the
/// topic's present partition count, and a cluster must not move when somebody adds partitions.
pub fn partition_of(cluster: &str, partitions: usize) -> usize {
    (murmur2::murmur2(cluster.as_bytes(), murmur2::KAFKA_SEED) & 0x7fff_ffff) as usize % partitions
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cluster_stays_in_the_partition_that_released_versions_gave_it() {
        let partitions = ["a", "ab", "abc", "prod", "prod-1", "集群"].map(|cluster| super::partition_of(cluster, 1000));
        assert_eq!(partitions, [524, 434, 107, 143, 178, 72]);
    }
}
