//! All that is TiDB's: its decoders, how its nodes are named, and its catalogue, skill pack and cases.

use sigtag_proto::component::Component;
use sigtag_proto::source::Source;

mod files;

pub use files::{CASES, SKILL_PACK, catalogue, generic_catalogue};

// These are declared in `catalogue/components.yaml` and `catalogue/records.yaml`.
pub const TIDB: Component = Component::declared("tidb");
pub const TIKV: Component = Component::declared("tikv");
pub const PD: Component = Component::declared("pd");
pub const TIFLASH: Component = Component::declared("tiflash");
pub const TICDC: Component = Component::declared("ticdc");
pub const SLOW_QUERY: Source = Source::declared("slow_query");
pub const TOP_SQL: Source = Source::declared("topsql");
