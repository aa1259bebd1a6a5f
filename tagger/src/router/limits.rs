//! Keeps the router within `max_clusters` and `max_series_per_cluster`.
//!
//! The engines remember clusters and series across a restart, and for longer than a router does. What they hold counts
//! too, or the router would acknowledge input that they have no room for.

use hashbrown::{HashMap, HashSet};
use sigtag_proto::{ClusterId, Reason, Rejection, SeriesId};

use crate::settings::Settings;

/// What the engines behind a router hold.
pub trait Holdings: Send + Sync {
    fn clusters(&self) -> Vec<ClusterId>;

    /// `None` while the cluster's engine is not at hand.
    fn series(&self, cluster: &str) -> Option<Vec<SeriesId>>;
}

pub(super) struct Limits {
    max_clusters: usize,
    max_series: usize,
    pub holdings: Option<Box<dyn Holdings>>,
    clusters: HashMap<String, Admitted>,
    /// Cleared now and then, so that a flood of new names does not ask the engines once for each.
    pub has_held_clusters: bool,
}

#[derive(Default)]
struct Admitted {
    series: HashSet<SeriesId>,
    has_held_series: bool,
}

impl Limits {
    pub fn new(settings: &Settings) -> Self {
        let (max_clusters, max_series) = (settings.max_clusters, settings.max_series_per_cluster);
        Self { max_clusters, max_series, holdings: None, clusters: HashMap::new(), has_held_clusters: false }
    }

    pub fn admit_cluster(&mut self, cluster: &str) -> Result<(), Rejection> {
        if self.clusters.contains_key(cluster) {
            return Ok(());
        }
        if !std::mem::replace(&mut self.has_held_clusters, true) {
            for held in self.holdings.iter().flat_map(|holdings| holdings.clusters()) {
                self.clusters.entry_ref(held.as_str()).or_default();
            }
        }
        if self.clusters.len() >= self.max_clusters && !self.clusters.contains_key(cluster) {
            let cause = format!("a new cluster is past the limit max_clusters ({})", self.max_clusters);
            return Err(Rejection::new(Reason::OverLimit, cause));
        }
        self.clusters.entry_ref(cluster).or_default();
        Ok(())
    }

    /// Whether an admitted cluster has the series already, or room for it.
    pub fn admit_series(&mut self, cluster: &str, series: SeriesId) -> bool {
        let admitted = self.clusters.entry_ref(cluster).or_default();
        if !admitted.has_held_series
            && let Some(held) = self.holdings.as_ref().and_then(|holdings| holdings.series(cluster))
        {
            admitted.series.extend(held);
            admitted.has_held_series = true;
        }
        if admitted.series.len() < self.max_series {
            admitted.series.insert(series);
        }
        admitted.series.contains(&series)
    }

    /// Forgets all but what the engines hold and what [`Self::keep`] is then told.
    pub fn clear(&mut self) {
        (self.clusters, self.has_held_clusters) = (HashMap::new(), false);
    }

    pub fn keep(&mut self, cluster: &str, series: SeriesId) {
        self.clusters.entry_ref(cluster).or_default().series.insert(series);
    }
}
