//! What has been pulled so far, kept in the state so that a restart goes on where it stopped.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sigtag_proto::Millis;

use crate::state::Store;

const VERSION: u64 = 1;
const NAME: &str = "pull.json";

/// The times after the first and up to the second.
pub type Span = (Millis, Millis);

#[derive(Default, Serialize, Deserialize)]
pub struct Stored {
    version: u64,
    pub records: BTreeMap<String, Cursor>,
    /// For each metrics server, its clusters.
    pub metrics: BTreeMap<String, BTreeMap<String, Pulled>>,
}

/// How far a source of records has been read.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Cursor {
    /// The time in nanoseconds from which to read on.
    pub next: Option<i64>,
    /// When each cluster's records last came from there.
    pub clusters: BTreeMap<String, Millis>,
}

#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Pulled {
    /// The last step that was polled.
    pub polled: Option<Millis>,
    /// A hash of the step and the expressions that `covered` is about.
    pub signals: u64,
    pub covered: Covered,
}

/// Spans in order, none touching another.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Covered(Vec<Span>);

impl Covered {
    pub fn add(&mut self, (mut from, mut to): Span) {
        self.0.retain(|&(start, end)| {
            let is_apart = end < from || to < start;
            if !is_apart {
                (from, to) = (from.min(start), to.max(end));
            }
            is_apart
        });
        self.0.insert(self.0.partition_point(|&(start, _)| start < from), (from, to));
    }

    pub fn forget_before(&mut self, oldest: Millis) {
        self.0.retain(|&(_, end)| end > oldest);
    }

    /// The parts of a span that are not covered.
    pub fn gaps(&self, (mut from, to): Span) -> Vec<Span> {
        let mut gaps = Vec::new();
        for &(start, end) in self.0.iter().chain([&(to, to)]) {
            gaps.extend(Some((from, start.min(to))).filter(|(from, to)| from < to));
            from = from.max(end);
        }
        gaps
    }
}

#[derive(Clone)]
pub struct Progress {
    store: Arc<Store>,
    stored: Arc<Mutex<Stored>>,
}

impl Progress {
    pub fn open(store: Arc<Store>) -> Result<Self> {
        let shown = format!("{}/{NAME}", **store);
        let stored = match store.get(&NAME.into()).with_context(|| format!("cannot read {shown}"))? {
            None => Stored::default(),
            Some(bytes) => {
                let json: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
                let version = json["version"].as_u64().unwrap_or(VERSION);
                ensure!(version == VERSION, "{shown} has format version {version}: run the sigtag that wrote it");
                serde_json::from_value(json).unwrap_or_else(|_| {
                    tracing::warn!("{shown} is damaged, so history and the last minutes of logs are pulled again");
                    Stored::default()
                })
            }
        };
        Ok(Self { store, stored: Arc::new(Mutex::new(Stored { version: VERSION, ..stored })) })
    }

    pub fn lock(&self) -> MutexGuard<'_, Stored> {
        self.stored.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Call only once the journal has what was noted. A failure costs no more than pulling that again.
    pub fn save(&self) {
        let stored = self.lock();
        if let Err(error) = self.store.put(&NAME.into(), serde_json::to_vec(&*stored).expect("it is plain data")) {
            tracing::warn!("cannot write {}/{NAME}, so a restart will pull data again: {error:#}", **self.store);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Covered;

    #[test]
    fn gaps_are_exactly_what_was_never_added() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut span = || {
                let from = random.i64(0..60);
                (from, from + random.i64(1..20))
            };
            let (added, asked) = ([(); 5].map(|()| span()), span());
            let mut covered = Covered::default();
            added.into_iter().for_each(|span| covered.add(span));
            let expected = (asked.0..asked.1).filter(|at| !added.iter().any(|(from, to)| (from..to).contains(&at)));
            let found = covered.gaps(asked).into_iter().flat_map(|(from, to)| from..to);
            assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{added:?} {asked:?}");
        }
    }
}
