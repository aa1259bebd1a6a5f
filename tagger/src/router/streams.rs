//! The batches that a router is filling: one per cluster and Prometheus replica.

use hashbrown::HashMap;
use sigtag_proto::{Batch, Reason, Rejection};

#[derive(Default)]
pub(super) struct Streams {
    pub batches: Vec<Batch>,
    /// How many series each stream has.
    pub series: Vec<usize>,
    /// The number of the present request or message.
    pub sending: u64,
    /// The last sending that had anything for each stream, and whether the last of that was a sample.
    pub used_in: Vec<(u64, bool)>,
    by_cluster: HashMap<String, Vec<usize>>,
}

/// Prometheus runs in pairs. Many more values of a replica label mean that it is no replica label.
const MAX_REPLICAS: usize = 16;

impl Streams {
    pub fn find(&mut self, cluster: &str, replica: Option<&str>) -> Result<usize, Rejection> {
        let streams = self.by_cluster.entry_ref(cluster).or_default();
        if let Some(&stream) = streams.iter().find(|&&stream| self.batches[stream].replica.as_deref() == replica) {
            return Ok(stream);
        }
        if streams.len() >= MAX_REPLICAS {
            let cause = format!("a cluster is past the limit of {MAX_REPLICAS} Prometheus replicas");
            return Err(Rejection::new(Reason::OverLimit, cause));
        }
        streams.push(self.batches.len());
        self.batches.push(Batch { cluster: cluster.into(), replica: replica.map(String::from), ..Batch::default() });
        self.series.push(0);
        self.used_in.push((0, false));
        Ok(self.batches.len() - 1)
    }

    pub fn any_of(&self, cluster: &str) -> Option<usize> {
        self.by_cluster.get(cluster)?.first().copied()
    }

    /// Takes the batches that hold anything.
    pub fn take(&mut self) -> impl Iterator<Item = Batch> {
        let filled = self.batches.iter_mut().filter(|batch| batch.items() > 0 || !batch.refused.is_empty());
        filled.map(|batch| Batch {
            cluster: batch.cluster.clone(),
            replica: batch.replica.clone(),
            series: std::mem::take(&mut batch.series),
            samples: std::mem::take(&mut batch.samples),
            records: std::mem::take(&mut batch.records),
            refused: std::mem::take(&mut batch.refused),
            ..Batch::default()
        })
    }
}
