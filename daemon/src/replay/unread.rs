//! Tells which skipped files and lines were meant to hold telemetry, so that reports can say what they lack.

use sigtag_formats::decode::FileFault;
use sigtag_proto::{Components, MINUTE, Millis, Origin, Rejection, Source, Unread};
use sigtag_tagger::Manifest;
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

    pub fn of_crash(place: ItemOrigin, detail: String) -> Self {
        let unread = Unread { source: Source::Logs, is_undated: true, metric: None, until: Millis::MAX, detail };
        Self { place, from: Millis::MIN, unread }
    }
}

/// The bad lines and records of one file. A bad sample leaves a gap in its series, but these would leave no trace.
pub struct BadItems {
    file: String,
    /// One of each source, with its cause.
    waiting: Vec<(Source, Origin, String)>,
    /// The source and the minute of the last one that was taken.
    last: Option<(Source, Millis)>,
}

impl BadItems {
    pub fn new(input: &InputFile) -> Self {
        Self { file: input.name().to_owned(), waiting: Vec::new(), last: None }
    }

    pub fn note(&mut self, Rejection { item, cause, .. }: &Rejection, manifest: &Manifest) {
        if let Some(item) = item
            && let Some(source) = item.source.filter(|source| *source != Source::Metrics)
            && manifest.sources().contains(&source)
            && self.waiting.iter().all(|(waiting, ..)| *waiting != source)
        {
            self.waiting.push((source, item.origin.clone(), cause.clone()));
        }
    }

    /// What to tell the reports at `at`. One item in a minute tells as much as all.
    #[inline]
    pub fn take(&mut self, at: Millis) -> Option<(Origin, Unread)> {
        let (source, origin, cause) = self.waiting.pop()?;
        let minute = (source, at.div_euclid(MINUTE));
        let detail = format!("{}, {cause}", self.file);
        let unread = Unread { source, is_undated: false, metric: None, until: at, detail };
        (self.last.replace(minute) != Some(minute)).then_some((origin, unread))
    }
}
