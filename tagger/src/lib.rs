//! The engine: journal entries in, reports out. It reads no clock and opens no file, socket or thread, so the
//! daemon, a replay and a test all get the same reports from the same entries.

mod checkpoint;
mod classes;
mod cluster;
mod coverage;
mod engine;
pub mod evidence;
mod explain;
mod incident;
pub mod manifest;
mod nodes;
mod packed;
pub mod promql;
mod publisher;
pub mod query;
pub mod recording;
mod records;
mod report;
mod router;
mod runs;
mod settings;
pub mod skill;
mod tables;
mod tagging;
mod tags;
pub mod text;
mod time;
mod units;
pub mod verify;

pub use checkpoint::CheckpointError;
pub use coverage::{ClassCoverage, ClusterSummary, Coverage};
pub use engine::{Engine, Stats};
pub use explain::{ExplainError, Explanation};
pub use manifest::{Manifest, Problem};
pub use router::identity::{COMPONENT_LABELS, Identity, REPLICA_LABELS, identify, labelled_cluster, record_component};
pub use router::{Intake, Redacted, Redactor, Router};
pub use settings::{ClusterSettings, Settings, SpecialistSettings, Threshold};
pub use tables::{Filter, Span, Table};
pub use time::{RETENTION, step_end};
pub use units::Unit;
