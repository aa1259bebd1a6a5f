//! The router and the engine: journal entries in, reports out. It reads no clock and opens no file, socket or thread,
//! so the daemon, a replay and a test all get the same reports from the same entries.
//!
//! The [`Engine`] changes each cluster's state. Everything that reads that state, here and in other crates, is a
//! function over a [`Snapshot`].

mod amount;
mod checkpoint;
pub mod checks;
mod classes;
mod cluster;
mod engine;
pub mod incidents;
pub mod intervals;
pub mod lookup;
pub mod manifest;
pub mod nodes;
mod packed;
pub mod promql;
pub mod publisher;
pub mod recording;
pub mod records;
pub mod report;
mod router;
pub mod routes;
mod settings;
mod shared;
pub mod signals;
mod snapshot;
pub mod sources;
mod stats;
mod tagging;
pub mod tags;
mod watermark;

pub use amount::Amount;
pub use checkpoint::{CHECKPOINT_VERSION, CheckpointError, put_frame, take_frame};
pub use engine::Engine;
pub use manifest::{Manifest, Problem};
pub use router::identity::{COMPONENT_LABELS, Identity, REPLICA_LABELS, identify, labelled_cluster, record_component};
pub use router::{Holdings, Intake, Redacted, Redactor, Router, TopicMessage};
pub use settings::{ClusterConfig, ClusterSettings, Mode, Settings, SpecialistSettings, Threshold};
pub use shared::Shared;
pub use snapshot::{ClusterState, Snapshot};
pub use stats::Stats;
