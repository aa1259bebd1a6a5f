//! The model that all of sigtag shares: ids and times, tags, incidents and reports, records and journal entries.
//! Nothing here reads another program's format, detects anything or opens a socket.

// The `words!` macro names this crate, and is used inside it too.
extern crate self as sigtag_proto;

mod component;
mod ids;
mod incident;
mod journal;
mod labels;
mod name;
mod numbers;
mod record;
mod report;
mod sink;
mod source;
mod suggest;
mod tag;
mod time;
mod units;
mod vocabulary;
pub mod wire;

pub use component::*;
pub use ids::*;
pub use incident::*;
pub use journal::*;
pub use labels::*;
pub use name::*;
pub use numbers::Numbers;
pub use record::*;
pub use report::*;
pub use sink::*;
pub use source::*;
pub use suggest::*;
pub use tag::*;
pub use time::*;
pub use units::*;
pub use vocabulary::*;
#[doc(hidden)]
pub use {schemars, strum};
