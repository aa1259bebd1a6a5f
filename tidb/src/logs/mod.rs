//! The text logs of TiDB's processes.

mod quoting;
pub mod slow_log;
pub mod unified;
