//! What has been pulled so far, kept in the state so that a restart goes on where it stopped. The file holds times as
//! numbers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sigtag_proto::{ClusterId, Millis, Timestamp};

use super::stretch::Stretch;
use crate::storage::Storage;

const VERSION: u64 = 1;
const NAME: &str = "pull.json";

/// The times after `from`, up to and with `to`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TimeRange {
    pub from: Timestamp,
    pub to: Timestamp,
}

#[derive(Default, Serialize, Deserialize)]
pub struct ProgressFile {
    version: u64,
    pub records: BTreeMap<String, Cursor>,
    /// For each metrics server, its clusters.
    pub metrics: BTreeMap<String, BTreeMap<ClusterId, ClusterProgress>>,
}

/// How far a source of records has been read.
#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Cursor {
    /// The time in nanoseconds from which to read on.
    pub next: Option<i64>,
    /// When each cluster's records last came from there.
    pub clusters: BTreeMap<ClusterId, Millis>,
    /// What was read lately, and will be read again for records that reach the server late.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent: Vec<Stretch>,
}

#[derive(Default, Clone, Serialize, Deserialize)]
pub struct ClusterProgress {
    /// The last step that was polled.
    pub polled: Option<Millis>,
    /// A hash of the step and the expressions that `covered` is about.
    pub signals: u64,
    pub covered: CoveredRanges,
}

/// The two ends of each range, in order. None touches another.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct CoveredRanges(Vec<(Millis, Millis)>);

impl CoveredRanges {
    pub fn add(&mut self, range: TimeRange) {
        let (from, to) = (range.from.millis(), range.to.millis());
        let touching = self.0.extract_if(.., |&mut (start, end)| end >= from && start <= to);
        let joined = touching.fold((from, to), |(from, to), (start, end)| (from.min(start), to.max(end)));
        self.0.insert(self.0.partition_point(|&range| range < joined), joined);
    }

    pub fn forget_before(&mut self, oldest: Timestamp) {
        self.0.retain(|&(_, end)| end > oldest.millis());
    }

    /// The parts of a range that are not covered.
    pub fn gaps(&self, TimeRange { mut from, to }: TimeRange) -> Vec<TimeRange> {
        let mut gaps = Vec::new();
        for &(start, end) in &self.0 {
            gaps.push(TimeRange { from, to: to.min(Timestamp::from_millis(start)) });
            from = from.max(Timestamp::from_millis(end));
        }
        gaps.push(TimeRange { from, to });
        gaps.retain(|gap| gap.from < gap.to);
        gaps
    }
}

#[derive(Clone)]
pub struct PullProgress {
    storage: Arc<Storage>,
    file: Arc<Mutex<ProgressFile>>,
}

impl PullProgress {
    pub fn open(storage: Arc<Storage>) -> Result<Self> {
        let shown = format!("{storage}/{NAME}");
        let file = match storage.get(&NAME.into()).with_context(|| format!("cannot read {shown}"))? {
            None => ProgressFile::default(),
            Some(bytes) => {
                let json: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
                let version = json["version"].as_u64().unwrap_or(VERSION);
                ensure!(version == VERSION, "{shown} has format version {version}: run the sigtag that wrote it");
                serde_json::from_value(json).unwrap_or_else(|_| {
                    tracing::warn!("{shown} is damaged, so history and the last minutes of logs are pulled again");
                    ProgressFile::default()
                })
            }
        };
        Ok(Self { storage, file: Arc::new(Mutex::new(ProgressFile { version: VERSION, ..file })) })
    }

    pub fn lock(&self) -> MutexGuard<'_, ProgressFile> {
        self.file.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Call only once the journal has what was noted. A failure costs no more than pulling that again.
    pub fn save(&self) {
        let file = self.lock();
        if let Err(error) = self.storage.put(&NAME.into(), serde_json::to_vec(&*file).expect("it is plain data")) {
            tracing::warn!("cannot write {}/{NAME}, so a restart will pull data again: {error:#}", self.storage);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_exactly_what_was_never_added() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut span = || {
                let from = random.i64(0..60);
                (from, from + random.i64(1..20))
            };
            let (added, asked) = ([(); 5].map(|()| span()), span());
            let range = |(from, to)| TimeRange { from: Timestamp::from_millis(from), to: Timestamp::from_millis(to) };
            let mut covered = CoveredRanges::default();
            added.into_iter().for_each(|span| covered.add(range(span)));
            let expected = (asked.0..asked.1).filter(|at| !added.iter().any(|(from, to)| (from..to).contains(&at)));
            let found = covered.gaps(range(asked)).into_iter().flat_map(|gap| gap.from.millis()..gap.to.millis());
            assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{added:?} {asked:?}");
        }
    }

    #[test]
    fn the_file_keeps_the_form_of_the_first_release() {
        let text = r#"{"version":1,"records":{"loki":{"next":7,"clusters":{"a":5}}},"metrics":{"m":{"a":{"polled":9,"signals":3,"covered":[[1,9]]}}}}"#;
        assert_eq!(serde_json::to_string(&serde_json::from_str::<ProgressFile>(text).unwrap()).unwrap(), text);
    }
}
