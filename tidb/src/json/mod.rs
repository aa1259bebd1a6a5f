//! The JSON objects of TiDB's tools. A new kind is a module here and a line in [`KINDS`].

mod activities;
mod slow_rows;
mod top_sql;
pub mod topology;

use sigtag_formats::dialect::JsonKind;

/// The first that knows an object by its keys reads it.
pub const KINDS: &[JsonKind] = &[
    activities::feed,
    top_sql::vector_event,
    topology::cluster_file,
    slow_rows::rows,
    top_sql::summary,
    activities::single,
];

/// The keys under which these objects list their records. Such an object may be longer than a line.
pub const LIST_KEYS: &[&str] = &["rows", "activities"];
