//! Everything that is not a metric sample, in typed form. These types are journalled: see `journal::VERSION`.

use serde::{Deserialize, Serialize};

use crate::Millis;
pub use crate::numbers::Numbers;
use crate::vocabulary::{Component, Level, Outcome, Source};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Record {
    /// A log line that matched a pattern or is an error. Routers make these from log lines.
    Log(LogEvent),
    /// Stands for the log lines of a node that matched nothing: it shows that its logs arrive.
    LogActivity,
    SlowQuery(Box<SlowQuery>),
    TopSql(TopSql),
    Event(Event),
    ToolStatus(ToolStatus),
    Alert(Alert),
    Topology(Topology),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogEvent {
    pub level: Level,
    /// The manifest's name for the line. `None` for an error that no pattern knows.
    pub pattern: Option<String>,
    /// A hash of the message without its variable parts.
    pub template: u64,
    /// The number that the pattern extracts; durations are in seconds.
    pub value: Option<f64>,
    /// What the line is about, where the pattern names a field for it: a store id, a changefeed.
    pub subject: Option<String>,
    pub excerpt: String,
}

/// One slow-log entry. Its time is the moment that the statement ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SlowQuery {
    pub digest: String,
    pub plan_digest: String,
    pub database: String,
    /// For a `commit`, the statement before it.
    pub statement: String,
    pub internal: bool,
    pub failed: bool,
    pub pseudo_statistics: bool,
    /// The service address of the TiKV that ran the slowest coprocessor task.
    pub slowest_store: Option<String>,
    pub backoff_types: Vec<String>,
    /// Every non-zero measurement under its lower-case slow-log name: `query_time`, `total_keys`. No ids or TSOs.
    pub numbers: Numbers,
    /// The operators from the root down, depth first.
    pub plan: Vec<PlanOperator>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanOperator {
    pub depth: u32,
    /// The type without its id: `TableFullScan`.
    pub operator: String,
    /// `root`, `cop[tikv]`, `mpp[tiflash]` and so on.
    pub task: String,
    pub estimated_rows: Option<f64>,
    pub actual_rows: Option<f64>,
    /// The access object and operator info.
    pub info: String,
}

/// Amounts that one statement used on one instance since its previous point. Some senders give one amount per
/// record and the text in another, so records of one digest and time add up.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TopSql {
    /// Empty for the sum of the statements outside the top N.
    pub digest: String,
    pub plan_digest: String,
    pub statement: Option<String>,
    pub cpu_ms: f64,
    pub read_keys: f64,
    pub write_keys: f64,
    pub executions: f64,
}

/// Something that was done to the cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// An open set, in lower snake case of at most 64 ASCII characters: `BackupCluster` is `backup_cluster`.
    pub kind: String,
    pub detail: String,
}

/// How a collection by another tool, or by one of our pollers, ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolStatus {
    /// In lower snake case, as for [`Event::kind`]: `loki`, `prometheus`.
    pub tool: String,
    pub source: Source,
    pub outcome: Outcome,
    /// The HTTP status, where there was one.
    pub code: Option<u16>,
    pub detail: String,
}

/// An alert of the user's own monitoring. Its time is the moment that it began.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    /// In lower snake case, as for [`Event::kind`].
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
    pub instance: String,
    /// Its other names: service address, store id.
    pub aliases: Vec<String>,
}
