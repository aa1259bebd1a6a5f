//! All that is TiDB's: its decoders, how its nodes are named, and its catalogue, skill pack and cases.

use sigtag_formats::decode::Options;
use sigtag_proto::{Component, Source};

mod dialect;
mod files;
mod json;
mod logs;
mod nodes;
pub mod paths;
pub mod plan;
mod slow_query;

pub use dialect::{EXPECTED_FILES, decoder};
pub use files::{CASES, SKILL_PACK, catalogue, components, generic_catalogue, vocabulary};
pub use json::topology::ClusterFile;
pub use nodes::{file_origin, pod_origin, stream};

// These are declared in `catalogue/components.yaml` and `catalogue/records.yaml`.
pub const TIDB: Component = Component::declared("tidb");
pub const TIKV: Component = Component::declared("tikv");
pub const PD: Component = Component::declared("pd");
pub const TIFLASH: Component = Component::declared("tiflash");
pub const TICDC: Component = Component::declared("ticdc");
pub const SLOW_QUERY: Source = Source::declared("slow_query");
pub const TOP_SQL: Source = Source::declared("topsql");

/// The options for the built-in catalogue, for tests and tools that load no manifest.
pub fn options() -> Options {
    Options::new(
        components(),
        vec![Source::Metrics, Source::Logs, TOP_SQL, SLOW_QUERY, Source::Events, Source::ToolStatus],
    )
}
