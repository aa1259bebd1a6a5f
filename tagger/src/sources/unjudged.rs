//! Input that was acknowledged and could not be judged. A report lists it, and calls its source partial.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sigtag_proto::{InstanceId, Source, Timestamp};

const MAX_NAMED: usize = 20;
const NAMED_IN_A_SENTENCE: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cause {
    TooLate,
    ClockAhead,
    ImpossibleTime,
    SeriesLimit,
    TooLarge,
    UnknownSeries,
    UnknownKind,
    TooVaried,
    RareScrapes,
    UnreadFile,
    Undated,
    SetAside,
    Unreadable,
    ReplicaLimit,
    NotScraped,
    ClockSetBack,
}

/// What one cause has lately cost of one source.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Unjudged {
    pub count: u64,
    /// The first few nodes that it came from.
    pub instances: BTreeSet<InstanceId>,
    /// The cluster's event time when it was first and last noted.
    pub since: Timestamp,
    pub until: Timestamp,
    /// Users' text about the first of the items, where there is any.
    #[serde(default)]
    pub example: Option<String>,
}

impl Unjudged {
    pub(super) fn add(&mut self, instance: Option<InstanceId>, count: u64, now: Timestamp) {
        (self.count, self.until) = (self.count + count, now);
        self.instances.extend(instance.filter(|_| self.instances.len() < MAX_NAMED));
    }

    pub fn describe(&self, source: Source, cause: Cause) -> String {
        let (s, was) = if self.count == 1 { ("", "was") } else { ("s", "were") };
        let items = if source == Source::Metrics { format!("sample{s}") } else { format!("record{s} of {source}") };
        let names: Vec<&str> = self.instances.iter().take(NAMED_IN_A_SENTENCE).map(|name| name.as_str()).collect();
        let others = if self.instances.len() > names.len() { " and others" } else { "" };
        let from = if names.is_empty() { String::new() } else { format!(" from {}{others}", names.join(", ")) };
        let why = match cause {
            Cause::TooLate => "came too late",
            Cause::ClockAhead => "came with a time in the future",
            Cause::ClockSetBack => "overlapped older ones because the sender's clock was set back",
            Cause::ImpossibleTime => "had an impossible time, perhaps in the wrong unit",
            Cause::TooLarge => "exceeded the journal topic's max.message.bytes",
            Cause::SeriesLimit => "belonged to series past the limit max_series_per_cluster",
            Cause::UnknownSeries => "belonged to series whose labels are no longer known",
            Cause::TooVaried => "came from more nodes in one step than can be told apart",
            Cause::UnknownKind => "had a kind that the catalogue lacks",
            Cause::SetAside => "came while the cluster was set aside after a failure of sigtag",
            Cause::ReplicaLimit => "went past the limit on a cluster's Prometheus replicas",
            Cause::Unreadable => {
                return format!("items or messages of {source}{from} that could not be read: {}", self.count);
            }
            Cause::NotScraped => return format!("steps were polled while the server had no scrape{from} for them"),
            Cause::RareScrapes => return format!("scrapes{from} are over 5 min apart, which is too far for rates"),
            Cause::UnreadFile => {
                return format!("files of {source}{from}, or parts of them, that could not be read: {}", self.count);
            }
            Cause::Undated => return format!("undated crash reports{from} that no start places: {}", self.count),
        };
        format!("{} {items}{from} {why}, and {was} not judged", self.count)
    }
}
