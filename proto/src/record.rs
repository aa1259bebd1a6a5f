//! Everything that is not a metric sample. These types are journalled: see `JOURNAL_VERSION`.

use serde::{Deserialize, Serialize};
pub use smol_str::SmolStr;

use crate::{Component, InstanceId, Labels, Level, Millis, Numbers, Outcome, Source};

/// The number that a log pattern extracts; durations are in seconds.
pub const VALUE: &str = "value";
/// The number, 1 where present, with which the engine marks a log template or a subject that the cluster had not had.
pub const IS_NEW: &str = "is_new";
/// The number that the engine adds while a subject's plan is new: how many times as long it took as the plan before.
pub const PLAN_SLOWDOWN: &str = "plan_slowdown";
/// The label that says why the work backed off, with commas between the reasons.
pub const BACKOFF_TYPES: &str = "backoff_types";

/// A record, or a notice about the cluster or its collection, which no signal reads.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Payload {
    Record(Box<Record>),
    /// Stands for the log lines of a node that matched nothing: it shows that its logs arrive.
    LogActivity,
    ToolStatus(ToolStatus),
    Alert(Alert),
    Topology(Topology),
    Unread(Unread),
    /// How far apart a polled server's scrapes are: those of the instance, or else those of the most frequent target.
    ScrapeInterval(Millis),
}

impl From<Record> for Payload {
    fn from(record: Record) -> Self {
        Self::Record(Box::new(record))
    }
}

/// The one shape of log lines, events and every kind of record that a catalogue declares. A kind leaves empty the
/// fields for which it has no use.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub source: Source,
    /// A log line's pattern, which is empty for an error that no pattern knows, or an event's kind. A kind is in lower
    /// snake case of at most 64 ASCII characters: `BackupCluster` is `backup_cluster`.
    pub name: SmolStr,
    /// What it is about: a statement's digest, or the id that a log line names.
    pub subject: SmolStr,
    /// Tells apart the forms of one subject: a plan's digest, or a hash of a log message without its variable parts.
    pub variant: SmolStr,
    /// Another node that did the work, as a store does for a statement.
    pub peer: SmolStr,
    /// Set for log lines.
    pub level: Option<Level>,
    /// It tells of the system's own work and not of a user's.
    pub is_internal: bool,
    pub numbers: Numbers,
    /// Short names and flags, such as the database. A flag is a label with any value.
    pub labels: Labels,
    /// A statement's operators from the root down, depth first.
    pub plan: Vec<PlanOperator>,
    /// Users' text: the line, the statement or the event's detail.
    pub excerpt: String,
}

impl Record {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            name: SmolStr::default(),
            subject: SmolStr::default(),
            variant: SmolStr::default(),
            peer: SmolStr::default(),
            level: None,
            is_internal: false,
            numbers: Numbers::default(),
            labels: Labels::default(),
            plan: Vec::new(),
            excerpt: String::new(),
        }
    }

    /// Something that was done to the cluster.
    pub fn event(kind: impl Into<SmolStr>, detail: String) -> Self {
        Self { name: kind.into(), excerpt: detail, ..Self::new(Source::Events) }
    }

    /// A number that is absent counts as zero: decoders leave out the measurements that are.
    #[inline]
    pub fn amount(&self, name: &str) -> f64 {
        self.numbers.get(name).unwrap_or_default()
    }

    /// The items of a label that holds a list.
    pub fn list(&self, label: &str) -> impl Iterator<Item = &str> + Clone {
        self.labels.get(label).unwrap_or_default().split_terminator(',')
    }
}

/// `None` for an empty text, which is how records leave a field out.
pub fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanOperator {
    pub depth: u32,
    /// The type without its id: `TableFullScan`.
    pub operator: SmolStr,
    /// Where it ran: `root`, or a kind of store.
    pub task: SmolStr,
    pub estimated_rows: Option<f64>,
    pub actual_rows: Option<f64>,
    /// The access object and operator info.
    pub info: String,
}

/// How a collection by another tool, or by one of our pollers, ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolStatus {
    /// In lower snake case, as an event's kind is: `loki`, `prometheus`.
    pub tool: String,
    pub source: Source,
    pub outcome: Outcome,
    /// The HTTP status, where there was one.
    pub code: Option<u16>,
    pub detail: String,
}

/// Input that exists and cannot be used. Its time is the first about which it might have told.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unread {
    pub source: Source,
    /// It is a crash report without a time. Otherwise it is a file.
    pub is_undated: bool,
    /// The one metric that it holds, where that is known.
    pub metric: Option<String>,
    /// The last time about which it might have told.
    pub until: Millis,
    pub detail: String,
}

/// An alert of the user's own monitoring. Its time is the moment that it began.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    /// In lower snake case, as an event's kind is.
    pub name: String,
    pub ended_at: Option<Millis>,
    pub detail: String,
}

/// What a deployment tool says that the cluster consists of.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Topology {
    pub cluster_type: Option<String>,
    pub nodes: Vec<Node>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub component: Component,
    /// The name that its metrics carry.
    pub instance: InstanceId,
    /// Its other names: service address, store id.
    pub aliases: Vec<String>,
}

impl Payload {
    /// The source that it is an item of. What only describes the cluster has none, and its time does not matter.
    pub fn source(&self) -> Option<Source> {
        match self {
            Self::Record(record) => Some(record.source),
            Self::LogActivity => Some(Source::Logs),
            Self::Alert(_) => Some(Source::Events),
            Self::ToolStatus(_) => Some(Source::ToolStatus),
            Self::Topology(_) | Self::Unread(_) | Self::ScrapeInterval(_) => None,
        }
    }
}
