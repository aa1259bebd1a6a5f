//! What data there was, and what could be checked, during a window that may lie anywhere.

use sigtag_proto::{Millis, SECOND, SLOT, Source, SourceState, Window};

use crate::intervals::Extent;
use crate::signals::SignalState;
use crate::snapshot::Snapshot;
use crate::sources::RARE_RECORD_REACH;

/// Steps are judged a little after they end, so a window that ends this soon after the latest is the present.
pub(crate) const UNJUDGED_STEPS: Millis = 3;

/// The window without the steps that are not judged yet, if it ends among them.
fn judged_part(cluster: &Snapshot, window: Window) -> Window {
    let slack = UNJUDGED_STEPS * cluster.step();
    if window.end > cluster.now() + slack {
        return window;
    }
    let through = cluster.data_through().unwrap_or_default().max(cluster.now() - slack);
    Window::new(window.start.min(through), window.end.min(through))
}

/// For how much of the window the source brought data.
fn heard(cluster: &Snapshot, source: Source, window: Window) -> Extent {
    let (window, step) = (judged_part(cluster, window), cluster.step());
    if source == Source::Metrics {
        return Extent::of(cluster.availability.heard(source).map(|interval| interval.with_lead(step)), window);
    }
    if cluster.config.silent_after(source).is_some() {
        return heard_within(cluster, source, 2 * step, window);
    }

    // The quiet of rare records says nothing, so once they have begun they count as heard while a steady source is.
    let Some(oldest) = cluster.sources.flow(source).map(|flow| flow.oldest).filter(|at| *at <= window.end) else {
        return Extent::Nothing;
    };
    let steady = [Source::Metrics, Source::Logs].into_iter().filter(|steady| cluster.sources.flow(*steady).is_some());
    let extent = match steady.map(|steady| heard(cluster, steady, window)).max() {
        Some(of_steady) => of_steady.max(heard_within(cluster, source, 0, window).min(Extent::Part)),
        None => heard_within(cluster, source, RARE_RECORD_REACH, window),
    };
    if window.start < oldest - RARE_RECORD_REACH { extent.min(Extent::Part) } else { extent }
}

/// How much of the window lies within `reach` of a stretch of the source's records. The last stretch of a steady source
/// that has not fallen silent lasts until now.
fn heard_within(cluster: &Snapshot, source: Source, reach: Millis, window: Window) -> Extent {
    let (now, silent_after) = (cluster.now(), cluster.config.silent_after(source));
    let live = cluster.availability.heard(source).next_back().filter(|last| {
        !cluster.sources.is_silent(source, &cluster.config) && silent_after.is_some_and(|limit| now - last.end <= limit)
    });
    let widened = cluster.availability.heard(source).map(|interval| {
        Window::new(interval.start - reach, if Some(interval) == live { now } else { now.min(interval.end + reach) })
    });
    Extent::of(widened, window)
}

pub(super) fn source_state(cluster: &Snapshot, source: Source, window: Window) -> SourceState {
    if !cluster.sources.is_configured(source) {
        return SourceState::NotConfigured;
    }
    let trouble = |state| cluster.availability.trouble(source, state, judged_part(cluster, window), cluster.step());
    let is_troubled = SourceState::ALL.iter().any(|state| trouble(*state) > Extent::Nothing);
    match (heard(cluster, source, window), trouble(SourceState::Failed)) {
        (_, Extent::Whole) | (Extent::Nothing, Extent::Part) => SourceState::Failed,
        (Extent::Nothing, _) => SourceState::Missing,
        (Extent::Whole, _) if !is_troubled => SourceState::Available,
        _ => SourceState::Partial,
    }
}

/// Whether the tag's condition on this signal had a verdict throughout the window.
pub(super) fn was_checked(
    cluster: &Snapshot,
    state: &SignalState,
    tag: &str,
    node: Option<&str>,
    window: Window,
) -> bool {
    let (signal, judged) = (cluster.definition(state), judged_part(cluster, window));
    // Old steps are kept only as the value at the end of their slot.
    let with_slot = Window::new(judged.start.floor(SECOND), judged.end + SLOT);
    let has_values = |node| !state.detector.values(cluster.calendar(), node, with_slot).is_empty();
    let has_data = match signal.source() {
        Source::Metrics => {
            heard(cluster, Source::Metrics, window) == Extent::Whole
                && node.is_none_or(|node| !signal.is_about_nodes() || has_values(node))
        }
        source => source_state(cluster, source, window) == SourceState::Available,
    };
    has_data
        && !cluster.tags.has_forgotten(window.start)
        && state.checked(tag).is_some_and(|intervals| intervals.extent(judged, cluster.step()) == Extent::Whole)
}

/// Whether trouble with the input during the window would have left a tag.
pub(super) fn was_input_watched(cluster: &Snapshot, window: Window) -> bool {
    cluster.manifest().data_sources.iter().any(|source| heard(cluster, *source, window) == Extent::Whole)
        && !cluster.tags.has_forgotten(window.start)
}

/// Says how the window lies to the data of these sources, unless one of them was heard throughout.
pub fn outside_the_data(cluster: &Snapshot, sources: &[Source], window: Window) -> Option<String> {
    let intervals = sources.iter().flat_map(|source| cluster.availability.heard(*source));
    let Some(Window { start: first, end: last }) = intervals.reduce(Window::hull) else {
        return Some("no data has been judged yet".into());
    };
    Some(match sources.iter().map(|source| heard(cluster, *source, window)).max()? {
        Extent::Whole => return None,
        Extent::Nothing if window.end < first => format!("the window is before the data, which begins at {first}"),
        Extent::Nothing if window.start > last => format!("the window is after the data, which ends at {last}"),
        Extent::Nothing => "the window lies in a gap in the data".into(),
        Extent::Part if window.start < first - cluster.step() => {
            format!("the window begins before the data, which runs from {first} to {last}")
        }
        Extent::Part if window.end > last => format!("the window ends after the data, which ends at {last}"),
        Extent::Part => "part of the window lies in a gap in the data".into(),
    })
}
