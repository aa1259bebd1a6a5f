//! Tells which skipped files were meant to hold telemetry, so that reports can say what they lack.

use sigtag_formats::decode::FileFault;
use sigtag_proto::{Components, Millis, Source, Unread};
use sigtag_tidb::paths::Expected;

use super::files::{DiagDirectory, InputFile};
use super::subjects::ItemOrigin;

/// Something that reports must list, before it is known which clusters and times there are.
pub struct Lack {
    pub place: ItemOrigin,
    pub from: Millis,
    pub unread: Unread,
}

impl Lack {
    /// `None` if nothing is lost with the file.
    pub fn of_file(
        input: &InputFile,
        fault: FileFault,
        diags: &[DiagDirectory],
        components: &Components,
    ) -> Option<Self> {
        let source = match (input.expected(components)?, fault) {
            // A log is empty until something happens.
            (_, FileFault::NothingToKeep) | (Expected::Log(_), FileFault::Blank) => return None,
            (Expected::Named(source), FileFault::Blank) if source != Source::Metrics => return None,
            (Expected::Log(source) | Expected::Named(source), _) => source,
            (Expected::PerhapsMetrics, FileFault::SavedError | FileFault::WebPage | FileFault::Damaged)
            | (Expected::Page, FileFault::SavedError) => Source::Metrics,
            (Expected::PerhapsMetrics | Expected::Page, _) => return None,
        };
        let query = input.saved_query();
        let (from, until) =
            query.as_ref().and_then(|query| query.start.zip(query.end)).unwrap_or((Millis::MIN, Millis::MAX));
        let metric = query.map(|query| query.metric.to_owned());
        let detail = metric.clone().unwrap_or_else(|| input.name().to_owned());
        let place = ItemOrigin { origin: input.origin(diags, components).0, diag: input.diag };
        Some(Self { place, from, unread: Unread { source, is_undated: false, metric, until, detail } })
    }

    /// For a log that was left out because nothing tells its zone.
    pub fn of_zone(input: &InputFile, diags: &[DiagDirectory], components: &Components) -> Option<Self> {
        let mut lack = Self::of_file(input, FileFault::Damaged, diags, components)?;
        lack.unread.detail += ", whose times name no zone; give --timezone";
        Some(lack)
    }

    pub fn of_crash(place: ItemOrigin, detail: String) -> Self {
        let unread = Unread { source: Source::Logs, is_undated: true, metric: None, until: Millis::MAX, detail };
        Self { place, from: Millis::MIN, unread }
    }
}
