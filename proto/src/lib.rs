//! The model that all of sigtag shares: ids and times, tags, incidents and reports, records and journal entries.
//! Nothing here reads another program's format, detects anything or opens a socket.

// The `words!` macro names this crate, and is used inside it too.
extern crate self as sigtag_proto;

pub mod component;
pub mod ids;
pub mod incident;
pub mod journal;
pub mod labels;
mod name;
pub mod record;
pub mod report;
pub mod sink;
pub mod source;
pub mod suggest;
pub mod tag;
pub mod time;
pub mod units;
pub mod vocabulary;
pub mod wire;

pub use name::Name;
pub use time::{Millis, Timestamp, Window};
#[doc(hidden)]
pub use {schemars, strum};
