//! Tells finding nothing from being unable to look.

use itertools::Itertools;
use sigtag_proto::{Component, Source, SourceState, Window};

use super::Archived;
use crate::checks::{Period, outside_the_data, source_state};
use crate::intervals::Extent;
use crate::snapshot::Snapshot;

sigtag_proto::words!(GapCode {
    NotConfigured,
    SourceFailed,
    NoData,
    Incomplete,
    NotKept,
    StorageFailed,
    TooManyRows,
    NoHistory,
    NoSuchEvent,
    ChannelUnavailable,
});

/// Something that kept a look-up from seeing everything.
#[derive(Debug, Clone, PartialEq)]
pub struct Gap {
    /// It left nothing to look at.
    pub is_total: bool,
    pub code: GapCode,
    pub message: String,
}

impl Gap {
    pub fn total(code: GapCode, message: impl Into<String>) -> Self {
        Self { is_total: true, code, message: message.into() }
    }

    pub fn partial(code: GapCode, message: impl Into<String>) -> Self {
        Self { is_total: false, code, message: message.into() }
    }
}

/// What keeps these sources from showing all of the window. A source that the cluster never had counts only if it
/// has none of the others either.
pub fn gap(cluster: &Snapshot, archived: &Archived, sources: &[Source], window: Window) -> Option<Gap> {
    let configured: Vec<_> = sources.iter().filter(|source| cluster.sources.is_configured(**source)).collect();
    if configured.is_empty() {
        return Some(Gap::partial(
            GapCode::NotConfigured,
            format!("the cluster sends no {}", sources.iter().join(" or ")),
        ));
    }
    let of = |source: &&Source| match source_gap(cluster, **source, window) {
        Some(gap) if gap.is_total => Some(gap),
        gap => storage_gap(cluster, archived, **source, window).or(gap),
    };
    let gaps: Vec<Gap> = configured.iter().filter_map(of).collect();
    let is_total = gaps.len() == configured.len() && gaps.iter().all(|gap| gap.is_total);
    Some(Gap { is_total, code: gaps.first()?.code, message: gaps.iter().map(|gap| &gap.message).join("; ") })
}

/// What the source did not bring.
pub fn source_gap(cluster: &Snapshot, source: Source, window: Window) -> Option<Gap> {
    let says = |cause: &str| format!("{source}: {cause}");
    let outside_or = |cause| says(outside_the_data(cluster, &[source], window).as_deref().unwrap_or(cause));
    Some(match source_state(cluster, source, Period::Window(window)) {
        SourceState::Available => return None,
        SourceState::NotConfigured => Gap::partial(GapCode::NotConfigured, says("the cluster sends none")),
        SourceState::Failed => Gap::total(GapCode::SourceFailed, says("its collector failed during the window")),
        SourceState::Missing => Gap::total(GapCode::NoData, outside_or("nothing came")),
        SourceState::Partial => Gap::partial(GapCode::Incomplete, outside_or("some nodes or requests are missing")),
    })
}

/// What came, and neither the memory nor a file could give back.
pub fn storage_gap(cluster: &Snapshot, archived: &Archived, source: Source, window: Window) -> Option<Gap> {
    let (files, buffer) = (archived.spans(source), cluster.records.buffer(source));
    if let Some(gap) = archived.unread.get(&source) {
        return Some(Gap { is_total: files.is_empty(), ..gap.clone() });
    }
    let gone = buffer.gone.filter(|gone| gone.overlaps(window))?;
    let gone_here = gone.intersection(window);
    match Extent::of(files.iter().copied(), gone_here) {
        Extent::Whole if buffer.crowded_out.extent(window, 0) == Extent::Nothing => None,
        Extent::Whole => Some(Gap::partial(GapCode::NotKept, format!("{source}: more came than could be kept"))),
        in_files => Some(Gap {
            is_total: in_files == Extent::Nothing && window.end <= gone.end,
            code: GapCode::NotKept,
            message: format!("{source}: not all records up to {} are kept", gone_here.end),
        }),
    }
}

/// Why finding no line of this component or node would prove nothing.
pub fn log_gap(
    cluster: &Snapshot,
    archived: &Archived,
    window: Window,
    component: Option<Component>,
    node: Option<&str>,
) -> Option<Gap> {
    gap(cluster, archived, &[Source::Logs], window).or_else(|| {
        let sender = node.or(component.as_ref().map(Component::as_str))?;
        let is_heard = cluster.nodes.iter().any(|(name, known)| {
            known.logged_at.is_some()
                && component.is_none_or(|component| component == known.component)
                && node.is_none_or(|node| name == node)
        });
        (!is_heard).then(|| Gap::partial(GapCode::NotConfigured, format!("no logs come from {sender}")))
    })
}
