//! The text logs of TiDB's processes.

pub mod slow_log;
pub mod unified;
