//! The tables of logs, slow queries, TopSQL and events. Their text was redacted before the journal.

use arrow_array::RecordBatch;

use super::columns::Columns;
use super::{CLUSTER, Filter};
use crate::cluster::View;
use crate::records::{Kept, Records, Shelf};

type Row<'a, T> = (View<'a>, &'a Kept<T>);

fn rows<'a, T, const N: usize>(
    views: &[View<'a>],
    filter: &Filter,
    shelf: fn(&Records) -> &Shelf<T, N>,
) -> Vec<Row<'a, T>> {
    let window = filter.window();
    let of = |view: &View<'a>| {
        let view = *view;
        shelf(&view.cluster.records).between(window.start, window.end).map(move |kept| (view, kept))
    };
    views.iter().flat_map(of).collect()
}

fn placed<'a, 'v, T>(rows: &'a [Row<'v, T>], time: &str) -> Columns<'a, Row<'v, T>> {
    Columns::of(rows)
        .text("cluster", CLUSTER, |(view, _)| &view.cluster.id)
        .time("time", time, |(_, kept)| kept.at)
        .text("component", "The component that it came from", |(_, kept)| kept.component.as_str())
        .text("instance", "The node that it came from; empty if unknown", |(_, kept)| &kept.instance)
}

pub(super) fn log_events(views: &[View], filter: &Filter) -> RecordBatch {
    placed(&rows(views, filter, |records| &records.logs), "The line's own time")
        .text("level", "The line's level", |(_, kept)| kept.item.event.level.as_str())
        .optional_text("pattern", "The manifest's pattern; null for an unknown error", |(_, kept)| {
            kept.item.event.pattern.as_ref()
        })
        .text("template", "A hash of the message without its variable parts", |(_, kept)| {
            format!("{:016x}", kept.item.event.template)
        })
        .number("value", "The pattern's number; durations in seconds", |(_, kept)| kept.item.event.value)
        .optional_text("subject", "The store or changefeed that it names", |(_, kept)| kept.item.event.subject.as_ref())
        .flag("is_new", "An unknown error that the cluster had not had before", |(_, kept)| kept.item.is_new)
        .text("excerpt", "The line, redacted and cut short", |(_, kept)| &kept.item.event.excerpt)
        .finish()
}

const SLOW_QUERY_NUMBERS: [(&str, &str); 9] = [
    ("query_time", "Seconds from start to end"),
    ("process_time", "Seconds of coprocessor work, summed over tasks"),
    ("wait_time", "Seconds of coprocessor waiting, summed over tasks"),
    ("backoff_total", "Seconds of backing off"),
    ("lockkeys_time", "Seconds of taking locks"),
    ("total_keys", "Keys scanned, old versions included"),
    ("process_keys", "Keys processed"),
    ("result_rows", "Rows returned"),
    ("mem_max", "Peak memory in bytes"),
];

pub(super) fn slow_queries(views: &[View], filter: &Filter) -> RecordBatch {
    let rows = rows(views, filter, |records| &records.slow_queries);
    let columns = placed(&rows, "When the statement ended")
        .text("digest", "The normalised statement's digest", |(_, kept)| &kept.item.digest)
        .text("plan_digest", "The plan's digest", |(_, kept)| &kept.item.plan_digest)
        .text("db", "The database", |(_, kept)| &kept.item.database)
        .optional_text("store", "The TiKV that ran its slowest task", |(_, kept)| kept.item.slowest_store.as_ref())
        .flag("internal", "TiDB's own statement", |(_, kept)| kept.item.internal)
        .flag("failed", "It ended in an error", |(_, kept)| kept.item.failed)
        .flag("pseudo_statistics", "It was planned without statistics", |(_, kept)| kept.item.pseudo_statistics);
    let numbers = SLOW_QUERY_NUMBERS.into_iter();
    numbers
        .fold(columns, |columns, (name, about)| {
            columns.number(name, about, |(_, kept)| crate::records::number(&kept.item, name))
        })
        .text("operators", "The plan's operators from the root down, separated by commas", |(_, kept)| {
            kept.item.plan.iter().map(|step| step.operator.as_str()).collect::<Vec<_>>().join(",")
        })
        .optional_text("plan", "The operators as JSON, with estimated and actual rows", |(_, kept)| {
            serde_json::to_string(&Vec::from_iter(kept.item.plan.iter().map(crate::records::operator))).ok()
        })
        .optional_text("numbers", "Every measurement of the entry, as JSON", |(_, kept)| {
            serde_json::to_string(&kept.item.numbers).ok()
        })
        .text("backoff_types", "Why it backed off, separated by commas", |(_, kept)| kept.item.backoff_types.join(","))
        .text("excerpt", "The statement without its literals", |(_, kept)| &kept.item.statement)
        .finish()
}

pub(super) fn top_sql(views: &[View], filter: &Filter) -> RecordBatch {
    placed(&rows(views, filter, |records| &records.top_sql), "The newest point in the step that the row sums")
        .text("digest", "The statement's digest; empty for those outside the top N", |(_, kept)| &kept.item.digest)
        .text("plan_digest", "The plan's digest", |(_, kept)| &kept.item.plan_digest)
        .number("cpu_ms", "CPU time", |(_, kept)| kept.item.cpu_ms)
        .number("read_keys", "Keys read", |(_, kept)| kept.item.read_keys)
        .number("write_keys", "Keys written", |(_, kept)| kept.item.write_keys)
        .number("executions", "Times run", |(_, kept)| kept.item.executions)
        .optional_text("excerpt", "The statement without its literals", |(view, kept)| {
            view.cluster.records.statement(&kept.item.digest)
        })
        .finish()
}

pub(super) fn events(views: &[View], filter: &Filter) -> RecordBatch {
    placed(&rows(views, filter, |records| &records.events), "When it happened")
        .text("kind", "What happened: planned_restart, backup_cluster, alert_<name> and so on", |(_, kept)| {
            &kept.item.kind
        })
        .text("excerpt", "Its detail, redacted and cut short", |(_, kept)| &kept.item.detail)
        .finish()
}
