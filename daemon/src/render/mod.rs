//! Text for a terminal.

mod narrator;
mod words;

pub use self::narrator::Narrator;
pub use self::words::{listed_sources, printable, source_name, sources_by_state};
