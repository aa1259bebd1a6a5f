//! Works out a query's window from its times and its time contract.

use jiff::SignedDuration;
use sigtag_proto::{MINUTE, Millis, SECOND, Timestamp, Window};
use sigtag_tagger::report::ReportScope;
use sigtag_tagger::{Snapshot, lookup};

use super::contract::TimeContract;
use super::error::{QueryError, invalid};
use super::operations::{Operation, OperatorSpec, is_of_kind};
use super::written::{Query, Time};

const AROUND_AN_EVENT: Millis = 5 * MINUTE;

/// Refuses a window that runs backwards or cannot be printed.
pub fn checked(window: Window) -> Result<Window, QueryError> {
    let Window { start, end } = window;
    if !Window::PLAUSIBLE.holds(start) || !Window::PLAUSIBLE.holds(end) {
        return invalid("give times between the years 1970 and 9000");
    }
    if start > end {
        return invalid(format!("give a start that is before the end: {start} is after {end}"));
    }
    Ok(window)
}

fn read_time(cluster: &Snapshot, field: &str, time: &Option<Time>) -> Result<Option<Timestamp>, QueryError> {
    let Some(time) = time else { return Ok(None) };
    let misread = |error| QueryError(format!("`{field}`: {error}; write it like 2026-05-21T10:04:00Z"));
    let at = time.read(cluster.settings()).map_err(misread)?;
    checked(Window::at(at))?;
    Ok(Some(at))
}

/// Unlike the lengths in settings and flags, this one may be zero.
fn read_span(field: &str, text: Option<&str>) -> Result<Millis, QueryError> {
    match text.map(str::parse::<SignedDuration>) {
        None => Ok(AROUND_AN_EVENT),
        Some(Ok(span)) if (0..=Window::PLAUSIBLE.end.seconds()).contains(&span.as_secs()) => {
            Ok(span.as_secs() * SECOND)
        }
        Some(_) => invalid(format!("`{field}` is a span such as 90s, 10m or 2h")),
    }
}

/// Without an end the window runs to the latest step, and without any time it is the present report's.
pub(super) fn between(cluster: &Snapshot, start: &Option<Time>, end: &Option<Time>) -> Result<Window, QueryError> {
    match (read_time(cluster, "start", start)?, read_time(cluster, "end", end)?) {
        (None, None) => Ok(ReportScope::present(cluster).window),
        (None, Some(_)) => invalid("give a `start` with the `end`"),
        (Some(start), end) => checked(Window::new(start, end.unwrap_or(cluster.now().max(start)))),
    }
}

/// Whether the query names a time or an event to which its window moves.
pub(super) fn is_anchored(query: &Query) -> bool {
    query.event.is_some() || query.at.is_some()
}

fn is_around_anchor(query: &Query) -> bool {
    query.event.is_some() || query.before.is_some() || query.after.is_some()
}

/// The time contract that the query's fields imply, or the one that it states if they allow it.
pub(super) fn time_contract(query: &Query, spec: &OperatorSpec) -> Result<TimeContract, QueryError> {
    let implied = match query {
        Query { compare: Some(_), .. } => TimeContract::AlignedCompare,
        _ if is_around_anchor(query) => TimeContract::EventWindow,
        Query { at: Some(_), .. } => TimeContract::Point,
        _ => TimeContract::Window,
    };
    let has_window = query.start.is_some() || query.evidence_ref.is_some();
    match query.time_contract.unwrap_or(implied) {
        stated if (is_around_anchor(query) || stated == TimeContract::EventWindow) && !is_anchored(query) => {
            invalid("a window around something needs `event`, a kind of event, or `at`, a time")
        }
        TimeContract::AlignedCompare if !spec.fields.contains(&"compare") => {
            invalid("only a signal can be compared with an earlier day: use series_window or topk_rank with a `signal`")
        }
        TimeContract::Point if query.at.is_none() && has_window => {
            invalid("the time contract `point` takes `at`, not `start` and `end`")
        }
        // A template or a contract says `window` before the query narrows it.
        TimeContract::Window => Ok(implied),
        stated => Ok(stated),
    }
}

/// Moves `window` to the time or the event that the query names. `None` if it holds no such event.
pub(super) fn anchored(
    cluster: &Snapshot,
    query: &Query,
    contract: TimeContract,
    operation: &Operation,
    window: Window,
) -> Result<Option<Window>, QueryError> {
    let mut anchor = read_time(cluster, "at", &query.at)?;
    if let Some(kind) = &query.event {
        let events = lookup::events(cluster, window);
        let Some(latest) = events.iter().rfind(|event| is_of_kind(&event.record.name, kind)) else { return Ok(None) };
        anchor = Some(latest.at);
    }
    if contract == TimeContract::Point {
        anchor = anchor.or(cluster.data_through());
    }
    let step = cluster.step();
    Ok(Some(match anchor {
        None => window,
        Some(at) if is_around_anchor(query) || contract == TimeContract::EventWindow => {
            let before = read_span("before", query.before.as_deref())?;
            checked(Window::new(at - before, at + read_span("after", query.after.as_deref())?))?
        }
        // A signal has one value for a step, dated at its end. Records lie anywhere in it.
        Some(at) if operation.reads_signals() => Window::at(at.step_end(step)),
        Some(at) => Window::at(at.step_end(step)).with_lead(step),
    }))
}
