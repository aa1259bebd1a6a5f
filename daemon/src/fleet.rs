//! The engines, one for each journal partition, as the rest of the daemon reads them.

use std::sync::{Mutex, MutexGuard};

use sigtag_tagger::{ClusterSummary, Engine};

use crate::kafka::partition_of;
use crate::reports::Reports;

/// A cluster lives in one partition, and each partition has its own engine, so the result does not depend on how
/// partitions interleave.
pub struct Fleet {
    engines: Vec<Mutex<Engine>>,
    pub reports: Reports,
}

impl Fleet {
    pub fn new(engines: Vec<Engine>) -> Self {
        let latest = engines
            .iter()
            .flat_map(|engine| engine.clusters().into_iter().filter_map(|cluster| engine.report(&cluster.id)));
        Self { reports: Reports::new(latest), engines: engines.into_iter().map(Mutex::new).collect() }
    }

    /// Input waits while this is held: copy out what is needed and let go.
    pub fn engine(&self, partition: usize) -> MutexGuard<'_, Engine> {
        // A reader that panicked changed nothing, and a writer that panics ends the process.
        self.engines[partition].lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn engine_of(&self, cluster: &str) -> MutexGuard<'_, Engine> {
        self.engine(partition_of(cluster, self.engines.len()))
    }

    /// Locks each engine in turn.
    pub fn engines(&self) -> impl Iterator<Item = MutexGuard<'_, Engine>> {
        (0..self.engines.len()).map(|partition| self.engine(partition))
    }

    /// In order of id.
    pub fn clusters(&self) -> Vec<ClusterSummary> {
        let mut clusters: Vec<_> = self.engines().flat_map(|engine| engine.clusters()).collect();
        clusters.sort_by(|left, right| left.id.cmp(&right.id));
        clusters
    }
}

impl std::fmt::Debug for Fleet {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Fleet").finish_non_exhaustive()
    }
}
