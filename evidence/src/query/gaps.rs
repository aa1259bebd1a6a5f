//! Tells finding nothing from being unable to look.

use sigtag_proto::time::rfc3339;
use sigtag_proto::vocabulary::{Source, SourceState};

use crate::cluster::View;
use crate::records::Gap;
use crate::runs::Extent;
use crate::tables::Table;
use crate::time::Window;

fn table_of(source: Source) -> Table {
    match source {
        Source::Logs => Table::LogEvents,
        Source::SlowQuery => Table::SlowQueries,
        Source::TopSql => Table::TopSql,
        Source::Events | Source::ToolStatus => Table::Events,
        Source::Metrics => Table::Signals,
    }
}

impl View<'_> {
    /// What keeps these sources from showing all of the window. One that the cluster never had is no gap beside one
    /// that it has.
    pub(crate) fn gap(&self, sources: &[Source], window: Window) -> Option<Gap> {
        let configured: Vec<_> = sources.iter().filter(|own| self.cluster.sources.is_configured(**own)).collect();
        if configured.is_empty() {
            let names: Vec<_> = sources.iter().map(|source| source.as_str()).collect();
            return Some(Gap::new(false, "not_configured", format!("the cluster sends no {}", names.join(" or "))));
        }
        let of = |source: &&Source| match self.source_gap(**source, window) {
            Some(gap) if gap.is_total => Some(gap),
            gap => self.storage_gap(**source, window).or(gap),
        };
        let gaps: Vec<Gap> = configured.iter().filter_map(of).collect();
        let is_total = gaps.len() == configured.len() && gaps.iter().all(|gap| gap.is_total);
        let messages: Vec<&str> = gaps.iter().map(|gap| &*gap.message).collect();
        Some(Gap::new(is_total, gaps.first()?.code, messages.join("; ")))
    }

    pub(super) fn source_gap(&self, source: Source, window: Window) -> Option<Gap> {
        let outside = |otherwise: &str| self.outside_the_data(&[source], window).unwrap_or_else(|| otherwise.into());
        let (is_total, code, cause) = match self.source_state_in(source, window) {
            SourceState::Available => return None,
            SourceState::NotConfigured => (false, "not_configured", "the cluster sends none".into()),
            SourceState::Failed => (true, "source_failed", "its collector failed during the window".into()),
            SourceState::Missing => (true, "no_data", outside("nothing came")),
            SourceState::Partial => (false, "incomplete", outside("some nodes or requests are missing")),
        };
        Some(Gap::new(is_total, code, format!("{source}: {cause}")))
    }

    /// Rows that came, and that neither the engine nor a file could give back.
    pub(super) fn storage_gap(&self, source: Source, window: Window) -> Option<Gap> {
        let table = table_of(source);
        let files = self.stored.spans(table);
        if let Some(gap) = self.stored.unread(table) {
            return Some(Gap { is_total: files.is_empty(), ..gap.clone() });
        }
        let losses = self.cluster.records.losses(source)?;
        let gone = losses.gone.filter(|gone| gone.overlaps(window))?;
        let gone_here = Window { start: gone.start.max(window.start), end: gone.end.min(window.end) };
        match Extent::of(files.iter().copied(), gone_here) {
            Extent::Whole if losses.crowded_out.extent(window, 0) == Extent::Nothing => None,
            Extent::Whole => Some(Gap::new(false, "not_kept", format!("{source}: more came than could be kept"))),
            stored => {
                let message = format!("{source}: not all records up to {} are kept", rfc3339(gone_here.end));
                Some(Gap::new(stored == Extent::Nothing && window.end <= gone.end, "not_kept", message))
            }
        }
    }
}
