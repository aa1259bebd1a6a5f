//! The journal's entries: the engine's only input.

use serde::{Deserialize, Serialize};

use crate::{ClusterId, Component, InstanceId, Labels, Millis, Payload, SeriesId, SignalId, Source};

/// The first byte of every encoded entry. The encoding is positional, so any change to a journalled type that a
/// release has written needs a new version, and a reader for the old one in `sigtag-upgrade`.
pub const JOURNAL_VERSION: u8 = 2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "nearly every entry is a batch")]
pub enum Entry {
    Batch(Batch),
    /// Everything that reached `feed` up to `arrival` is in the journal. This is also the engine's tick.
    Progress {
        feed: Feed,
        arrival: Millis,
    },
    /// Acknowledged input was lost, and nothing says whose it was.
    Gap(Gap),
    /// The input partitions that exist now. No cluster waits for any other.
    Partitions(Vec<Feed>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub found_at: Millis,
    pub detail: String,
}

/// An input that is read in order.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Feed {
    /// HTTP, pollers and files: read as it comes, so never behind.
    #[default]
    Direct,
    Partition {
        topic: String,
        partition: i32,
    },
}

/// What one request, or a run of messages from one partition, held for one cluster.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub cluster: ClusterId,
    pub feed: Feed,
    /// For a partition, the offsets of the first and last message that went into this batch.
    pub offsets: Option<(i64, i64)>,
    /// When the input arrived: the wall clock, a Kafka message's timestamp, or event time in a replay.
    pub arrival: Millis,
    /// The Prometheus replica that sent the samples, or the polled server that gave the values.
    pub replica: Option<String>,
    /// Series are announced on first sight and again every few minutes.
    pub series: Vec<Series>,
    pub samples: Vec<Sample>,
    pub records: Vec<Located>,
    pub signal_values: Vec<SignalValues>,
    pub silences: Vec<Silence>,
    /// What came for the cluster with this batch and was left out, for its report to tell of.
    pub refused: Vec<Refused>,
    /// The journal has split a batch that was too large for it, and this is not the last piece.
    pub is_continued: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Refused {
    pub source: Source,
    pub cause: RefusedFor,
    pub instance: Option<InstanceId>,
    pub count: u64,
    /// What was wrong with the first of them, where the cause does not say.
    pub example: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RefusedFor {
    ImpossibleTime,
    SeriesLimit,
    Size,
    Unreadable,
    ReplicaLimit,
    /// A step was polled while the server had no scrape of the node for it.
    NotScraped,
}

impl Batch {
    /// How many samples, records and ready values it holds.
    pub fn items(&self) -> usize {
        let points = self.signal_values.iter().map(|values| values.points.len());
        self.samples.len() + self.records.len() + points.sum::<usize>()
    }

    /// Counts one item that was left out.
    #[cold]
    pub fn note_refused(&mut self, source: Source, cause: RefusedFor, instance: Option<&str>) {
        self.refused_for(source, cause, instance).count += 1;
    }

    /// The count of such items. Only the first few nodes are named.
    pub fn refused_for(&mut self, source: Source, cause: RefusedFor, instance: Option<&str>) -> &mut Refused {
        const MAX_NAMED: usize = 20;
        let is_full = self.refused.len() >= MAX_NAMED;
        let is_alike = |refused: &Refused| {
            (refused.source, refused.cause) == (source, cause) && (is_full || refused.instance.as_deref() == instance)
        };
        let position = self.refused.iter().position(is_alike).unwrap_or_else(|| {
            self.refused.push(Refused { source, cause, instance: instance.map(Into::into), count: 0, example: None });
            self.refused.len() - 1
        });
        &mut self.refused[position]
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub id: SeriesId,
    pub component: Component,
    pub labels: Labels,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub series: SeriesId,
    #[serde(with = "postcard::fixint::le")]
    pub at: Millis,
    pub value: f64,
}

/// The label of a crash report's line whose time is only that at which it was read.
pub const UNDATED: &str = "undated";
/// The value of that label on a further line of the same report.
pub const AS_BEFORE: &str = "as_before";

/// A record or notice with its place and event time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Located {
    pub at: Millis,
    pub component: Component,
    /// `None` when it is about the whole cluster.
    pub instance: Option<InstanceId>,
    pub payload: Payload,
    /// The same for a record that its node sends again. Without one, it is taken for new.
    #[serde(default)]
    pub id: Option<u64>,
}

/// Ready values of one signal, as a server that evaluated its expression gives them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignalValues {
    pub signal: SignalId,
    /// The labels of the expression's result.
    pub labels: Labels,
    /// Step ends and values.
    pub points: Vec<(Millis, f64)>,
    /// Backfill fills empty past slots and causes no report. Other values are judged like raw samples, and a
    /// batch that holds some must, with its further pieces, hold every signal's values for those steps.
    pub backfill: bool,
}

/// Keeps matching tags from opening an incident. A later silence with the same id replaces it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Silence {
    pub id: String,
    pub start: Millis,
    pub end: Millis,
    /// Names or `*` patterns. An empty list matches all.
    pub tags: Vec<String>,
    pub instances: Vec<String>,
    pub comment: String,
}

#[derive(Debug, thiserror::Error)]
pub enum EntryError {
    #[error("the journal entry has format version {0}, and this sigtag reads up to version {JOURNAL_VERSION}")]
    Version(u8),
    #[error("the journal entry is damaged: {0}")]
    Damaged(#[from] postcard::Error),
}

impl Entry {
    /// Appends the encoded entry to `bytes`.
    pub fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.push(JOURNAL_VERSION);
        *bytes = postcard::to_extend(self, std::mem::take(bytes)).expect("journalled types have known lengths");
    }

    /// Reads the present version only. `sigtag_upgrade::journal_entry` reads every released one.
    pub fn decode(bytes: &[u8]) -> Result<Self, EntryError> {
        match postcard::take_from_bytes::<u8>(bytes)? {
            (JOURNAL_VERSION, body) => Ok(postcard::from_bytes(body)?),
            (other, _) => Err(EntryError::Version(other)),
        }
    }
}
