//! Hands out rows for long-term storage while the engine still has their detail.

use arrow_array::RecordBatch;
use itertools::Itertools;
use sigtag_proto::{
    ClusterId, HOUR, KEPT_STEPS, LONGEST_WINDOW, Millis, SETTLED_STEPS, SLOT, Source, Timestamp, Window,
};
use sigtag_tagger::Snapshot;
use sigtag_tagger::records::{ARCHIVED_WITHIN, DETAIL_RETENTION};
use sigtag_tagger::signals::SignalState;

use super::filter::Filter;
use super::history::History;
use super::table::{Table, page};

/// Of a tag that stays open for days, only the beginning is kept step by step.
const LONGEST_DETAIL: Millis = 3 * HOUR;

/// One cluster's rows of one table in a window: what one file holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Span {
    pub cluster: ClusterId,
    pub table: Table,
    pub window: Window,
}

/// The next span whose rows can no longer change, once it is long enough to be worth a file. `archived` is the time
/// through which the table is stored already.
pub fn due(cluster: &Snapshot, table: &Table, archived: Option<Timestamp>) -> Option<Span> {
    let (now, step, next) = (cluster.judged_at?, cluster.step(), archived.map(|through| through + 1));
    let at_least = |length: Millis, window: Window| (window.length() + 1 >= length).then_some(window);
    let window = match table {
        Table::Signals | Table::Baselines => {
            let now = cluster.data_through()?;
            // What is older than the single steps stays with the engine, where a backfill can still reach it.
            let oldest = now - (KEPT_STEPS * step).max(DETAIL_RETENTION) + 1;
            at_least(HOUR, Window::new(next.unwrap_or(oldest).max(oldest), now - SETTLED_STEPS * step))?
        }
        Table::Reports => at_least(2 * SLOT, Window::new(next.unwrap_or(Timestamp::EPOCH), now - 1))?,
        Table::Records(records) if table.is_archived() => {
            let buffer = cluster.records.buffer(records.source);
            let start = next.unwrap_or_else(|| buffer.oldest().unwrap_or(now).min(now - DETAIL_RETENTION));
            // A record may come an hour late.
            let settled = at_least(HOUR, Window::new(start, now - LONGEST_WINDOW - step))?;
            // A file must have every record of its span, so it begins after those that were lost.
            at_least(1, Window::new(buffer.gone.map_or(start, |gone| start.max(gone.end + 1)), settled.end))?
        }
        _ => return None,
    };
    Some(Span { cluster: cluster.id.clone(), table: table.clone(), window })
}

/// The spans of records that cannot wait for a checkpoint, as in a backlog. `archived` takes a table's name. This runs
/// after every journal entry, so it builds nothing until a record is overdue.
pub fn overdue(cluster: &Snapshot, archived: impl Fn(&str) -> Option<Timestamp>) -> Vec<Span> {
    let kinds = cluster.manifest().records.iter().filter(|(source, _)| **source != Source::Events);
    let spans = kinds.filter_map(|(&source, kind)| {
        let through = archived(kind.table.as_deref().unwrap_or(source.as_str()));
        let first = cluster.records.buffer(source).first_after(through.unwrap_or(Timestamp::MIN))?;
        if cluster.judged_at? - first < ARCHIVED_WITHIN {
            return None;
        }
        due(cluster, &Table::of_records(cluster.manifest(), source)?, through)
    });
    spans.collect()
}

/// The rows for the span's file.
pub fn rows(cluster: &Snapshot, span: &Span) -> Vec<RecordBatch> {
    let history = match span.table {
        Table::Signals => History::Values,
        Table::Baselines => History::Comparisons,
        _ => return vec![page(cluster, &span.table, &Filter::within(span.window))],
    };
    cluster.signals.iter().map(|state| history.within(cluster, state, &kept_windows(cluster, state, span))).collect()
}

/// Every step around the signal's tags, and otherwise the steps that end a slot.
fn kept_windows(cluster: &Snapshot, state: &SignalState, span: &Span) -> Vec<Window> {
    let Window { start, end } = span.window;
    let detail = |started_at: Timestamp, ended_at: Option<Timestamp>| {
        Window::new(started_at, ended_at.unwrap_or(end).min(started_at + LONGEST_DETAIL))
    };
    let tags = cluster.tags.since(start - SLOT).filter(|tag| tag.signal == state.name && !tag.change.is_usual());
    let episodes = tags.map(|tag| detail(tag.started_at, tag.ended_at));
    let mut windows: Vec<_> = episodes.map(|episode| Window::new(episode.start - SLOT, episode.end + SLOT)).collect();
    // An incident can become a case only if every signal is whole around it.
    if span.table == Table::Signals {
        let incidents = cluster.incidents.iter();
        windows.extend(incidents.map(|incident| detail(incident.started_at, incident.ended_at).with_lead(3 * SLOT)));
    }
    let every = SLOT.max(cluster.step());
    let slot_ends = std::iter::successors(Some(start.floor(every)), |at| (*at <= end).then(|| *at + every));
    windows.extend(slot_ends.map(|at| Window::at(at).with_lead(cluster.step() - 1)));

    windows.sort_by_key(|window| window.start);
    let inside = windows.into_iter().map(|window| window.intersection(span.window)).filter(|part| part.length() >= 0);
    inside.coalesce(|last, next| if last.overlaps(next) { Ok(last.hull(next)) } else { Err((last, next)) }).collect()
}
