//! What a signal may group and measure records by.

use sigtag_proto::vocabulary::Source;

/// The ones that signals most often read.
const SLOW_LOG_NUMBERS: &[&str] = &[
    "query_time",
    "compile_time",
    "process_time",
    "wait_time",
    "cop_time",
    "backoff_time",
    "backoff_total",
    "lockkeys_time",
    "process_keys",
    "total_keys",
    "write_keys",
    "write_size",
    "result_rows",
    "request_count",
    "mem_max",
    "disk_max",
    "is_new",
    "plan_slowdown",
    "pseudo_statistics",
    "failed",
];

/// What a signal may group a source's records by, and the numbers that they have.
pub(super) fn vocabulary(source: Source) -> Option<(&'static [&'static str], &'static [&'static str])> {
    match source {
        Source::Logs => Some((&["instance", "cluster", "subject"], &["value", "is_new"])),
        Source::SlowQuery => Some((&["instance", "cluster", "digest", "store"], SLOW_LOG_NUMBERS)),
        Source::TopSql => {
            Some((&["instance", "cluster", "digest"], &["cpu_ms", "read_keys", "write_keys", "executions"]))
        }
        Source::Events => Some((&["instance", "cluster"], &[])),
        Source::Metrics | Source::ToolStatus => None,
    }
}
