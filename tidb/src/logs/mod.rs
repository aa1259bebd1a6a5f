//! The text logs of TiDB's processes.

pub mod piece;
mod quoting;
pub mod slow_log;
pub mod torn;
pub mod unified;
